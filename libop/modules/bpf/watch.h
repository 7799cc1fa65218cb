/*
 * What the BPF watcher tells user space. A load is WATCH_MODULE, then its sections, symbols, call
 * sites and candidate files, then WATCH_COMPLETE; `module` ties them together.
 */
#ifndef KP_MODULES_BPF_WATCH_H
#define KP_MODULES_BPF_WATCH_H

#include <linux/types.h>

enum watch_type {
    WATCH_PLACED,    /* this thread's next module has its addresses, and may soon run code */
    WATCH_MODULE,    /* text: name; values: start and size of its text, and of its init text */
    WATCH_SECTION,   /* text: name; values: address */
    WATCH_NOTE,      /* text: the first bytes of a note section */
    WATCH_SYMBOL,    /* text: name; values: address, size, ELF st_info */
    WATCH_CALL_SITE, /* values: the address of one of ftrace's */
    WATCH_PATH_PART, /* text: one part of an open file's path, the last first */
    WATCH_PATH_END,
    WATCH_COMPLETE, /* values: its state; symbols were left out; all call sites were sent */
    WATCH_INIT_DONE,
    WATCH_FREED,
    WATCH_REQUEST, /* text: label; values: a watch_request */
};

/* As in kprof_driver.h. */
enum watch_request {
    WATCH_MARK = 1,
    WATCH_PAUSE,
    WATCH_RESUME,
    WATCH_SNAPSHOT
};

/* The first values of the kernel's enum module_state, in include/linux/module.h. */
enum watch_state {
    WATCH_LIVE,
    WATCH_COMING
};

/* Set in the address of a struct module, which is aligned, if it is not being loaded now. */
#define WATCH_SCANNED 1ULL
#define WATCH_RING_SIZE (4 << 20)
/* A note's header, "GNU" and a build id of 20 bytes. */
#define WATCH_NOTE_SIZE 36
/* The least time between one module's marks, in nanoseconds. */
#define WATCH_MARK_SPACING 1000000

/* Totals, in a global of the program. */
struct watch_losses {
    __u64 events;   /* that found the ring full */
    __u64 requests; /* of drivers, that came too fast */
};

/* Sent only as far as `text` is used. */
struct watch_event {
    __u32 type;
    __u32 scanned;   /* the module was there already */
    __u32 tgid, tid; /* of the task that was running: the loader, unless it is a scan */
    __u64 time;      /* monotonic */
    __u64 module;    /* the address of its struct module, which a later one may get too */
    __u64 values[4];
    char text[512];
};

#endif
