#include "record/tasks.h"

#include <assert.h>

void kp_tasks_put_file(struct kp_tasks *tasks, struct kp_mapped_file *file)
{
    assert(file->references);
    if (--file->references)
        return;
    file->unmapped_at = tasks->now;
    kp_vec_push(&tasks->unmapped, file);
}

/* `original` may be NULL. */
static struct kp_address_space *space_create(const struct kp_address_space *original)
{
    struct kp_address_space *space = KP_NEW(struct kp_address_space);

    space->references = 1;
    for (size_t i = 0; original && i < original->mappings.count; i++) {
        original->mappings.at[i].file->references++;
        kp_vec_push(&space->mappings, original->mappings.at[i]);
    }
    return space;
}

static void space_put(struct kp_tasks *tasks, struct kp_address_space *space)
{
    if (--space->references)
        return;
    KP_EACH(mapping, &space->mappings)
        kp_tasks_put_file(tasks, mapping->file);
    free(space->mappings.at);
    free(space);
}

static struct kp_address_space *space_to_change(struct kp_process *process)
{
    if (process->space->references > 1) {
        process->space->references--;
        process->space = space_create(process->space);
    }
    return process->space;
}

static struct kp_process *process_create(uint32_t tgid, const struct kp_process *parent)
{
    struct kp_process *process = KP_NEW(struct kp_process);

    process->tgid = tgid;
    if (!parent) {
        process->group = -1;
        process->space = space_create(NULL);
    } else {
        process->group = parent->group;
        process->space = parent->space;
        process->space->references++;
        process->complete = parent->complete;
        memcpy(process->program, parent->program, sizeof process->program);
    }
    return process;
}

int64_t kp_tasks_group(const struct kp_tasks *tasks, struct kp_process *process)
{
    if (process->group_asked)
        return process->group;
    int64_t group = process->tgid ? tasks->host->process_group(process->tgid) : -1;

    process->group_asked = true;
    if (group >= 0)
        process->group = group;
    return process->group;
}

static void set_process(struct kp_tasks *tasks, struct kp_thread *thread,
                        struct kp_process *process)
{
    struct kp_process *old = thread->process;

    thread->process = process;
    if (process)
        process->references++;
    if (!old || --old->references)
        return;
    space_put(tasks, old->space);
    free(old);
}

KP_DEFINE_MAP_FUNCTIONS_BY(kp_threads, struct kp_thread, task.tid)

static struct kp_thread *find(const struct kp_tasks *tasks, uint32_t tid)
{
    return kp_threads_lookup(&tasks->threads, &(struct kp_thread){.task.tid = tid});
}

/* Starts a thread afresh, whatever had its number before. */
static struct kp_thread *start(struct kp_tasks *tasks, uint32_t tid, struct kp_process *process)
{
    struct kp_thread *thread =
        kp_threads_get(&tasks->threads, &(struct kp_thread){.task.tid = tid});

    thread->task = (struct kp_task){.tgid = process->tgid, .tid = tid};
    thread->exited_at = 0;
    thread->doubted = false;
    set_process(tasks, thread, process);
    return thread;
}

struct kp_thread *kp_tasks_find(const struct kp_tasks *tasks, uint32_t tgid, uint32_t tid)
{
    struct kp_thread *thread = find(tasks, tid);

    if (!thread || thread->task.tgid != tgid)
        return NULL;
    return thread;
}

struct kp_thread *kp_tasks_get(struct kp_tasks *tasks, uint32_t tgid, uint32_t tid)
{
    struct kp_thread *thread = kp_tasks_find(tasks, tgid, tid);

    if (thread)
        return thread;
    /* The main thread's entry is how the others find their process. */
    const struct kp_thread *leader = kp_tasks_find(tasks, tgid, tgid);

    if (!leader)
        leader = thread = start(tasks, tgid, process_create(tgid, NULL));
    if (tid != tgid)
        thread = start(tasks, tid, leader->process);
    assert(thread);
    if (tid == 0)
        kp_copy_string(thread->task.comm, sizeof thread->task.comm, "swapper");
    return thread;
}

