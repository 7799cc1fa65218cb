/* Both module watchers: on the BPF program's events, and on a fake /proc and /sys. */
#include "daemon/source/modules.h"
#include "modules/bpf/assembler.h"
#include "unit/stage_fixture.h"

#define INIT_TEXT (STAGE_MODULES + 0x9000)

static int set_up(void **state)
{
    return stage_fixture_open(state, (char *[]){"work"}, 1);
}

static void send(struct kp_module_assembler *events, const struct stage *stage,
                 enum watch_type type, const char *text, const uint64_t *values, size_t count)
{
    struct watch_event event = {.type = type,
                                .tgid = 9,
                                .tid = 9,
                                .time = stage->now,
                                .module = type == WATCH_PLACED ? 0 : 42};

    memcpy(event.values, values, count * sizeof *values);
    kp_copy_string(event.text, sizeof event.text, text);
    kp_module_assembler_take(events, &event, offsetof(struct watch_event, text) + strlen(text) + 1);
    kp_module_assembler_caught_up(events, stage->now);
}

static void send_load(struct kp_module_assembler *events, const struct stage *stage)
{
    send(events, stage, WATCH_MODULE, "dp", ADDRESSES(STAGE_MODULES, 0x1000, INIT_TEXT, 0x1000));
    send(events, stage, WATCH_SECTION, ".text", ADDRESSES(STAGE_MODULES));
    send(events, stage, WATCH_SECTION, ".init.text", ADDRESSES(INIT_TEXT));
    send(events, stage, WATCH_SYMBOL, "dp_poll", ADDRESSES(STAGE_MODULES, 0x80, STT_FUNC));
    send(events, stage, WATCH_PATH_PART, "dp.ko.xz", ADDRESSES(0));
    send(events, stage, WATCH_PATH_PART, "build", ADDRESSES(0));
    send(events, stage, WATCH_PATH_END, "", ADDRESSES(0));
    send(events, stage, WATCH_COMPLETE, "", ADDRESSES(WATCH_COMING, 0));
}

TEST(a_load_names_its_setters_its_init_code_and_then_its_text_alone)
{
    KP_CLEANUP(kp_module_assembler_release)
    struct kp_module_assembler events = {.setup = module_source_add(&STAGE->sources)};

    send(&events, STAGE, WATCH_PLACED, "", ADDRESSES(0));
    assert_string_equal(SAMPLE(STAGE_MODULES + 4, KERNEL(0)), "");
    STAGE->now += 10;
    send_load(&events, STAGE);
    assert_string_equal(take_rows(FIXTURE, false), "process dp+4 vmlinux+7");
    assert_int_equal(FIXTURE->commit.images.at[0].symbols.symbols.count, 1);
    assert_string_equal(SAMPLE(INIT_TEXT + 8), "process dp+8");
    send(&events, STAGE, WATCH_INIT_DONE, "", ADDRESSES(0));
    STAGE->now++;
    assert_string_equal(SAMPLE(INIT_TEXT + 8), "unknown [unknown]+0");
    assert_string_equal(SAMPLE(STAGE_MODULES + 4), "process dp+4");
    send(&events, STAGE, WATCH_FREED, "", ADDRESSES(0));
    STAGE->now++;
    assert_string_equal(SAMPLE(STAGE_MODULES + 4), "unknown [unknown]+0");
}

TEST(a_rejected_load_gives_its_samples_to_no_other_module)
{
    KP_CLEANUP(kp_module_assembler_release)
    struct kp_module_assembler events = {.setup = module_source_add(&STAGE->sources)};

    send(&events, STAGE, WATCH_PLACED, "", ADDRESSES(0));
    stage_sample(STAGE, ADDRESSES(STAGE_MODULES + 4, KERNEL(0)));
    STAGE->now += 10;
    send(&events, STAGE, WATCH_PLACED, "", ADDRESSES(0));
    send_load(&events, STAGE);
    assert_string_equal(take_rows(FIXTURE, false), "process [unknown]+0 vmlinux+7");
}

