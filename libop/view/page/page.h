/*
 * All that the HTML page of a profile shows, as data: every measure of one selection on a common
 * timeline, the summary's findings, stalls and slow calls. A page owns what it holds unless a field
 * says otherwise, and a zeroed one is empty.
 */
#ifndef KP_VIEW_PAGE_PAGE_H
#define KP_VIEW_PAGE_PAGE_H

#include "trace/result/stored.h"
#include "view/findings/finding.h"
#include "view/page/dataset.h"
#include "view/page/stall_pages.h"
#include "view/table.h"

struct kp_page_measure {
    struct kp_dataset dataset;
    char *missing;         /* why it has no data, and how to record it; NULL if it has */
    struct kp_table table; /* kp_report's, for a measure that has one of its own; or empty */
};

struct kp_page_slow_call {
    const struct kp_slow_call *call; /* in the page's `stored` */
    char *cause, *command;
    struct kp_strings lines; /* they introduce the tree */
    struct kp_table tree;    /* only the slowest calls have one */
};

struct kp_page {
    struct kp_selection *selection; /* as its commands give it; the page opens on its measure */
    char *host, *kernel;
    char *words; /* that select the same, but for the tags that the page can narrow further */
    struct kp_time_axis timeline;
    KP_VEC(struct kp_page_measure) measures;
    char *verdict;
    struct kp_findings findings;
    struct kp_strings remarks; /* what the summary says beside its findings */
    struct kp_stored_slow_calls stored;
    KP_VEC(struct kp_page_slow_call) slow_calls; /* the selected ones, the slowest first */
    size_t slow_calls_left_out;                  /* by the selection */
    struct kp_strings slow_lines;
    struct kp_page_stalls stalls;
};

/* It fails, and says why, if the selection has nothing at all. */
KP_RESULT kp_page_build(struct kp_page *page, const struct kp_selection *selection,
                        const struct kp_sources *sources);
void kp_page_release(struct kp_page *page);

#endif
