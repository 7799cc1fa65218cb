/*
 * Pairs and sums requests without BPF, where tracepoints tell enough: block requests, I2C and SPI.
 * It counts the drops that the kernel knows of, too. perf_spans.c opens each of `request_probes`
 * with call chains, and gives it their records in order of time.
 *
 * A block request's tracepoints have no address, so it goes by its disk, sector and operation, and
 * the oldest of equal ones ends first. Its owner is the caller of blk_mq_start_request().
 */
#ifndef KP_DAEMON_SOURCE_PERF_REQUESTS_H
#define KP_DAEMON_SOURCE_PERF_REQUESTS_H

#include "daemon/source/span_sums.h"
#include "event/tracepoint.h"

struct request_probe {
    const char *tracepoint;
    enum span_name name;
    enum {
        REQUEST_BEGINS,
        REQUEST_IS_ISSUED,
        REQUEST_IS_WITHDRAWN,
        REQUEST_ENDS
    } step;
};

#define REQUEST_PROBES 13
extern const struct request_probe request_probes[REQUEST_PROBES];

/* One hit. */
struct request_event {
    const struct request_probe *probe;
    const struct kp_tracepoint *tracepoint;
    struct kp_origin origin;
    struct kp_call_chain chain;
    struct kp_cursor raw;
};

struct perf_requests;

struct perf_requests *perf_requests_create(const struct source_request *request);
void perf_requests_destroy(struct perf_requests *requests);

void perf_requests_take(struct perf_requests *requests, const struct request_event *event);
/* Events were lost, or not recorded, so no open request can be trusted. */
void perf_requests_break(struct perf_requests *requests);
void perf_requests_give_sums(struct perf_requests *requests);

#endif
