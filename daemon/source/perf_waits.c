#include "daemon/source/perf_waits.h"

#include <sys/ioctl.h>

#include "base/file.h"
#include "base/merge.h"
#include "daemon/source/perf_decode.h"
#include "daemon/source/switch_table.h"
#include "event/tracepoint.h"

enum {
    RING_SIZE = 4 << 20,
    DEPTH = PERF_MAX_STACK_DEPTH
};

struct waits_cpu {
    unsigned number;
    int switches, wakings;
    uint64_t switches_id;
    struct perf_ring ring;
};

struct perf_waits {
    struct source base;
    const struct sources *sources;
    struct kp_tracepoint waking; /* its id is 0 if there is none */
    KP_VEC(struct waits_cpu) cpus;
    struct kp_merge merge; /* of those */
    struct switch_table table;
    uint64_t switches_type; /* their sample_type */
    uint64_t until;
    struct perf_record_copy spare;
};

static void take_sample(struct perf_waits *source, const struct waits_cpu *cpu,
                        const struct perf_event_header *header)
{
    struct kp_sample_record record = {.origin.cpu = cpu->number};
    struct kp_cursor raw = kp_cursor_over(header, header->size);
    bool is_switch = perf_decode_event_id(header) == cpu->switches_id;
    uint64_t count;

    if (!perf_decode_sample(header, PERF_SAMPLE_CALLCHAIN | (is_switch ? source->switches_type : 0),
                            DEPTH, &record))
        return;
    if (is_switch) {
        switch_table_leave(&source->table, &record.origin, &record.chain);
        return;
    }
    /* The raw data lies behind the header, PERF_RING_SAMPLE_TYPE, the chain and its own size. */
    kp_cursor_take(&raw, 5 * sizeof count);
    kp_cursor_copy(&raw, &count, sizeof count);
    kp_cursor_take(&raw, count * sizeof count + sizeof(uint32_t));
    switch_table_wake(
        &source->table,
        (uint32_t)kp_tracepoint_number(kp_tracepoint_field(&source->waking, "pid"), raw),
        &record.origin, &record.chain);
}

