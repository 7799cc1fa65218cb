/*
 * Starts, kills, commits, saves, resets, retention, clock changes, lost manifests and readers, in a
 * seeded random order, against a model that is a list of commits. KPROF_SEED repeats one seed.
 */
#include <sys/wait.h>

#include "base/dir.h"
#include "store/format/rollup.h"
#include "store/format/seek.h"
#include "store/session/scan.h"
#include "unit/store_rig.h"

enum {
    READERS = 3,
    STEPS = 250,
    MOST_SAVED = 3
};

/* What was committed to one session. */
struct history {
    uint32_t counts[RIG_SERIALS][KP_STACK_KINDS];
    uint64_t time;
};

/* A session that stays open, and what it showed at first. */
struct reader {
    struct kp_session *session;
    struct rig_contents contents;
};

struct world {
    struct kp_scratch scratch;
    struct rig rig;
    uint64_t seed;
    uint32_t serial;
    bool repetitive; /* its commits are so alike that rollups pay, and so long that it seeks */
    struct history current, saved[MOST_SAVED];
    size_t saved_count;
    struct reader readers[READERS];
};

static uint64_t pick(struct world *world, uint64_t limit)
{
    return random_below(&world->seed, limit);
}

/* Of each kind, what is there is the newest, and the rest is counted as expired. */
static void assert_matches(const struct kp_session *session, const struct rig_contents *found,
                           const struct history *history)
{
    const struct kp_manifest *manifest = &session->manifest;

    assert_int_equal(found->warnings, session->recovery != NULL);
    assert_int_equal(found->nameless, 0);
    assert_int_equal(found->time + manifest->expired_time, history->time);
    for (size_t kind = 0; kind < KP_STACK_KINDS; kind++) {
        uint64_t total = 0, seen = 0;

        for (size_t serial = 0; serial < RIG_SERIALS; serial++) {
            uint32_t wanted = history->counts[serial][kind], count = found->by_serial[serial][kind];

            assert_true(seen ? count == wanted : count <= wanted);
            seen += count;
            total += wanted;
        }
        assert_int_equal(seen + manifest->losses[kind].expired, total);
        assert_true(kind || total == kp_session_counter(session, KP_STORED));
    }
}

/* What a report on `range` would count, with each row's weight times a hash of its place. */
struct sums {
    const struct kp_session *session;
    struct kp_slice range;
    uint64_t counts[KP_STACK_KINDS], places, blocks;
};

static bool wants_every_file(void *context __attribute__((unused)),
                             const struct kp_entry *entry __attribute__((unused)))
{
    return true;
}

static bool wants_every_block(void *context __attribute__((unused)),
                              const struct kp_block *block __attribute__((unused)))
{
    return true;
}

static void add_to_sums(void *context, const struct kp_block *block)
{
    struct sums *sums = context;

    sums->blocks++;
    KP_EACH(row, &block->rows) {
        const struct kp_node *node = &block->nodes.at[row->node];
        struct kp_slice slice = block->slices.at[block->groups.at[row->group].slice];
        uint64_t middle = slice.start + (slice.end - slice.start) / 2;

        if (slice.start < sums->session->manifest.expired_before || middle < sums->range.start ||
            middle >= sums->range.end)
            continue;
        sums->counts[block->kind] += row->count;
        sums->places +=
            row->weight * kp_hash_mix(block->regions.at[node->region].hash, node->offset);
    }
}

/* So that the test can tell that there was something to agree on. */
static uint64_t blocks_saved_by_rollups, files_entered_midway;

static struct sums scan(const struct kp_session *session, struct kp_slice range, unsigned rollups)
{
    struct sums sums = {session, range};

    assert_ok(kp_scan_run(&(struct kp_scan){.session = session,
                                            .range = range,
                                            .rollups = rollups,
                                            .wants_file = wants_every_file,
                                            .wants_block = wants_every_block,
                                            .visit = add_to_sums,
                                            .context = &sums}));
    return sums;
}

static void assert_shortcuts_agree(const struct kp_session *session, struct kp_slice range)
{
    struct sums plain = {session, range}, sought = scan(session, range, 0);

    KP_EACH(entry, &session->manifest.entries) {
        KP_EACH(file, &entry->files) {
            uint64_t offset = kp_seek(&session->manifest, file, range.start).offset;

            files_entered_midway += offset && offset < file->length;
        }
        assert_ok(kp_session_read_file(session, entry,
                                       &(struct kp_block_visitor){NULL, add_to_sums, &plain}));
    }
    assert_memory_equal(&sought, &plain, offsetof(struct sums, blocks));
    for (unsigned level = 0; level < KP_ROLLUP_LEVELS; level++) {
        struct sums summed = scan(session, range, 1U << level);

        assert_memory_equal(&summed, &plain, offsetof(struct sums, blocks));
        blocks_saved_by_rollups += sought.blocks - summed.blocks;
    }
}

