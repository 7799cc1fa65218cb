#include "event/pmu.h"

#include <assert.h>
#include <sys/syscall.h>

#include "base/dir.h"
#include "event/cpu.h"

/*
 * RISC-V's arch_stack_walk_user() does not disable page faults (Linux 6.12). Outside an interrupt,
 * a fault then sleeps under whatever lock is held, and in a switch of tasks that hangs the machine.
 */
static bool may_unwind_programs(const struct perf_event_attr *attributes __attribute__((unused)))
{
#ifdef __riscv
    if (attributes->type == PERF_TYPE_SOFTWARE)
        return attributes->config == PERF_COUNT_SW_CPU_CLOCK ||
               attributes->config == PERF_COUNT_SW_TASK_CLOCK;
    return attributes->type != PERF_TYPE_TRACEPOINT;
#else
    return true;
#endif
}

int kp_perf_event_open(struct perf_event_attr *attributes, int pid, int cpu)
{
    if (!may_unwind_programs(attributes))
        attributes->exclude_callchain_user = 1;
    return (int)syscall(SYS_perf_event_open, attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void add_pmu(const char *directory, const char *name, struct kp_pmus *pmus)
{
    KP_AUTO_FREE char *cpus = kp_file_text("%s/%s/cpus", directory, name),
                      *type = kp_file_text("%s/%s/type", directory, name),
                      *precision = kp_file_text("%s/%s/caps/max_precise", directory, name);

    pmus->knows_precision |= precision || kp_equal(name, "ibs_op");
    if (!cpus || !*cpus || !type)
        return;
    struct kp_pmu *pmu = kp_vec_add(pmus);

    pmu->type = (uint32_t)strtoul(type, NULL, 10);
    kp_copy_string(pmu->name, sizeof pmu->name, name);
    kp_copy_string(pmu->cpus, sizeof pmu->cpus, cpus);
}

void kp_pmus_read(const char *directory, struct kp_pmus *pmus)
{
    KP_AUTO_FD int dir = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    KP_AUTO_STRINGS struct kp_strings names = {0};

    pmus->count = 0;
    kp_dir_list(dir, ".", &names);
    KP_EACH(name, &names)
        add_pmu(directory, *name, pmus);
}

const struct kp_pmu *kp_pmus_find(const struct kp_pmus *pmus, unsigned cpu)
{
    KP_EACH(pmu, pmus)
        if (kp_cpu_list_has(pmu->cpus, cpu))
            return pmu;
    return NULL;
}

/* Only arm64 can have NMIs for them, and only when asked to: arch/arm64/kernel/cpufeature.c */
bool kp_pmus_wait_for_irqs(const struct kp_pmus *pmus)
{
    static const char option[] = "irqchip.gicv3_pseudo_nmi=";
    KP_AUTO_FREE char *options = kp_file_text("/proc/cmdline");
    const char *given = options ? strstr(options, option) : NULL;

    if (given && (strpbrk(given + strlen(option), "1yYtT") == given + strlen(option) ||
                  kp_starts_with(given + strlen(option), "on")))
        return false;
    KP_EACH(pmu, pmus)
        if (kp_starts_with(pmu->name, "arm") || kp_starts_with(pmu->name, "apple_"))
            return true;
    return false;
}

void kp_event_attributes(const struct kp_event *event, struct perf_event_attr *attributes)
{
    const struct kp_event_info *info = &event->info;

    assert(event->precise <= 3);
    *attributes = (struct perf_event_attr){
        .size = sizeof *attributes,
        .type = event->type,
        .config = event->config,
        .config1 = event->config1,
        .config2 = event->config2,
        .sample_period = info->period ? info->period : info->rate,
        .freq = !info->period,
        .exclude_kernel = !(info->flags & KP_EVENT_KERNEL),
        .exclude_user = !(info->flags & KP_EVENT_USER),
        .exclude_hv = !(info->flags & KP_EVENT_KERNEL),
        .exclude_guest = event->precise > 0,
        .precise_ip = event->precise & 3,
    };
}

static bool is_refusal(int fd)
{
    return fd < 0 && (errno == EINVAL || errno == EOPNOTSUPP);
}

/*
 * Apple's cores cannot count in a guest, and want to be told so (m1_pmu_set_event_filter()). Where
 * neither way works, guests are not excluded, as the next try must be one with no exclusion at all.
 */
static int open_with_or_without_guests(struct perf_event_attr *attributes, int pid, int cpu)
{
    int fd = kp_perf_event_open(attributes, pid, cpu);

    if (!is_refusal(fd))
        return fd;
    attributes->exclude_guest = !attributes->exclude_guest;
    fd = kp_perf_event_open(attributes, pid, cpu);
    if (fd < 0)
        attributes->exclude_guest = 0;
    return fd;
}

/*
 * AMD's IBS, to which precise events are passed, takes no exclude_* flag at all, and nor do ARM
 * cores that cannot tell modes apart (PERF_PMU_CAP_NO_EXCLUDE, in perf_try_init_event()).
 */
static int open_with_fewer_exclusions(struct perf_event_attr *attributes, int pid, int cpu)
{
    int fd = open_with_or_without_guests(attributes, pid, cpu);

    if (is_refusal(fd) && (attributes->exclude_kernel || attributes->exclude_user)) {
        int reason = errno;

        attributes->exclude_kernel = attributes->exclude_user = attributes->exclude_hv = 0;
        fd = kp_perf_event_open(attributes, pid, cpu);
        errno = reason; /* and not that a user may not sample the kernel */
    }
    return fd;
}

/* Intel's architectural events, which are the same on all cores (SDM volume 3, chapter 20). */
static bool is_architectural(uint64_t code)
{
    return code == 0x003c || code == 0x013c || code == 0x00c0 || code == 0x4f2e || code == 0x412e ||
           code == 0x00c4 || code == 0x00c5;
}

static bool has_type(const struct kp_pmus *pmus, uint32_t type)
{
    KP_EACH(pmu, pmus)
        if (pmu->type == type)
            return true;
    return false;
}

/*
 * Whether the event's own code is meant for this PMU. On a hybrid Intel CPU, PERF_TYPE_RAW is the
 * P-cores' type (init_hw_perf_events()); on ARM it is no PMU's own, and the codes are shared.
 */
static bool is_meant_for(const struct kp_event *event, const struct kp_pmus *pmus,
                         const struct kp_pmu *pmu)
{
    if (*event->pmu)
        return pmu && kp_same_word(event->pmu, pmu->name);
    return !pmu || pmu->type == event->type || !has_type(pmus, event->type) ||
           (event->type == PERF_TYPE_RAW && is_architectural(event->config));
}

static bool encode_for(const struct kp_event *event, const struct kp_pmus *pmus,
                       const struct kp_pmu *pmu, struct perf_event_attr *attributes)
{
    for (size_t i = 0; pmu && i < KP_COUNT(event->on_other_cores); i++) {
        const struct kp_event_encoding *other = &event->on_other_cores[i];

        if (other->type != pmu->type)
            continue;
        attributes->type = other->type;
        attributes->config = other->config;
        attributes->config1 = other->config1;
        attributes->config2 = other->config2;
        return true;
    }
    if (pmu && event->type == PERF_TYPE_RAW)
        attributes->type = pmu->type;
    return is_meant_for(event, pmus, pmu);
}

/*
 * A generic event names its PMU in the upper half of its config. ARM's PMUs take that only from
 * Linux 6.6 (PERF_PMU_CAP_EXTENDED_HW_TYPE); without it, the kernel picks the PMU of the CPU.
 */
static int open_generic(const struct kp_pmu *pmu, struct perf_event_attr *attributes, int pid,
                        int cpu)
{
    struct perf_event_attr extended = *attributes;

    extended.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
    int fd = open_with_fewer_exclusions(&extended, pid, cpu);

    if (fd < 0 && (errno == ENOENT || is_refusal(fd)))
        return open_with_fewer_exclusions(attributes, pid, cpu);
    *attributes = extended;
    return fd;
}

int kp_event_open(const struct kp_event *event, const struct kp_pmus *pmus,
                  struct perf_event_attr *attributes, int pid, unsigned cpu)
{
    const struct kp_pmu *pmu = kp_pmus_find(pmus, cpu);

    if (!kp_event_is_hardware(event))
        return kp_perf_event_open(attributes, pid, (int)cpu);
    if (pmus->count > 1 && pmu &&
        (event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE))
        return open_generic(pmu, attributes, pid, (int)cpu);
    if (encode_for(event, pmus, pmu, attributes))
        return open_with_fewer_exclusions(attributes, pid, (int)cpu);
    errno = ENOENT;
    return -1;
}

bool kp_event_drop_false_precision(struct kp_event *event, const struct kp_pmus *pmus)
{
    if (!event->precise || (kp_event_is_hardware(event) && pmus->knows_precision))
        return false;
    event->precise = 0;
    event->info.flags &= ~(uint32_t)KP_EVENT_PRECISE;
    return true;
}

uint64_t kp_highest_sample_rate(void)
{
    return (uint64_t)kp_file_number("/proc/sys/kernel/perf_event_max_sample_rate", INT32_MAX);
}

/* The first user namespace maps all ids to themselves (user_namespaces(7)). */
static bool is_in_user_namespace(void)
{
    KP_AUTO_FREE char *map = kp_file_text("/proc/self/uid_map");

    return map && !strstr(map, "4294967295");
}

static const char *way_to_permission(void)
{
    if (is_in_user_namespace())
        return "root in a user namespace has none, so run it outside the container";
    if (geteuid())
        return "run it as root, with sudo";
    return "a container needs CAP_SYS_ADMIN, and no seccomp filter on perf_event_open";
}

struct kp_error *kp_event_open_error(const struct kp_event *event, int code)
{
    const char *name = event->info.name;
    uint64_t most = kp_highest_sample_rate();

    /* As with irq_work_exit, which each sample would cause anew (TRACE_EVENT_PERF_PERM). */
    if (code == EPERM && event->type == PERF_TYPE_TRACEPOINT && !geteuid() &&
        !is_in_user_namespace())
        return kp_error_new("the kernel does not allow sampling %s; choose another tracepoint",
                            name);
    if (code == EACCES || code == EPERM)
        return kp_error_new("no permission to sample (kernel.perf_event_paranoid is %lld); %s",
                            kp_file_number("/proc/sys/kernel/perf_event_paranoid", 2),
                            way_to_permission());
    if (code == ENOSYS)
        return kp_error_new(
            "this kernel has no perf events; use one built with CONFIG_PERF_EVENTS");
    if (code == EINVAL && !event->info.period && event->info.rate > most)
        return kp_error_new(
            "the rate of %s is above kernel.perf_event_max_sample_rate; use %juhz or less", name,
            (uintmax_t)most);
    if (code == ENOENT || code == EOPNOTSUPP || code == ENODEV || code == EINVAL)
        return kp_error_new("this machine cannot sample %s%s; kp_events lists what works here",
                            name, event->precise ? " precisely (:p)" : "");
    return kp_error_advise(kp_error_os(code, "cannot open the event %s", name),
                           "kp_doctor may tell why");
}
