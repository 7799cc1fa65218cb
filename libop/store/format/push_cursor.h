/*
 * How far kp_push has got with one destination. One time for all would skip whatever is recorded
 * after the clock is set back, so there is a position for each timebase (manifest.h) of each host.
 *
 * The file is text in lines of 64 bytes, each of which keeps its place. A write that a crash cuts
 * short thus leaves every position either old or new.
 */
#ifndef KP_STORE_FORMAT_PUSH_CURSOR_H
#define KP_STORE_FORMAT_PUSH_CURSOR_H

#include "base/bytes.h"
#include "base/error.h"
#include "base/vec.h"

struct kp_push_position {
    uint64_t timebase, host; /* the CRC-32 of its name */
    uint64_t sent_until;
    bool used; /* by this process, so its place may not be given away */
};

/* Start with .fd = -1. */
struct kp_push_cursor {
    int fd;
    uint64_t last_sent; /* the end of the last window that was sent, or 0 if none ever was */
    /* Set while it has no positions yet: it is new, or holds only the one time of version 1. */
    bool fresh;
    KP_VEC(struct kp_push_position) positions;
};

/* Takes `fd` over and locks it, since only one process may use a cursor. `name` is for messages. */
KP_RESULT kp_push_cursor_open(struct kp_push_cursor *cursor, int fd, const char *name);
bool kp_push_cursor_decode(struct kp_push_cursor *cursor, struct kp_buf *text);
/* The index of a timebase's position. A new one starts at `otherwise`. */
size_t kp_push_cursor_find(struct kp_push_cursor *cursor, uint64_t timebase, const char *host,
                           uint64_t otherwise);
KP_RESULT kp_push_cursor_save(struct kp_push_cursor *cursor);
void kp_push_cursor_release(struct kp_push_cursor *cursor);

#endif
