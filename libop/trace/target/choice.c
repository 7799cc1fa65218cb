#include "trace/target/choice.h"

#include <fnmatch.h>

#include "base/clock.h"

/* For each glob, the kernel searches all its functions while the module waits to start. */
enum {
    MOST_GLOBS = 4
};

bool kp_pattern_names(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, 0) == 0 ||
           (kp_starts_with(name, pattern) && name[strlen(pattern)] == '.');
}

struct kp_error *kp_function_choice_add_limit(struct kp_function_choice *choice, const char *typed)
{
    const char *colon = strrchr(typed, ':');
    KP_AUTO_FREE char *copy = kp_strndup(typed, colon ? (size_t)(colon - typed) : 0);
    const char *pattern = kp_trim(copy);
    uint64_t threshold;

    if (!colon || !*pattern || !kp_parse_duration(colon + 1, &threshold))
        return kp_error_usage("--slow takes FUNCTION:THRESHOLD, such as dp_xmit:5ms, not '%s'",
                              typed);
    kp_vec_push(&choice->limits, (struct kp_slow_limit){.pattern = kp_strdup(pattern),
                                                        .threshold = KP_MIN(threshold, INT64_MAX)});
    return NULL;
}

void kp_function_choice_release(struct kp_function_choice *choice)
{
    KP_EACH(limit, &choice->limits)
        free(limit->pattern);
    kp_vec_release(&choice->limits);
}

static bool any_names(const struct kp_strings *patterns, const char *name)
{
    KP_EACH(pattern, patterns)
        if (kp_pattern_names(*pattern, name))
            return true;
    return false;
}

uint64_t kp_function_choice_threshold(const struct kp_function_choice *choice, const char *name)
{
    uint64_t threshold = UINT64_MAX;

    KP_EACH(limit, &choice->limits)
        if (kp_pattern_names(limit->pattern, name))
            threshold = KP_MIN(threshold, limit->threshold);
    return threshold;
}

bool kp_function_choice_wants(const struct kp_function_choice *choice, const char *name)
{
    if ((choice->flow && kp_pattern_names(choice->flow, name)) ||
        kp_function_choice_threshold(choice, name) != UINT64_MAX)
        return true;
    return (!choice->functions.count || any_names(&choice->functions, name)) &&
           !any_names(&choice->excluded, name);
}

void kp_function_choice_list_singled_out(const struct kp_function_choice *choice,
                                         struct kp_strings *patterns)
{
    if (choice->flow)
        kp_strings_add_new(patterns, choice->flow);
    KP_EACH(limit, &choice->limits)
        kp_strings_add_new(patterns, limit->pattern);
}

/* ftrace knows a function by one of its aliases, and takes a leading digit for a line number. */
static bool suits_ftrace(const char *pattern)
{
    const char *letter = pattern;

    while (isalnum((unsigned char)*letter) || (*letter && strchr("_.*?", *letter)))
        letter++;
    return !*letter && !isdigit((unsigned char)*pattern) && !strstr(pattern, "**") &&
           !kp_pattern_names(pattern, "init_module") &&
           !kp_pattern_names(pattern, "cleanup_module");
}

void kp_function_choice_list_globs(const struct kp_function_choice *choice,
                                   struct kp_strings *globs)
{
    KP_AUTO_STRINGS struct kp_strings patterns = {0};

    KP_EACH(pattern, &choice->functions)
        kp_strings_add_new(&patterns, *pattern);
    kp_function_choice_list_singled_out(choice, &patterns);
    bool narrow = choice->functions.count && patterns.count <= MOST_GLOBS;

    KP_EACH(pattern, &patterns)
        narrow &= suits_ftrace(*pattern);
    for (size_t i = 0; narrow && i < patterns.count; i++)
        kp_vec_push(
            globs, kp_format("%s%s", patterns.at[i], kp_ends_with(patterns.at[i], "*") ? "" : "*"));
    if (!narrow)
        kp_strings_add(globs, "*");
}
