/* What a comparison holds of a long session stops growing, and still adds up. */
#include "profile/compare/denominator.h"
#include "profile/load/loader.h"
#include "unit/stage_fixture.h"

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR
};

static int set_up(void **state)
{
    return stage_fixture_open(state, (char *[]){"work"}, 1);
}

/* One sample a minute. */
static void record(struct stage *stage, unsigned seconds)
{
    for (unsigned second = 0; second < seconds; second += MINUTE) {
        stage_sample(stage, ADDRESSES(KERNEL(0)));
        stage_wait(stage, MINUTE * KP_SECOND);
    }
    assert_ok(stage_flush(stage));
}

/* Gives the lengths of the slices as runs of "COUNTxSECONDS". */
static void check(struct stage_fixture *fixture, bool bursts, unsigned seconds, const char *wanted)
{
    KP_AUTO_SELECTION struct kp_selection selection = {
        .options = &(struct kp_selection_options){.since = NULL},
        .session_dir = fixture->scratch.path};
    KP_AUTO(kp_profile) profile = NULL;
    KP_AUTO_VEC struct kp_denominator denominator = {0};
    size_t run = 0;

    assert_ok(kp_selection_add(&selection, "vmlinux"));
    assert_ok(kp_profile_load(
        &selection, (struct kp_query){.rates = bursts ? KP_RATES_IN_BURSTS : KP_MEAN_RATES},
        &profile));
    assert_ok(kp_denominator_compute(&denominator, profile, 0, &(struct kp_divisor){0}));
    for (size_t i = 0; i < denominator.count; i++) {
        run++;
        if (i + 1 < denominator.count && denominator.at[i + 1].seconds == denominator.at[i].seconds)
            continue;
        kp_buf_printf(&fixture->text, "%zux%g ", run, denominator.at[i].seconds);
        run = 0;
    }
    assert_string_equal(kp_buf_text(&fixture->text), wanted);
    assert_int_equal(profile->slices.count, denominator.count);
    assert_true(kp_denominator_size(&denominator) == seconds);
    assert_true(kp_denominator_weight(&denominator) == seconds * (double)KP_MILLISECOND / MINUTE);
}

TEST(two_days_stay_by_the_second)
{
    record(STAGE, 2 * DAY);
    check(FIXTURE, false, 2 * DAY, "172800x1 ");
}

/* A 2,000th of five days is 216 s. */
TEST(of_more_only_the_time_around_an_event_does)
{
    record(STAGE, DAY);
    kp_recorder_schedule(STAGE->recorder, KP_JOURNAL_MARK, STAGE->now, "tuned");
    record(STAGE, 4 * DAY);
    check(FIXTURE, false, 5 * DAY, "3600x1 383x216 1x12 3660x1 1583x216 1x72 ");
}

TEST(time_that_was_recorded_twice_is_not_joined)
{
    record(STAGE, 2 * DAY);
    STAGE->wall_offset -= DAY * KP_SECOND + KP_SECOND / 2;
    record(STAGE, MINUTE);
    assert_true(kp_recorder_follow_clock(STAGE->recorder) > 0);
    record(STAGE, 3 * DAY - MINUTE);
    /* Twice the day and a second that both have, and a minute on either side. */
    check(FIXTURE, false, 5 * DAY, "3600x1 383x216 1x71 172921x1 799x216 1x96 ");
}

TEST(for_bursts_only_the_rest_of_a_pause_is_joined)
{
    KP_AUTO_BUF struct kp_buf wanted = {0};

    record(STAGE, 3 * DAY);
    /* After the first hour: the sample's second and ten without one; then the 49 that remain. */
    kp_buf_puts(&wanted, "3611x1 1x49 ");
    for (unsigned minute = 61; minute < 3 * DAY / MINUTE; minute++)
        kp_buf_puts(&wanted, "11x1 1x49 ");
    check(FIXTURE, true, 3 * DAY, kp_buf_text(&wanted));
}

RUN_TESTS(STAGE_TEST(for_bursts_only_the_rest_of_a_pause_is_joined),
          STAGE_TEST(two_days_stay_by_the_second),
          STAGE_TEST(of_more_only_the_time_around_an_event_does),
          STAGE_TEST(time_that_was_recorded_twice_is_not_joined))
