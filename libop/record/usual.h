/*
 * What a request, wait or handler usually takes, and so what is far above that. It is estimated as
 * they pass, in three words, so that a BPF program can judge each one as it ends:
 *
 *     __u64 limit = kp_usual_limit(usual, KP_SHORTEST_STALL);
 *
 *     if (limit && length >= limit)
 *         ...
 *     kp_usual_add(usual, length);
 */
#ifndef KP_RECORD_USUAL_H
#define KP_RECORD_USUAL_H

#include <linux/types.h>

/* Nothing shorter is a stall unless the user says so, whatever is usual. */
#define KP_SHORTEST_STALL 10000000
#define KP_SHORTEST_ATOMIC_STALL 2000000 /* of a handler with interrupts off */

/* In nanoseconds. A zeroed one has seen nothing. */
struct kp_usual {
    __u64 count, median;
    __u64 high; /* about one in ten is longer */
};

#define KP_FEWEST_FOR_USUAL 16

/*
 * The estimates start from the shortest and the longest of the first few, which no outlier can make
 * too strict. Then each length moves them one step towards itself, a long one at first. `high`
 * takes nine steps up for one down, and so settles where a tenth lie above it.
 */
static inline __attribute__((always_inline)) void kp_usual_add(struct kp_usual *usual, __u64 length)
{
    __u64 shift = usual->count < 128 ? 4 : 6;

    if (usual->count++ < KP_FEWEST_FOR_USUAL) {
        if (length < usual->median || !usual->median)
            usual->median = length;
        if (length > usual->high)
            usual->high = length;
        return;
    }
    if (length > usual->median)
        usual->median += (usual->median >> shift) + 1;
    else if (length < usual->median)
        usual->median -= usual->median >> shift;
    if (length > usual->high)
        usual->high += (usual->high >> 6) * 9 + 1;
    else if (length < usual->high)
        usual->high -= usual->high >> shift;
}

/* 0 while too few have been seen. */
static inline __attribute__((always_inline)) __u64 kp_usual_median(const struct kp_usual *usual)
{
    return usual->count < KP_FEWEST_FOR_USUAL ? 0 : usual->median;
}

/* The length from which one is a stall, or 0 while too few have been seen. */
static inline __attribute__((always_inline)) __u64 kp_usual_limit(const struct kp_usual *usual,
                                                                  __u64 shortest)
{
    __u64 limit = 10 * usual->median > 3 * usual->high ? 10 * usual->median : 3 * usual->high;

    if (!kp_usual_median(usual))
        return 0;
    return limit > shortest ? limit : shortest;
}

#endif
