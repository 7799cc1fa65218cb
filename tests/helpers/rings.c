#include "helpers/rings.h"

#include <assert.h>

typedef struct {
    uint64_t at[PERF_MAX_STACK_DEPTH + 8];
    size_t count;
} word_list;

void rings_open(struct rings *rings, struct stage *stage, unsigned cpus, uint64_t size,
                size_t threads)
{
    /* The kernel cannot be asked for losses, so the records have to tell. */
    *rings = (struct rings){{.depth_limit = stage->depth_limit, .with_build_ids = true},
                            {&rings->perf, stage->recorder, threads}};
    stage_list_event(stage);
    for (unsigned number = 0; number < cpus; number++) {
        struct perf_cpu *cpu = KP_NEW(struct perf_cpu);

        *cpu = (struct perf_cpu){
            number, -1, {KP_NEW(struct perf_event_mmap_page), kp_alloc(1, size), size}};
        kp_vec_push(&cpu->counters, (struct perf_counter){-1, 0, stage->event.info, RINGS_EVENT_ID,
                                                          PERF_SAMPLE_CALLCHAIN});
        kp_vec_push(&rings->perf.cpus, cpu);
    }
}

void rings_close(struct rings *rings)
{
    perf_drain_release(&rings->drain);
    KP_EACH(cpu, &rings->perf.cpus) {
        free(KP_TAKE((*cpu)->ring.page));
        free((*cpu)->ring.data);
    }
    perf_events_release(&rings->perf);
}

void rings_drain(struct rings *rings, uint64_t until)
{
    perf_drain_begin(&rings->drain, until);
    perf_drain_take(&rings->drain, until);
    rings->half_full = false;
}

void rings_put(struct rings *rings, unsigned cpu, uint32_t type, uint16_t misc,
               const uint64_t *words, size_t count)
{
    const struct perf_ring *ring = &rings->perf.cpus.at[cpu]->ring;
    struct perf_event_header header = {type, misc, (uint16_t)(8 * (count + 1))};
    uint64_t head = ring->page->data_head;

    for (size_t i = 0; i <= count; i++, head += 8)
        memcpy(ring->data + (head & (ring->size - 1)), i ? (const void *)&words[i - 1] : &header,
               8);
    assert(head - ring->tail <= ring->size);
    rings->half_full |= head - ring->tail > ring->size / 2;
    ring->page->data_head = head;
}

static uint64_t pair(uint32_t first, uint32_t second)
{
    return (uint64_t)second << 32 | first;
}

void rings_put_sample(struct rings *rings, struct kp_origin origin, const uint64_t *addresses,
                      size_t depth)
{
    bool in_user = addresses[0] < STAGE_KERNEL;
    uint64_t words[PERF_MAX_STACK_DEPTH + 8];
    const uint64_t start[] = {RINGS_EVENT_ID,
                              addresses[0],
                              pair(origin.tgid, origin.tid),
                              origin.time,
                              depth + 1,
                              in_user ? (uint64_t)PERF_CONTEXT_USER
                                      : (uint64_t)PERF_CONTEXT_KERNEL};

    assert(depth <= PERF_MAX_STACK_DEPTH);
    memcpy(words, start, sizeof start);
    memcpy(words + KP_COUNT(start), addresses, depth * sizeof *addresses);
    rings_put(rings, origin.cpu, PERF_RECORD_SAMPLE,
              in_user ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL, words,
              KP_COUNT(start) + depth);
}

/* Adds a string, unless it is NULL, and what ends every record but a sample. */
static void end_record(word_list *words, const char *text, uint64_t task, uint64_t time)
{
    if (text) {
        assert(strlen(text) < 256);
        memcpy(&words->at[words->count], text, strlen(text));
        words->count += strlen(text) / 8 + 1;
    }
    words->at[words->count++] = task;
    words->at[words->count++] = time;
    words->at[words->count++] = 0;
}

void rings_put_task(struct rings *rings, unsigned cpu, const struct kp_task_record *record)
{
    uint64_t task = pair(record->tgid, record->tid);
    word_list words = {{task}, 1};

    if (!record->comm)
        words = (word_list){{pair(record->tgid, record->parent_tgid),
                             pair(record->tid, record->parent_tid), record->time},
                            3};
    end_record(&words, record->comm, task, record->time);
    rings_put(rings, cpu,
              record->comm                       ? PERF_RECORD_COMM
              : record->change == KP_TASK_FORKED ? PERF_RECORD_FORK
                                                 : PERF_RECORD_EXIT,
              record->change == KP_TASK_EXECUTED ? PERF_RECORD_MISC_COMM_EXEC : 0, words.at,
              words.count);
}

void rings_put_mapping(struct rings *rings, unsigned cpu, const struct kp_mapping_record *record)
{
    uint64_t task = pair(record->tgid, record->tid);
    word_list words = {
        {task, record->start, record->end - record->start, record->offset, record->id.size}, 8};

    memcpy((uint8_t *)&words.at[4] + 4, record->id.bytes, KP_SHORT_BUILD_ID);
    end_record(&words, record->path, task, record->time);
    rings_put(rings, cpu, PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID, words.at, words.count);
}
