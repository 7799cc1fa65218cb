/* What a comparison holds of a long session stops growing, and still adds up. */
#include "profile/exposure.h"
#include "profile/loader.h"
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
static void check(struct stage_fixture *fixture, unsigned seconds, const char *wanted)
{
    struct kp_selection selection = {.options = &(struct kp_selection_options){.since = NULL},
                                     .session_dir = fixture->scratch.path};
    KP_AUTO(kp_profile) profile = NULL;
    KP_AUTO_VEC struct kp_exposure exposure = {0};
    size_t run = 0;

    assert_ok(kp_profile_load(&selection, KP_KEEP_EXPOSURE, &profile));
    assert_ok(kp_exposure_compute(&exposure, profile, 0, &(struct kp_divisor){0}));
    for (size_t i = 0; i < exposure.count; i++) {
        run++;
        if (i + 1 < exposure.count && exposure.at[i + 1].seconds == exposure.at[i].seconds)
            continue;
        kp_buf_printf(&fixture->text, "%zux%g ", run, exposure.at[i].seconds);
        run = 0;
    }
    assert_string_equal(kp_buf_text(&fixture->text), wanted);
    assert_int_equal(profile->slices.count, exposure.count);
    assert_true(kp_exposure_size(&exposure) == seconds);
    assert_true(kp_exposure_weight(&exposure) == seconds * (double)KP_MILLISECOND / MINUTE);
}

TEST(two_days_stay_by_the_second)
{
    record(STAGE, 2 * DAY);
    check(FIXTURE, 2 * DAY, "172800x1 ");
}

TEST(of_more_only_the_last_day_and_the_hour_after_an_event_do)
{
    record(STAGE, DAY);
    kp_recorder_schedule(STAGE->recorder, KP_JOURNAL_MARK, STAGE->now, "tuned");
    record(STAGE, 4 * DAY);
    check(FIXTURE, 5 * DAY, "3600x1 20700x4 3600x1 63900x4 86400x1 ");
}

TEST(time_that_was_recorded_twice_is_not_joined)
{
    record(STAGE, 2 * DAY);
    STAGE->wall_offset -= DAY * KP_SECOND + KP_SECOND / 2;
    record(STAGE, MINUTE);
    assert_true(kp_recorder_follow_clock(STAGE->recorder) > 0);
    record(STAGE, 3 * DAY - MINUTE);
    /* The day and a second that both have, twice, and the rest of the last four joined before. */
    check(FIXTURE, 5 * DAY, "3600x1 20714x4 172805x1 21584x4 1x3 86400x1 ");
}

RUN_TESTS(STAGE_TEST(two_days_stay_by_the_second),
          STAGE_TEST(of_more_only_the_last_day_and_the_hour_after_an_event_do),
          STAGE_TEST(time_that_was_recorded_twice_is_not_joined))
