#include "daemon/source/bpf_waits.h"

/* The skeletons need its types. */
#include "daemon/source/traced_source.h"

#include "daemon/source/waits.skel.h"
#include "record/waits.h"

static void take_wait(struct kp_aggregate *aggregate, const void *bytes)
{
    const struct traced_wait *wait = bytes;
    struct kp_call_chain chain = traced_stack_decode(&wait->stack);

    chain.user_top = (const uint64_t *)wait->top.at;
    chain.user_top_words = (size_t)KP_MIN(wait->top.words, TRACED_TOP_WORDS);
    /* The walk over the tasks may have read a wait while its task was starting the next. */
    if (wait->began > wait->from || wait->from > wait->origin.time)
        return;
    kp_waits_add(aggregate, &(struct kp_wait_record){.origin = traced_origin_decode(&wait->origin),
                                                     .chain = chain,
                                                     .code_before = wait->code_before,
                                                     .state = (enum kp_task_state)wait->origin.type,
                                                     .for_io = wait->for_io,
                                                     .lock = wait->lock,
                                                     .began = wait->began,
                                                     .from = wait->from,
                                                     .woken_at = wait->woken_at,
                                                     .waker = traced_waker_decode(&wait->waker),
                                                     .count = wait->count,
                                                     .stands_for = wait->stands_for,
                                                     .threshold = wait->threshold});
}

/* The tracepoint came with Linux 5.19. */
static bool tells_contention(const struct kp_symtab *kernel)
{
    KP_EACH(symbol, &kernel->symbols)
        if (kp_equal(kp_symtab_string(kernel, symbol->name), "__traceiter_contention_begin"))
            return true;
    return false;
}

struct kp_error *bpf_waits_add(const struct source_request *request)
{
    static const struct traced_records waits = {.kind = KP_STACK_WAITS, .take = take_wait};
    struct waits_bpf *bpf = waits_bpf__open();

    if (!bpf)
        return traced_open_error();
    KP_AUTO(traced_source) source = traced_source_create(request, &waits, TRACED_SKELETON(bpf));

    bpf_program__set_autoload(bpf->progs.on_contention, tells_contention(request->kernel));
    KP_TRY(traced_source_load(source));
    KP_TRY(traced_source_attach(source));
    sources_add(request->sources, &KP_TAKE(source)->base);
    return NULL;
}
