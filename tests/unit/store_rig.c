/* The fortified headers would define some of the calls that are replaced here. */
#undef _FORTIFY_SOURCE
#include "unit/store_rig.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/dir.h"
#include "store/session/kept.h"

_Atomic uint64_t rig_bytes_moved;
static long calls_left;
static bool fault_is_fatal, fault_happened;

static const struct kp_names no_builds;

void rig_arm_fault(long n, bool fatal)
{
    calls_left = n;
    fault_is_fatal = fatal;
    fault_happened = false;
}

bool rig_disarm_fault(void)
{
    calls_left = 0;
    return fault_happened;
}

static bool is_due(void)
{
    return calls_left && !--calls_left;
}

static int fail_with(int code)
{
    if (fault_is_fatal)
        _exit(0);
    fault_happened = true;
    errno = code;
    return -1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
int openat(int dir, const char *name, int flags, ...)
{
    return is_due() ? fail_with(EMFILE) : (int)syscall(SYS_openat, dir, name, flags, 0640);
}

/* A failed write has written a part, as on a disk that fills up. */
ssize_t write(int fd, const void *bytes, size_t size)
{
    bool failing = fd > STDERR_FILENO && is_due();
    ssize_t written = syscall(SYS_write, fd, bytes, failing ? size / 2 : size);

    rig_bytes_moved += size;
    return failing ? fail_with(ENOSPC) : written;
}

ssize_t pread(int fd, void *bytes, size_t size, off_t offset)
{
    rig_bytes_moved += size;
    return is_due() ? fail_with(EIO) : preadv(fd, &(struct iovec){bytes, size}, 1, offset);
}

int renameat(int from_dir, const char *from, int to_dir, const char *to)
{
    return is_due() ? fail_with(EIO) : (int)syscall(SYS_renameat2, from_dir, from, to_dir, to, 0);
}

int unlinkat(int dir, const char *name, int flags)
{
    return is_due() ? fail_with(EIO) : (int)syscall(SYS_unlinkat, dir, name, flags);
}

int mkdirat(int dir, const char *name, mode_t mode)
{
    return is_due() ? fail_with(ENOSPC) : (int)syscall(SYS_mkdirat, dir, name, mode);
}

int fstatat(int dir, const char *name, struct stat *status, int flags)
{
    static __typeof__(fstatat) *real;

    real = real ? real : (__typeof__(fstatat) *)dlsym(RTLD_NEXT, "fstatat64");
    return is_due() ? fail_with(ENOMEM) : real(dir, name, status, flags);
}

int fsync(int fd __attribute__((unused)))
{
    return is_due() ? fail_with(EIO) : 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}

int sync_file_range(int fd __attribute__((unused)), off64_t offset __attribute__((unused)),
                    off64_t size __attribute__((unused)), unsigned flags __attribute__((unused)))
{
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

size_t rig_effort(size_t quick, size_t full)
{
    const char *sweep = getenv("KPROF_SWEEP");

    return sweep && kp_equal(sweep, "full") ? full : quick;
}

struct kp_image rig_module(uint32_t build)
{
    return (struct kp_image){KP_IMAGE_MODULE, kp_build_id_made_up(build + 1), "dpNic", ""};
}

void rig_start(struct rig *rig)
{
    assert_ok(kp_writer_create(rig->path, &rig->writer));
    assert_ok(kp_writer_begin(rig->writer));
    rig->retention = (struct kp_retention){rig->retention.limit, .images_changed = true,
                                           .least_rolled_up = rig->retention.least_rolled_up};
    rig->run_start = rig->now = (rig->now ? rig->now : RIG_START) + KP_SECOND / 1000;
}

void rig_stop(struct rig *rig)
{
    kp_retention_release(&rig->retention);
    kp_writer_destroy(KP_TAKE(rig->writer));
}

static void add_stacks(struct kp_batch *batch, const struct rig_commit *commit,
                       enum kp_stack_kind kind, struct kp_slice slice, unsigned count)
{
    static const struct kp_event_info event = {"cpu-clock", .period = 1000};
    const struct kp_image kernel = {KP_IMAGE_KERNEL, kp_build_id_made_up(0), "vmlinux", ""},
                          module = rig_module(commit->build);
    const struct kp_region regions[] = {kp_region_make(&module, ".text"),
                                        kp_region_make(&kernel, "")};
    const struct kp_task task = {commit->serial, commit->serial, "task", ""};
    uint64_t seed = slice.start + kind;

    for (unsigned i = 0; i < count; i++) {
        const struct kp_frame frames[] = {{&regions[i % 2], random_below(&seed, 64)},
                                          {&regions[1], random_below(&seed, 4)}};

        kp_batch_add_sample(batch, &(struct kp_sample){frames, 2, &task, &event, slice, .count = 1,
                                                       .weight = 1000, .kind = kind});
    }
}

static void add_second(struct kp_batch *batch, const struct rig_commit *commit, uint64_t start)
{
    uint64_t parts = KP_MAX(commit->marks, 1U), seed = start;

    for (uint64_t part = 0; part < parts; part++) {
        struct kp_slice slice = {start + KP_SECOND * part / parts,
                                 start + KP_SECOND * (part + 1) / parts};
        struct kp_journal_entry mark = {KP_JOURNAL_MARK, slice.start};

        snprintf(mark.text, sizeof mark.text, "%ju", (uintmax_t)random_below(&seed, UINT64_MAX));
        if (commit->marks)
            kp_journal_put(&batch->journal, &mark);
        kp_journal_put(&batch->journal, &(struct kp_journal_entry){KP_JOURNAL_SLICE, slice.start,
                                                                   slice.end - slice.start});
        for (enum kp_stack_kind kind = 0; !part && kind < KP_STACK_KINDS; kind++)
            add_stacks(batch, commit, kind, slice, commit->stacks[kind]);
    }
    batch->run.counters[KP_SAMPLED_TIME] += KP_SECOND;
}

static struct kp_error *keep_names(struct rig *rig, const struct kp_image *module)
{
    KP_AUTO_SYMTAB struct kp_symtab table = {0};

    if (kp_snapshot_exists(rig->writer->dir, module))
        return NULL;
    kp_names_add(&table.sections, ".text");
    kp_symtab_add(&table, "dp_xmit", (struct kp_symbol){.size = 64});
    kp_symtab_finish(&table);
    rig->retention.images_changed = true;
    return kp_snapshot_save(rig->writer->dir, module, &table);
}

struct kp_error *rig_commit(struct rig *rig, const struct rig_commit *commit)
{
    KP_AUTO(kp_batch) batch = kp_batch_create();
    const struct kp_image module = rig_module(commit->build);

    for (unsigned i = 0; i < commit->seconds; i++, rig->now += KP_SECOND)
        add_second(batch, commit, rig->now);
    kp_batch_add_load(batch, &module, rig->now);
    batch->run.start = rig->run_start;
    batch->run.end = rig->now;
    batch->run.host = kp_strdup("rig");
    KP_TRY(keep_names(rig, &module));
    return kp_writer_commit(rig->writer, batch);
}

bool rig_retain_once(struct rig *rig)
{
    if (rig->retention.images_changed)
        rig->retention.images_size =
            kp_prune(rig->writer, &(struct kp_prune_options){.in_use = &no_builds}).images;
    rig->retention.images_changed = false;
    if (!kp_retention_is_due(&rig->retention, rig->writer))
        return false;
    KP_AUTO(kp_error) error = kp_retention_step(&rig->retention, rig->writer);

    if (error && !fault_happened)
        fail_msg("%s", error->message);
    return true;
}

void rig_retain(struct rig *rig)
{
    for (int steps = 0; rig_retain_once(rig); steps++)
        assert_true(steps < 10000);
}

struct reading {
    const struct kp_session *session;
    struct rig_contents *contents;
};

/* It takes what the profile loader takes. */
static void take_block(void *context, const struct kp_block *block)
{
    const struct reading *reading = context;
    uint64_t horizon = kp_session_horizon(reading->session, block->kind);

    KP_EACH(row, &block->rows) {
        const struct kp_group *group = &block->groups.at[row->group];

        if (block->slices.at[group->slice].start < horizon)
            continue;
        reading->contents->counts[block->kind] += row->count;
        reading->contents->by_serial[block->tasks.at[group->task].tid % RIG_SERIALS][block->kind] +=
            (uint32_t)row->count;
    }
}

static void take_journal_entry(void *context, const struct kp_journal_entry *entry)
{
    struct rig_contents *contents = context;

    contents->marks += entry->type == KP_JOURNAL_MARK;
    contents->time += entry->duration;
    contents->longest_slice = KP_MAX(contents->longest_slice, entry->duration);
}

static void take_warning(void *context, const char *message)
{
    struct rig_contents *contents = context;
    const char *amount = strstr(message, "which costs ");
    char *noun = NULL;

    amount = amount ? amount : strstr(message, "have cost ");
    uint64_t count = amount ? strtoull(amount + strcspn(amount, "0123456789"), &noun, 10) : 0;

    contents->warnings++;
    contents->said_time_missing |= noun && strstr(noun, "of the journal");
    for (size_t kind = 0; noun && *noun && kind < KP_STACK_KINDS; kind++)
        contents->said_missing[kind] += kp_starts_with(noun + 1, kp_kinds[kind].noun) ? count : 0;
}

struct kp_error *rig_read(const struct kp_session *session, struct rig_contents *contents)
{
    const struct kp_notes warnings = {take_warning, contents};
    KP_AUTO_STRINGS struct kp_strings caveats = {0};

    memset(contents, 0, sizeof *contents);
    KP_TRY(kp_session_read_journal(session, take_journal_entry, contents, &warnings));
    KP_EACH(entry, &session->manifest.entries) {
        KP_TRY(kp_session_read_file(session, entry,
                                    &(struct kp_block_visitor){NULL, take_block,
                                                               &(struct reading){session, contents},
                                                               &warnings}));
        contents->nameless += entry->image.kind == KP_IMAGE_MODULE && entry->samples &&
                              !kp_snapshot_exists(session->dir, &entry->image);
    }
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        kp_session_list_caveats(session, kind, &caveats);
    KP_EACH(caveat, &caveats)
        if (!strstr(*caveat, "--max-size"))
            take_warning(contents, *caveat);
    return NULL;
}

void rig_read_current(const char *path, struct rig_contents *contents)
{
    KP_AUTO(kp_session) session = NULL;

    memset(contents, 0, sizeof *contents);
    assert_ok(kp_session_open(path, KP_CURRENT, &session));
    if (session)
        assert_ok(rig_read(session, contents));
}
