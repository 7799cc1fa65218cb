/*
 * A trace as the user asks for it, and the wait for its command. kp_calls and a board's recorder
 * share both, so the desktop passes these options on as they were typed.
 */
#ifndef KP_TRACE_REQUEST_H
#define KP_TRACE_REQUEST_H

#include "cli/job.h"
#include "cli/options.h"
#include "trace/trace.h"

/* Start from kp_trace_request_defaults(). The command line owns all but the choice's limits. */
struct kp_trace_request {
    struct kp_calls_options calls;
    struct kp_strings slow;
    uint64_t duration;
};

extern const struct kp_option kp_trace_option_table[];

struct kp_trace_request kp_trace_request_defaults(void);
/* Refuses values that make no sense, and turns `slow` into limits. */
KP_RESULT kp_trace_request_check(struct kp_trace_request *request);

/* For a kp_calls_host whose process has a job. */
bool kp_trace_is_interrupted(void *context);
/* Takes a trace that is set up through the job, to its result. */
KP_RESULT kp_trace_run(struct kp_trace *trace, struct kp_job *job, uint64_t duration);

#endif
