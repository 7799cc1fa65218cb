/*
 * What costs are divided by: the seconds, packets or requests that the selected code was there for.
 *
 * Time is cut into intervals, at each run and wherever a module that was picked by name is loaded
 * or unloaded. An interval counts if a selected build was loaded in it or has a sample in it, which
 * leaves out another build's time and traffic, and the runs of another event.
 */
#ifndef KP_PROFILE_COMPARE_EXPOSURE_H
#define KP_PROFILE_COMPARE_EXPOSURE_H

#include "profile/compare/divisor.h"

struct kp_exposed {
    uint32_t slice, interval;
    bool split;               /* by a load or unload, so it is an interval of its own */
    bool merged;              /* by --max-size, so that pauses in it do not show */
    bool near_reload, loaded; /* one follows at once; a selected build is known to be there */
    double seconds, size;     /* the size is in the divisor's unit */
    uint64_t weight;
};

/* The slices that count, in order of session and time. Laid out as a KP_VEC; its user frees it. */
struct kp_exposure {
    struct kp_exposed *at;
    size_t count, capacity;
};

/* For one column of a profile that was queried for rates. It fails if there is nothing to divide
 * by. */
KP_RESULT kp_exposure_compute(struct kp_exposure *exposure, struct kp_profile *profile,
                              uint32_t column, const struct kp_divisor *divisor);
double kp_exposure_size(const struct kp_exposure *exposure);
double kp_exposure_weight(const struct kp_exposure *exposure);
/*
 * Leaves out the slices whose traffic a reload has cut short or mixed with another build's. Returns
 * false, and changes nothing, if that would leave no sample.
 */
bool kp_exposure_keep_whole(struct kp_exposure *exposure);
/* Does that too, and returns the traffic of all, as if those cost the same for each packet. */
double kp_exposure_estimate_traffic(struct kp_exposure *exposure);
/* The cost for each second up to which a slice has only strays, such as a watchdog's samples. */
double kp_exposure_stray_rate(const struct kp_exposure *exposure);
/* Leaves out the minutes that --max-size has merged. Returns whether they had any cost. */
bool kp_exposure_drop_merged(struct kp_exposure *exposure);
/*
 * A driver is mostly idle while its author edits, so this keeps only its bursts of work, less the
 * first and last slice of each, which it ran in only in part. It fails like
 * kp_exposure_keep_whole().
 */
bool kp_exposure_keep_bursts(struct kp_exposure *exposure, double stray_rate);

#endif
