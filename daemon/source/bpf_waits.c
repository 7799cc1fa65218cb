#include "daemon/source/bpf_waits.h"

#include <bpf/bpf.h>

/* The skeletons need their types. */
#include "daemon/source/spans.h"
#include "daemon/source/traced_source.h"

#include "daemon/source/bpf_stalls.h"
#include "daemon/source/waits.skel.h"
#include "kernel/bpf.h"
#include "record/wait_stacks.h"
#include "record/waits.h"

/* A SCSI host's driver has left the stack by the time that scsi_mod ends its request. */
static uint64_t find_completion(const struct traced_source *source, const struct traced_wait *wait)
{
    uint32_t number = (uint32_t)wait->waker.handed_by;
    struct span_stack stack;

    if (!number || !wait->waker.depth)
        return wait->waker.completion;
    if (bpf_map_lookup_elem(source->sources->span_stacks, &number, &stack) != 0)
        return 0;
    const struct kp_call_chain chain = {.kernel = (const uint64_t *)stack.frames,
                                        .kernel_depth =
                                            (size_t)KP_MIN(stack.depth, SPAN_STACK_DEPTH)};

    return kp_wait_find_entry(source->aggregate->live, &chain, wait->waker.completion,
                              wait->woken_at);
}

static void take_wait(const struct traced_source *source, const void *bytes)
{
    const struct traced_wait *wait = bytes;
    struct kp_call_chain chain = traced_stack_decode(&wait->stack);

    chain.user_top = (const uint64_t *)wait->top.at;
    chain.user_top_words = (size_t)KP_MIN(wait->top.words, TRACED_TOP_WORDS);
    /* The walk over the tasks may have read a wait while its task was starting the next. */
    if (wait->began > wait->from || wait->from > wait->origin.time)
        return;
    struct kp_waker_facts facts = {.tid = (uint32_t)wait->waker.tid,
                                   .work = wait->waker.work,
                                   .last_work = wait->waker.last_work,
                                   .handler = wait->waker.handler,
                                   .completion = find_completion(source, wait)};

    kp_waits_add(source->aggregate,
                 &(struct kp_wait_record){.origin = traced_origin_decode(&wait->origin),
                                          .chain = chain,
                                          .code_before = wait->code_before,
                                          .state = (enum kp_task_state)wait->origin.type,
                                          .for_io = wait->for_io,
                                          .lock = wait->lock,
                                          .began = wait->began,
                                          .from = wait->from,
                                          .woken_at = wait->woken_at,
                                          .waker = traced_waker_decode(&wait->waker),
                                          .woken_by = facts,
                                          .work = wait->work,
                                          .count = wait->count,
                                          .sampled_at = wait->sampled_at,
                                          .stands_for = wait->threshold,
                                          .threshold = wait->threshold});
}

struct kp_error *bpf_waits_add(const struct source_request *request)
{
    static const struct traced_records waits = {.kind = KP_STACK_WAITS, .take = take_wait};
    struct waits_bpf *bpf = waits_bpf__open_opts(kp_bpf_open_options());

    if (!bpf)
        return traced_open_error();
    KP_AUTO(traced_source) source = traced_source_create(request, &waits, TRACED_SKELETON(bpf));

    bpf_stalls_share(request, bpf->obj);
    KP_TRY(traced_source_load(source));
    KP_TRY(traced_source_attach(source));
    request->sources->waits = bpf->obj;
    sources_add(request->sources, &KP_TAKE(source)->base);
    return NULL;
}
