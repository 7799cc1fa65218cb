#include <linux/perf_event.h>

#include "unit/stage_fixture.h"

enum {
    WORK,
    KTHREAD,
    SOFTIRQ,
    INTERRUPT,
    FRED_ENTRY,
    FRED_INTERRUPT
};

static int set_up(void **state)
{
    char *functions[] = {"work",
                         "kthread",
                         "handle_softirqs",
                         "asm_common_interrupt",
                         "asm_fred_entrypoint_kernel",
                         "fred_extint"};

    return stage_fixture_open(state, functions, KP_COUNT(functions));
}

static uint64_t load(struct stage *stage, const char *name)
{
    return stage_load(stage, name, "1", 0, &(struct kp_strings){0});
}

/* The current task maps a file at 0x1000. */
static void map(struct stage *stage, const char *path, struct kp_build_id id)
{
    kp_recorder_mapping(stage->recorder,
                        &(struct kp_mapping_record){stage->now, 0x1000, 0x2000, 0x5000, 0,
                                                    stage->tid, stage->tid, id, path});
}

static void fork_from(struct stage *stage, uint32_t parent, uint32_t child)
{
    kp_recorder_task(stage->recorder, &(struct kp_task_record){KP_TASK_FORKED, stage->now, child,
                                                               child, parent, parent, NULL});
}

static void exec(struct stage *stage)
{
    kp_recorder_task(stage->recorder,
                     &(struct kp_task_record){KP_TASK_EXECUTED, stage->now, stage->tid, stage->tid,
                                              .comm = "other"});
}

/* Puts this test's own program into the fake root, and returns its build id. */
static struct kp_build_id put_program(const struct stage_fixture *fixture, const char *name)
{
    KP_AUTO(kp_elf) self = NULL;

    assert_ok(kp_elf_open("/proc/self/exe", &self));
    put_copy(fixture->scratch.dir, name, self->fd);
    return self->id;
}

/* A process in the fake /proc that has /app mapped at 0x1000. Its thread `tid` shows that. */
static void put_process(const struct stage_fixture *fixture, uint32_t tgid, uint32_t tid)
{
    KP_AUTO_FREE char *maps = kp_format("proc/%u/task/%u/maps", tgid, tid),
                      *comm = kp_format("proc/%u/task/%u/comm", tgid, tid);
    struct stat status;

    if (!kp_dir_has(fixture->scratch.dir, "app"))
        put_program(fixture, "app");
    assert_int_equal(fstatat(fixture->scratch.dir, "app", &status, 0), 0);
    KP_AUTO_FREE char *line =
        kp_format("1000-2000 r-xp 00005000 08:01 %ju /app\n", (uintmax_t)status.st_ino);

    put_file(fixture, maps, line);
    put_file(fixture, comm, "app\n");
}

/* So that files are older than their mappings. */
static void use_real_time_of_day(struct stage *stage)
{
    stage->wall_offset = kp_clock(CLOCK_REALTIME) + 60 * KP_SECOND - stage->now;
}

TEST(a_sample_gets_the_module_of_its_own_time)
{
    uint64_t start = STAGE->now;

    STAGE->now = start + 100;
    kp_recorder_module_unloaded(STAGE->recorder, load(STAGE, "a"), start + 200);
    STAGE->now = start + 300;
    load(STAGE, "b");
    STAGE->now = start + 50;
    assert_string_equal(SAMPLE(STAGE_MODULES + 4), "unknown [unknown]+0");
    STAGE->now = start + 150;
    assert_string_equal(SAMPLE(STAGE_MODULES + 4), "process a+4");
    STAGE->now = start + 250;
    assert_string_equal(SAMPLE(STAGE_MODULES + 4), "unknown [unknown]+0");
    STAGE->now = start + 350;
    assert_string_equal(SAMPLE(STAGE_MODULES + 4), "process b+4");
}

TEST(generated_code_in_a_dead_module_is_labelled)
{
    kp_recorder_module_unloaded(STAGE->recorder, load(STAGE, "a"), STAGE->now + 1);
    STAGE->now += 10;
    kp_recorder_generated(
        STAGE->recorder,
        &(struct kp_generated_record){STAGE->now, STAGE_MODULES, 64, true, false, "bpf_prog_1_x"});
    kp_recorder_generated(STAGE->recorder,
                          &(struct kp_generated_record){STAGE->now, STAGE_MODULES + 64, 64, false,
                                                        false, "ftrace_trampoline"});
    assert_string_equal(SAMPLE(STAGE_MODULES + 4), "process [bpf]+0");
    assert_string_equal(SAMPLE(STAGE_MODULES + 68), "process [trampolines]+0 [kprof]+0");
    assert_string_equal(SAMPLE(STAGE_MODULES + 128), "unknown [unknown]+0");
}

