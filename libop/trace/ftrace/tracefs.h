/* The small control files of tracefs. `dir` is its top directory or an instance's. */
#ifndef KP_TRACE_FTRACE_TRACEFS_H
#define KP_TRACE_FTRACE_TRACEFS_H

#include "base/vec.h"

/* The numbers of the CPUs that have a buffer. The caller owns it. */
typedef KP_VEC(uint32_t) kp_cpu_list;

/*
 * Appends, as truncating kprobe_events or a filter would remove what others put there
 * (probes_open() and ftrace_regex_open() in kernel/trace).
 */
bool kp_tracefs_write(int dir, const char *name, const char *text);
bool kp_tracefs_clear(int dir, const char *name);
/* The trimmed contents, which the caller frees. Empty if the file cannot be read. */
char *kp_tracefs_read(int dir, const char *name);
/* Whether the file holds just this text, or is one that this kernel lacks. */
bool kp_tracefs_holds(int dir, const char *name, const char *text);
/* Whether the file has no line but comments. */
bool kp_tracefs_is_blank(int dir, const char *name);

void kp_tracefs_list_cpus(int dir, kp_cpu_list *cpus);
/* The sum over the CPUs of one line of their `stats`, such as "overrun". */
uint64_t kp_tracefs_sum_stat(int dir, const char *label);
/* What the trace clock of `dir` reads on the calling CPU, rounded down to a microsecond. */
uint64_t kp_tracefs_now(int dir);

#endif
