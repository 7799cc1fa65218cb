#include "daemon/source/bpf_spans.h"

#include <bpf/bpf.h>
#include <sys/utsname.h>
#include <unistd.h>

/* The skeleton needs its types. */
#include "daemon/source/span_sums.h"

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "daemon/source/bpf_requests.h"
#include "daemon/source/bpf_stalls.h"
#include "daemon/source/spans.skel.h"
#include "daemon/source/traced_source.h"
#include "kernel/bpf.h"
#include "record/claims.h"

enum {
    SUMS_OF_A_CPU = 512,
    SPARE_SUMS = 2048,
    RING_BYTES_FOR_A_SUM = 128, /* with --ring-size */
    SUMS_AT_ONCE = 256,
    OPEN_SPANS = 2048,
    OPEN_SPANS_WITH_DELAYS = 32768,
    OPEN_REQUESTS = 4096,
    OPEN_REQUESTS_OF_A_CPU = 1024,
    STACKS = 4096,
    RING_OF_A_CPU = 256 << 10,
    LARGEST_RING = 16 << 20,
};

_Static_assert(SPAN_OWN_PROBES == KP_CLAIM_OF_PROBES, "they are one number");

/* A sum as it was when it was given to the recorder. */
struct taken {
    struct span_key key;
    struct span_sum sum;
};

static uint64_t taken_hash(const struct taken *taken)
{
    return kp_hash_bytes(0, &taken->key, sizeof taken->key);
}

static bool taken_same(const struct taken *a, const struct taken *b)
{
    return memcmp(&a->key, &b->key, sizeof a->key) == 0;
}

KP_DEFINE_MAP(taken_map, struct taken, taken_hash, taken_same)

struct bpf_spans {
    struct source base;
    const struct sources *sources;
    struct spans_bpf *bpf;
    struct ring_buffer *claims;
    uint32_t wanted; /* 1 << each span_name */
    bool sums_are_due;
    uint64_t flood_ends; /* 0 if there is none */
    /* A program may still be adding to a sum of the last epoch, so it is deleted only next time. */
    struct taken_map taken;
    struct span_shared counted;
    uint64_t skipped[SPAN_NAMES];
    struct bpf_requests requests;
};

/* The programs without which a span has no beginning or no end. */
static const char *const programs_of[SPAN_NAMES][2] = {
    [SPAN_HARDIRQ] = {"kp_irq_entry", "kp_irq_exit"},
    [SPAN_HRTIMER] = {"kp_hrtimer_entry", "kp_hrtimer_exit"},
    [SPAN_TIMER] = {"kp_timer_entry", "kp_timer_exit"},
    [SPAN_TASKLET] = {"kp_tasklet_entry", "kp_tasklet_exit"},
    [SPAN_POLL] = {"kp_poll_exit"},
    [SPAN_THREAD] = {"kp_thread_entry", "kp_thread_exit"},
    [SPAN_WORK] = {"kp_work_entry", "kp_work_exit"},
    [SPAN_WORK_DELAY] = {"kp_work_delay"},
    [SPAN_TASKLET_DELAY] = {"kp_tasklet_delay", "kp_tasklet_entry"},
    [SPAN_THREAD_DELAY] = {"kp_thread_entry"},
    [SPAN_POLL_DELAY] = {"kp_poll_delay"},
    [SPAN_BLOCK] = {"kp_request_block_begin", "kp_request_block_end"},
    [SPAN_URB] = {"kp_request_urb_begin", "kp_request_urb_end"},
    [SPAN_I2C] = {"kp_request_i2c_begin", "kp_request_i2c_end"},
    [SPAN_SMBUS] = {"kp_request_smbus_begin", "kp_request_smbus_end"},
    [SPAN_SPI] = {"kp_request_spi_begin", "kp_request_spi_end"},
    [SPAN_STOPPED] = {"kp_request_queue_begin", "kp_request_queue_end"},
    [SPAN_PROBE] = {"kp_request_probe_begin", "kp_request_probe_end"},
    [SPAN_SLEEP] = {"kp_request_sleep_begin", "kp_request_sleep_end"},
    [SPAN_RUNTIME_PM] = {"kp_request_runtime_begin", "kp_request_runtime_end"},
    [SPAN_OWN] = {"kp_request_own"},
    [SPAN_DROP] = {"kp_request_dropped"},
};

