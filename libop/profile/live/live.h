/*
 * Profiles of the last few seconds of a running daemon. The window holds whole slices only, so its
 * figures are those that kp_report will give for the same time. Each profile has one session, which
 * exists only in memory and describes the window.
 */
#ifndef KP_PROFILE_LIVE_LIVE_H
#define KP_PROFILE_LIVE_LIVE_H

#include "profile/live/binary_cache.h"
#include "profile/query/symbolizer.h"

/* Zero it and set the first two. It belongs to one thread, and must not move. */
struct kp_live {
    const char *directory; /* borrowed */
    uint64_t window;

    struct kp_recent recent;
    struct kp_slice span;
    uint64_t duration;       /* sampled within the span */
    struct kp_session *kept; /* the directory, for the files under images/ */
    struct kp_binary_cache binaries;
};

/* The whole machine in the window. Weights are of the run's first event. */
struct kp_live_overview {
    uint64_t counters[KP_COUNTERS];
    uint64_t weight, by_context[KP_CONTEXTS];
};

/* What a profile must tell apart. A plain value. */
struct kp_live_detail {
    unsigned by;          /* as in a query; addresses are always told apart */
    bool functions_only;  /* a sample may stand at any address of its function */
    double least_percent; /* and then a smaller function may be put in the image KP_LABEL_SMALL */
};

/* Asks the daemon; no symbolizer may be left. ESRCH if none runs, and then the window stays. */
KP_RESULT kp_live_refresh(struct kp_live *live);
/* The daemon's run, or NULL before the first refresh. */
const struct kp_run *kp_live_run(const struct kp_live *live);
struct kp_live_overview kp_live_overview(const struct kp_live *live);
/* The selection must outlive the profile. Its notes must outlive `live`. */
KP_RESULT kp_live_load(struct kp_live *live, const struct kp_selection *selection,
                       struct kp_live_detail detail, struct kp_profile **result);
/* For a profile of kp_live_load(). */
struct kp_symbolizer *kp_live_create_symbolizer(struct kp_live *live, struct kp_profile *profile);
/* Forgets all that it has had from the daemon. */
void kp_live_release(struct kp_live *live);

#endif
