/*
 * The machine that is being watched, as the recording core and the module watchers see it: its
 * /proc and /sys, its clocks, and a way to have slow work done elsewhere. The daemon passes the
 * real one. A test passes a directory and a clock of its own, and then needs neither root nor a
 * kernel.
 */
#ifndef KP_KERNEL_HOST_H
#define KP_KERNEL_HOST_H

#include "base/clock.h"
#include "base/string_list.h"

/*
 * Work that may take long or block, such as reading a file. It is the first member of a struct
 * that holds its input and its result.
 */
struct kp_work {
    /* On another thread, so it touches only its own struct. Passed over at shutdown. */
    void (*run)(struct kp_work *work);
    /* Afterwards, on the thread that submitted it. It frees the work. */
    void (*done)(struct kp_work *work);
    bool unhurried;       /* `done` can wait until that thread wakes for another reason */
    struct kp_work *next; /* the queue's */
};

/* Never changes once it is in use, so work on another thread may read it. */
struct kp_host {
    const char *root; /* put before every path; "" for this machine */
    uint32_t self;    /* the recorder's own process */
    uint64_t (*monotonic)(void *context);
    /* What to add to a monotonic time to get the time of day. */
    uint64_t (*wall_offset)(void *context);
    /* -1 if the process has gone. */
    int64_t (*process_group)(uint32_t tgid);
    /* Queues work, which runs in order and one at a time. Never calls `done` before it returns. */
    void (*submit)(void *context, struct kp_work *work);
    void *context;
};

/* This machine. `context` is for `submit`. */
struct kp_host kp_host_live(void (*submit)(void *context, struct kp_work *work), void *context);

/* What to add to a monotonic time to compare it with a file's times. */
uint64_t kp_host_file_offset(const struct kp_host *host);

/* The caller frees what these return. */
KP_NEVER_NULL KP_PRINTF(2, 3) char *kp_host_path(const struct kp_host *host, const char *format,
                                                 ...);
/* The trimmed contents of a small file, or NULL. */
KP_PRINTF(2, 3) char *kp_host_text(const struct kp_host *host, const char *format, ...);
/* The entries of a directory, sorted; none if it is missing. */
KP_PRINTF(3, 4)
void kp_host_list(const struct kp_host *host, struct kp_strings *entries, const char *format, ...);

static inline uint64_t kp_host_now(const struct kp_host *host)
{
    return host->monotonic(host->context);
}

#endif
