/*
 * The aggregate for samples: gives each its slice and its stack, and accounts for those that it
 * drops.
 *
 * An idle CPU gives the same sample again and again, and these are most of all samples, so a
 * repeat of a CPU's last one is counted without being resolved.
 */
#ifndef KP_RECORD_SAMPLES_H
#define KP_RECORD_SAMPLES_H

#include "record/claims.h"
#include "record/collector.h"
#include "record/fields.h"
#include "record/irqs_off.h"

struct kp_idle_sample {
    struct kp_stored_row row; /* its block is NULL if there is nothing to repeat */
    uint64_t slice_start, ip;
    struct kp_event_info event;
    size_t depth;
    uint64_t chain[24];
};

/* Set the first three; the rest starts zeroed. The recorder has one, and each shard. */
struct kp_samples {
    struct kp_collector *collector;
    struct kp_irqs_off *irqs_off;
    struct kp_claims *claims;
    KP_VEC(struct kp_idle_sample) last_idle; /* by CPU; points into the collector's batch */
    struct kp_fields fields;                 /* only the recorder's has any, and it releases them */
};

/* Returns the sample's context, which is unknown if it was dropped. */
enum kp_context kp_samples_add(struct kp_samples *samples, const struct kp_sample_record *record);
/* Whether its context will be KP_CONTEXT_IDLE, unless its stack is cut. It changes nothing. */
bool kp_sample_is_idle(const struct kp_code_map *code, const struct kp_sample_record *record);
/* Call before the collector's batch is replaced, and at the end. */
void kp_samples_end_batch(struct kp_samples *samples);

/* The steps of kp_samples_add(), for a shard. They write to nothing but the collector's batch. */

/* Counts the sample and returns true, if it repeats its CPU's last idle one. */
bool kp_samples_repeat(struct kp_samples *samples, const struct kp_sample_record *record,
                       struct kp_slice slice);
/* Fills in `stack`, and `sample` but for its slice. False if the maps as they are do not suffice.
 */
bool kp_samples_build_settled(struct kp_samples *samples, const struct kp_thread *thread,
                              const struct kp_sample_record *record, struct kp_stack *stack,
                              struct kp_sample *sample);
/* Stores a sample whose frames are finished. */
void kp_samples_store(struct kp_samples *samples, const struct kp_sample_record *record,
                      const struct kp_stack *stack, const struct kp_sample *sample);

#endif
