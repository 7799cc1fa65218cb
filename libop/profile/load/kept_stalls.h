/*
 * The stalls whose events a selection's sessions have kept (store/format/stall_file.h). Their code
 * becomes locations of a profile, so that one symbolizer names it with all the rest.
 *
 *     KP_AUTO_KEPT_STALLS kp_kept_stalls stalls = {0};
 *
 *     kp_kept_stalls_load(&stalls, profile);
 *     KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);
 */
#ifndef KP_PROFILE_LOAD_KEPT_STALLS_H
#define KP_PROFILE_LOAD_KEPT_STALLS_H

#include "profile/profile.h"
#include "store/format/stretch.h"

/* It owns both. */
struct kp_kept_stall {
    struct kp_stretch *stretch;
    uint32_t *locations; /* in the profile, by the stretch's nodes */
};

typedef KP_VEC(struct kp_kept_stall) kp_kept_stalls;

/*
 * Adds the selected ones, the longest first. A snapshot is of every driver. The profile must have
 * no symbolizer yet, and gets the names of the files that are damaged.
 */
void kp_kept_stalls_load(kp_kept_stalls *stalls, struct kp_profile *profile);
void kp_kept_stalls_release(kp_kept_stalls *stalls);
#define KP_AUTO_KEPT_STALLS KP_CLEANUP(kp_kept_stalls_release)

#endif
