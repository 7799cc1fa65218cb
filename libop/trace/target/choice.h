/*
 * Which functions the user asks for, by name or by glob. A name covers the copies that the compiler
 * made of the function, such as NAME.isra.0.
 */
#ifndef KP_TRACE_TARGET_CHOICE_H
#define KP_TRACE_TARGET_CHOICE_H

#include "base/error.h"
#include "base/string_list.h"

/* The choice owns it and its pattern, which is never empty. The threshold is in nanoseconds. */
struct kp_slow_limit {
    char *pattern;
    uint64_t threshold;
};

/*
 * The command line owns all but `limits`. What `flow` or a limit names is always traced. It does
 * not change once a trace is set up, so threads may share it.
 */
struct kp_function_choice {
    struct kp_strings functions; /* none means all */
    struct kp_strings excluded;
    char *flow;
    KP_VEC(struct kp_slow_limit) limits;
};

bool kp_pattern_names(const char *pattern, const char *name);

/* Adds a limit from "FUNCTION:THRESHOLD". */
KP_RESULT kp_function_choice_add_limit(struct kp_function_choice *choice, const char *typed);
/* Frees the limits. */
void kp_function_choice_release(struct kp_function_choice *choice);

bool kp_function_choice_wants(const struct kp_function_choice *choice, const char *name);
/* The lowest threshold that applies to it, or UINT64_MAX. */
uint64_t kp_function_choice_threshold(const struct kp_function_choice *choice, const char *name);
/* Adds the patterns of `flow` and of the limits. */
void kp_function_choice_list_singled_out(const struct kp_function_choice *choice,
                                         struct kp_strings *patterns);
/* A few globs for ftrace that match every function that is wanted, and perhaps others. */
void kp_function_choice_list_globs(const struct kp_function_choice *choice,
                                   struct kp_strings *globs);

#endif
