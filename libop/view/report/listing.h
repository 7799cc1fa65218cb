/* Annotated source and assembly as rows, for the terminal and for the HTML page alike. */
#ifndef KP_VIEW_REPORT_LISTING_H
#define KP_VIEW_REPORT_LISTING_H

#include "profile/query/totals.h"
#include "symbols/sources.h"

enum kp_row_kind {
    KP_ROW_CODE,
    KP_ROW_COMMENT,
    KP_ROW_PART /* what was inlined at the code row above it, which counts that cost too */
};

struct kp_listing_row {
    enum kp_row_kind kind;
    uint32_t sums; /* where it starts in the listing's `sums`: one for each profile column */
    char *text;    /* it may hold names, so a renderer still makes it printable */
};

/*
 * A row has the cost of this location of the profile. The page works out a selection's listing from
 * these.
 */
struct kp_listing_hit {
    uint32_t row, location;
};

/* It owns its rows' text. A zeroed one is empty. */
struct kp_listing {
    KP_VEC(struct kp_listing_row) rows;
    KP_VEC(struct kp_sum) sums;
    KP_VEC(struct kp_listing_hit) hits;
};

/* What the listings of one profile share. It borrows its symbolizer. */
struct kp_annotator {
    /* Set by the caller. */
    struct kp_sources sources;
    uint64_t context; /* lines or instructions around each one that has samples */
    bool long_names;
    bool inclusive; /* a call site also has the cost of what it called; this needs stacks */
    /* With that, the functions outside the selected code that this takes can be listed too. */
    const struct kp_symbol_filter *outside;

    /* Set by kp_annotator_start(), and by listing. */
    struct kp_symbolizer *symbolizer;
    enum kp_credit credit;
    struct kp_totals addresses; /* in order of function, then address */
    bool patched; /* a sample fell inside an instruction of the file, so other code ran there */
};

/* Once, before anything else. A `function` below is a number in this symbolizer. */
void kp_annotator_start(struct kp_annotator *annotator, struct kp_symbolizer *symbolizer);
void kp_annotator_release(struct kp_annotator *annotator);
/* A line's text without its indentation, or "". It lasts as long as the annotator. */
const char *kp_annotator_text_at(struct kp_annotator *annotator, const struct kp_image *image,
                                 const struct kp_position *position);
/* Warns if the function's source file is not the one that was built. */
void kp_annotator_check_source(struct kp_annotator *annotator, uint32_t function);

/*
 * These two append to the listing, and their rows of code add up to the function's total. The
 * second fails if the code cannot be found or decoded.
 */
void kp_list_source(struct kp_annotator *annotator, uint32_t function, struct kp_listing *listing);
KP_RESULT kp_list_assembly(struct kp_annotator *annotator, uint32_t function, bool with_source,
                           struct kp_listing *listing);
/* A whole source file, with the costs of all the functions in `functions`. */
void kp_list_file(struct kp_annotator *annotator, const struct kp_source *source,
                  const struct kp_totals *functions, struct kp_listing *listing);
void kp_listing_release(struct kp_listing *listing);
#define KP_AUTO_LISTING KP_CLEANUP(kp_listing_release)

/* "   700 70.0000". A measure other than running has its weight in place of the count. */
struct kp_short_text kp_amount_text(const struct kp_annotator *annotator, uint32_t column,
                                    struct kp_amount amount);
/* The caller frees these three. The gutter has each event's amount, blank for 0 unless `zeroes`. */
char *kp_gutter_text(const struct kp_annotator *annotator, const struct kp_sum *sums, bool zeroes);
/* "NAME total:    700 70.0000" in a C comment, as opannotate writes it. */
char *kp_total_comment(const struct kp_annotator *annotator, uint32_t function,
                       const struct kp_sum *sums);
/* A comment for the end of a row that has time with interrupts off, or "". */
char *kp_irqs_off_comment(const struct kp_annotator *annotator, const struct kp_sum *sums);

#endif
