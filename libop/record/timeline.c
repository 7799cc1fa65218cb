#include "record/timeline.h"

/* Sixteen full batches, at 32 bytes each. */
#define REMEMBERED_SLICES ((size_t)16 * KP_MOST_SLICES_IN_BATCH)

void kp_timeline_record(struct kp_timeline *timeline, struct kp_journal_entry entry)
{
    entry.time += timeline->offset;
    if (timeline->now)
        kp_journal_put(&(*timeline->batch)->journal, &entry);
}

static uint64_t wall_offset(const struct kp_timeline *timeline)
{
    return timeline->host->wall_offset(timeline->host->context);
}

static void read_devices(const struct kp_timeline *timeline, struct kp_buf *journal,
                         struct kp_slice slice)
{
    if (timeline->devices.read)
        timeline->devices.read(timeline->devices.context, journal, slice);
}

static void plan(struct kp_timeline *timeline)
{
    timeline->next = timeline->paused ? KP_FOREVER : timeline->open.end;
    if (timeline->scheduled.count)
        timeline->next = KP_MIN(timeline->next, timeline->scheduled.at[0].time);
}

static void open_slice(struct kp_timeline *timeline)
{
    /* Follow the wall clock when it jumps ahead, as after a suspend, but never go back with it. */
    int64_t step = (int64_t)(wall_offset(timeline) - timeline->offset);

    if (step > (int64_t)(KP_SECOND / 10))
        timeline->offset += (uint64_t)step;
    timeline->lead = step < 0 ? (uint64_t)-step : 0;
    uint64_t start = timeline->now, wall = start + timeline->offset;

    timeline->open = (struct kp_timed_slice){
        .start = start, .end = start + KP_SECOND, .wall = {.start = wall, .end = wall + KP_SECOND}};
}

static void remember(struct kp_timeline *timeline, struct kp_timed_slice slice)
{
    if (timeline->closed.count == 2 * REMEMBERED_SLICES) {
        timeline->forgotten_until = timeline->closed.at[REMEMBERED_SLICES - 1].end;
        kp_vec_erase(&timeline->closed, 0, REMEMBERED_SLICES);
    }
    kp_vec_push(&timeline->closed, slice);
    timeline->slices_in_batch++;
}

void kp_timeline_cut(struct kp_timeline *timeline)
{
    struct kp_timed_slice slice = timeline->open;
    struct kp_batch *batch = *timeline->batch;

    if (timeline->paused || timeline->now == slice.start)
        return;
    slice.end = timeline->now;
    slice.wall.end = slice.end + timeline->offset;
    if (slice.end != timeline->open.end)
        kp_batch_end_slice(batch, slice.wall);
    batch->run.counters[KP_SAMPLED_TIME] += slice.end - slice.start;
    kp_timeline_record(timeline,
                       (struct kp_journal_entry){
                           .type = KP_JOURNAL_SLICE,
                           .time = slice.start,
                           .duration = slice.end - slice.start,
                           .values = {timeline->received, timeline->lost, timeline->throttled}});
    timeline->received = timeline->lost = timeline->throttled = 0;
    read_devices(timeline, &batch->journal, slice.wall);
    remember(timeline, slice);
    open_slice(timeline);
    plan(timeline);
}

static void move_back(struct kp_slice *slice, uint64_t step)
{
    slice->start -= step;
    slice->end -= step;
}

uint64_t kp_timeline_set_back(struct kp_timeline *timeline)
{
    uint64_t step = timeline->lead;

    timeline->offset -= step;
    timeline->lead = 0;
    move_back(&timeline->open.wall, step);
    KP_EACH(slice, &timeline->closed)
        move_back(&slice->wall, step);
    return step;
}

static void set_paused(struct kp_timeline *timeline, bool paused)
{
    timeline->paused = paused;
    open_slice(timeline);
    if (!paused)
        read_devices(timeline, NULL, timeline->open.wall);
}

void kp_timeline_start(struct kp_timeline *timeline, uint64_t time, bool paused)
{
    timeline->now = time;
    timeline->offset = wall_offset(timeline);
    set_paused(timeline, paused);
    kp_timeline_record(timeline, kp_journal_entry_make(KP_JOURNAL_START, time, NULL));
    plan(timeline);
}

void kp_timeline_schedule(struct kp_timeline *timeline, enum kp_journal_type type, uint64_t time,
                          const char *label)
{
    time = KP_MAX(time, timeline->now);
    kp_vec_insert(&timeline->scheduled, kp_vec_count_up_to(&timeline->scheduled, time, time),
                  kp_journal_entry_make(type, time, label));
    plan(timeline);
}

static void take_effect(struct kp_timeline *timeline, struct kp_journal_entry entry)
{
    bool pause = entry.type != KP_JOURNAL_RESUME && entry.type != KP_JOURNAL_START;

    if (entry.type != KP_JOURNAL_MARK && entry.type != KP_JOURNAL_STOP && pause == timeline->paused)
        return;
    kp_timeline_cut(timeline);
    if (entry.type != KP_JOURNAL_MARK)
        set_paused(timeline, pause);
    if (entry.type != KP_JOURNAL_START)
        kp_timeline_record(timeline, entry);
}

void kp_timeline_advance(struct kp_timeline *timeline, uint64_t time)
{
    while (timeline->next <= time) {
        timeline->now = KP_MAX(timeline->now, timeline->next);
        if (timeline->scheduled.count && timeline->scheduled.at[0].time <= timeline->now) {
            take_effect(timeline, timeline->scheduled.at[0]);
            kp_vec_erase(&timeline->scheduled, 0, 1);
        } else {
            kp_timeline_cut(timeline);
        }
        plan(timeline);
    }
    timeline->now = KP_MAX(timeline->now, time);
}

bool kp_timeline_slice_at(const struct kp_timeline *timeline, uint64_t time, struct kp_slice *slice)
{
    *slice = timeline->open.wall;
    if (time >= timeline->open.start)
        return !timeline->paused;
    size_t below = kp_vec_count_up_to(&timeline->closed, start, time);
    if (below)
        *slice = timeline->closed.at[below - 1].wall;
    return below && time < timeline->closed.at[below - 1].end;
}

bool kp_timeline_next_part(const struct kp_timeline *timeline, uint64_t from, uint64_t until,
                           struct kp_timed_slice *part)
{
    size_t next = kp_vec_count_up_to(&timeline->closed, end, from);

    if (next == timeline->closed.count && timeline->paused)
        return false;
    *part = next < timeline->closed.count ? timeline->closed.at[next] : timeline->open;
    part->start = KP_MAX(part->start, from);
    part->end = KP_MIN(part->end, until);
    return part->start < part->end;
}

struct kp_slice kp_timeline_as_closed(const struct kp_timeline *timeline, struct kp_slice slice)
{
    size_t below = kp_vec_count_up_to(&timeline->closed, wall.start, slice.start);

    if (below && timeline->closed.at[below - 1].wall.start == slice.start)
        return timeline->closed.at[below - 1].wall;
    return slice;
}

void kp_timeline_release(struct kp_timeline *timeline)
{
    free(timeline->closed.at);
    free(timeline->scheduled.at);
}
