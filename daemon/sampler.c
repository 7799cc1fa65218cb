#include "sampler.h"

#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"

/* Newest first: a kernel that refuses an attribute is tried without it and all newer ones. */
enum feature {
    FEATURE_LOST_COUNTS,
    FEATURE_BUILD_IDS,
    FEATURE_GENERATED_CODE,
    FEATURES
};
enum {
    SMALLEST_RING = 64 << 10,
    THROTTLES_TO_BACK_OFF = 5
};

static bool has(const struct sampler *sampler, enum feature feature)
{
    return feature >= sampler->missing_features;
}

bool sampler_counts_losses(const struct sampler *sampler)
{
    return has(sampler, FEATURE_LOST_COUNTS);
}

static int open_event(const struct sampler *sampler, struct perf_event_attr *attributes,
                      unsigned cpu)
{
    attributes->size = sizeof *attributes;
    attributes->sample_type |= RING_SAMPLE_TYPE;
    attributes->read_format = sampler_counts_losses(sampler) ? PERF_FORMAT_LOST : 0;
    attributes->sample_id_all = attributes->use_clockid = 1;
    attributes->clockid = CLOCK_MONOTONIC;
    attributes->inherit = sampler->pid >= 0;
    return kp_perf_event_open(attributes, sampler->pid, (int)cpu);
}

static int open_side_band(struct sampler *sampler, unsigned cpu, uint64_t ring_size)
{
    for (;; sampler->missing_features++) {
        struct perf_event_attr attributes = {
            .type = PERF_TYPE_SOFTWARE,
            .config = PERF_COUNT_SW_DUMMY,
            .mmap = 1,
            .mmap2 = 1,
            .comm = 1,
            .comm_exec = 1,
            .task = 1,
            .build_id = has(sampler, FEATURE_BUILD_IDS),
            .ksymbol = has(sampler, FEATURE_GENERATED_CODE) && sampler->pid < 0,
            .exclude_kernel = 1,
            .exclude_hv = 1,
            .watermark = 1,
            .wakeup_watermark = (uint32_t)(ring_size / (ring_size > USUAL_RING ? 4 : 2)),
        };
        int fd = open_event(sampler, &attributes, cpu);
        if (fd >= 0 || errno != EINVAL || sampler->missing_features == FEATURES)
            return fd;
    }
}

static int open_counter(const struct sampler *sampler, const struct cpu *cpu,
                        const struct kp_event *event, uint64_t *sample_type)
{
    struct perf_event_attr attributes;
    size_t depth = sampler->recorder->depth_limit;

    kp_event_attributes(event, kp_pmus_find(&sampler->pmus, cpu->number), &attributes);
    /* Asking for the period of a fixed-period software event would make it sample every time. */
    attributes.sample_type =
        (depth ? PERF_SAMPLE_CALLCHAIN : 0) | (attributes.freq ? PERF_SAMPLE_PERIOD : 0);
    attributes.sample_max_stack = (uint16_t)depth;
    attributes.exclude_callchain_kernel = attributes.exclude_kernel;
    attributes.disabled = 1;
    attributes.enable_on_exec = sampler->pid >= 0 && sampler->enabled;
    *sample_type = attributes.sample_type;
    return open_event(sampler, &attributes, cpu->number);
}

static struct kp_error *add_counter(const struct sampler *sampler, struct cpu *cpu, size_t index)
{
    const struct kp_event *event = &sampler->events.at[index];
    struct counter counter = {.event = index, .info = event->info};
    KP_AUTO_FD int fd = open_counter(sampler, cpu, event, &counter.sample_type);

    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &counter.id) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fd) != 0)
        return kp_event_open_error(event, errno);
    if (sampler->enabled && sampler->pid < 0)
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    counter.fd = kp_take_fd(&fd);
    kp_vec_push(&cpu->counters, counter);
    return NULL;
}

static void cpu_destroy(struct cpu *cpu)
{
    if (!cpu)
        return;
    KP_EACH(counter, &cpu->counters)
        kp_close(&counter->fd);
    ring_unmap(&cpu->ring);
    kp_close(&cpu->fd);
    free(cpu->counters.at);
    free(cpu);
}
KP_DEFINE_AUTO(cpu)

/* Without CAP_IPC_LOCK the kernel allows only small rings. */
static struct kp_error *open_ring(struct sampler *sampler, struct cpu *cpu)
{
    for (uint64_t size = sampler->ring_size;; size /= 2) {
        kp_close(&cpu->fd);
        if ((cpu->fd = open_side_band(sampler, cpu->number, size)) < 0)
            return kp_event_open_error(&sampler->events.at[0], errno);
        if (ring_map(&cpu->ring, cpu->fd, size))
            return NULL;
        if (size <= SMALLEST_RING)
            return kp_error_advise(kp_error_os(errno, "cannot map a sample buffer"),
                                   "raise kernel.perf_event_mlock_kb, or run it as root");
        sampler->ring_size = size / 2;
    }
}

static struct kp_error *add_cpu(struct sampler *sampler, unsigned number)
{
    KP_AUTO(cpu) cpu = KP_NEW(struct cpu);

