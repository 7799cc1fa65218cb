/*
 * How BPF programs follow a request, from the driver's getting it until its waiter runs again. A
 * class of request needs a program for each end:
 *
 *     begin_request(urb, &(struct request_span){.name = SPAN_URB, .owner = enqueue, ...});
 *     end_request(context, SPAN_URB, urb, (struct request_end){.failed = status != 0});
 *
 * The stack that ends a request is kept if the request was slow, and for a few others, which show
 * how requests usually end. What is slow starts at 4 ms, and doubles while a CPU has many.
 */
#ifndef KP_DAEMON_SOURCE_REQUESTS_BPF_H
#define KP_DAEMON_SOURCE_REQUESTS_BPF_H

#include "daemon/source/event_ring.bpf.h"
#include "daemon/source/request_span.h"
#include "daemon/source/span_stacks.bpf.h"

#define SLOW_REQUEST 4000000ULL
#define SLOW_REQUESTS_A_SECOND 256
#define BETWEEN_EXAMPLES 50000000
/* A task that is woken longer after a request's end was woken by something else. */
#define LONGEST_WAY_TO_WAKE 1000000
#define WAITER_PLACES 1024

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
typedef struct {
    int counter;
} atomic_t;

struct task_struct___waiter {
    int pid;
    unsigned in_iowait : 1;
};
#pragma clang attribute pop

struct request_end {
    __u64 caller;   /* for unwind() */
    __u64 complete; /* a block queue's function of that name */
    bool failed, crowded;
    bool has_no_ender; /* it ends where it began, or has ended before */
    bool is_reused;    /* its key will come again, so its entry stays */
};

struct request_cpu {
    __u64 next_example;
    __u64 second, slow_ones, doublings;
    __u32 call_epoch, call_distance; /* for find_call() in requests_block.bpf.h */
    /* For requests_network.bpf.h: the packet that a driver is being given. */
    __u64 packet, interface, queue, queued_bytes;
    __u32 interface_index, was_consumed, consumer;
    __u64 keepers[16]; /* see note_keeper() */
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1); /* the daemon sets it */
    __type(key, struct request_key);
    __type(value, struct request_span);
} open_requests SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct request_cpu);
} request_cpus SEC(".maps");

/* By thread. Every switch looks here, which a hash would make five times as costly. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, WAITER_PLACES);
    __type(key, __u32);
    __type(value, struct ended_request);
} waiters SEC(".maps");

static __always_inline struct request_cpu *request_cpu(void)
{
    __u32 zero = 0;

    return bpf_map_lookup_elem(&request_cpus, &zero);
}

/* The word at one of the offsets that the daemon has looked up. */
static __always_inline __u64 member(__u64 object, enum span_member which)
{
    return word_at(object + shared.layout[which]);
}

static __always_inline struct request_span *find_entry(enum span_name name, __u64 key)
{
    return bpf_map_lookup_elem(&open_requests, &(struct request_key){.key = key, .name = name});
}

static __always_inline struct request_span *find_request(enum span_name name, __u64 key)
{
    struct request_span *request = find_entry(name, key);

    return request && request->start ? request : NULL;
}

static __always_inline void forget_request(enum span_name name, __u64 key)
{
    bpf_map_delete_elem(&open_requests, &(struct request_key){.key = key, .name = name});
}

/*
 * The driver gets it now. Its `start` is 0 if it has not been queued before. `code` is the owner,
 * or else the driver's call that has begun it.
 */
static __always_inline int begin_request_at(__u64 key, struct request_span *request, __u64 code)
{
    struct request_cpu *cpu = request_cpu();
    __u64 now = bpf_ktime_get_ns();

    if (!cpu || !shared.attached)
        return 0;
    request->issued = now;
    request->tid = (__u32)bpf_get_current_pid_tgid();
    if (request->start - 1 >= now)
        request->start = now;
    if (now >= cpu->next_example) {
        cpu->next_example = now + BETWEEN_EXAMPLES;
        request->is_example = true;
    }
    ring_note(KP_ISSUE, now, key, code);
    struct request_span *entry = find_entry(request->name, key);

    /* It is still open, and was made at the same time. */
    request->is_requeued = entry && entry->start == request->start && request->start != now;
    if (request->is_requeued)
        request->tid = entry->tid;
    if (entry)
        *entry = *request;
    else if (bpf_map_update_elem(&open_requests,
                                 &(struct request_key){.key = key, .name = request->name}, request,
                                 BPF_ANY))
        __sync_fetch_and_add(&shared.lost[SPAN_BLOCK], 1);
    return 0;
}

static __always_inline int begin_request(__u64 key, struct request_span *request)
{
    return begin_request_at(key, request, request->owner);
}

static __always_inline bool is_slow(struct request_cpu *cpu, __u64 length, __u64 now)
{
    if (length < SLOW_REQUEST)
        return false;
    if (cpu->second != now >> 30) {
        if (cpu->second + 1 != now >> 30)
            cpu->doublings = 0;
        else if (cpu->doublings && cpu->slow_ones < SLOW_REQUESTS_A_SECOND / 4)
            cpu->doublings--;
        cpu->second = now >> 30;
        cpu->slow_ones = 0;
    }
    if (length < SLOW_REQUEST << cpu->doublings)
        return false;
    if (++cpu->slow_ones % SLOW_REQUESTS_A_SECOND == 0)
        cpu->doublings++;
    return true;
}

/* The first stack to have a hand in its end counts, unless most of its time comes after that. */
static __always_inline void note_ender(void *context, struct request_cpu *cpu,
                                       struct request_span *request, __u64 caller, __u64 now)
{
    __u64 length = now - request->issued;

