#include "daemon/source/switch_table.h"

#include "record/waits.h"

KP_DEFINE_MAP_FUNCTIONS_BY(switched_tasks, struct switched_task, tid)

static struct switched_task *get_task(struct switch_table *table, uint32_t tid)
{
    return switched_tasks_get(&table->tasks, &(struct switched_task){.tid = tid});
}

/* All parts lie in one allocation, that of `kernel`. */
static struct kp_call_chain copy_chain(const struct kp_call_chain *chain)
{
    uint64_t *words =
        KP_NEW_ARRAY(uint64_t, chain->kernel_depth + chain->user_depth + chain->user_top_words);
    struct kp_call_chain copy = *chain;

    for (size_t i = 0; i < chain->kernel_depth; i++)
        words[i] = chain->kernel[i];
    for (size_t i = 0; i < chain->user_depth; i++)
        words[chain->kernel_depth + i] = chain->user[i];
    for (size_t i = 0; i < chain->user_top_words; i++)
        words[chain->kernel_depth + chain->user_depth + i] = chain->user_top[i];
    copy.kernel = words;
    copy.user = words + chain->kernel_depth;
    copy.user_top = copy.user + chain->user_depth;
    return copy;
}

static void clear_wait(struct switched_task *task)
{
    free((void *)task->wait.chain.kernel);
    free((void *)task->wait.waker.kernel);
    task->wait = (struct kp_wait_record){0};
}

void switch_table_leave(struct switch_table *table, const struct kp_origin *origin,
                        const struct kp_call_chain *chain)
{
    /* The idle task never waits, and perf gives one that has been reaped the number -1. */
    if (!origin->tid || origin->tid == UINT32_MAX)
        return;
    struct switched_task *task = get_task(table, origin->tid);

    if (task->exited)
        return;
    struct kp_wait_record *wait = &task->wait;

    /* A wake-up that came just before stands, unless another follows. */
    if (wait->began)
        clear_wait(task);
    wait->origin = *origin;
    wait->chain = copy_chain(chain);
    wait->state = KP_TASK_ASLEEP; /* perf does not tell how a task sleeps */
    wait->began = wait->from = origin->time;
    wait->count = 1;
}

void switch_table_preempt(struct switch_table *table, uint32_t tid)
{
    struct kp_wait_record *wait = &get_task(table, tid)->wait;

    wait->state = KP_TASK_PREEMPTED;
    wait->woken_at = wait->began;
    wait->waker.kernel_depth = 0;
}

void switch_table_wake(struct switch_table *table, uint32_t tid, const struct kp_origin *origin,
                       const struct kp_call_chain *waker)
{
    struct kp_wait_record *wait = &get_task(table, tid)->wait;

    if (wait->began ? wait->woken_at >= wait->began : tid == origin->tid)
        return;
    free((void *)wait->waker.kernel);
    wait->woken_at = origin->time;
    wait->woken_by.tid = origin->tid;
    wait->waker = copy_chain(waker);
}

static void send_wait(const struct switch_table *table, struct kp_wait_record *wait, uint64_t time)
{
    if (!wait->began || time <= wait->from)
        return;
    wait->origin.time = time;
    kp_waits_add(kp_recorder_aggregate(table->recorder, KP_STACK_WAITS), wait);
    wait->from = time;
    wait->count = 0;
}

void switch_table_return(struct switch_table *table, uint32_t tid, uint64_t time)
{
    struct switched_task *task = get_task(table, tid);

    send_wait(table, &task->wait, time);
    clear_wait(task);
}

void switch_table_set_exited(struct switch_table *table, uint32_t tid, bool exited)
{
    struct switched_task *task = get_task(table, tid);

    task->exited = exited;
    task->swept = false;
    clear_wait(task);
}

void switch_table_send_open(struct switch_table *table, uint64_t time)
{
    for (uint32_t i = (uint32_t)table->tasks.count; i--;) {
        struct switched_task *task = &table->tasks.at[i];
        /* One that has only just exited has yet to leave its CPU. */
        bool needed = task->wait.began || (task->exited && !task->swept);

        /* It would be running by now, had that wake-up been for this wait. */
        if (task->wait.woken_at < task->wait.began)
            task->wait.woken_at = 0;
        send_wait(table, &task->wait, time);
        task->swept = task->exited;
        if (needed)
            continue;
        clear_wait(task);
        switched_tasks_remove(&table->tasks, i);
    }
}

uint64_t switch_table_count_open(const struct switch_table *table)
{
    uint64_t count = 0;

    KP_EACH(task, &table->tasks)
        count += task->wait.began != 0;
    return count;
}

void switch_table_release(struct switch_table *table)
{
    KP_EACH(task, &table->tasks)
        clear_wait(task);
    switched_tasks_release(&table->tasks);
}
