/* The results of kp_calls that sessions hold. Reading takes no lock and writes nothing. */
#ifndef KP_TRACE_RESULT_STORED_H
#define KP_TRACE_RESULT_STORED_H

#include "store/session/session.h"
#include "trace/result/result.h"

/*
 * Slow calls from any number of results. Zeroed, it is empty. It owns the results, into which
 * `calls` points, and belongs to one thread while it is added to.
 */
struct kp_stored_slow_calls {
    KP_VEC(const struct kp_slow_call *) calls; /* the slowest first */
    uint64_t dropped;                          /* further ones that were counted but not kept */
    bool looked; /* a wanted module was traced with --slow, whether or not a call was slow */
    KP_VEC(struct kp_calls_result) results; /* those that have a call in `calls` */
    struct kp_strings files;                /* the name of each result's */
};

/* Saves a result in the current session of a session directory. */
KP_RESULT kp_calls_result_save(const struct kp_calls_result *result, const char *directory);

/*
 * The latest result in these sessions that traced one of `modules`, which are as a user types them.
 * None means any.
 */
KP_RESULT kp_calls_result_load_latest(struct kp_session *const *sessions, size_t count,
                                      const struct kp_strings *modules,
                                      struct kp_calls_result *result);
/* Whether that would be the result in this file. It reads no result. */
bool kp_calls_file_is_latest(struct kp_session *const *sessions, size_t count, const char *module,
                             const char *file);

/*
 * Adds a session's slow calls in `modules`, which may be NULL or empty for all. A result that
 * cannot be read goes to `damage` and is passed over.
 */
void kp_stored_slow_calls_add(struct kp_stored_slow_calls *slow, const struct kp_session *session,
                              const struct kp_strings *modules, const struct kp_notes *damage);
void kp_stored_slow_calls_release(struct kp_stored_slow_calls *slow);
#define KP_AUTO_SLOW_CALLS KP_CLEANUP(kp_stored_slow_calls_release)

#endif
