/*
 * What kp_calls needs of tracefs beyond libtracefs. A `struct tracefs_instance` stands for the top
 * directory too, and is never NULL here: given NULL, the library may mount tracefs for everyone.
 *
 * Three of the library's parts do not serve. tracefs_function_filter() reads the kernel's whole
 * list of functions for each name (see filter.h). tracefs_cpu_open() gives no descriptor to poll
 * (buffers.h). tracefs_iterate_raw_events() cannot stop at a time, or put reading off.
 */
#ifndef KP_TRACE_FTRACE_TRACEFS_H
#define KP_TRACE_FTRACE_TRACEFS_H

#include <tracefs/tracefs.h>

#include "base/string_list.h"

/* The numbers of the CPUs that have a buffer. The caller owns it. */
typedef KP_VEC(uint32_t) kp_cpu_list;

/*
 * Has libtracefs work in the directory `fd`, which must stay open, and returns that directory. Free
 * it with tracefs_instance_free().
 */
struct tracefs_instance *kp_tracefs_adopt(int fd);
/* Moves a list that libtracefs has returned, which may be NULL, into `strings`. */
void kp_tracefs_take_list(char **list, struct kp_strings *strings);

/* The trimmed contents, which the caller frees. Empty if the file cannot be read. */
char *kp_tracefs_read(struct tracefs_instance *dir, const char *name);
/* Whether the file holds just this text, or is one that this kernel lacks. */
bool kp_tracefs_holds(struct tracefs_instance *dir, const char *name, const char *text);
/* Whether the file has no line but comments. */
bool kp_tracefs_is_blank(struct tracefs_instance *dir, const char *name);

void kp_tracefs_list_cpus(struct tracefs_instance *dir, kp_cpu_list *cpus);
/* The sum over the CPUs of one line of their `stats`, such as "overrun". */
uint64_t kp_tracefs_sum_stat(struct tracefs_instance *dir, const char *label);
/* What the trace clock of `dir` reads on the calling CPU, rounded down to a microsecond. */
uint64_t kp_tracefs_now(struct tracefs_instance *dir);

#endif
