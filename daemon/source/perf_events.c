#include "daemon/source/perf_events.h"

#include <sys/ioctl.h>

#include "base/dir.h"
#include "base/file.h"
#include "daemon/source/perf_decode.h"

bool perf_events_read(int fd, struct perf_totals *totals)
{
    *totals = (struct perf_totals){0};
    return fd >= 0 &&
           read(fd, totals, sizeof *totals) >= (ssize_t)offsetof(struct perf_totals, lost);
}

size_t perf_events_depth(const struct perf_events *perf, size_t index)
{
    if (perf->tracepoints[index].count)
        return KP_MAX(perf->depth_limit, PERF_TRACEPOINT_DEPTH);
    return perf->depth_limit;
}

struct perf_counter *perf_cpu_counter(const struct perf_cpu *cpu, size_t index)
{
    KP_EACH(counter, &cpu->counters)
        if (counter->event == index && counter->fd >= 0)
            return counter;
    return NULL;
}

struct perf_counter *perf_cpu_counter_of(const struct perf_cpu *cpu,
                                         const struct perf_event_header *header)
{
    uint64_t id = perf_decode_event_id(header);

    for (size_t i = cpu->counters.count; i--;)
        if (cpu->counters.at[i].id == id)
            return &cpu->counters.at[i];
    return NULL;
}

static void add_shared_attributes(const struct perf_events *perf,
                                  struct perf_event_attr *attributes)
{
    attributes->size = sizeof *attributes;
    attributes->sample_type |= PERF_RING_SAMPLE_TYPE;
    attributes->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (perf->with_lost_counts)
        attributes->read_format |= PERF_FORMAT_LOST;
    attributes->sample_id_all = attributes->use_clockid = 1;
    attributes->clockid = CLOCK_MONOTONIC;
    attributes->inherit = perf->pid >= 0;
}

static int open_side_band(const struct perf_events *perf, unsigned cpu, uint64_t ring_size)
{
    uint64_t wake_at = ring_size > PERF_USUAL_RING ? ring_size / 4 : ring_size / 2;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .build_id = perf->with_build_ids,
        .ksymbol = perf->pid < 0,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)wake_at,
    };

    add_shared_attributes(perf, &attributes);
    return kp_perf_event_open(&attributes, perf->pid, (int)cpu);
}

/*
 * Asked for its period, a software event with a fixed one samples each hit once, whatever that
 * counts for (perf_swevent_event()). sched_stat_runtime, for one, counts its nanoseconds.
 */
static bool needs_period_field(const struct kp_event *event)
{
    return !event->info.period || (event->type == PERF_TYPE_TRACEPOINT && event->info.period == 1);
}

static bool is_timer(const struct kp_event *event)
{
    return event->type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_CPU_CLOCK &&
           event->info.period && (event->info.flags & KP_EVENT_KERNEL);
}

bool perf_events_is_timed(const struct perf_events *perf, size_t index)
{
    const struct kp_event *wanted = &perf->events.at[index], *first = NULL;
    const uint32_t flags = KP_EVENT_CLOCKED | KP_EVENT_KERNEL;

    if (perf->pid >= 0)
        return false;
    KP_EACH(event, &perf->events) {
        if (is_timer(event) && !perf->tick)
            return is_timer(wanted);
        if (!first && (event->info.flags & flags) == flags)
            first = event;
    }
    return perf->pmus_wait_for_irqs && wanted == first;
}

/* A kernel stack tells whether the CPU was idle, so only a user's is spared. */
static void count_everywhere(struct perf_event_attr *attributes)
{
    attributes->exclude_callchain_user = attributes->exclude_user;
    attributes->exclude_callchain_kernel = 0;
    attributes->exclude_user = attributes->exclude_kernel = attributes->exclude_hv = 0;
}

