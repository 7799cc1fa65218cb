#include "daemon/source/perf_spans.h"

#include <sys/ioctl.h>

#include "base/file.h"
#include "base/merge.h"
#include "base/text.h"
#include "daemon/source/perf_decode.h"
#include "daemon/source/perf_requests.h"
#include "daemon/source/span_pairing.h"

/* So that the witnesses are heard while a short burst of interrupts is still going on. */
#define BETWEEN_LOOKS (100 * KP_MILLISECOND)

enum {
    RING_SIZE = 1 << 20,
    /* With so few CPUs the daemon competes with the load, and may fall a second behind. */
    FEW_CPUS = 2,
    RING_SIZE_FOR_FEW = 4 << 20,
    WITNESS_DEPTH = 32
};

enum use {
    FOR_SPANS,
    FOR_SOFTIRQS, /* the same, but it is taken off in a flood */
    FOR_REQUESTS,
    AS_WITNESS,
    FOR_DESCRIPTORS,
    FOR_MODULES
};

struct probe {
    struct kp_tracepoint tracepoint;
    struct span_fields fields;
    enum use use;
    uint32_t begins, ends; /* 1 << each span_name */
    const struct request_probe *request;
};

struct counter {
    int fd;
    uint64_t id;
};

struct spans_cpu {
    unsigned number;
    KP_VEC(struct counter) counters; /* one for each probe; the first has the ring */
    struct perf_ring ring;
};

struct perf_spans {
    struct source base;
    const struct sources *sources;
    KP_VEC(struct probe) probes;
    KP_VEC(struct spans_cpu) cpus;
    struct span_pairing_table table;
    struct perf_requests *requests;
    bool has_kprobe, enabled, hears_witnesses, sums_are_due;
    uint64_t flood_ends; /* 0 if there is none */
    struct perf_record_copy spare;
};

static const struct probe *probe_of(const struct perf_spans *source, const struct spans_cpu *cpu,
                                    const struct perf_event_header *header)
{
    for (size_t i = 0; i < cpu->counters.count; i++)
        if (cpu->counters.at[i].id == perf_decode_event_id(header))
            return &source->probes.at[i];
    return NULL;
}

static void take_event(struct perf_spans *source, const struct probe *probe,
                       const struct span_event *event)
{
    for (uint32_t left = probe->ends; left; left &= left - 1)
        span_pairing_end(&source->table, (enum span_name)__builtin_ctz(left), event);
    for (uint32_t left = probe->begins; left; left &= left - 1)
        span_pairing_begin(&source->table, (enum span_name)__builtin_ctz(left), event);
}

static uint64_t sample_type_of(const struct probe *probe)
{
    if (probe->use == FOR_REQUESTS)
        return PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
    return probe->use == AS_WITNESS ? PERF_SAMPLE_CALLCHAIN : PERF_SAMPLE_RAW;
}

static void take_sample(struct perf_spans *source, const struct spans_cpu *cpu,
                        const struct perf_event_header *header)
{
    const struct probe *probe = probe_of(source, cpu, header);
    struct kp_sample_record record = {.origin.cpu = cpu->number};

    if (!probe || !perf_decode_sample(header, sample_type_of(probe), WITNESS_DEPTH, &record))
        return;
    const struct span_event event = {.origin = record.origin,
                                     .tracepoint = &probe->tracepoint,
                                     .fields = &probe->fields,
                                     .raw = record.raw};

    if (probe->use == AS_WITNESS)
        span_pairing_witness(&source->table, cpu->number, &record.chain);
    else if (probe->use == FOR_REQUESTS)
        perf_requests_take(source->requests,
                           &(struct request_event){.probe = probe->request,
                                                   .tracepoint = &probe->tracepoint,
                                                   .origin = record.origin,
                                                   .chain = record.chain,
                                                   .raw = record.raw});
    else if (probe->use == FOR_DESCRIPTORS)
        span_pairing_announce(&source->table, &event);
    else if (probe->use == FOR_MODULES)
        span_pairing_module_changed(&source->table);
    else
        take_event(source, probe, &event);
}

