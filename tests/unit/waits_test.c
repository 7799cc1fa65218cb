/* Waits, interrupts off and allocations, from records to rows. take_rows() explains the texts. */
#include "daemon/source/switch_table.h"
#include "record/allocations.h"
#include "record/irqs_off.h"
#include "record/spans.h"
#include "record/waits.h"
#include "unit/stage_fixture.h"

#define WAITS kp_recorder_aggregate(STAGE->recorder, KP_STACK_WAITS)
#define MS KP_MILLISECOND
#define DRIVER(offset) (STAGE_MODULES + (offset) + 1)

enum {
    WORK,
    KTHREAD,
    SCHEDULE,
    SCHEDULE_TIMEOUT,
    MUTEX_LOCK,
    UNLOCK,
    SOFTIRQ,
    TIMEOUT,
    TRACER,
    WORKER,
    BLOCK_SOFTIRQ,
    MSLEEP,
    RUN_TIMER,
    SWITCH
};

/* What the fake kernel has before every address. */
static uint8_t code[KP_CODE_BEFORE];

static bool read_code(void *context __attribute__((unused)),
                      uint64_t address __attribute__((unused)), void *bytes, size_t size)
{
    memcpy(bytes, code, size);
    return true;
}

static int set_up(void **state)
{
    char *functions[] = {"work",
                         "kthread",
                         "schedule",
                         "schedule_timeout",
                         "mutex_lock",
                         "_raw_spin_unlock_irqrestore",
                         "handle_softirqs",
                         "process_timeout",
                         "bpf_trace_run1",
                         "process_one_work",
                         "blk_complete_reqs",
                         "msleep_interruptible",
                         "call_timer_fn",
                         "__schedule"};

    memset(code, 0, sizeof code);
    stage_fixture_open(state, functions, KP_COUNT(functions));
    kp_recorder_set_kernel_memory(STAGE->recorder, (struct kp_memory_reader){read_code});
    stage_load(STAGE, "dp", "1", 0, &(struct kp_strings){0});
    return 0;
}

static struct kp_wait_record wait_of(struct stage *stage, uint64_t length,
                                     const uint64_t *addresses, size_t depth)
{
    stage->now += length;
    return (struct kp_wait_record){stage_origin(stage),
                                   stage_chain(stage, addresses, depth),
                                   .state = KP_TASK_UNINTERRUPTIBLE,
                                   .began = stage->now - length,
                                   .from = stage->now - length,
                                   .count = 1};
}

static enum kp_wait_reason reason_of(void **state, struct kp_wait_record record,
                                     enum kp_task_state how)
{
    record.state = how;
    kp_waits_add(WAITS, &record);
    take_rows(FIXTURE, false);
    return (enum kp_wait_reason)FIXTURE->commit.batch->blocks.at[0]->groups.at[0].detail;
}

#define REASON(how, ...) reason_of(state, wait_of(STAGE, MS, ADDRESSES(__VA_ARGS__)), how)

TEST(the_stack_tells_what_a_wait_was_for)
{
    assert_int_equal(
        REASON(KP_TASK_UNINTERRUPTIBLE, KERNEL(SCHEDULE), KERNEL(MUTEX_LOCK), DRIVER(0)),
        KP_WAIT_MUTEX);
    assert_int_equal(
        REASON(KP_TASK_UNINTERRUPTIBLE, KERNEL(SCHEDULE), DRIVER(0), KERNEL(MUTEX_LOCK)),
        KP_WAIT_QUEUE);
    assert_int_equal(REASON(KP_TASK_PREEMPTED, KERNEL(SCHEDULE), KERNEL(MUTEX_LOCK), DRIVER(0)),
                     KP_WAIT_PREEMPTED);
    assert_int_equal(REASON(KP_TASK_UNINTERRUPTIBLE, KERNEL(WORK), DRIVER(0)), KP_WAIT_OTHER);
}

TEST(a_thread_is_idle_only_in_its_own_function)
{
    assert_int_equal(REASON(KP_TASK_INTERRUPTIBLE, KERNEL(SCHEDULE), DRIVER(0), KERNEL(KTHREAD)),
                     KP_WAIT_FOR_WORK);
    assert_int_equal(
        REASON(KP_TASK_INTERRUPTIBLE, KERNEL(SCHEDULE), DRIVER(0), DRIVER(9), KERNEL(KTHREAD)),
        KP_WAIT_QUEUE);
    assert_int_equal(REASON(KP_TASK_UNINTERRUPTIBLE, KERNEL(SCHEDULE), DRIVER(0), KERNEL(KTHREAD)),
                     KP_WAIT_QUEUE);
    assert_int_equal(REASON(KP_TASK_INTERRUPTIBLE, KERNEL(MUTEX_LOCK), DRIVER(0), KERNEL(KTHREAD)),
                     KP_WAIT_MUTEX);
}

