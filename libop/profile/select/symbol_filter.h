/* -i and -e: which functions a view shows. */
#ifndef KP_PROFILE_SELECT_SYMBOL_FILTER_H
#define KP_PROFILE_SELECT_SYMBOL_FILTER_H

#include "profile/query/symbolizer.h"

/* Lists of names or shell patterns. A zeroed filter takes everything. */
struct kp_symbol_filter {
    struct kp_strings include, exclude;
};

/* Entries for a command's table of options. `at` is the filter's offset in its settings. */
#define KP_INCLUDE_SYMBOLS_OPTION(at)                                                              \
    {                                                                                              \
        "include-symbols", 'i', KP_OPTION_LIST, (at) + offsetof(struct kp_symbol_filter, include), \
            "NAMES", "show only these functions"                                                   \
    }
#define KP_EXCLUDE_SYMBOLS_OPTION(at)                                                              \
    {                                                                                              \
        "exclude-symbols", 'e', KP_OPTION_LIST, (at) + offsetof(struct kp_symbol_filter, exclude), \
            "NAMES", "leave these functions out"                                                   \
    }

static inline bool kp_symbol_filter_is_set(const struct kp_symbol_filter *filter)
{
    return filter->include.count || filter->exclude.count;
}

bool kp_symbol_filter_takes(const struct kp_symbol_filter *filter,
                            const struct kp_function *function);

#endif
