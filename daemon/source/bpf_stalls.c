#include "daemon/source/bpf_stalls.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "base/file.h"
#include "daemon/source/event_ring.h"
#include "record/stalls.h"

enum {
    /* 4 MiB, which at 50,000 events a second is 2.6 s. */
    MOST_EVENTS_OF_A_CPU = 128 << 10,
    FEWEST_EVENTS_OF_A_CPU = 4 << 10,
    EVENTS_IN_ALL = 1 << 20,
    SHARE_OF_MEMORY = 64, /* one part in so many, at most */
    CLASSES = 4096,
    TRIGGER_BYTES = 256 << 10,
    /* The newest may be half written: by a program, and by the interrupts on top of it. */
    EVENTS_IN_WRITING = 4
};
/* A program reads the clock before it writes, so a ring is in order of time only to within this. */
#define DISORDER KP_MILLISECOND

_Static_assert((int)RING_WORK == KP_HANDLER_WORK && (int)RING_NAPI == KP_HANDLER_NAPI,
               "they are in one order");

enum ring_map {
    EVENTS,
    CPUS,
    USUALS,
    TRIGGERS,
    MAPS
};

static const char *const map_names[MAPS] = {"ring_events", "ring_cpus", "ring_usuals",
                                            "ring_triggers"};

struct bpf_stalls {
    struct source base;
    const struct sources *sources;
    struct kp_aggregate *aggregate;
    int maps[MAPS];
    uint32_t cpu_count, ring_size;
    const volatile struct ring_event *events;
    volatile struct ring_cpu *cpus;
    struct ring_buffer *triggers;
    KP_VEC(struct ring_trigger) early; /* those whose modules may not be known yet */
    uint64_t since;                    /* when the programs last began to write */
    uint64_t lost;
    bool is_begun;
};

static struct kp_ring_event decode(const volatile struct ring_event *stored, uint32_t cpu)
{
    uint32_t what = stored->what;

    return (struct kp_ring_event){.time = stored->time,
                                  .key = stored->key,
                                  .code = stored->code,
                                  .cpu = cpu,
                                  .tid = stored->tid,
                                  .other = what >> RING_OTHER_SHIFT,
                                  .type = what % (1 << RING_DETAIL_SHIFT),
                                  .detail = (what % (1 << RING_OTHER_SHIFT)) >> RING_DETAIL_SHIFT};
}

static const volatile struct ring_event *event_at(const struct bpf_stalls *source, uint32_t cpu,
                                                  uint64_t number)
{
    return &source->events[(size_t)cpu * source->ring_size + number % source->ring_size];
}

static uint64_t oldest_number(const struct bpf_stalls *source, uint32_t cpu)
{
    uint64_t head = __atomic_load_n(&source->cpus[cpu].head, __ATOMIC_ACQUIRE);

    return head - KP_MIN(head, source->ring_size);
}

/* Events that are being written still have the time of those that they replace, or none. */
static uint64_t find_written(const struct bpf_stalls *source, uint32_t cpu)
{
    uint64_t head = source->cpus[cpu].head, written = head - KP_MIN(head, EVENTS_IN_WRITING + 0U);
    uint64_t stale = head < source->ring_size ? 0 : event_at(source, cpu, head)->time;

    while (written < head && event_at(source, cpu, written)->time > stale)
        written++;
    return written;
}

/* The CPU goes on writing meanwhile, so what it may have overwritten is dropped afterwards. */
static void read_ring(const struct bpf_stalls *source, uint32_t cpu, uint64_t from,
                      kp_ring_events *events)
{
    uint64_t end = find_written(source, cpu), first = end, oldest = oldest_number(source, cpu);
    uint64_t whole_from = source->since;
    size_t known = events->count;

    while (first > oldest && event_at(source, cpu, first - 1)->time + DISORDER >= from)
        first--;
    for (uint64_t number = first; number < end; number++)
        kp_vec_push(events, decode(event_at(source, cpu, number), cpu));
    oldest = oldest_number(source, cpu);
    if (oldest && oldest >= first) {
        kp_vec_erase(events, known, (size_t)(KP_MIN(oldest, end) - first));
        whole_from = events->count > known ? KP_MAX(whole_from, events->at[known].time)
                                           : kp_host_now(source->sources->host);
    }
    if (whole_from > from)
        kp_vec_push(events,
                    (struct kp_ring_event){
                        .time = from, .key = whole_from - from, .cpu = cpu, .type = KP_GAP});
}

/* A CPU that is stopped still has not told of it. One that is long silent has gone offline. */
static void add_overdue_timer(const struct bpf_stalls *source, uint32_t cpu, uint64_t from,
                              kp_ring_events *events)
{
    uint64_t due = source->cpus[cpu].due, now = kp_host_now(source->sources->host);

    if (due > source->since && due + KP_SECOND > from && due + KP_MILLISECOND < now &&
        now < due + KP_SECOND)
        kp_vec_push(events, (struct kp_ring_event){
                                .time = now, .key = now - due, .cpu = cpu, .type = KP_LATE});
}

