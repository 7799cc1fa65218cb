/*
 * When things in a session directory are deleted; own_files.h says which may be. Something goes
 * only when a manifest says that it is no longer needed, and no reader has pinned (pin.h) a moment
 * at which it was.
 */
#ifndef KP_STORE_SESSION_CLEANUP_H
#define KP_STORE_SESSION_CLEANUP_H

#include "store/session/inventory.h"

#define KP_DISCARDED ".discarded"

/* Deletes the retired files that are not pinned, and takes them off the list in memory. */
void kp_cleanup_retired(int session, struct kp_manifest *manifest);
/*
 * Retires the files of a dropped segment that the manifest never listed: those that a commit had
 * begun when the daemon was killed or the disk failed. One that cannot be read stays.
 */
void kp_cleanup_retire_leftovers(int session, struct kp_manifest *manifest,
                                 const struct kp_session_segment *dropped);
/* The same as kp_cleanup_retired(), in each saved session. */
void kp_cleanup_saved_sessions(int dir, const struct kp_inventory *inventory);
/* Deletes the sessions that were reset or deleted. The code is EBUSY if one is still being read. */
KP_RESULT kp_cleanup_discarded(int dir);

#endif
