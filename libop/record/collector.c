#include "record/collector.h"

enum {
    MOST_HELD = 1 << 15
};

/* A copy that owns all that its sample points to. */
struct kp_held_sample {
    uint64_t time;
    struct kp_task task;
    struct kp_event_info event;
    struct kp_device device;
    struct kp_sample sample;
    struct kp_frame frames[]; /* the sample's, then its waker's */
};

bool kp_collector_takes_task(const struct kp_collector *collector, const struct kp_origin *origin)
{
    const struct kp_record_filter *filter = collector->filter;
    struct kp_tasks *tasks = &collector->code->tasks;

    if (filter->pid && filter->pid != origin->tgid && filter->pid != origin->tid)
        return false;
    if (filter->ignore_self && origin->tgid == tasks->host->self)
        return false;
    return !filter->group ||
           (int64_t)filter->group ==
               kp_tasks_group(tasks, kp_tasks_get(tasks, origin->tgid, origin->tid)->process);
}

bool kp_collector_receive(struct kp_collector *collector, enum kp_stack_kind kind,
                          const struct kp_origin *origin, uint64_t count, struct kp_slice *slice)
{
    kp_timeline_advance(collector->timeline, origin->time);
    kp_collector_book(collector, kind, KP_RECEIVED, count);
    if (slice && !kp_timeline_slice_at(collector->timeline, origin->time, slice))
        kp_collector_book(collector, kind, KP_DROPPED_PAUSED, count);
    else if (!kp_collector_takes_task(collector, origin))
        kp_collector_book(collector, kind, KP_DROPPED_FILTERED, count);
    else
        return true;
    return false;
}

static bool has_wanted_image(const struct kp_record_filter *filter, const struct kp_frame *frames,
                             size_t depth)
{
    for (size_t i = 0; i < depth; i++)
        if (kp_frame_is_in_builtin_driver(&frames[i]) && frames[i].region->drivers->is_filter)
            return true;
    for (size_t i = 0; i < depth; i++)
        KP_EACH(pattern, &filter->images)
            if ((!i || frames[i].region != frames[i - 1].region) &&
                kp_image_matches(frames[i].region->image, *pattern))
                return true;
    return false;
}

/* Any frame will do, so that a driver keeps the cost of its calls, and the waits that it ends. */
static bool passes_image_filter(const struct kp_record_filter *filter,
                                const struct kp_sample *sample)
{
    return !filter->images.count || has_wanted_image(filter, sample->frames, sample->depth) ||
           (kp_detail_of(sample->kind, sample->detail)->of_others &&
            has_wanted_image(filter, sample->waker, sample->waker_depth));
}

bool kp_collector_admits(struct kp_collector *collector, const struct kp_sample *sample)
{
    if (!passes_image_filter(collector->filter, sample))
        kp_collector_book(collector, sample->kind, KP_DROPPED_FILTERED, sample->count);
    else if (collector->batch->items > 4 * KP_LARGEST_BATCH) /* the writer is stuck */
        kp_books_drop_unwritten(collector->batch->run.counters, sample->kind, sample->detail,
                                sample->count);
    else
        return true;
    return false;
}

struct kp_stored_row kp_collector_store(struct kp_collector *collector,
                                        const struct kp_sample *sample)
{
    if (!kp_collector_admits(collector, sample))
        return (struct kp_stored_row){0};
    return kp_batch_add_sample(collector->batch, sample);
}

static struct kp_held_sample *copy_sample(const struct kp_sample *sample, uint64_t time)
{
    struct kp_held_sample *held =
        kp_alloc(1, sizeof *held + (sample->depth + sample->waker_depth) * sizeof *held->frames);

    *held = (struct kp_held_sample){
        .time = time, .task = *sample->task, .event = *sample->event, .sample = *sample};
    memcpy(held->frames, sample->frames, sample->depth * sizeof *held->frames);
    for (size_t i = 0; i < sample->waker_depth; i++)
        held->frames[sample->depth + i] = sample->waker[i];
    held->sample.frames = held->frames;
    held->sample.waker = held->frames + sample->depth;
    held->sample.task = &held->task;
    held->sample.event = &held->event;
    if (sample->device) {
        held->device = *sample->device;
        held->sample.device = &held->device;
    }
    return held;
}

static bool must_wait(const struct kp_collector *collector, const struct kp_held_sample *held)
{
    size_t depth = held->sample.depth + held->sample.waker_depth;

    for (size_t i = 0; i < depth && held->time >= collector->loading_since; i++)
        if (held->frames[i].region == &collector->code->unknown_kernel)
            return true;
    return kp_stack_awaits_file(held->frames, depth);
}

static void finish_and_store(struct kp_collector *collector, struct kp_held_sample *held)
{
    held->sample.slice = kp_timeline_as_closed(collector->timeline, held->sample.slice);
    kp_stack_finish(collector->code, held->frames, held->sample.depth + held->sample.waker_depth,
                    held->time);
    kp_collector_store(collector, &held->sample);
    free(held);
}

void kp_collector_store_when_named(struct kp_collector *collector, const struct kp_sample *sample,
                                   uint64_t time)
{
    struct kp_held_sample *held = copy_sample(sample, time);

    if (collector->held.count == MOST_HELD || !must_wait(collector, held)) {
        finish_and_store(collector, held);
        return;
    }
    collector->held_counts[sample->kind] += sample->count;
    kp_vec_push(&collector->held, held);
}

void kp_collector_release_held(struct kp_collector *collector, bool all)
{
    size_t kept = 0;

    KP_EACH(held, &collector->held) {
        if (!all && must_wait(collector, *held)) {
            collector->held.at[kept++] = *held;
            continue;
        }
        collector->held_counts[(*held)->sample.kind] -= (*held)->sample.count;
        finish_and_store(collector, *held);
    }
    collector->held.count = kept;
}

uint64_t kp_collector_oldest_held(const struct kp_collector *collector)
{
    uint64_t oldest = KP_FOREVER;

    KP_EACH(held, &collector->held)
        oldest = KP_MIN(oldest, (*held)->time);
    return oldest;
}

void kp_collector_release(struct kp_collector *collector)
{
    KP_EACH(held, &collector->held)
        free(*held);
    kp_vec_release(&collector->held);
    kp_batch_destroy(KP_TAKE(collector->batch));
}
