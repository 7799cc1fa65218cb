#include "profile/select/symbol_filter.h"

#include <fnmatch.h>

static bool names(const struct kp_strings *patterns, const struct kp_function *function)
{
    KP_EACH(pattern, patterns) {
        size_t length = strlen(*pattern);
        /* A name covers the parts that the compiler split off, and any argument list. */
        if (kp_equal(*pattern, function->name) || kp_function_has_label(function, *pattern) ||
            fnmatch(*pattern, function->name, 0) == 0 ||
            (kp_starts_with(function->name, *pattern) && strchr(".(", function->name[length])))
            return true;
    }
    return false;
}

bool kp_symbol_filter_takes(const struct kp_symbol_filter *filter,
                            const struct kp_function *function)
{
    return (!filter->include.count || names(&filter->include, function)) &&
           !names(&filter->exclude, function);
}