static void take_record(struct perf_spans *source, struct spans_cpu *cpu)
{
    const struct perf_event_header *header = perf_ring_take(&cpu->ring, &source->spare);

    if (header->type == PERF_RECORD_SAMPLE) {
        take_sample(source, cpu, header);
    } else if (header->type == PERF_RECORD_LOST) {
        /* What they were is not known. Most spans are two records, and two may be cut. */
        span_sums_count_lost(source->sources, SPAN_HARDIRQ, perf_decode_lost(header) / 2 + 1);
        span_pairing_break(&source->table, cpu->number);
        if (source->table.setup.recorded >> SPAN_BLOCK & 1)
            span_sums_count_lost(source->sources, SPAN_BLOCK, perf_decode_lost(header) / 2 + 1);
        perf_requests_break(source->requests);
    }
}

static void switch_probes(const struct perf_spans *source, enum use use, bool on)
{
    KP_EACH(cpu, &source->cpus)
        for (size_t i = 0; i < cpu->counters.count; i++)
            if (source->probes.at[i].use == use)
                ioctl(cpu->counters.at[i].fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
                      0);
}

static void review_witnesses(struct perf_spans *source, uint64_t now)
{
    bool wanted = source->enabled && span_owners_are_wanted(&source->table.owners, now);

    if (wanted == source->hears_witnesses)
        return;
    switch_probes(source, AS_WITNESS, wanted);
    switch_probes(source, FOR_DESCRIPTORS, wanted);
    source->hears_witnesses = wanted;
}

static void review_flood(struct perf_spans *source, uint64_t now)
{
    if (source->table.flooded && !source->flood_ends) {
        switch_probes(source, FOR_SOFTIRQS, false);
        source->flood_ends = now + SPAN_FLOOD_PAUSE;
    } else if (source->flood_ends && now >= source->flood_ends) {
        switch_probes(source, FOR_SOFTIRQS, source->enabled);
        source->table.flooded = false;
        source->flood_ends = 0;
    }
}

/* It runs ahead of the other sources, as a claim must come before its sample. */
static uint64_t read_rings(struct source *base, uint64_t until)
{
    struct perf_spans *source = (struct perf_spans *)base;
    struct kp_merge merge KP_CLEANUP(kp_merge_release) = {0};

    KP_EACH(cpu, &source->cpus) {
        perf_ring_refresh(&cpu->ring);
        kp_merge_add(&merge, cpu, perf_ring_next_time(&cpu->ring));
    }
    for (struct spans_cpu *cpu; (cpu = kp_merge_first(&merge, until));) {
        take_record(source, cpu);
        kp_merge_advance(&merge, perf_ring_next_time(&cpu->ring));
    }
    KP_EACH(cpu, &source->cpus)
        perf_ring_commit(&cpu->ring);
    span_pairing_give_claims(&source->table);
    review_witnesses(source, until);
    review_flood(source, until);
    source->sums_are_due = span_sums_are_due(source->sources, until);
    return source->enabled ? until + BETWEEN_LOOKS : KP_FOREVER;
}

static uint64_t give_sums(struct source *base, uint64_t until)
{
    struct perf_spans *source = (struct perf_spans *)base;

    if (source->sums_are_due) {
        span_pairing_give_sums(&source->table, until, false);
        perf_requests_give_sums(source->requests);
    }
    return KP_FOREVER;
}

static void prepare_flush(struct source *base)
{
    span_pairing_give_sums(&((struct perf_spans *)base)->table, 0, true);
    perf_requests_give_sums(((struct perf_spans *)base)->requests);
}

