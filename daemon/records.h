/*
 * What the kernel tells, as plain records. All that comes after decoding takes these, so a test
 * can replay a stream with no kernel. Times are CLOCK_MONOTONIC; pointers are borrowed.
 */
#ifndef KP_DAEMON_RECORDS_H
#define KP_DAEMON_RECORDS_H

#include "event/event.h"
#include "image/image.h"

struct sample_record {
    uint64_t time, period, ip;
    uint32_t cpu, tgid, tid;
    bool in_user, in_guest;
    const uint64_t *chain; /* as perf gives it, with its context markers */
    size_t depth;
    const struct kp_event_info *event;
};

struct mapping_record {
    uint64_t time, start, end, offset;
    uint64_t inode; /* given when the build id is not */
    uint32_t tgid, tid;
    struct kp_build_id id;
    const char *path;
};

struct task_record {
    enum {
        TASK_FORKED,
        TASK_RENAMED,
        TASK_EXECUTED,
        TASK_EXITED
    } change;
    uint64_t time;
    uint32_t tgid, tid, parent_tgid, parent_tid;
    const char *comm;
};

/* Code that the kernel generates: a BPF program, a trampoline or a page of probes. */
struct generated_record {
    uint64_t time, start, size;
    bool bpf, removed;
    const char *name;
};

#endif
