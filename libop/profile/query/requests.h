/*
 * A profile's requests, summed by device, operation and driver, each with the code that ended them:
 *
 *     KP_AUTO_REQUESTS struct kp_requests requests = {0};
 *
 *     kp_requests_compute(&requests, symbolizer);
 *     KP_EACH(request, &requests)
 *         printf("%s: %ju\n", request->all.device, kp_span_percentile(&request->all, 99));
 *
 * The profile should be loaded with kp_requests_query().
 */
#ifndef KP_PROFILE_QUERY_REQUESTS_H
#define KP_PROFILE_QUERY_REQUESTS_H

#include "profile/query/spans.h"

/* What was running when a request ended. */
enum kp_ending {
    KP_ENDED_OTHERWISE, /* an interrupt, a poll or a thread */
    KP_ENDED_BY_TIMER,
    KP_ENDED_BY_WORK,
    KP_ENDED_BY_TIMEOUT
};

/* The requests that one line is known to have ended: the slow ones, and a few of the others. */
struct kp_ender {
    enum kp_ending ending;
    bool has_site;       /* a driver was on the stack */
    struct kp_span span; /* its site is the outermost of the driver's frames */
};

struct kp_request {
    /* Its site is that of most of the time, its `irq` the queue's depth, its `work` time queued. */
    struct kp_span all;
    struct kp_span requeued; /* those of them that went back to their queue */
    uint64_t time_of_failed;
    uint64_t until_waiter_ran; /* in all */
    uint64_t unfinished;       /* how long one had been in flight that never ended, or 0 */
    KP_VEC(struct kp_ender) enders;
    uint64_t weight_of_site; /* private */
};

/* Laid out as a KP_VEC. The heaviest comes first. One has no count only if it is `unfinished`. */
struct kp_requests {
    struct kp_request *at;
    size_t count, capacity;
};

static inline struct kp_query kp_requests_query(enum kp_measure measure)
{
    return (struct kp_query){.measure = measure,
                             .by = KP_BY(WAKER),
                             .non_costs = true,
                             .bystanders = true,
                             .all_blocks = true};
}

/*
 * Those with a selected binary on the stack that began them, and those of disks that are bound to
 * one. A device's runtime PM is often its bus's code, so that goes with the device's other
 * requests, and gets their site.
 */
void kp_requests_compute(struct kp_requests *requests, struct kp_symbolizer *symbolizer);
void kp_requests_release(struct kp_requests *requests);
#define KP_AUTO_REQUESTS KP_CLEANUP(kp_requests_release)

/* "read", or the name that was given to kprof_begin(). */
const char *kp_request_operation(const struct kp_request *request);
/* For kprof_begin(), which names none, it is "". */
const char *kp_request_device(const struct kp_request *request);

static inline uint64_t kp_request_time_at_device(const struct kp_request *request)
{
    return request->all.amount.weight - KP_MIN(request->all.work, request->all.amount.weight);
}

#endif