static void check_shortcuts(const struct kp_session *session, uint64_t seed)
{
    assert_shortcuts_agree(session, (struct kp_slice){0, KP_FOREVER});
    KP_EACH(segment, &session->manifest.segments) {
        if (segment->rollup.length)
            assert_ok(kp_rollup_verify(session->fd, &session->manifest, segment));
        if (segment < kp_vec_last(&session->manifest.segments) - 1)
            continue;
        uint64_t length = segment->span.end - segment->span.start + 1,
                 moment = segment->span.start + random_below(&seed, length);

        assert_shortcuts_agree(session, (struct kp_slice){moment, KP_FOREVER});
        assert_shortcuts_agree(session, (struct kp_slice){0, moment});
    }
}

static void check_session(const struct world *world, const char *name,
                          const struct history *history)
{
    KP_AUTO(kp_session) session = NULL;
    static struct rig_contents found;
    KP_AUTO(kp_error) error = kp_session_open(world->scratch.path, name, &session);

    if (!session) {
        assert_true(error && error->code == ENOENT && !history->time);
        return;
    }
    assert_ok(rig_read(session, &found));
    assert_matches(session, &found, history);
    check_shortcuts(session, world->seed);
}

static struct rig_commit pick_commit(struct world *world)
{
    struct rig_commit commit = {world->serial,
                                world->serial / 8,
                                1 + (unsigned)pick(world, 6),
                                {2 + (unsigned)pick(world, 60)},
                                pick(world, 9) ? 0 : 30};

    world->serial++;
    if (world->repetitive) {
        commit.build /= 8;
        commit.seconds *= 8;
        commit.marks = 0;
    }
    for (size_t kind = KP_STACK_WAITS; kind < KP_STACK_KINDS; kind++)
        commit.stacks[kind] =
            pick(world, 3) ? 0 : (unsigned)pick(world, world->repetitive ? 20 : 150);
    return commit;
}

static void add_to_history(struct history *history, const struct rig_commit *commit)
{
    for (size_t kind = 0; kind < KP_STACK_KINDS; kind++)
        history->counts[commit->serial][kind] = commit->stacks[kind] * commit->seconds;
    history->time += commit->seconds * KP_SECOND;
}

static void commit(struct world *world)
{
    struct rig_commit commit = pick_commit(world);

    assert_ok(rig_commit(&world->rig, &commit));
    add_to_history(&world->current, &commit);
}

static void retain_a_little(struct world *world)
{
    for (uint64_t steps = 1 + pick(world, 4); steps; steps--)
        rig_retain_once(&world->rig);
}

static void commit_on_bad_disk(struct world *world)
{
    struct rig_commit commit = pick_commit(world);

    rig_arm_fault(1 + (long)pick(world, 120), false);
    if (kp_succeeded(rig_commit(&world->rig, &commit)))
        add_to_history(&world->current, &commit);
    retain_a_little(world);
    rig_disarm_fault();
}

/* The clock may be set either way while the daemon is stopped, and the limit may change. */
static void restart(struct world *world)
{
    rig_stop(&world->rig);
    if (!pick(world, 3))
        world->rig.now += pick(world, 400) * KP_SECOND - 200 * KP_SECOND;
    if (!pick(world, 3))
        world->rig.retention.limit = (world->repetitive ? UINT64_C(200000) : 30000)
                                     << pick(world, 4);
    rig_start(&world->rig);
}

static void jump_ahead(struct world *world)
{
    world->rig.now += pick(world, 100000) * KP_SECOND;
}

static void kill_at_work(struct world *world)
{
    struct rig_commit commit = pick_commit(world);
    long calls = 1 + (long)pick(world, 400);
    static struct rig_contents found;
    KP_AUTO(kp_session) session = NULL;
    int status = 0;
    pid_t child = fork();

    if (!child) {
        rig_arm_fault(calls, true);
        kp_error_destroy(rig_commit(&world->rig, &commit));
        rig_retain(&world->rig);
        _exit(0);
    }
    assert_true(waitpid(child, &status, 0) == child && status == 0);
    world->rig.now += commit.seconds * KP_SECOND;
    if (kp_succeeded(kp_session_open(world->scratch.path, KP_CURRENT, &session)) && session &&
        kp_succeeded(rig_read(session, &found)) &&
        found.time + session->manifest.expired_time > world->current.time)
        add_to_history(&world->current, &commit);
    restart(world);
}

