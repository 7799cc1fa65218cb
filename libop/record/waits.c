#include "record/waits.h"

#include <assert.h>
#include <stdio.h>

#include "record/own_cost.h"
#include "record/stalls.h"
#include "record/wait_history.h"
#include "record/wait_reasons.h"
#include "record/wait_stacks.h"

/* A wake-up may come while its task is still on the way to the switch, but no earlier than this. */
#define EARLIEST_WAKE_UP KP_MILLISECOND
/* The recorder keeps a module's addresses for longer. */
#define LONGEST_HOLD (250 * KP_MILLISECOND)

enum {
    MOST_NAPS = 64
};

/*
 * A thread that sleeps until its timer wakes it looks idle. It was not, if it goes on to serve a
 * task that had been waiting. So such a wait is held back until that could have shown.
 */
struct nap {
    struct kp_wait_record record;
    struct kp_kept_chain chain, waker;
    uint64_t number; /* in the history */
};

struct link_label {
    char text[48];
    struct kp_region region;
};

struct waits {
    struct kp_aggregate base;
    struct kp_served_threads threads;
    struct kp_wait_history history;
    KP_VEC(struct nap) naps;
    struct link_label labels[KP_WAIT_REASONS];
    uint64_t session_start;
};

/* One wait on its way into rows. */
struct rows {
    struct kp_collector *collector;
    const struct kp_wait_record *record;
    struct kp_sample sample;
    struct kp_event_info event;
    uint64_t session_start;
};

static void begin_rows(struct rows *rows, const struct waits *waits,
                       const struct kp_resolved_wait *wait, enum kp_wait_reason reason)
{
    const struct kp_wait_record *record = wait->record;

    *rows = (struct rows){.collector = waits->base.collector,
                          .record = record,
                          .session_start = waits->session_start,
                          .sample = kp_collector_sample_of(wait->stack, &record->origin),
                          .event = {.name = "waits",
                                    .unit = KP_UNIT_TIME,
                                    .flags = KP_EVENT_KERNEL | KP_EVENT_USER,
                                    .period = record->threshold}};
    rows->sample.kind = KP_STACK_WAITS;
    rows->sample.event = &rows->event;
    rows->sample.detail = reason;
    rows->sample.longest = record->origin.time - record->began;
    rows->sample.waker = wait->waker->frames;
    rows->sample.waker_depth = wait->waker->depth;
}

/* The part of from..until that lies at or behind `start`, which is 0 for none. */
static uint64_t time_behind(uint64_t start, uint64_t from, uint64_t until)
{
    if (!start || start >= until)
        return 0;
    return until - KP_MAX(start, from);
}

/* A kept short wait stands for others too, all of which go to the slice in which it ended. */
static void add_estimate(const struct rows *rows)
{
    const struct kp_wait_record *record = rows->record;
    struct kp_sample sample = rows->sample;

    sample.count = record->count;
    sample.weight = record->stands_for;
    if (record->woken_at && record->sampled_at >= record->woken_at)
        sample.runnable = sample.weight;
    if (kp_timeline_slice_at(rows->collector->timeline, record->origin.time, &sample.slice))
        kp_collector_store_when_named(rows->collector, &sample, record->origin.time);
    else
        kp_collector_book(rows->collector, KP_STACK_WAITS, KP_DROPPED_PAUSED, sample.count);
}

/* The first slice takes the sample's count. */
static void add_parts(const struct rows *rows, struct kp_sample sample, uint64_t from,
                      uint64_t until)
{
    struct kp_timed_slice part;

    for (; kp_timeline_next_part(rows->collector->timeline, from, until, &part); from = part.end) {
        sample.slice = part.wall;
        sample.weight = part.end - part.start;
        sample.runnable = time_behind(rows->record->woken_at, part.start, part.end);
        kp_collector_store_when_named(rows->collector, &sample, rows->record->origin.time);
        sample.count = 0;
    }
    /* The count is left only if there was no part to take it. */
    kp_collector_book(rows->collector, KP_STACK_WAITS, KP_DROPPED_PAUSED, sample.count);
}

