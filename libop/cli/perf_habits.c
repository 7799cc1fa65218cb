#include "cli/perf_habits.h"

#include "base/text.h"

#define RECORDS "vmlinux"
#define IS_LIVE "window"
#define READS "until"

const struct kp_perf_habit kp_perf_habits[] = {
    {"call-graph", 'g', NULL, IS_LIVE, .answer = "press c on a function for its callers"},
    {"children", 0, NULL, IS_LIVE, .answer = "press c on a function, or use kp_report --inclusive"},
    {"sort", 's', "KEYS", IS_LIVE,
     .answer = "press b for binaries, f for functions and x for contexts"},
    {"cpu", 'C', "CPUS", IS_LIVE, .answer = "select with cpu:0,1"},
    {"all-cpus", 'a', NULL, RECORDS},
    {"perf-stacks", 'g', NULL, RECORDS},
    {"call-graph", 0, "HOW", RECORDS,
     .answer = "stacks are always recorded, and --callgraph=DEPTH limits them"},
    {"freq", 'F', "HZ", RECORDS,
     .answer = "give the rate with the event, as in --event=cycles:999hz"},
    {"cpu", 'C', "CPUS", RECORDS,
     .answer = "all CPUs are recorded; select afterwards, as in kp_report cpu:0"},
    {"output", 'o', "FILE", RECORDS, .answer = "name a directory with --session-dir=DIR"},
    {"off-cpu", 0, NULL, "waits", "waits"},
    {"children", 0, NULL, "inclusive", "inclusive"},
    {"children", 0, NULL, READS, .answer = "kp_report --inclusive counts what a function calls"},
    {"no-children", 0, NULL, "demangle"},
    {"stdio", 0, NULL, READS},
    {"all-cpus", 'a', NULL, READS},
    {"call-graph", 'g', NULL, READS,
     .answer = "kp_report --tree shows stacks, and kp_report -c callers"},
    {"freq", 'F', "HZ", READS,
     .answer = "the rate is set when recording, as in kp_record --event=cycles:999hz"},
    {"sort", 0, "KEYS", READS,
     .answer = "kp_report has --by=LIST to split rows, and --sort=LIST to order them"},
    {"input", 0, "FILE", READS, .answer = "read --session-dir=DIR, session:NAME or archive:FILE"},
    {"dsos", 0, "NAMES", "demangle", .answer = "name the binaries as arguments"},
    {"comms", 0, "NAMES", "demangle", .answer = "select with comm:NAME"},
    {"cpu", 0, "CPUS", READS, .answer = "select with cpu:0,1"},
    {"percent-limit", 0, "PERCENT", "threshold", .answer = "use --threshold=PERCENT"},
    {0},
};

/* kp_report's --by for a key of perf's --sort, or NULL. */
static const char *dimension_of(const char *key)
{
    static const char *const dimensions[][2] = {
        {"comm", "task"}, {"pid", "task"},     {"tid", "task"},
        {"dso", "image"}, {"sym", "symbol"},   {"symbol", "symbol"},
        {"cpu", "cpu"},   {"srcline", "line"}, {"time", "time"}};

    for (size_t i = 0; i < KP_COUNT(dimensions); i++)
        if (kp_same_word(key, dimensions[i][0]))
            return dimensions[i][1];
    return NULL;
}

struct kp_error *kp_perf_refuse_sort_keys(const struct kp_strings *keys)
{
    KP_AUTO_STRINGS struct kp_strings dimensions = {0};
    bool only_perfs = false;

    KP_EACH(key, keys) {
        if (dimension_of(*key))
            kp_strings_add_new(&dimensions, dimension_of(*key));
        only_perfs |=
            kp_same_word(*key, "overhead") || (dimension_of(*key) && !kp_same_word(*key, "symbol"));
    }
    KP_AUTO_FREE char *typed = kp_strings_join(keys, ","), *by = kp_strings_join(&dimensions, ",");

    if (!only_perfs)
        return NULL;
    return kp_error_usage("--sort %s is perf's; use %s%s", typed, *by ? "--by=" : "--sort=sample",
                          by);
}

struct kp_error *kp_perf_refuse_input(const char *option, const char *value)
{
    if (!kp_equal(option, "include-symbols") || strchr(value, ','))
        return NULL;
    if (kp_ends_with(value, ".kpa"))
        return kp_error_usage("-i picks functions; to read that file, write archive:%s", value);
    if (kp_ends_with(value, ".data") || kp_ends_with(value, ".data.old"))
        return kp_error_usage("-i %s is perf's, and kprof cannot read its files; record with "
                              "kp_record, and read --session-dir=DIR or archive:FILE",
                              value);
    return NULL;
}

bool kp_perf_is_graph_style(const char *word)
{
    static const char *const styles[] = {"graph", "flat", "fractal", "folded", "caller", "callee"};

    return kp_find_word(styles, KP_COUNT(styles), word) >= 0;
}
