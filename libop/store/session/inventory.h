/*
 * What a session directory holds: its sessions, the builds that are kept for them in images/, and
 * the bytes that each takes. It answers which kept builds nobody needs, which saved session must go
 * for --max-size, and kp_control --list.
 *
 * A session that kp_record saved by itself is *automatic*, and gives way to newer ones. It has a
 * file that holds the name it was saved under, so any other name, even one given by mv, keeps it.
 */
#ifndef KP_STORE_SESSION_INVENTORY_H
#define KP_STORE_SESSION_INVENTORY_H

#include "store/format/manifest.h"

struct kp_inventory_session {
    char *name;
    bool readable; /* if not, nothing below is known */
    bool automatic;
    bool gone; /* see kp_inventory_forget() */
    struct kp_slice span;
    uint64_t sampled_time;
    uint64_t size;             /* of its own files */
    KP_VEC(uint32_t) builds;   /* that it mentions, as positions in the inventory's */
    struct kp_strings modules; /* that have samples, the busiest first */
};

struct kp_inventory_build {
    uint64_t size;
    uint32_t sessions;       /* that mention it */
    uint32_t named_sessions; /* those of them that are saved, and not automatic */
};

/* A zeroed one is empty. */
struct kp_inventory {
    KP_VEC(struct kp_inventory_session) sessions; /* the oldest first */
    struct kp_names ids;                          /* of the folders in images/ */
    KP_VEC(struct kp_inventory_build) builds;     /* in the same order */
    /* A session that cannot be read may need anything that was kept before this time. */
    uint64_t all_needed_before;
    bool pinned; /* a reader may need more than the manifests say */
    bool has_retired_files;
};

/* `current` stands for the current session's manifest on the disk, unless it is NULL. */
KP_RESULT kp_inventory_take(struct kp_inventory *inventory, int dir,
                            const struct kp_manifest *current);
/* The same by its path. A directory that is not there is empty. */
KP_RESULT kp_inventory_take_at(struct kp_inventory *inventory, const char *directory);
void kp_inventory_release(struct kp_inventory *inventory);
#define KP_AUTO_INVENTORY KP_CLEANUP(kp_inventory_release)

/* NULL if there is none of that name. */
struct kp_inventory_session *kp_inventory_find(const struct kp_inventory *inventory,
                                               const char *name);
/* What deleting it would free: its own files, and the builds that no other session mentions. */
uint64_t kp_inventory_freed_by(const struct kp_inventory *inventory,
                               const struct kp_inventory_session *session);
/* For a session that has been deleted: its builds count it no longer. */
void kp_inventory_forget(struct kp_inventory *inventory, struct kp_inventory_session *session);
/* Whether any session needs the build at this position, or might. */
bool kp_inventory_needs(const struct kp_inventory *inventory, int dir, uint32_t build);

KP_RESULT kp_error_no_saved_session(const char *directory, const char *name);

/* The bytes of the files that a manifest lists. */
uint64_t kp_manifest_files_size(const struct kp_manifest *manifest);
/* Call before a session, such as "samples/current", is saved as `name`. */
KP_RESULT kp_mark_automatic(int dir, const char *session, const char *name);
/* Call before a user names it. False and errno if it stays marked. */
bool kp_unmark_automatic(int dir, const char *session);

#endif
