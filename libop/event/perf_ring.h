/*
 * One perf ring, read in place; perf_event_open(2) describes it under "MMAP layout". The kernel
 * writes at `head`, and may use the space before `tail` again once that is committed.
 */
#ifndef KP_EVENT_PERF_RING_H
#define KP_EVENT_PERF_RING_H

#include <linux/perf_event.h>

#include "base/clock.h"

/* Every record carries these, so that its time lies at a fixed place. */
#define PERF_RING_SAMPLE_TYPE                                                                      \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_IP)

struct perf_ring {
    struct perf_event_mmap_page *page;
    uint8_t *data;
    uint64_t size;       /* a power of two */
    uint64_t head, tail; /* count on without wrapping; tail <= head */
};

/* Room for the largest record, whose size is 16 bits. */
struct perf_record_copy {
    uint64_t words[8192];
};

/* False, and errno, on failure. */
bool perf_ring_map(struct perf_ring *ring, int fd, uint64_t size);
void perf_ring_unmap(struct perf_ring *ring);
/* Takes note of what has been written. Returns whether it is so full that records may be lost. */
bool perf_ring_refresh(struct perf_ring *ring);
/* Puts a record that wraps around together in `spare`. */
const struct perf_event_header *perf_ring_join(const struct perf_ring *ring,
                                               const struct perf_event_header *header,
                                               struct perf_record_copy *spare);
/* Hands the space of the records taken back to the kernel. */
void perf_ring_commit(struct perf_ring *ring);

/* Records are aligned to 8 bytes, so no word of one wraps around. */
static inline const void *perf_ring_at(const struct perf_ring *ring, uint64_t offset)
{
    return ring->data + ((ring->tail + offset) & (ring->size - 1));
}

/* The time of the next record, or KP_FOREVER. A size that cannot be true empties the ring. */
static inline uint64_t perf_ring_next_time(struct perf_ring *ring)
{
    enum {
        SAMPLE_TIME_AT = 32,
        TIME_FROM_END = 16
    };
    const struct perf_event_header *header = perf_ring_at(ring, 0);

    if (ring->tail == ring->head || header->size < sizeof *header + TIME_FROM_END ||
        header->size > ring->head - ring->tail) {
        ring->tail = ring->head;
        return KP_FOREVER;
    }
    if (header->type == PERF_RECORD_SAMPLE)
        return *(const uint64_t *)perf_ring_at(ring, SAMPLE_TIME_AT);
    return *(const uint64_t *)perf_ring_at(ring, header->size - TIME_FROM_END);
}

/* The next record, valid until the commit, or until `spare` is used again. */
static inline const struct perf_event_header *perf_ring_take(struct perf_ring *ring,
                                                             struct perf_record_copy *spare)
{
    const struct perf_event_header *header = perf_ring_at(ring, 0);

    ring->tail += header->size;
    if ((const uint8_t *)header + header->size <= ring->data + ring->size)
        return header;
    return perf_ring_join(ring, header, spare);
}

#endif
