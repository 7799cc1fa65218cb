#include "daemon/source/cycle_clock.h"
#include "daemon/source/idle_times.h"
#include "record/irqs_off.h"
#include "unit/unit.h"

#define MS KP_MILLISECOND
#define COARSE (10 * MS)

/* A second in which the CPU works for `busy` and polls for `polling`, with 1000 samples. */
static void pass_second(struct cycle_reading *now, uint64_t mhz, uint64_t busy, uint64_t polling)
{
    uint64_t cycles = (busy + polling) * mhz / 1000;

    now->time += KP_SECOND;
    now->running += KP_SECOND;
    now->busy += busy;
    now->cycles += cycles;
    now->sampled += cycles;
    now->sampled_idle += polling * mhz / 1000;
    now->busy_samples += 1000 * busy / (busy + polling);
}

static uint64_t measured_mhz(struct cycle_clock *clock, const struct cycle_reading *now,
                             uint64_t resolution)
{
    cycle_clock_measure(clock, now, resolution);
    return (uint64_t)(1000 / clock->ns_per_cycle + 0.5);
}

TEST(each_stretch_has_its_own_clock_whatever_cycles_do_in_idle)
{
    struct cycle_clock clock = {0};
    struct cycle_reading now = {0};

    pass_second(&now, 800, 100 * MS, 0);
    assert_int_equal(measured_mhz(&clock, &now, 1), 800);
    pass_second(&now, 4000, 1000 * MS, 0);
    assert_int_equal(measured_mhz(&clock, &now, 1), 4000);
    pass_second(&now, 2000, 100 * MS, 50 * MS);
    assert_int_equal(measured_mhz(&clock, &now, 1), 2000);
    pass_second(&now, 1200, 10 * MS, 990 * MS);
    assert_int_equal(measured_mhz(&clock, &now, 1), 1200);
}

TEST(work_that_has_no_samples_does_not_slow_a_clock_that_never_stops)
{
    struct cycle_clock clock = {0};
    struct cycle_reading now = {0};

    pass_second(&now, 1000, 10 * MS, 990 * MS);
    now.busy += 90 * MS;
    assert_int_equal(measured_mhz(&clock, &now, 1), 1000);
}

TEST(time_without_the_counter_does_not_slow_the_clock)
{
    struct cycle_clock clock = {0};
    struct cycle_reading now = {0};

    pass_second(&now, 3000, 500 * MS, 0);
    now.busy += 400 * MS;
    now.throttled = now.throttled_busy = 400 * MS;
    assert_int_equal(measured_mhz(&clock, &now, 1), 3000);
    pass_second(&now, 3000, 200 * MS, 0);
    now.running -= 500 * MS;
    now.busy += 200 * MS;
    assert_int_equal(measured_mhz(&clock, &now, 1), 3000);
}

TEST(a_coarse_busy_time_is_gathered_until_it_tells_enough)
{
    struct cycle_clock clock = {0};
    struct cycle_reading now = {0};

    pass_second(&now, 3000, 500 * MS, 0);
    assert_int_equal(measured_mhz(&clock, &now, COARSE), 3000);
    for (int second = 1; second < 10; second++) {
        pass_second(&now, 1000, 20 * MS, 0);
        assert_int_equal(measured_mhz(&clock, &now, COARSE), 3000);
    }
    pass_second(&now, 1000, 20 * MS, 0);
    assert_int_equal(measured_mhz(&clock, &now, COARSE), 1000);
}

TEST(idle_time_takes_in_iowait_from_either_file)
{
    char list[] = "now at 9000 nsecs\ncpu: 0\n  .idle_entrytime : 8000 nsecs\n"
                  "  .idle_sleeptime : 5000 nsecs\n  .iowait_sleeptime: 1000 nsecs\ncpu: 2\n"
                  "  .idle_entrytime : 100 nsecs\n  .idle_sleeptime : 70 nsecs\n";
    char newer[] = "cpu: 0\n  .idle_entrytime : 8000 nsecs\n";
    char stat[] = "cpu  9 9 9 9 9 9\ncpu0 1 2 3 40 5 6\ncpu3 1 2 3 7 0 6\nintr 5\n";
    struct idle_times times = {0};

    assert_true(idle_times_parse_timer_list(&times, list));
    assert_int_equal(idle_times_busy(&times, 0, 7900), 2000);
    assert_int_equal(idle_times_busy(&times, 2, 7900), 7830);
    assert_false(idle_times_parse_timer_list(&times, newer));
    assert_true(idle_times_parse_stat(&times, stat, KP_SECOND));
    assert_int_equal(idle_times_busy(&times, 0, 0), 550 * MS);
    assert_int_equal(idle_times_busy(&times, 3, 0), 930 * MS);
    kp_vec_release(&times.cpus);
}

/* A period of 1000 cycles, each of 2 ns. The eighth sample seems late, as the steps have moved. */
TEST(a_counters_lateness_follows_its_steps)
{
    static const uint64_t counts[] = {1000, 2000, 3300, 4200, 5000, 10500, 11500, 12900, 13900};
    static const uint64_t lateness[] = {0, 0, 600, 400, 0, 9000, 0, 800, 0};
    struct kp_timer_grid grid = {0};

    for (size_t i = 0; i < KP_COUNT(counts); i++) {
        struct kp_sample_record record = {
            .origin.time = 2 * counts[i], .period = 1000, .count = counts[i]};

        assert_int_equal(kp_counter_lateness(&grid, &record, 1, 2), lateness[i]);
    }
}

RUN_TESTS(cmocka_unit_test(each_stretch_has_its_own_clock_whatever_cycles_do_in_idle),
          cmocka_unit_test(work_that_has_no_samples_does_not_slow_a_clock_that_never_stops),
          cmocka_unit_test(time_without_the_counter_does_not_slow_the_clock),
          cmocka_unit_test(a_coarse_busy_time_is_gathered_until_it_tells_enough),
          cmocka_unit_test(idle_time_takes_in_iowait_from_either_file),
          cmocka_unit_test(a_counters_lateness_follows_its_steps))