TEST(a_thread_that_is_given_work_is_not_idle_in_a_timed_sleep)
{
    assert_int_equal(REASON(KP_TASK_INTERRUPTIBLE, KERNEL(MSLEEP), DRIVER(9), KERNEL(KTHREAD)),
                     KP_WAIT_FOR_WORK);
    assert_int_equal(REASON(KP_TASK_INTERRUPTIBLE, KERNEL(SCHEDULE), DRIVER(0), KERNEL(KTHREAD)),
                     KP_WAIT_FOR_WORK);
    assert_int_equal(REASON(KP_TASK_INTERRUPTIBLE, KERNEL(MSLEEP), DRIVER(9), KERNEL(KTHREAD)),
                     KP_WAIT_SLEEP);
}

TEST(a_waker_loses_the_tracer_and_what_its_interrupt_stopped)
{
    struct kp_wait_record record =
        wait_of(STAGE, MS, ADDRESSES(KERNEL(SCHEDULE_TIMEOUT), DRIVER(0)));

    record.woken_at = STAGE->now - MS / 4;
    record.waker = stage_chain(STAGE, ADDRESSES(STAGE_MODULES - 8, KERNEL(TRACER), KERNEL(TIMEOUT),
                                                KERNEL(SOFTIRQ), DRIVER(9)));
    kp_waits_add(WAITS, &record);
    assert_string_equal(take_rows(FIXTURE, true),
                        "process vmlinux+308 dp+0 by vmlinux+707 vmlinux+607 = 5 1 1000 1000");
    assert_int_equal(FIXTURE->commit.batch->blocks.at[0]->rows.at[0].runnable, MS / 4);
}

TEST(a_wait_is_shared_among_its_slices_and_counted_once)
{
    kp_recorder_schedule(STAGE->recorder, KP_JOURNAL_MARK, STAGE->now + 300 * MS, "m");
    kp_recorder_schedule(STAGE->recorder, KP_JOURNAL_PAUSE, STAGE->now + 1500 * MS, NULL);
    kp_recorder_schedule(STAGE->recorder, KP_JOURNAL_RESUME, STAGE->now + 1900 * MS, NULL);
    struct kp_wait_record record = wait_of(STAGE, 2000 * MS, ADDRESSES(STAGE_MODULES));

    kp_waits_add(WAITS, &record);
    assert_string_equal(take_rows(FIXTURE, true),
                        "process dp+0 = 0 1 300000 2000000; process dp+0 = 0 0 1000000 2000000; "
                        "process dp+0 = 0 0 200000 2000000; process dp+0 = 0 0 100000 2000000");
}

static uint64_t taken_weight(const struct stage_fixture *fixture)
{
    uint64_t sum = 0;

    KP_EACH(block, &fixture->commit.batch->blocks)
        KP_EACH(row, &(*block)->rows)
            sum += row->weight;
    return sum;
}

/* One wait, with a mark in each of its milliseconds. */
static void wait_across_marks(void **state, uint64_t milliseconds)
{
    for (uint64_t i = 0; i < milliseconds; i++)
        kp_recorder_schedule(STAGE->recorder, KP_JOURNAL_MARK, STAGE->now + i * MS, "tick");
    struct kp_wait_record record = wait_of(STAGE, milliseconds * MS, ADDRESSES(STAGE_MODULES));

    kp_waits_add(WAITS, &record);
    assert_true(kp_recorder_state(STAGE->recorder).is_full);
    take_rows(FIXTURE, false);
    assert_false(kp_recorder_state(STAGE->recorder).is_full);
}

TEST(a_wait_keeps_its_time_across_many_marks_or_is_counted_as_lost)
{
    wait_across_marks(state, 3000);
    assert_int_equal(taken_weight(FIXTURE), 3000 * MS);
    assert_int_equal(taken_counter(FIXTURE, KP_LOST_WAITS), 0);
    wait_across_marks(state, 33000);
    assert_true(taken_weight(FIXTURE) < 33000 * MS);
    assert_int_equal(taken_counter(FIXTURE, KP_LOST_WAITS), 1);
}

