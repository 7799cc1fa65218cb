#include "daemon/source/rate_control.h"
#include "unit/unit.h"

/* Runs for some seconds on a machine that overruns at fewer than `needed` halvings; counts the
 * changes. */
static unsigned run(struct rate_control *control, uint64_t *now, unsigned seconds, unsigned needed,
                    bool headroom)
{
    unsigned changes = 0;

    for (; seconds; seconds--) {
        *now += KP_SECOND;
        struct rate_observation seen = {.now = *now,
                                        .samples = 1000,
                                        .overran = control->halvings < needed,
                                        .headroom = headroom};

        changes += rate_control_review(control, &seen) != RATE_KEPT;
    }
    return changes;
}

TEST(the_asked_rate_is_back_within_a_minute_of_calm)
{
    for (unsigned trouble = 1; trouble < 300; trouble++) {
        struct rate_control control = {0};
        uint64_t now = 0;
        run(&control, &now, trouble, 8, true);
        assert_true(control.halvings > 0);
        run(&control, &now, 60, 0, true);
        assert_int_equal(control.halvings, 0);
    }
}

TEST(a_lasting_overload_is_not_tried_again_without_headroom)
{
    struct rate_control control = {0};
    uint64_t now = 0;

    assert_int_equal(run(&control, &now, 600, 2, false), 2);
}

TEST(a_rise_that_fails_makes_the_next_one_wait_longer)
{
    struct rate_control control = {0};
    uint64_t now = 0;

    /* The halving, and a rise and a halving after 10, 20 and 40 seconds. */
    assert_int_equal(run(&control, &now, 100, 1, true), 7);
}

/* The rate after a minute on 16 CPUs, whose kernel throttles every sample. */
static uint64_t rate_when_throttled(uint64_t asked, uint64_t limit)
{
    struct rate_control control = {0};

    for (uint64_t second = 1; second <= 60; second++) {
        uint64_t rate = asked >> control.halvings;

        rate_control_review(&control, &(struct rate_observation){.now = second * KP_SECOND,
                                                                 .samples = 16 * rate,
                                                                 .throttles = 16 * rate,
                                                                 .rate = rate,
                                                                 .highest_rate = limit});
    }
    return asked >> control.halvings;
}

TEST(a_throttled_counter_is_halved_until_it_is_far_below_the_limit_and_no_further)
{
    assert_int_equal(rate_when_throttled(4000, 4000), 2000);
    assert_int_equal(rate_when_throttled(1000, 250), 125);
    assert_int_equal(rate_when_throttled(100, 250), 100);
}

RUN_TESTS(
    cmocka_unit_test(a_throttled_counter_is_halved_until_it_is_far_below_the_limit_and_no_further),
    cmocka_unit_test(the_asked_rate_is_back_within_a_minute_of_calm),
    cmocka_unit_test(a_lasting_overload_is_not_tried_again_without_headroom),
    cmocka_unit_test(a_rise_that_fails_makes_the_next_one_wait_longer))
