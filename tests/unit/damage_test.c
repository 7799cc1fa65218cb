/*
 * Every file of a session is deleted, emptied, cut at each byte and flipped at each byte, and every
 * system call fails or is the last. Readers get the right counts, or fewer with a warning that says
 * how many. Starting the daemon never makes that worse, and a repair leaves nothing to find.
 */
#include <sys/wait.h>

#include "base/dir.h"
#include "store/format/calls_file.h"
#include "store/repair/repair.h"
#include "store/repair/verify.h"
#include "store/session/kept.h"
#include "unit/store_rig.h"

static const struct rig_commit later = {99, 1, 1, {5, 4, 3, 2}};

struct saved_file {
    char *name;
    struct kp_buf bytes;
};

/* A session directory, and its contents in memory to put it back from. */
struct specimen {
    struct kp_scratch scratch;
    KP_VEC(struct saved_file) files;
    struct rig_contents sound;
};

static void remember(struct specimen *specimen, const char *folder)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    kp_dir_list(specimen->scratch.dir, folder, &names);
    KP_EACH(name, &names) {
        struct saved_file file = {kp_format("%s/%s", folder, *name)};
        KP_AUTO_FD int fd = kp_dir_open(specimen->scratch.dir, file.name, O_RDONLY);

        if (fd >= 0 && kp_read_rest(fd, 1 << 20, &file.bytes)) {
            kp_vec_push(&specimen->files, file);
        } else {
            remember(specimen, file.name);
            free(file.name);
        }
    }
}

static void put(const struct specimen *specimen, const char *name, const void *bytes, size_t size)
{
    KP_AUTO_FD int fd = kp_dir_open(specimen->scratch.dir, name, O_WRONLY | O_CREAT);

    assert_true(kp_write_all(fd, bytes, size));
}

static void restore(const struct specimen *specimen, const struct saved_file *except)
{
    assert_true(kp_dir_remove(specimen->scratch.dir, "samples"));
    assert_true(kp_dir_remove(specimen->scratch.dir, "images"));
    KP_EACH(file, &specimen->files)
        if (file != except)
            put(specimen, file->name, file->bytes.data, file->bytes.size);
}

/* A merged segment and an open one, with every kind of record, and the files that go with them. */
static struct specimen *specimen_create(void)
{
    struct specimen *specimen = KP_NEW(struct specimen);

    assert_ok(kp_scratch_open(&specimen->scratch));
    struct rig rig = {specimen->scratch.path, .retention.limit = 1 << 20};
    const struct kp_image module = rig_module(1);
    KP_AUTO_FREE char *source = kp_format("images/%s/sources/a", kp_build_id_text(&module.id).text);

    rig_start(&rig);
    for (uint32_t i = 0; i < 8; i++) {
        assert_ok(rig_commit(&rig, &(struct rig_commit){i, 1, 2, {4, 2, 1, 1}, i % 3 == 0}));
        rig.retention.limit = i == 5 ? 6500 : 1 << 20;
        rig_retain(&rig);
    }
    assert_true(rig.writer->manifest.merged_before &&
                !rig.writer->manifest.losses[KP_STACK_SAMPLES].expired);
    assert_ok(kp_kept_put_bytes(rig.writer->dir, source, "int x;\n", 7));
    assert_ok(kp_container_save(rig.writer->session, KP_CALLS_FOLDER "/1-dpNic.kpc", KP_FILE_RESULT,
                                &(struct kp_buf){(uint8_t *)"{}", 2}));
    rig_stop(&rig);
    remember(specimen, "samples");
    remember(specimen, "images");
    rig_read_current(rig.path, &specimen->sound);
    assert_true(specimen->sound.counts[KP_STACK_SAMPLES] == 64 && !specimen->sound.warnings);
    return specimen;
}

static void specimen_destroy(struct specimen *specimen)
{
    KP_EACH(file, &specimen->files) {
        free(file->name);
        kp_buf_release(&file->bytes);
    }
    free(specimen->files.at);
    kp_scratch_release(&specimen->scratch);
    free(specimen);
}
KP_DEFINE_AUTO(specimen)

