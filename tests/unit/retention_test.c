#include <zlib.h>

#include "base/dir.h"
#include "store/format/calls_file.h"
#include "store/format/manifest_file.h"
#include "store/retention/retention_plan.h"
#include "unit/store_rig.h"

struct fixture {
    struct kp_scratch scratch;
    struct rig rig;
    struct rig_contents found;
    uint32_t serial;
};

static struct fixture *fixture_create(uint64_t limit)
{
    struct fixture *fixture = KP_NEW(struct fixture);

    assert_ok(kp_scratch_open(&fixture->scratch));
    fixture->rig = (struct rig){fixture->scratch.path, .retention.limit = limit};
    rig_start(&fixture->rig);
    return fixture;
}

static void fixture_destroy(struct fixture *fixture)
{
    rig_stop(&fixture->rig);
    kp_scratch_release(&fixture->scratch);
    free(fixture);
}
KP_DEFINE_AUTO(fixture)

static void record(struct fixture *fixture, unsigned commits, struct rig_commit like)
{
    while (commits--) {
        like.serial = fixture->serial++;
        assert_ok(rig_commit(&fixture->rig, &like));
        rig_retain(&fixture->rig);
    }
    rig_read_current(fixture->scratch.path, &fixture->found);
}

static uint64_t size_of(const struct fixture *fixture)
{
    return kp_dir_size(fixture->scratch.dir, "samples/current");
}

static void assert_bounded(const struct fixture *fixture)
{
    assert_in_range(size_of(fixture), 1, fixture->rig.retention.limit);
}

static const struct rig_commit busy = {.seconds = 4, .stacks = {100}};

TEST(a_flood_of_marks_pushes_no_sample_out)
{
    KP_AUTO(fixture) fixture = fixture_create(200000);

    record(fixture, 100, busy);
    record(fixture, 100, (struct rig_commit){.seconds = 1, .stacks = {2}, .marks = 1000});
    assert_bounded(fixture);
    assert_int_equal(fixture->found.counts[KP_STACK_SAMPLES], 40200);
    assert_int_equal(fixture->found.time, 500 * KP_SECOND);
    assert_in_range(fixture->found.marks, 1, 10000);
    assert_int_equal(fixture->found.marks + fixture->rig.writer->manifest.expired_marks, 100000);
}

TEST(a_flood_of_one_kind_of_stack_pushes_out_no_other)
{
    for (enum kp_stack_kind flood = KP_STACK_WAITS; flood < KP_STACK_KINDS; flood++) {
        KP_AUTO(fixture) fixture = fixture_create(100000);
        struct rig_commit commit = {.seconds = 4, .stacks = {4, 1, 1, 1}};

        commit.stacks[flood] = 1000;
        record(fixture, 60, commit);
        assert_bounded(fixture);
        for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++) {
            uint64_t expired = fixture->rig.writer->manifest.losses[kind].expired;

            assert_int_equal(expired > 0, kind == flood);
            assert_int_equal(fixture->found.counts[kind] + expired,
                             UINT64_C(240) * commit.stacks[kind]);
        }
    }
}

TEST(a_flood_of_results_of_kp_calls_loses_only_its_own_oldest)
{
    KP_AUTO(fixture) fixture = fixture_create(100000);
    static const char result[3000];

    for (int i = 10; i < 60; i++) {
        KP_AUTO_FREE char *name = kp_format(KP_CALLS_FOLDER "/%d-dpNic.kpc", i);

        assert_ok(kp_dir_replace(fixture->rig.writer->session, name, result, sizeof result));
    }
    record(fixture, 10, busy);
    assert_int_equal(fixture->found.counts[KP_STACK_SAMPLES], 4000);
    assert_int_equal(fixture->rig.writer->manifest.expired_calls, 48);
    assert_true(kp_dir_has(fixture->rig.writer->session, KP_CALLS_FOLDER "/58-dpNic.kpc"));
    assert_bounded(fixture);
}

TEST(a_manifest_that_many_restarts_have_grown_counts_towards_the_limit)
{
    KP_AUTO(fixture) fixture = fixture_create(50000);

    for (int run = 0; run < 500; run++) {
        rig_stop(&fixture->rig);
        rig_start(&fixture->rig);
        record(fixture, 1, busy);
        assert_bounded(fixture);
    }
    const struct kp_writer *writer = fixture->rig.writer;

    /* With its copy, that is more than the fifth which stacks leave free. */
    assert_true(kp_dir_size(writer->session, KP_MANIFEST) > 50000 / 10);
    assert_true(fixture->found.counts[KP_STACK_SAMPLES] > 0);
    assert_int_equal(fixture->found.counts[KP_STACK_SAMPLES] +
                         writer->manifest.losses[KP_STACK_SAMPLES].expired,
                     500 * 400);
}

