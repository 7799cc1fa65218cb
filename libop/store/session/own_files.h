/*
 * Which files in a session directory are kprof's. --session-dir may name a folder that has an
 * images/ or a samples/ of the user's, and people put notes beside their profiles. So kprof
 * deletes, moves and overwrites a file only with proof that it wrote it:
 *
 *     in a session    a name that kprof gives, in a folder where some file has kprof's header
 *     in images/ID/   kprof's header, a checksum beside it that fits, or that build's id inside
 *
 * `dir` is the session directory, and the other names are relative to it.
 */
#ifndef KP_STORE_SESSION_OWN_FILES_H
#define KP_STORE_SESSION_OWN_FILES_H

#include "base/error.h"

/* Whether any file of this session, such as "samples/current", has kprof's header. */
bool kp_session_is_own(int dir, const char *session);
/* The same, or it cannot be looked into: whether to list it among the sessions. */
bool kp_may_be_own_session(int dir, const char *session);
/*
 * For a session that has been renamed from `from` to `to`: moves all that is not kprof's back to
 * where it was. A session that cannot be read, as in a newer format, stays whole.
 */
void kp_session_return_other_files(int dir, const char *from, const char *to);
/* Deletes kprof's files, and the folders that this empties. False and errno if one stays. */
bool kp_session_remove_own(int dir, const char *session);

/* Whether a name in images/ is that of a build's folder. */
bool kp_is_build_folder_name(const char *name);
/* Deletes kprof's files in images/ID, and the folders that this empties. */
void kp_build_remove_own(int dir, const char *id);

#endif
