/* SPDX-License-Identifier: GPL-2.0-only OR GPL-3.0-or-later */
/* What the test drivers share: a way to spend a known time in a known line. */
#ifndef DP_H
#define DP_H

#include <linux/sched/clock.h>
#include <linux/types.h>

/* A longer gap between two looks at the clock means that the CPU was taken away meanwhile. */
#define DP_LONGEST_TURN 500000LL

/*
 * Spins in the calling function, on the calling line, for a time that holds however unevenly an
 * emulator runs. Time without a CPU gets no samples, so it does not count, and what one call
 * overshoots is taken off the next. The clock is read too seldom to take many samples.
 */
#define DP_SPIN(microseconds)                                                                      \
    do {                                                                                           \
        static s64 owed_;                                                                          \
        s64 then_ = (s64)sched_clock(), now_;                                                      \
        for (owed_ += (s64)(microseconds)*1000; owed_ > 0; then_ = now_) {                         \
            for (int turn_ = 0; turn_ < 20000; turn_++)                                            \
                asm volatile("");                                                                  \
            now_ = (s64)sched_clock();                                                             \
            owed_ -= now_ - then_ < DP_LONGEST_TURN ? now_ - then_ : DP_LONGEST_TURN;              \
        }                                                                                          \
    } while (0)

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
