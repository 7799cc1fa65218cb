/*
 * Opening events: what perf_event_open(2) is asked for, and what this machine's PMUs accept. Events
 * are always opened on one CPU, whose PMU decides their encoding.
 */
#ifndef KP_EVENT_PMU_H
#define KP_EVENT_PMU_H

#include "base/error.h"
#include "base/vec.h"
#include "event/definition.h"

#define KP_PMU_DIRECTORY "/sys/bus/event_source/devices"

/* The counters of one kind of core, as its folder in KP_PMU_DIRECTORY describes them. */
struct kp_pmu {
    uint32_t type; /* for perf_event_attr; the kernel gives these out as it boots */
    char name[64];
    char cpus[256]; /* for kp_cpu_list_has() */
};

/*
 * The PMUs that list their CPUs: several on a hybrid CPU, one on other ARM ones, and none on other
 * x86 ones. It is a vector of plain values, so zero it first and free `at` afterwards.
 */
struct kp_pmus {
    struct kp_pmu *at;
    size_t count, capacity;
    bool knows_precision; /* the kernel honours precise_ip, or refuses it */
};

/*
 * Replaces the list. Intel's PMUs list only the CPUs that are online (intel_pmu_cpu_dead() in
 * arch/x86/events/intel/core.c), so read them again when one comes.
 */
void kp_pmus_read(const char *directory, struct kp_pmus *pmus);
/* NULL if none lists it. */
const struct kp_pmu *kp_pmus_find(const struct kp_pmus *pmus, unsigned cpu);
/* Whether a counter's interrupt is an ordinary one, which waits while interrupts are off. */
bool kp_pmus_wait_for_irqs(const struct kp_pmus *pmus);
/* In Hz. The kernel lowers this when interrupts take too long: see perf_sample_event_took(). */
uint64_t kp_highest_sample_rate(void);

/*
 * Takes :p off an event that the kernel would accept and ignore: nothing in drivers/perf/arm_pmu.c
 * reads precise_ip, for one. True if it did.
 */
bool kp_event_drop_false_precision(struct kp_event *event, const struct kp_pmus *pmus);
/* Overwrites `attributes` with what to count and how often. What a sample holds is left open. */
void kp_event_attributes(const struct kp_event *event, struct perf_event_attr *attributes);
/*
 * Opens the event with those attributes and whatever the caller added, which become what the PMU
 * accepted. Where that lacks an exclude_user or exclude_kernel, the caller must filter the samples.
 * -1 and errno, which is ENOENT if this kind of core has no such event.
 */
int kp_event_open(const struct kp_event *event, const struct kp_pmus *pmus,
                  struct perf_event_attr *attributes, int pid, unsigned cpu);
/* Explains a failure to open `event`. */
KP_RESULT kp_event_open_error(const struct kp_event *event, int code);

/*
 * The bare system call, for an event in no group. `pid` is 0 for this thread and -1 for all. The
 * descriptor is closed on exec.
 */
int kp_perf_event_open(struct perf_event_attr *attributes, int pid, int cpu);

#endif
