#include "event/probe.h"

#include <sched.h>

#include "base/file.h"
#include "event/cpu.h"
#include "event/perf_ring.h"

#define RARE_PERIOD 100000000
#define TRIAL_PERIOD 1000000
#define LONGEST_TRIAL (100 * KP_MILLISECOND)

bool kp_may_sample_all_cpus(void)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof attributes,
                                         .config = PERF_COUNT_SW_CPU_CLOCK,
                                         .disabled = 1};
    /* The CPU that this runs on is online, as CPU 0 need not be. */
    KP_AUTO_FD int fd = kp_perf_event_open(&attributes, -1, KP_MAX(sched_getcpu(), 0));

    return fd >= 0;
}

bool kp_may_sample_kernel(void)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof attributes,
                                         .config = PERF_COUNT_SW_CPU_CLOCK,
                                         .disabled = 1};
    KP_AUTO_FD int fd = kp_perf_event_open(&attributes, 0, -1);

    return fd >= 0;
}

/* User code only, which needs the least privilege. */
static int open_trial(const struct kp_event *event, const struct kp_pmus *pmus, int pid,
                      unsigned cpu, uint64_t period)
{
    struct perf_event_attr attributes;

    kp_event_attributes(event, &attributes);
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    attributes.exclude_user = attributes.freq = 0;
    attributes.sample_period = period;
    return kp_event_open(event, pmus, &attributes, pid, cpu);
}

static int try_on(const struct kp_event *event, const struct kp_pmus *pmus, unsigned cpu)
{
    KP_AUTO_FD int fd = open_trial(event, pmus, 0, cpu, RARE_PERIOD);

    /* Some PMUs cannot follow a task, as AMD's IBS could not before Linux 6.2. */
    if (fd < 0 && errno == EINVAL)
        fd = open_trial(event, pmus, -1, cpu, RARE_PERIOD);
    return fd < 0 ? errno : 0;
}

int kp_event_try(const struct kp_event *event)
{
    KP_AUTO_VEC struct kp_pmus pmus = {0};
    int code = ENOENT;

    kp_pmus_read(KP_PMU_DIRECTORY, &pmus);
    if (!pmus.count)
        return try_on(event, &pmus, (unsigned)KP_MAX(sched_getcpu(), 0));
    KP_EACH(pmu, &pmus) {
        int result = try_on(event, &pmus, (unsigned)strtoul(pmu->cpus, NULL, 10));

        if (!result || code == ENOENT)
            code = result;
    }
    return code;
}

static bool wait_for_sample(const struct perf_event_mmap_page *page)
{
    bool fired = false;

    for (uint64_t end = kp_clock(CLOCK_THREAD_CPUTIME_ID) + LONGEST_TRIAL;
         !fired && kp_clock(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 100000 && !fired; i++)
            fired = __atomic_load_n(&page->data_head, __ATOMIC_RELAXED);
    return fired;
}

/* Moves this thread to one of `cpus`, or holds it where it is if that is NULL. -1 if it cannot. */
static int pin_thread(const char *cpus)
{
    for (unsigned cpu = cpus ? 0 : (unsigned)sched_getcpu(); cpu < CPU_SETSIZE; cpu++) {
        cpu_set_t one;

        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        if ((!cpus || kp_cpu_list_has(cpus, cpu)) && sched_setaffinity(0, sizeof one, &one) == 0)
            return (int)cpu;
    }
    return -1;
}

/* A counter only runs while its thread is on a CPU of its PMU (armpmu_filter_match()). */
static bool is_silent_on(const struct kp_event *event, const struct kp_pmus *pmus, const char *cpus)
{
    int cpu = pin_thread(cpus);

    if (cpu < 0)
        return false;
    KP_AUTO_FD int fd = open_trial(event, pmus, 0, (unsigned)cpu, TRIAL_PERIOD);
    KP_CLEANUP(perf_ring_unmap) struct perf_ring ring = {0};

    return perf_ring_map(&ring, fd, (uint64_t)sysconf(_SC_PAGESIZE)) && !wait_for_sample(ring.page);
}

bool kp_event_fires(const struct kp_event *event)
{
    KP_AUTO_VEC struct kp_pmus pmus = {0};
    cpu_set_t allowed;

    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return true;
    kp_pmus_read(KP_PMU_DIRECTORY, &pmus);
    bool silent = !pmus.count && is_silent_on(event, &pmus, NULL);

    KP_EACH(pmu, &pmus)
        silent = silent || is_silent_on(event, &pmus, pmu->cpus);
    sched_setaffinity(0, sizeof allowed, &allowed);
    return !silent;
}

/* Reading the thread's time is a system call, in which the trial does not count. */
static uint64_t spin_for(uint64_t length)
{
    uint64_t start = kp_clock(CLOCK_THREAD_CPUTIME_ID), spent = 0;

    for (; spent < length; spent = kp_clock(CLOCK_THREAD_CPUTIME_ID) - start)
        for (volatile int turn = 0; turn < 50000; turn++)
            continue;
    return spent;
}

uint64_t kp_event_measure_mhz(const struct kp_event *event)
{
    KP_AUTO_VEC struct kp_pmus pmus = {0};
    uint64_t cycles = 0;
    cpu_set_t allowed;

    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 0;
    kp_pmus_read(KP_PMU_DIRECTORY, &pmus);
    int cpu = pin_thread(NULL);
    KP_AUTO_FD int fd = open_trial(event, &pmus, 0, (unsigned)KP_MAX(cpu, 0), RARE_PERIOD);
    uint64_t spent = spin_for(2 * KP_MILLISECOND);

    if (read(fd, &cycles, sizeof cycles) != sizeof cycles)
        cycles = 0;
    sched_setaffinity(0, sizeof allowed, &allowed);
    return cycles * 1000 / spent;
}
