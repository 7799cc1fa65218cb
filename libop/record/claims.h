/*
 * Gives hard interrupt handlers the samples that a timer could not take in them.
 *
 * A timer that falls due in a handler fires when that has returned, and its sample stands in
 * whatever was interrupted. The source of spans knows better, and sends a claim: "on CPU 1, two
 * expiries passed in e1000_intr". When the late sample comes, those become two samples of the
 * handler, and the late one keeps only the periods that nobody claimed; mostly none. From there on
 * a handler's time is samples like any other, in every view, and no time is counted twice. An NMI
 * samples handlers by itself, and needs no claims.
 *
 * When a counter with no NMI falls due cannot be told beforehand. So the claim is only "e1000_intr
 * ran from then to then", for each handler that has just ended, and the late sample tells the rest.
 *
 * A claim with no owner takes nothing, and only tells which device a sample was for.
 */
#ifndef KP_RECORD_CLAIMS_H
#define KP_RECORD_CLAIMS_H

#include "record/collector.h"

#define KP_CLAIM_DEPTH 25
#define KP_CLAIM_OF_PROBES UINT64_MAX /* as an owner: kprof's own, which ran within a handler */

struct kp_claim {
    struct kp_origin origin; /* its time is that of the first expiry, or else where it starts */
    uint64_t until;          /* where it ends, unless it has `periods` */
    uint64_t period;         /* of the timer; 0 for an NMI, and for a claim on any timer */
    uint64_t periods;        /* if 0, the late sample tells how many passed in this time */
    uint64_t owner;
    struct kp_device device;
    /* The stack of a call of udelay() in which they passed. Without one, the line is not known. */
    uint64_t frames[KP_CLAIM_DEPTH];
    size_t depth;

    /* Private. */
    bool settled;
    uint64_t taken; /* periods, while its sample settles those behind it */
};

struct kp_cpu_claims {
    KP_VEC(struct kp_claim) all; /* by time */
    size_t first;                /* those before it are settled */
};

/* Set `collector`; the rest starts zeroed. It belongs to the recorder's thread. */
struct kp_claims {
    struct kp_collector *collector;
    KP_VEC(struct kp_cpu_claims) cpus;
    struct kp_event_info timer; /* the event of the last sample that settled a claim */
    uint64_t period, duration;  /* that sample's */
};

/* What is left of a sample when its claims are settled. */
struct kp_claimed {
    bool is_replaced;
    uint64_t lateness;
    struct kp_device device;
};

/* It must come before the sample, and may come any time before. */
void kp_claims_add(struct kp_claims *claims, const struct kp_claim *claim);

/* Whether kp_claims_settle() may have anything to do. In a round, any thread may ask. */
static inline bool kp_claims_concern(const struct kp_claims *claims, const struct kp_origin *sample)
{
    if (sample->cpu >= claims->cpus.count)
        return false;
    const struct kp_cpu_claims *cpu = &claims->cpus.at[sample->cpu];

    return cpu->first < cpu->all.count && cpu->all.at[cpu->first].origin.time <= sample->time;
}

/* Stores the samples of the claims up to this one. One that is replaced is in the books as theirs.
 */
struct kp_claimed kp_claims_settle(struct kp_claims *claims, const struct kp_sample_record *record);
/* All samples up to `time` have been given, so older claims wait for theirs in vain. */
void kp_claims_expire(struct kp_claims *claims, uint64_t time);
void kp_claims_release(struct kp_claims *claims);

#endif
