/*
 * Takes the readings by which cycle_clock.h measures each CPU's clock. It does so before the rings
 * are drained, which is at least once a slice, so samples get the clock of their own stretch of
 * time. A CPU that has no new samples of work is left in peace.
 */
#ifndef KP_DAEMON_SOURCE_PERF_CLOCK_H
#define KP_DAEMON_SOURCE_PERF_CLOCK_H

#include "daemon/source/perf_events.h"
#include "record/recorder.h"

/* Measures the clocks that are due, and before a pause all that have samples. */
void perf_clock_measure(struct perf_events *perf, const struct kp_recorder *recorder, bool all);
/* Takes the first reading of each counter that has been opened or enabled since the last call. */
void perf_clock_start(struct perf_events *perf);

#endif
