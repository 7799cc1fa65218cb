/*
 * For how long each CPU has been idle. Interrupts and softirqs on an idle CPU are no part of that:
 * see tick_nohz_irq_enter().
 *
 * /proc/timer_list has it in nanoseconds, as of the CPU's last interrupt. Where that lacks it, as
 * in Linux 7.3 or with CONFIG_HZ_PERIODIC, /proc/stat has it in hundredths of a second.
 */
#ifndef KP_DAEMON_SOURCE_IDLE_TIMES_H
#define KP_DAEMON_SOURCE_IDLE_TIMES_H

#include "base/vec.h"

struct idle_time {
    uint64_t total;
    uint64_t as_of; /* CLOCK_MONOTONIC; the CPU has been either idle or busy ever since */
};

/* It starts zeroed. */
struct idle_times {
    KP_VEC(struct idle_time) cpus; /* by number */
    uint64_t resolution;           /* in nanoseconds; the first reading settles it */
};

void idle_times_read(struct idle_times *times);
/* These take the text apart, and return false if it has no idle time. */
bool idle_times_parse_timer_list(struct idle_times *times, char *text);
bool idle_times_parse_stat(struct idle_times *times, char *text, uint64_t now);
/* Its busy time since boot, give or take a constant. It must have been interrupted since `time`. */
uint64_t idle_times_busy(const struct idle_times *times, unsigned cpu, uint64_t time);

#endif
