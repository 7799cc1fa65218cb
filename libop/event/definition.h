/*
 * What an event counts and how often it is sampled. These are plain values: they own no memory,
 * and any thread may copy them.
 */
#ifndef KP_EVENT_DEFINITION_H
#define KP_EVENT_DEFINITION_H

#include <linux/perf_event.h>

#include "base/clock.h"

/* A prime, so that sampling does not lock step with the scheduler's tick. */
#define KP_DEFAULT_RATE 997
#define KP_MOST_EVENTS 8
#define KP_MOST_CORE_TYPES 4

/* These numbers are stored in files. */
enum kp_unit {
    KP_UNIT_EVENTS,
    KP_UNIT_CYCLES,
    KP_UNIT_TIME,
    KP_UNITS
};
enum {
    KP_EVENT_KERNEL = 1,
    KP_EVENT_USER = 2,
    KP_EVENT_PRECISE = 4,  /* the CPU itself noted each sample's address */
    KP_EVENT_FALLBACK = 8, /* the timer stands in for a cycle counter */
    KP_EVENT_TRACEPOINT = 16,
    KP_EVENT_CLOCKED = 32 /* cycles whose samples have their time too, by a measured clock */
};

/*
 * What a profile records of an event. Unused bytes are zero, so memcmp() compares two.
 *
 * It has a period or a rate. The timer and a cycle counter with no NMI always have a period, which
 * is worked out from any rate that was asked for, and then `rate` stays set too.
 */
struct kp_event_info {
    char name[96];
    uint32_t unit;  /* an enum kp_unit */
    uint32_t flags; /* KP_EVENT_ bits */
    uint64_t unit_mask;
    uint64_t count;  /* as asked for; 0 if a rate was */
    uint64_t period; /* in `unit`s; 0 if the kernel adjusts it to keep `rate` */
    uint64_t rate;   /* samples a second on a busy CPU; 0 if it goes by a count */
};

/* What a named event of the CPU model is on the PMU with this perf type. */
struct kp_event_encoding {
    uint32_t type; /* 0 in an unused one */
    uint64_t config, config1, config2;
};

/* The same with its encoding, which holds only on this machine, until it boots again. */
struct kp_event {
    struct kp_event_info info;
    uint32_t type, precise; /* as in perf_event_attr, like the configs; the latter is 0 to 3 */
    uint64_t config, config1, config2;
    struct kp_event_encoding on_other_cores[KP_MOST_CORE_TYPES - 1]; /* of a hybrid CPU */
    char pmu[32]; /* if not empty, it is counted only on the PMU of this name */
};

/* Whether two count the same thing, at whatever rates. */
bool kp_event_same(const struct kp_event_info *a, const struct kp_event_info *b);
bool kp_event_is_hardware(const struct kp_event *event);
/*
 * Turns a cycles event into the timer at the same rate, and 10 kHz at most. It keeps its name.
 * `mhz` is the CPU's clock here and below, or 0 if that is not known.
 */
void kp_event_fall_back(struct kp_event *event, uint64_t mhz);
/* The cycles between two samples at that rate. */
uint64_t kp_event_period_at(uint64_t rate, uint64_t mhz);
/* Halves the sampling rate, but never to 0. `count` stays as it was asked for. */
void kp_event_back_off(struct kp_event *event);
/* Samples a second on a busy CPU; a guess for counted events. */
uint64_t kp_event_expected_rate(const struct kp_event *event, uint64_t mhz);
const char *kp_unit_name(uint32_t unit);

#endif
