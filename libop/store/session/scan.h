/*
 * Reads the blocks that a query needs of a session, from wherever is cheapest: a rollup, the end of
 * a file or all of it. Other threads read and decode ahead, but the caller's gets every block, and
 * every note of damage, in the order of the manifest. So no result depends on how many there are.
 */
#ifndef KP_STORE_SESSION_SCAN_H
#define KP_STORE_SESSION_SCAN_H

#include "store/session/session.h"

/* A scan starts one more thread for each this many bytes that it has to read. */
#define KP_BYTES_FOR_A_THREAD (UINT64_C(128) << 10)

/* It borrows all that it points to. */
struct kp_scan {
    const struct kp_session *session;
    struct kp_slice range; /* blocks with no slice in it may be passed over */
    unsigned rollups;      /* 1 << each kp_rollup_level that tells apart all that the caller does */
    size_t threads;        /* the most to use, with the caller's */

    bool (*wants_file)(void *context, const struct kp_entry *entry);
    /* Sees a block's head. Any thread may call it, also while `visit` runs. */
    bool (*wants_block)(void *context, const struct kp_block *block);
    void (*visit)(void *context, const struct kp_block *block);
    void *context;
    const struct kp_notes *damage;
};

/* It fails as kp_session_read_file() does. */
KP_RESULT kp_scan_run(const struct kp_scan *scan);

/*
 * How many threads a command should read with: one for each CPU that it may use, up to a few. Each
 * takes descriptors and address space, so under a tight limit on either it is one.
 */
size_t kp_reader_threads(void);

#endif
