/*
 * One thing that happened while calls were traced, free of the kernel's layouts. The decoder makes
 * these, the resolver adds which functions their addresses mean, and the tally counts them.
 */
#ifndef KP_TRACE_EVENT_H
#define KP_TRACE_EVENT_H

#include "base/memory.h"

enum kp_trace_event_type {
    KP_TRACE_NONE,
    KP_TRACE_CALL,   /* address, position */
    KP_TRACE_RETURN, /* address; with function_graph its own stamps, with kprobes return_address */
    KP_TRACE_CALLER, /* address, return_address: comes just before or just after its call */
    KP_TRACE_HARDIRQ_BEGIN,
    KP_TRACE_HARDIRQ_END,
    KP_TRACE_SOFTIRQ_BEGIN,
    KP_TRACE_SOFTIRQ_END,
    KP_TRACE_SWITCH,      /* from tid (name, value: its state) to other_tid (other_name) */
    KP_TRACE_WAKEUP,      /* other_tid */
    KP_TRACE_FORK,        /* tid made other_tid */
    KP_TRACE_MODULE_LOAD, /* name */
    KP_TRACE_MODULE_FREE, /* name */
    KP_TRACE_INIT_END,    /* address: the init function; value: what it returned */
    KP_TRACE_EXIT_BEGIN,  /* address: the struct module; return_address. It may yet be refused */
    KP_TRACE_EXIT_END,    /* address: the struct module */
    KP_TRACE_GAP,         /* events were lost from here until the time `value` */
};

/* What a CPU is running. Each level interrupts those before it. */
enum kp_irq_level {
    KP_LEVEL_TASK,
    KP_LEVEL_SOFTIRQ,
    KP_LEVEL_HARDIRQ,
    KP_LEVELS,
    KP_LEVEL_UNSURE = KP_LEVELS
};

/* Callers that are no function. The resolver numbers the others from KP_FIRST_CALLER. */
enum {
    KP_CALLER_UNKNOWN,
    KP_CALLER_RETURN_HOOK, /* a tracer's trampoline: a traced function ended by jumping here */
    KP_FIRST_CALLER
};

/*
 * It lives for one visit on the reader's stack, and so do its strings. Fields that its type does
 * not name are zero.
 */
struct kp_trace_event {
    enum kp_trace_event_type type;
    enum kp_irq_level level;
    uint64_t time;
    uint32_t cpu, tid, other_tid;
    uint64_t address, return_address;
    uint64_t position; /* on the stack: a callee's is lower than its caller's, as on the real one */
    uint64_t value;    /* of a return: how often the task has been too deep to be traced */
    uint64_t entered_at, left_at; /* function_graph's stamps, from before it wrote each event */
    const char *name, *other_name;

    /* Set by the resolver. */
    uint32_t function;        /* the traced function at `address`, or KP_NONE */
    uint32_t caller;          /* what lies at `return_address` */
    uint32_t caller_function; /* the traced function there, or KP_NONE */
};

/* A visitor may change the event. */
typedef void kp_trace_visitor(void *context, struct kp_trace_event *event);

#endif