TEST(the_innermost_telling_function_gives_the_context)
{
    /* Return addresses step back into their call, but not one that an interrupt stopped. */
    assert_string_equal(SAMPLE(KERNEL(WORK), KERNEL(INTERRUPT), KERNEL(SOFTIRQ), KERNEL(KTHREAD)),
                        "hardirq vmlinux+8 vmlinux+307 vmlinux+208 vmlinux+107");
    assert_string_equal(SAMPLE(KERNEL(SOFTIRQ), KERNEL(INTERRUPT)),
                        "softirq vmlinux+208 vmlinux+307");
    assert_string_equal(SAMPLE(KERNEL(WORK), KERNEL(KTHREAD)), "kthread vmlinux+8 vmlinux+107");
    STAGE->tid = 0;
    assert_string_equal(SAMPLE(KERNEL(WORK)), "idle vmlinux+8");
}

TEST(with_fred_only_an_interrupt_is_hardirq_context)
{
    assert_string_equal(
        SAMPLE(KERNEL(WORK), KERNEL(FRED_INTERRUPT), KERNEL(FRED_ENTRY), KERNEL(WORK)),
        "hardirq vmlinux+8 vmlinux+507 vmlinux+407 vmlinux+8");
    assert_string_equal(SAMPLE(KERNEL(WORK), KERNEL(FRED_ENTRY), KERNEL(WORK)),
                        "process vmlinux+8 vmlinux+407 vmlinux+8");
}

TEST(user_stacks_follow_fork_and_exec_and_are_cut_outside_code)
{
    map(STAGE, "/nowhere/app", kp_build_id_made_up(1));
    fork_from(STAGE, 100, 101);
    STAGE->tid = 101;
    assert_string_equal(SAMPLE(KERNEL(WORK), PERF_CONTEXT_USER, 0x1010, 0x1020, 0x9999, 0x1030),
                        "process vmlinux+8 app+5010 app+501f [cut]+0");
    exec(STAGE);
    assert_string_equal(SAMPLE(0x1010), "process [unknown]+0 [cut]+0");
}

TEST(a_word_on_a_user_stack_is_no_context_marker)
{
    map(STAGE, "/nowhere/app", kp_build_id_made_up(1));
    assert_string_equal(SAMPLE(0x1010, PERF_CONTEXT_KERNEL, KERNEL(INTERRUPT)),
                        "process app+5010 [cut]+0");
    assert_string_equal(
        SAMPLE(KERNEL(WORK), PERF_CONTEXT_USER, 0x1010, UINT64_MAX, KERNEL(INTERRUPT)),
        "process vmlinux+8 app+5010 [cut]+0");
}

TEST(a_forked_process_keeps_its_mappings_when_its_parent_changes_them)
{
    map(STAGE, "/nowhere/old", kp_build_id_made_up(1));
    fork_from(STAGE, 100, 101);
    map(STAGE, "/nowhere/new", kp_build_id_made_up(2));
    assert_string_equal(SAMPLE(0x1010), "process new+5010");
    STAGE->tid = 101;
    assert_string_equal(SAMPLE(0x1010), "process old+5010");
}

TEST(a_sample_waits_while_its_program_is_identified)
{
    use_real_time_of_day(STAGE);
    put_process(FIXTURE, 100, 100);
    kp_recorder_scan_processes(STAGE->recorder, 0);
    stage_wait(STAGE, 1);
    assert_string_equal(SAMPLE(0x1010), "");
    assert_int_equal(taken_counter(FIXTURE, KP_RECEIVED), 0);
    stage_wait(STAGE, 1);
    assert_string_equal(take_rows(FIXTURE, false), "process app+5010");
    assert_int_equal(taken_counter(FIXTURE, KP_RECEIVED), 1);
}

TEST(a_process_whose_main_thread_has_exited_is_read_through_another)
{
    use_real_time_of_day(STAGE);
    put_file(FIXTURE, "proc/100/task/100/maps", "");
    put_process(FIXTURE, 100, 105);
    kp_recorder_scan_processes(STAGE->recorder, 0);
    stage_wait(STAGE, 1);
    stage_sample(STAGE, ADDRESSES(0x1010));
    stage_wait(STAGE, 1);
    assert_string_equal(take_rows(FIXTURE, false), "process app+5010");
}

