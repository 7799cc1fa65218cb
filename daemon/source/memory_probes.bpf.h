/*
 * Probes that miss nothing when an interrupt stops them.
 *
 * The kernel does not run a program on a CPU that is in that program already: see
 * __bpf_trace_run(). A softirq on top of one kfree() would lose a whole poll's frees, each of which
 * would look like a leak. So each probe is two programs, of which the lead runs first and leaves a
 * stamp. The other finds the stamp and returns, or finds none and stands in. An event is lost only
 * while both are stopped, and the daemon counts that as the lead's misses less those stand-ins.
 *
 *     AT_TRACEPOINT(free, kfree, release(context, context[1], context[0]))
 *
 * The second program costs 200 instructions. The ONCE_ probes do without it, as they fire for
 * every packet and seldom in two contexts at once. Unmapping does, in a handler on top of a poll.
 *
 * Preemption can take a stamp away, so a stand-in must do no harm if it repeats the lead's work.
 */
#ifndef KP_DAEMON_SOURCE_MEMORY_PROBES_BPF_H
#define KP_DAEMON_SOURCE_MEMORY_PROBES_BPF_H

#include "daemon/source/memory_lots.bpf.h"

#define MOST_PROBES 64
#define STACK_SIZE 16384

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct task_struct {
    void *stack;
};
#pragma clang attribute pop

/* The contexts of the latest events on the task's stack, and on the interrupts'. */
struct stamps {
    __u64 in_task, in_interrupt;
};

struct cpu_state {
    struct stamps stamps[MOST_PROBES];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_state);
} cpu_states SEC(".maps");

static __always_inline bool is_on_task_stack(__u64 address)
{
    return address - address_of(bpf_get_current_task_btf()->stack) < STACK_SIZE;
}

static __always_inline void leave_stamp(void *context, int probe)
{
    struct cpu_state *cpu = element(&cpu_states, 0);
    __u64 stamp = address_of(context);

    if (!cpu)
        return;
    if (is_on_task_stack(stamp))
        cpu->stamps[probe] = (struct stamps){.in_task = stamp};
    else
        cpu->stamps[probe].in_interrupt = stamp;
}

static __always_inline bool take_stamp(void *context, int probe)
{
    struct cpu_state *cpu = element(&cpu_states, 0);
    __u64 stamp = address_of(context);

    if (!cpu)
        return true;
    struct stamps *stamps = &cpu->stamps[probe];
    bool found = stamps->in_interrupt == stamp;

    stamps->in_interrupt = 0;
    if (stamps->in_task != stamp)
        return found;
    stamps->in_task = 0;
    return true;
}

/* The daemon tells the programs apart by the beginnings of their names. */
#define LOSS_OF_take TRACED_LOST_RECORDS
#define LOSS_OF_free TRACED_LOST_FREES

#define LEAD(section, what, name, probe, work)                                                     \
    SEC(section #name)                                                                             \
    int what##_##name(__u64 *context)                                                              \
    {                                                                                              \
        __attribute__((unused)) const bool may_repeat = false;                                     \
        work;                                                                                      \
        leave_stamp(context, probe);                                                               \
        return 0;                                                                                  \
    }
#define STAND_IN(section, what, name, probe, work)                                                 \
    SEC(section #name)                                                                             \
    int also_##name(__u64 *context)                                                                \
    {                                                                                              \
        __attribute__((unused)) const bool may_repeat = true;                                      \
        if (take_stamp(context, probe))                                                            \
            return 0;                                                                              \
        __sync_fetch_and_add(&memory.stood_in[LOSS_OF_##what], 1);                                 \
        work;                                                                                      \
        return 0;                                                                                  \
    }

/*
 * Programs are attached in the order of the source. A tracepoint runs them in that order, and a
 * trampoline runs the latest first: see __bpf_trampoline_link_prog().
 */
#define BOTH(first, second, section, what, name, work)                                             \
    enum {                                                                                         \
        probe_##name = __COUNTER__                                                                 \
    };                                                                                             \
    _Static_assert(probe_##name < MOST_PROBES, "raise MOST_PROBES");                               \
    first(section, what, name, probe_##name, work) second(section, what, name, probe_##name, work)
#define AT_TRACEPOINT(what, name, work) BOTH(LEAD, STAND_IN, "raw_tp/", what, name, work)
#define AT_ENTRY(what, name, work) BOTH(STAND_IN, LEAD, "fentry/", what, name, work)
#define AT_RETURN(what, name, work) BOTH(STAND_IN, LEAD, "fexit/", what, name, work)

#define ONCE(section, what, name, work)                                                            \
    SEC(section #name)                                                                             \
    int what##_##name(__u64 *context)                                                              \
    {                                                                                              \
        __attribute__((unused)) const bool may_repeat = false;                                     \
        work;                                                                                      \
        return 0;                                                                                  \
    }
#define ONCE_AT_TRACEPOINT(what, name, work) ONCE("raw_tp/", what, name, work)
#define ONCE_AT_ENTRY(what, name, work) ONCE("fentry/", what, name, work)
#define ONCE_AT_RETURN(what, name, work) ONCE("fexit/", what, name, work)

/* Of a function, as a plain number. The verifier inlines these helpers. */
static __always_inline __u64 argument(void *context, __u32 number)
{
    __u64 value = 0;

    bpf_get_func_arg(context, number, &value);
    return value;
}

#define ARGUMENT(number) argument(context, number)

static __always_inline __u64 result(void *context)
{
    __u64 value = 0;

    bpf_get_func_ret(context, &value);
    return value;
}

/*
 * The probed function's return address, or 0. x86's trampoline has, behind the arguments: the
 * result if it is an fexit's, a frame pointer, an address in the function's entry unless that has
 * jumped here (as in Linux 7), and then this. See __arch_prepare_bpf_trampoline().
 */
static __always_inline __u64 caller_of(void *context, bool at_return)
{
    __u64 at = address_of(context) + (bpf_get_func_arg_cnt(context) + at_return + 1) * sizeof at;

    if (!memory_setup.is_x86)
        return 0;
    __u64 first = word_at(at);

    return first - bpf_get_func_ip(context) <= 16 ? word_at(at + sizeof at) : first;
}

/* For the `work` of a probe. */
#define TRACEPOINT(its_family, call_site)                                                          \
    (&(struct probe){.context = context,                                                           \
                     .family = (its_family),                                                       \
                     .caller = (call_site),                                                        \
                     .may_repeat = may_repeat})
#define RETURN(its_family)                                                                         \
    (&(struct probe){.context = context,                                                           \
                     .family = (its_family),                                                       \
                     .caller = caller_of(context, true),                                           \
                     .function = bpf_get_func_ip(context),                                         \
                     .may_repeat = may_repeat})

#endif
