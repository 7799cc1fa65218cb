#include "event/probe.h"

#include <sched.h>
#include <sys/mman.h>

#include "base/file.h"
#include "event/cpu.h"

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

/* An event of this thread's own, with a ring of one page. */
struct small_ring {
    int fd;
    struct perf_event_mmap_page *page;
};

static size_t small_ring_size(void)
{
    return 2 * (size_t)sysconf(_SC_PAGESIZE);
}

/* Takes `fd` over. The page is NULL if there is no ring. */
static struct small_ring small_ring_map(int fd)
{
    void *memory = mmap(NULL, small_ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    return (struct small_ring){.fd = fd, .page = memory == MAP_FAILED ? NULL : memory};
}

static void small_ring_release(struct small_ring *ring)
{
    if (ring->page)
        munmap(ring->page, small_ring_size());
    kp_close(&ring->fd);
}

static struct small_ring watch_own_mappings(bool with_build_ids)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof attributes,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .mmap = 1,
                                         .mmap2 = 1,
                                         .build_id = with_build_ids,
                                         .exclude_kernel = 1,
                                         .exclude_hv = 1};

    return small_ring_map(kp_perf_event_open(&attributes, 0, -1));
}

static bool first_record_has_build_id(const struct small_ring *ring)
{
    const struct perf_event_header *first =
        (const void *)((const uint8_t *)ring->page + small_ring_size() / 2);

    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) &&
           (first->misc & PERF_RECORD_MISC_MMAP_BUILD_ID);
}

/* The events of whole CPUs get a record before a task's (perf_iterate_sb()), so none is misled. */
bool kp_may_ask_for_build_ids(void)
{
    KP_CLEANUP(small_ring_release) struct small_ring before = watch_own_mappings(false);
    KP_CLEANUP(small_ring_release) struct small_ring asking = watch_own_mappings(true);
    KP_CLEANUP(small_ring_release) struct small_ring after = watch_own_mappings(false);
    KP_AUTO_FD int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, program, 0);

    if (code != MAP_FAILED)
        munmap(code, 1);
    return before.page && asking.page && after.page && first_record_has_build_id(&asking) &&
           !first_record_has_build_id(&before) && !first_record_has_build_id(&after);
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

        code = !result || code == ENOENT ? result : code;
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
    KP_CLEANUP(small_ring_release)
    struct small_ring ring =
        small_ring_map(cpu < 0 ? -1 : open_trial(event, pmus, 0, (unsigned)cpu, TRIAL_PERIOD));

    return ring.page && !wait_for_sample(ring.page);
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
