#include "trace/count/tally.h"
#include "unit/unit.h"

enum {
    OUTER,
    INNER,
    HANDLER,
    FUNCTIONS,
    TASK = 7,
    KERNEL_CALLER = KP_FIRST_CALLER,
    RUNNABLE = 0x100,
    ASLEEP = 2,
    ENDED = 0x10
};

#define EVENT(at, on, task, what, ...)                                                             \
    ((struct kp_trace_event){KP_TRACE_##what, KP_LEVEL_UNSURE, at, on, task,                       \
                             .caller_function = KP_NONE, __VA_ARGS__})
#define CALL(at, what, place) EVENT(at, 0, TASK, CALL, .function = (what), .position = (place))
#define BACK(at, what, ...) EVENT(at, 0, TASK, RETURN, .function = (what), __VA_ARGS__)
#define FROM(at, what, who)                                                                        \
    EVENT(at, 0, TASK, CALLER, .function = (what), .caller = (who),                                \
          .return_address = 0xc0de + (who))
#define OTHER(at, what, ...) EVENT(at, 0, TASK, what, .function = KP_NONE, __VA_ARGS__)
#define SWITCH(at, on, from, state, to)                                                            \
    EVENT(at, on, from, SWITCH, .function = KP_NONE, .other_tid = (to), .value = (state),          \
          .name = "out", .other_name = "in")
#define PLAY(tally, ...)                                                                           \
    play(tally, (struct kp_trace_event[]){__VA_ARGS__},                                            \
         KP_COUNT(((struct kp_trace_event[]){__VA_ARGS__})))
#define AUTO_TALLY KP_CLEANUP(kp_tally_release) struct kp_tally

static struct kp_tally make_tally(uint64_t outer_threshold)
{
    static const struct kp_kernel_threads none;
    struct kp_tally tally = {&none, .counts.slow.most_kept = 3};

    for (size_t i = 0; i < FUNCTIONS; i++)
        kp_vec_push(&tally.counts.functions,
                    (struct kp_counted_function){i == OUTER ? outer_threshold : KP_NO_TIME});
    return tally;
}

static void play(struct kp_tally *tally, const struct kp_trace_event *events, size_t count)
{
    for (size_t i = 0; i < count; i++)
        kp_tally_add(tally, &events[i]);
}

static const struct kp_call_sums *sums(const struct kp_tally *tally, uint32_t function)
{
    assert_non_null(tally->counts.functions.at[function].sums);
    return &tally->counts.functions.at[function].sums[KP_CONTEXT_PROCESS];
}

static uint64_t calls_from(const struct kp_tally *tally, uint32_t function,
                           uint32_t caller_function, uint32_t caller)
{
    KP_EACH(edge, &tally->counts.edges)
        if (edge->function == function && edge->caller_function == caller_function &&
            edge->caller == caller)
            return edge->calls;
    return 0;
}

static void assert_times(const struct kp_call_node *node, int64_t cpu, int64_t sleep,
                         int64_t runqueue, int64_t interrupt)
{
    assert_memory_equal(node->time, ((int64_t[]){cpu, sleep, runqueue, interrupt}),
                        sizeof node->time);
}

TEST(each_kind_of_time_goes_to_the_innermost_function)
{
    AUTO_TALLY tally = make_tally(500);

    PLAY(&tally, CALL(100, OUTER, 900), OTHER(110, HARDIRQ_BEGIN), CALL(115, HANDLER, 50),
         BACK(145, HANDLER), OTHER(150, HARDIRQ_END), CALL(160, INNER, 800),
         SWITCH(165, 0, TASK, ASLEEP, 0),
         EVENT(700, 0, 0, WAKEUP, .function = KP_NONE, .other_tid = TASK),
         SWITCH(1000, 1, 0, 0, TASK), EVENT(1025, 1, TASK, RETURN, .function = INNER),
         SWITCH(1030, 1, TASK, RUNNABLE, 9), SWITCH(1100, 0, 0, 0, TASK), BACK(1101, OUTER));
    kp_tally_finish(&tally, 2000);
    const struct kp_logged_call *call = tally.counts.slow.calls.at;

    assert_int_equal(sums(&tally, OUTER)->total, 26 + 30);
    assert_int_equal(sums(&tally, OUTER)->self, 26);
    assert_int_equal(sums(&tally, OUTER)->away, 1001 - 56);
    assert_int_equal(sums(&tally, OUTER)->elapsed.longest, 1001);
    assert_int_equal(tally.counts.functions.at[HANDLER].sums[KP_CONTEXT_HARDIRQ].total, 30);
    assert_int_equal(tally.counts.slow.calls.count, 1);
    assert_int_equal(call->elapsed, 1001);
    assert_times(&call->tree.nodes.at[0], 26, 0, 70, 40);
    assert_times(&call->tree.nodes.at[1], 30, 535, 300, 0);
    assert_int_equal(call->tree.spans.count, 6);
}

