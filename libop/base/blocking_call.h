/*
 * A call that may never return, because it touches a file on somebody's NFS or FUSE mount. It gets
 * a thread of its own, so that the caller can give up on it:
 *
 *     struct kp_blocking_call *call = kp_blocking_call_start(read_file, free_request, request);
 *
 *     if (kp_blocking_call_wait(call, 5 * KP_SECOND))
 *         use(request);
 *     kp_blocking_call_destroy(call);
 */
#ifndef KP_BASE_BLOCKING_CALL_H
#define KP_BASE_BLOCKING_CALL_H

#include "base/memory.h"

struct kp_blocking_call;

/* It takes `context` over, and `release` frees that. With no thread to be had, it calls at once. */
struct kp_blocking_call *kp_blocking_call_start(void (*run)(void *context),
                                                void (*release)(void *context), void *context);
/*
 * Returns true when the call has returned; only then may the caller use the context. Returns false
 * when the call has had no CPU time for `patience` nanoseconds, so work that is merely long gets
 * done.
 */
bool kp_blocking_call_wait(struct kp_blocking_call *call, uint64_t patience);
/* Never waits. A call that is still blocked releases its context if it ever returns. */
void kp_blocking_call_destroy(struct kp_blocking_call *call);
KP_DEFINE_AUTO(kp_blocking_call)

#endif