/* Whether a flush has stored the start of a wait whose waker is known only now. */
static bool needs_restating(const struct rows *rows)
{
    const struct kp_wait_record *record = rows->record;

    return rows->sample.waker_depth && rows->sample.detail != KP_WAIT_FOR_WORK &&
           record->began < record->from && record->woken_at > record->from;
}

/* Only the time of a lock's holder and of a module is asked for, and most long waits have neither.
 */
static bool is_worth_restating(const struct kp_sample *sample)
{
    const struct kp_detail *reason = kp_detail_of(KP_STACK_WAITS, sample->detail);

    for (size_t i = 0; i < sample->waker_depth && reason->of_others; i++)
        if (kp_frame_is_in_module(&sample->waker[i]))
            return true;
    return reason->is_lock || sample->detail == KP_WAIT_IO || sample->detail == KP_WAIT_TAG;
}

static void restate(const struct rows *rows, uint64_t from, uint64_t until, bool with_count)
{
    struct kp_event_info event = rows->event;
    struct kp_sample sample = rows->sample;

    kp_copy_string(event.name, sizeof event.name, KP_EVENT_RESTATED);
    sample.event = &event;
    if (is_worth_restating(&sample))
        add_parts(rows, sample, KP_MAX(from, rows->session_start), until);
    if (!with_count ||
        !kp_timeline_slice_at(rows->collector->timeline, rows->record->woken_at, &sample.slice))
        return;
    sample.count = 1;
    kp_collector_book(rows->collector, KP_STACK_WAITS, KP_RECEIVED, sample.count);
    kp_collector_store_when_named(rows->collector, &sample, rows->record->origin.time);
}

/* Stores a stretch of the wait, with the sample's present reason and waker. */
static void add_stretch(const struct rows *rows, uint64_t from, uint64_t until, bool with_count)
{
    const struct kp_wait_record *record = rows->record;
    struct kp_sample sample = rows->sample;

    if (record->stands_for) {
        add_estimate(rows);
        return;
    }
    if (needs_restating(rows))
        restate(rows, from, KP_MIN(until, record->from), with_count);
    sample.count = with_count ? record->count : 0;
    add_parts(rows, sample, KP_MAX(from, record->from), until);
}

static struct kp_frame label_for(struct waits *waits, const struct kp_past_wait *link)
{
    static const struct kp_image chain = KP_CHAIN_IMAGE;
    enum kp_wait_reason reason = link->traits.is_nap ? KP_WAIT_SLEEP : link->traits.reason;
    struct link_label *label = &waits->labels[kp_detail_of(KP_STACK_WAITS, reason)->reason];

    if (!*label->text) {
        snprintf(label->text, sizeof label->text, KP_LINK_PREFIX "%s)",
                 kp_detail_of(KP_STACK_WAITS, (unsigned)(label - waits->labels))->name);
        label->region = kp_region_make(&chain, label->text);
    }
    return (struct kp_frame){.region = &label->region};
}

static void append_link(struct waits *waits, struct kp_stack *waker,
                        const struct kp_past_wait *link)
{
    struct kp_wait_record record = kp_wait_history_recall(&waits->history, link);
    struct kp_stack stack;

    kp_wait_resolve_sleeper(waits->base.live, &stack, &record);
    kp_stack_finish(waits->base.live->code, stack.frames, stack.depth, record.origin.time);
    kp_stack_insert(waker, waker->depth, label_for(waits, link));
    for (size_t i = 0; i < stack.depth; i++)
        kp_stack_insert(waker, waker->depth, stack.frames[i]);
}

/* A lock's waker is shown as its holder, and unlocking is often a tail call. */
static void resolve_holder(struct waits *waits, struct kp_stack *waker,
                           const struct kp_past_wait *woken)
{
    struct kp_wait_record record = kp_wait_history_recall(&waits->history, woken);

    if (!kp_wait_resolve_waker(waits->base.live, waker, &record))
        waker->depth = 0;
}

static uint64_t time_of_holder(const struct kp_wait_history *history,
                               const struct kp_wait_cause *cause)
{
    uint64_t time = 0;

    KP_EACH(other, &history->causes)
        if (other->woken->waker_chain == cause->woken->waker_chain)
            time += other->time;
    return time;
}