static size_t count_faults(const char *path)
{
    KP_AUTO(kp_session) session = NULL;
    KP_AUTO_VERIFICATION struct kp_verification found = {0};
    size_t count = 0;

    assert_ok(kp_session_open(path, KP_CURRENT, &session));
    assert_ok(kp_session_verify(session, &found));
    KP_EACH(fault, &found.faults)
        count += fault->type != KP_FAULT_NO_SNAPSHOT;
    return count;
}

/* `added` is the number of `later` commits. */
static void assert_accounted_for(const struct specimen *specimen, const struct rig_contents *found,
                                 unsigned added)
{
    for (size_t kind = 0; kind < KP_STACK_KINDS; kind++) {
        assert_int_equal(found->counts[kind] + found->said_missing[kind],
                         specimen->sound.counts[kind] + (uint64_t)added * later.stacks[kind]);
        assert_int_equal(found->by_serial[later.serial][kind], added * later.stacks[kind]);
    }
    assert_true(found->time == specimen->sound.time + added * KP_SECOND ||
                found->said_time_missing);
}

static void assert_no_worse(const struct rig_contents *before, const struct rig_contents *after)
{
    for (size_t serial = 0; serial < later.serial; serial++)
        for (size_t kind = 0; kind < KP_STACK_KINDS; kind++)
            assert_true(after->by_serial[serial][kind] >= before->by_serial[serial][kind]);
}

static void record_later(const char *path)
{
    struct rig rig = {path, .retention.limit = 1 << 20, .now = RIG_START + 100 * KP_SECOND};

    rig_start(&rig);
    assert_ok(rig_commit(&rig, &later));
    rig_retain(&rig);
    rig_stop(&rig);
}

/* Nothing lists these, so nothing can miss them. No count depends on them. */
static bool may_vanish_unseen(const char *name)
{
    return kp_ends_with(name, ".copy") || kp_ends_with(name, ".sum") ||
           kp_ends_with(name, ".kpc") || kp_ends_with(name, "/symbols");
}

static void check_damage(const struct specimen *specimen, const struct saved_file *file,
                         bool deleted)
{
    static struct rig_contents first, next;
    const char *path = specimen->scratch.path;

    rig_read_current(path, &first);
    assert_accounted_for(specimen, &first, 0);
    if (kp_ends_with(file->name, "/manifest"))
        assert_true(first.warnings == 1 &&
                    !memcmp(&first, &specimen->sound, offsetof(struct rig_contents, warnings)));
    if (!deleted || !may_vanish_unseen(file->name))
        assert_int_not_equal(count_faults(path), 0);
    record_later(path);
    rig_read_current(path, &next);
    assert_accounted_for(specimen, &next, 1);
    assert_no_worse(&first, &next);
    assert_ok(kp_session_repair(path, KP_CURRENT, &(struct kp_search){0}, NULL));
    assert_int_equal(count_faults(path), 0);
    rig_read_current(path, &next);
    assert_accounted_for(specimen, &next, 1);
    assert_no_worse(&first, &next);
}

TEST(any_one_file_is_deleted_cut_or_flipped)
{
    KP_AUTO(specimen) specimen = specimen_create();
    size_t step = rig_effort(197, 1);

    KP_EACH(file, &specimen->files) {
        restore(specimen, file);
        check_damage(specimen, file, true);
        for (size_t at = 0; at < file->bytes.size; at += step) {
            restore(specimen, file);
            put(specimen, file->name, file->bytes.data, at);
            check_damage(specimen, file, false);
            restore(specimen, file);
            file->bytes.data[at] ^= 0xff;
            put(specimen, file->name, file->bytes.data, file->bytes.size);
            file->bytes.data[at] ^= 0xff;
            check_damage(specimen, file, false);
        }
    }
}

