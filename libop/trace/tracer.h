/*
 * A private ftrace instance with probes on the entries and returns of functions, and with the
 * scheduler's and the interrupts' events, which tell whose time passes between them.
 *
 * The instance and the probes' group are both called kprof_PID. The kernel refuses to remove an
 * instance whose buffers are open, and that is how a live run is told from a killed one's remains.
 */
#ifndef KP_TRACE_TRACER_H
#define KP_TRACE_TRACER_H

#include "base/error.h"
#include "base/vec.h"

enum kp_step_type {
    KP_STEP_NONE,
    KP_STEP_CALL,   /* address: the stack pointer */
    KP_STEP_RETURN, /* address: where it returns to */
    KP_STEP_HARDIRQ_BEGIN,
    KP_STEP_HARDIRQ_END,
    KP_STEP_SOFTIRQ_BEGIN,
    KP_STEP_SOFTIRQ_END,
    KP_STEP_SWITCH, /* away from `tid` */
    KP_STEP_GAP,    /* steps were lost before this one */
};

enum kp_level {
    KP_LEVEL_TASK,
    KP_LEVEL_SOFTIRQ,
    KP_LEVEL_HARDIRQ,
    KP_LEVEL_UNSURE
};

struct kp_step {
    uint64_t time, order, address;
    uint32_t cpu, tid, function;
    uint8_t type, level;
};

typedef void kp_step_visitor(void *context, const struct kp_step *step);

struct kp_trace_buffer {
    uint32_t cpu;
    int fd;
};

struct kp_tracer {
    int root, instance;
    char name[32];
    uint8_t types[UINT16_MAX + 1]; /* by the kernel's event id */
    KP_VEC(struct kp_trace_buffer) buffers;
    KP_VEC(struct kp_step) pending;
    uint64_t steps_read;
    /* Set by kp_tracer_stop(). The kernel passes over a probe that interrupts another, but counts
     * it. */
    uint64_t missed;
    KP_VEC(uint64_t) missed_calls; /* by function */
    const struct kp_notes *notes;
};

/* Also removes what killed runs left behind. */
KP_RESULT kp_tracer_create(uint64_t buffer_size, const struct kp_notes *notes,
                           struct kp_tracer **result);
void kp_tracer_destroy(struct kp_tracer *tracer);
KP_DEFINE_AUTO(kp_tracer)

/* False if the kernel does not let the function be probed. Its steps carry `function`. */
bool kp_tracer_add_probe(struct kp_tracer *tracer, uint64_t address, uint32_t function);
KP_RESULT kp_tracer_start(struct kp_tracer *tracer);
void kp_tracer_stop(struct kp_tracer *tracer);
/* This empties the buffers. */
void kp_tracer_remove_probes(struct kp_tracer *tracer);

/* steps.c: visits the steps up to a monotonic time, in order of time across the CPUs. */
void kp_tracer_read(struct kp_tracer *tracer, uint64_t until, kp_step_visitor *visit,
                    void *context);

#endif
