/*
 * Reads the blocks that a query needs of a session, from wherever is cheapest: a rollup, the end of
 * a file or all of it. Blocks and notes of damage come in the order of the manifest.
 */
#ifndef KP_STORE_SESSION_SCAN_H
#define KP_STORE_SESSION_SCAN_H

#include "store/session/session.h"

/* It borrows all that it points to. */
struct kp_scan {
    const struct kp_session *session;
    struct kp_slice range; /* blocks with no slice in it may be passed over */
    unsigned rollups;      /* 1 << each kp_rollup_level that tells apart all that the caller does */

    bool (*wants_file)(void *context, const struct kp_entry *entry);
    /* Sees a block's head. */
    bool (*wants_block)(void *context, const struct kp_block *block);
    void (*visit)(void *context, const struct kp_block *block);
    void *context;
    const struct kp_notes *damage;
};

/* It fails as kp_session_read_file() does. */
KP_RESULT kp_scan_run(const struct kp_scan *scan);

#endif