TEST(a_free_goes_with_its_allocation)
{
    KP_AUTO(fixture) fixture = fixture_create(30000);
    struct rig *rig = &fixture->rig;

    record(fixture, 60, (struct rig_commit){.seconds = 4, .stacks = {100, 0, 0, 10}});
    uint64_t before = fixture->found.counts[KP_STACK_ALLOCATIONS];
    KP_AUTO(kp_batch) batch = kp_batch_create();
    const struct kp_image module = rig_module(0);
    const struct kp_region region = kp_region_make(&module, ".text");

    kp_batch_add_sample(batch, &(struct kp_sample){&(struct kp_frame){&region, 1},
                                                   1,
                                                   &(struct kp_task){0},
                                                   &(struct kp_event_info){"e"},
                                                   {rig->run_start, rig->run_start + KP_SECOND},
                                                   .count = 1,
                                                   .kind = KP_STACK_ALLOCATIONS,
                                                   .detail = KP_FREED});
    batch->run = (struct kp_run){rig->run_start, rig->now};
    assert_ok(kp_writer_commit(rig->writer, batch));
    rig_read_current(rig->path, &fixture->found);
    assert_in_range(before, 1, 2399);
    assert_int_equal(fixture->found.counts[KP_STACK_ALLOCATIONS], before);
}

/* The bytes that retention reads and writes for each that is recorded, once the session is full. */
static double cost_when_full(uint64_t limit)
{
    KP_AUTO(fixture) fixture = fixture_create(limit);
    struct rig_commit commit = {.seconds = 20, .stacks = {200}};
    uint64_t recorded = 0, retained = 0;

    while (recorded < limit) {
        uint64_t start = rig_bytes_moved;

        commit.serial++;
        assert_ok(rig_commit(&fixture->rig, &commit));
        uint64_t committed = rig_bytes_moved;

        rig_retain(&fixture->rig);
        if (fixture->rig.writer->manifest.losses[KP_STACK_SAMPLES].expired) {
            recorded += committed - start;
            retained += rig_bytes_moved - committed;
        }
    }
    return (double)retained / (double)recorded;
}

/* Each byte is read once, and a merged neighbour of half a segment at most is read and written. */
TEST(retention_costs_in_proportion_to_what_comes_in)
{
    assert_true(cost_when_full(200000) < 3);
}

TEST(what_a_lowered_limit_has_no_room_for_is_dropped_unread)
{
    KP_AUTO(fixture) fixture = fixture_create(1000000);

    while (size_of(fixture) < 700000)
        record(fixture, 10, (struct rig_commit){.seconds = 2, .stacks = {500}});
    uint64_t size = size_of(fixture), start = rig_bytes_moved;

    /* A merged segment takes 9,000 bytes and goes whole. Four fifths less one is over half. */
    fixture->rig.retention.limit = 36000;
    rig_retain(&fixture->rig);
    assert_in_range(rig_bytes_moved - start, 1, size / 2);
    assert_bounded(fixture);
    rig_read_current(fixture->scratch.path, &fixture->found);
    assert_int_equal(fixture->found.by_serial[fixture->serial - 1][KP_STACK_SAMPLES], 1000);
    assert_true(size_of(fixture) > 36000 / 2);
}

static enum kp_retention_action plan_for_segment(uint64_t bytes, uint64_t seconds)
{
    struct kp_session_segment segment = {.span = {RIG_START, RIG_START + seconds * KP_SECOND},
                                         .flags = KP_SEGMENT_CLOSED};
    struct kp_stored_file file = {.length = bytes};
    struct kp_entry entry = {rig_module(0), .files = {&file, 1}};

    return kp_retention_plan(
               &(struct kp_retention_state){1 << 30, .least_rolled_up = 1 << 20},
               &(struct kp_manifest){.segments = {&segment, 1}, .entries = {&entry, 1}})
        .action;
}

TEST(a_segment_that_filled_in_seconds_is_not_rolled_up)
{
    assert_int_equal(plan_for_segment(8 << 20, 9), KP_RETAIN_ROLL_UP);
    assert_int_equal(plan_for_segment(8 << 20, 7), KP_RETAIN_ALL);
}

/* The first segment that is merged, of a small merged one and a large one behind it. */
static size_t first_merged(uint64_t waits_expired_before)
{
    struct kp_session_segment segments[] = {
        {0, 0, .span = {100, 200}, .flags = KP_SEGMENT_CLOSED | KP_SEGMENT_MERGED},
        {1, 1, .span = {200, 300}, .flags = KP_SEGMENT_CLOSED}};
    struct kp_stored_file files[] = {{0, 0, .length = 100}, {1, 1, .length = 90000}};
    struct kp_entry entry = {rig_module(0), .files = {files, 2}};
    struct kp_manifest manifest = {.segments = {segments, 2}, .entries = {&entry, 1}};

    manifest.losses[KP_STACK_WAITS].expired_before = waits_expired_before;
    struct kp_retention_plan plan =
        kp_retention_plan(&(struct kp_retention_state){100000}, &manifest);

    assert_int_equal(plan.action, KP_RETAIN_MERGE);
    return plan.first;
}