static void begin_next_session(struct world *world)
{
    memset(&world->current, 0, sizeof world->current);
    kp_retention_release(&world->rig.retention);
    world->rig.retention.images_changed = true;
    world->rig.run_start = world->rig.now;
    rig_retain_once(&world->rig);
}

static void reset(struct world *world)
{
    assert_ok(kp_writer_reset(world->rig.writer));
    begin_next_session(world);
}

static void save(struct world *world)
{
    char name[] = {(char)('a' + world->saved_count), '\0'};

    if (world->saved_count == MOST_SAVED || !world->current.time)
        return;
    assert_ok(kp_writer_save(world->rig.writer, name));
    world->saved[world->saved_count++] = world->current;
    begin_next_session(world);
}

static void lose_manifest(struct world *world)
{
    commit(world);
    assert_true(kp_dir_remove(world->scratch.dir, "samples/current/" KP_MANIFEST));
    check_session(world, KP_CURRENT, &world->current);
    if (pick(world, 2))
        restart(world);
    else
        commit(world);
}

static void close_reader(struct reader *reader)
{
    static struct rig_contents again;

    if (!reader->session)
        return;
    assert_ok(rig_read(reader->session, &again));
    assert_memory_equal(&again, &reader->contents, sizeof again);
    kp_session_destroy(KP_TAKE(reader->session));
}

static void open_or_close_reader(struct world *world)
{
    struct reader *reader = &world->readers[pick(world, READERS)];

    if (reader->session) {
        close_reader(reader);
    } else if (world->current.time) {
        assert_ok(kp_session_open(world->scratch.path, KP_CURRENT, &reader->session));
        assert_ok(rig_read(reader->session, &reader->contents));
        assert_matches(reader->session, &reader->contents, &world->current);
    }
}

static void check_current(struct world *world)
{
    check_session(world, KP_CURRENT, &world->current);
}

static void take_step(struct world *world)
{
    static const struct {
        unsigned weight;
        void (*take)(struct world *);
    } steps[] = {{70, commit},
                 {60, retain_a_little},
                 {20, open_or_close_reader},
                 {12, check_current},
                 {12, kill_at_work},
                 {10, commit_on_bad_disk},
                 {7, restart},
                 {3, jump_ahead},
                 {3, lose_manifest},
                 {2, save},
                 {1, reset}};
    uint64_t choice = pick(world, 200);
    size_t i = 0;

    for (; choice >= steps[i].weight; i++)
        choice -= steps[i].weight;
    steps[i].take(world);
}

static void assert_no_stray_rollups(const struct world *world)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};
    size_t found = 0, listed = 0;

    kp_dir_list(world->scratch.dir, "samples/current", &names);
    KP_EACH(name, &names)
        found += strstr(*name, "rollup") != NULL;
    KP_EACH(segment, &world->rig.writer->manifest.segments)
        listed += segment->rollup.length > 0;
    assert_int_equal(found, listed);
}

/* What killed commits wrote to segments that have not expired yet, which may exceed the limit. */
static uint64_t bytes_of_killed_commits(const struct kp_writer *writer)
{
    uint64_t bytes = 0;

    for (enum kp_image_kind kind = 0; kind < KP_IMAGE_KINDS; kind++) {
        KP_AUTO_STRINGS struct kp_strings names = {0};

        kp_dir_list(writer->session, kp_image_folder(kind), &names);
        KP_EACH(listed, &names) {
            KP_AUTO_FREE char *name = kp_format("%s/%s", kp_image_folder(kind), *listed);
            struct kp_stored_file file;

            if (kp_stored_file_parse_name(name, &file) && !file.generation &&
                kp_manifest_segment(&writer->manifest, file.first))
                bytes += kp_dir_size(writer->session, name);
        }
    }
    KP_EACH(entry, &writer->manifest.entries)
        KP_EACH(file, &entry->files)
            bytes -= file->generation ? 0 : file->length;
    return bytes;
}

/* Once the readers have gone, nothing is left over and the limit holds. */
static void assert_tidy_in_the_end(struct world *world)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    for (size_t i = 0; i < READERS; i++)
        close_reader(&world->readers[i]);
    restart(world);
    commit(world);
    rig_retain(&world->rig);
    check_current(world);
    for (size_t i = 0; i < world->saved_count; i++)
        check_session(world, (char[]){(char)('a' + i), '\0'}, &world->saved[i]);
    kp_dir_list(world->scratch.dir, "samples", &names);
    assert_int_equal(names.count, world->saved_count + 1);
    assert_in_range(kp_dir_size(world->scratch.dir, "samples/current"), 1,
                    world->rig.retention.limit + bytes_of_killed_commits(world->rig.writer));
    assert_no_stray_rollups(world);
}

