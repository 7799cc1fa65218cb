/*
 * A library to preload, which gives this machine the counters of another. It applies the rules of
 * Linux's perf_init_event() and of the PMU drivers to each hardware event, and opens the timer in
 * place of one that they accept, with a nanosecond for each cycle.
 *
 * $FAKE_PMU is a directory that stands for /sys/bus/event_source/devices. Each PMU in it has a
 * file `driver` besides the kernel's own: intel, amd, ibs, arm-6.1, arm-6.6 or arm-apple. With a
 * file `silent` it never interrupts, and `counters` is how many events it counts at once. At the
 * top, `max_sample_rate` stands for the sysctl, with `refuse` no more events open, and `log` gets a
 * line for each that opens or closes. With `leaks`, one event's wish for build ids shows in the
 * records of those opened after it. `tick` is the timers' resolution, in nanoseconds.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))
#define DEVICES "/sys/bus/event_source/devices"
#define MAX_SAMPLE_RATE "/proc/sys/kernel/perf_event_max_sample_rate"

enum {
    MOST_PMUS = 8,
    MOST_DESCRIPTORS = 1024
};

struct pmu {
    char name[256], driver[16];
    long type, cpu, counters, max_precise; /* `cpu` is its only one, or -1 for all */
    bool silent;
};

static struct {
    bool open;
    int cpu;
    long counters;
    __u64 period;
} events[MOST_DESCRIPTORS];

static const char *root(void)
{
    const char *directory = getenv("FAKE_PMU");

    return directory ? directory : "/nonexistent";
}

static bool read_word(const char *folder, const char *name, char word[16])
{
    char path[4096];

    snprintf(path, sizeof path, "%s/%s/%s", root(), folder, name);
    FILE *file = fopen(path, "re");

    if (!file)
        return false;
    if (fscanf(file, "%15s", word) != 1)
        *word = '\0';
    fclose(file);
    return true;
}

static long read_number(const char *folder, const char *name, long otherwise)
{
    char word[16];

    return read_word(folder, name, word) ? strtol(word, NULL, 10) : otherwise;
}

__attribute__((format(printf, 1, 2))) static void log_line(const char *format, ...)
{
    char path[4096];
    va_list arguments;

    snprintf(path, sizeof path, "%s/log", root());
    FILE *file = fopen(path, "ae");

    if (!file)
        return;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
}

static size_t read_pmus(struct pmu *pmus)
{
    DIR *directory = opendir(root());
    size_t count = 0;

    for (const struct dirent *entry;
         directory && count < MOST_PMUS && (entry = readdir(directory));) {
        struct pmu *pmu = &pmus[count];

        snprintf(pmu->name, sizeof pmu->name, "%s", entry->d_name);
        pmu->type = read_number(pmu->name, "type", -1);
        pmu->cpu = read_number(pmu->name, "cpus", -1);
        pmu->counters = read_number(pmu->name, "counters", 8);
        pmu->max_precise = read_number(pmu->name, "caps/max_precise", 0);
        pmu->silent = read_number(pmu->name, "silent", -1) >= 0;
        count += read_word(pmu->name, "driver", pmu->driver);
    }
    if (directory)
        closedir(directory);
    return count;
}

static bool is_generic(const struct perf_event_attr *event)
{
    return event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE;
}

static bool is(const struct pmu *pmu, const char *driver)
{
    return strncmp(pmu->driver, driver, strlen(driver)) == 0;
}

/* forward_event_to_ibs() */
static int forward_to_ibs(struct perf_event_attr *event)
{
    if (event->precise_ip > 2)
        return EOPNOTSUPP;
    if (event->type == PERF_TYPE_HARDWARE && event->config == PERF_COUNT_HW_CPU_CYCLES)
        event->type = (__u32)read_number("ibs_op", "type", 0);
    return ENOENT;
}

/* The drivers' event_init(), and the checks of perf_try_init_event(). */
static int try_init(const struct pmu *pmu, struct perf_event_attr *event, int pid, int cpu)
{
    bool excludes = event->exclude_user || event->exclude_kernel || event->exclude_hv ||
                    event->exclude_idle || event->exclude_guest || event->exclude_host;

    if (is(pmu, "ibs"))
        return event->type != pmu->type ? ENOENT : excludes || pid != -1 ? EINVAL : 0;
    if (event->type != pmu->type && !is_generic(event) &&
        !(is(pmu, "arm") && event->type == PERF_TYPE_RAW))
        return ENOENT;
    if (cpu != -1 && pmu->cpu != -1 && cpu != pmu->cpu)
        return ENOENT;
    if (is(pmu, "arm-apple") && !event->exclude_guest)
        return EOPNOTSUPP;
    if (is(pmu, "amd") && event->precise_ip)
        return forward_to_ibs(event);
    return is(pmu, "intel") && (long)event->precise_ip > pmu->max_precise ? EOPNOTSUPP : 0;
}

static const struct pmu *with_type(const struct pmu *pmus, size_t count, long type)
{
    for (size_t i = 0; i < count; i++)
        if (pmus[i].type == type)
            return &pmus[i];
    return NULL;
}

