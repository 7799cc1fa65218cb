/* One perf ring, read in place. */
#ifndef KP_DAEMON_RING_H
#define KP_DAEMON_RING_H

#include "records.h"

/* Every record carries these, so that its time lies at a fixed place. */
#define RING_SAMPLE_TYPE                                                                           \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_IP)

struct ring {
    struct perf_event_mmap_page *page;
    uint8_t *data;
    uint64_t size, head, tail;
};

/* False, and errno, on failure. */
bool ring_map(struct ring *ring, int fd, uint64_t size);
void ring_unmap(struct ring *ring);
/* Takes note of what has been written. Returns whether the ring is so full that it may have lost
 * some. */
bool ring_refresh(struct ring *ring);
/* The time of the next record, or KP_FOREVER. */
uint64_t ring_next_time(struct ring *ring);
/* The next record, valid until ring_commit(). One that wraps around is put together in `spare`. */
const struct perf_event_header *ring_take(struct ring *ring, uint64_t spare[8192]);
/* Hands the space of the records taken back to the kernel. */
void ring_commit(struct ring *ring);

/* decode.c: each returns false for a record that is too short. */
uint64_t decode_event_id(const struct perf_event_header *header);
bool decode_sample(const struct perf_event_header *header, uint64_t sample_type,
                   struct sample_record *record);
bool decode_mapping(const struct perf_event_header *header, struct mapping_record *record);
bool decode_task(const struct perf_event_header *header, struct task_record *record);
bool decode_generated(const struct perf_event_header *header, struct generated_record *record);
uint64_t decode_lost(const struct perf_event_header *header);

#endif
