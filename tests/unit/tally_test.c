#include "trace/tally.h"
#include "unit/unit.h"

enum {
    OUTER,
    INNER,
    HANDLER,
    FUNCTIONS
};

#define CALL(at, on, what, pointer)                                                                \
    {                                                                                              \
        at, .address = (pointer), .cpu = (on), .tid = 7, .function = (what), .type = KP_STEP_CALL, \
            .level = KP_LEVEL_UNSURE                                                               \
    }
#define BACK(at, on, what)                                                                         \
    {                                                                                              \
        at, .address = 0xc0de, .cpu = (on), .tid = 7, .function = (what), .type = KP_STEP_RETURN,  \
            .level = KP_LEVEL_UNSURE                                                               \
    }
#define STEP(at, on, task, what)                                                                   \
    {                                                                                              \
        at, .cpu = (on), .tid = (task), .type = KP_STEP_##what                                     \
    }
#define AUTO_TALLY KP_CLEANUP(kp_tally_release) struct kp_tally

static bool never(uint32_t tid __attribute__((unused)))
{
    return false;
}

static struct kp_tally play(const struct kp_step *steps, size_t count, struct kp_probe_cost cost)
{
    struct kp_tally tally = {.functions = FUNCTIONS, .cost = cost, .is_kernel_thread = never};

    kp_tally_start(&tally);
    for (size_t i = 0; i < count; i++)
        kp_tally_step(&tally, &steps[i]);
    kp_tally_finish(&tally);
    return tally;
}

TEST(sleep_migration_and_interrupts_are_not_cpu_time)
{
    const struct kp_step steps[] = {CALL(100, 0, OUTER, 900),     STEP(110, 0, 7, HARDIRQ_BEGIN),
                                    CALL(115, 0, HANDLER, 50),    BACK(145, 0, HANDLER),
                                    STEP(150, 0, 7, HARDIRQ_END), STEP(160, 0, 7, SWITCH),
                                    STEP(1000, 1, 0, SWITCH),     CALL(1005, 1, INNER, 800),
                                    BACK(1025, 1, INNER),         BACK(1030, 1, OUTER)};
    AUTO_TALLY tally = play(steps, KP_COUNT(steps), (struct kp_probe_cost){0});
    const struct kp_call_figures *outer = &tally.figures[OUTER][KP_CONTEXT_PROCESS];

    assert_int_equal(outer->total, 10 + 10 + 30);
    assert_int_equal(outer->self, 30);
    assert_int_equal(outer->away, 930 - 50);
    assert_int_equal(tally.figures[HANDLER][KP_CONTEXT_HARDIRQ].total, 30);
}

TEST(recursion_counts_once_and_the_probes_cost_is_taken_off)
{
    const struct kp_step steps[] = {CALL(100, 0, OUTER, 900), CALL(200, 0, OUTER, 800),
                                    BACK(300, 0, OUTER), BACK(400, 0, OUTER)};
    AUTO_TALLY tally =
        play(steps, KP_COUNT(steps), (struct kp_probe_cost){.whole = 10, .inside = 4});
    const struct kp_call_figures *outer = &tally.figures[OUTER][KP_CONTEXT_PROCESS];

    assert_int_equal(outer->calls, 2);
    assert_int_equal(outer->total, 300 - 4 - 10);
    assert_int_equal(outer->self, outer->total);
}

TEST(a_tail_call_belongs_to_the_function_that_jumped)
{
    const struct kp_step steps[] = {CALL(1, 0, OUTER, 900), CALL(2, 0, INNER, 900),
                                    BACK(3, 0, INNER), BACK(4, 0, OUTER)};
    AUTO_TALLY tally = play(steps, KP_COUNT(steps), (struct kp_probe_cost){0});

    assert_int_equal(tally.edges.count, 2);
    KP_EACH(edge, &tally.edges)
        assert_true(edge->function == INNER ? edge->jumper == OUTER : edge->caller == 0xc0de);
}

TEST(no_time_is_made_up_across_a_gap)
{
    const struct kp_step steps[] = {BACK(1, 0, INNER), CALL(2, 0, OUTER, 900), STEP(500, 0, 0, GAP),
                                    BACK(501, 0, OUTER)};
    AUTO_TALLY tally = play(steps, KP_COUNT(steps), (struct kp_probe_cost){0});

    assert_int_equal(tally.figures[INNER][KP_CONTEXT_PROCESS].calls, 0);
    assert_int_equal(tally.figures[OUTER][KP_CONTEXT_PROCESS].calls, 1);
    assert_int_equal(tally.figures[OUTER][KP_CONTEXT_PROCESS].total, 0);
}

TEST(a_missed_return_spoils_no_later_call)
{
    const struct kp_step steps[] = {CALL(1, 0, OUTER, 900), CALL(10, 0, OUTER, 900),
                                    BACK(15, 0, OUTER)};
    AUTO_TALLY tally = play(steps, KP_COUNT(steps), (struct kp_probe_cost){0});

    assert_int_equal(tally.figures[OUTER][KP_CONTEXT_PROCESS].total, 5);
}

TEST(the_99th_percentile_is_close_and_the_maximum_exact)
{
    static struct kp_step steps[2000];

    for (uint64_t i = 0; i < 1000; i++) {
        steps[2 * i] = (struct kp_step)CALL((i + 1) * KP_SECOND, 0, OUTER, 900);
        steps[2 * i + 1] = (struct kp_step)BACK((i + 1) * (KP_SECOND + 1000), 0, OUTER);
    }
    AUTO_TALLY tally = play(steps, KP_COUNT(steps), (struct kp_probe_cost){0});

    assert_in_range(kp_call_figures_percentile(&tally.figures[OUTER][KP_CONTEXT_PROCESS], 0.5),
                    500000, 516000);
    assert_in_range(kp_call_figures_percentile(&tally.figures[OUTER][KP_CONTEXT_PROCESS], 0.99),
                    990000, 1000000);
    assert_int_equal(tally.figures[OUTER][KP_CONTEXT_PROCESS].longest, 1000000);
}

RUN_TESTS(cmocka_unit_test(sleep_migration_and_interrupts_are_not_cpu_time),
          cmocka_unit_test(recursion_counts_once_and_the_probes_cost_is_taken_off),
          cmocka_unit_test(a_tail_call_belongs_to_the_function_that_jumped),
          cmocka_unit_test(no_time_is_made_up_across_a_gap),
          cmocka_unit_test(a_missed_return_spoils_no_later_call),
          cmocka_unit_test(the_99th_percentile_is_close_and_the_maximum_exact))
