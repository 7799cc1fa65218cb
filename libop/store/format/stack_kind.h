/*
 * The kinds of weighted stack that a session holds. All share one shape, struct kp_sample, and one
 * codec; this header says what its fields mean for each. All numbers here are stored in files.
 *
 * Samples lie in the file of their innermost frame's image. Each other kind has one file, that of
 * a label image which stands for the kind and is in no stack.
 */
#ifndef KP_STORE_FORMAT_STACK_KIND_H
#define KP_STORE_FORMAT_STACK_KIND_H

#include "image/image.h"

enum kp_stack_kind {
    /* count: samples. weight: the sum of their periods. detail: enum kp_sample_detail. */
    KP_STACK_SAMPLES,
    /*
     * Time that a task spent off the CPU, at the stack where it left. detail: enum kp_wait_reason.
     * weight: nanoseconds, of which `runnable` were spent ready to run. waker: the stack that woke
     * it, if known. A wait is cut up among the slices that it spans, and counted in one of them,
     * so a row's count may be 0; `longest` is of whole waits. The waker too stands in one row only,
     * whose count is 0 if a flush has counted the wait already. Where short waits were sampled,
     * count and weight are estimates, and the event's period is the length from which all were
     * kept; it is 0 in exact rows.
     */
    KP_STACK_WAITS,
    /*
     * From being queued to starting to run. The stack is one frame: the start of the function that
     * was queued. detail: enum kp_queue. weight and longest: nanoseconds.
     */
    KP_STACK_QUEUE_DELAYS,
    /*
     * count: allocations. weight: bytes. detail: enum kp_allocation_state. A row has the stack,
     * task, CPU and slice of the allocation, also when it tells of a free that came much later.
     */
    KP_STACK_ALLOCATIONS,
    KP_STACK_KINDS
};

enum kp_sample_detail {
    KP_SAMPLE_RUNNING,
    /*
     * The timer fell due with interrupts off. The innermost frame is the place that turned them on
     * again. count: windows, each of which gave one sample. weight: the periods that fell due in
     * them. longest: that of the longest window.
     */
    KP_SAMPLE_IRQS_OFF,
    KP_SAMPLE_DETAILS
};

enum kp_wait_reason {
    KP_WAIT_OTHER,
    KP_WAIT_MUTEX,
    KP_WAIT_RWSEM,
    KP_WAIT_COMPLETION,
    KP_WAIT_QUEUE,
    KP_WAIT_SLEEP,
    KP_WAIT_IO,
    KP_WAIT_PREEMPTED,
    KP_WAIT_FOR_WORK, /* a kernel thread that has nothing to do */
    KP_WAIT_REASONS
};

enum kp_queue {
    KP_QUEUE_WORK,
    KP_QUEUE_TASKLET,
    KP_QUEUE_IRQ_THREAD,
    KP_QUEUES
};

/* Live = ALLOCATED - FREED. Left behind by rmmod = OUTLIVED - OUTLIVED_FREED, a part of that. */
enum kp_allocation_state {
    KP_ALLOCATED,
    KP_FREED,
    KP_OUTLIVED,       /* still live when the innermost module of its stack was unloaded */
    KP_OUTLIVED_FREED, /* and freed afterwards, which has a KP_FREED row too */
    KP_ALLOCATION_STATES
};

/* The image that stands for a kind other than samples. */
const struct kp_image *kp_stack_kind_image(enum kp_stack_kind kind);
/* What the file of this image holds. */
enum kp_stack_kind kp_stack_kind_of(const struct kp_image *image);
/* How many values `detail` has. */
unsigned kp_stack_kind_details(enum kp_stack_kind kind);

#endif