TEST(the_loaded_file_is_copied_as_slow_work_and_follows_its_samples)
{
    KP_CLEANUP(kp_module_assembler_release)
    struct kp_module_assembler events = {.setup = module_source_add(&STAGE->sources)};

    put_file(FIXTURE, "build/dp.ko.xz", "packed");
    send_load(&events, STAGE);
    assert_string_equal(SAMPLE(STAGE_MODULES + 4), "process dp+4");
    assert_int_equal(FIXTURE->commit.images.at[0].file, -1);
    stage_wait(STAGE, 1);
    take_rows(FIXTURE, false);
    assert_int_equal(kp_file_size(FIXTURE->commit.images.at[0].file), 6);
    assert_string_equal(FIXTURE->commit.batch->loads.at[0].image.path, "/build/dp.ko.xz");
}

static void put_live_module(const struct stage_fixture *fixture)
{
    put_file(fixture, "proc/modules", "dp 16384 0 - Live 0xffffffffc0000000 (O)\n");
    put_file(fixture, "proc/kallsyms",
             "ffffffffc0000000 t dp_poll\t[dp]\nffffffffc0000080 t dp_poll.cold\t[dp]\n"
             "ffffffffc0100000 t other\t[other]\nffffffffc0002000 t dp_traced_init\t[dp]\n");
    put_file(fixture, "sys/module/dp/sections/.text", "0xffffffffc0000000\n");
}

TEST(symbols_that_the_ring_had_no_room_for_come_from_kallsyms)
{
    KP_CLEANUP(kp_module_assembler_release)
    struct kp_module_assembler events = {.setup = module_source_add(&STAGE->sources)};
    static const uint32_t note[] = {4, 20, NT_GNU_BUILD_ID, 'G' | 'N' << 8 | 'U' << 16, 1, 2, 3,
                                    4, 5};
    struct watch_event id = {.type = WATCH_NOTE, .tid = 9, .module = 42};

    put_live_module(FIXTURE);
    assert_ok(kp_dir_replace(FIXTURE->scratch.dir, "sys/module/dp/notes/.note.gnu.build-id", note,
                             sizeof note));
    memcpy(id.text, note, sizeof note);
    send(&events, STAGE, WATCH_MODULE, "dp", ADDRESSES(STAGE_MODULES, 0x1000, 0, 0));
    send(&events, STAGE, WATCH_SECTION, ".text", ADDRESSES(STAGE_MODULES));
    kp_module_assembler_take(&events, &id, sizeof id);
    send(&events, STAGE, WATCH_COMPLETE, "", ADDRESSES(WATCH_COMING, true));
    sources_catch_up(&STAGE->sources);
    stage_wait(STAGE, 10);
    assert_string_equal(SAMPLE(STAGE_MODULES + 4), "process dp+4");
    assert_int_equal(FIXTURE->commit.images.at[0].symbols.symbols.count, 2);
}

TEST(without_bpf_a_module_is_trusted_between_two_looks_at_it)
{
    put_live_module(FIXTURE);
    module_watcher_open(&STAGE->sources, &(struct kp_recording_options){.no_bpf = true});
    sources_catch_up(&STAGE->sources);
    assert_string_equal(SAMPLE(STAGE_MODULES + 4, KERNEL(0)), "");
    stage_wait(STAGE, 10);
    assert_string_equal(take_rows(FIXTURE, false), "process dp+4 vmlinux+7");
    assert_int_equal(FIXTURE->commit.images.at[0].symbols.symbols.count, 2);
    put_file(FIXTURE, "proc/modules", "");
    assert_true(kp_dir_remove(FIXTURE->scratch.dir, "sys/module/dp"));
    stage_wait(STAGE, 10);
    assert_string_equal(SAMPLE(STAGE_MODULES + 4), "unknown [unknown]+0");
}

RUN_TESTS(STAGE_TEST(a_load_names_its_setters_its_init_code_and_then_its_text_alone),
          STAGE_TEST(a_rejected_load_gives_its_samples_to_no_other_module),
          STAGE_TEST(the_loaded_file_is_copied_as_slow_work_and_follows_its_samples),
          STAGE_TEST(symbols_that_the_ring_had_no_room_for_come_from_kallsyms),
          STAGE_TEST(without_bpf_a_module_is_trusted_between_two_looks_at_it))