static int open_counter(const struct perf_events *perf, unsigned cpu, struct perf_counter *counter)
{
    const struct kp_event *event = &perf->events.at[counter->event];
    size_t depth = perf_events_depth(perf, counter->event);
    struct perf_event_attr attributes;

    kp_event_attributes(event, &attributes);
    attributes.sample_type = depth ? PERF_SAMPLE_CALLCHAIN : 0;
    if (needs_period_field(event))
        attributes.sample_type |= PERF_SAMPLE_PERIOD;
    if (perf->tracepoints[counter->event].format.name)
        attributes.sample_type |= PERF_SAMPLE_RAW;
    if (depth)
        perf_request_user_top(&attributes);
    if (depth && event->type != PERF_TYPE_TRACEPOINT)
        perf_request_link(&attributes);
    attributes.sample_max_stack = (uint16_t)depth;
    attributes.exclude_callchain_kernel = attributes.exclude_kernel;
    counter->timed = perf_events_is_timed(perf, counter->event);
    /* What is left out must not look like a gap, or like a slower clock. */
    counter->hides_unwanted = counter->timed || (event->info.flags & KP_EVENT_CLOCKED);
    if (counter->hides_unwanted)
        count_everywhere(&attributes);
    if (counter->timed && kp_event_is_hardware(event))
        attributes.sample_type |= PERF_SAMPLE_READ;
    attributes.disabled = 1;
    attributes.enable_on_exec = perf->pid >= 0 && perf->enabled;
    counter->sample_type = attributes.sample_type;
    if ((attributes.sample_type & PERF_SAMPLE_READ) && perf->with_lost_counts)
        counter->sample_type |= PERF_SAMPLE_READ_LOST;
    add_shared_attributes(perf, &attributes);
    int fd = kp_event_open(event, &perf->pmus, &attributes, perf->pid, cpu);

    if (!attributes.exclude_kernel && !attributes.exclude_user)
        counter->unwanted = ~event->info.flags & (KP_EVENT_KERNEL | KP_EVENT_USER);
    return fd;
}

/* It replaces any counter that the event had on this CPU, once it has opened. */
static struct kp_error *add_counter(const struct perf_events *perf, struct perf_cpu *cpu,
                                    size_t index)
{
    const struct kp_event *event = &perf->events.at[index];
    const struct perf_counter *replaced = perf_cpu_counter(cpu, index);
    struct perf_counter counter = {
        .event = index, .info = event->info, .scale = replaced ? replaced->scale : 1};
    KP_AUTO_FD int fd = open_counter(perf, cpu->number, &counter);

    if (replaced)
        counter.clock.measured.ns_per_cycle = replaced->clock.measured.ns_per_cycle;
    if (fd < 0 && errno == ENOENT && perf->pmus.count && kp_event_is_hardware(event))
        return NULL;
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &counter.id) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fd) != 0)
        return kp_event_open_error(event, errno);
    KP_EACH(old, &cpu->counters)
        if (old->event == index)
            kp_close(&old->fd);
    if (perf->enabled && perf->pid < 0)
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    counter.fd = kp_take_fd(&fd);
    kp_vec_push(&cpu->counters, counter);
    return NULL;
}

static void perf_cpu_destroy(struct perf_cpu *cpu)
{
    if (!cpu)
        return;
    KP_EACH(counter, &cpu->counters)
        kp_close(&counter->fd);
    perf_ring_unmap(&cpu->ring);
    kp_close(&cpu->fd);
    free(cpu->counters.at);
    free(cpu->set_aside.at);
    free(cpu);
}
KP_DEFINE_AUTO(perf_cpu)

/* Without CAP_IPC_LOCK the kernel allows only small rings. */
static struct kp_error *open_ring(struct perf_events *perf, struct perf_cpu *cpu)
{
    for (uint64_t size = perf->ring_size;; size /= 2) {
        kp_close(&cpu->fd);
        if ((cpu->fd = open_side_band(perf, cpu->number, size)) < 0)
            return kp_event_open_error(&perf->events.at[0], errno);
        if (perf_ring_map(&cpu->ring, cpu->fd, size))
            return NULL;
        if (size <= PERF_SMALLEST_RING)
            return kp_error_advise(kp_error_os(errno, "cannot map a sample buffer"),
                                   "raise kernel.perf_event_mlock_kb, or run it as root");
        perf->ring_size = size / 2;
    }
}

static unsigned node_of(unsigned cpu)
{
    KP_AUTO_FREE char *path = kp_format("/sys/devices/system/cpu/cpu%u", cpu);
    KP_AUTO_STRINGS struct kp_strings entries = {0};

    kp_dir_list(AT_FDCWD, path, &entries);
    KP_EACH(entry, &entries)
        if (kp_starts_with(*entry, "node"))
            return (unsigned)strtoul(*entry + strlen("node"), NULL, 10);
    return 0;
}