static void enable(struct source *base, bool enabled)
{
    struct perf_spans *source = (struct perf_spans *)base;
    uint64_t now = kp_host_now(source->sources->host);

    if (enabled == source->enabled)
        return;
    source->enabled = enabled;
    switch_probes(source, FOR_SPANS, enabled);
    switch_probes(source, FOR_REQUESTS, enabled);
    switch_probes(source, FOR_SOFTIRQS, enabled && !source->flood_ends);
    if (enabled) {
        KP_EACH(cpu, &source->cpus)
            span_pairing_break(&source->table, cpu->number);
        perf_requests_break(source->requests);
    }
    review_witnesses(source, now);
}

static void destroy(struct source *base)
{
    struct perf_spans *source = (struct perf_spans *)base;

    KP_EACH(cpu, &source->cpus) {
        perf_ring_unmap(&cpu->ring);
        KP_EACH(counter, &cpu->counters)
            kp_close(&counter->fd);
        kp_vec_release(&cpu->counters);
    }
    KP_EACH(probe, &source->probes)
        kp_tracepoint_release(&probe->tracepoint);
    if (source->has_kprobe)
        span_owners_remove_probe();
    span_pairing_release(&source->table);
    perf_requests_destroy(source->requests);
    kp_vec_release(&source->cpus);
    kp_vec_release(&source->probes);
    free(source);
}

/* Finds or adds it. Its position, or KP_NONE if the kernel has no such tracepoint. */
static uint32_t get_probe(struct perf_spans *source, const char *name, enum use use)
{
    struct probe probe = {.use = use};

    for (uint32_t i = 0; i < source->probes.count; i++)
        if (source->probes.at[i].use == use && kp_equal(source->probes.at[i].tracepoint.name, name))
            return i;
    if (!kp_succeeded(kp_tracepoint_read(name, &probe.tracepoint)))
        return KP_NONE;
    return kp_vec_push(&source->probes, probe);
}

/* Returns the spans that it has the end of. */
static uint32_t choose_request_probes(struct perf_spans *source)
{
    uint32_t working = 0;

    for (const struct request_probe *request = request_probes;
         request < request_probes + REQUEST_PROBES; request++) {
        if (!(source->table.setup.recorded >> request->name & 1))
            continue;
        uint32_t position = get_probe(source, request->tracepoint, FOR_REQUESTS);

        if (position == KP_NONE)
            continue;
        source->probes.at[position].request = request;
        working |= (uint32_t)(request->step == REQUEST_ENDS) << request->name;
    }
    return working;
}

/* Returns the spans that it has both ends of. */
static uint32_t choose_probes(struct perf_spans *source)
{
    uint32_t working = choose_request_probes(source);

    for (enum span_name name = 0; name < SPAN_NAMES; name++) {
        if (!(source->table.setup.recorded >> name & 1) || !span_definitions[name].end)
            continue;
        uint32_t begin = get_probe(source, span_definitions[name].begin,
                                   name == SPAN_POLL ? FOR_SOFTIRQS : FOR_SPANS);
        uint32_t end = get_probe(source, span_definitions[name].end, FOR_SPANS);

        if (begin == KP_NONE || end == KP_NONE)
            continue;
        source->probes.at[begin].begins |= 1U << name;
        source->probes.at[end].ends |= 1U << name;
        source->probes.at[begin].fields =
            span_fields_find(&source->probes.at[begin].tracepoint, name);
        source->probes.at[end].fields = span_fields_find(&source->probes.at[end].tracepoint, name);
        working |= 1U << name;
    }
    for (size_t i = 0; i < SPAN_WITNESSES; i++)
        get_probe(source, span_witnesses[i], AS_WITNESS);
    source->has_kprobe = kp_succeeded(span_owners_define_probe());
    if (source->has_kprobe)
        get_probe(source, SPAN_IRQ_PROBE, FOR_DESCRIPTORS);
    get_probe(source, "module:module_free", FOR_MODULES);
    return working;
}

/* Of the softirqs only NET_RX is needed, and of the polls not the backlog's. */
static const char *filter_for(const struct probe *probe)
{
    if (probe->begins >> SPAN_POLL & 1)
        return "vec == 3";
    return probe->ends >> SPAN_POLL & 1 ? "dev_name != \"(no_device)\"" : NULL;
}