static int take_claim(void *context, void *bytes, size_t size)
{
    const struct bpf_spans *source = context;
    const struct span_claim *sent = bytes;
    const struct span_claim_with_stack *whole = bytes;

    if (size < sizeof *sent)
        return 0;
    struct kp_claim claim = {
        .origin = {.time = sent->time, .cpu = sent->cpu, .tgid = sent->tgid, .tid = sent->tid},
        .until = sent->until,
        .period = sent->period,
        .periods = sent->periods,
        .owner = sent->owner};

    memcpy(claim.device.name, sent->device.name,
           strnlen(sent->device.name, KP_DEVICE_NAME_SIZE - 1));
    for (size_t i = 0; size == sizeof *whole && i < KP_MIN(sent->depth, SPAN_CLAIM_DEPTH); i++) {
        /* At a function's first instruction, frame pointers lead past its caller. */
        if (i == 1 && whole->caller && whole->frames[i] != whole->caller)
            claim.frames[claim.depth++] = whole->caller;
        claim.frames[claim.depth++] = whole->frames[i];
    }
    kp_recorder_claim(source->sources->recorder, &claim);
    return 0;
}

static void take_sum(struct bpf_spans *source, struct taken now, struct taken_map *taken)
{
    const struct taken *before = taken_map_lookup(&source->taken, &now);

    if (before) {
        bpf_map_delete_elem(bpf_map__fd(source->bpf->maps.sums), &now.key);
        now.sum.count -= before->sum.count;
        now.sum.total -= before->sum.total;
        now.sum.work -= before->sum.work;
    } else {
        taken_map_add(taken, &now);
    }
    if (!now.sum.count && !now.sum.total && !now.sum.work)
        return;
    if (span_definitions[now.key.name].pairing == SPAN_BY_REQUEST)
        bpf_requests_give(&source->requests, now.key, now.sum);
    else
        span_sums_give(source->sources, &now.key, &now.sum, NULL);
}

/* Those of earlier epochs. One that began after `until` must wait: its module may not be known. */
static void take_sums(struct bpf_spans *source, uint64_t until)
{
    struct span_key keys[SUMS_AT_ONCE];
    struct span_sum sums[SUMS_AT_ONCE];
    struct taken_map taken = {0};
    uint64_t position = 0;
    bool more = true;

    for (uint64_t *from = NULL; more; from = &position) {
        uint32_t count = SUMS_AT_ONCE;

        more = bpf_map_lookup_batch(bpf_map__fd(source->bpf->maps.sums), from, &position, keys,
                                    sums, &count, NULL) == 0;
        if (!more && errno != ENOENT)
            return taken_map_release(&taken);
        for (uint32_t i = 0; i < count; i++)
            if (keys[i].epoch != (uint16_t)source->bpf->bss->shared.epoch && sums[i].first <= until)
                take_sum(source, (struct taken){.key = keys[i], .sum = sums[i]}, &taken);
    }
    taken_map_release(&source->taken);
    source->taken = taken;
}

static void review_flood(struct bpf_spans *source, uint64_t now)
{
    struct spans_bpf *bpf = source->bpf;

    if (bpf->bss->shared.flooded && !source->flood_ends) {
        bpf_link__destroy(KP_TAKE(bpf->links.kp_polls_entry));
        bpf_link__destroy(KP_TAKE(bpf->links.kp_polls_exit));
        source->flood_ends = now + SPAN_FLOOD_PAUSE;
    } else if (source->flood_ends && now >= source->flood_ends) {
        if (BPF_ATTACH(bpf, kp_polls_exit) && BPF_ATTACH(bpf, kp_polls_entry))
            bpf->bss->shared.flooded = false;
        source->flood_ends = bpf->bss->shared.flooded ? KP_FOREVER : 0;
    }
}

static uint64_t read_claims(struct source *base, uint64_t until)
{
    struct bpf_spans *source = (struct bpf_spans *)base;

    source->sums_are_due = span_sums_are_due(source->sources, until);
    if (source->sums_are_due)
        source->bpf->bss->shared.epoch++;
    ring_buffer__consume(source->claims);
    review_flood(source, until);
    bpf_requests_review(&source->requests);
    return KP_FOREVER;
}

static uint64_t catch_up(struct source *base, uint64_t until)
{
    struct bpf_spans *source = (struct bpf_spans *)base;
    const struct span_shared now = source->bpf->bss->shared;

    if (source->sums_are_due)
        take_sums(source, until);
    for (enum span_name name = 0; name < SPAN_NAMES; name++)
        span_sums_count_lost(source->sources, name, now.lost[name] - source->counted.lost[name]);
    kp_recorder_count(source->sources->recorder, KP_LOST_CLAIMS,
                      now.lost_claims - source->counted.lost_claims);
    source->counted = now;
    return KP_FOREVER;
}

