/*
 * The reply to the request "recent": the last few seconds of a recording, straight from the
 * daemon's memory. It is a file in memory, passed as a descriptor, and neither compressed nor
 * checksummed, as that would cost more than all the rest:
 *
 *     the format's version, struct kp_recent_state, the number of batches
 *     the images that are not on disk
 *     for each batch, oldest first: its number, run and journal, and its blocks of stacks
 *
 * A batch with a number never changes, so a client gets it once, and each sample comes in one of
 * them. It is either what a flush sealed, or only the rows that the open batch has gained, late
 * ones included. The open batch's own run and journal come last, and anew each time. Both ends are
 * of one version: nothing here is stored.
 */
#ifndef KP_CONTROL_RECENT_H
#define KP_CONTROL_RECENT_H

#include "base/clock.h"
#include "image/symtab.h"
#include "store/format/batch.h"

#define KP_LONGEST_WINDOW (60 * KP_SECOND)

/* A plain value. `since` is a moment, as a slice's start is. */
struct kp_recent_state {
    uint64_t daemon;  /* differs for each daemon, as each numbers its batches from 1 */
    uint64_t since;   /* slices that start before this are no longer wanted, and may be missing */
    uint64_t commits; /* grows whenever files may have been added to images/ */
    uint64_t paused;  /* 0 or 1 */
};

/* A build whose symbols or file the daemon has yet to write. */
struct kp_unsaved_image {
    struct kp_image image;
    struct kp_buf snapshot; /* for kp_snapshot_decode(); empty if it has no symbols */
};

/* A part of what one flush has written or will write. Its rows are of slices that have ended. */
struct kp_recent_batch {
    uint64_t number; /* 0 for the open one, which has no blocks */
    struct kp_run run;
    KP_VEC(struct kp_journal_entry) journal;
    KP_VEC(struct kp_block *) blocks;
};

/* The client's copy, which owns all that it points to. A zeroed one is empty. */
struct kp_recent {
    struct kp_recent_state state;
    KP_VEC(struct kp_unsaved_image) unsaved;
    KP_VEC(struct kp_recent_batch) batches; /* after a read, the last is the open one */
};

/* The daemon's side. `unsaved` is a series of kp_recent_put_image(). */
void kp_recent_put_image(struct kp_buf *unsaved, const struct kp_image *image,
                         const struct kp_symtab *symbols);
void kp_recent_put_start(struct kp_buf *out, const struct kp_recent_state *state,
                         const struct kp_buf *unsaved, size_t batches);
void kp_recent_put_block(struct kp_buf *blocks, const struct kp_block *block);
/* Reads one of those into an empty block. False on nonsense. */
bool kp_recent_get_block(struct kp_cursor *blocks, struct kp_block *block);
/* Leaves out the journal before `since`. `blocks` is a series of kp_recent_put_block(). */
void kp_recent_put_batch(struct kp_buf *out, uint64_t number, const struct kp_run *run,
                         const struct kp_buf *journal, uint64_t since, const struct kp_buf *blocks);

/* The argument of a request for what `recent` lacks. The caller frees it. */
char *kp_recent_request(const struct kp_recent *recent, uint64_t window);
/* Takes in a reply, and forgets the batches that have grown too old. A failure empties it. */
KP_RESULT kp_recent_read(struct kp_recent *recent, int fd);
void kp_recent_release(struct kp_recent *recent);

#endif
