/* Which build a mapped file is, what generated code is called, and what outlives a loss. */
#include "image/perf_map.h"
#include "unit/stage_fixture.h"

static int set_up(void **state)
{
    return stage_fixture_open(state, (char *[]){"work"}, 1);
}

static struct kp_build_id with_symbols(size_t size, uint32_t count, uint64_t hash)
{
    struct kp_build_id id =
        kp_build_id_from("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-+", size);

    id.symbol_count = count;
    id.symbol_hash = hash;
    return id;
}

static bool equal(struct kp_build_id a, struct kp_build_id b)
{
    return kp_build_id_equal(&a, &b);
}

TEST(a_file_is_of_a_build_unless_it_has_as_many_symbols_and_others)
{
    assert_false(equal(with_symbols(20, 7, 1), with_symbols(20, 7, 3)));
    assert_true(equal(with_symbols(20, 7, 1), with_symbols(20, 0, 3)));
    assert_true(equal(with_symbols(32, 7, 1), with_symbols(20, 0, 0)));
    assert_false(equal(with_symbols(32, 7, 1), with_symbols(16, 0, 0)));
    assert_false(equal(with_symbols(32, 0, 0), with_symbols(33, 0, 0)));
}

TEST(an_id_of_any_length_is_stored_whole)
{
    for (size_t size = 0; size <= KP_LONGEST_BUILD_ID; size++) {
        for (uint32_t count = 0; count < 2; count++) {
            struct kp_build_id id = with_symbols(size, count, count * UINT64_MAX);
            KP_AUTO_BUF struct kp_buf stored = {0};

            kp_build_id_put(&stored, &id);
            struct kp_cursor cursor = kp_cursor_over(stored.data, stored.size);
            struct kp_build_id read = kp_build_id_get(&cursor);

            assert_true(!cursor.failed && !cursor.left);
            assert_string_equal(kp_build_id_full_text(&read).text, kp_build_id_full_text(&id).text);
            assert_true(read.symbol_count == count && read.symbol_hash == id.symbol_hash);
        }
    }
}

static const char *name_at(const struct kp_perf_map *map, uint64_t address, uint64_t time)
{
    const char *name = kp_perf_map_find(map, address, time);

    return name ? name : "none";
}

TEST(a_later_line_of_a_perf_map_counts_from_when_it_is_sure)
{
    char first[] = "0x1000 0x100 old name \r\nnonsense\n2000 10 kept\n3000 ffffffffffffffff huge\n",
         second[] = "1080 100 new\n2000 10 kept\n4000 10 unfinished";
    KP_AUTO_NAMES struct kp_names names = {0};
    struct kp_perf_map *old = kp_perf_map_extend(NULL, first, sizeof first - 1, &names, 10),
                       *map = kp_perf_map_extend(old, second, sizeof second - 1, &names, 20);

    assert_string_equal(name_at(old, 0x10ff, 1), "old name");
    assert_string_equal(name_at(old, 0x1100, 1), "none");
    assert_string_equal(name_at(map, 0x10ff, 19), "none");
    assert_string_equal(name_at(map, 0x10ff, 20), "new");
    assert_string_equal(name_at(map, 0x1000, 20), "none");
    assert_string_equal(name_at(map, 0x2000, 1), "kept");
    assert_int_equal(map->count, 2);
    kp_perf_map_destroy(old);
    kp_perf_map_destroy(map);
}

static void put(const struct stage_fixture *fixture, const char *name, const char *text)
{
    assert_ok(kp_dir_replace(fixture->scratch.dir, name, text, strlen(text)));
}

static void map(struct stage *stage, const char *path, struct kp_build_id id)
{
    kp_recorder_mapping(stage->recorder,
                        &(struct kp_mapping_record){stage->now, 0x1000, 0x2000, 0, 0, stage->tid,
                                                    stage->tid, id, path});
}

/* The one image or label that a sample at 0x1010 is stored under. */
static const struct kp_block *sample_block(struct stage_fixture *fixture)
{
    stage_sample(&fixture->stage, ADDRESSES(0x1010));
    stage_wait(&fixture->stage, 1);
    take_rows(fixture, false);
    assert_int_equal(fixture->commit.batch->blocks.count, 1);
    return fixture->commit.batch->blocks.at[0];
}

