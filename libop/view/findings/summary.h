/*
 * --summary: why a driver is slow, from all that its sessions hold, for someone who does not know
 * which view to ask for. A finding is a suspect or ordinary cost, and a healthy driver has only
 * the latter.
 */
#ifndef KP_VIEW_FINDINGS_SUMMARY_H
#define KP_VIEW_FINDINGS_SUMMARY_H

#include "view/findings/finding.h"
#include "view/header.h"

/* Something that a summary would have looked at, had it been recorded. */
struct kp_not_recorded {
    const char *option; /* that records it, or NULL */
    const char *what;
    char *command; /* records it; NULL if it was asked for and failed */
    char *reason;  /* why it failed, or NULL */
};

/* It borrows the selection that it was computed for, and owns all else. */
struct kp_summary {
    struct kp_findings findings; /* in the order of ranking.h */
    char *verdict;
    struct kp_strings blind_to; /* parts of the driver that the recording cannot clear */
    double own_percent;         /* kprof's own part of the CPUs' busy time, in whole sessions */
    const char *own_cost;       /* the header's note that gives it, or NULL */
    KP_VEC(struct kp_not_recorded) not_recorded;
    uint64_t running;        /* the selected code's time on the CPU, callees included */
    struct kp_header header; /* with the notes of every measure */

    /* Private. */
    struct kp_profile *profile;
};

/* The selection's own measure plays no part. */
KP_RESULT kp_summary_compute(struct kp_summary *summary, const struct kp_selection *selection);
/* The same, of a selection that is open already. The reading must outlive the summary. */
KP_RESULT kp_summary_of_reading(struct kp_summary *summary, struct kp_reading *reading);
/* "memory; use kp_record --memory". The caller frees it. */
char *kp_not_recorded_text(const struct kp_not_recorded *missing);
void kp_summary_release(struct kp_summary *summary);
#define KP_AUTO_SUMMARY KP_CLEANUP(kp_summary_release)

#endif
