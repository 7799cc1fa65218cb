/*
 * Kernel functions that give a stack its meaning. No field of a sample says hardirq or softirq:
 * the innermost landmark on its stack does.
 */
#ifndef KP_DAEMON_LANDMARKS_H
#define KP_DAEMON_LANDMARKS_H

#include "image/symtab.h"

enum {
    LANDMARK_HARDIRQ = 1,
    LANDMARK_SOFTIRQ = 2,
    LANDMARK_TASK = 4, /* back in the task, though an interrupt's entry is still on the stack */
    LANDMARK_KTHREAD = 8,
    LANDMARK_ENTRY = 16, /* the next frame out was interrupted, so it is no return address */
    LANDMARK_EXEC = 32,  /* the user registers may still be the old program's */
    LANDMARK_IDLE = 64,
};

struct landmark {
    uint64_t start, end;
    unsigned meaning;
};

struct landmarks {
    KP_VEC(struct landmark) list;
    uint8_t filter[4096]; /* a bit for each 1 KiB of text, wrapping around */
};

void landmarks_find(struct landmarks *landmarks, const struct kp_symtab *kernel);

static inline unsigned landmarks_at(const struct landmarks *landmarks, uint64_t offset)
{
    if (!(landmarks->filter[(offset >> 13) % sizeof landmarks->filter] & 1U << (offset >> 10 & 7)))
        return 0;
    size_t below = kp_vec_count_up_to(&landmarks->list, start, offset);
    return below && offset < landmarks->list.at[below - 1].end
               ? landmarks->list.at[below - 1].meaning
               : 0;
}

#endif
