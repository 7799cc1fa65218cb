/* SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later */
/* What the test drivers share: a way to spend a known time in a known line. */
#ifndef DP_H
#define DP_H

#include <linux/sched/clock.h>
#include <linux/types.h>

/*
 * Spins in the calling function, on the calling line. It goes by the clock, so that the truth
 * holds however unevenly an emulator runs; the clock is read too seldom to take many samples.
 */
#define DP_SPIN(microseconds)                                                                      \
    for (u64 end_ = sched_clock() + (u64)(microseconds)*1000; sched_clock() < end_;)               \
        for (int turn_ = 0; turn_ < 20000; turn_++)                                                \
    asm volatile("")

/* A function that keeps its name and its place on the stack. */
#define DP_DISTINCT noinline __attribute__((noipa))

/* Inlined from another file, as the kernel's helpers are. */
static __always_inline void dp_inlined_helper(unsigned int microseconds)
{
    DP_SPIN(microseconds); /* the helper's hot line */
}

u32 dp_core_checksum(const void *data, unsigned int size);
void dp_core_scan(unsigned int microseconds);

#endif
