/* A session as a reader sees it: one manifest, and so one moment. It takes no lock and writes
 * nothing. */
#ifndef KP_STORE_SESSION_H
#define KP_STORE_SESSION_H

#include "store/block.h"
#include "store/manifest.h"

struct kp_session {
    char *path, *name; /* of the session directory; of the session in it */
    int dir, fd;
    struct kp_manifest manifest;
};

struct kp_block_visitor {
    /* Sees a block with its head only, and says whether to read the rest. May be NULL. */
    bool (*wants)(void *context, const struct kp_block *block);
    void (*visit)(void *context, const struct kp_block *block);
    void *context;
    const struct kp_notes *damage;
};

/* The directory to read when none is named: ./kprof_data if it is there, else the system's. */
const char *kp_default_reading_dir(void);
void kp_list_sessions(const char *path, struct kp_strings *names);
/* The code is ENOENT if there is no such session. */
KP_RESULT kp_session_open(const char *path, const char *name, struct kp_session **result);
void kp_session_destroy(struct kp_session *session);
KP_DEFINE_AUTO(kp_session)

/*
 * Visits the committed blocks of one file; damage is noted and passed over. The code is ESTALE if
 * the file has been replaced since the session was opened, and the reader must start again.
 */
KP_RESULT kp_session_read_file(const struct kp_session *session, const struct kp_entry *entry,
                               const struct kp_block_visitor *visitor);
/* Passes on an error from a file of the session: as ESTALE, as it is, or as a note of damage. */
KP_RESULT kp_session_judge(const struct kp_session *session, struct kp_error *error,
                           const struct kp_notes *damage);
/* One counter, summed over the runs. */
uint64_t kp_session_counter(const struct kp_session *session, enum kp_counter counter);

#endif
