#include "daemon/source/bpf_waits.h"

#include <bpf/bpf.h>

#include "base/file.h"
#include "daemon/source/bpf_programs.h"
#include "daemon/source/queues.skel.h"
#include "daemon/source/traced_ring.h"
#include "daemon/source/waits.skel.h"

/* It has one of the two programs. */
struct bpf_waits {
    struct source base;
    struct traced_ring ring;
    struct waits_bpf *waits;
    struct queues_bpf *queues;
    uint64_t lost;
};

struct task_walk {
    struct kp_work work;
    int link;
};

static void take_wait(void *recorder, const void *bytes)
{
    const struct traced_wait *wait = bytes;

    /* The walk over the tasks may have read a wait while its task was starting the next. */
    if (wait->began > wait->from || wait->from > wait->origin.time)
        return;
    kp_recorder_wait(recorder, &(struct kp_wait_record){
                                   .origin = traced_origin_decode(&wait->origin),
                                   .chain = traced_stack_decode(&wait->stack),
                                   .code_before = wait->code_before,
                                   .state = (enum kp_task_state)wait->origin.type,
                                   .for_io = wait->for_io,
                                   .began = wait->began,
                                   .from = wait->from,
                                   .woken_at = wait->woken_at,
                                   .waker = {.kernel = (const uint64_t *)wait->waker.at,
                                             .kernel_depth = (size_t)KP_MIN(wait->waker.depth,
                                                                            TRACED_WAKER_DEPTH),
                                             .cut = wait->waker.depth >= TRACED_WAKER_DEPTH},
                                   .count = wait->count,
                                   .stands_for = wait->stands_for,
                                   .threshold = wait->threshold});
}

static void take_delay(void *recorder, const void *bytes)
{
    const struct traced_queue_delay *delay = bytes;

    kp_recorder_queue_delay(recorder,
                            &(struct kp_queue_delay_record){traced_origin_decode(&delay->origin),
                                                            (enum kp_queue)delay->origin.type,
                                                            delay->queued_at, delay->function});
}

static uint64_t read_records(struct source *base, uint64_t until)
{
    struct bpf_waits *source = (struct bpf_waits *)base;

    traced_ring_read(&source->ring, until);
    if (source->waits)
        traced_count_losses(source->ring.sources, KP_LOST_WAITS, source->waits->bss->lost,
                            &source->lost);
    else
        traced_count_losses(source->ring.sources, KP_LOST_QUEUE_DELAYS, source->queues->bss->lost,
                            &source->lost);
    return KP_FOREVER;
}

/* Reading the iterator runs its program on each task. It prints nothing, and says EAGAIN now and
 * then. */
static void walk_tasks(struct kp_work *work)
{
    KP_AUTO_FD int iterator = bpf_iter_create(((struct task_walk *)work)->link);
    char byte;

    while (read(iterator, &byte, 1) < 0 && (errno == EAGAIN || errno == EINTR))
        ;
}

static void end_walk(struct kp_work *work)
{
    free(work);
}

static void send_open_waits(struct source *base)
{
    const struct bpf_waits *source = (struct bpf_waits *)base;
    const struct kp_host *host = source->ring.sources->host;
    struct task_walk *walk = KP_NEW(struct task_walk);

    *walk =
        (struct task_walk){{walk_tasks, end_walk}, bpf_link__fd(source->waits->links.each_task)};
    host->submit(host->context, &walk->work);
}

static void destroy(struct source *base)
{
    struct bpf_waits *source = (struct bpf_waits *)base;

    traced_ring_release(&source->ring);
    waits_bpf__destroy(source->waits);
    queues_bpf__destroy(source->queues);
    free(source);
}

static struct kp_error *start_waits(struct bpf_waits *source)
{

    struct kp_address_range text = kp_recorder_kernel_text(source->ring.sources->recorder);

    if (!(source->waits = waits_bpf__open()))
        return kp_error_os(errno, "cannot open the BPF program");
    source->waits->rodata->text_start = text.start;
    source->waits->rodata->text_size = text.size;
    KP_TRY(traced_ring_load(&source->ring, source->waits->obj));
    KP_TRY(traced_ring_attach(&source->ring, source->waits->obj));
    if (!BPF_ATTACH(source->waits, each_task))
        return kp_error_os(errno, "cannot walk the tasks with BPF");
    source->base.sync = send_open_waits;
    send_open_waits(&source->base);
    return NULL;
}

static struct kp_error *start_queues(struct bpf_waits *source)
{
    const struct sources *sources = source->ring.sources;
    struct kp_address_range text = kp_recorder_kernel_text(sources->recorder);
    struct queues_bpf *bpf = source->queues = queues_bpf__open();

    if (!bpf)
        return kp_error_os(errno, "cannot open the BPF program");
    bpf->rodata->text_start = text.start;
    bpf->rodata->text_size = text.size;
    KP_TRY(traced_ring_load(&source->ring, bpf->obj));
    KP_TRY(traced_ring_attach(&source->ring, bpf->obj));
    if (source->ring.probes_refused || !bpf_program__autoload(bpf->progs.at_tasklet_clear_sched) ||
        !bpf_program__autoload(bpf->progs.at_irq_thread_fn))
        sources_add_note(sources, KP_PLAIN_NOTE(KP_NOTE_SOME_QUEUES_MISSING));
    return NULL;
}

static struct kp_error *add(struct sources *sources, void (*take)(void *, const void *),
                            struct kp_error *(*start)(struct bpf_waits *))
{
    KP_TRY(bpf_programs_prepare());
    struct bpf_waits *source = KP_NEW(struct bpf_waits);

    *source = (struct bpf_waits){{.read = read_records, .destroy = destroy},
                                 {sources, take, sources->recorder}};
    struct kp_error *error = start(source);

    if (error)
        destroy(&source->base);
    else
        kp_vec_push(&sources->list, &source->base);
    return error;
}

struct kp_error *bpf_waits_add(struct sources *sources)
{
    return add(sources, take_wait, start_waits);
}

struct kp_error *bpf_queues_add(struct sources *sources)
{
    return add(sources, take_delay, start_queues);
}