/* The largest cause of the longest holder. */
static const struct kp_wait_cause *main_cause(const struct kp_wait_history *history)
{
    const struct kp_wait_cause *main = history->causes.at;

    KP_EACH(cause, &history->causes) {
        int order = KP_COMPARE(time_of_holder(history, cause), time_of_holder(history, main));

        if (order > 0 || (!order && cause->time > main->time))
            main = cause;
    }
    return main;
}

/* The causes are laid end to end, and the main one gets the time after the wake-up. */
static void add_causes(struct waits *waits, struct rows *rows, struct kp_stack *waker)
{
    const struct kp_wait_cause *main = main_cause(&waits->history);
    uint64_t until = rows->record->woken_at, end = rows->record->origin.time;
    size_t own_depth = waker->depth;

    KP_EACH(cause, &waits->history.causes) {
        waker->depth = own_depth;
        if (cause->woken->waker_chain != KP_NONE)
            resolve_holder(waits, waker, cause->woken);
        for (size_t i = 0; i < cause->link_count && waker->depth; i++)
            append_link(waits, waker, cause->links[i]);
        rows->sample.waker_depth = waker->depth;
        bool goes_to_end = cause == main && cause == waits->history.causes.at;

        add_stretch(rows, until - cause->time, goes_to_end ? end : until, cause == main);
        if (cause == main && !goes_to_end)
            add_stretch(rows, rows->record->woken_at, end, false);
        until -= cause->time;
    }
}

static void store_nap(struct waits *waits, struct nap *nap)
{
    const struct kp_past_wait *past = kp_wait_history_find(&waits->history, nap->number);
    uint64_t needed_from = past ? past->needed_from : KP_FOREVER, end = nap->record.origin.time;
    struct kp_stack stack, waker;
    struct rows rows;

    kp_wait_record_use_kept(&nap->record, &nap->chain, &nap->waker);
    kp_wait_resolve_sleeper(waits->base.live, &stack, &nap->record);
    kp_wait_resolve_waker(waits->base.live, &waker, &nap->record);
    begin_rows(&rows, waits,
               &(struct kp_resolved_wait){.record = &nap->record, .stack = &stack, .waker = &waker},
               KP_WAIT_FOR_WORK);
    if (needed_from == KP_FOREVER) {
        add_stretch(&rows, nap->record.began, end, true);
        return;
    }
    if (!nap->record.stands_for)
        add_stretch(&rows, nap->record.began, needed_from, false);
    rows.sample.detail = KP_WAIT_SLEEP;
    add_stretch(&rows, KP_MAX(needed_from, nap->record.began), end, true);
}

static void store_naps_before(struct waits *waits, uint64_t time)
{
    size_t count = 0;

    for (; count < waits->naps.count && waits->naps.at[count].record.origin.time < time; count++)
        store_nap(waits, &waits->naps.at[count]);
    if (count)
        kp_vec_erase(&waits->naps, 0, count);
}

static void hold_nap(struct waits *waits, const struct kp_wait_record *record, uint64_t number)
{
    if (waits->naps.count == MOST_NAPS)
        store_naps_before(waits, waits->naps.at->record.origin.time + 1);
    kp_vec_push(&waits->naps,
                (struct nap){.record = *record,
                             .chain = kp_chain_keep(&record->chain, record->code_before, 0),
                             .waker = kp_chain_keep(&record->waker, NULL, 0),
                             .number = number});
}

/* To wait for input or an event is not to wait for anybody's work. */
static bool has_asked(const struct kp_wait_record *record, enum kp_wait_reason reason)
{
    return reason == KP_WAIT_IO || reason == KP_WAIT_TAG || reason == KP_WAIT_COMPLETION ||
           (reason == KP_WAIT_QUEUE && record->state == KP_TASK_UNINTERRUPTIBLE);
}

static struct kp_wait_traits traits_of(const struct kp_resolved_wait *wait,
                                       enum kp_wait_reason reason)
{
    const struct kp_stack *waker = wait->waker;
    struct kp_wait_traits traits = {.reason = (uint8_t)reason,
                                    .in_module = kp_stack_has_module(wait->stack)};

