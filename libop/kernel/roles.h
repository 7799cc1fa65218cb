/*
 * What the kernel's own functions mean. No field of a sample says that it fell in a softirq, or of
 * a wait that it was for a mutex, but the functions on its stack do. The recorder, the profile, the
 * findings and the tracer all ask the one table in roles.c, so that they cannot disagree.
 *
 *     if (kp_roles_of("_raw_spin_unlock_irqrestore") & KP_ROLE_UNLOCK)
 *         ...
 *
 * To teach kprof a new or renamed function, add its name to a row there.
 */
#ifndef KP_KERNEL_ROLES_H
#define KP_KERNEL_ROLES_H

#include <stdbool.h>
#include <stdint.h>

/* A set of the bits below. */
typedef uint64_t kp_roles;

enum {
    /* A part of that allocator, or a plain wrapper around it. */
    KP_ROLE_SLAB = 1 << 0,
    KP_ROLE_VMALLOC = 1 << 2,

    /* The context of the frames further in. */
    KP_ROLE_HARDIRQ = 1 << 4,
    KP_ROLE_SOFTIRQ = 1 << 5,
    KP_ROLE_BACK_IN_TASK = 1 << 6, /* though an interrupt's entry is still on the stack */
    KP_ROLE_KTHREAD = 1 << 7,      /* calls a kernel thread's own function */
    KP_ROLE_IDLE = 1 << 8,
    KP_ROLE_EXEC = 1 << 9, /* the user registers may still be the old program's */

    KP_ROLE_TRAP = 1 << 10,      /* the next frame out was stopped, so it is no return address */
    KP_ROLE_INTERRUPT = 1 << 11, /* an interrupt's outermost frame: nothing further out caused it */

    KP_ROLE_ENABLES_IRQS = 1 << 12, /* turns interrupts on for its caller */
    KP_ROLE_RESUMES = 1 << 13,      /* turns them on after a handler or another task has run */

    KP_ROLE_SPIN_LOCK = 1 << 14,      /* takes a spinning lock, which may be free */
    KP_ROLE_LOCK_SLOW_PATH = 1 << 15, /* spins, as another holds the lock */
    KP_ROLE_UNLOCK = 1 << 16,

    /* What a task that sleeps in it waits for; or what one that it wakes has waited for. */
    KP_ROLE_MUTEX = 1 << 17,
    KP_ROLE_RWSEM = 1 << 18,
    KP_ROLE_COMPLETION = 1 << 19,
    KP_ROLE_WAIT_QUEUE = 1 << 20,
    KP_ROLE_SLEEP = 1 << 21,
    KP_ROLE_IO = 1 << 22,
    KP_ROLE_OTHER_WAIT = 1 << 23,
    /* These two tell little, as all of the above call them. */
    KP_ROLE_SCHEDULE = 1 << 24,
    KP_ROLE_SCHEDULE_TIMEOUT = 1 << 25,
    KP_ROLE_TIMER_EXPIRY = 1 << 26, /* wakes a task whose time is up */

    KP_ROLE_DELAY = 1 << 27, /* keeps the CPU busy for a given time */
    KP_ROLE_MMIO = 1 << 28,  /* reads or writes a device's registers */

    KP_ROLE_TRACER = 1 << 29, /* lies between a tracepoint and the program that takes a stack */
    KP_ROLE_RETURN_HOOK = 1 << 30, /* a tracer has put it in the place of a return address */

    /* Every sleep, wake-up, lock or allocation passes through it, so its caller says more. */
    KP_ROLE_PLUMBING = UINT64_C(1) << 31,
};

#define KP_ROLE_TRANSFERS (UINT64_C(1) << 37) /* has an I2C or SPI controller's driver do one */
/* It runs a SCSI or ATA host's error handling, which also resets each link as a driver loads. */
#define KP_ROLE_RESETS (UINT64_C(1) << 38)
#define KP_ROLE_RUNS_TASKLET (UINT64_C(1) << 39)
#define KP_ROLE_BANGS_BITS (UINT64_C(1) << 32) /* clocks a bus by software, with delays */
#define KP_ROLE_SWITCHES (UINT64_C(1) << 33)   /* stops one task, and runs the next */

