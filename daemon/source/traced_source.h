/*
 * A source that is a BPF program built on traced.bpf.h. This loads and attaches the program, reads
 * its ring, tells it of pauses, and counts what it has lost and how often the kernel skipped it.
 * All that a kind of record adds is how to decode one:
 *
 *     static const struct traced_records drops = {.kind = KP_STACK_DROPS, .take = take_drop};
 *     struct drops_bpf *bpf = drops_bpf__open_opts(kp_bpf_open_options());
 *
 *     if (!bpf)
 *         return traced_open_error();
 *     KP_AUTO(traced_source) source = traced_source_create(request, &drops, TRACED_SKELETON(bpf));
 *
 *     KP_TRY(traced_source_load(source));
 *     KP_TRY(traced_source_attach(source));
 *     sources_add(request->sources, &KP_TAKE(source)->base);
 */
#ifndef KP_DAEMON_SOURCE_TRACED_SOURCE_H
#define KP_DAEMON_SOURCE_TRACED_SOURCE_H

#include <bpf/libbpf.h>

#include "daemon/source/source.h"
#include "daemon/source/traced.h"

struct traced_source;

struct traced_records {
    enum kp_stack_kind kind;
    /* `record` starts with a struct traced_origin, and is as long as its type says. */
    void (*take)(const struct traced_source *source, const void *record);
    /* Whose counter in the kind's descriptor takes each loss. Most kinds have only one. */
    uint32_t lost_details[TRACED_LOSSES];
    /*
     * What may be lost when the kernel skips this program, or TRACED_LOSSES if that is counted
     * elsewhere. If NULL, TRACED_LOST_RECORDS.
     */
    enum traced_loss (*loss_of)(const char *program);
};

/* The parts of a skeleton that all of bpftool's have, or get from traced.bpf.h. */
struct traced_skeleton {
    void *memory;
    struct bpf_object_skeleton *parts;
    struct bpf_map *ring;
    struct traced_setup *setup;
    volatile struct traced_shared *shared;
};
#define TRACED_SKELETON(bpf)                                                                       \
    ((struct traced_skeleton){.memory = (bpf),                                                     \
                              .parts = (bpf)->skeleton,                                            \
                              .ring = (bpf)->maps.records,                                         \
                              .setup = &(bpf)->rodata->setup,                                      \
                              .shared = &(bpf)->bss->shared})

struct traced_source {
    struct source base;
    const struct sources *sources;
    const struct traced_records *records;
    struct kp_aggregate *aggregate;
    struct traced_skeleton skeleton;
    uint32_t ring_size;
    bool probes_refused;   /* some function that the kernel has cannot be probed */
    struct bpf_link *walk; /* an iterator, which runs at the start and before each flush; or NULL */

    struct ring_buffer *ring;
    uint64_t until;
    struct kp_buf early; /* one record that was taken out of the ring before its turn */
    uint64_t lost[TRACED_LOSSES], skipped[TRACED_LOSSES]; /* as far as they are counted */
};

/* Why a skeleton could not be opened, from errno. */
KP_RESULT traced_open_error(void);
/* Takes over an open skeleton. The recorder must have its kernel. */
struct traced_source *traced_source_create(const struct source_request *request,
                                           const struct traced_records *records,
                                           struct traced_skeleton skeleton);
void traced_source_destroy(struct traced_source *source);
KP_DEFINE_AUTO(traced_source)

/* Loads those programs that this kernel can run: see kp_bpf_load(). */
KP_RESULT traced_source_load(struct traced_source *source);
/* It starts paused. A tracepoint or an iterator that cannot be attached is an error. */
KP_RESULT traced_source_attach(struct traced_source *source);

struct kp_origin traced_origin_decode(const struct traced_origin *origin);
struct kp_call_chain traced_stack_decode(const struct traced_stack *stack);
struct kp_call_chain traced_waker_decode(const struct traced_waker *waker);

#endif
