/*
 * Finds out what can be sampled here by trying it, on each kind of core. Versions and sysctls do
 * not tell, as containers, hypervisors and distributions' patches all have a say. No answer is
 * cached.
 */
#ifndef KP_EVENT_PROBE_H
#define KP_EVENT_PROBE_H

#include "event/pmu.h"

/* Whether this process may sample the whole machine, and not just its own programs. */
bool kp_may_sample_all_cpus(void);
/*
 * Whether it may sample the kernel's work for its own programs. Root in a user namespace may not,
 * as perfmon_capable() asks for capabilities in the first one.
 */
bool kp_may_sample_kernel(void);
/* 0 if the event opens on some kind of core, or an errno value. */
int kp_event_try(const struct kp_event *event);
/*
 * Whether a cycle counter also interrupts, wherever it opens. The calling thread is moved to each
 * kind of core, spins there for up to 100 ms of CPU time, and gets its affinity back.
 */
bool kp_event_fires(const struct kp_event *event);
/* The clock at which a cycle counter runs for this thread just now, or 0. It takes 2 ms. */
uint64_t kp_event_measure_mhz(const struct kp_event *event);

#endif
