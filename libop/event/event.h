/* Events: from what a user types to what perf_event_open is asked for. */
#ifndef KP_EVENT_EVENT_H
#define KP_EVENT_EVENT_H

#include <linux/perf_event.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/vec.h"

/* A prime, so that sampling does not lock step with the scheduler's tick. */
#define KP_DEFAULT_RATE 997
#define KP_MOST_EVENTS 8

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
    KP_EVENT_PRECISE = 4,
    KP_EVENT_FALLBACK = 8
};

/* What a profile records of an event. Unused bytes are zero, so memcmp() compares two. */
struct kp_event_info {
    char name[96];
    uint32_t unit, flags;
    uint64_t unit_mask;
    uint64_t count;  /* as asked for; 0 if a rate was */
    uint64_t period; /* in `unit`s; 0 if the kernel adjusts it to keep `rate` */
    uint64_t rate;
};

struct kp_event {
    struct kp_event_info info;
    uint32_t type, precise;
    uint64_t config, config1, config2;
};

/* The processor's counter units. There are several on a hybrid CPU, each with CPUs of its own. */
struct kp_pmu {
    uint32_t type;
    char cpus[256];
};

struct kp_pmus {
    struct kp_pmu *at;
    size_t count, capacity;
};

/*
 * NAME[:COUNT|RATEhz[:UNITMASK[:KERNEL[:USER]]]], with perf's :u, :k and :p anywhere behind NAME.
 */
KP_RESULT kp_event_parse(const char *spec, struct kp_event *event);
/* Whether two count the same thing, at whatever rates. */
bool kp_event_same(const struct kp_event_info *a, const struct kp_event_info *b);
bool kp_event_is_hardware(const struct kp_event *event);
/* Turns a cycles event into the timer at the same rate, given the clock, and 10 kHz at most. */
void kp_event_fall_back(struct kp_event *event, uint64_t mhz);
/* Halves the sampling rate. */
void kp_event_back_off(struct kp_event *event);
/* Samples a second on a busy CPU; a guess for counted events. */
uint64_t kp_event_expected_rate(const struct kp_event *event, uint64_t mhz);
/* Fills in what to count and how often. `pmu` is the CPU's own on a hybrid machine, or NULL. */
void kp_event_attributes(const struct kp_event *event, const struct kp_pmu *pmu,
                         struct perf_event_attr *attributes);

/* The portable name for any of its spellings; other names come back unchanged. */
const char *kp_event_canonical_name(const char *name);
const char *kp_event_description(const struct kp_event_info *info);
const char *kp_unit_name(uint32_t unit);
/* Calls `visit` for each portable event and, if `models` is set, each of this CPU model's. */
void kp_event_list(bool models,
                   void (*visit)(void *context, const char *name, const char *aliases,
                                 const char *text),
                   void *context);

/* For event.c: looks a name up, with a numeric unit mask in `event` or a named one. */
KP_RESULT kp_event_resolve(const char *name, const char *mask_name, struct kp_event *event);

/* host.c: what this machine can do. */
int kp_perf_event_open(struct perf_event_attr *attributes, int pid, int cpu);
/* Reads a sysfs event_source/devices directory. Leaves `pmus` empty unless the CPU is hybrid. */
void kp_pmus_read(const char *directory, struct kp_pmus *pmus);
const struct kp_pmu *kp_pmus_find(const struct kp_pmus *pmus, unsigned cpu);
/* Whether a list such as "0-3,8" has `cpu`. */
bool kp_cpu_list_has(const char *list, unsigned cpu);
/* Whether this process may sample the whole machine, and not just its own programs. */
bool kp_may_sample_all_cpus(void);
/* Opens the event on this thread: 0 or an errno value. */
int kp_event_try(const struct kp_event *event);
/* Spins for some milliseconds, to see whether a cycle counter that opens also interrupts. */
bool kp_event_fires(const struct kp_event *event);
/* The CPU's model name, which the caller frees, and its clock (0 if unknown). */
char *kp_cpu_model(uint64_t *mhz);
/* Explains a failure to open `event`. */
KP_RESULT kp_event_open_error(const struct kp_event *event, int code);

#endif
