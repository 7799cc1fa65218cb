/*
 * Opens and closes the perf events. Each CPU has a ring that belongs to an event for side-band
 * records (mappings, forks, names), and the sampling events are sent to it. Pausing stops only the
 * latter, so the maps stay right meanwhile.
 */
#ifndef KP_DAEMON_SOURCE_PERF_EVENTS_H
#define KP_DAEMON_SOURCE_PERF_EVENTS_H

#include "daemon/poller.h"
#include "daemon/source/cycle_clock.h"
#include "daemon/source/idle_times.h"
#include "daemon/source/perf_tracepoint.h"
#include "event/event.h"
#include "event/perf_ring.h"
#include "record/irqs_off.h"

/* Half of it holds a second at the default rate, so that rings seldom wake the daemon. */
#define PERF_USUAL_RING (512U << 10)
#define PERF_SMALLEST_RING (64U << 10)

/* What perf_clock.h keeps for a counter of cycles. */
struct perf_clock {
    struct cycle_clock measured;
    struct cycle_reading now;
    uint64_t started_at, read_at, throttled_at;
    uint64_t count;         /* in the last sample, where samples have that */
    bool is_idle, has_news; /* the last sample; and whether any since the reading was not */
    bool is_read;           /* `now` waits for its busy time */
};

/* One event, opened on one CPU at one rate. */
struct perf_counter {
    int fd;       /* -1 once replaced; its records may still be in the ring */
    size_t event; /* its number in perf_events */
    struct kp_event_info info;
    uint64_t id, sample_type;
    uint64_t lost;     /* as the kernel last told */
    uint32_t unwanted; /* KP_EVENT_KERNEL or KP_EVENT_USER, if the PMU cannot exclude that */
    double scale;      /* of its periods, for the time that it waited for a counter; at least 1 */
    uint64_t enabled, running; /* its times when that was set */
    bool timed;                /* its samples' lateness tells of interrupts being off */
    bool hides_unwanted;       /* the daemon has asked for those itself */
    struct perf_clock clock;
    uint64_t enabled_at;
    struct kp_timer_grid grid;
    uint64_t throttled_at;
    bool stalled; /* throttled on a CPU that serves interrupts with its tick stopped */
};

/* A record that waits in its ring for its turn. */
struct perf_set_aside {
    uint64_t time;
    uint64_t position; /* or PERF_NO_RECORD, which stands for a loss that there may have been */
    uint64_t lateness; /* of a sample */
};
#define PERF_NO_RECORD UINT64_MAX

struct perf_cpu {
    unsigned number;
    int fd; /* the side-band event */
    struct perf_ring ring;
    KP_VEC(struct perf_counter) counters;

    /* The draining's. */
    uint64_t lost, next_time;
    uint64_t samples, interrupt_samples; /* the latter of its idle task; since the last throttle */
    bool crowded, idle;
    KP_VEC(struct perf_set_aside) set_aside; /* empty between rounds */
    uint64_t clocked_until;                  /* how far perf_clock.h has looked into the ring */
    size_t given;                            /* how many of those */

    unsigned node; /* its NUMA node, which has its ring: perf_mmap_alloc_page() */
};

struct perf_events {
    /* Set by the owner. */
    KP_VEC(struct kp_event) events;
    int pid; /* the process to follow from its next exec, or -1 for the whole machine */
    uint64_t ring_size;
    size_t depth_limit; /* 0 records no call chains */
    const struct poller *poller;
    bool enabled; /* when following a process: from its exec */

    struct kp_pmus pmus;
    bool pmus_wait_for_irqs; /* see kp_pmus_wait_for_irqs() */
    uint64_t tick;           /* if timers fire only with that, and else 0 */
    struct idle_times idle;
    struct perf_tracepoint tracepoints[KP_MOST_EVENTS];
    bool with_build_ids;            /* records of mappings have them */
    KP_VEC(struct perf_cpu *) cpus; /* owned; by node, and then by number */
    bool with_lost_counts;          /* reading an event tells its losses */
};

/* What read(2) gives of an event. */
struct perf_totals {
    uint64_t count, enabled, running;
    uint64_t lost; /* 0 unless with_lost_counts */
};

/*
 * Opens the events on each online CPU that has none, and closes those of offline ones. On a hybrid
 * machine, a CPU goes without the events that its kind of core lacks.
 */
KP_RESULT perf_events_follow_cpus(struct perf_events *perf);
/* Closes a CPU's events, which died when it went offline. Drain first. False if it had none. */
bool perf_events_close_cpu(struct perf_events *perf, unsigned number);
void perf_events_enable(struct perf_events *perf, bool enabled);
/* Opens event `index` again at its changed rate. A CPU on which that fails keeps the old one. */
KP_RESULT perf_events_reopen(struct perf_events *perf, size_t index);
/* Forgets replaced counters. Their records must all have been drained. */
void perf_events_forget_replaced(struct perf_events *perf);
/* Starts the stalled counters again. */
void perf_events_revive(const struct perf_events *perf);
bool perf_events_read(int fd, struct perf_totals *totals);
/* The sample_max_stack of an event. */
size_t perf_events_depth(const struct perf_events *perf, size_t index);
/* The open counter of event `index`, or NULL. */
struct perf_counter *perf_cpu_counter(const struct perf_cpu *cpu, size_t index);
/* The counter that a record is of, which may have been replaced; or NULL. */
struct perf_counter *perf_cpu_counter_of(const struct perf_cpu *cpu,
                                         const struct perf_event_header *header);
/*
 * Whether event `index` runs on each CPU whenever that works, sees kernel code, and is held back
 * while interrupts are off: a timer, or for want of one the first counter of cycles with no NMI.
 * A timer that waits for the tick is late for that reason too, and is of no use.
 */
bool perf_events_is_timed(const struct perf_events *perf, size_t index);
void perf_events_release(struct perf_events *perf);

#endif