TEST(no_minute_is_made_across_the_time_at_which_waits_expired)
{
    assert_int_equal(first_merged(100), 0);
    assert_int_equal(first_merged(200), 1);
    assert_int_equal(first_merged(300), 0);
}

TEST(a_damaged_journal_stops_nothing)
{
    for (int deleted = 0; deleted < 2; deleted++) {
        KP_AUTO(fixture) fixture = fixture_create(1 << 30);
        int session;

        record(fixture, 60, busy);
        session = fixture->rig.writer->session;
        if (deleted)
            assert_true(kp_dir_remove(session, "journal"));
        else
            assert_ok(kp_dir_replace(session, "journal", "nonsense", 8));
        fixture->rig.retention.limit = 30000;
        record(fixture, 1, busy);
        assert_bounded(fixture);
        assert_true(fixture->found.said_time_missing && size_of(fixture) > 30000 / 2);
        record(fixture, 100, busy);
        assert_bounded(fixture);
        assert_int_equal(fixture->found.warnings, 0);
        assert_int_equal(fixture->found.counts[0] +
                             fixture->rig.writer->manifest.losses[KP_STACK_SAMPLES].expired,
                         161 * 400);
    }
}

static bool has_names(const struct fixture *fixture, uint32_t build)
{
    const struct kp_image module = rig_module(build);
    KP_AUTO_FREE char *name = kp_format("images/%s", kp_build_id_text(&module.id).text);

    return kp_dir_has(fixture->scratch.dir, name);
}

static void record_builds_after_saving(struct fixture *fixture, const struct kp_buf *manifest)
{
    record(fixture, 1, busy);
    assert_ok(kp_writer_save(fixture->rig.writer, "old"));
    assert_true(kp_dir_remove(fixture->scratch.dir, "samples/old/" KP_MANIFEST_COPY));
    assert_ok(kp_dir_replace(fixture->scratch.dir, "samples/old/" KP_MANIFEST, manifest->data,
                             manifest->size));
    usleep(20000); /* file times tick every 10 ms at the slowest */
    for (uint32_t build = 1; build <= 40; build++)
        record(fixture, 1, (struct rig_commit){0, build, 4, {100}});
    assert_true(has_names(fixture, 0) && !has_names(fixture, 1) && has_names(fixture, 40));
}

TEST(a_damaged_saved_session_keeps_its_own_binaries_and_no_others)
{
    KP_AUTO(fixture) fixture = fixture_create(15000);

    record_builds_after_saving(fixture, &(struct kp_buf){(uint8_t *)"nonsense", 8});
}

TEST(so_does_one_in_a_newer_format)
{
    KP_AUTO(fixture) fixture = fixture_create(15000);
    KP_AUTO_BUF struct kp_buf header = {0};

    kp_buf_puts(&header, "KPROFM\r\n");
    kp_buf_u32(&header, KP_FORMAT_VERSION + 1);
    kp_buf_u64(&header, 0);
    kp_buf_u32(&header, (uint32_t)crc32_z(0, header.data, header.size));
    record_builds_after_saving(fixture, &header);
}

TEST(runs_are_bounded_and_their_books_kept)
{
    KP_AUTO_MANIFEST struct kp_manifest manifest = {0};

    for (uint64_t start = 1; start <= KP_RUN_LIMIT + 10; start++)
        kp_manifest_add_run(&manifest, &(struct kp_run){start, start + 1, .counters = {3}});
    assert_int_equal(manifest.runs.count, KP_RUN_LIMIT);
    assert_int_equal(kp_manifest_counter(&manifest, KP_RECEIVED), 3 * (KP_RUN_LIMIT + 10));
}

RUN_TESTS(cmocka_unit_test(a_flood_of_marks_pushes_no_sample_out),
          cmocka_unit_test(a_flood_of_one_kind_of_stack_pushes_out_no_other),
          cmocka_unit_test(a_flood_of_results_of_kp_calls_loses_only_its_own_oldest),
          cmocka_unit_test(a_manifest_that_many_restarts_have_grown_counts_towards_the_limit),
          cmocka_unit_test(a_free_goes_with_its_allocation),
          cmocka_unit_test(retention_costs_in_proportion_to_what_comes_in),
          cmocka_unit_test(what_a_lowered_limit_has_no_room_for_is_dropped_unread),
          cmocka_unit_test(a_segment_that_filled_in_seconds_is_not_rolled_up),
          cmocka_unit_test(no_minute_is_made_across_the_time_at_which_waits_expired),
          cmocka_unit_test(a_damaged_journal_stops_nothing),
          cmocka_unit_test(a_damaged_saved_session_keeps_its_own_binaries_and_no_others),
          cmocka_unit_test(so_does_one_in_a_newer_format),
          cmocka_unit_test(runs_are_bounded_and_their_books_kept))
