#include "daemon/source/traced_source.h"

#include "kernel/bpf.h"

#include <bpf/bpf.h>

#include "base/file.h"

/* All CPUs share the ring, so it is this many times --ring-size. */
#define RINGS_IN_ONE 16
#define USUAL_RING (8U << 20)
#define SMALLEST_RING (1U << 20)
#define LARGEST_RING (128U << 20)

_Static_assert(sizeof(struct traced_call) == sizeof(struct kp_known_call), "they are one layout");

struct walk {
    struct kp_work work;
    int link;
};

static int take_record(void *context, void *record, size_t size)
{
    struct traced_source *source = context;

    if (((const struct traced_origin *)record)->time <= source->until) {
        source->records->take(source, record);
        return 0;
    }
    /* libbpf cannot put a record back. The error ends its reading. */
    kp_buf_append(&source->early, record, size);
    return -EAGAIN;
}

static uint64_t next_time(const struct traced_source *source)
{
    const struct traced_origin *origin = (const void *)source->early.data;

    return source->early.size ? origin->time : KP_FOREVER;
}

static uint64_t take_records(struct source *base, uint64_t until)
{
    struct traced_source *source = (struct traced_source *)base;

    if (source->early.size && next_time(source) > until)
        return next_time(source);
    if (source->early.size)
        source->records->take(source, source->early.data);
    source->early.size = 0;
    source->until = until;
    ring_buffer__consume(source->ring);
    return next_time(source);
}

static uint64_t find_first_record(struct source *base, uint64_t until __attribute__((unused)))
{
    return take_records(base, 0);
}

static void count_lost(const struct traced_source *source, enum traced_loss loss, uint64_t count)
{
    const struct traced_records *records = source->records;

    kp_recorder_count(source->sources->recorder,
                      kp_loss_counter(records->kind, records->lost_details[loss]), count);
}

static uint64_t count_losses(struct source *base, uint64_t until __attribute__((unused)))
{
    struct traced_source *source = (struct traced_source *)base;

    for (enum traced_loss i = 0; i < TRACED_LOSSES; i++) {
        uint64_t lost = source->skeleton.shared->lost[i];

        count_lost(source, i, lost - source->lost[i]);
        source->lost[i] = lost;
    }
    return KP_FOREVER;
}

/*
 * The kernel does not run a program in an interrupt that has stopped that same program: see
 * __bpf_trace_run(). It counts those times, though not whether there was a record to send, so as a
 * count of losses this is an upper bound.
 */
static void count_skipped(struct traced_source *source)
{
    const struct traced_records *records = source->records;
    struct kp_recorder *recorder = source->sources->recorder;
    uint64_t skipped[TRACED_LOSSES] = {0};
    struct bpf_program *program;

    bpf_object__for_each_program(program, *source->skeleton.parts->obj)
    {
        enum traced_loss loss = TRACED_LOST_RECORDS;

        if (records->loss_of)
            loss = records->loss_of(bpf_program__name(program));
        if (bpf_program__autoload(program) && loss < TRACED_LOSSES)
            skipped[loss] += kp_bpf_times_skipped(program);
    }
    for (enum traced_loss i = 0; i < TRACED_LOSSES; i++) {
        if (skipped[i] <= source->skipped[i])
            continue;
        count_lost(source, i, skipped[i] - source->skipped[i]);
        kp_recorder_count(recorder, KP_SKIPPED_PROBES, skipped[i] - source->skipped[i]);
        source->skipped[i] = skipped[i];
    }
}

/* Reading an iterator runs its program. It prints nothing, and says EAGAIN now and then. */
static void run_walk(struct kp_work *work)
{
    KP_AUTO_FD int iterator = bpf_iter_create(((struct walk *)work)->link);
    char byte;

    while (read(iterator, &byte, 1) < 0 && (errno == EAGAIN || errno == EINTR))
        ;
}

static void end_walk(struct kp_work *work)
{
    free(work);
}

static void start_walk(const struct traced_source *source)
{
    const struct kp_host *host = source->sources->host;

    if (!source->walk)
        return;
    struct walk *walk = KP_NEW(struct walk);

    *walk = (struct walk){.work = {.run = run_walk, .done = end_walk},
                          .link = bpf_link__fd(source->walk)};
    host->submit(host->context, &walk->work);
}

static void prepare_flush(struct source *base)
{
    count_skipped((struct traced_source *)base);
    start_walk((struct traced_source *)base);
}

static void enable(struct source *base, bool enabled)
{
    struct traced_source *source = (struct traced_source *)base;
    volatile struct traced_shared *shared = source->skeleton.shared;

    if (enabled)
        shared->paused_since = 0;
    else if (!shared->paused_since)
        shared->paused_since = kp_host_now(source->sources->host);
}

static void destroy(struct source *base)
{
    traced_source_destroy((struct traced_source *)base);
}