TEST(a_perf_map_is_read_under_the_number_that_its_process_has_for_itself)
{
    put(FIXTURE, "proc/100/status", "Name:\tjit\nNStgid:\t100\t7\n");
    put(FIXTURE, "tmp/perf-100.map", "1000 100 outside\n");
    put(FIXTURE, "proc/100/root/tmp/target", "1000 100 linked\n");
    assert_int_equal(symlinkat("target", FIXTURE->scratch.dir, "proc/100/root/tmp/perf-7.map"), 0);
    map(STAGE, "//anon", (struct kp_build_id){0});
    assert_string_equal(sample_block(FIXTURE)->regions.at[0].section, "(code in no file)");
    put(FIXTURE, "proc/100/root/tmp/perf-7.map", "1000 100 inside\n");
    assert_string_equal(sample_block(FIXTURE)->regions.at[0].section, "inside");
}

TEST(a_file_that_was_out_of_reach_is_looked_for_again)
{
    KP_AUTO(kp_elf) self = NULL;

    assert_ok(kp_elf_open("/proc/self/exe", &self));
    STAGE->wall_offset = kp_clock(CLOCK_REALTIME) + 60 * KP_SECOND - STAGE->now;
    map(STAGE, "/app", kp_build_id_from(self->id.bytes, self->id.size));
    assert_int_equal(sample_block(FIXTURE)->images.at[0].id.symbol_hash, 0);
    put_copy(FIXTURE->scratch.dir, "proc/100/root/app", self->fd);
    sample_block(FIXTURE);
    assert_int_equal(sample_block(FIXTURE)->images.at[0].id.symbol_hash, self->id.symbol_hash);
}

TEST(a_program_that_runs_again_is_known_until_its_file_is_replaced)
{
    KP_AUTO(kp_elf) self = NULL;

    assert_ok(kp_elf_open("/proc/self/exe", &self));
    struct kp_build_id told = kp_build_id_from(self->id.bytes, self->id.size);

    STAGE->wall_offset = kp_clock(CLOCK_REALTIME) + 60 * KP_SECOND - STAGE->now;
    put_copy(FIXTURE->scratch.dir, "app", self->fd);
    for (int run = 0; run < 2; run++) {
        map(STAGE, "/app", told);
        assert_int_equal(sample_block(FIXTURE)->images.at[0].id.symbol_hash, self->id.symbol_hash);
    }
    put(FIXTURE, "app", "another file");
    map(STAGE, "/app", told);
    assert_int_equal(sample_block(FIXTURE)->images.at[0].id.symbol_hash, 0);
}

/* Opening one for reading would wait for a writer, and this test would hang. */
TEST(a_fifo_in_place_of_a_mapped_file_is_not_opened)
{
    assert_int_equal(mkfifoat(FIXTURE->scratch.dir, "app", 0600), 0);
    map(STAGE, "/app", (struct kp_build_id){0});
    assert_string_equal(sample_block(FIXTURE)->regions.at[0].section,
                        "(a file that could not be identified)");
}

TEST(a_thread_keeps_its_name_through_a_loss_until_one_scan_tells_better)
{
    kp_recorder_task(STAGE->recorder, &(struct kp_task_record){KP_TASK_RENAMED, STAGE->now, 100,
                                                               100, .comm = "before"});
    for (int losses = 0; losses < 5; losses++) {
        kp_recorder_mappings_lost(STAGE->recorder);
        kp_recorder_scan_processes(STAGE->recorder, 0);
    }
    assert_int_equal(STAGE->work.count, 1);
    put(FIXTURE, "proc/100/task/100/comm", "after\n");
    assert_string_equal(sample_block(FIXTURE)->tasks.at[0].comm, "before");
    assert_string_equal(sample_block(FIXTURE)->tasks.at[0].comm, "after");
}

RUN_TESTS(cmocka_unit_test(a_file_is_of_a_build_unless_it_has_as_many_symbols_and_others),
          cmocka_unit_test(an_id_of_any_length_is_stored_whole),
          cmocka_unit_test(a_later_line_of_a_perf_map_counts_from_when_it_is_sure),
          STAGE_TEST(a_perf_map_is_read_under_the_number_that_its_process_has_for_itself),
          STAGE_TEST(a_file_that_was_out_of_reach_is_looked_for_again),
          STAGE_TEST(a_program_that_runs_again_is_known_until_its_file_is_replaced),
          STAGE_TEST(a_fifo_in_place_of_a_mapped_file_is_not_opened),
          STAGE_TEST(a_thread_keeps_its_name_through_a_loss_until_one_scan_tells_better))