/* Those that tell what has ended a request. */
#define KP_ROLE_TIMES_OUT (UINT64_C(1) << 40) /* calls a driver when a request is overdue */
#define KP_ROLE_RUNS_HRTIMER (UINT64_C(1) << 41)

/* Those that tell waits apart, and what ended them. */
#define KP_ROLE_FLUSHES_WORK (UINT64_C(1) << 42)  /* it has KP_ROLE_FLUSHES too */
#define KP_ROLE_FLUSHES_QUEUE (UINT64_C(1) << 43) /* likewise */
#define KP_ROLE_GETS_TAG (UINT64_C(1) << 44)      /* sleeps while a block queue is full */
#define KP_ROLE_RUNS_WORK (UINT64_C(1) << 45)     /* calls a work item's function */
#define KP_ROLE_ENDS_REQUESTS (UINT64_C(1) << 46) /* calls a block driver's .complete */
#define KP_ROLE_RECEIVES (UINT64_C(1) << 47)      /* it has KP_ROLE_HANDS_OVER too */

/* Those that tell findings apart. */
#define KP_ROLE_PROBE (UINT64_C(1) << 48) /* runs a probe; all that it calls is tracing's cost */
#define KP_ROLE_MMIO_READ (UINT64_C(1) << 49) /* it has KP_ROLE_MMIO too */
#define KP_ROLE_CLOCK (UINT64_C(1) << 50)     /* reads the time */
#define KP_ROLE_RELAXES (UINT64_C(1) << 51)   /* the body of a busy wait */
#define KP_ROLE_SET_UP (UINT64_C(1) << 52)    /* has a driver bring a device up, or take it down */
#define KP_ROLE_DATA_PATH (UINT64_C(1) << 53) /* calls a driver for each packet or request */
#define KP_ROLE_BLOCK_LAYER (UINT64_C(1) << 54) /* it has KP_ROLE_DATA_PATH too */
#define KP_ROLE_HANDS_OVER (UINT64_C(1) << 55)  /* takes a packet or a result from a driver */
#define KP_ROLE_PRINTS (UINT64_C(1) << 56)
#define KP_ROLE_BOUNCES (UINT64_C(1) << 57)
#define KP_ROLE_AWAITS_RCU (UINT64_C(1) << 58)
#define KP_ROLE_FLUSHES (UINT64_C(1) << 59) /* waits until work items or handlers have run */
#define KP_ROLE_REMAPS (UINT64_C(1) << 60)  /* changes the kernel's page tables */
#define KP_ROLE_IOMMU (UINT64_C(1) << 61)
#define KP_ROLE_RECLAIMS (UINT64_C(1) << 62)
/* process_timeout() jumps on to the wake-up, which then seems to be called by this. */
#define KP_ROLE_RUNS_TIMER (UINT64_C(1) << 63)

#define KP_ROLES_RUN_CALLBACK (KP_ROLE_RUNS_TIMER | KP_ROLE_RUNS_HRTIMER | KP_ROLE_RUNS_TASKLET)
#define KP_ROLES_WAIT                                                                              \
    (KP_ROLE_MUTEX | KP_ROLE_RWSEM | KP_ROLE_COMPLETION | KP_ROLE_WAIT_QUEUE | KP_ROLE_SLEEP |     \
     KP_ROLE_IO | KP_ROLE_OTHER_WAIT | KP_ROLE_SCHEDULE | KP_ROLE_SCHEDULE_TIMEOUT |               \
     KP_ROLE_AWAITS_RCU | KP_ROLE_FLUSHES)
#define KP_ROLES_LOCK                                                                              \
    (KP_ROLE_SPIN_LOCK | KP_ROLE_LOCK_SLOW_PATH | KP_ROLE_UNLOCK | KP_ROLE_MUTEX | KP_ROLE_RWSEM)

/* 0 for nearly every name. A compiler's suffix, such as ".cold" or ".isra.0", does not count. */
kp_roles kp_roles_of(const char *function);
/* Whether a name in such a table is this function's. A final '*' matches any ending. */
bool kp_function_matches(const char *pattern, const char *name);

#endif
