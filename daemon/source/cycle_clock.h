/*
 * How long one CPU's cycles take, by which its samples of cycles become time.
 *
 * Neither the sampling rate nor the CPU's nominal clock tells that. The clock changes with the
 * load, and cycles stop in idle; asked for 997 Hz, the kernel shortens the period until a CPU that
 * works a tenth of the time gives 997 samples a second too. So the clock is measured, between two
 * readings:
 *
 *     clock = cycles that were not the idle loop's / time for which the CPU was not idle
 *
 * The samples tell the idle loop's share of the cycles. It is small where they stop, and large
 * where the CPU polls. With 300 million cycles, a third of them idle, and 0.1 s of work, the clock
 * is 2 GHz, and a sample with a period of 300,000 stands for 150 us.
 *
 * This file only calculates; perf_clock.h takes the readings.
 */
#ifndef KP_DAEMON_SOURCE_CYCLE_CLOCK_H
#define KP_DAEMON_SOURCE_CYCLE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* All of these only grow. Times are nanoseconds. */
struct cycle_reading {
    uint64_t cycles, running; /* the counter's value, and for how long it has been on the PMU */
    uint64_t time, busy;
    /* From its ring. */
    uint64_t sampled, sampled_idle; /* cycles */
    uint64_t busy_samples;
    uint64_t throttled, throttled_busy;
};

/* It starts zeroed. */
struct cycle_clock {
    double ns_per_cycle; /* 0 until it has been measured */
    bool settled;        /* by enough samples to hold for a while */
    struct cycle_reading from;
};

/* `resolution` is that of the readings' `busy`. */
void cycle_clock_measure(struct cycle_clock *clock, const struct cycle_reading *now,
                         uint64_t resolution);

#endif
