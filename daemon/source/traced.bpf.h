/* What the BPF programs for waits and memory share. */
#ifndef KP_DAEMON_SOURCE_TRACED_BPF_H
#define KP_DAEMON_SOURCE_TRACED_BPF_H

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "daemon/source/traced.h"

#define MODULE_CALL_DEPTH 24
/* In a stack from bpf_get_stack(), one of the first two frames is the program's own. */
#define BEHIND_PROGRAM 2

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1); /* the daemon sets it */
} records SEC(".maps");

const volatile struct traced_setup setup;
struct traced_shared shared;

/* The built-in code that --driver names counts as a module's. */
static __always_inline bool is_in_kernel_text(__u64 address)
{
    __u64 offset = address - setup.text_start;

    return offset < setup.text_size && !kp_driver_ranges_hold(&setup.drivers, offset);
}

static __always_inline void count_loss(enum traced_loss loss, __u64 count)
{
    __sync_fetch_and_add(&shared.lost[loss], count);
}

static __always_inline bool ring_is_fuller_than(__u64 eighths)
{
    return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >
           bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 8 * eighths;
}

static __always_inline struct traced_origin origin_here(__u32 type)
{
    __u64 ids = bpf_get_current_pid_tgid();

    return (struct traced_origin){.time = bpf_ktime_get_ns(),
                                  .cpu = bpf_get_smp_processor_id(),
                                  .tgid = (__u32)(ids >> 32),
                                  .tid = (__u32)ids,
                                  .type = type};
}

/* The daemon looks once a second anyway, and waking it would cost a switch of tasks for each
 * record. */
static __always_inline __u64 wakeup_flag(void)
{
    return ring_is_fuller_than(1) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

/*
 * Reads the innermost call from a module into the kernel, in the frames from `first` on. The daemon
 * might find the module gone, or have no way to read code.
 */
static __always_inline void read_module_call(struct traced_call *call, const __u64 *frames,
                                             __u32 first, __u64 depth)
{
    call->address = 0;
    for (__u32 i = first; i < MODULE_CALL_DEPTH && i < depth; i++) {
        if (is_in_kernel_text(frames[i]) || !is_in_kernel_text(frames[i - 1]))
            continue;
        if (!bpf_probe_read_kernel(call->before, sizeof call->before,
                                   (void *)(frames[i] - sizeof call->before)))
            call->address = frames[i];
        return;
    }
}

/* From what bpf_get_stack() returns. */
static __always_inline __u32 depth_of(long size)
{
    return size > 0 ? (__u32)size / sizeof(__u64) : 0;
}

#endif