static bool read_nothing(void *context __attribute__((unused)),
                         uint64_t address __attribute__((unused)),
                         void *bytes __attribute__((unused)), size_t size __attribute__((unused)))
{
    return false;
}

TEST(a_holder_is_named_only_if_the_call_to_its_unlock_can_be_read)
{
    const struct kp_known_call call = {.address = DRIVER(9)};
    struct kp_wait_record record = wait_of(STAGE, MS, ADDRESSES(KERNEL(MUTEX_LOCK), DRIVER(1)));

    kp_recorder_set_kernel_memory(STAGE->recorder, (struct kp_memory_reader){.read = read_nothing});
    record.woken_at = STAGE->now;
    record.waker = stage_chain(STAGE, ADDRESSES(KERNEL(WORK), DRIVER(9)));
    kp_waits_add(WAITS, &record);
    assert_string_equal(take_rows(FIXTURE, false), "process vmlinux+408 dp+1");
    record.waker.call = &call;
    kp_waits_add(WAITS, &record);
    assert_string_equal(take_rows(FIXTURE, false), "process vmlinux+408 dp+1 by vmlinux+8 dp+9");
}

TEST(switches_are_paired_and_an_open_wait_comes_in_parts)
{
    KP_CLEANUP(switch_table_release) struct switch_table table = {STAGE->recorder};
    struct kp_call_chain chain = stage_chain(STAGE, ADDRESSES(KERNEL(MUTEX_LOCK), DRIVER(0)));
    struct kp_origin origin = stage_origin(STAGE), other = {STAGE->now, 0, 7, 7};

    switch_table_leave(&table, &origin, &chain);
    switch_table_set_exited(&table, 7, true);
    switch_table_leave(&table, &other, &chain);
    switch_table_send_open(&table, origin.time + 3 * MS);
    switch_table_wake(&table, origin.tid, &(struct kp_origin){.time = origin.time + 4 * MS},
                      &chain);
    switch_table_return(&table, origin.tid, origin.time + 5 * MS);
    switch_table_send_open(&table, origin.time + 9 * MS);
    assert_string_equal(take_rows(FIXTURE, true),
                        "process vmlinux+408 dp+0 = 1 1 3000 3000; process vmlinux+408 dp+0 by "
                        "vmlinux+408 dp+0 = 1 1 3000 5000; process vmlinux+408 dp+0 by "
                        "vmlinux+408 dp+0 = 1 0 2000 5000");
}

TEST(a_wake_up_just_before_the_switch_ends_the_wait_but_an_older_one_does_not)
{
    KP_CLEANUP(switch_table_release) struct switch_table table = {STAGE->recorder};
    struct kp_call_chain chain = stage_chain(STAGE, ADDRESSES(KERNEL(SCHEDULE), DRIVER(0)));

    for (uint64_t earlier = MS / 100; earlier <= 10 * MS; earlier *= 1000) {
        stage_wait(STAGE, 20 * MS);
        struct kp_origin origin = stage_origin(STAGE);

        switch_table_wake(&table, origin.tid, &(struct kp_origin){.time = origin.time - earlier},
                          &chain);
        switch_table_leave(&table, &origin, &chain);
        switch_table_return(&table, origin.tid, origin.time + 5 * MS);
        assert_int_equal(strstr(take_rows(FIXTURE, false), " by ") != NULL, earlier < MS);
        assert_int_equal(FIXTURE->commit.batch->blocks.at[0]->rows.at[0].runnable,
                         earlier < MS ? 5 * MS : 0);
    }
}

TEST(a_callback_that_has_jumped_to_its_wait_is_put_back)
{
    struct kp_wait_record record =
        wait_of(STAGE, MS, ADDRESSES(KERNEL(SCHEDULE), KERNEL(WORKER), KERNEL(KTHREAD)));

    record.work = STAGE_MODULES + 0x40;
    record.woken_at = STAGE->now;
    record.waker = stage_chain(STAGE, ADDRESSES(KERNEL(WORK), KERNEL(BLOCK_SOFTIRQ)));
    record.woken_by.completion = STAGE_MODULES + 0x80;
    kp_waits_add(WAITS, &record);
    assert_string_equal(
        take_rows(FIXTURE, false),
        "kthread vmlinux+208 dp+40 vmlinux+907 vmlinux+107 by vmlinux+8 dp+80 vmlinux+a07");
}

