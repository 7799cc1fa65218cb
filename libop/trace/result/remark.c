#include "trace/result/remark.h"

#include "base/text.h"

enum {
    WARNING = 1,
    INEXACT = 2,
    URGENT = 4
};

/* The codes are stored in files. */
static const struct kind {
    const char *code;
    unsigned flags;
    const char *sentence;
} kinds[KP_REMARK_KINDS] = {
    [KP_REMARK_SENTENCE] = {"sentence", 0, "$1"},
    [KP_REMARK_WARNING] = {"warning", WARNING, "$1"},
    [KP_REMARK_BUFFER_FULL] = {"buffer-full", INEXACT,
                               "$1 events were missed: a full buffer leaves counts low; narrow it "
                               "with --functions, or raise --buffer-size"},
    [KP_REMARK_PROBES_SKIPPED] =
        {"probes-skipped", INEXACT,
         "$1 events were missed, as the kernel skipped their probes: calls in context 'unknown' "
         "have no caller or time; narrow it with --functions"},
    [KP_REMARK_UNDECODED] = {"undecoded", INEXACT,
                             "$1 events were missed, as they did not fit the kernel's own "
                             "description of them; please report that, with the kernel's version"},
    [KP_REMARK_DISTURBED] = {"disturbed", INEXACT | URGENT,
                             "something else read, cleared, filtered or stopped ftrace's buffers "
                             "meanwhile, so calls are missing; --probes has buffers of its own"},
    [KP_REMARK_TOO_DEEP] = {"too-deep", INEXACT,
                            "$1 calls were nested too deeply for function_graph, and are not "
                            "counted; --probes has room for more"},
    [KP_REMARK_UNNAMED_CALLS] =
        {"unnamed-calls", INEXACT | URGENT,
         "$1 calls are not counted, as their functions could not be named; name the module's .ko, "
         "or use a kernel with CONFIG_DEBUG_INFO_BTF"},
    [KP_REMARK_NO_NAMES] =
        {"no-names", INEXACT | URGENT,
         "the functions of $1 have no names, as it was gone too soon or its file was not found; "
         "name its .ko, or use a kernel with CONFIG_DEBUG_INFO_BTF"},
    [KP_REMARK_LOAD_EVENTS_LOST] = {"load-events-lost", INEXACT | URGENT,
                                    "the functions of $1 have no names, as so many modules loaded "
                                    "at once that events were lost; trace its loading alone"},
    [KP_REMARK_RELOADED] = {"reloaded", INEXACT | URGENT,
                            "$1 was unloaded and loaded again, and nothing after that is counted; "
                            "to trace a load, start with the module unloaded"},
    [KP_REMARK_UNLOADED] = {"unloaded", 0, "$1 was unloaded meanwhile"},
    [KP_REMARK_NEVER_LOADED] = {"never-loaded", URGENT, "$1 was never loaded"},
    [KP_REMARK_INIT_FAILED] = {"init-failed", URGENT, "$1's init failed: $2 returned $3 ($4)"},
    [KP_REMARK_EXIT_UNTIMED] = {"exit-untimed", URGENT,
                                "$1's exit function ran, but this kernel does not show when it "
                                "began; what it called is timed"},
    [KP_REMARK_STRIPPED] =
        {"stripped", 0,
         "$1 is stripped, so its static functions are not traced; load it unstripped"},
    [KP_REMARK_PERHAPS_STRIPPED] = {"perhaps-stripped", 0,
                                    "if $1 is stripped, its static functions are not traced; a "
                                    "kernel with CONFIG_KALLSYMS_ALL would show whether it is"},
    [KP_REMARK_NO_CALL_SITES] = {"no-call-sites", 0,
                                 "a notrace function of $1 may show as never called, as nothing "
                                 "tells which those are; name its .ko"},
    [KP_REMARK_NO_DEBUG_INFO] = {"no-debug-info", 0,
                                 "inlined functions of $1 are not counted, and cannot be listed "
                                 "without debug info; name the .ko, built with -g"},
    [KP_REMARK_NOT_TRACED] = {"not-traced", URGENT, "$1"},
    [KP_REMARK_PROBES_INSTEAD] =
        {"probes-instead", URGENT,
         "$1, so this trace falls back to probes, which cost more and are slow to set up"},
    [KP_REMARK_FLOW_CUT] = {"flow-cut", 0, "a flow shows its first $1 calls only"},
    [KP_REMARK_TREE_CUT] = {"tree-cut", 0,
                            "a slow call's tree shows its first $1 paths only; the others' time is "
                            "counted as their callers' own"},
    [KP_REMARK_SLOWED] = {"slowed", WARNING | URGENT,
                          "tracing slowed the code: it took $1 times as long as it would have, and "
                          "kp_calls itself used $2 of CPU time; $3"},
};

static const struct kind *kind_of(const struct kp_calls_remark *remark)
{
    static const struct kind unknown = {.sentence = "a newer kprof has a remark on this result"};

    for (size_t i = 0; i < KP_REMARK_KINDS; i++)
        if (kp_equal(kinds[i].code, remark->code))
            return &kinds[i];
    return &unknown;
}

const char *kp_remark_code(enum kp_remark_kind kind)
{
    return kinds[kind].code;
}

char *kp_remark_text(const struct kp_calls_remark *remark)
{
    return kp_fill_sentence(kind_of(remark)->sentence, remark->arguments.at,
                            remark->arguments.count);
}

bool kp_remark_is_warning(const struct kp_calls_remark *remark)
{
    return kind_of(remark)->flags & WARNING;
}

bool kp_remark_spoils_counts(const struct kp_calls_remark *remark)
{
    return kind_of(remark)->flags & INEXACT;
}

bool kp_remark_is_urgent(const struct kp_calls_remark *remark)
{
    return kind_of(remark)->flags & URGENT;
}
