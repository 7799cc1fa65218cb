/* This machine's CPUs, as /proc and /sys describe them. */
#ifndef KP_EVENT_CPU_H
#define KP_EVENT_CPU_H

#include "base/memory.h"

/* Whether a list such as "0-3,8" has `cpu`. sysfs writes sets of CPUs in that form. */
bool kp_cpu_list_has(const char *list, unsigned cpu);
/*
 * The first CPU's model name, which the caller frees, or NULL where /proc/cpuinfo has none. `*mhz`
 * is its highest clock, or else the present one, or 0.
 */
char *kp_cpu_model(uint64_t *mhz);
/* Whether they are a hypervisor's or an emulator's. */
bool kp_cpu_is_virtual(void);

#endif