TEST(a_timer_that_has_jumped_to_its_wake_up_is_put_back)
{
    struct kp_wait_record record = wait_of(STAGE, MS, ADDRESSES(KERNEL(SCHEDULE), KERNEL(KTHREAD)));

    record.woken_at = STAGE->now;
    record.waker = stage_chain(STAGE, ADDRESSES(KERNEL(WORK), KERNEL(RUN_TIMER)));
    record.woken_by.handler = STAGE_MODULES + 0x80;
    kp_waits_add(WAITS, &record);
    assert_non_null(strstr(take_rows(FIXTURE, false), " by vmlinux+8 dp+80 vmlinux+c07"));
}

/* A short wait of a task, which was kept for the tick `tick` before its end. */
static void add_short_wait(void **state, struct kp_wait_record record, uint32_t tid, uint64_t tick)
{
    record.origin.tid = record.origin.tgid = tid;
    record.woken_at = record.origin.time;
    record.sampled_at = record.origin.time - tick;
    record.stands_for = record.threshold = 8 * MS;
    kp_waits_add(WAITS, &record);
}

TEST(a_short_wait_goes_to_what_its_holder_did_at_the_tick)
{
    stage_wait(STAGE, 20 * MS);
    add_short_wait(state, wait_of(STAGE, MS, ADDRESSES(KERNEL(SCHEDULE), DRIVER(1))), 7, MS / 2);
    take_rows(FIXTURE, false);
    struct kp_wait_record record = wait_of(STAGE, MS, ADDRESSES(KERNEL(MUTEX_LOCK), DRIVER(2)));

    record.began = record.from -= 2 * MS;
    record.waker = stage_chain(STAGE, ADDRESSES(KERNEL(WORK)));
    record.woken_by.tid = 7;
    add_short_wait(state, record, 8, 3 * MS / 2);
    assert_string_equal(take_rows(FIXTURE, true), "process vmlinux+408 dp+2 by vmlinux+8 "
                                                  "[chain]+0 vmlinux+208 dp+1 = 1 1 8000 3000");
    add_short_wait(state, record, 9, MS / 2);
    assert_string_equal(take_rows(FIXTURE, true),
                        "process vmlinux+408 dp+2 by vmlinux+8 = 1 1 8000 3000");
}

TEST(a_filter_for_a_driver_keeps_the_waits_that_it_ends)
{
    struct kp_wait_record record = wait_of(STAGE, MS, ADDRESSES(KERNEL(SCHEDULE)));

    kp_strings_add(&STAGE->filter.images, "dp");
    record.woken_at = STAGE->now;
    record.waker = stage_chain(STAGE, ADDRESSES(KERNEL(WORK)));
    kp_waits_add(WAITS, &record);
    record.waker = stage_chain(STAGE, ADDRESSES(KERNEL(WORK), DRIVER(1)));
    kp_waits_add(WAITS, &record);
    kp_strings_release(&STAGE->filter.images);
    assert_string_equal(take_rows(FIXTURE, false), "process vmlinux+208 by vmlinux+8 dp+1");
}

TEST(a_timer_keeps_its_steps_through_late_samples)
{
    static const uint64_t times[] = {1030, 2000, 3010, 8700, 9005, 12400},
                          lateness[] = {0, 0, 10, 4700, 5, 2400};
    struct kp_timer_grid grid = {0};

    for (size_t i = 0; i < KP_COUNT(times); i++)
        assert_int_equal(kp_timer_grid_lateness(&grid, times[i], 1000), lateness[i]);
}

static const char *late_sample(void **state, const uint64_t *addresses, size_t depth)
{
    STAGE->lateness = 4700000;
    stage_sample(STAGE, addresses, depth);
    return take_rows(FIXTURE, true);
}

TEST(a_gap_goes_to_the_caller_of_the_unlock_helper)
{
    assert_string_equal(late_sample(state, ADDRESSES(KERNEL(UNLOCK), DRIVER(4))),
                        "process dp+4 = 3 1 5000 4700");
    assert_int_equal(taken_counter(FIXTURE, KP_UNEXPLAINED_TIME), 0);
}