TEST(a_scan_that_records_have_overtaken_gives_no_names)
{
    put_process(FIXTURE, 100, 100);
    kp_recorder_scan_processes(STAGE->recorder, 0);
    STAGE->work.at[0]->run(STAGE->work.at[0]);
    STAGE->now += 10;
    exec(STAGE);
    STAGE->work.at[--STAGE->work.count]->done(STAGE->work.at[0]);
    assert_string_equal(SAMPLE(0x1010), "process [unknown]+0 [cut]+0");
}

/* Without root there is no scan of all processes, as only the command's own are recorded. */
TEST(a_child_is_read_again_after_records_were_lost)
{
    use_real_time_of_day(STAGE);
    put_process(FIXTURE, 101, 101);
    fork_from(STAGE, 100, 101);
    kp_recorder_mappings_lost(STAGE->recorder);
    STAGE->tid = 101;
    assert_string_equal(SAMPLE(0x1010), "process [unknown]+0 [cut]+0");
    stage_wait(STAGE, 1);
    stage_sample(STAGE, ADDRESSES(0x1010));
    stage_wait(STAGE, 1);
    assert_string_equal(take_rows(FIXTURE, false), "process app+5010");
}

TEST(a_deleted_program_is_kept_though_its_first_samples_were_filtered_out)
{
    STAGE->filter.images = (struct kp_strings){(char *[]){"a"}, 1, 0};
    map(STAGE, "/app (deleted)", put_program(FIXTURE, "proc/100/map_files/1000-2000"));
    load(STAGE, "a");
    stage_sample(STAGE, ADDRESSES(0x1010));
    stage_wait(STAGE, 1);
    assert_string_equal(take_rows(FIXTURE, false), "");
    assert_int_equal(FIXTURE->commit.images.count, 0);
    assert_string_equal(SAMPLE(STAGE_MODULES + 4, PERF_CONTEXT_USER, 0x1010),
                        "process a+4 app+5010");
    assert_int_equal(FIXTURE->commit.images.count, 2);
    assert_true(FIXTURE->commit.images.at[1].file >= 0);
}

TEST(idle_samples_count_as_repeats_only_if_all_is_the_same)
{
    STAGE->tid = 0;
    for (int i = 0; i < 3; i++)
        stage_sample(STAGE, ADDRESSES(KERNEL(WORK), KERNEL(WORK)));
    stage_sample(STAGE, ADDRESSES(KERNEL(WORK), KERNEL(WORK) + 1));
    STAGE->cpu = 1;
    stage_sample(STAGE, ADDRESSES(KERNEL(WORK), KERNEL(WORK) + 1));
    stage_wait(STAGE, KP_SECOND);
    stage_sample(STAGE, ADDRESSES(KERNEL(WORK), KERNEL(WORK) + 1));
    assert_string_equal(
        take_rows(FIXTURE, true),
        "idle vmlinux+8 vmlinux+7 = 0 3 3000 0; idle vmlinux+8 vmlinux+8 = 0 1 1000 0; "
        "idle vmlinux+8 vmlinux+8 = 0 1 1000 0; idle vmlinux+8 vmlinux+8 = 0 1 1000 0");
    uint64_t first = load(STAGE, "a");

    stage_sample(STAGE, ADDRESSES(STAGE_MODULES + 4, KERNEL(WORK)));
    kp_recorder_module_unloaded(STAGE->recorder, first, STAGE->now++);
    load(STAGE, "b");
    assert_string_equal(SAMPLE(STAGE_MODULES + 4, KERNEL(WORK)),
                        "idle a+4 vmlinux+7; idle b+4 vmlinux+7");
}

TEST(a_stack_at_the_limit_is_marked_as_cut_and_gets_no_caller)
{
    map(STAGE, "/nowhere/app", kp_build_id_made_up(1));
    STAGE->depth_limit = 2;
    assert_string_equal(SAMPLE(KERNEL(WORK), KERNEL(WORK)), "unknown vmlinux+8 vmlinux+7 [cut]+0");
    assert_string_equal(SAMPLE(KERNEL(WORK), KERNEL(WORK), PERF_CONTEXT_USER, 0x1010),
                        "unknown vmlinux+8 vmlinux+7 [cut]+0");
}

