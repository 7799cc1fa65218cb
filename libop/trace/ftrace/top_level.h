/*
 * ftrace's top-level tracer, borrowed. Before Linux 6.11 (the merge of ftrace-v6.11)
 * function_graph runs only there, so it is taken when nobody uses it and put back as it was.
 *
 * What must be put back is first written to a file that the borrower keeps locked. A file that
 * nobody locks is a killed trace's, and the next trace restores from it.
 */
#ifndef KP_TRACE_FTRACE_TOP_LEVEL_H
#define KP_TRACE_FTRACE_TOP_LEVEL_H

#include <unistd.h>

#include "base/error.h"
#include "trace/ftrace/tracefs.h"

/* Where /run is read-only, /dev is the other place that is root's alone and is gone after a boot.
 */
#define KP_TOP_LEVEL_FILE (access("/run", W_OK) == 0 ? "/run/kprof-ftrace" : "/dev/.kprof-ftrace")

/* The tracer owns it. The lock lets only one exist on a machine. */
struct kp_top_level {
    struct tracefs_instance *root; /* borrowed */
    int fd;                        /* the locked file */
    char *path;
};

/* The setting with which someone limits function_graph in every instance, or NULL. */
const char *kp_top_level_find_graph_limit(struct tracefs_instance *root);

/*
 * Turns tracing off there, and leaves the rest to the borrower, whose first change must be to put
 * `marker` in set_ftrace_filter. The error says who or what is in the way.
 */
KP_RESULT kp_top_level_borrow(struct tracefs_instance *root, const char *path, const char *marker,
                              struct kp_top_level **result);
/* Puts everything back. The borrower has closed the buffers. */
void kp_top_level_destroy(struct kp_top_level *top);
/* Whether tracing is still on there, with the borrower's filter. */
bool kp_top_level_is_untouched(const struct kp_top_level *top, const char *marker);
/* Puts back what a killed trace borrowed, unless someone has used the tracer since. */
bool kp_top_level_recover(struct tracefs_instance *root, const char *path);

/*
 * The top-level buffer's size in KiB. If it has never been used, this is the size that it will get.
 * It is 0 if the CPUs' sizes differ.
 */
uint64_t kp_top_level_buffer_size(struct tracefs_instance *root);
void kp_top_level_set_buffer_size(struct tracefs_instance *root, uint64_t size);

#endif
