#include "event/perf_ring.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    LARGEST_USUAL_RECORD = 9 << 10
};

bool perf_ring_map(struct perf_ring *ring, int fd, uint64_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *memory = mmap(NULL, page + (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (memory != MAP_FAILED)
        *ring = (struct perf_ring){.page = (void *)memory, .data = memory + page, .size = size};
    return memory != MAP_FAILED;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    if (ring->page)
        munmap(ring->page, (size_t)(ring->data - (uint8_t *)ring->page) + (size_t)ring->size);
    ring->page = NULL;
}

bool perf_ring_refresh(struct perf_ring *ring)
{
    ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    return ring->head - ring->tail + LARGEST_USUAL_RECORD > ring->size;
}

const struct perf_event_header *perf_ring_join(const struct perf_ring *ring,
                                               const struct perf_event_header *header,
                                               struct perf_record_copy *spare)
{
    size_t before_end = (size_t)(ring->data + ring->size - (const uint8_t *)header);

    memcpy(spare, header, before_end);
    memcpy((uint8_t *)spare + before_end, ring->data, header->size - before_end);
    return (const void *)spare;
}

void perf_ring_commit(struct perf_ring *ring)
{
    __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}
