/*
 * The perf events: on each CPU, a ring that belongs to an event for side-band records, with the
 * sampling events sent to it. Pausing stops only the latter, so the maps stay right meanwhile.
 */
#ifndef KP_DAEMON_SAMPLER_H
#define KP_DAEMON_SAMPLER_H

#include "recorder.h"
#include "ring.h"

/* Half of it holds a second at the default rate, so that rings seldom wake the daemon. */
#define USUAL_RING (512U << 10)

/* One event, opened on one CPU at one rate. */
struct counter {
    int fd; /* -1 once replaced; its records may still be in the ring */
    size_t event;
    struct kp_event_info info;
    uint64_t id, sample_type, lost, throttled_at;
    bool stalled; /* throttled on a CPU that serves interrupts with its tick stopped */
};

struct cpu {
    unsigned number;
    int fd;
    struct ring ring;
    uint64_t lost, next_time;
    uint64_t samples,
        interrupt_samples; /* the latter of its idle task; since it was last throttled */
    bool crowded, idle;
    KP_VEC(struct counter) counters;
};

struct sampler {
    /* Set by the owner. */
    struct recorder *recorder;
    KP_VEC(struct kp_event) events;
    int pid;    /* the process to follow from its next exec, or -1 for the whole machine */
    int waiter; /* an epoll set, to which the rings are added */
    uint64_t ring_size;
    const struct kp_notes *notes;

    struct kp_pmus pmus;
    KP_VEC(struct cpu *) cpus;
    bool enabled;
    uint64_t stalled_at;
    unsigned missing_features; /* how many of the newest ones this kernel lacks */
    /* Since the rates were last reviewed. */
    uint64_t lost, received[KP_MOST_EVENTS], throttles[KP_MOST_EVENTS];
};

/* Opens the events on each online CPU that has none, and closes those of offline ones. */
KP_RESULT sampler_follow_cpus(struct sampler *sampler);
/* Closes a CPU's events, which died when it went offline. Drain first. */
void sampler_close_cpu(struct sampler *sampler, unsigned number);
void sampler_enable(struct sampler *sampler, bool enabled);
/* Halves the rate of an event that is throttled, or that overran the rings. Call once a second. */
void sampler_review_rates(struct sampler *sampler);
/* Starts stalled events again, and returns when to look for more. Call after draining. */
uint64_t sampler_revive(struct sampler *sampler, uint64_t now);
void sampler_release(struct sampler *sampler);

/* drain.c: gives the recorder all records up to `time`, in order of time across the rings. */
void sampler_drain(struct sampler *sampler, uint64_t time);
/* Reads processes and BPF programs afresh, when records of them may have been missed. */
void sampler_rescan(struct sampler *sampler);
bool sampler_counts_losses(const struct sampler *sampler);

#endif
