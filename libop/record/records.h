/*
 * What the kernel tells, as plain records. A source decodes them and hands them to the recorder,
 * which cannot tell a kernel from a replayed script.
 *
 * Times are CLOCK_MONOTONIC. A record borrows all that it points to, for the length of one call.
 */
#ifndef KP_RECORD_RECORDS_H
#define KP_RECORD_RECORDS_H

#include "event/event.h"
#include "event/tracepoint.h"
#include "modules/kernel_map.h"
#include "store/format/stack_kind.h"

#define KP_CODE_BEFORE 16
/* Enough to reach the return address of glibc's ioctl() and open(). */
#define KP_USER_TOP_WORDS 16

/* The code that ends at a return address, as a source has read it along with the stack. */
struct kp_known_call {
    uint64_t address; /* 0 if it has read none */
    uint8_t before[KP_CODE_BEFORE];
};

/* Raw addresses, innermost first. In each part, all but the first are return addresses. */
struct kp_call_chain {
    const uint64_t *kernel, *user;
    size_t kernel_depth, user_depth;
    bool cut;           /* the unwinder stopped at its limit, so outer frames may be missing */
    bool from_unwinder; /* so a kernel part that is whole ends in the kernel's own text */
    /*
     * Where the caller of a function with no frame is to be found: the words from the user's stack
     * pointer on, or on arm64 the link register alone. There may be none.
     */
    const uint64_t *user_top;
    size_t user_top_words;
    const struct kp_known_call *call; /* the innermost one out of a module; may be NULL */
};

/* Where a stack was taken. */
struct kp_origin {
    uint64_t time;
    uint32_t cpu, tgid, tid;
};

struct kp_sample_record {
    struct kp_origin origin;
    const struct kp_event_info *event;
    uint64_t period;
    uint64_t ip; /* stands for the chain's first address, which is less exact or missing */
    bool in_user, in_guest;
    struct kp_call_chain chain;
    const struct kp_tracepoint *format; /* of `raw`, for a tracepoint with fields; or NULL */
    struct kp_cursor raw;
    /* From a timer or counter that interrupts can hold back: how long after it fell due it came. */
    bool timed;
    uint64_t lateness;
    uint64_t duration; /* of its period, if the event is KP_EVENT_CLOCKED; not 0 then */
    uint64_t link;     /* arm64's link register, or 0 */
    uint64_t count;    /* the value of a counter that is timed */
};

/* The nanoseconds of one period, for a timer or an event that is KP_EVENT_CLOCKED. */
static inline uint64_t kp_sample_duration(const struct kp_sample_record *record)
{
    return record->event->flags & KP_EVENT_CLOCKED ? record->duration : record->period;
}

/* How a task left its CPU. */
enum kp_task_state {
    KP_TASK_PREEMPTED,
    KP_TASK_INTERRUPTIBLE,
    KP_TASK_UNINTERRUPTIBLE,
    KP_TASK_IDLE,  /* uninterruptible, but no load */
    KP_TASK_ASLEEP /* in one of those three ways */
};

/* Who ended a wait, and functions that may have left its stack. What is not known is 0. */
struct kp_waker_facts {
    uint32_t tid;             /* in an interrupt, the task that it stopped */
    uint64_t work, last_work; /* of a worker: the item that it runs, and the last that it ran */
    uint64_t handler;         /* the timer, tasklet or other handler that was running */
    uint64_t completion;      /* the driver's part in the block request that its CPU is ending */
};

/* A stay off the CPU from `from` to origin.time. One that is open at a flush comes in parts. */
struct kp_wait_record {
    struct kp_origin origin;
    struct kp_call_chain chain;
    /* Where the chain leaves out the scheduler: the code before its first address. */
    const uint8_t *code_before;
    enum kp_task_state state;
    bool for_io;
    uint64_t began, from; /* began <= from <= origin.time */
    /* Since when it could run, which may be before `began`; 0 if it cannot yet, or is not known. */
    uint64_t woken_at;
    struct kp_call_chain waker;
    struct kp_waker_facts woken_by;
    uint64_t work;  /* the function of the work item that the task runs, or 0 */
    uint64_t lock;  /* the address of the last sleeping lock that it found taken; 0 if not known */
    uint64_t count; /* 0 for all parts but the first */
    /* For a short wait that was kept as it included this moment: its share, and what is short. */
    uint64_t sampled_at, stands_for, threshold;
};

/* A stack that has allocated in a lot, or has freed from it: see record/allocations.h. */
struct kp_lot_record {
    struct kp_origin origin;
    struct kp_call_chain chain;
    uint32_t lot;
    bool is_mapping;
    bool has_one_caller; /* the frame behind the module's is that of all in the lot */
};

/* A process has mapped code. */
struct kp_mapping_record {
    uint64_t time, start, end, offset;
    uint64_t inode; /* given when the build id is not */
    uint32_t tgid, tid;
    struct kp_build_id id;
    const char *path;
};

struct kp_task_record {
    enum {
        KP_TASK_FORKED,
        KP_TASK_RENAMED,
        KP_TASK_EXECUTED,
        KP_TASK_EXITED
    } change;
    uint64_t time;
    uint32_t tgid, tid, parent_tgid, parent_tid;
    const char *comm; /* after a rename or an exec */
};

#endif