TEST(without_the_manifest_and_its_copy_the_blocks_still_give_every_count)
{
    KP_AUTO(specimen) specimen = specimen_create();
    static struct rig_contents found;

    kp_dir_remove(specimen->scratch.dir, "samples/current/" KP_MANIFEST);
    kp_dir_remove(specimen->scratch.dir, "samples/current/" KP_MANIFEST_COPY);
    rig_read_current(specimen->scratch.path, &found);
    assert_int_equal(found.warnings, 1);
    assert_memory_equal(&found, &specimen->sound, offsetof(struct rig_contents, warnings));
    record_later(specimen->scratch.path);
    rig_read_current(specimen->scratch.path, &found);
    assert_accounted_for(specimen, &found, 1);
}

static const struct saved_file *find_file(const struct specimen *specimen, const char *part)
{
    KP_EACH(file, &specimen->files)
        if (strstr(file->name, part))
            return file;
    abort();
}

TEST(a_copy_that_is_behind_is_caught_up)
{
    KP_AUTO(specimen) specimen = specimen_create();
    const struct saved_file *copy = find_file(specimen, KP_MANIFEST_COPY);
    static struct rig_contents found;

    record_later(specimen->scratch.path);
    kp_dir_remove(specimen->scratch.dir, "samples/current/" KP_MANIFEST);
    kp_dir_remove(specimen->scratch.dir, copy->name);
    put(specimen, copy->name, copy->bytes.data, copy->bytes.size);
    rig_read_current(specimen->scratch.path, &found);
    assert_accounted_for(specimen, &found, 1);
    assert_int_equal(found.counts[KP_STACK_SAMPLES], 64 + later.stacks[KP_STACK_SAMPLES]);
}

static void assert_holds(const struct specimen *specimen, const char *name, const char *text)
{
    KP_AUTO_FREE char *found = kp_file_text("%s/%s", specimen->scratch.path, name);

    assert_non_null(found);
    assert_string_equal(found, text);
}

TEST(what_cannot_be_read_is_neither_deleted_nor_overwritten)
{
    KP_AUTO(specimen) specimen = specimen_create();
    const char *path = specimen->scratch.path, *samples = find_file(specimen, ".s1.kps")->name;

    assert_ok(kp_dir_replace(specimen->scratch.dir, "samples/current/" KP_MANIFEST, "one", 3));
    kp_dir_remove(specimen->scratch.dir, "samples/current/" KP_MANIFEST_COPY);
    assert_ok(kp_dir_replace(specimen->scratch.dir, samples, "two", 3));
    record_later(path);
    assert_ok(kp_session_repair(path, KP_CURRENT, &(struct kp_search){0}, NULL));
    assert_holds(specimen, "samples/current/damaged/manifest", "one");
    assert_holds(specimen, samples, "two");
}

/* All that a daemon does to a session: begin, commit, merge, drop and save. */
static bool work(const char *path)
{
    struct rig rig = {path, .retention.limit = 5500, .run_start = RIG_START + 100 * KP_SECOND};
    bool stored = false;

    rig.now = rig.run_start;
    if (kp_succeeded(kp_writer_create(path, &rig.writer)) &&
        kp_succeeded(kp_writer_begin(rig.writer))) {
        stored = kp_succeeded(rig_commit(&rig, &later));
        for (; rig.retention.limit >= 2500; rig.retention.limit -= 1500)
            rig_retain(&rig);
        kp_error_destroy(kp_writer_save(rig.writer, "saved"));
    }
    rig_stop(&rig);
    return stored;
}

