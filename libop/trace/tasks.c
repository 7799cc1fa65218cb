#include "trace/tasks.h"

#include <glob.h>
#include <sched.h>

#include "base/file.h"
#include "base/text.h"

enum {
    PF_KTHREAD = 0x00200000, /* include/linux/sched.h */
    FLAGS_FIELD = 7,         /* of /proc/PID/stat, counted from the end of the name */
    CPU_FIELD = 37,
    KTHREADD = 2,        /* the parent of every other kernel thread */
    MOST_TIDS = 1 << 22, /* PID_MAX_LIMIT */
    TRIES = 10,
    MICROSECONDS_A_TRY = 2000
};

static unsigned long stat_field(uint32_t tid, int number)
{
    KP_AUTO_FREE char *status = kp_file_text("/proc/%u/stat", tid);
    const char *field = status ? strrchr(status, ')') : NULL;

    for (int i = 0; field && i < number; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    return strtoul(field, NULL, 10);
}

static bool is_kernel_thread(uint32_t tid)
{
    return stat_field(tid, FLAGS_FIELD) & PF_KTHREAD;
}

static void set_kind(struct kp_kernel_threads *threads, uint32_t tid, bool kernel_thread)
{
    if (tid >= MOST_TIDS || kp_kernel_threads_have(threads, tid) == kernel_thread)
        return;
    while (threads->bits.count <= tid / 64)
        kp_vec_add(&threads->bits);
    threads->bits.at[tid / 64] ^= UINT64_C(1) << tid % 64;
}

void kp_kernel_threads_read(struct kp_kernel_threads *threads)
{
    glob_t tasks;

    if (glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &tasks) != 0)
        return;
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        uint32_t tid = (uint32_t)strtoul(kp_basename(tasks.gl_pathv[i]), NULL, 10);

        set_kind(threads, tid, is_kernel_thread(tid));
    }
    globfree(&tasks);
}

void kp_kernel_threads_follow_fork(struct kp_kernel_threads *threads, uint32_t parent,
                                   uint32_t child)
{
    set_kind(threads, child, parent == KTHREADD);
}

/* Each line is like "[<0>] dp_thread+0x2c/0x90 [dpNic]". False if there is none. */
static bool add_stack(struct kp_names *functions, const char *task)
{
    KP_AUTO_FREE char *stack = kp_file_text("%s/stack", task);
    bool any = stack && *stack;

    for (char *rest = stack, *line; any && (line = kp_next_line(&rest));) {
        const char *name = strchr(line, ' '), *module = strstr(line, " [");

        if (!module)
            continue;
        KP_AUTO_FREE char *function =
            kp_format("%.*s [%.*s]", (int)strcspn(name + 1, "+."), name + 1,
                      (int)strcspn(module + 2, " ]"), module + 2);

        kp_names_add(functions, function);
    }
    return any;
}

/*
 * ORC does not unwind a task that is on another CPU (__unwind_start() in
 * arch/x86/kernel/unwind_orc.c), so this takes its CPU. A real-time thread might never give it up.
 */
static bool add_running_stack(struct kp_names *functions, const char *task, uint32_t tid)
{
    cpu_set_t allowed, its;

    CPU_ZERO(&its);
    CPU_SET(stat_field(tid, CPU_FIELD), &its);
    if (sched_getscheduler((pid_t)tid) != SCHED_OTHER ||
        sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
        sched_setaffinity(0, sizeof its, &its) != 0)
        return false;
    bool added = add_stack(functions, task);

    sched_setaffinity(0, sizeof allowed, &allowed);
    return added;
}

static bool add_task(struct kp_names *functions, const char *task)
{
    uint32_t tid = (uint32_t)strtoul(kp_basename(task), NULL, 10);

    for (int i = 0; i < TRIES; i++, usleep(MICROSECONDS_A_TRY))
        if (add_stack(functions, task) || !is_kernel_thread(tid) ||
            add_running_stack(functions, task, tid))
            return true;
    return false;
}

bool kp_tasks_list_open_functions(struct kp_names *functions)
{
    glob_t tasks;
    bool complete = glob("/proc/[0-9]*/task/[0-9]*", GLOB_NOSORT, NULL, &tasks) == 0;

    for (size_t i = 0; complete && i < tasks.gl_pathc; i++)
        complete = add_task(functions, tasks.gl_pathv[i]);
    globfree(&tasks);
    return complete;
}