TEST(a_softirq_that_is_preempted_stays_its_tasks)
{
    AUTO_TALLY tally = make_tally(KP_NO_TIME);

    PLAY(&tally, OTHER(10, SOFTIRQ_BEGIN), CALL(20, HANDLER, 900), SWITCH(30, 0, TASK, RUNNABLE, 9),
         EVENT(40, 0, 9, CALL, .function = INNER), EVENT(45, 0, 9, RETURN, .function = INNER),
         SWITCH(50, 0, 9, ASLEEP, TASK), BACK(60, HANDLER));
    assert_int_equal(sums(&tally, INNER)->total, 5);
    assert_int_equal(tally.counts.functions.at[HANDLER].sums[KP_CONTEXT_SOFTIRQ].total, 20);
    assert_int_equal(tally.counts.functions.at[HANDLER].sums[KP_CONTEXT_SOFTIRQ].away, 20);
}

TEST(a_kernel_thread_is_known_by_its_parent_until_its_tid_is_used_again)
{
    AUTO_TALLY tally = make_tally(KP_NO_TIME);
    KP_AUTO_VEC struct kp_kernel_threads threads = {0};

    tally.kernel_threads = &threads;
    kp_kernel_threads_follow_fork(&threads, 2, TASK);
    PLAY(&tally, CALL(1, OUTER, 900), BACK(3, OUTER), SWITCH(4, 0, TASK, ENDED, 0));
    kp_kernel_threads_follow_fork(&threads, 100, TASK);
    PLAY(&tally, CALL(10, OUTER, 900), BACK(15, OUTER));
    assert_int_equal(tally.counts.functions.at[OUTER].sums[KP_CONTEXT_KTHREAD].total, 2);
    assert_int_equal(sums(&tally, OUTER)->total, 5);
}

TEST(recursion_counts_once_and_the_cost_of_tracing_is_taken_off)
{
    AUTO_TALLY tally = make_tally(KP_NO_TIME);

    tally.counts.cost = (struct kp_trace_cost){.inside = 4, .outside = 6, .caller = 3};
    PLAY(&tally, CALL(100, OUTER, 900), FROM(199, OUTER, KERNEL_CALLER), CALL(200, OUTER, 800),
         BACK(300, OUTER), BACK(400, OUTER));
    assert_int_equal(sums(&tally, OUTER)->calls, 2);
    assert_int_equal(sums(&tally, OUTER)->total, 300 - 4 - (4 + 6 + 3));
    assert_int_equal(sums(&tally, OUTER)->self, sums(&tally, OUTER)->total);
}

TEST(a_call_on_which_the_tracer_was_slow_has_more_taken_off)
{
    AUTO_TALLY tally = make_tally(KP_NO_TIME);

    tally.counts.cost = (struct kp_trace_cost){.inside = 40, .outside = 60, .stamps = 10};
    PLAY(&tally, CALL(1000, INNER, 900), BACK(2000, INNER, .entered_at = 980, .left_at = 1990));
    assert_int_equal(sums(&tally, INNER)->self, 1000 - 3 * 40);
    /* An interrupt between a stamp and its event says nothing of the tracer. */
    PLAY(&tally, CALL(5000, OUTER, 900), BACK(6000, OUTER, .entered_at = 4000, .left_at = 5995));
    assert_int_equal(sums(&tally, OUTER)->self, 1000 - 40);
}

TEST(parts_add_up_even_where_too_much_was_taken_off_one)
{
    AUTO_TALLY tally = make_tally(0);

    tally.counts.cost.inside = 30;
    PLAY(&tally, CALL(1000, OUTER, 900), CALL(1100, INNER, 800), BACK(1110, INNER),
         CALL(1200, HANDLER, 800), BACK(1530, HANDLER), BACK(2000, OUTER));
    kp_tally_finish(&tally, 3000);
    const struct kp_logged_call *call = tally.counts.slow.calls.at;
    int64_t sum = 0;

    KP_EACH(node, &call->tree.nodes) {
        assert_true(node->time[KP_TIME_CPU] >= 0);
        sum += node->time[KP_TIME_CPU];
    }
    assert_int_equal(call->elapsed, 1000 - 3 * 30);
    assert_int_equal(sum, call->elapsed);
}

