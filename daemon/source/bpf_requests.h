/*
 * The part of bpf_spans.c that looks after the programs for requests and drops, whose names start
 * with "kp_request_": which of them this kernel can take, and those that wait for a module.
 *
 *     bpf_requests_choose(&requests, bpf, sources);    before loading
 *     bpf_requests_start(&requests);                   after attaching
 *     bpf_requests_review(&requests);                  in each turn of the event loop
 */
#ifndef KP_DAEMON_SOURCE_BPF_REQUESTS_H
#define KP_DAEMON_SOURCE_BPF_REQUESTS_H

#include "daemon/source/request_layouts.h"
#include "daemon/source/span_sums.h"
#include "event/tracepoint.h"

struct spans_bpf;
struct layout_reading;

struct known_disk {
    uint64_t address; /* of its name */
    struct kp_device name;
};

/* It starts zeroed. */
struct bpf_requests {
    struct spans_bpf *bpf; /* NULL unless requests are recorded */
    const struct sources *sources;
    struct request_layouts layouts;
    struct kp_tracepoint drops; /* for the names of their reasons */
    KP_VEC(struct known_disk) disks;
    uint64_t loads;                 /* of modules, when the layouts were last looked at */
    struct layout_reading *reading; /* under way on another thread, or NULL */
};

void bpf_requests_choose(struct bpf_requests *requests, struct spans_bpf *bpf,
                         const struct sources *sources);
void bpf_requests_start(struct bpf_requests *requests);
/* Whether the program is left to bpf_requests_start(), or to _review() once its module is there. */
bool bpf_requests_defers(const struct bpf_requests *requests, const char *program);
/* Tells of the block requests that have been in flight for long, as they may never end. */
void bpf_requests_walk(const struct bpf_requests *requests, uint64_t now);
void bpf_requests_review(struct bpf_requests *requests);
/* Gives the recorder a sum, with its stacks. */
void bpf_requests_give(struct bpf_requests *requests, struct span_key key, struct span_sum sum);
void bpf_requests_release(struct bpf_requests *requests);

#endif
