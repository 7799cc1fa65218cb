/*
 * Tells code that keeps interrupts off for long from code in which a host stalled the virtual CPU.
 *
 * Both make a sample late. But a stall falls anywhere, so the recording's other samples tell how
 * often one is late by chance. If 20 of 1,000 were, 5 long windows among a line's 200 mean nothing,
 * and 5 among its 6 are the line's own doing.
 */
#ifndef KP_VIEW_FINDINGS_WINDOWS_H
#define KP_VIEW_FINDINGS_WINDOWS_H

#include "profile/profile.h"

/* The windows that ended at one place. It starts zeroed. */
struct kp_windows {
    uint64_t count, long_ones;
    uint64_t longest; /* of the long ones */
    /* The windows of all places that have no more than this one. A stall may have hit any of them.
     */
    uint64_t as_rare;
};

/* The longest period of the timers that found the profile's windows. */
uint64_t kp_windows_period(const struct kp_profile *profile);
/* Whether the windows of this cell were measured to be long. */
bool kp_windows_are_long(const struct kp_profile *profile, const struct kp_cell *cell);
void kp_windows_add(struct kp_windows *windows, const struct kp_profile *profile,
                    const struct kp_cell *cell);
/* Whether stalls are too rare or too short to explain the long ones. */
bool kp_windows_are_real(const struct kp_windows *windows, const struct kp_profile *profile);

#endif
