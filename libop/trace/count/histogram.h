/* Counts of times, in buckets that are 1/32 of an octave wide. */
#ifndef KP_TRACE_COUNT_HISTOGRAM_H
#define KP_TRACE_COUNT_HISTOGRAM_H

#include "base/memory.h"

#define KP_HISTOGRAM_OCTAVES 64

/*
 * Zeroed, it is empty. `count` is the sum of the buckets, and none above that of `longest` is
 * used. It owns the buckets, and belongs to one thread.
 */
struct kp_histogram {
    uint64_t *buckets;
    uint64_t count, longest;
};

void kp_histogram_add(struct kp_histogram *histogram, uint64_t time);
void kp_histogram_merge(struct kp_histogram *sum, const struct kp_histogram *histogram);
/* The time that this share stayed within: at most 3.2% too high, and no more than the longest. */
uint64_t kp_histogram_percentile(const struct kp_histogram *histogram, double share);
/* Adds each time to octaves[N], where N is the number of its bits. */
void kp_histogram_octaves(const struct kp_histogram *histogram,
                          uint64_t octaves[KP_HISTOGRAM_OCTAVES]);
void kp_histogram_release(struct kp_histogram *histogram);

#endif
