/*
 * Keeps what lies around the current session in bounds. The sessions that kp_record saved by itself
 * count towards --max-size, with the builds that are kept for them, and the oldest go first. Then
 * the kept builds go that no session mentions any more. A session that a user named never goes, and
 * neither it nor its builds are counted.
 */
#ifndef KP_STORE_RETENTION_PRUNE_H
#define KP_STORE_RETENTION_PRUNE_H

#include "store/session/writer.h"

struct kp_prune_options {
    uint64_t limit;                /* 0 drops no session */
    const char *spared;            /* a session that stays in any case, or NULL */
    const struct kp_names *in_use; /* the ids of builds that stay; NULL if all do */
};

/* The bytes kept for the builds of the current session that no named session mentions. */
struct kp_images_size {
    uint64_t in_use, others;
};

struct kp_pruned {
    struct kp_images_size images;
    /* Prune again when kp_manifest_files_size() of the current session exceeds this. */
    uint64_t room;
};

/* Tells the writer's notes of the sessions that it drops. */
struct kp_pruned kp_prune(struct kp_writer *writer, const struct kp_prune_options *options);
/* Says that these sessions were dropped, and how to keep one. */
void kp_note_dropped_sessions(const struct kp_notes *notes, const char *directory,
                              const struct kp_strings *dropped,
                              const struct kp_inventory *remaining);

#endif