void kp_task_read_name(const struct kp_host *host, struct kp_task *task)
{
    KP_AUTO_FREE char *comm = kp_host_text(host, "/proc/%u/task/%u/comm", task->tgid, task->tid);

    /* wq_worker_comm() adds the work that it last did. "kworker/R-QUEUE" is a rescuer's own name.
     */
    if (comm && kp_starts_with(comm, "kworker/") && !kp_starts_with(comm, "kworker/R-"))
        comm[strcspn(comm, "-+")] = '\0';
    kp_copy_string(task->comm, sizeof task->comm, kp_text_or(comm, ""));
}

static void apply_fork(struct kp_tasks *tasks, const struct kp_task_record *record)
{
    struct kp_thread parent = *kp_tasks_get(tasks, record->parent_tgid, record->parent_tid);
    struct kp_process *process = parent.process;

    if (tasks->follows_groups)
        kp_tasks_group(tasks, process);
    if (record->tgid != record->parent_tgid) {
        process = process_create(record->tgid, process);
        process->born_at = record->time;
    }
    struct kp_thread *thread = start(tasks, record->tid, process);

    memcpy(thread->task.comm, parent.task.comm, sizeof parent.task.comm);
    /* copy_process() in Linux 6.12 names a kernel thread itself, and sends no record of it. */
    if (kp_equal(parent.task.comm, "kthreadd"))
        kp_task_read_name(tasks->host, &thread->task);
}

static void apply_exec(struct kp_tasks *tasks, const struct kp_task_record *record)
{
    struct kp_process *process = process_create(record->tgid, NULL);

    process->group = kp_tasks_get(tasks, record->tgid, record->tid)->process->group;
    process->born_at = record->time;
    process->complete = true;
    start(tasks, record->tid, process);
}

void kp_tasks_apply_change(struct kp_tasks *tasks, const struct kp_task_record *record)
{
    if (!record->tid) /* outside the daemon's PID namespace, all tasks are 0 */
        return;
    tasks->now = KP_MAX(tasks->now, record->time);
    if (record->change == KP_TASK_FORKED) {
        apply_fork(tasks, record);
        return;
    }
    if (record->change == KP_TASK_EXECUTED)
        apply_exec(tasks, record);
    struct kp_thread *thread = kp_tasks_get(tasks, record->tgid, record->tid);

    thread->doubted = false;
    if (record->change == KP_TASK_EXITED)
        thread->exited_at = record->time;
    else
        kp_copy_string(thread->task.comm, sizeof thread->task.comm, record->comm);
}

/* Takes start..end out of the mappings, and returns the position for one that covers it. */
static size_t make_room(struct kp_tasks *tasks, struct kp_address_space *space, uint64_t start,
                        uint64_t end)
{
    size_t at = kp_vec_count_up_to(&space->mappings, end, start);

    while (at < space->mappings.count && space->mappings.at[at].start < end) {
        struct kp_mapping old = space->mappings.at[at];
        kp_vec_erase(&space->mappings, at, 1);
        old.file->references += (unsigned)(old.start < start) + (unsigned)(old.end > end);
        if (old.start < start)
            kp_vec_insert(
                &space->mappings, at++,
                (struct kp_mapping){
                    .start = old.start, .end = start, .offset = old.offset, .file = old.file});
        if (old.end > end)
            kp_vec_insert(&space->mappings, at,
                          (struct kp_mapping){.start = end,
                                              .end = old.end,
                                              .offset = old.offset + end - old.start,
                                              .file = old.file});
        kp_tasks_put_file(tasks, old.file);
    }
    return at;
}

size_t kp_mapped_path_length(const char *path)
{
    static const char deleted[] = " (deleted)";

    return strlen(path) - (kp_ends_with(path, deleted) ? strlen(deleted) : 0);
}

