/*
 * All deleting in a session directory. Something goes only when a manifest says that it is no
 * longer needed, and no reader has pinned (pin.h) a moment at which it was.
 */
#ifndef KP_STORE_SESSION_CLEANUP_H
#define KP_STORE_SESSION_CLEANUP_H

#include "base/error.h"
#include "store/format/manifest.h"

#define KP_DISCARDED ".discarded"

/* Deletes the retired files that are not pinned, and takes them off the list in memory. */
void kp_cleanup_retired(int session, struct kp_manifest *manifest);
/*
 * Retires the files of a dropped segment that the manifest never listed: those that a commit had
 * begun when the daemon was killed or the disk failed. One that cannot be read stays.
 */
void kp_cleanup_retire_leftovers(int session, struct kp_manifest *manifest,
                                 const struct kp_session_segment *dropped);
/* Deletes the sessions that were reset. The code is EBUSY if one is still being read. */
KP_RESULT kp_cleanup_discarded(int dir);

/* What the sessions on the disk need of images/. Start with a zeroed one. */
struct kp_image_needs {
    struct kp_names ids;
    /* A session that cannot be read may need anything that was kept before this time. */
    uint64_t all_before;
    bool pinned; /* a reader may need more than the manifests say */
};

/* Goes through every session but `except`, which may be NULL, and deletes their retired files. */
void kp_cleanup_list_needs(int dir, const char *except, struct kp_image_needs *needs);
/* Whether a session that cannot be read may need this folder of images/. */
bool kp_image_needs_may_include(const struct kp_image_needs *needs, int dir, const char *folder);
void kp_image_needs_release(struct kp_image_needs *needs);

/*
 * Moves a file that cannot be read into the damaged/ folder of `dir`, where nothing deletes it and
 * a person can look at it. What is not there counts as moved.
 */
KP_RESULT kp_set_aside(int dir, const char *name);

#endif