TEST(a_stall_a_handler_and_an_exit_from_idle_are_charged_to_no_code)
{
    assert_string_equal(late_sample(state, ADDRESSES(DRIVER(3))), "process dp+4 = 0 1 1000 0");
    assert_int_equal(taken_counter(FIXTURE, KP_UNEXPLAINED_TIME), 4 * MS);
    assert_string_equal(late_sample(state, ADDRESSES(KERNEL(UNLOCK), KERNEL(SOFTIRQ), DRIVER(4))),
                        "softirq vmlinux+508 vmlinux+607 dp+4 = 0 1 1000 0");
    STAGE->tid = 0;
    assert_string_equal(late_sample(state, ADDRESSES(KERNEL(UNLOCK), KERNEL(WORK))),
                        "idle vmlinux+508 vmlinux+7 = 0 1 1000 0");
    assert_int_equal(taken_counter(FIXTURE, KP_UNEXPLAINED_TIME), 0);
}

TEST(the_schedulers_windows_are_not_those_of_the_code_that_it_preempts)
{
    assert_string_equal(late_sample(state, ADDRESSES(KERNEL(UNLOCK), KERNEL(SWITCH), DRIVER(4))),
                        "process vmlinux+508 vmlinux+d07 dp+4 = 0 1 1000 0");
    assert_string_equal(
        late_sample(state, ADDRESSES(KERNEL(UNLOCK), KERNEL(WORK), KERNEL(SWITCH), DRIVER(4))),
        "process vmlinux+508 vmlinux+7 vmlinux+d07 dp+4 = 0 1 1000 0");
    assert_string_equal(
        late_sample(state, ADDRESSES(KERNEL(UNLOCK), DRIVER(4), KERNEL(SOFTIRQ), KERNEL(SWITCH))),
        "softirq dp+4 vmlinux+607 vmlinux+d07 = 3 1 5000 4700");
}

#ifdef __x86_64__
static void end_code_with(const char *bytes, size_t size)
{
    memset(code, 0, sizeof code);
    memcpy(code + sizeof code - size, bytes, size);
}

TEST(the_code_shows_an_inlined_sti_and_a_tail_call)
{
    end_code_with("\xfb\x0f\x1f\x44\x00\x00", 6);
    assert_string_equal(late_sample(state, ADDRESSES(DRIVER(0x1f))),
                        "process dp+20 = 3 1 5000 4700");
    end_code_with("\x48\x89\xfb\x0f\x1f\x44\x00\x00", 8);
    assert_string_equal(late_sample(state, ADDRESSES(DRIVER(0x2f))), "process dp+30 = 0 1 1000 0");
    end_code_with("\xfb\x66\x66\x90", 4);
    assert_string_equal(late_sample(state, ADDRESSES(DRIVER(0x37))),
                        "process dp+38 = 3 1 5000 4700");
    end_code_with("\xe8\xbf\x00\x00\x00", 5);
    assert_string_equal(late_sample(state, ADDRESSES(KERNEL(UNLOCK), DRIVER(0x40))),
                        "process dp+100 dp+40 = 3 1 5000 4700");
}
#define CODE_TESTS STAGE_TEST(the_code_shows_an_inlined_sti_and_a_tail_call),
#else
#define CODE_TESTS
#endif

static void count_lot(const struct stage *stage, uint32_t lot, uint64_t freed)
{
    kp_allocations_count(kp_recorder_aggregate(stage->recorder, KP_STACK_ALLOCATIONS), lot,
                         &(struct kp_lot_counts){.allocated = {1, UINT64_C(10) * lot},
                                                 .freed = {freed, freed * 10 * lot}},
                         stage->now);
}

/* A lot of one allocation. */
static void allocate(struct stage *stage, uint32_t lot, uint64_t place)
{
    kp_allocations_open(
        kp_recorder_aggregate(stage->recorder, KP_STACK_ALLOCATIONS),
        &(struct kp_lot_record){.origin = stage_origin(stage),
                                .chain = stage_chain(stage, ADDRESSES(KERNEL(WORK), place)),
                                .lot = lot});
    count_lot(stage, lot, 0);
}

