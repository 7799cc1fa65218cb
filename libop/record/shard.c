#include "record/shard.h"

#include <assert.h>

/*
 * Finding a sample's stack and group misses the caches. So it waits in a queue while the memory is
 * fetched, and the misses of several samples overlap.
 */
enum {
    QUEUE_LENGTH = 8
};

struct queued_sample {
    struct kp_sample sample;
    struct kp_prepared_sample prepared;
    struct kp_stack stack;
};

/* A CPU's samples come in streaks of one thread and event. */
struct streak {
    uint32_t cpu, tgid, tid;
    const struct kp_event_info *event; /* NULL if there is no streak */
    const struct kp_thread *thread;    /* NULL if the recorder has yet to find out about it */
    uint64_t changes_at;
    bool wanted; /* by the filters */
};

struct kp_shard {
    struct kp_collector *recorders;
    const struct kp_round *round;
    struct kp_batch *own_batch; /* NULL if it shares the recorder's */
    size_t blocks_handed_over;  /* the first of own_batch, which does not own them */
    struct kp_collector collector;
    struct kp_samples samples;
    uint64_t received;
    struct streak streak;
    size_t queued, stored; /* count on without wrapping */
    struct queued_sample queue[QUEUE_LENGTH];
};

struct kp_shard *kp_shard_create(struct kp_samples *samples, const struct kp_round *round,
                                 bool shares_batch)
{
    struct kp_shard *shard = KP_NEW(struct kp_shard);
    struct kp_collector *collector = samples->collector;

    shard->recorders = collector;
    shard->round = round;
    shard->own_batch = shares_batch ? NULL : kp_batch_create();
    shard->collector = (struct kp_collector){
        .filter = collector->filter, .code = collector->code, .timeline = collector->timeline};
    shard->samples = (struct kp_samples){
        .collector = &shard->collector, .irqs_off = samples->irqs_off, .claims = samples->claims};
    return shard;
}

static void begin_streak(struct kp_shard *shard, const struct kp_sample_record *record)
{
    const struct kp_origin *origin = &record->origin;
    struct kp_collector *collector = &shard->collector;
    const struct kp_thread *thread = kp_stack_settled_thread(collector->code, origin);

    if (thread && collector->filter->group && !thread->process->group_asked)
        thread = NULL;
    collector->batch = shard->own_batch ? shard->own_batch : shard->recorders->batch;
    shard->streak = (struct streak){
        .cpu = origin->cpu,
        .tgid = origin->tgid,
        .tid = origin->tid,
        .event = record->event,
        .thread = thread,
        .changes_at = kp_round_first_change(shard->round, origin->tgid, origin->tid),
        .wanted = thread && kp_collector_takes_task(collector, origin)};
}

static void store_oldest(struct kp_shard *shard)
{
    const struct queued_sample *oldest = &shard->queue[shard->stored++ % QUEUE_LENGTH];

    kp_batch_add_prepared(shard->collector.batch, &oldest->sample, &oldest->prepared);
}

static void enqueue(struct kp_shard *shard, struct queued_sample *next)
{
    kp_batch_prepare(shard->collector.batch, &next->sample, &next->prepared);
    shard->queued++;
}

static bool add_new(struct kp_shard *shard, const struct kp_sample_record *record,
                    struct kp_slice slice, enum kp_context *context)
{
    if (shard->queued - shard->stored == QUEUE_LENGTH)
        store_oldest(shard);
    struct queued_sample *next = &shard->queue[shard->queued % QUEUE_LENGTH];

    if (!kp_samples_build_settled(&shard->samples, shard->streak.thread, record, &next->stack,
                                  &next->sample))
        return false;
    next->sample.slice = slice;
    *context = next->stack.context;
    if (*context == KP_CONTEXT_IDLE) {
        kp_samples_store(&shard->samples, record, &next->stack, &next->sample);
    } else if (kp_collector_admits(&shard->collector, &next->sample)) {
        enqueue(shard, next);
    }
    return true;
}

bool kp_shard_sample(struct kp_shard *shard, const struct kp_sample_record *record,
                     enum kp_context *context)
{
    const struct kp_origin *origin = &record->origin;
    const struct streak *streak = &shard->streak;
    const struct kp_timeline *timeline = shard->collector.timeline;
    struct kp_slice slice = timeline->open.wall;

    assert(origin->time < timeline->next);
    if (streak->event != record->event || streak->cpu != origin->cpu ||
        streak->tid != origin->tid || streak->tgid != origin->tgid)
        begin_streak(shard, record);
    if (record->format || !streak->thread || origin->time >= streak->changes_at ||
        origin->time < timeline->open.start || timeline->paused ||
        kp_claims_concern(shard->samples.claims, origin))
        return false;
    if (!streak->wanted) {
        *context = KP_CONTEXT_UNKNOWN;
        shard->collector.batch->run.counters[KP_DROPPED_FILTERED]++;
    } else if (!origin->tid && kp_samples_repeat(&shard->samples, record, slice)) {
        *context = KP_CONTEXT_IDLE;
    } else if (!add_new(shard, record, slice, context)) {
        return false;
    }
    shard->received++;
    return true;
}

void kp_shard_finish(struct kp_shard *shard)
{
    while (shard->stored != shard->queued)
        store_oldest(shard);
    shard->streak = (struct streak){0};
}

void kp_shard_hand_over(struct kp_shard *shard)
{
    struct kp_batch *own = shard->own_batch, *batch = shard->recorders->batch;

    assert(shard->stored == shard->queued && !shard->streak.event);
    shard->collector.timeline->received += shard->received;
    shard->received = 0;
    if (!own)
        return;
    for (size_t i = 0; i < KP_COUNTERS; i++)
        batch->run.counters[i] += own->run.counters[i];
    memset(own->run.counters, 0, sizeof own->run.counters);
    while (shard->blocks_handed_over < own->blocks.count)
        kp_vec_push(&batch->blocks, own->blocks.at[shard->blocks_handed_over++]);
}

bool kp_shard_is_full(const struct kp_shard *shard)
{
    return shard->own_batch && shard->own_batch->items > KP_LARGEST_BATCH;
}

void kp_shard_end_batch(struct kp_shard *shard)
{
    kp_samples_end_batch(&shard->samples);
    if (!shard->own_batch)
        return;
    assert(shard->blocks_handed_over == shard->own_batch->blocks.count);
    shard->own_batch->blocks.count = shard->blocks_handed_over = 0;
    kp_batch_destroy(shard->own_batch);
    shard->own_batch = kp_batch_create();
}

void kp_shard_destroy(struct kp_shard *shard)
{
    kp_shard_end_batch(shard);
    kp_batch_destroy(shard->own_batch);
    free(shard);
}