static void read_rings(void *context, uint64_t from, kp_ring_events *events)
{
    const struct bpf_stalls *source = context;

    for (uint32_t cpu = 0; cpu < source->cpu_count; cpu++) {
        if (!source->cpus[cpu].head)
            continue;
        add_overdue_timer(source, cpu, from, events);
        read_ring(source, cpu, from, events);
    }
}

static struct kp_device device_from(const struct kp_device *sent)
{
    struct kp_device device = {0};

    memcpy(device.name, sent->name, strnlen(sent->name, KP_DEVICE_NAME_SIZE - 1));
    return device;
}

static struct kp_device name_device(void *context, const struct kp_ring_event *event)
{
    const struct bpf_stalls *source = context;
    const struct ring_class class = {.owner = event->code,
                                     .device = event->key,
                                     .trigger = KP_TRIGGER_HANDLER,
                                     .operation = event->detail};
    struct ring_usual usual = {0};

    bpf_map_lookup_elem(source->maps[USUALS], &class, &usual);
    return device_from(&usual.device);
}

/* NULL if its trigger has none. */
static const struct kp_detail *operation_of(const struct ring_class *class)
{
    enum kp_stack_kind kind =
        class->trigger == KP_TRIGGER_HANDLER ? KP_STACK_HANDLERS : KP_STACK_REQUESTS;

    if (class->trigger > KP_TRIGGER_HANDLER || class->operation >= kp_kinds[kind].detail_count)
        return NULL;
    return kp_detail_of(kind, class->operation);
}

static void give_trigger(const struct bpf_stalls *source, const struct ring_trigger *sent)
{
    const struct kp_detail *operation = operation_of(&sent->class);

    if (operation && operation->has_no_usual && !source->cpus[0].limit)
        return;
    kp_stalls_add(
        source->aggregate,
        &(struct kp_stall_record){
            .trigger = (enum kp_trigger)sent->class.trigger,
            .origin = {.time = sent->end, .cpu = sent->cpu, .tgid = sent->tgid, .tid = sent->tid},
            .chain = {.kernel = (const uint64_t *)sent->frames,
                      .kernel_depth = KP_MIN(sent->depth, RING_STACK_DEPTH + 0U)},
            .start = sent->start,
            .key = sent->key,
            .owner = sent->class.owner,
            .usual = sent->usual,
            .limit = sent->limit,
            .device = device_from(&sent->device),
            .operation = operation ? operation->name : ""});
}

static int hold_trigger(void *context, void *bytes, size_t size)
{
    struct bpf_stalls *source = context;

    if (size >= sizeof(struct ring_trigger))
        kp_vec_push(&source->early, *(const struct ring_trigger *)bytes);
    return 0;
}

static void count_lost(struct bpf_stalls *source)
{
    uint64_t lost = 0;

    for (uint32_t cpu = 0; cpu < source->cpu_count; cpu++)
        lost += source->cpus[cpu].lost;
    kp_recorder_count(source->sources->recorder, kp_loss_counter(KP_STACK_STALLS, 0),
                      lost - source->lost);
    source->lost = lost;
}

static uint64_t catch_up(struct source *base, uint64_t until)
{
    struct bpf_stalls *source = (struct bpf_stalls *)base;
    size_t left = 0;

    ring_buffer__consume(source->triggers);
    KP_EACH(trigger, &source->early) {
        if (trigger->end <= until)
            give_trigger(source, trigger);
        else
            source->early.at[left++] = *trigger;
    }
    source->early.count = left;
    return left ? until : kp_stalls_due(source->aggregate);
}

static void prepare_flush(struct source *base)
{
    count_lost((struct bpf_stalls *)base);
}

static void enable(struct source *base, bool enabled)
{
    struct bpf_stalls *source = (struct bpf_stalls *)base;

    if (!source->is_begun || enabled == (source->cpus[0].mask != 0))
        return;
    if (enabled)
        source->since = kp_host_now(source->sources->host);
    for (uint32_t cpu = 0; cpu < source->cpu_count; cpu++)
        source->cpus[cpu].mask = enabled ? source->ring_size - 1 : 0;
}

static size_t events_size(const struct bpf_stalls *source)
{
    return (size_t)source->cpu_count * source->ring_size * sizeof(struct ring_event);
}

