/* All that the HTML page of a comparison shows, as data. A zeroed one is empty. */
#ifndef KP_VIEW_PAGE_DIFF_PAGE_H
#define KP_VIEW_PAGE_DIFF_PAGE_H

#include "view/diff/comparison.h"
#include "view/page/dataset.h"

/* The old side is the first. It owns all but the comparison. */
struct kp_diff_page {
    const struct kp_comparison *comparison; /* borrowed: what the command would print */
    struct kp_table functions; /* the same for every function, with all that it calls */
    struct {
        struct kp_dataset dataset; /* the time that was compared */
        uint32_t event;
        double size; /* the seconds, packets or the like that its weights are for */
        char *words; /* that select it */
    } sides[2];
    char *filter;   /* -i and -e, as options; or "" */
    bool inclusive; /* the comparison has callees too */
    struct kp_note_tap tap;
};

/* From now on the notes of the two selections go into the page's `tap` too, which must then not
 * move. */
void kp_diff_page_listen(struct kp_diff_page *page, struct kp_selection sides[2]);
/* It asks the sides of `difference` for their stacks. */
KP_RESULT kp_diff_page_build(struct kp_diff_page *page, const struct kp_comparison *comparison,
                             const struct kp_difference *difference,
                             const struct kp_view_options *options);
void kp_diff_page_release(struct kp_diff_page *page);

#endif