static struct bpf_program *program_of(const struct bpf_spans *source, enum span_name name,
                                      int which)
{
    const char *program = programs_of[name][which];

    return program ? bpf_object__find_program_by_name(source->bpf->obj, program) : NULL;
}

/* The kernel skips a program that has interrupted itself. Whose span that was is not known. */
static void count_skipped(struct bpf_spans *source)
{
    for (enum span_name name = 0; name < SPAN_NAMES; name++) {
        uint64_t skipped = 0;

        for (int i = 0; i < 2 && (source->bpf->rodata->setup.recorded >> name & 1); i++)
            if (program_of(source, name, i) && bpf_program__autoload(program_of(source, name, i)))
                skipped += kp_bpf_times_skipped(program_of(source, name, i));
        span_sums_count_lost(source->sources, name, skipped - source->skipped[name]);
        kp_recorder_count(source->sources->recorder, KP_SKIPPED_PROBES,
                          skipped - source->skipped[name]);
        source->skipped[name] = skipped;
    }
}

static void prepare_flush(struct source *base)
{
    struct bpf_spans *source = (struct bpf_spans *)base;

    uint64_t now = kp_recorder_state(source->sources->recorder).now;

    source->bpf->bss->shared.epoch++;
    take_sums(source, now);
    bpf_requests_walk(&source->requests, now);
    count_skipped(source);
}

static void enable(struct source *base, bool enabled)
{
    ((struct bpf_spans *)base)->bpf->bss->shared.paused = !enabled;
}

static void destroy(struct source *base)
{
    struct bpf_spans *source = (struct bpf_spans *)base;

    bpf_requests_release(&source->requests);
    ring_buffer__free(source->claims);
    spans_bpf__destroy(source->bpf);
    taken_map_release(&source->taken);
    free(source);
}

static bool size_maps(const struct spans_bpf *bpf, const struct kp_recording_options *options)
{
    uint32_t cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN), ring = (uint32_t)sysconf(_SC_PAGESIZE);
    uint64_t sums = SPARE_SUMS + (uint64_t)cpus * SUMS_OF_A_CPU;
    bool delays = bpf->rodata->setup.recorded >> SPAN_WORK_DELAY & 1;

    if (delays)
        sums *= 2;
    if (options->ring_size)
        sums = KP_MIN(cpus * options->ring_size / RING_BYTES_FOR_A_SUM + 1, 16 * sums);
    while (ring < LARGEST_RING &&
           ring / cpus < (options->ring_size ? options->ring_size : RING_OF_A_CPU))
        ring *= 2;
    return !bpf_map__set_max_entries(bpf->maps.sums, (uint32_t)sums) &&
           !bpf_map__set_max_entries(bpf->maps.claims, ring) &&
           !bpf_map__set_max_entries(bpf->maps.stacks, delays ? STACKS + 256 * cpus : 1) &&
           !bpf_map__set_max_entries(bpf->maps.open_requests,
                                     delays ? OPEN_REQUESTS + OPEN_REQUESTS_OF_A_CPU * cpus : 1) &&
           !bpf_map__set_max_entries(bpf->maps.open_spans,
                                     (delays ? OPEN_SPANS_WITH_DELAYS : OPEN_SPANS) + 256 * cpus);
}

static bool has_timer(struct kp_recorder *recorder)
{
    return kp_recorder_run(recorder)->recorded & KP_RECORDED_IRQS_OFF;
}

static bool forces_threads(void)
{
    KP_AUTO_FREE char *options = kp_file_text("/proc/cmdline");
    struct utsname names;

    return (options && strstr(options, "threadirqs")) ||
           (uname(&names) == 0 && strstr(names.version, "PREEMPT_RT"));
}

static void choose_programs(const struct bpf_spans *source, bool stalls)
{
    bool delays = source->bpf->rodata->setup.recorded >> SPAN_WORK_DELAY & 1;
    bool timer = has_timer(source->sources->recorder), forced = forces_threads();
    struct bpf_program *program;

    bpf_object__for_each_program(program, source->bpf->obj)
    {
        const char *name = bpf_program__name(program);

        if ((!delays && kp_ends_with(name, "_delay")) ||
            (!stalls && kp_ends_with(name, "_stall")) || (!timer && kp_ends_with(name, "udelay")) ||
            (!forced && kp_starts_with(name, "kp_forced_")))
            bpf_program__set_autoload(program, false);
    }
}