static void destroy(struct source *base)
{
    struct bpf_stalls *source = (struct bpf_stalls *)base;

    ring_buffer__free(source->triggers);
    if (source->events)
        munmap((void *)source->events, events_size(source));
    if (source->cpus)
        munmap((void *)source->cpus, source->cpu_count * sizeof(struct ring_cpu));
    for (enum ring_map map = 0; map < MAPS; map++)
        kp_close(&source->maps[map]);
    free(source->early.at);
    free(source);
}

static uint32_t choose_ring_size(uint32_t cpus)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t room =
        KP_MIN(memory / SHARE_OF_MEMORY / sizeof(struct ring_event), EVENTS_IN_ALL + 0U);
    uint32_t size = MOST_EVENTS_OF_A_CPU;

    while (size > FEWEST_EVENTS_OF_A_CPU && (uint64_t)size * cpus > room)
        size /= 2;
    return size;
}

static void *make_array(struct bpf_stalls *source, enum ring_map map, uint32_t size, uint32_t count)
{
    LIBBPF_OPTS(bpf_map_create_opts, mappable, .map_flags = BPF_F_MMAPABLE);

    source->maps[map] = bpf_map_create(BPF_MAP_TYPE_ARRAY, map_names[map], sizeof(uint32_t), size,
                                       count, &mappable);
    void *memory =
        mmap(NULL, (size_t)size * count, PROT_READ | PROT_WRITE, MAP_SHARED, source->maps[map], 0);

    return memory == MAP_FAILED ? NULL : memory;
}

static bool make_maps(struct bpf_stalls *source)
{
    source->events = make_array(source, EVENTS, sizeof(struct ring_event),
                                source->cpu_count * source->ring_size);
    source->cpus = make_array(source, CPUS, sizeof(struct ring_cpu), source->cpu_count);
    source->maps[USUALS] =
        bpf_map_create(BPF_MAP_TYPE_LRU_HASH, map_names[USUALS], sizeof(struct ring_class),
                       sizeof(struct ring_usual), CLASSES + 128 * source->cpu_count, NULL);
    source->maps[TRIGGERS] =
        bpf_map_create(BPF_MAP_TYPE_RINGBUF, map_names[TRIGGERS], 0, 0, TRIGGER_BYTES, NULL);
    if (!source->events || !source->cpus || source->maps[USUALS] < 0 || source->maps[TRIGGERS] < 0)
        return false;
    source->triggers = ring_buffer__new(source->maps[TRIGGERS], hold_trigger, source, NULL);
    return source->triggers && kp_succeeded(poller_watch(source->sources->poller,
                                                         source->maps[TRIGGERS], EPOLLET, NULL));
}

static struct bpf_stalls *create(const struct source_request *request)
{
    struct bpf_stalls *source = KP_NEW(struct bpf_stalls);
    uint32_t cpus = (uint32_t)KP_MAX(libbpf_num_possible_cpus(), 1);

    *source = (struct bpf_stalls){
        .base = {.caught_up = catch_up,
                 .enable = enable,
                 .sync = prepare_flush,
                 .destroy = destroy},
        .sources = request->sources,
        .aggregate = kp_recorder_aggregate(request->sources->recorder, KP_STACK_STALLS),
        .cpu_count = cpus,
        .ring_size = choose_ring_size(cpus)};
    if (!make_maps(source)) {
        destroy(&source->base);
        return NULL;
    }
    for (uint32_t cpu = 0; cpu < cpus; cpu++) {
        source->cpus[cpu].first = cpu * source->ring_size;
        source->cpus[cpu].limit = request->options->stall;
    }
    sources_add(request->sources, &source->base);
    return source;
}

static struct bpf_stalls *find_source(const struct sources *sources)
{
    KP_EACH(source, &sources->list)
        if ((*source)->destroy == destroy)
            return (struct bpf_stalls *)*source;
    return NULL;
}

bool bpf_stalls_share(const struct source_request *request, struct bpf_object *object)
{
    struct bpf_stalls *source = find_source(request->sources);

    if (!source && !request->follows_process &&
        kp_recording_options_ask_for(request->options, KP_STACK_STALLS))
        source = create(request);
    for (enum ring_map map = 0; source && map < MAPS; map++)
        if (bpf_map__reuse_fd(bpf_object__find_map_by_name(object, map_names[map]),
                              source->maps[map]) != 0)
            return false;
    return source;
}

void bpf_stalls_begin(const struct source_request *request)
{
    struct bpf_stalls *source = find_source(request->sources);

    if (!source)
        return;
    struct kp_run *run = kp_recorder_run(request->sources->recorder);

    source->is_begun = true;
    kp_stalls_begin(source->aggregate,
                    (struct kp_ring_reader){.read = read_rings,
                                            .name_device = name_device,
                                            .context = source,
                                            .limit = request->options->stall,
                                            .is_virtual = run->recorded & KP_RUN_VIRTUAL});
    run->recorded |= KP_RECORDED_STALLS;
}