static int open_probe(const struct probe *probe, unsigned cpu, uint64_t ring_size)
{
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_TRACEPOINT,
                                         .config = probe->tracepoint.id,
                                         .sample_period = 1,
                                         .sample_type =
                                             PERF_RING_SAMPLE_TYPE | sample_type_of(probe),
                                         .sample_max_stack = WITNESS_DEPTH,
                                         .exclude_callchain_user = 1,
                                         .disabled = probe->use != FOR_MODULES,
                                         .sample_id_all = 1,
                                         .use_clockid = 1,
                                         .clockid = CLOCK_MONOTONIC,
                                         .watermark = 1,
                                         .wakeup_watermark = (uint32_t)ring_size / 2};
    int fd = kp_perf_event_open(&attributes, -1, (int)cpu);

    if (fd >= 0 && filter_for(probe))
        ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter_for(probe));
    return fd;
}

static struct kp_error *add_counter(struct spans_cpu *cpu, const struct probe *probe,
                                    uint64_t ring_size)
{
    struct counter *counter = kp_vec_add(&cpu->counters);

    counter->fd = open_probe(probe, cpu->number, ring_size);
    if (counter->fd < 0 || ioctl(counter->fd, PERF_EVENT_IOC_ID, &counter->id) != 0)
        return kp_error_os(errno, "cannot sample %s", probe->tracepoint.name);
    if (cpu->counters.count == 1
            ? !perf_ring_map(&cpu->ring, counter->fd, ring_size)
            : ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->counters.at[0].fd) != 0)
        return kp_error_os(errno, "cannot map a buffer for handlers");
    return NULL;
}

static struct kp_error *add_cpu(struct perf_spans *source, unsigned number, uint64_t ring_size)
{
    struct spans_cpu *cpu = kp_vec_add(&source->cpus);

    cpu->number = number;
    KP_EACH(probe, &source->probes) {
        KP_AUTO(kp_error) error = add_counter(cpu, probe, ring_size);

        if (error && error->code == ENODEV && cpu->counters.count == 1) { /* it is offline */
            kp_vec_release(&cpu->counters);
            source->cpus.count--;
            return NULL;
        }
        if (error)
            return KP_TAKE(error);
    }
    return poller_watch(source->sources->poller, cpu->counters.at[0].fd, EPOLLET, NULL);
}

static struct kp_error *start(struct perf_spans *source, const struct source_request *request)
{
    uint64_t ring_size = sysconf(_SC_NPROCESSORS_CONF) <= FEW_CPUS ? RING_SIZE_FOR_FEW : RING_SIZE;

    source->table =
        (struct span_pairing_table){.sources = request->sources, .setup = span_setup_make(request)};
    span_owners_init(&source->table.owners, request->kernel, source->table.setup.text_start);
    source->requests = perf_requests_create(request);
    uint32_t working = choose_probes(source);

    if (!(working >> SPAN_HARDIRQ & 1))
        return kp_error_new("the irq_handler_entry tracepoint cannot be read");
    while (request->options->ring_size && ring_size > request->options->ring_size &&
           ring_size > (uint64_t)sysconf(_SC_PAGESIZE))
        ring_size /= 2;
    for (long number = 0; number < sysconf(_SC_NPROCESSORS_CONF); number++)
        KP_TRY(add_cpu(source, (unsigned)number, ring_size));
    span_sums_announce(request->sources, source->table.setup.recorded, working);
    return NULL;
}

struct kp_error *perf_spans_add(const struct source_request *request)
{
    struct perf_spans *source = KP_NEW(struct perf_spans);

    source->base = (struct source){.read = read_rings,
                                   .caught_up = give_sums,
                                   .enable = enable,
                                   .sync = prepare_flush,
                                   .destroy = destroy};
    source->sources = request->sources;
    struct kp_error *error = start(source, request);

    if (error)
        destroy(&source->base);
    else
        sources_add(request->sources, &source->base);
    return error;
}