TEST(a_free_is_booked_where_its_allocation_was_even_after_rmmod)
{
    for (uint32_t lot = 1; lot <= 3; lot++)
        allocate(STAGE, lot, DRIVER(lot));
    allocate(STAGE, 4, KERNEL(WORK));
    assert_string_equal(take_rows(FIXTURE, true),
                        "process vmlinux+8 dp+1 = 0 1 10 0; process vmlinux+8 dp+2 = 0 1 20 0; "
                        "process vmlinux+8 dp+3 = 0 1 30 0");
    kp_recorder_module_unloaded(STAGE->recorder, STAGE_MODULES, STAGE->now + 5);
    count_lot(STAGE, 1, 1);
    count_lot(STAGE, 4, 1);
    stage_wait(STAGE, 5 * KP_SECOND);
    assert_string_equal(take_rows(FIXTURE, true),
                        "process vmlinux+8 dp+1 = 1 1 10 0; process vmlinux+8 dp+1 = 4 1 10 0; "
                        "process vmlinux+8 dp+2 = 2 1 20 0; process vmlinux+8 dp+3 = 2 1 30 0");
    stage_load(STAGE, "other", "1", 0, &(struct kp_strings){0});
    count_lot(STAGE, 2, 1);
    assert_string_equal(take_rows(FIXTURE, true),
                        "process vmlinux+8 dp+2 = 1 1 20 0; process vmlinux+8 dp+2 = 4 1 20 0; "
                        "process vmlinux+8 dp+2 = 3 1 20 0");
}

TEST(a_flush_waits_for_what_rcu_frees_after_rmmod_and_that_is_no_leak)
{
    kp_allocations_set_grace(kp_recorder_aggregate(STAGE->recorder, KP_STACK_ALLOCATIONS),
                             KP_SECOND);
    allocate(STAGE, 1, DRIVER(1));
    take_rows(FIXTURE, false);
    kp_recorder_module_unloaded(STAGE->recorder, STAGE_MODULES, STAGE->now);
    stage_wait(STAGE, 100 * MS);
    assert_true(kp_recorder_state(STAGE->recorder).awaits_frees);
    count_lot(STAGE, 1, 1);
    stage_wait(STAGE, MS);
    assert_false(kp_recorder_state(STAGE->recorder).awaits_frees);
    assert_string_equal(take_rows(FIXTURE, true),
                        "process vmlinux+8 dp+1 = 1 1 10 0; process vmlinux+8 dp+1 = 4 1 10 0");
}

/* One record of each kind, with an allocation in this lot. */
static void give_each_kind(struct stage *stage, uint32_t lot)
{
    stage_wait(stage, MS);
    struct kp_wait_record wait = wait_of(stage, MS, ADDRESSES(DRIVER(1)));

    stage_sample(stage, ADDRESSES(DRIVER(1)));
    kp_waits_add(kp_recorder_aggregate(stage->recorder, KP_STACK_WAITS), &wait);
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (kp_kinds[kind].is_span)
            kp_spans_add(kp_recorder_aggregate(stage->recorder, kind),
                         &(struct kp_span_record){.kind = kind,
                                                  .origin = stage_origin(stage),
                                                  .owner = DRIVER(1),
                                                  .count = 1,
                                                  .total = MS});
    allocate(stage, lot, DRIVER(1));
}

/* In the batch that was last taken, each kind has received `count`, all of which are in `line`. */
static void assert_booked(const struct stage_fixture *fixture, enum kp_counter line, uint64_t count)
{
    const uint64_t *counters = fixture->commit.batch->run.counters;

    for (enum kp_stack_kind kind = KP_STACK_SAMPLES; kind <= KP_STACK_HANDLERS; kind++) {
        assert_int_equal(counters[kp_book(kind, KP_RECEIVED)], count);
        assert_int_equal(counters[kp_book(kind, line)], count);
        assert_int_equal(counters[kp_book(kind, KP_STORED)] + kp_books_dropped(counters, kind),
                         count);
    }
}

TEST(each_kind_books_what_it_stores_and_what_a_filter_or_a_pause_keeps_out)
{
    give_each_kind(STAGE, 1);
    take_rows(FIXTURE, false);
    assert_booked(FIXTURE, KP_STORED, 1);

    STAGE->filter.pid = 1;
    give_each_kind(STAGE, 2);
    STAGE->filter.pid = 0;
    kp_strings_add(&STAGE->filter.images, "other");
    give_each_kind(STAGE, 3);
    kp_strings_release(&STAGE->filter.images);
    take_rows(FIXTURE, false);
    assert_booked(FIXTURE, KP_DROPPED_FILTERED, 2);

    kp_recorder_schedule(STAGE->recorder, KP_JOURNAL_PAUSE, STAGE->now, NULL);
    give_each_kind(STAGE, 4);
    take_rows(FIXTURE, false);
    assert_booked(FIXTURE, KP_DROPPED_PAUSED, 1);
}

