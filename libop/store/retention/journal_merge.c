#include "store/retention/journal_merge.h"

enum {
    RECORD_SIZE = 40 /* without its text, but with the slice that it splits off */
};

static bool is_event(const struct kp_journal_entry *entry)
{
    return entry->type != KP_JOURNAL_SLICE && !kp_journal_is_device_work(entry);
}

static uint64_t cost_of(const struct kp_journal_entry *entry)
{
    return RECORD_SIZE + strlen(entry->text) + entry->id.size;
}

void kp_journal_merge_survey(void *context, const struct kp_journal_entry *entry)
{
    struct kp_journal_merge *merge = context;

    if (is_event(entry) && entry->time >= merge->expire_before)
        merge->total[entry->type] += cost_of(entry);
}

static void close_slice(struct kp_journal_merge *merge)
{
    if (!merge->open.count)
        return;
    const struct kp_journal_entry *slice = &merge->open.at[0];

    kp_vec_push(&merge->slices,
                (struct kp_slice){.start = slice->time, .end = slice->time + slice->duration});
    KP_EACH(entry, &merge->open) {
        entry->time = slice->time;
        entry->duration = slice->duration;
        kp_journal_put(&merge->body, entry);
    }
    merge->open.count = 0;
}

static void add_to_open_slice(struct kp_journal_merge *merge, const struct kp_journal_entry *entry)
{
    KP_EACH(open, &merge->open) {
        if (open->type == entry->type && kp_equal(open->text, entry->text)) {
            open->duration += entry->duration;
            for (size_t i = 0; i < KP_COUNT(open->values); i++)
                open->values[i] += entry->values[i];
            return;
        }
    }
    kp_vec_push(&merge->open, *entry);
}

static void add_slice(struct kp_journal_merge *merge, const struct kp_journal_entry *slice)
{
    const struct kp_journal_entry *open = merge->open.at;

    if (merge->open.count && (slice->time != open->time + open->duration ||
                              open->duration + slice->duration > KP_COARSE_SLICE))
        close_slice(merge);
    add_to_open_slice(merge, slice);
}

static void add_event(struct kp_journal_merge *merge, const struct kp_journal_entry *event)
{
    uint64_t before = merge->passed[event->type], half = merge->event_budget / 2;

    merge->passed[event->type] += cost_of(event);
    if (before >= half && merge->passed[event->type] + half <= merge->total[event->type]) {
        if (event->type == KP_JOURNAL_MARK)
            merge->dropped_marks++;
        else
            merge->dropped_events++;
        return;
    }
    if (event->type == KP_JOURNAL_MARK)
        close_slice(merge);
    kp_journal_put(&merge->body, event);
}

void kp_journal_merge_add(void *context, const struct kp_journal_entry *entry)
{
    struct kp_journal_merge *merge = context;

    if (entry->time < merge->expire_before) {
        if (entry->type != KP_JOURNAL_SLICE)
            return;
        merge->expired_time += entry->duration;
        merge->expired_until = KP_MAX(merge->expired_until, entry->time + entry->duration);
    } else if (entry->type == KP_JOURNAL_SLICE) {
        add_slice(merge, entry);
    } else if (is_event(entry)) {
        add_event(merge, entry);
    } else if (merge->open.count) {
        add_to_open_slice(merge, entry);
    } else {
        kp_journal_put(&merge->body, entry);
    }
}

static int compare_slices(const void *left, const void *right)
{
    const struct kp_slice *a = left, *b = right;

    return KP_COMPARE(a->start, b->start);
}

void kp_journal_merge_finish(struct kp_journal_merge *merge)
{
    close_slice(merge);
    kp_vec_sort(&merge->slices, compare_slices);
}

struct kp_slice kp_journal_merge_slice(const struct kp_journal_merge *merge, struct kp_slice old)
{
    size_t below = kp_vec_count_up_to(&merge->slices, start, old.start);

    if (below && old.start < merge->slices.at[below - 1].end)
        return merge->slices.at[below - 1];
    return old;
}

void kp_journal_merge_release(struct kp_journal_merge *merge)
{
    kp_buf_release(&merge->body);
    kp_vec_release(&merge->slices);
    kp_vec_release(&merge->open);
}