void kp_tasks_apply_mapping(struct kp_tasks *tasks, const struct kp_mapping_record *record)
{
    if (!record->tid)
        return;
    struct kp_process *process = kp_tasks_get(tasks, record->tgid, record->tid)->process;
    struct kp_address_space *space = space_to_change(process);
    struct kp_mapped_file *file = KP_NEW(struct kp_mapped_file);
    KP_AUTO_FREE char *path = kp_strndup(record->path, kp_mapped_path_length(record->path));

    tasks->now = KP_MAX(tasks->now, record->time);
    *file = (struct kp_mapped_file){
        .references = 1,
        .image = kp_image_make(KP_IMAGE_USER, &record->id, kp_basename(path), path),
        .inode = record->inode,
        .mapped_at = record->time};
    if (!process->program[0] && *path == '/') /* exec maps the program before anything else */
        kp_copy_string(process->program, sizeof process->program, file->image.name);
    kp_vec_insert(
        &space->mappings, make_room(tasks, space, record->start, record->end),
        (struct kp_mapping){
            .start = record->start, .end = record->end, .offset = record->offset, .file = file});
}

const struct kp_mapping *kp_process_mapping_in(const struct kp_process *process, uint64_t start,
                                               uint64_t end)
{
    const struct kp_address_space *space = process->space;
    size_t next = kp_vec_count_up_to(&space->mappings, end, start);

    if (next == space->mappings.count || space->mappings.at[next].start >= end)
        return NULL;
    return &space->mappings.at[next];
}

void kp_tasks_list_builds(const struct kp_tasks *tasks, struct kp_names *ids)
{
    const struct kp_address_space *last = NULL;

    KP_EACH(thread, &tasks->threads) {
        if (thread->process->space == last)
            continue;
        last = thread->process->space;
        KP_EACH(mapping, &last->mappings)
            if (mapping->file->region.image)
                kp_names_add(ids, kp_build_id_text(&mapping->file->image.id).text);
    }
}

static void forget(struct kp_tasks *tasks, uint32_t position)
{
    set_process(tasks, &tasks->threads.at[position], NULL);
    kp_threads_remove(&tasks->threads, position);
}

static bool may_forget(const struct kp_thread *thread, uint64_t time)
{
    bool leads_others = thread->task.tid == thread->task.tgid && thread->process->references > 1;

    return thread->exited_at && thread->exited_at < time && !leads_others;
}

void kp_tasks_prune(struct kp_tasks *tasks, uint64_t time)
{
    size_t freed = 0;

    for (uint32_t i = (uint32_t)tasks->threads.count; i--;)
        if (may_forget(&tasks->threads.at[i], time))
            forget(tasks, i);
    for (; freed < tasks->unmapped.count && tasks->unmapped.at[freed]->unmapped_at < time;
         freed++) {
        kp_image_release(&tasks->unmapped.at[freed]->image);
        free(tasks->unmapped.at[freed]);
    }
    kp_vec_erase(&tasks->unmapped, 0, freed);
}

void kp_tasks_forget_mappings(struct kp_tasks *tasks)
{
    KP_EACH(thread, &tasks->threads) {
        struct kp_process *process = thread->process;

        thread->doubted = thread->task.tid;
        process->complete = process->scan_asked = process->group_asked = false;
        process->born_at = 0;
        if (process->space->mappings.count) {
            space_put(tasks, process->space);
            process->space = space_create(NULL);
        }
    }
}

void kp_tasks_end_doubted(struct kp_tasks *tasks)
{
    KP_EACH(thread, &tasks->threads)
        if (thread->doubted && !thread->exited_at)
            thread->exited_at = tasks->now;
}

void kp_tasks_release(struct kp_tasks *tasks)
{
    KP_EACH(thread, &tasks->threads)
        set_process(tasks, thread, NULL);
    kp_threads_release(&tasks->threads);
    kp_tasks_prune(tasks, KP_FOREVER);
    free(tasks->unmapped.at);
}

bool kp_is_own_program(const char *name)
{
    static const char *const programs[] = {"kprofd",   "kp_record",  "kp_start",  "kp_stop",
                                           "kp_dump",  "kp_control", "kp_status", "kp_top",
                                           "kp_calls", "kp_push"};

    if (name[0] == 'm' && kp_starts_with(name, "memfd:kprofd")) /* the recorder on a board */
        return true;
    for (size_t i = 0; i < KP_COUNT(programs) && name[0] == 'k' && name[1] == 'p'; i++)
        if (kp_equal(name, programs[i]))
            return true;
    return false;
}