TEST(the_slowest_are_kept_and_the_rest_counted)
{
    AUTO_TALLY tally = make_tally(10);

    tally.counts.functions.at[INNER].slow_threshold = 1;
    PLAY(&tally, CALL(1, INNER, 900), BACK(3, INNER));
    for (uint64_t i = 1; i <= 50; i++)
        PLAY(&tally, CALL(i * 100, OUTER, 900), BACK(i * 100 + (i * 7) % 50 + 1, OUTER));
    kp_tally_finish(&tally, 9000);
    const struct kp_slow_log *log = &tally.counts.slow;

    assert_int_equal(log->calls.count, 3);
    assert_int_equal(log->calls.at[0].elapsed, 50);
    assert_int_equal(log->calls.at[1].elapsed, 49);
    assert_int_equal(log->calls.at[2].function, INNER);
    assert_int_equal(log->functions.at[OUTER].slow_calls, 40);
    assert_int_equal(log->functions.at[OUTER].other_calls, 10);
    assert_times(log->functions.at[OUTER].others.nodes.at, 55, 0, 0, 0);
}

TEST(a_slow_call_within_another_is_in_both)
{
    AUTO_TALLY tally = make_tally(10);

    tally.counts.functions.at[INNER].slow_threshold = 10;
    PLAY(&tally, CALL(100, OUTER, 900), CALL(110, INNER, 800), CALL(120, HANDLER, 700),
         BACK(170, HANDLER), BACK(175, INNER), BACK(200, OUTER));
    kp_tally_finish(&tally, 300);
    const struct kp_logged_call *calls = tally.counts.slow.calls.at;

    assert_int_equal(calls[0].tree.nodes.count, 3);
    assert_times(&calls[0].tree.nodes.at[2], 50, 0, 0, 0);
    assert_int_equal(calls[1].elapsed, 65);
    assert_int_equal(calls[1].tree.nodes.count, 2);
}

TEST(a_call_with_very_many_callees_stays_small)
{
    AUTO_TALLY tally = make_tally(10);

    PLAY(&tally, CALL(1, OUTER, 900));
    for (uint64_t i = 1; i <= 5000; i++)
        PLAY(&tally, CALL(i * 100, INNER, 800), BACK(i * 100 + (i == 1234 ? 90 : 5), INNER));
    PLAY(&tally, BACK(600000, OUTER));
    kp_tally_finish(&tally, 700000);
    const struct kp_call_tree *tree = &tally.counts.slow.calls.at->tree;
    bool has_longest = false;

    KP_EACH(span, &tree->spans)
        has_longest |= span->start == 123400;
    assert_true(has_longest);
    assert_int_equal(tree->spans.count, KP_MOST_SPANS);
    assert_int_equal(tree->spans.at[0].function, OUTER);
    assert_int_equal(tree->nodes.at[1].calls, 5000);
}

TEST(a_call_that_hangs_is_slow_but_gives_no_figures)
{
    AUTO_TALLY tally = make_tally(10);

    PLAY(&tally, CALL(100, OUTER, 900), CALL(110, INNER, 800), SWITCH(120, 0, TASK, ASLEEP, 0));
    kp_tally_finish(&tally, 5000);
    assert_false(tally.counts.slow.calls.at->returned);
    assert_int_equal(tally.counts.slow.calls.at->elapsed, 4900);
    assert_times(&tally.counts.slow.calls.at->tree.nodes.at[1], 10, 4880, 0, 0);
    assert_int_equal(sums(&tally, OUTER)->calls, 1);
    assert_int_equal(sums(&tally, OUTER)->elapsed.count, 0);
}

TEST(a_tail_call_belongs_to_the_function_that_jumped)
{
    AUTO_TALLY tally = make_tally(KP_NO_TIME);

    /* As kprobes show it, as the function tracer does, and as that does from Linux 6.13. */
    PLAY(&tally, CALL(1, OUTER, 900), CALL(2, INNER, 900), BACK(3, INNER), BACK(4, OUTER),
         FROM(10, OUTER, KERNEL_CALLER), CALL(11, OUTER, 900),
         FROM(12, INNER, KP_CALLER_RETURN_HOOK), CALL(13, INNER, 899), BACK(14, INNER),
         FROM(15, INNER, KERNEL_CALLER), CALL(16, INNER, 899), BACK(17, INNER), BACK(18, OUTER));
    assert_int_equal(calls_from(&tally, INNER, OUTER, KP_CALLER_UNKNOWN), 3);
    assert_int_equal(calls_from(&tally, OUTER, KP_NONE, KERNEL_CALLER), 1);
}

