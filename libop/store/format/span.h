/*
 * What sets the rows of a span apart from those of a weighted stack.
 *
 * A span is the time from one kernel event to another with the same key: a handler's entry and its
 * exit, say. Spans are summed before they are stored. A row has the stack of one frame, the start
 * of its owner, and sums the spans that agree in device, outcome and bucket. So the rows of one
 * owner are a histogram, in which each bar knows its own total and its longest:
 *
 *     e1000_intr  eth0  irq 11  done      bucket 49 (10.2 to 12.3 us)  count 912  weight 10.1 ms
 *     e1000_intr  eth0  irq 11  for none  bucket 42 (3.1 to 3.6 us)    count 40   weight 131 us
 *
 * Rows still add up, so blocks, rollups, retention and repair need to know nothing of this. The BPF
 * programs share this header, and its numbers are stored in files.
 */
#ifndef KP_STORE_FORMAT_SPAN_H
#define KP_STORE_FORMAT_SPAN_H

#include <linux/types.h>

#define KP_DEVICE_NAME_SIZE 32
#define KP_SPAN_BUCKETS 256

/* An interface, or an interrupt as /proc/interrupts names it. Unused bytes are zero. */
struct kp_device {
    char name[KP_DEVICE_NAME_SIZE];
};

enum kp_outcome {
    KP_OUTCOME_DONE,
    KP_OUTCOME_NOTHING,   /* it found no work: IRQ_NONE, or a poll with no packet */
    KP_OUTCOME_EXHAUSTED, /* a poll used up its budget; another request waited for this one's place
                           */
    KP_OUTCOME_FAILED,
    /* No span: `runnable` sums the times from requests' ends until their waiters ran. */
    KP_OUTCOME_WAITER_RAN,
    /* No span yet: `longest` is how long a request had been in flight when the daemon looked. */
    KP_OUTCOME_PENDING,
    KP_OUTCOME_REQUEUED, /* a request was done, but only after it had gone back to its queue */
    KP_OUTCOMES
};

/* The details of requests. */
enum kp_operation {
    KP_REQUEST_READ,
    KP_REQUEST_WRITE,
    KP_REQUEST_FLUSH,
    KP_REQUEST_DISCARD,
    KP_REQUEST_COMMAND, /* any other block request */
    KP_REQUEST_CONTROL, /* URBs, up to the isochronous one */
    KP_REQUEST_BULK_IN,
    KP_REQUEST_BULK_OUT,
    KP_REQUEST_INTERRUPT,
    KP_REQUEST_ISOCHRONOUS,
    KP_REQUEST_I2C,
    KP_REQUEST_SPI,
    KP_REQUEST_STOPPED, /* a transmit queue */
    KP_REQUEST_PROBE,
    KP_REQUEST_SUSPEND,
    KP_REQUEST_RESUME,
    KP_REQUEST_RUNTIME_SUSPEND,
    KP_REQUEST_RUNTIME_RESUME,
    KP_REQUEST_OWN, /* from kprof_begin(), whose name stands in the place of the device's */
    KP_OPERATIONS
};

/* The details of drops. */
enum kp_drop_stage {
    KP_DROP_TRANSMIT, /* by the driver that was given it to send */
    KP_DROP_RECEIVE,  /* by the driver that has received it */
    KP_DROP_ELSEWHERE,
    KP_DROP_STAGES
};

/* All zero in a row that is of no span. */
struct kp_span_class {
    __u32 irq; /* the interrupt's number plus one, or the depth of a request's queue; or 0 */
    __u16 outcome;
    __u16 bucket; /* 0 if the span was not timed, or if its format had no histograms */
};

/* Four buckets for each power of two. BPF has no instruction that counts leading zeros. */
static inline __attribute__((always_inline)) __u16 kp_span_bucket(__u64 nanoseconds)
{
    __u64 shift = 0;

#pragma GCC unroll 6
    for (__u64 step = 32; step; step /= 2)
        if (nanoseconds >> (shift + step) >= 4)
            shift += step;
    return (__u16)(4 * shift + (nanoseconds >> shift));
}

#endif