TEST(what_the_disk_refuses_or_a_stuck_writer_has_no_room_for_is_dropped_and_lost)
{
    give_each_kind(STAGE, 1);
    take_rows(FIXTURE, false);
    kp_recorder_commit_ended(STAGE->recorder, &FIXTURE->commit, false, false);
    ((struct kp_batch *)kp_recorder_batch(STAGE->recorder))->items = SIZE_MAX;
    give_each_kind(STAGE, 2);
    assert_string_equal(take_rows(FIXTURE, false), "");
    assert_booked(FIXTURE, KP_DROPPED_DISK, 2);
    assert_int_equal(taken_counter(FIXTURE, KP_LOST_WAITS), 2);
    assert_int_equal(taken_counter(FIXTURE, KP_LOST_QUEUE_DELAYS), 2);
    assert_int_equal(taken_counter(FIXTURE, KP_LOST_ALLOCATIONS), 2);

    count_lot(STAGE, 1, 1);
    take_rows(FIXTURE, false);
    kp_recorder_commit_ended(STAGE->recorder, &FIXTURE->commit, false, false);
    take_rows(FIXTURE, false);
    assert_int_equal(taken_counter(FIXTURE, KP_LOST_FREES), 1);
}

TEST(a_held_record_is_received_in_the_batch_that_stores_it)
{
    struct kp_wait_record record =
        wait_of(STAGE, MS, ADDRESSES(STAGE_MODULES + 8 * STAGE_MODULE_SIZE));

    kp_recorder_modules_loading(STAGE->recorder, 0);
    kp_waits_add(WAITS, &record);
    assert_string_equal(take_rows(FIXTURE, false), "");
    assert_int_equal(taken_counter(FIXTURE, kp_book(KP_STACK_WAITS, KP_RECEIVED)), 0);
    kp_recorder_modules_loading(STAGE->recorder, KP_FOREVER);
    take_rows(FIXTURE, false);
    assert_int_equal(taken_counter(FIXTURE, kp_book(KP_STACK_WAITS, KP_RECEIVED)), 1);
    assert_int_equal(taken_counter(FIXTURE, kp_book(KP_STACK_WAITS, KP_STORED)), 1);
}

RUN_TESTS(CODE_TESTS STAGE_TEST(the_stack_tells_what_a_wait_was_for),
          STAGE_TEST(a_thread_is_idle_only_in_its_own_function),
          STAGE_TEST(a_thread_that_is_given_work_is_not_idle_in_a_timed_sleep),
          STAGE_TEST(a_waker_loses_the_tracer_and_what_its_interrupt_stopped),
          STAGE_TEST(a_wait_is_shared_among_its_slices_and_counted_once),
          STAGE_TEST(a_wait_keeps_its_time_across_many_marks_or_is_counted_as_lost),
          STAGE_TEST(a_holder_is_named_only_if_the_call_to_its_unlock_can_be_read),
          STAGE_TEST(switches_are_paired_and_an_open_wait_comes_in_parts),
          STAGE_TEST(a_wake_up_just_before_the_switch_ends_the_wait_but_an_older_one_does_not),
          STAGE_TEST(a_callback_that_has_jumped_to_its_wait_is_put_back),
          STAGE_TEST(a_timer_that_has_jumped_to_its_wake_up_is_put_back),
          STAGE_TEST(a_short_wait_goes_to_what_its_holder_did_at_the_tick),
          STAGE_TEST(a_filter_for_a_driver_keeps_the_waits_that_it_ends),
          STAGE_TEST(a_timer_keeps_its_steps_through_late_samples),
          STAGE_TEST(a_gap_goes_to_the_caller_of_the_unlock_helper),
          STAGE_TEST(a_stall_a_handler_and_an_exit_from_idle_are_charged_to_no_code),
          STAGE_TEST(the_schedulers_windows_are_not_those_of_the_code_that_it_preempts),
          STAGE_TEST(a_free_is_booked_where_its_allocation_was_even_after_rmmod),
          STAGE_TEST(a_flush_waits_for_what_rcu_frees_after_rmmod_and_that_is_no_leak),
          STAGE_TEST(each_kind_books_what_it_stores_and_what_a_filter_or_a_pause_keeps_out),
          STAGE_TEST(what_the_disk_refuses_or_a_stuck_writer_has_no_room_for_is_dropped_and_lost),
          STAGE_TEST(a_held_record_is_received_in_the_batch_that_stores_it))
