/*
 * What costs are divided by: the seconds, packets or requests that the selected code was there for.
 *
 * Time is cut into intervals, at each run and wherever a module that was picked by name is loaded
 * or unloaded. An interval counts if a selected build was loaded in it or has a sample in it, which
 * leaves out another build's time and traffic, and the runs of another event.
 */
#ifndef KP_PROFILE_COMPARE_DENOMINATOR_H
#define KP_PROFILE_COMPARE_DENOMINATOR_H

#include "profile/compare/divisor.h"

struct kp_counted_step {
    uint32_t slice, interval;
    bool split;               /* by a load or unload, so it is an interval of its own */
    bool merged;              /* by --max-size, so that pauses in it do not show */
    bool near_reload, loaded; /* one follows at once; a selected build is known to be there */
    double seconds, size;     /* the size is in the divisor's unit */
    uint64_t weight;
};

/* The slices that count, in order of session and time. Laid out as a KP_VEC; its user frees it. */
struct kp_denominator {
    struct kp_counted_step *at;
    size_t count, capacity;
};

/* For one column of a profile that was queried for rates. It fails if there is nothing to divide
 * by. */
KP_RESULT kp_denominator_compute(struct kp_denominator *denominator, struct kp_profile *profile,
                                 uint32_t column, const struct kp_divisor *divisor);
double kp_denominator_size(const struct kp_denominator *denominator);
double kp_denominator_weight(const struct kp_denominator *denominator);
/*
 * Leaves out the slices whose traffic a reload has cut short or mixed with another build's. Returns
 * false, and changes nothing, if that would leave no sample.
 */
bool kp_denominator_keep_whole(struct kp_denominator *denominator);
/* Leaves out only those of them that have no traffic left, so that a short run keeps the rest. */
void kp_denominator_drop_unmetered(struct kp_denominator *denominator);
/* Does kp_denominator_keep_whole(), and returns the traffic of all, as if those cost the same for
 * each packet. */
double kp_denominator_estimate_traffic(struct kp_denominator *denominator);
/* The cost for each second up to which a slice has only strays, such as a watchdog's samples. */
double kp_denominator_stray_rate(const struct kp_denominator *denominator);
/* Leaves out the minutes that --max-size has merged. Returns whether they had any cost. */
bool kp_denominator_drop_merged(struct kp_denominator *denominator);
/*
 * A driver is mostly idle while its author edits, so this keeps only its bursts of work, less the
 * first and last slice of each, which it ran in only in part. It fails like
 * kp_denominator_keep_whole().
 */
bool kp_denominator_keep_bursts(struct kp_denominator *denominator, double stray_rate);

#endif
