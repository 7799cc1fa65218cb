/* A request in the table of those in flight, as the BPF programs and the daemon both see it. */
#ifndef KP_DAEMON_SOURCE_REQUEST_SPAN_H
#define KP_DAEMON_SOURCE_REQUEST_SPAN_H

#include <linux/types.h>

struct request_key {
    __u64 key, name;
};

struct request_span {
    __u64 start;       /* when it was made; 0 in the table once it has ended */
    __u64 issued;      /* when the driver got it */
    __u64 ender_after; /* its length when `ender` was taken */
    __u64 owner, device;
    __u32 caller, ender; /* the numbers of the stacks that began and ended it, or 0 */
    __u32 tid;           /* that began it */
    __u32 depth;         /* of its queue, or 0 */
    __u32 handed_by;     /* as in struct completion_seen */
    __u16 name, detail;
    __u16 is_example, is_requeued;
    __u16 is_told;  /* the ring of recent events has its end */
    __u16 may_idle; /* it waits for something to happen, so no length is slow */
};

#endif
