/* The options that shape views. A zeroed set gives opreport's defaults. */
#ifndef KP_VIEW_OPTIONS_H
#define KP_VIEW_OPTIONS_H

#include "profile/compare/denominator.h"
#include "profile/query/totals.h"

enum kp_sort_key {
    KP_SORT_SAMPLE,
    KP_SORT_IMAGE,
    KP_SORT_APP,
    KP_SORT_SYMBOL,
    KP_SORT_DEBUG,
    KP_SORT_VMA,
    KP_SORT_KEYS
};

/* The command line owns the filter's strings. */
struct kp_view_options {
    bool symbols, details, debug_info, show_address;       /* -l, -d, -g and -w */
    bool accumulated, global_percent, reverse, long_names; /* -a, -%, -r and -f */
    bool cost, inclusive, histogram;
    bool is_live;         /* the profile cannot be read again */
    bool for_data;        /* the table is for JSON or CSV, whose rows must each stand alone */
    double threshold;     /* in percent */
    bool threshold_given; /* or else a view may choose its own */
    struct kp_symbol_filter filter;
    unsigned by;                          /* KP_BY() bits; never 0 once it is settled */
    const char *field;                    /* of --by=field:NAME */
    enum kp_sort_key order[KP_SORT_KEYS]; /* the first `sort_keys`, and none twice */
    size_t sort_keys;
    struct kp_divisor divisor;
};

/* Takes --by, --sort and --per, which may be NULL, and sets all that they and the flags imply. */
KP_RESULT kp_view_options_settle(struct kp_view_options *options, const struct kp_strings *by,
                                 const struct kp_strings *sort, const char *per);
/* The error of a view whose rows were all hidden. */
KP_RESULT kp_no_rows_left(void);
/* Takes a view's result over. If it is that error and -i is the cause, the result says so. */
KP_RESULT kp_explain_no_rows(struct kp_error *error, const struct kp_view_options *options,
                             struct kp_symbolizer *const *symbolizers, size_t count);

#endif