    *cpu = (struct cpu){.number = number, .fd = -1};
    KP_TRY(open_ring(sampler, cpu));
    for (size_t i = 0; i < sampler->events.count; i++)
        KP_TRY(add_counter(sampler, cpu, i));
    if (epoll_ctl(sampler->waiter, EPOLL_CTL_ADD, cpu->fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET}) != 0)
        return kp_error_os(errno, "cannot wait for samples");
    kp_vec_push(&sampler->cpus, KP_TAKE(cpu));
    return NULL;
}

static size_t find_cpu(const struct sampler *sampler, unsigned number)
{
    size_t at = 0;

    while (at < sampler->cpus.count && sampler->cpus.at[at]->number != number)
        at++;
    return at;
}

void sampler_close_cpu(struct sampler *sampler, unsigned number)
{
    size_t at = find_cpu(sampler, number);

    if (at == sampler->cpus.count)
        return;
    cpu_destroy(sampler->cpus.at[at]);
    kp_vec_erase(&sampler->cpus, at, 1);
}

struct kp_error *sampler_follow_cpus(struct sampler *sampler)
{
    KP_AUTO_FREE char *online = kp_file_text("/sys/devices/system/cpu/online");

    if (!online)
        return kp_error_new("cannot read /sys/devices/system/cpu/online; mount sysfs on /sys");
    const char *last = online + strlen(online);
    while (last > online && last[-1] != ',' && last[-1] != '-')
        last--;
    for (size_t i = sampler->cpus.count; i--;)
        if (!kp_cpu_list_has(online, sampler->cpus.at[i]->number))
            sampler_close_cpu(sampler, sampler->cpus.at[i]->number);
    for (unsigned number = 0, highest = (unsigned)strtoul(last, NULL, 10); number <= highest;
         number++)
        if (kp_cpu_list_has(online, number) && find_cpu(sampler, number) == sampler->cpus.count)
            KP_TRY(add_cpu(sampler, number));
    return NULL;
}

void sampler_enable(struct sampler *sampler, bool enabled)
{
    if (enabled == sampler->enabled)
        return;
    sampler->enabled = enabled;
    KP_EACH(cpu, &sampler->cpus)
        KP_EACH(counter, &(*cpu)->counters)
            if (counter->fd >= 0)
                ioctl(counter->fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* A new event has a new id, so every record still in the ring keeps the period that it had. */
static void replace_counters(struct sampler *sampler, size_t index)
{
    KP_EACH(cpu, &sampler->cpus) {
        KP_EACH(counter, &(*cpu)->counters)
            if (counter->event == index)
                kp_close(&counter->fd);
        kp_note_error(sampler->notes, add_counter(sampler, *cpu, index));
    }
}

static void back_off(struct sampler *sampler, size_t index, const char *reason)
{
    struct kp_event *event = &sampler->events.at[index];
    /* Events that a process tree has inherited cannot be replaced. */
    if (sampler->pid >= 0 || sampler->received[index] < 100)
        return;
    kp_event_back_off(event);
    replace_counters(sampler, index);
    KP_AUTO_FREE char *text = event->info.period
                                  ? kp_format("%s, so the period of %s was doubled to %" PRIu64
                                              " %s; estimates allow for it",
                                              reason, event->info.name, event->info.period,
                                              kp_unit_name(event->info.unit))
                                  : kp_format("%s, so the rate of %s was halved to %" PRIu64
                                              " Hz; estimates allow for it",
                                              reason, event->info.name, event->info.rate);
    kp_note(sampler->notes, "%s", text);
    recorder_remark(sampler->recorder, text);
}

void sampler_review_rates(struct sampler *sampler)
{
    size_t busiest = 0;
    uint64_t received = 0;

    for (size_t i = 0; i < sampler->events.count; i++) {
        received += sampler->received[i];
        busiest = sampler->received[i] > sampler->received[busiest] ? i : busiest;
    }
    for (size_t i = 0; i < sampler->events.count; i++) {
        if (sampler->throttles[i] >= THROTTLES_TO_BACK_OFF)
            back_off(sampler, i, "the kernel throttled sampling");
        else if (i == busiest && sampler->lost * 100 > received + sampler->lost)
            back_off(sampler, i, "over 1% of a second's samples were lost");
    }
    sampler->lost = 0;
    memset(sampler->received, 0, sizeof sampler->received);
    memset(sampler->throttles, 0, sizeof sampler->throttles);
}

uint64_t sampler_revive(struct sampler *sampler, uint64_t now)
{
    if (!sampler->stalled_at || now > sampler->stalled_at + 2 * KP_SECOND)
        return KP_FOREVER;
    /* Setting the period, even to the same, ends a throttle. */
    KP_EACH(cpu, &sampler->cpus)
        KP_EACH(counter, &(*cpu)->counters)
            if (counter->stalled && counter->fd >= 0)
                ioctl(counter->fd, PERF_EVENT_IOC_PERIOD,
                      counter->info.period ? &counter->info.period : &counter->info.rate);
    return now + 10 * KP_MILLISECOND;
}

void sampler_release(struct sampler *sampler)
{
    KP_EACH(cpu, &sampler->cpus)
        cpu_destroy(*cpu);
    kp_vec_release(&sampler->cpus);
    kp_vec_release(&sampler->events);
    kp_vec_release(&sampler->pmus);
}