static int compare_cpus(const void *left, const void *right)
{
    const struct perf_cpu *a = *(struct perf_cpu *const *)left,
                          *b = *(struct perf_cpu *const *)right;

    if (a->node != b->node)
        return KP_COMPARE(a->node, b->node);
    return KP_COMPARE(a->number, b->number);
}

static struct kp_error *add_cpu(struct perf_events *perf, unsigned number)
{
    KP_AUTO(perf_cpu) cpu = KP_NEW(struct perf_cpu);

    *cpu = (struct perf_cpu){.number = number, .fd = -1, .node = node_of(number)};
    KP_TRY(open_ring(perf, cpu));
    for (size_t i = 0; i < perf->events.count; i++)
        KP_TRY(add_counter(perf, cpu, i));
    KP_TRY(poller_watch(perf->poller, cpu->fd, EPOLLET, NULL));
    kp_vec_push(&perf->cpus, KP_TAKE(cpu));
    kp_vec_sort(&perf->cpus, compare_cpus);
    return NULL;
}

static size_t find_cpu(const struct perf_events *perf, unsigned number)
{
    size_t at = 0;

    while (at < perf->cpus.count && perf->cpus.at[at]->number != number)
        at++;
    return at;
}

bool perf_events_close_cpu(struct perf_events *perf, unsigned number)
{
    size_t at = find_cpu(perf, number);

    if (at == perf->cpus.count)
        return false;
    perf_cpu_destroy(perf->cpus.at[at]);
    kp_vec_erase(&perf->cpus, at, 1);
    return true;
}

struct kp_error *perf_events_follow_cpus(struct perf_events *perf)
{
    KP_AUTO_FREE char *online = kp_file_text("/sys/devices/system/cpu/online");

    if (!online)
        return kp_error_new("cannot read /sys/devices/system/cpu/online; mount sysfs on /sys");
    kp_pmus_read(KP_PMU_DIRECTORY, &perf->pmus);
    const char *last = online + strlen(online);
    while (last > online && last[-1] != ',' && last[-1] != '-')
        last--;
    for (size_t i = perf->cpus.count; i--;)
        if (!kp_cpu_list_has(online, perf->cpus.at[i]->number))
            perf_events_close_cpu(perf, perf->cpus.at[i]->number);
    for (unsigned number = 0, highest = (unsigned)strtoul(last, NULL, 10); number <= highest;
         number++)
        if (kp_cpu_list_has(online, number) && find_cpu(perf, number) == perf->cpus.count)
            KP_TRY(add_cpu(perf, number));
    return NULL;
}

void perf_events_enable(struct perf_events *perf, bool enabled)
{
    if (enabled == perf->enabled)
        return;
    perf->enabled = enabled;
    KP_EACH(cpu, &perf->cpus)
        KP_EACH(counter, &(*cpu)->counters) {
            if (enabled)
                counter->enabled_at = kp_monotonic();
            if (counter->fd >= 0)
                ioctl(counter->fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
        }
}

/* A new event has a new id, so every record still in the ring keeps the period that it had. */
struct kp_error *perf_events_reopen(struct perf_events *perf, size_t index)
{
    KP_EACH(cpu, &perf->cpus)
        KP_TRY(add_counter(perf, *cpu, index));
    return NULL;
}

void perf_events_forget_replaced(struct perf_events *perf)
{
    KP_EACH(cpu, &perf->cpus)
        for (size_t i = (*cpu)->counters.count; i--;)
            if ((*cpu)->counters.at[i].fd < 0)
                kp_vec_erase(&(*cpu)->counters, i, 1);
}

/* Setting the period, even to the same, ends a throttle: see __perf_event_period(). */
void perf_events_revive(const struct perf_events *perf)
{
    KP_EACH(cpu, &perf->cpus)
        KP_EACH(counter, &(*cpu)->counters)
            if (counter->stalled && counter->fd >= 0)
                ioctl(counter->fd, PERF_EVENT_IOC_PERIOD,
                      counter->info.period ? &counter->info.period : &counter->info.rate);
}

void perf_events_release(struct perf_events *perf)
{
    KP_EACH(cpu, &perf->cpus)
        perf_cpu_destroy(*cpu);
    kp_vec_release(&perf->cpus);
    for (size_t i = 0; i < KP_MOST_EVENTS; i++)
        kp_tracepoint_release(&perf->tracepoints[i].format);
    kp_vec_release(&perf->events);
    kp_vec_release(&perf->pmus);
    kp_vec_release(&perf->idle.cpus);
}
