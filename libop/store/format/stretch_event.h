/*
 * What can happen in a stretch of events (stretch.h), and why one is kept. The BPF programs share
 * this header, and its numbers are stored in files.
 */
#ifndef KP_STORE_FORMAT_STRETCH_EVENT_H
#define KP_STORE_FORMAT_STRETCH_EVENT_H

enum kp_happening {
    KP_SWITCH,   /* the task leaves the CPU to the other. detail: enum kp_task_state */
    KP_WAKE,     /* the other task is woken */
    KP_ENTER,    /* a handler begins. detail: enum kp_handler_type */
    KP_LEAVE,    /* the innermost one of that type ends */
    KP_QUEUE,    /* a work item is queued */
    KP_SUBMIT,   /* a request enters its queue */
    KP_ISSUE,    /* the driver has it */
    KP_COMPLETE, /* it ends */
    KP_DELAY,    /* udelay() begins. value: its nanoseconds */
    KP_LATE,     /* a timer's interrupt comes late. value: by how many nanoseconds */
    KP_GAP,      /* this CPU's next events are missing. value: for so many nanoseconds */
    KP_WAITED,   /* the task is back from a wait. detail: enum kp_wait_reason. value: its length */
    KP_WAKER,    /* the stack that ended such a wait of the other task. detail: enum kp_context */
    KP_HAPPENINGS
};

enum kp_trigger {
    KP_TRIGGER_REQUEST,
    KP_TRIGGER_WAIT,
    KP_TRIGGER_HANDLER,
    KP_TRIGGER_BLOCK_TIMEOUT,
    KP_TRIGGER_TRANSMIT_TIMEOUT,
    KP_TRIGGER_WARNING,
    KP_TRIGGER_HUNG_TASK,
    KP_TRIGGER_SNAPSHOT,
    KP_TRIGGERS
};

#endif
