#include "record/process_scan.h"

#include "base/file.h"
#include "image/proc_text.h"

struct scanned_process {
    uint32_t tgid;
    uint64_t began, ended; /* the reading of it */
    char program[64];
    KP_VEC(struct kp_task) threads;
    char *maps;
};

struct scan {
    struct kp_work work;
    struct kp_process_scanner *scanner; /* the worker reads only its `losses` */
    const struct kp_host *host;
    unsigned losses;
    bool all;
    KP_VEC(struct scanned_process) processes;
};

static void read_program(const struct kp_host *host, struct scanned_process *process, uint32_t tid)
{
    KP_AUTO_FREE char *link = kp_host_path(host, "/proc/%u/task/%u/exe", process->tgid, tid);
    char path[4096] = "";

    if (readlink(link, path, sizeof path - 1) > 0)
        path[kp_mapped_path_length(path)] = '\0';
    kp_copy_string(process->program, sizeof process->program, kp_basename(path));
}

static void read_process(const struct kp_host *host, struct scanned_process *process)
{
    KP_AUTO_STRINGS struct kp_strings tids = {0};

    process->began = kp_host_now(host);
    kp_host_list(host, &tids, "/proc/%u/task", process->tgid);
    KP_EACH(tid, &tids) {
        struct kp_task task = {.tgid = process->tgid, .tid = (uint32_t)strtoul(*tid, NULL, 10)};
        kp_task_read_name(host, &task);
        kp_vec_push(&process->threads, task);
        /* A main thread that has exited shows no mappings, though the others run on. */
        if (process->maps && *process->maps)
            continue;
        read_program(host, process, task.tid);
        kp_replace_string(&process->maps,
                          kp_host_text(host, "/proc/%u/task/%u/maps", task.tgid, task.tid));
    }
    process->ended = kp_host_now(host);
}

static bool is_current(const struct scan *scan)
{
    return scan->losses == __atomic_load_n(&scan->scanner->losses, __ATOMIC_RELAXED);
}

static void run(struct kp_work *work)
{
    struct scan *scan = (struct scan *)work;
    KP_AUTO_STRINGS struct kp_strings entries = {0};

    if (scan->all && is_current(scan))
        kp_host_list(scan->host, &entries, "/proc");
    KP_EACH(entry, &entries)
        if (isdigit((unsigned char)**entry))
            kp_vec_add(&scan->processes)->tgid = (uint32_t)strtoul(*entry, NULL, 10);
    KP_EACH(process, &scan->processes)
        if (is_current(scan))
            read_process(scan->host, process);
}

static void apply_mappings(struct kp_tasks *tasks, const struct kp_process *process,
                           const struct scanned_process *scanned)
{
    struct kp_listed_mapping listed;

    for (char *rest = scanned->maps, *line; rest && (line = strsep(&rest, "\n"));)
        if (kp_parse_listed_mapping(line, &listed) && listed.executable &&
            !kp_process_mapping_in(process, listed.start, listed.end))
            kp_tasks_apply_mapping(tasks, &(struct kp_mapping_record){.time = scanned->ended,
                                                                      .start = listed.start,
                                                                      .end = listed.end,
                                                                      .offset = listed.offset,
                                                                      .inode = listed.inode,
                                                                      .tgid = process->tgid,
                                                                      .tid = process->tgid,
                                                                      .path = listed.path});
}

static void apply_process(struct kp_tasks *tasks, const struct scanned_process *scanned)
{
    if (!scanned->threads.count)
        return;
    struct kp_process *process = kp_tasks_get(tasks, scanned->tgid, scanned->tgid)->process;

    if (process->born_at >= scanned->began)
        return;
    process->complete = true;
    memcpy(process->program, scanned->program, sizeof process->program);
    if (tasks->follows_groups)
        kp_tasks_group(tasks, process);
    KP_EACH(task, &scanned->threads) {
        struct kp_thread *thread = kp_tasks_get(tasks, task->tgid, task->tid);
        if (task->comm[0] && (!thread->task.comm[0] || thread->doubted))
            memcpy(thread->task.comm, task->comm, sizeof task->comm);
        thread->doubted = false;
    }
    apply_mappings(tasks, process, scanned);
}

static void end_full_scan(const struct scan *scan)
{
    struct kp_process_scanner *scanner = scan->scanner;
    bool again = scanner->again;

    scanner->scanning_all = scanner->again = false;
    if (is_current(scan))
        kp_tasks_end_doubted(scanner->tasks);
    if (again)
        kp_process_scan_all(scanner);
}

static void done(struct kp_work *work)
{
    KP_AUTO_FREE struct scan *scan = (struct scan *)work;

    KP_EACH(process, &scan->processes) {
        if (is_current(scan))
            apply_process(scan->scanner->tasks, process);
        free(process->threads.at);
        free(process->maps);
    }
    free(scan->processes.at);
    if (scan->all)
        end_full_scan(scan);
}

static struct scan *scan_create(struct kp_process_scanner *scanner, bool all)
{
    struct scan *scan = KP_NEW(struct scan);

    *scan = (struct scan){.work = {.run = run, .done = done},
                          .scanner = scanner,
                          .host = scanner->tasks->host,
                          .losses = scanner->losses,
                          .all = all};
    return scan;
}

static void submit(struct scan *scan)
{
    scan->host->submit(scan->host->context, &scan->work);
}

void kp_process_scan_all(struct kp_process_scanner *scanner)
{
    scanner->again = scanner->scanning_all;
    if (!scanner->scanning_all)
        submit(scan_create(scanner, true));
    scanner->scanning_all = true;
}

void kp_process_scan_one(struct kp_process_scanner *scanner, uint32_t tgid)
{
    struct scan *scan = scan_create(scanner, false);

    kp_vec_add(&scan->processes)->tgid = tgid;
    submit(scan);
}

void kp_process_scan_forget_all(struct kp_process_scanner *scanner)
{
    __atomic_add_fetch(&scanner->losses, 1, __ATOMIC_RELAXED);
    kp_tasks_forget_mappings(scanner->tasks);
}
