/* One thing that makes a driver slow, and the list that the parts of a summary add theirs to. */
#ifndef KP_VIEW_FINDINGS_FINDING_H
#define KP_VIEW_FINDINGS_FINDING_H

#include "profile/query/places.h"

/* To be held up this long at a time is a finding, however seldom. */
#define KP_LONG_STALL (5 * KP_MILLISECOND)

/* The view that shows more of a finding. */
enum kp_finding_view {
    KP_SHOW_PLACES,
    KP_SHOW_HISTOGRAMS,
    KP_SHOW_TREE,
    KP_SHOW_ADDRESSES,
    KP_SHOW_SOURCE,
    KP_SHOW_ASSEMBLY,
    KP_SHOW_SOURCE_AND_ASSEMBLY,
    KP_SHOW_SOURCE_WITH_CALLEES,
    KP_SHOW_ASSEMBLY_WITH_CALLEES,
    KP_SHOW_LATEST_SLOW_CALLS,
    KP_SHOW_ALL_SLOW_CALLS,
    KP_FINDING_VIEWS
};

/* Where to look for more. The selection is that of all findings, narrowed to this one's image. */
struct kp_finding_lead {
    enum kp_measure measure;
    enum kp_finding_view view;
};

/* It owns its strings, but for the kind. */
struct kp_finding {
    const char *kind; /* "spin", "wait", "leak" and so on */
    char *image, *symbol;
    char *line;      /* "dpNic.c:12", or "" */
    char *long_line; /* the same, with the file's whole path */
    char *text;      /* a sentence with the evidence; ranking.h adds to it */
    struct kp_finding_lead lead;
    char *command;        /* the lead, to be pasted into a shell */
    uint64_t time, bytes; /* its size: nanoseconds, or for a leak bytes */
    uint64_t packets;     /* or those that were dropped */
    uint64_t held_io;     /* how long tasks waited for I/O because of it */
    bool suspect;         /* a healthy driver does not do this; otherwise it is ordinary cost */
    /* It is often another's doing, as waiting for a lock is, so it ranks behind a likely cause. */
    bool is_effect;
    bool is_of_others;    /* a cost to tasks that the driver serves, which ranks behind its own */
    bool is_set_up;       /* it came of loading, opening or removing a device */
    bool grows_with_work; /* so its cost for each of the driver's packets or requests says more */
    bool in_doubt;        /* more records were lost than it rests on */
    const char *per; /* "packet", "request" or "interrupt", if `per_count` is known; not owned */
    uint64_t per_count;
    char per_device[KP_DEVICE_NAME_SIZE]; /* whose they were, or "" */
    char *effect;                         /* a sentence on what it has held up, or NULL */
    const char *remark;                   /* a further sentence for the text, or NULL; not owned */
};

/* Laid out as a KP_VEC. */
struct kp_findings {
    struct kp_finding *at;
    size_t count, capacity;
    const struct kp_selection *selection; /* borrowed: what the commands are to select */
    uint64_t least_time;                  /* a smaller cost is no finding */
    struct kp_strings block_drivers;      /* the images that the block layer was seen to call */
    bool on_debug_kernel;                 /* with lockdep or a sanitizer */
};

/* With no binary named, only a driver's code is: the kernel's is not known to be any driver's. */
bool kp_site_is_judged(const struct kp_symbolizer *symbolizer, struct kp_site site);
/* Adds a finding about a function, for the caller to give its size and its text. */
struct kp_finding *kp_findings_add(struct kp_findings *findings, const char *kind,
                                   const char *image, const char *symbol,
                                   struct kp_finding_lead lead);
/* The same, at a site. */
struct kp_finding *kp_findings_add_at(struct kp_findings *findings, const char *kind,
                                      const struct kp_symbolizer *symbolizer, struct kp_site site,
                                      struct kp_finding_lead lead);
/* The same, at a place. It leads to the table of places of the symbolizer's measure. */
struct kp_finding *kp_findings_add_place(struct kp_findings *findings, const char *kind,
                                         const struct kp_symbolizer *symbolizer,
                                         const struct kp_place *place);
/* Devices take time to reset, so only a long set-up is a suspect. `in_set_up` is a part of `time`.
 */
bool kp_findings_excuse_set_up(const struct kp_findings *findings, uint64_t time,
                               uint64_t in_set_up);
/* Says so in its text if as many records were lost as it has. `noun` is "sample" or the like. */
void kp_finding_weigh_losses(struct kp_finding *finding, uint64_t count, uint64_t lost,
                             const char *noun);
/* Changes its command, but not the lead that the page follows to its line. */
void kp_finding_point_to(struct kp_finding *finding, const struct kp_findings *findings,
                         struct kp_finding_lead lead);
bool kp_finding_is_of_calls(const struct kp_finding *finding);
void kp_finding_release(struct kp_finding *finding);
void kp_findings_release(struct kp_findings *findings);

#endif
