/*
 * What a result has to say besides its figures. A remark is stored as a code with its arguments, so
 * programs go by the code, and the sentence is made only to be shown:
 *
 *     {"code": "never-loaded", "arguments": ["dpNic"]}    dpNic was never loaded
 */
#ifndef KP_TRACE_RESULT_REMARK_H
#define KP_TRACE_RESULT_REMARK_H

#include "base/vec.h"

enum kp_remark_kind {
    KP_REMARK_SENTENCE, /* these two are of formats 1 and 2, which stored the text */
    KP_REMARK_WARNING,
    KP_REMARK_BUFFER_FULL,
    KP_REMARK_PROBES_SKIPPED,
    KP_REMARK_UNDECODED,
    KP_REMARK_DISTURBED,
    KP_REMARK_TOO_DEEP,
    KP_REMARK_UNNAMED_CALLS,
    KP_REMARK_NO_NAMES,
    KP_REMARK_LOAD_EVENTS_LOST,
    KP_REMARK_RELOADED,
    KP_REMARK_UNLOADED,
    KP_REMARK_NEVER_LOADED,
    KP_REMARK_INIT_FAILED,
    KP_REMARK_EXIT_UNTIMED,
    KP_REMARK_STRIPPED,
    KP_REMARK_PERHAPS_STRIPPED,
    KP_REMARK_NO_CALL_SITES,
    KP_REMARK_NO_DEBUG_INFO,
    KP_REMARK_NOT_TRACED,
    KP_REMARK_PROBES_INSTEAD,
    KP_REMARK_FLOW_CUT,
    KP_REMARK_TREE_CUT,
    KP_REMARK_SLOWED,
    KP_REMARK_KINDS
};

/* Whoever holds it owns the list, but none of the strings. */
struct kp_calls_remark {
    const char *code; /* a kp_remark_code(), or one that a later kprof has added */
    KP_VEC(const char *) arguments;
};

const char *kp_remark_code(enum kp_remark_kind kind);
/* It has no full stop. The caller frees it. */
char *kp_remark_text(const struct kp_calls_remark *remark);
bool kp_remark_is_warning(const struct kp_calls_remark *remark);
/* Whether calls are missing from the counts. */
bool kp_remark_spoils_counts(const struct kp_calls_remark *remark);
/* Whether the user is told at once, and not only in the report, which may go to a file. */
bool kp_remark_is_urgent(const struct kp_calls_remark *remark);

#endif
