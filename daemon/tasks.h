/* Threads, and the executable mappings of their processes, kept in step with the record stream. */
#ifndef KP_DAEMON_TASKS_H
#define KP_DAEMON_TASKS_H

#include "records.h"
#include "store/block.h"

/* A mapped file, shared by the processes that inherit the mapping. */
struct binary {
    unsigned references;
    struct kp_image image;
    struct kp_region region; /* its image is NULL until the first sample has it identified */
    uint64_t inode, mapped_at;
};

struct mapping {
    uint64_t start, end, offset;
    struct binary *binary;
};

/* A forked process shares its parent's until one of them maps something. */
struct layout {
    unsigned references;
    KP_VEC(struct mapping) mappings;
};

struct process {
    unsigned references;
    uint32_t tgid;
    int64_t group; /* see process_group() */
    bool group_asked;
    char program[64];
    struct layout *layout;
};

struct thread {
    struct kp_task task;
    struct process *process; /* NULL in a free slot */
    uint64_t exited_at;
};

struct tasks {
    bool follows_groups; /* set by the owner, if it will call process_group() */
    KP_VEC(struct thread) threads;
    KP_VEC(uint32_t) free_slots;
    struct kp_index index;
    KP_VEC(struct binary *) retired; /* unmapped, but frames may still point to them */
};

/* The thread, which is made up with no name and no mappings if it is unknown. */
struct thread *tasks_get(struct tasks *tasks, uint32_t tgid, uint32_t tid);
void tasks_apply_change(struct tasks *tasks, const struct task_record *record);
void tasks_apply_mapping(struct tasks *tasks, const struct mapping_record *record);
const struct mapping *process_mapping_at(const struct process *process, uint64_t address);
/* Its process group; if it has gone already, the one that it was born into; or -1. */
int64_t process_group(struct process *process);
/* Reads one process from /proc, or all of them if `tgid` is 0. */
void tasks_scan(struct tasks *tasks, uint32_t tgid);
/* Forgets the threads that exited before `time`, and frees retired binaries. */
void tasks_prune(struct tasks *tasks, uint64_t time);
void tasks_forget_all(struct tasks *tasks);
void tasks_release(struct tasks *tasks);

#endif