/* Whether attaching it would only cost time. */
static bool is_needless(const struct bpf_spans *source, const char *name)
{
    const struct spans_bpf *bpf = source->bpf;

    if (kp_starts_with(name, "kp_request_"))
        return bpf_requests_defers(&source->requests, name);
    if (kp_ends_with(name, "probe"))
        return kp_starts_with(name, "kp_forced_") ? bpf->links.kp_forced_entry
                                                  : bpf->links.kp_thread_entry;
    return kp_starts_with(name, "kp_polls_") && bpf->links.kp_poll_entry;
}

/* An event that the kernel lacks costs only the spans that need it. */
static void attach_programs(const struct bpf_spans *source)
{
    const struct bpf_object_skeleton *parts = source->bpf->skeleton;

    for (int i = 0; i < parts->prog_cnt; i++) {
        const struct bpf_program *program = *parts->progs[i].prog;

        if (bpf_program__autoload(program) && !is_needless(source, bpf_program__name(program)))
            *parts->progs[i].link = bpf_program__attach(program);
    }
}

static bool is_attached(const struct bpf_spans *source, const struct bpf_program *program)
{
    const struct bpf_object_skeleton *parts = source->bpf->skeleton;

    for (int i = 0; i < parts->prog_cnt; i++)
        if (*parts->progs[i].prog == program)
            return *parts->progs[i].link;
    return false;
}

static uint32_t find_working(const struct bpf_spans *source)
{
    uint32_t working = 0;

    for (enum span_name name = 0; name < SPAN_NAMES; name++) {
        const struct bpf_program *second = program_of(source, name, 1);

        if (is_attached(source, program_of(source, name, 0)) &&
            (!second || is_attached(source, second)))
            working |= 1U << name;
    }
    if (source->bpf->links.kp_thread_kprobe && source->bpf->links.kp_thread_kretprobe)
        working |= 1U << SPAN_THREAD | 1U << SPAN_THREAD_DELAY;
    return working;
}

static struct kp_error *start(struct bpf_spans *source, const struct source_request *request,
                              uint32_t left_out)
{
    struct spans_bpf *bpf = source->bpf = spans_bpf__open_opts(kp_bpf_open_options());

    if (!bpf)
        return traced_open_error();
    bpf->rodata->setup = span_setup_make(request);
    source->wanted = bpf->rodata->setup.recorded;
    bpf->rodata->setup.recorded &= ~left_out;
    bpf->rodata->setup.daemon = (uint32_t)getpid();
    bpf->bss->shared.paused = true;
    if (request->sources->waits)
        bpf_map__reuse_fd(bpf->maps.cpus,
                          bpf_object__find_map_fd_by_name(request->sources->waits, "cpus"));
    bpf_requests_choose(&source->requests, bpf, request->sources);
    choose_programs(source, bpf_stalls_share(request, bpf->obj));
    if (!size_maps(bpf, request->options))
        return kp_error_os(errno, "cannot size the BPF maps");
    KP_TRY(kp_bpf_load(bpf->skeleton, NULL));
    source->claims = ring_buffer__new(bpf_map__fd(bpf->maps.claims), take_claim, source, NULL);
    if (!source->claims)
        return kp_error_os(errno, "cannot map the BPF ring");
    attach_programs(source);
    bpf_requests_start(&source->requests);
    bpf->bss->shared.attached = true;
    if (!(find_working(source) >> SPAN_HARDIRQ & 1))
        return kp_error_new("cannot attach to irq_handler_entry");
    return poller_watch(request->sources->poller, bpf_map__fd(bpf->maps.claims), EPOLLET, NULL);
}

/* `left_out` has 1 << each span_name that is not to be tried. */
static struct kp_error *add_without(const struct source_request *request, uint32_t left_out)
{
    struct bpf_spans *source = KP_NEW(struct bpf_spans);

    source->base = (struct source){.read = read_claims,
                                   .caught_up = catch_up,
                                   .enable = enable,
                                   .sync = prepare_flush,
                                   .destroy = destroy};
    source->sources = request->sources;
    struct kp_error *error = start(source, request, left_out);

    if (error) {
        destroy(&source->base);
        return error;
    }
    span_sums_announce(request->sources, source->wanted, find_working(source));
    request->sources->span_stacks = bpf_map__fd(source->bpf->maps.stacks);
    sources_add(request->sources, &source->base);
    bpf_stalls_begin(request);
    return NULL;
}

/* A kernel that refuses one of the many programs for requests can still have its handlers. */
struct kp_error *bpf_spans_add(const struct source_request *request)
{
    KP_AUTO(kp_error) error = add_without(request, 0);

    if (!error || !kp_recording_options_ask_for(request->options, KP_STACK_REQUESTS))
        return KP_TAKE(error);
    return add_without(request, UINT32_MAX << SPAN_BLOCK);
}