    if (shared.paused || (request->ender && length < 2 * request->ender_after + SLOW_REQUEST / 2))
        return;
    if (!request->is_example && (request->may_idle || !is_slow(cpu, length, now)))
        return;
    request->ender = unwind(context, caller);
    request->ender_after = length;
}

static __always_inline enum kp_outcome outcome_of(const struct request_span *request,
                                                  const struct request_end *end)
{
    if (end->failed)
        return KP_OUTCOME_FAILED;
    if (request->is_requeued)
        return KP_OUTCOME_REQUEUED;
    return end->crowded ? KP_OUTCOME_EXHAUSTED : KP_OUTCOME_DONE;
}

static __noinline void tell_ring(void *context, struct request_span *request, __u64 key, __u64 now)
{
    if (request->is_told)
        return;
    request->is_told = true;
    if (request->may_idle) {
        ring_note(KP_COMPLETE, now, key, request->owner);
        return;
    }
    ring_end_request(context, &(struct ring_span){.class = {.owner = request->owner,
                                                            .device = request->device,
                                                            .operation = request->detail},
                                                  .key = key,
                                                  .start = request->start,
                                                  .end = now,
                                                  .is_seldom_slow = request->name == SPAN_STOPPED,
                                                  .name = (void *)request->device});
}

static __noinline void sum_request(struct cpu_state *cpu, const struct request_span *request,
                                   enum kp_outcome outcome, __u64 now)
{
    __u64 length = now - request->start;
    struct span_key key = {
        .owner = request->owner,
        .device = request->device,
        .class = {.irq = request->depth, .outcome = outcome, .bucket = kp_span_bucket(length)},
        .caller = request->caller,
        .ender = request->ender,
        .name = (__u8)request->name,
        .detail = (__u8)request->detail};

    add_to_key(&key, 1, length, request->issued - request->start, now);
    cpu->ended_request = (struct ended_request){.time = now, .tid = request->tid, .key = key};
}

static __always_inline void note_completion(struct completion_seen *seen,
                                            const struct request_span *request, __u64 complete,
                                            __u64 now)
{
    __u64 function = request->handed_by ? request->owner : complete;

    if (function != seen->function)
        seen->other_time = seen->time;
    seen->function = function;
    seen->handed_by = request->handed_by;
    seen->time = now;
}

static __always_inline int end_request(void *context, enum span_name name, __u64 key,
                                       struct request_end end)
{
    struct cpu_state *state = this_cpu();
    struct request_cpu *cpu = request_cpu();

    if (!state || !cpu)
        return 0;
    __u64 now = bpf_ktime_get_ns(), began = begin_probe(state, now);
    struct request_span *request = find_request(name, key);

    if (!request)
        return 0;
    if (name == SPAN_BLOCK)
        note_completion(&state->completion, request, end.complete, now);
    if (!end.has_no_ender)
        note_ender(context, cpu, request, end.caller, now);
    sum_request(state, request, outcome_of(request, &end), now);
    if (end.has_no_ender || name == SPAN_STOPPED)
        state->ended_request.time = 0;
    tell_ring(context, request, key, now);
    request->start = 0;
    if (!end.is_reused)
        forget_request(name, key);
    end_probe(state, began);
    return 0;
}

static __always_inline struct ended_request *awaited_by(const struct task_struct___waiter *task)
{
    __u32 tid = (__u32)task->pid, place = tid % WAITER_PLACES;
    struct ended_request *ended = bpf_map_lookup_elem(&waiters, &place);

    return ended && ended->time && ended->tid == tid ? ended : NULL;
}

/*
 * Where waits.bpf.c is loaded, this and the next are not attached: its programs jump to them.
 * The arguments: whether it preempts, the task that leaves, and the one that comes.
 */
SEC("tp_btf/sched_switch")
int kp_request_waiter_runs(const __u64 *context)
{
    struct ended_request *ended = awaited_by((void *)context[1]);

    /* It was woken before it had left its CPU. */
    if (ended)
        ended->time = 0;
    if (!(ended = awaited_by((void *)context[2])))
        return 0;
    struct span_key key = ended->key;
    __u64 now = bpf_ktime_get_ns();

    key.class = (struct kp_span_class){.outcome = KP_OUTCOME_WAITER_RAN};
    key.ender = 0;
    add_to_key(&key, 0, 0, now - ended->time, now);
    ended->time = 0;
    return 0;
}

static __always_inline void follow_waiter(struct ended_request *ended,
                                          struct task_struct___waiter *task)
{
    __u32 tid = (__u32)task->pid, place = tid % WAITER_PLACES;
    struct ended_request *waiter = bpf_map_lookup_elem(&waiters, &place);

    if (!waiter || (tid != ended->tid && !BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait)))
        return;
    *waiter = *ended;
    waiter->tid = tid;
    ended->time = 0;
}

/* A request's waiter is the next task that its CPU wakes, if that began it or waits for I/O. */
SEC("tp_btf/sched_waking")
int kp_request_wakes(const __u64 *context)
{
    struct cpu_state *cpu = this_cpu();

    if (!cpu || !cpu->ended_request.time)
        return 0;
    __u64 now = bpf_ktime_get_ns(), began = begin_probe(cpu, now);

    if (now - cpu->ended_request.time < LONGEST_WAY_TO_WAKE)
        follow_waiter(&cpu->ended_request, (void *)context[0]);
    else
        cpu->ended_request.time = 0;
    end_probe(cpu, began);
    return 0;
}

#endif