/* Returns whether the `later` commit is there. */
static bool assert_sound_after_work(const struct specimen *specimen, bool disturbed)
{
    const char *path = specimen->scratch.path;
    bool saved = kp_dir_has(specimen->scratch.dir, "samples/saved");
    KP_AUTO(kp_session) session = NULL;
    static struct rig_contents found;

    assert_ok(kp_session_open(path, saved ? "saved" : KP_CURRENT, &session));
    if (!session)
        return false;
    assert_ok(rig_read(session, &found));
    uint64_t added = found.by_serial[later.serial][KP_STACK_SAMPLES];

    assert_true(!found.nameless && (!added || added == later.stacks[KP_STACK_SAMPLES]));
    assert_int_equal(found.warnings, session->recovery != NULL);
    assert_int_equal(found.counts[KP_STACK_SAMPLES] +
                         session->manifest.losses[KP_STACK_SAMPLES].expired,
                     64 + added);
    assert_int_equal(kp_session_counter(session, KP_STORED), 64 + added);
    assert_true(disturbed || (saved && session->manifest.losses[KP_STACK_SAMPLES].expired &&
                              session->manifest.merged_before > RIG_START + 15 * KP_SECOND));
    record_later(path);
    assert_int_equal(count_faults(path), 0);
    return added;
}

static void sweep_calls(const struct saved_file *(*missing)(const struct specimen *), bool fatal)
{
    KP_AUTO(specimen) specimen = specimen_create();
    long n = 1;

    for (bool happened = true; happened; n += (long)rig_effort(11, 1)) {
        restore(specimen, missing ? missing(specimen) : NULL);
        if (fatal) {
            int status = 0;
            pid_t child = fork();

            rig_arm_fault(child ? 0 : n, true);
            if (!child)
                _exit(1 + work(specimen->scratch.path));
            assert_true(waitpid(child, &status, 0) == child && WIFEXITED(status));
            happened = WEXITSTATUS(status) == 0;
            assert_true(assert_sound_after_work(specimen, happened) || happened);
        } else {
            rig_arm_fault(n, false);
            bool stored = work(specimen->scratch.path);

            happened = rig_disarm_fault();
            assert_int_equal(assert_sound_after_work(specimen, happened), stored);
        }
    }
    assert_true(n > 100);
}

static const struct saved_file *the_manifest(const struct specimen *specimen)
{
    return find_file(specimen, "/" KP_MANIFEST);
}

TEST(the_nth_call_of_the_writer_fails)
{
    sweep_calls(NULL, false);
}

TEST(the_nth_call_fails_while_the_manifest_is_rebuilt)
{
    sweep_calls(the_manifest, false);
}

TEST(the_writer_is_killed_at_its_nth_call)
{
    sweep_calls(NULL, true);
}

static size_t count_files(const struct kp_manifest *manifest)
{
    size_t files = manifest->journal.count;

    KP_EACH(entry, &manifest->entries)
        files += entry->files.count;
    return files;
}

TEST(the_nth_call_of_a_reader_fails)
{
    size_t files = 0;
    KP_AUTO(specimen) specimen = specimen_create();
    static struct rig_contents found;
    long n = 1;

    for (bool happened = true; happened; n++) {
        KP_AUTO(kp_session) session = NULL;

        rig_arm_fault(n, false);
        KP_AUTO(kp_error) error = kp_session_open(specimen->scratch.path, KP_CURRENT, &session);

        error = error ? error : rig_read(session, &found);
        happened = rig_disarm_fault();
        if (error)
            assert_true(happened && strstr(error->message, strerror(error->code)));
        else
            assert_accounted_for(specimen, &found, 0);
        files = session ? count_files(&session->manifest) : files;
    }
    /* Each file is opened, and its header and its blocks are read. */
    assert_true(files > 5 && (size_t)n > 3 * files);
}

RUN_TESTS(cmocka_unit_test(any_one_file_is_deleted_cut_or_flipped),
          cmocka_unit_test(without_the_manifest_and_its_copy_the_blocks_still_give_every_count),
          cmocka_unit_test(a_copy_that_is_behind_is_caught_up),
          cmocka_unit_test(what_cannot_be_read_is_neither_deleted_nor_overwritten),
          cmocka_unit_test(the_nth_call_of_the_writer_fails),
          cmocka_unit_test(the_nth_call_fails_while_the_manifest_is_rebuilt),
          cmocka_unit_test(the_writer_is_killed_at_its_nth_call),
          cmocka_unit_test(the_nth_call_of_a_reader_fails))
