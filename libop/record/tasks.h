/*
 * Threads, and the code that their processes have mapped, kept in step with the stream of records.
 * So the table shows the moment of the last record given, which is what a sample needs.
 * It belongs to the recorder's thread; in a round, shards read it.
 */
#ifndef KP_RECORD_TASKS_H
#define KP_RECORD_TASKS_H

#include "kernel/host.h"
#include "record/records.h"
#include "store/format/block.h"

/* A mapped file, shared by the processes that inherit the mapping. */
struct kp_mapped_file {
    unsigned references;
    struct kp_image image;
    struct kp_region region;    /* its image is NULL until programs.h has identified it */
    struct kp_region by_kernel; /* by the build id that the kernel told, if it did */
    bool identifying;           /* or done with */
    bool given_up_on;           /* a sample could not wait for its region */
    unsigned failed_lookups;
    bool generated; /* it is no ELF file, but memory that the process writes code to */
    uint64_t inode, mapped_at;
    uint64_t unmapped_at; /* once it has no references */
};

struct kp_mapping {
    uint64_t start, end, offset;
    struct kp_mapped_file *file;
};

/* A forked process shares its parent's until one of them maps something. */
struct kp_address_space {
    unsigned references;
    KP_VEC(struct kp_mapping) mappings; /* by start, and none overlap */
};

struct kp_process {
    unsigned references; /* its threads */
    uint32_t tgid;
    uint64_t born_at; /* its fork or exec, or 0 if that was not seen */
    bool complete;    /* no mapping is missing: its exec was seen, or /proc has been read */
    bool scan_asked;
    bool group_asked;
    int64_t group;
    char program[64];
    struct kp_address_space *space; /* never NULL */
};

struct kp_thread {
    struct kp_task task;
    struct kp_process *process;
    uint64_t exited_at;
    bool doubted; /* it may have changed its name, or ended, while records were lost */
};

KP_DEFINE_MAP_TYPE(kp_threads, struct kp_thread)

/* Set `host` and `follows_groups`; the rest starts zeroed. */
struct kp_tasks {
    const struct kp_host *host;
    bool follows_groups;                      /* kp_tasks_group() will be called */
    uint64_t now;                             /* of the latest record */
    struct kp_threads threads;                /* by tid */
    KP_VEC(struct kp_mapped_file *) unmapped; /* oldest first; frames may point to them */
};

/* The thread, or NULL. It moves when another is added or forgotten. */
struct kp_thread *kp_tasks_find(const struct kp_tasks *tasks, uint32_t tgid, uint32_t tid);
/* The same, but an unknown thread is made up, with no name and no mappings. */
struct kp_thread *kp_tasks_get(struct kp_tasks *tasks, uint32_t tgid, uint32_t tid);
void kp_tasks_apply_change(struct kp_tasks *tasks, const struct kp_task_record *record);
void kp_tasks_apply_mapping(struct kp_tasks *tasks, const struct kp_mapping_record *record);
/* Its process group; if it has gone already, the one that it was born into; or -1. */
int64_t kp_tasks_group(const struct kp_tasks *tasks, struct kp_process *process);
/* Gives up a reference. */
void kp_tasks_put_file(struct kp_tasks *tasks, struct kp_mapped_file *file);
/* Adds the ids of the identified builds that some process has mapped. */
void kp_tasks_list_builds(const struct kp_tasks *tasks, struct kp_names *ids);
/* Forgets the threads that exited, and frees the files that were unmapped, before `time`. */
void kp_tasks_prune(struct kp_tasks *tasks, uint64_t time);
/* After a loss of records: forgets all mappings, and doubts all threads. */
void kp_tasks_forget_mappings(struct kp_tasks *tasks);
/* After a scan of all processes: the threads that are still doubted have ended. */
void kp_tasks_end_doubted(struct kp_tasks *tasks);
void kp_tasks_release(struct kp_tasks *tasks);

/* The first mapping that overlaps start..end, or NULL. */
const struct kp_mapping *kp_process_mapping_in(const struct kp_process *process, uint64_t start,
                                               uint64_t end);
/* Reads a thread's name from /proc. It is empty if the thread has gone. */
void kp_task_read_name(const struct kp_host *host, struct kp_task *task);
/* The length of a path from /proc or perf without the " (deleted)" behind it. */
size_t kp_mapped_path_length(const char *path);

/* Whether it is one of kprof's that run beside a recording. */
bool kp_is_own_program(const char *name);

#endif
