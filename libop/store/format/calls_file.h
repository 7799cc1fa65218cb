/*
 * kp_calls's results in a session: calls/TIME-MODULES.kpc, one block that holds the JSON document
 * of trace/result/result.h. They are result files (result_file.h). MODULES is a comma list.
 */
#ifndef KP_STORE_FORMAT_CALLS_FILE_H
#define KP_STORE_FORMAT_CALLS_FILE_H

#include "store/format/result_file.h"
#include "store/session/session.h"

/* Makes sure that there is a current session that can be written to, with or without a daemon. */
KP_RESULT kp_calls_prepare_session(const char *path);
KP_RESULT kp_calls_save(const char *path, const char *modules, uint64_t time, const char *document);
/* The names of a session's results, oldest first. */
void kp_calls_list(const struct kp_session *session, struct kp_strings *names);
/* The modules in a result's name. The caller frees it. */
char *kp_calls_module_of(const char *name);
KP_RESULT kp_calls_load(const struct kp_session *session, const char *name,
                        struct kp_buf *document);

#endif
