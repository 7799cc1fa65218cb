/* What the BPF programs for waits and memory send, as both they and the daemon see it. */
#ifndef KP_DAEMON_SOURCE_TRACED_H
#define KP_DAEMON_SOURCE_TRACED_H

#include "libop/image/driver_ranges.h"

#define TRACED_KERNEL_DEPTH 96
#define TRACED_USER_DEPTH 48
#define TRACED_WAKER_DEPTH 48
#define TRACED_TOP_WORDS 16

/* What the daemon tells a program before it loads it. */
struct traced_setup {
    __u64 text_start, text_size; /* of the kernel itself */
    struct kp_driver_ranges drivers;
    __u64 page_size;
};

/* A program with one type of record has only the first. */
enum traced_loss {
    TRACED_LOST_RECORDS,
    TRACED_LOST_FREES,
    TRACED_LOSSES
};

/* The memory that a program and the daemon share while it runs. */
struct traced_shared {
    __u64 paused_since;        /* the daemon sets it; 0 while it records */
    __u64 lost[TRACED_LOSSES]; /* the program adds to them */
};

/* Every record starts with this. */
struct traced_origin {
    __u64 time;
    __u32 cpu, tgid, tid;
    __u32 type; /* each program has its own */
};

struct traced_user_stack {
    __u32 depth;
    __u32 cut; /* only the address of the entry into the kernel is known */
    __u64 at[TRACED_USER_DEPTH];
};

/* As kp_call_chain's `user_top`. */
struct traced_user_top {
    __u64 words, at[TRACED_TOP_WORDS];
};

/* As struct kp_known_call. */
struct traced_call {
    __u64 address;
    __u8 before[16];
};

struct traced_stack {
    __u64 depth, at[TRACED_KERNEL_DEPTH];
    struct traced_call call;
    struct traced_user_stack user;
};

struct traced_waker {
    __u64 depth, at[TRACED_WAKER_DEPTH];
    struct traced_call call;
    __u64 tid, work, last_work, handler; /* as struct kp_waker_facts */
    __u64 completion, handed_by;         /* as struct completion_seen */
};

/* In the order of kp_task_state. */
enum traced_state {
    TRACED_PREEMPTED,
    TRACED_INTERRUPTIBLE,
    TRACED_UNINTERRUPTIBLE,
    TRACED_IDLE
};

/* The fields are those of kp_wait_record. Its type is an enum traced_state. */
struct traced_wait {
    struct traced_origin origin;
    __u64 began, from, woken_at, count, sampled_at, threshold;
    __u64 for_io, lock, work;
    __u8 code_before[16];
    struct traced_stack stack;
    struct traced_user_top top;
    struct traced_waker waker;
};

#endif