static void live(uint64_t seed, bool repetitive)
{
    KP_AUTO_FREE struct world *world = KP_NEW(struct world);

    print_message("seed %ju\n", (uintmax_t)seed);
    assert_ok(kp_scratch_open(&world->scratch));
    world->seed = seed;
    world->rig = (struct rig){world->scratch.path, .retention.limit = repetitive ? 400000 : 60000,
                              .retention.least_rolled_up = repetitive};
    world->repetitive = repetitive;
    rig_start(&world->rig);
    for (int i = 0; i < STEPS; i++)
        take_step(world);
    assert_tidy_in_the_end(world);
    rig_stop(&world->rig);
    kp_scratch_release(&world->scratch);
}

TEST(any_order_of_events_gives_what_the_model_says)
{
    const char *chosen = getenv("KPROF_SEED");

    if (chosen) {
        live(strtoull(chosen, NULL, 10), false);
    } else {
        live(23, false);  /* it loses the manifest after a commit that failed */
        live(218, false); /* killed commits leave files that no manifest lists */
    }
    for (uint64_t seed = 1; !chosen && seed <= rig_effort(2, 400); seed++)
        live(seed, false);
}

TEST(rollups_and_seek_points_change_no_count_whatever_happens)
{
    for (uint64_t seed = 1; seed <= rig_effort(1, 200); seed++)
        live(seed, true);
    assert_true(blocks_saved_by_rollups > 0 && files_entered_midway > 0);
}

/* A hash of all that a scan gives, in its order. */
static bool wants_all(void *context __attribute__((unused)),
                      const char *name __attribute__((unused)))
{
    return true;
}

static void record_and_save(struct rig *rig, uint32_t commits)
{
    for (uint32_t serial = 0; serial < commits; serial++) {
        KP_AUTO_FREE char *name = kp_format("s%u", serial);

        if (!kp_succeeded(rig_commit(rig, &(struct rig_commit){serial, serial / 4, 4, {50}})))
            _exit(1);
        rig_retain(rig);
        if (serial % 40 == 39 && !kp_succeeded(kp_writer_save(rig->writer, name)))
            _exit(1);
    }
    _exit(0);
}

/* Returns the samples that were ever stored, all of which must be there or have expired. */
static uint64_t read_all_sessions(const char *path)
{
    KP_AUTO_SESSIONS struct kp_sessions sessions = {0};
    static struct rig_contents found;
    uint64_t total = 0;
    bool has_current = false;

    assert_ok(kp_sessions_open(path, wants_all, NULL, &sessions, NULL));
    KP_EACH(session, &sessions) {
        assert_ok(rig_read(*session, &found));
        assert_true(!found.warnings && !found.nameless);
        assert_int_equal(found.counts[KP_STACK_SAMPLES] +
                             (*session)->manifest.losses[KP_STACK_SAMPLES].expired,
                         kp_session_counter(*session, KP_STORED));
        total += kp_session_counter(*session, KP_STORED);
        has_current |= kp_equal((*session)->name, KP_CURRENT);
    }
    assert_true(has_current);
    assert_int_equal(total / (40 * UINT64_C(200)) - (sessions.count - 1) <= 1, true);
    return total;
}

TEST(a_reader_in_another_process_sees_every_sample_once)
{
    KP_AUTO_SCRATCH struct kp_scratch scratch = {0};
    uint32_t commits = (uint32_t)rig_effort(130, 2000);
    uint64_t last = 0;
    int status = 0;

    assert_ok(kp_scratch_open(&scratch));
    struct rig rig = {scratch.path, .retention.limit = 16000};

    rig_start(&rig);
    assert_ok(kp_writer_publish(rig.writer));
    pid_t child = fork();

    if (!child)
        record_and_save(&rig, commits);
    rig_stop(&rig);
    while (waitpid(child, &status, WNOHANG) == 0) {
        uint64_t total = read_all_sessions(scratch.path);

        assert_in_range(total, last, commits * UINT64_C(200));
        last = total;
    }
    assert_int_equal(status, 0);
    assert_int_equal(read_all_sessions(scratch.path), commits * UINT64_C(200));
}

RUN_TESTS(cmocka_unit_test(any_order_of_events_gives_what_the_model_says),
          cmocka_unit_test(rollups_and_seek_points_change_no_count_whatever_happens),
          cmocka_unit_test(a_reader_in_another_process_sees_every_sample_once))
