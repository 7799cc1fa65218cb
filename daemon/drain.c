/* Merges the rings by time. A process maps a library on one CPU and is sampled in it on another. */
#include "daemon/watcher.h"
#include "sampler.h"

#include <unistd.h>

enum {
    FEWEST_INTERRUPT_SAMPLES = 8
};

struct drain {
    struct sampler *sampler;
    struct recorder *recorder;
    bool maps_doubtful;
    uint64_t spare[8192];
};

static struct counter *counter_of(const struct cpu *cpu, const struct perf_event_header *header)
{
    uint64_t id = decode_event_id(header);

    for (size_t i = cpu->counters.count; i--;)
        if (cpu->counters.at[i].id == id)
            return &cpu->counters.at[i];
    return NULL;
}

static void take_sample(struct drain *drain, struct cpu *cpu,
                        const struct perf_event_header *header)
{
    const struct counter *counter = counter_of(cpu, header);
    struct sample_record record = {.cpu = cpu->number,
                                   .period = counter ? counter->info.period : 0};

    if (!counter || !decode_sample(header, counter->sample_type, &record)) {
        kp_batch_drop_sample(drain->recorder->batch, KP_DROPPED_MALFORMED);
        return;
    }
    record.event = &counter->info;
    cpu->idle = record.tid == 0;
    drain->sampler->received[counter->event]++;
    enum kp_context context = recorder_sample(drain->recorder, &record);
    cpu->samples++;
    cpu->interrupt_samples +=
        cpu->idle && (context == KP_CONTEXT_SOFTIRQ || context == KP_CONTEXT_HARDIRQ);
}

static uint64_t newly_lost(int fd, uint64_t *known)
{
    uint64_t values[2], before = *known;

    if (fd >= 0 && read(fd, values, sizeof values) == sizeof values)
        *known = values[1];
    return *known - before;
}

/*
 * The kernel reports a loss only with the next record that fits, and lumps all kinds together, so
 * each event is asked. If a record of a process is among the lost, no user map can be trusted.
 */
static void count_losses(struct drain *drain, struct cpu *cpu, uint64_t reported)
{
    uint64_t samples = reported, mappings = 0;
    bool exact = sampler_counts_losses(drain->sampler);

    if (exact) {
        samples = 0;
        mappings = newly_lost(cpu->fd, &cpu->lost);
        KP_EACH(counter, &cpu->counters)
            samples += newly_lost(counter->fd, &counter->lost);
    }
    drain->sampler->lost += samples;
    recorder_count(drain->recorder, KP_LOST_SAMPLES, samples);
    recorder_count(drain->recorder, KP_LOST_MAPPINGS, mappings);
    if (mappings || !exact) {
        tasks_forget_all(&drain->recorder->tasks);
        kernel_map_end_generated(&drain->recorder->kernel, drain->recorder->timeline.now);
        drain->maps_doubtful = true;
    }
}

/*
 * The kernel allows so many samples between two ticks. An idle CPU stops its tick and so gets
 * throttled at any rate, which is no reason to sample less. It is a loss only if that CPU is
 * serving interrupts, and then the event is started again by hand.
 */
static void take_throttle(struct drain *drain, struct cpu *cpu,
                          const struct perf_event_header *header)
{
    struct counter *counter = counter_of(cpu, header);
    bool throttled = header->type == PERF_RECORD_THROTTLE;

    if (!counter)
        return;
    counter->stalled =
        throttled && cpu->idle &&
        cpu->interrupt_samples >= KP_MAX(FEWEST_INTERRUPT_SAMPLES, cpu->samples / 50);
    if (counter->stalled)
        drain->sampler->stalled_at = cpu->next_time;
    drain->sampler->throttles[counter->event] += throttled && !cpu->idle;
    if (!throttled && counter->throttled_at)
        recorder_count(drain->recorder, KP_THROTTLED_TIME, cpu->next_time - counter->throttled_at);
    counter->throttled_at = throttled && (!cpu->idle || counter->stalled) ? cpu->next_time : 0;
    cpu->samples = cpu->interrupt_samples = 0;
}

static void take_record(struct drain *drain, struct cpu *cpu)
{
    const struct perf_event_header *header = ring_take(&cpu->ring, drain->spare);
    uint32_t type = header->type;
    struct mapping_record mapping;
    struct task_record task;
    struct generated_record generated;

    if (type == PERF_RECORD_SAMPLE)
        take_sample(drain, cpu, header);
    else if (type == PERF_RECORD_MMAP2 && decode_mapping(header, &mapping) && !drain->maps_doubtful)
        tasks_apply_mapping(&drain->recorder->tasks, &mapping);
    else if ((type == PERF_RECORD_COMM || type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) &&
             decode_task(header, &task))
        tasks_apply_change(&drain->recorder->tasks, &task);
    else if (type == PERF_RECORD_KSYMBOL && decode_generated(header, &generated) &&
             !drain->maps_doubtful)
        kernel_map_apply(&drain->recorder->kernel, &generated);
    else if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE)
        take_throttle(drain, cpu, header);
    else if (type == PERF_RECORD_LOST)
        count_losses(drain, cpu, decode_lost(header));
    cpu->next_time = ring_next_time(&cpu->ring);
    if (cpu->crowded && cpu->next_time == KP_FOREVER)
        count_losses(drain, cpu, 0);
}

static void sift_down(struct cpu **heap, size_t count, size_t at)
{
    struct cpu *moving = heap[at];

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1]->next_time < heap[child]->next_time;
        if (heap[child]->next_time >= moving->next_time)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

void sampler_drain(struct sampler *sampler, uint64_t time)
{
    struct drain drain;
    struct cpu **heap = sampler->cpus.at;
    size_t count = sampler->cpus.count;

    drain.sampler = sampler;
    drain.recorder = sampler->recorder;
    drain.maps_doubtful = false;
    KP_EACH(cpu, &sampler->cpus) {
        (*cpu)->crowded = ring_refresh(&(*cpu)->ring);
        (*cpu)->next_time = ring_next_time(&(*cpu)->ring);
    }
    for (size_t i = count / 2; i--;)
        sift_down(heap, count, i);
    while (count && heap[0]->next_time <= time) {
        take_record(&drain, heap[0]);
        sift_down(heap, count, 0);
    }
    KP_EACH(cpu, &sampler->cpus)
        ring_commit(&(*cpu)->ring);
    if (drain.maps_doubtful)
        sampler_rescan(sampler);
}

void sampler_rescan(struct sampler *sampler)
{
    struct recorder *recorder = sampler->recorder;

    tasks_forget_all(&recorder->tasks);
    tasks_scan(&recorder->tasks, sampler->pid > 0 ? (uint32_t)sampler->pid : 0);
    kernel_map_end_generated(&recorder->kernel, recorder->timeline.now);
    if (sampler->pid < 0)
        scan_bpf_programs(&recorder->kernel);
}
