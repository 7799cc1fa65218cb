/*
 * Makes a tracepoint's sample start at the line that has the tracepoint.
 *
 * Its address is the one that perf's probe returns to (perf_fetch_caller_regs()). That lies behind
 * the call and, with two probes or without static calls, in the loop over the probes.
 */
#ifndef KP_DAEMON_SOURCE_PERF_TRACEPOINT_H
#define KP_DAEMON_SOURCE_PERF_TRACEPOINT_H

#include "record/records.h"

/* So many frames are needed to find that line, also where no stacks are wanted. */
#define PERF_TRACEPOINT_DEPTH 4

/*
 * The functions between a tracepoint and its probes. They stay where they are while its event is
 * open, since that holds its module. Zeroed, it has none, as for a kprobe.
 */
struct perf_tracepoint {
    struct {
        uint64_t start, end;
    } helpers[8];
    size_t count;
    struct kp_tracepoint format; /* its name is NULL if its samples are to have no fields */
};

/* `name` is SUBSYSTEM:TRACEPOINT. This reads all of kallsyms. The caller releases `format`. */
void perf_tracepoint_locate(struct perf_tracepoint *tracepoint, const char *name);
/* Afterwards the record's `ip` stands for the first address of its chain, and it has its format. */
void perf_tracepoint_trim(const struct perf_tracepoint *tracepoint,
                          struct kp_sample_record *record);

#endif