static void take_record(struct perf_waits *source, struct waits_cpu *cpu, uint64_t time)
{
    const struct perf_event_header *header = perf_ring_take(&cpu->ring, &source->spare);
    struct kp_task_record task;
    uint32_t tid;

    if (header->type == PERF_RECORD_SAMPLE) {
        take_sample(source, cpu, header);
    } else if (header->type == PERF_RECORD_SWITCH_CPU_WIDE && perf_decode_switch(header, &tid)) {
        if (!(header->misc & PERF_RECORD_MISC_SWITCH_OUT))
            switch_table_return(&source->table, tid, time);
        else if (header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
            switch_table_preempt(&source->table, tid);
    } else if ((header->type == PERF_RECORD_EXIT || header->type == PERF_RECORD_FORK) &&
               perf_decode_task(header, &task)) {
        switch_table_set_exited(&source->table, task.tid, task.change == KP_TASK_EXITED);
    } else if (header->type == PERF_RECORD_LOST) {
        /* A task may have run unseen, so no wait that is open can be trusted. */
        kp_recorder_count(source->sources->recorder, KP_LOST_WAITS,
                          perf_decode_lost(header) + switch_table_count_open(&source->table));
        switch_table_release(&source->table);
    }
}

static uint64_t find_first_record(struct source *base, uint64_t until __attribute__((unused)))
{
    struct perf_waits *source = (struct perf_waits *)base;

    KP_EACH(cpu, &source->cpus) {
        perf_ring_refresh(&cpu->ring);
        kp_merge_add(&source->merge, cpu, perf_ring_next_time(&cpu->ring));
    }
    return kp_merge_time(&source->merge);
}

static uint64_t take_records(struct source *base, uint64_t until)
{
    struct perf_waits *source = (struct perf_waits *)base;
    struct waits_cpu *cpu;

    while ((cpu = kp_merge_first(&source->merge, until))) {
        take_record(source, cpu, kp_merge_time(&source->merge));
        kp_merge_advance(&source->merge, perf_ring_next_time(&cpu->ring));
    }
    return kp_merge_time(&source->merge);
}

static uint64_t commit_rings(struct source *base, uint64_t until)
{
    struct perf_waits *source = (struct perf_waits *)base;

    kp_merge_release(&source->merge);
    KP_EACH(cpu, &source->cpus)
        perf_ring_commit(&cpu->ring);
    source->until = until;
    return KP_FOREVER;
}

/* Switches are sampled in a pause too: a wait that outlasts it would else have no stack. */
static void enable_wakings(struct source *base, bool enabled)
{
    KP_EACH(cpu, &((struct perf_waits *)base)->cpus)
        if (cpu->wakings >= 0)
            ioctl(cpu->wakings, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void send_open_waits(struct source *base)
{
    struct perf_waits *source = (struct perf_waits *)base;

    switch_table_send_open(&source->table, source->until);
}

static void destroy(struct source *base)
{
    struct perf_waits *source = (struct perf_waits *)base;

    KP_EACH(cpu, &source->cpus) {
        perf_ring_unmap(&cpu->ring);
        kp_close(&cpu->switches);
        kp_close(&cpu->wakings);
    }
    switch_table_release(&source->table);
    kp_tracepoint_release(&source->waking);
    free(source->cpus.at);
    free(source);
}

static int open_event(struct perf_event_attr attributes, unsigned cpu)
{
    attributes.size = sizeof attributes;
    attributes.sample_period = 1;
    attributes.sample_type |= PERF_RING_SAMPLE_TYPE | PERF_SAMPLE_CALLCHAIN;
    attributes.sample_id_all = attributes.use_clockid = attributes.watermark = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    attributes.wakeup_watermark = RING_SIZE / 4;
    return kp_perf_event_open(&attributes, -1, (int)cpu);
}

static struct kp_error *add_cpu(struct perf_waits *source, unsigned number)
{
    struct perf_event_attr switches = {.type = PERF_TYPE_SOFTWARE,
                                       .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                       .context_switch = 1,
                                       .task = 1};

    perf_request_user_top(&switches);
    source->switches_type = switches.sample_type;
    int fd = open_event(switches, number);

    if (fd < 0 && errno == ENODEV) /* it is offline */
        return NULL;
    if (fd < 0)
        return kp_error_os(errno, "cannot sample the switches of tasks");
    kp_vec_push(&source->cpus, (struct waits_cpu){.number = number, .switches = fd, .wakings = -1});
    struct waits_cpu *cpu = kp_vec_last(&source->cpus);

    if (ioctl(fd, PERF_EVENT_IOC_ID, &cpu->switches_id) != 0 ||
        !perf_ring_map(&cpu->ring, fd, RING_SIZE))
        return kp_error_os(errno, "cannot map a buffer for the switches of tasks");
    if (source->waking.id)
        cpu->wakings = open_event((struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT,
                                                           .config = source->waking.id,
                                                           .sample_type = PERF_SAMPLE_RAW,
                                                           .exclude_callchain_user = 1},
                                  number);
    if (cpu->wakings >= 0)
        ioctl(cpu->wakings, PERF_EVENT_IOC_SET_OUTPUT, fd);
    return poller_watch(source->sources->poller, fd, EPOLLET, NULL);
}

struct kp_error *perf_waits_add(const struct source_request *request)
{
    struct sources *sources = request->sources;
    struct perf_waits *source = KP_NEW(struct perf_waits);
    struct kp_error *error = NULL;

    source->base = (struct source){.first = find_first_record,
                                   .take = take_records,
                                   .caught_up = commit_rings,
                                   .enable = enable_wakings,
                                   .sync = send_open_waits,
                                   .destroy = destroy};
    source->sources = sources;
    source->table.recorder = sources->recorder;
    bool wakers = !request->in_pid_namespace &&
                  kp_succeeded(kp_tracepoint_read("sched:sched_waking", &source->waking));

    for (long number = 0; !error && number < sysconf(_SC_NPROCESSORS_CONF); number++)
        error = add_cpu(source, (unsigned)number);
    if (error) {
        destroy(&source->base);
        return error;
    }
    if (!wakers)
        sources_add_note(sources, KP_PLAIN_NOTE(KP_NOTE_NO_WAKERS));
    sources_add(sources, &source->base);
    return NULL;
}
