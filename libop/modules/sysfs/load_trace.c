#include "modules/sysfs/load_trace.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/merge.h"
#include "event/event.h"
#include "event/perf_ring.h"

/* Over a hundred loads. */
#define RING_SIZE (256 << 10)

struct kp_load_trace {
    const struct kp_watcher_setup *setup;
    struct kp_tracepoint points[KP_LOAD_STEPS]; /* with no name where the kernel has none */
    struct kp_error *no_layouts;
    char *online; /* the CPUs when the events were opened, as sysfs lists them */
    KP_VEC(int) fds;
    KP_VEC(struct perf_ring) rings; /* one for each of those CPUs */
};

static int open_event(const struct kp_tracepoint *point, int cpu)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_TRACEPOINT,
                                         .size = sizeof attributes,
                                         .config = point->id,
                                         .sample_period = 1,
                                         .sample_type = PERF_RING_SAMPLE_TYPE | PERF_SAMPLE_RAW,
                                         .sample_id_all = 1,
                                         .use_clockid = 1,
                                         .clockid = CLOCK_MONOTONIC,
                                         .wakeup_events = 1};

    return kp_perf_event_open(&attributes, -1, cpu);
}

static struct kp_error *map_ring(struct kp_load_trace *trace, int fd)
{
    struct perf_ring ring;

    if (!perf_ring_map(&ring, fd, RING_SIZE))
        return kp_error_os(errno, "cannot map a buffer for the module tracepoints");
    kp_vec_push(&trace->rings, ring);
    if (trace->setup->wake_on)
        KP_TRY(trace->setup->wake_on(trace->setup->context, fd, EPOLLET));
    return NULL;
}

/* A CPU that is offline is passed over. */
static struct kp_error *open_cpu(struct kp_load_trace *trace, int cpu)
{
    int first = -1;

    for (const struct kp_tracepoint *point = trace->points; point < trace->points + KP_LOAD_STEPS;
         point++) {
        if (!point->name)
            continue;
        int fd = open_event(point, cpu);
        if (fd < 0 && errno == ENODEV)
            return NULL;
        if (fd < 0)
            return kp_error_os(errno, "cannot trace %s", point->name);
        kp_vec_push(&trace->fds, fd);
        if (first < 0)
            KP_TRY(map_ring(trace, first = fd));
        else if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, first) != 0)
            return kp_error_os(errno, "cannot trace %s", point->name);
    }
    return NULL;
}

static char *online_cpus(void)
{
    char *list = kp_file_text("/sys/devices/system/cpu/online");

    return list ? list : kp_strdup("");
}

static struct kp_error *open_cpus(struct kp_load_trace *trace)
{
    KP_AUTO_FREE char *online = online_cpus();

    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
        KP_TRY(open_cpu(trace, cpu));
    trace->online = KP_TAKE(online);
    return NULL;
}

static void close_cpus(struct kp_load_trace *trace)
{
    KP_EACH(ring, &trace->rings)
        perf_ring_unmap(ring);
    KP_EACH(fd, &trace->fds)
        kp_close(fd);
    kp_vec_release(&trace->rings);
    kp_vec_release(&trace->fds);
    kp_replace_string(&trace->online, NULL);
}

struct kp_error *kp_load_trace_create(const struct kp_watcher_setup *setup,
                                      struct kp_load_trace **result)
{
    KP_AUTO(kp_load_trace) trace = KP_NEW(struct kp_load_trace);
    struct kp_tracepoint *points = trace->points;

    trace->setup = setup;
    KP_TRY(kp_tracepoint_read("module:module_load", &points[KP_LOAD_ANNOUNCED]));
    KP_TRY(kp_tracepoint_read("module:module_free", &points[KP_LOAD_FREED]));
    /* module:module_put would tell the same, but it also fires for each socket that is closed. */
    KP_TRY(kp_tracepoint_read("initcall:initcall_finish", &points[KP_LOAD_INIT_DONE]));
    trace->no_layouts = kp_layout_probe_define(&points[KP_LOAD_PLACED]);
    KP_TRY(open_cpus(trace));
    *result = KP_TAKE(trace);
    return NULL;
}

void kp_load_trace_destroy(struct kp_load_trace *trace)
{
    if (!trace)
        return;
    close_cpus(trace);
    if (trace->points[KP_LOAD_PLACED].name)
        kp_layout_probe_remove();
    for (size_t i = 0; i < KP_LOAD_STEPS; i++)
        kp_tracepoint_release(&trace->points[i]);
    kp_error_destroy(trace->no_layouts);
    free(trace);
}

const char *kp_load_trace_why_no_layouts(const struct kp_load_trace *trace)
{
    return trace->no_layouts ? trace->no_layouts->message : NULL;
}

static enum kp_load_step step_of(const struct kp_load_trace *trace, struct kp_cursor raw)
{
    enum kp_load_step step = 0;
    uint16_t common_type;

    kp_cursor_copy(&raw, &common_type, sizeof common_type);
    while (step < KP_LOAD_STEPS &&
           !(trace->points[step].name && trace->points[step].id == common_type))
        step++;
    return step;
}

static bool decode(const struct kp_load_trace *trace, const struct perf_event_header *header,
                   struct kp_load_event *event)
{
    struct kp_cursor record = kp_cursor_over(header + 1, header->size - sizeof *header);
    struct {
        uint64_t identifier, ip;
        uint32_t tgid, tid;
        uint64_t time;
    } fixed;

    kp_cursor_copy(&record, &fixed, sizeof fixed);
    kp_cursor_take(&record, sizeof(uint32_t)); /* the size of the rest */
    *event = (struct kp_load_event){
        .step = step_of(trace, record), .time = fixed.time, .tid = fixed.tid};
    if (header->type != PERF_RECORD_SAMPLE || event->step == KP_LOAD_STEPS)
        return false;
    const struct kp_tracepoint *point = &trace->points[event->step];
    struct kp_cursor name = kp_tracepoint_bytes(kp_tracepoint_field(point, "name"), record);
    kp_cursor_copy(&name, event->name, KP_MIN(name.left, sizeof event->name - 1));
    if (event->step == KP_LOAD_PLACED)
        event->layout = kp_layout_probe_decode(point, record);
    return true;
}

/*
 * A CPU that goes offline loses its events for good, in perf_event_exit_cpu_context(), and one that
 * comes online has none.
 */
static bool is_intact(const struct kp_load_trace *trace)
{
    KP_AUTO_FREE char *online = online_cpus();
    bool intact = trace->online && kp_equal(online, trace->online);

    KP_EACH(ring, &trace->rings)
        intact &= !perf_ring_refresh(ring);
    return intact;
}

bool kp_load_trace_read(struct kp_load_trace *trace, uint64_t until,
                        void (*take)(void *context, const struct kp_load_event *event),
                        void *context)
{
    struct kp_merge merge KP_CLEANUP(kp_merge_release) = {0};
    struct perf_record_copy spare;
    struct kp_load_event event;

    if (!is_intact(trace)) {
        close_cpus(trace);
        kp_error_destroy(open_cpus(trace)); /* If this fails, the next call tries again. */
        return false;
    }
    KP_EACH(ring, &trace->rings)
        kp_merge_add(&merge, ring, perf_ring_next_time(ring));
    for (struct perf_ring *ring; (ring = kp_merge_first(&merge, until));) {
        if (decode(trace, perf_ring_take(ring, &spare), &event))
            take(context, &event);
        perf_ring_commit(ring);
        kp_merge_advance(&merge, perf_ring_next_time(ring));
    }
    return true;
}