TEST(only_an_internal_function_is_put_down_to_the_call_around_it)
{
    AUTO_TALLY tally = make_tally(KP_NO_TIME);

    tally.counts.functions.at[INNER].internal = true;
    PLAY(&tally, CALL(1, INNER, 900), BACK(2, INNER), CALL(3, OUTER, 900), CALL(4, INNER, 899),
         BACK(5, INNER), FROM(6, HANDLER, KERNEL_CALLER), CALL(7, HANDLER, 899), BACK(8, HANDLER),
         CALL(9, HANDLER, 899), FROM(9, HANDLER, KERNEL_CALLER), BACK(10, HANDLER),
         BACK(11, OUTER));
    assert_int_equal(calls_from(&tally, INNER, KP_NONE, KP_CALLER_UNKNOWN), 1);
    assert_int_equal(calls_from(&tally, INNER, OUTER, KP_CALLER_UNKNOWN), 1);
    assert_int_equal(calls_from(&tally, HANDLER, KP_NONE, KERNEL_CALLER), 2);
}

TEST(an_unload_that_was_refused_is_no_call_of_the_exit_function)
{
    AUTO_TALLY tally = make_tally(KP_NO_TIME);

    PLAY(&tally, EVENT(1, 0, TASK, EXIT_BEGIN, .function = OUTER),
         EVENT(100, 0, TASK, EXIT_BEGIN, .function = OUTER), CALL(110, INNER, 900),
         BACK(120, INNER), EVENT(150, 0, TASK, EXIT_END, .function = OUTER),
         EVENT(200, 0, TASK, EXIT_BEGIN, .function = OUTER));
    kp_tally_finish(&tally, 300);
    assert_int_equal(sums(&tally, OUTER)->calls, 1);
    assert_int_equal(sums(&tally, OUTER)->self, 40);
}

TEST(no_time_is_made_up_across_a_gap)
{
    AUTO_TALLY tally = make_tally(0);

    PLAY(&tally, BACK(1, HANDLER), CALL(2, OUTER, 900), OTHER(3, GAP, .value = 500),
         CALL(100, INNER, 800), BACK(400, INNER), BACK(501, OUTER));
    assert_null(tally.counts.functions.at[HANDLER].sums);
    assert_int_equal(sums(&tally, OUTER)->calls + sums(&tally, INNER)->calls, 2);
    assert_int_equal(sums(&tally, OUTER)->total + sums(&tally, INNER)->total, 0);
    assert_int_equal(tally.counts.slow.calls.count, 0);
}

TEST(a_missed_return_spoils_no_later_call)
{
    AUTO_TALLY tally = make_tally(KP_NO_TIME);

    PLAY(&tally, CALL(1, OUTER, 900), CALL(10, OUTER, 900), BACK(15, OUTER));
    assert_int_equal(sums(&tally, OUTER)->total, 5);
}

TEST(percentiles_are_close_and_the_maximum_exact)
{
    AUTO_TALLY tally = make_tally(KP_NO_TIME);
    uint64_t octaves[KP_HISTOGRAM_OCTAVES] = {0};

    for (uint64_t i = 1; i <= 1000; i++)
        PLAY(&tally, CALL(i * KP_SECOND, OUTER, 900), BACK(i * (KP_SECOND + 1000), OUTER));
    const struct kp_histogram *elapsed = &sums(&tally, OUTER)->elapsed;

    assert_in_range(kp_histogram_percentile(elapsed, 0.5), 500000, 516000);
    assert_in_range(kp_histogram_percentile(elapsed, 0.99), 990000, 1000000);
    assert_int_equal(elapsed->longest, 1000000);
    kp_histogram_octaves(elapsed, octaves);
    assert_int_equal(octaves[10], 1);
    assert_int_equal(octaves[20], 1000 - 524);
}

RUN_TESTS(cmocka_unit_test(each_kind_of_time_goes_to_the_innermost_function),
          cmocka_unit_test(a_softirq_that_is_preempted_stays_its_tasks),
          cmocka_unit_test(a_kernel_thread_is_known_by_its_parent_until_its_tid_is_used_again),
          cmocka_unit_test(recursion_counts_once_and_the_cost_of_tracing_is_taken_off),
          cmocka_unit_test(a_call_on_which_the_tracer_was_slow_has_more_taken_off),
          cmocka_unit_test(parts_add_up_even_where_too_much_was_taken_off_one),
          cmocka_unit_test(the_slowest_are_kept_and_the_rest_counted),
          cmocka_unit_test(a_slow_call_within_another_is_in_both),
          cmocka_unit_test(a_call_with_very_many_callees_stays_small),
          cmocka_unit_test(a_call_that_hangs_is_slow_but_gives_no_figures),
          cmocka_unit_test(a_tail_call_belongs_to_the_function_that_jumped),
          cmocka_unit_test(only_an_internal_function_is_put_down_to_the_call_around_it),
          cmocka_unit_test(an_unload_that_was_refused_is_no_call_of_the_exit_function),
          cmocka_unit_test(no_time_is_made_up_across_a_gap),
          cmocka_unit_test(a_missed_return_spoils_no_later_call),
          cmocka_unit_test(percentiles_are_close_and_the_maximum_exact))