static uint32_t choose_ring_size(const struct kp_recording_options *options)
{
    uint32_t size = SMALLEST_RING;

    if (!options->ring_size)
        return USUAL_RING;
    while (size < LARGEST_RING && size / RINGS_IN_ONE < options->ring_size)
        size *= 2;
    return size;
}

struct kp_error *traced_open_error(void)
{
    return kp_error_os(errno, "cannot open the BPF program");
}

struct traced_source *traced_source_create(const struct source_request *request,
                                           const struct traced_records *records,
                                           struct traced_skeleton skeleton)
{
    struct kp_address_range text = kp_recorder_kernel_text(request->sources->recorder);
    struct traced_source *source = KP_NEW(struct traced_source);

    *source = (struct traced_source){
        .base = {.first = find_first_record,
                 .take = take_records,
                 .caught_up = count_losses,
                 .enable = enable,
                 .sync = prepare_flush,
                 .destroy = destroy},
        .sources = request->sources,
        .records = records,
        .aggregate = kp_recorder_aggregate(request->sources->recorder, records->kind),
        .skeleton = skeleton,
        .ring_size = choose_ring_size(request->options)};
    *skeleton.setup =
        (struct traced_setup){.text_start = text.start,
                              .text_size = text.size,
                              .drivers = kp_recorder_builtin_drivers(request->sources->recorder),
                              .page_size = (uint64_t)sysconf(_SC_PAGESIZE)};
    enable(&source->base, false);
    return source;
}

void traced_source_destroy(struct traced_source *source)
{
    if (!source)
        return;
    ring_buffer__free(source->ring);
    bpf_object__destroy_skeleton(source->skeleton.parts);
    free(source->skeleton.memory);
    kp_buf_release(&source->early);
    free(source);
}

struct kp_error *traced_source_load(struct traced_source *source)
{
    if (bpf_map__set_max_entries(source->skeleton.ring, source->ring_size) != 0)
        return kp_error_os(errno, "cannot size the BPF ring");
    return kp_bpf_load(source->skeleton.parts, &source->probes_refused);
}

static struct kp_error *attach_program(struct traced_source *source,
                                       const struct bpf_prog_skeleton *part)
{
    const struct bpf_program *program = *part->prog;
    const char *section = bpf_program__section_name(program);

    if (!bpf_program__autoload(program) || bpf_program__type(program) == BPF_PROG_TYPE_SYSCALL)
        return NULL;
    /* A kprobe only stands in for an fentry program before it, and may fail as that has. */
    if (kp_starts_with(section, "kprobe/")) {
        if (source->probes_refused)
            *part->link = bpf_program__attach(program);
        return NULL;
    }
    *part->link = bpf_program__attach(program);
    if (!*part->link && !kp_bpf_probes_function(program))
        return kp_error_os(errno, "cannot attach to %s", section);
    source->probes_refused |= !*part->link;
    if (kp_starts_with(section, "iter/"))
        source->walk = *part->link;
    return NULL;
}

struct kp_error *traced_source_attach(struct traced_source *source)
{
    const struct bpf_object_skeleton *parts = source->skeleton.parts;
    int ring = bpf_map__fd(source->skeleton.ring);

    source->ring = ring_buffer__new(ring, take_record, source, NULL);
    if (!source->ring)
        return kp_error_os(errno, "cannot map the BPF ring");
    for (int i = 0; i < parts->prog_cnt; i++)
        KP_TRY(attach_program(source, &parts->progs[i]));
    /* Edge-triggered: the ring is seldom empty, and the program says when it is worth a look. */
    KP_TRY(poller_watch(source->sources->poller, ring, EPOLLET, NULL));
    start_walk(source);
    return NULL;
}

struct kp_origin traced_origin_decode(const struct traced_origin *origin)
{
    return (struct kp_origin){
        .time = origin->time, .cpu = origin->cpu, .tgid = origin->tgid, .tid = origin->tid};
}

struct kp_call_chain traced_stack_decode(const struct traced_stack *stack)
{
    bool deep = stack->depth >= TRACED_KERNEL_DEPTH;

    return (struct kp_call_chain){
        .kernel = (const uint64_t *)stack->at,
        .user = (const uint64_t *)stack->user.at,
        .kernel_depth = (size_t)KP_MIN(stack->depth, TRACED_KERNEL_DEPTH),
        .user_depth = deep ? 0 : KP_MIN(stack->user.depth, TRACED_USER_DEPTH),
        .cut = deep || stack->user.cut || stack->user.depth >= TRACED_USER_DEPTH,
        .from_unwinder = true,
        .call = (const struct kp_known_call *)&stack->call};
}

struct kp_call_chain traced_waker_decode(const struct traced_waker *waker)
{
    return (struct kp_call_chain){.kernel = (const uint64_t *)waker->at,
                                  .kernel_depth = (size_t)KP_MIN(waker->depth, TRACED_WAKER_DEPTH),
                                  .cut = waker->depth >= TRACED_WAKER_DEPTH,
                                  .call = (const struct kp_known_call *)&waker->call};
}