/* perf_init_event() */
static int choose_pmu(struct perf_event_attr *event, int pid, int cpu, struct pmu *chosen)
{
    struct pmu pmus[MOST_PMUS];
    size_t count = read_pmus(pmus);
    long extended = is_generic(event) ? (long)(event->config >> PERF_PMU_TYPE_SHIFT) : 0;
    long type = extended ? extended : is_generic(event) ? PERF_TYPE_RAW : event->type;
    const struct pmu *pmu;

    event->config &= extended ? PERF_HW_EVENT_MASK : ~0ULL;
    while ((pmu = with_type(pmus, count, type))) {
        if (event->type != type && type != PERF_TYPE_RAW && !is(pmu, "intel") &&
            !is(pmu, "arm-6.6"))
            return ENOENT;
        int code = try_init(pmu, event, pid, cpu);

        *chosen = *pmu;
        if (code != ENOENT || event->type == type || extended)
            return code;
        type = event->type;
    }
    for (size_t i = 0; i < count; i++) {
        int code = try_init(&pmus[i], event, pid, cpu);

        *chosen = pmus[i];
        if (code != ENOENT)
            return code;
    }
    return ENOENT;
}

/* A thread's trial of a counter, which needs no permission: a ring that has a record or has none.
 */
static int open_trial(const struct pmu *pmu, int cpu)
{
    cpu_set_t allowed;
    bool pinned = sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) == 1;
    /* A thread that is free to move is taken to run on the wrong kind of core. */
    bool runs = (pmu->cpu == -1 || (pinned && sched_getcpu() == pmu->cpu)) &&
                (cpu == -1 || (pinned && sched_getcpu() == cpu));
    const struct perf_event_mmap_page page = {.data_head = runs && !pmu->silent};
    int fd = memfd_create("ring", MFD_CLOEXEC);

    return write(fd, &page, sizeof page) == sizeof page ? fd : -1;
}

static int open_timer(struct perf_event_attr event, const struct pmu *pmu, int pid, int cpu)
{
    event.type = PERF_TYPE_SOFTWARE;
    event.config = PERF_COUNT_SW_CPU_CLOCK;
    event.precise_ip = 0;
    int fd = (int)REAL(syscall)(SYS_perf_event_open, &event, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    if (fd >= 0 && fd < MOST_DESCRIPTORS) {
        events[fd].open = true;
        events[fd].cpu = cpu;
        events[fd].counters = pmu->counters;
        events[fd].period = event.sample_period;
    }
    return fd;
}

static int open_hardware(struct perf_event_attr event, int pid, int cpu)
{
    struct pmu pmu;
    int code = event.freq && (long)event.sample_freq > read_number(".", "max_sample_rate", 100000)
                   ? EINVAL
               : read_number(".", "refuse", -1) >= 0 ? EMFILE
                                                     : choose_pmu(&event, pid, cpu, &pmu);

    if (code) {
        errno = code;
        return -1;
    }
    log_line("%s %s cpu=%d config=%#llx precise=%d %s=%llu\n", pid ? "open" : "try", pmu.name, cpu,
             event.config, event.precise_ip, event.freq ? "rate" : "period", event.sample_period);
    return pid ? open_timer(event, &pmu, pid, cpu) : open_trial(&pmu, cpu);
}

static int open_side_band(struct perf_event_attr event, int pid, int cpu)
{
    static bool asked;

    if (pid)
        log_line("mappings build_id=%d\n", event.build_id);
    asked |= event.build_id;
    event.build_id |= !pid && asked && read_number(".", "leaks", -1) >= 0;
    return (int)REAL(syscall)(SYS_perf_event_open, &event, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

long syscall(long number, ...)
{
    va_list list;
    long words[6];

    va_start(list, number);
    for (size_t i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    const struct perf_event_attr *event = (const void *)words[0];

    if (number == SYS_perf_event_open && event->mmap2)
        return open_side_band(*event, (int)words[1], (int)words[2]);
    if (number == SYS_perf_event_open && event->type != PERF_TYPE_SOFTWARE &&
        event->type != PERF_TYPE_TRACEPOINT)
        return open_hardware(*event, (int)words[1], (int)words[2]);
    return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static bool is_event(int fd)
{
    return fd >= 0 && fd < MOST_DESCRIPTORS && events[fd].open;
}

/* Events that outnumber the counters take turns: each runs for its share of the time. */
ssize_t read(int fd, void *buffer, size_t size)
{
    ssize_t got = REAL(read)(fd, buffer, size);
    __u64 *values = buffer; /* count, time enabled, time running */
    long rivals = 0;

    if (!is_event(fd) || got < (ssize_t)(3 * sizeof *values))
        return got;
    for (int other = 0; other < MOST_DESCRIPTORS; other++)
        rivals += events[other].open && events[other].cpu == events[fd].cpu;
    if (rivals > events[fd].counters)
        values[2] = values[1] * (__u64)events[fd].counters / (__u64)rivals;
    return got;
}

int close(int fd)
{
    if (is_event(fd)) {
        events[fd].open = false;
        log_line("close cpu=%d %llu\n", events[fd].cpu, events[fd].period);
    }
    return REAL(close)(fd);
}

int clock_getres(clockid_t clock __attribute__((unused)), struct timespec *step)
{
    *step = (struct timespec){.tv_nsec = read_number(".", "tick", 1)};
    return 0;
}

static int open_redirected(const char *path, int flags, mode_t mode)
{
    char moved[4096];

    if (strncmp(path, DEVICES, strlen(DEVICES)) == 0)
        snprintf(moved, sizeof moved, "%s%s", root(), path + strlen(DEVICES));
    else if (strcmp(path, MAX_SAMPLE_RATE) == 0 && read_number(".", "max_sample_rate", 0))
        snprintf(moved, sizeof moved, "%s/max_sample_rate", root());
    else
        return openat(AT_FDCWD, path, flags, mode);
    return openat(AT_FDCWD, moved, flags, mode);
}

int open(const char *path, int flags, ...)
{
    va_list list;

    va_start(list, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(list, mode_t) : 0;

    va_end(list);
    return open_redirected(path, flags, mode);
}
