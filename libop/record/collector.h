/*
 * Takes weighted stacks of every kind into the batch that is being built: filters them, and holds
 * back those whose frames cannot be named yet.
 *
 * Two things are worth waiting for. A module's parameter setters run before the module_load
 * tracepoint tells its addresses, and a program's file may still be being identified.
 */
#ifndef KP_RECORD_COLLECTOR_H
#define KP_RECORD_COLLECTOR_H

#include "control/recording_options.h"
#include "record/stack.h"
#include "record/timeline.h"

/* A batch of this many nodes and rows is written early, which bounds the daemon's memory. */
#define KP_LARGEST_BATCH 1500000

struct kp_held_sample;

/* Set the first four. It belongs to the recorder's thread, and owns the batch. */
struct kp_collector {
    const struct kp_record_filter *filter;
    struct kp_code_map *code;
    struct kp_timeline *timeline;
    struct kp_batch *batch;

    uint64_t loading_since; /* the start of the oldest module load in progress, or KP_FOREVER */
    bool awaits_frees;      /* a module has gone, and RCU may yet free what it has left */
    KP_VEC(struct kp_held_sample *) held;
    uint64_t held_counts[KP_STACK_KINDS]; /* the sums of their counts */
};

/* Adds to a line of a kind's books (store/format/books.h). */
static inline void kp_collector_book(struct kp_collector *collector, enum kp_stack_kind kind,
                                     enum kp_counter line, uint64_t count)
{
    collector->batch->run.counters[kp_book(kind, line)] += count;
}

/*
 * An aggregate's first step with a record that stands for `count`. Moves the timeline to it, books
 * it as received, and finds its slice. If a filter or a pause keeps it out, it books that and
 * returns false. Without a `slice`, pauses are left to the caller.
 */
bool kp_collector_receive(struct kp_collector *collector, enum kp_stack_kind kind,
                          const struct kp_origin *origin, uint64_t count, struct kp_slice *slice);
/* Whether --pid-filter and its kin let this task's records through. */
bool kp_collector_takes_task(const struct kp_collector *collector, const struct kp_origin *origin);
/* Whether a sample whose frames are finished may go into the batch. If not, it is accounted for. */
bool kp_collector_admits(struct kp_collector *collector, const struct kp_sample *sample);
/* Adds a sample whose frames are finished. The row's block is NULL if it was dropped. */
struct kp_stored_row kp_collector_store(struct kp_collector *collector,
                                        const struct kp_sample *sample);
/* Adds one whose frames may not be, as resolved for `time`. */
void kp_collector_store_when_named(struct kp_collector *collector, const struct kp_sample *sample,
                                   uint64_t time);
/* Stores the held samples that have nothing more to wait for, or `all` of them. */
void kp_collector_release_held(struct kp_collector *collector, bool all);
/* The time of the oldest held sample, or KP_FOREVER. Its frames must stay in the code map. */
uint64_t kp_collector_oldest_held(const struct kp_collector *collector);
void kp_collector_release(struct kp_collector *collector);

/* A sample with the stack's frames, task and context. */
static inline struct kp_sample kp_collector_sample_of(const struct kp_stack *stack,
                                                      const struct kp_origin *origin)
{
    return (struct kp_sample){.frames = stack->frames,
                              .depth = stack->depth,
                              .task = &stack->task,
                              .cpu = origin->cpu,
                              .context = stack->context};
}

#endif