    traits.is_nap = reason == KP_WAIT_FOR_WORK && traits.in_module && kp_wait_has_run_out(wait);
    traits.was_served = has_asked(wait->record, reason) && kp_stack_has_module(waker);
    if (waker->depth && !(kp_stack_roles(waker, wait->code, waker->depth - 1) &
                          (KP_ROLE_HARDIRQ | KP_ROLE_SOFTIRQ)))
        traits.waker = wait->record->woken_by.tid;
    return traits;
}

/* Most of a machine's waits are those of programs for input, and no driver has a part in them. */
static bool may_be_link(const struct kp_wait_record *record, struct kp_wait_traits traits)
{
    return traits.in_module || record->state == KP_TASK_UNINTERRUPTIBLE ||
           (traits.reason != KP_WAIT_PREEMPTED && traits.reason != KP_WAIT_QUEUE &&
            traits.reason != KP_WAIT_PACKET && traits.reason != KP_WAIT_OTHER);
}

static void add_wait(struct waits *waits, const struct kp_wait_record *record)
{
    struct kp_live_code *live = waits->base.live;
    struct kp_stack stack, waker;
    struct kp_resolved_wait wait = {
        .record = record, .code = live->code, .stack = &stack, .waker = &waker};
    struct rows rows;

    kp_wait_resolve_sleeper(live, &stack, record);
    kp_wait_resolve_waker(live, &waker, record);
    enum kp_wait_reason reason = kp_wait_classify(&wait, &waits->threads);
    bool is_own = kp_own_cost_claim_task(live->code, &stack);

    if (kp_wait_is_flush(reason))
        kp_wait_name_work_item(live, &waker, record);
    if (is_own && kp_stack_has_module(&waker))
        waker.depth = 0;
    struct kp_wait_traits traits = traits_of(&wait, reason);

    begin_rows(&rows, waits, &wait, reason);
    kp_stalls_see_wait(waits->base.all[KP_STACK_STALLS], record, &rows.sample,
                       waker.depth ? waker.context : KP_CONTEXT_UNKNOWN);
    if (is_own || record->woken_at < record->from || !may_be_link(record, traits)) {
        add_stretch(&rows, record->began, record->origin.time, true);
        return;
    }
    uint64_t number = kp_wait_history_add(&waits->history, record, traits);

    if (traits.is_nap)
        hold_nap(waits, record, number);
    else
        add_causes(waits, &rows, &waker);
}

/* Puts the wake-up within the wait, or else takes it away. */
static void settle_wake_up(struct kp_wait_record *record)
{
    if (record->woken_at && record->woken_at + EARLIEST_WAKE_UP >= record->began) {
        record->woken_at = KP_MIN(KP_MAX(record->woken_at, record->began), record->origin.time);
        return;
    }
    record->woken_at = 0;
    record->waker.kernel_depth = 0;
}

void kp_waits_add(struct kp_aggregate *waits, const struct kp_wait_record *record)
{
    struct kp_wait_record settled = *record;

    assert(record->began <= record->from && record->from <= record->origin.time);
    if (!kp_collector_receive(waits->collector, KP_STACK_WAITS, &record->origin, record->count,
                              NULL))
        return;
    if (!record->stands_for && record->from < waits->collector->timeline->forgotten_until)
        waits->collector->batch->run.counters[KP_LOST_WAITS]++;
    settle_wake_up(&settled);
    add_wait((struct waits *)waits, &settled);
}

static void tell(struct kp_aggregate *aggregate, const struct kp_occasion *occasion)
{
    if (occasion->what == KP_ON_BATCH_END)
        store_naps_before((struct waits *)aggregate, KP_FOREVER);
    else if (occasion->what == KP_ON_NEW_SESSION)
        ((struct waits *)aggregate)->session_start = occasion->time;
    else if (occasion->what == KP_ON_CAUGHT_UP && occasion->time > LONGEST_HOLD)
        store_naps_before((struct waits *)aggregate, occasion->time - LONGEST_HOLD);
}

static void release(struct kp_aggregate *aggregate)
{
    struct waits *waits = (struct waits *)aggregate;

    kp_served_threads_free(&waits->threads);
    kp_wait_history_release(&waits->history);
    kp_vec_release(&waits->naps);
}

const struct kp_aggregate_type kp_waits_type = {
    .size = sizeof(struct waits), .tell = tell, .release = release};
