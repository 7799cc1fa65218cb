/* One thing that makes a driver slow, and the list that the parts of a summary add theirs to. */
#ifndef KP_VIEW_FINDINGS_FINDING_H
#define KP_VIEW_FINDINGS_FINDING_H

#include "profile/query/places.h"

/* To be held up this long at a time is a finding, however seldom. */
#define KP_LONG_STALL (5 * KP_MILLISECOND)

/* It owns its strings, but for the kind. */
struct kp_finding {
    /* "own", "callee", "spin", "delay", "mmio", "irqs-off", "wait", "queue", "slow-call" or "leak"
     */
    const char *kind;
    char *image, *symbol;
    char *line;           /* "dpNic.c:12", or "" */
    char *text;           /* one sentence */
    char *command;        /* shows more; it can be pasted into a shell */
    uint64_t time, bytes; /* its size: nanoseconds, or for a leak bytes */
};

/* Laid out as a KP_VEC. */
struct kp_findings {
    struct kp_finding *at;
    size_t count, capacity;
    const struct kp_selection *selection; /* borrowed: what the commands are to select */
    uint64_t least_time;                  /* a smaller cost is no finding */
};

/*
 * Adds a finding about a function, for the caller to give its size and its text. `command` is a
 * program and its options, without the selection; with `focused` it gets -i and the function.
 */
struct kp_finding *kp_findings_add(struct kp_findings *findings, const char *kind,
                                   const char *image, const char *symbol, const char *command,
                                   bool focused);
/* The same, at a site. */
struct kp_finding *kp_findings_add_at(struct kp_findings *findings, const char *kind,
                                      const struct kp_symbolizer *symbolizer, struct kp_site site,
                                      const char *command, bool focused);
void kp_findings_release(struct kp_findings *findings);

#endif
