#include "trace/count/histogram.h"

#include <assert.h>

enum {
    STEPS_AN_OCTAVE = 32,
    BUCKETS = 59 * STEPS_AN_OCTAVE
};

static size_t bucket_of(uint64_t time)
{
    unsigned shift = time < 2UL * STEPS_AN_OCTAVE ? 0 : 58 - (unsigned)__builtin_clzll(time);

    return (size_t)shift * STEPS_AN_OCTAVE + (size_t)(time >> shift);
}

static uint64_t top_of_bucket(size_t bucket)
{
    size_t shift = bucket < 2UL * STEPS_AN_OCTAVE ? 0 : bucket / STEPS_AN_OCTAVE - 1;

    return ((uint64_t)(bucket - shift * STEPS_AN_OCTAVE + 1) << shift) - 1;
}

static uint64_t *buckets_of(struct kp_histogram *histogram)
{
    if (!histogram->buckets)
        histogram->buckets = KP_NEW_ARRAY(uint64_t, BUCKETS);
    return histogram->buckets;
}

void kp_histogram_add(struct kp_histogram *histogram, uint64_t time)
{
    assert(time <= INT64_MAX);
    buckets_of(histogram)[bucket_of(time)]++;
    histogram->count++;
    histogram->longest = KP_MAX(histogram->longest, time);
}

void kp_histogram_merge(struct kp_histogram *sum, const struct kp_histogram *histogram)
{
    for (size_t i = 0; histogram->count && i <= bucket_of(histogram->longest); i++)
        buckets_of(sum)[i] += histogram->buckets[i];
    sum->count += histogram->count;
    sum->longest = KP_MAX(sum->longest, histogram->longest);
}

uint64_t kp_histogram_percentile(const struct kp_histogram *histogram, double share)
{
    uint64_t seen = 0;

    for (size_t i = 0; histogram->count && i < BUCKETS; i++)
        if ((double)(seen += histogram->buckets[i]) >= share * (double)histogram->count)
            return KP_MIN(top_of_bucket(i), histogram->longest);
    return 0;
}

void kp_histogram_octaves(const struct kp_histogram *histogram,
                          uint64_t octaves[KP_HISTOGRAM_OCTAVES])
{
    for (size_t i = 0; histogram->count && i <= bucket_of(histogram->longest); i++)
        octaves[i ? 64 - __builtin_clzll(top_of_bucket(i)) : 0] += histogram->buckets[i];
}

void kp_histogram_release(struct kp_histogram *histogram)
{
    free(histogram->buckets);
    *histogram = (struct kp_histogram){0};
}