static const char *take_chain(void **state, struct kp_call_chain chain)
{
    stage_list_event(STAGE);
    kp_recorder_sample(STAGE->recorder, &(struct kp_sample_record){.origin = stage_origin(STAGE),
                                                                   .event = &STAGE->event.info,
                                                                   .period = 1,
                                                                   .ip = chain.kernel[0],
                                                                   .chain = chain});
    return take_rows(FIXTURE, false);
}

TEST(a_kernel_stack_that_ends_in_a_module_is_marked_there)
{
    const uint64_t kernel[] = {STAGE_MODULES + 4}, user[] = {0x1010};
    struct kp_call_chain chain = {
        .kernel = kernel, .kernel_depth = 1, .user = user, .from_unwinder = true};

    map(STAGE, "/nowhere/app", kp_build_id_made_up(1));
    load(STAGE, "a");
    assert_string_equal(take_chain(state, chain), "unknown a+4 [cut]+0");
    chain.user_depth = 1;
    assert_string_equal(take_chain(state, chain), "unknown a+4 [gap]+0 app+5010");
}

TEST(the_words_on_top_of_a_user_stack_that_point_into_code_are_kept)
{
    const uint64_t kernel[] = {KERNEL(WORK)}, user[] = {0x1010, 0x1040},
                   top[] = {7, 0x1020, 0x9999, 0x1040, 0x1050};

    map(STAGE, "/nowhere/app", kp_build_id_made_up(1));
    assert_string_equal(take_chain(state, (struct kp_call_chain){.kernel = kernel,
                                                                 .kernel_depth = 1,
                                                                 .user = user,
                                                                 .user_depth = 2,
                                                                 .user_top = top,
                                                                 .user_top_words = KP_COUNT(top)}),
                        "process vmlinux+8 app+5010 [top]+a app+501f app+503f app+503f");
}

TEST(a_sample_waits_for_the_module_that_is_loading)
{
    kp_recorder_modules_loading(STAGE->recorder, STAGE->now);
    assert_string_equal(SAMPLE(STAGE_MODULES + 4, KERNEL(WORK)), "");
    load(STAGE, "late");
    kp_recorder_modules_loading(STAGE->recorder, KP_FOREVER);
    stage_wait(STAGE, 1);
    assert_string_equal(take_rows(FIXTURE, false), "process late+4 vmlinux+7");
}

TEST(pauses_and_filters_keep_the_books)
{
    kp_recorder_schedule(STAGE->recorder, KP_JOURNAL_PAUSE, STAGE->now + 10, NULL);
    kp_recorder_schedule(STAGE->recorder, KP_JOURNAL_RESUME, STAGE->now + 30, NULL);
    for (int i = 0; i < 50; i++, STAGE->now++) {
        STAGE->filter.pid = i < 45 ? 0 : 7;
        stage_sample(STAGE, ADDRESSES(KERNEL(WORK)));
    }
    take_rows(FIXTURE, false);
    assert_memory_equal(FIXTURE->commit.batch->run.counters, ((uint64_t[]){50, 25, 5, 20}),
                        4 * sizeof(uint64_t));
}

RUN_TESTS(STAGE_TEST(a_sample_gets_the_module_of_its_own_time),
          STAGE_TEST(generated_code_in_a_dead_module_is_labelled),
          STAGE_TEST(the_innermost_telling_function_gives_the_context),
          STAGE_TEST(with_fred_only_an_interrupt_is_hardirq_context),
          STAGE_TEST(user_stacks_follow_fork_and_exec_and_are_cut_outside_code),
          STAGE_TEST(a_word_on_a_user_stack_is_no_context_marker),
          STAGE_TEST(a_forked_process_keeps_its_mappings_when_its_parent_changes_them),
          STAGE_TEST(a_sample_waits_while_its_program_is_identified),
          STAGE_TEST(a_process_whose_main_thread_has_exited_is_read_through_another),
          STAGE_TEST(a_scan_that_records_have_overtaken_gives_no_names),
          STAGE_TEST(a_child_is_read_again_after_records_were_lost),
          STAGE_TEST(a_deleted_program_is_kept_though_its_first_samples_were_filtered_out),
          STAGE_TEST(idle_samples_count_as_repeats_only_if_all_is_the_same),
          STAGE_TEST(a_stack_at_the_limit_is_marked_as_cut_and_gets_no_caller),
          STAGE_TEST(a_kernel_stack_that_ends_in_a_module_is_marked_there),
          STAGE_TEST(the_words_on_top_of_a_user_stack_that_point_into_code_are_kept),
          STAGE_TEST(a_sample_waits_for_the_module_that_is_loading),
          STAGE_TEST(pauses_and_filters_keep_the_books))
