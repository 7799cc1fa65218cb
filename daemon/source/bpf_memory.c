#include "daemon/source/bpf_memory.h"

#include <bpf/bpf.h>

#include <sys/mman.h>
#include <unistd.h>

/* The skeletons need their types. */
#include "daemon/source/memory.h"
#include "daemon/source/traced_source.h"

#include "daemon/source/memory.skel.h"
#include "kernel/allocators.h"
#include "kernel/bpf.h"
#include "kernel/features.h"
#include "kernel/kernel_types.h"
#include "kernel/roles.h"
#include "record/allocations.h"

/* RCU and work items free what a module has left to them within milliseconds. */
#define GRACE KP_SECOND
/* However fast marks come, and while frees are awaited. */
#define SHORTEST_ROUND (20 * KP_MILLISECOND)
/* For the usual ring of 8 MiB: a table of 40 MiB, for 1.4 million allocations, and all lots. */
#define TABLE_IN_RINGS 5
#define RING_BYTES_FOR_A_LOT 128

/* Reads the counts. It follows the traced source that owns the programs and reads their ring. */
struct counter {
    struct source base;
    const struct sources *sources;
    struct kp_aggregate *aggregate;
    struct memory_bpf *bpf;
    struct memory_lot *lots; /* the kernel's own */
    size_t lot_count;
    uint64_t counted_at, epoch_began;
    uint64_t missed[TRACED_LOSSES], stood_in[TRACED_LOSSES]; /* as far as they are counted */
};

static void take_record(const struct traced_source *source, const void *bytes)
{
    struct kp_aggregate *aggregate = source->aggregate;
    const struct memory_record *sent = bytes;
    struct kp_lot_record record = {.origin = traced_origin_decode(&sent->origin),
                                   .chain = traced_stack_decode(&sent->stack),
                                   .lot = sent->lot};

    if (sent->origin.type == MEMORY_FREER) {
        kp_allocations_add_freer(aggregate, &record);
        return;
    }
    record.is_mapping = sent->family == MEMORY_MAPPING;
    record.has_one_caller = sent->family < MEMORY_FIRST_HOT;
    kp_allocations_open(aggregate, &record);
}

/* Counting. */

/* The frees come first, so that they never exceed the allocations. */
static struct kp_lot_counts read_counts(const volatile struct memory_lot *lot)
{
    struct kp_lot_counts counts = {.freed = {.count = lot->freed, .bytes = lot->freed_bytes}};

    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    counts.allocated = (struct kp_lot_sum){.count = lot->allocated, .bytes = lot->allocated_bytes};
    counts.bounced = (struct kp_lot_sum){.count = lot->bounced, .bytes = lot->bounced_bytes};
    counts.dma_mask = lot->dma_mask;
    return counts;
}

/* A program may still be counting in a lot of the last epoch. */
static bool is_out_of_reach(const struct memory_shared *shared, const struct memory_lot *lot)
{
    return shared->epoch - lot->epoch > 1 && lot->home_in != shared->generation;
}

static void recycle(struct memory_lot *lot)
{
    *lot = (struct memory_lot){.line = lot->line};
    __atomic_store_n(&lot->line, 0, __ATOMIC_RELEASE);
}

static void count_lots(struct counter *counter, uint64_t now)
{
    struct memory_shared *shared = &counter->bpf->bss->memory;

    for (size_t i = kp_allocations_lots(counter->aggregate); i--;) {
        uint32_t number = kp_allocations_lot_at(counter->aggregate, i);
        struct memory_lot *lot = &counter->lots[number];
        struct kp_lot_counts counts = read_counts(lot);

        if (kp_allocations_count(counter->aggregate, number, &counts, now) &&
            is_out_of_reach(shared, lot)) {
            kp_allocations_close(counter->aggregate, number);
            recycle(lot);
        }
    }
    shared->lots_are_scarce = kp_allocations_lots(counter->aggregate) > counter->lot_count / 4 * 3;
    counter->counted_at = now;
}

static void settle(struct counter *counter, uint64_t now)
{
    LIBBPF_OPTS(bpf_test_run_opts, options);

    bpf_prog_test_run_opts(bpf_program__fd(counter->bpf->progs.settle), &options);
    count_lots(counter, now);
}

static void begin_epoch(struct counter *counter, uint64_t now)
{
    counter->bpf->bss->memory.epoch++;
    counter->epoch_began = now;
    count_lots(counter, now);
}

/* Each slice gets lots of its own. The timeline has yet to move to `now`. */
static bool is_new_slice(const struct counter *counter, uint64_t now)
{
    const struct kp_timeline *timeline = counter->aggregate->collector->timeline;

    return now >= timeline->next || timeline->open.start > counter->epoch_began ||
           now >= counter->epoch_began + KP_SECOND;
}

static uint64_t count_if_due(struct source *base, uint64_t now)
{
    struct counter *counter = (struct counter *)base;
    uint64_t verdict = kp_allocations_next_verdict(counter->aggregate);
    bool is_due = is_new_slice(counter, now);

    if (now >= verdict)
        settle(counter, now);
    if (is_due && now >= counter->epoch_began + SHORTEST_ROUND)
        begin_epoch(counter, now);
    else if (is_due)
        return counter->epoch_began + SHORTEST_ROUND;
    if (verdict == KP_FOREVER)
        return KP_FOREVER;
    if (now >= counter->counted_at + 5 * SHORTEST_ROUND)
        count_lots(counter, now);
    return KP_MIN(verdict, counter->counted_at + 5 * SHORTEST_ROUND);
}

/* See memory_probes.bpf.h. */
static void count_misses(struct counter *counter)
{
    struct kp_recorder *recorder = counter->sources->recorder;
    uint64_t missed[TRACED_LOSSES] = {0}, early[TRACED_LOSSES];
    struct bpf_program *program;

    memcpy(early, counter->bpf->bss->memory.stood_in, sizeof early);
    bpf_object__for_each_program(program, counter->bpf->obj)
    {
        if (bpf_program__autoload(program) && kp_starts_with(bpf_program__name(program), "take_"))
            missed[TRACED_LOST_RECORDS] += kp_bpf_times_skipped(program);
        if (bpf_program__autoload(program) && kp_starts_with(bpf_program__name(program), "free_"))
            missed[TRACED_LOST_FREES] += kp_bpf_times_skipped(program);
    }
    for (enum traced_loss i = 0; i < TRACED_LOSSES; i++) {
        uint64_t lost = missed[i] - counter->missed[i];
        uint64_t covered =
            KP_MIN(lost, counter->bpf->bss->memory.stood_in[i] - counter->stood_in[i]);

        /* Those that were there before the misses were read have no miss to come. */
        counter->stood_in[i] = KP_MAX(counter->stood_in[i] + covered, early[i]);
        lost -= covered;
        kp_recorder_count(recorder, i == TRACED_LOST_FREES ? KP_LOST_FREES : KP_LOST_ALLOCATIONS,
                          lost);
        kp_recorder_count(recorder, KP_SKIPPED_PROBES, lost);
        counter->missed[i] = missed[i];
    }
}

static void prepare_flush(struct source *base)
{
    struct counter *counter = (struct counter *)base;

    count_lots(counter, kp_recorder_state(counter->sources->recorder).now);
    count_misses(counter);
}

static void destroy(struct source *base)
{
    struct counter *counter = (struct counter *)base;

    munmap(counter->lots, counter->lot_count * sizeof *counter->lots);
    free(counter);
}

/* Setting up. */

static enum traced_loss counted_elsewhere(const char *program __attribute__((unused)))
{
    return TRACED_LOSSES;
}

static void choose_programs(struct memory_bpf *bpf)
{
    bool maps_phys = kp_bpf_find_tracepoint("dma_map_phys") >= 0;
    bool unmaps = maps_phys || kp_bpf_find_tracepoint("dma_unmap_page") >= 0;
    struct bpf_program *program;

    bpf->rodata->memory_setup.has_cast =
        kp_kernel_types_find("bpf_rdonly_cast", BTF_KIND_FUNC) >= 0;
    bpf_object__for_each_program(program, bpf->obj)
    {
        const char *section = bpf_program__section_name(program);

        if ((maps_phys && kp_equal(section, "fexit/dma_map_page_attrs")) ||
            (unmaps && kp_equal(section, "fentry/dma_unmap_page_attrs")))
            bpf_program__set_autoload(program, false);
    }
#ifndef __aarch64__
    bpf_program__set_autoload(bpf->progs.kprobe_free_bulk, false);
    bpf_program__set_autoload(bpf->progs.kprobe_free_rcu, false);
#endif
}

static void note_refusal(struct sources *sources, const struct memory_bpf *bpf)
{
    const char *frees = ", and what is freed in bulk or by kfree_rcu() seems live";

    if (bpf->links.kprobe_free_bulk && bpf->links.kprobe_free_rcu)
        frees = "";
    sources_add_note(sources, KP_RUN_NOTE(KP_NOTE_SOME_ALLOCATORS_MISSING, frees));
}

static size_t role_bytes(const struct memory_bpf *bpf)
{
    return (size_t)(bpf->rodata->setup.text_size / MEMORY_ROLE_STEP / 8 + 1) * 8;
}

static void size_maps(struct memory_bpf *bpf, uint32_t ring_size)
{
    uint32_t slots = (uint32_t)(ring_size / sizeof(struct memory_slot)) / 8 * 8 * TABLE_IN_RINGS;
    uint32_t lots = KP_MIN(ring_size / RING_BYTES_FOR_A_LOT, MEMORY_MOST_LOTS);

    bpf->rodata->memory_setup = (struct memory_setup){
        .slots = slots, .lot_mask = lots - 1, .cpus = (__u32)libbpf_num_possible_cpus()};
#ifdef __x86_64__
    bpf->rodata->memory_setup.is_x86 = true;
#endif
    bpf->bss->memory.generation = 1;
    bpf_map__set_max_entries(bpf->maps.live, slots);
    bpf_map__set_max_entries(bpf->maps.lots, lots);
    bpf_map__set_max_entries(bpf->maps.roles, (__u32)(role_bytes(bpf) / 8));
}

static uint8_t roles_in_search(const char *function)
{
    static const uint8_t of_allocators[] = {[KP_IN_SLAB] = MEMORY_IN_SLAB,
                                            [KP_IN_VMALLOC] = MEMORY_IN_VMALLOC,
                                            [KP_IN_WRAPPER] = MEMORY_IN_WRAPPER,
                                            [KP_FOR_THE_KERNEL] = MEMORY_ENDS_SEARCH};
    uint8_t result = of_allocators[kp_allocator_role(function)];
    kp_roles roles = kp_roles_of(function);

    if (roles & (KP_ROLE_HARDIRQ | KP_ROLE_SOFTIRQ | KP_ROLE_TRAP | KP_ROLE_KTHREAD))
        result |= MEMORY_ENDS_SEARCH;
    if (roles & KP_ROLE_PLUMBING)
        result |= MEMORY_IN_PLUMBING;
    if (roles & KP_ROLE_TRACER)
        result |= MEMORY_IN_TRACER;
    if (roles & KP_ROLE_RETURN_HOOK)
        result |= MEMORY_RETURN_HOOK;
    return result;
}

static struct kp_error *map_array(const struct bpf_map *map, size_t size, void **result)
{
    *result = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    if (*result == MAP_FAILED)
        return kp_error_os(errno, "cannot map the BPF array %s", bpf_map__name(map));
    return NULL;
}

/* A step that two functions share is the later one's, which may make its first call there. */
static struct kp_error *fill_roles(const struct memory_bpf *bpf, const struct kp_symtab *kernel)
{
    size_t size = role_bytes(bpf);
    void *steps;

    KP_TRY(map_array(bpf->maps.roles, size, &steps));
    KP_EACH(symbol, &kernel->symbols) {
        size_t first = (size_t)symbol->offset / MEMORY_ROLE_STEP;
        size_t end =
            (size_t)(symbol->offset + symbol->size + MEMORY_ROLE_STEP - 1) / MEMORY_ROLE_STEP;

        if (end <= size)
            memset((uint8_t *)steps + first,
                   roles_in_search(kp_symtab_string(kernel, symbol->name)), end - first);
    }
    munmap(steps, size);
    return NULL;
}

static struct kp_error *add_sources(struct sources *sources, struct traced_source **traced,
                                    struct memory_bpf *bpf)
{
    size_t count = bpf_map__max_entries(bpf->maps.lots);
    void *lots;

    KP_TRY(map_array(bpf->maps.lots, count * sizeof(struct memory_lot), &lots));
    struct counter *counter = KP_NEW(struct counter);

    *counter = (struct counter){
        .base = {.caught_up = count_if_due, .sync = prepare_flush, .destroy = destroy},
        .sources = sources,
        .aggregate = (*traced)->aggregate,
        .bpf = bpf,
        .lots = lots,
        .lot_count = count};
    kp_allocations_set_grace(counter->aggregate, GRACE);
    kp_recorder_run(sources->recorder)->recorded |= KP_RECORDED_MAPPINGS;
    sources_add(sources, &KP_TAKE(*traced)->base);
    sources_add(sources, &counter->base);
    return NULL;
}

struct kp_error *bpf_memory_add(const struct source_request *request)
{
    static const struct traced_records records = {
        .kind = KP_STACK_ALLOCATIONS,
        .take = take_record,
        .lost_details = {[TRACED_LOST_RECORDS] = KP_ALLOCATED, [TRACED_LOST_FREES] = KP_FREED},
        .loss_of = counted_elsewhere};

    if (!kp_kernel_has(KP_FEATURE_MERGED_KMEM_EVENTS))
        return kp_error_new("the kernel's kmem tracepoints are older than those of Linux 6.1");
    struct memory_bpf *bpf = memory_bpf__open(); /* it needs the kernel's own ids of types */

    if (!bpf)
        return traced_open_error();
    KP_AUTO(traced_source) source = traced_source_create(request, &records, TRACED_SKELETON(bpf));

    size_maps(bpf, source->ring_size);
    choose_programs(bpf);
    KP_TRY(traced_source_load(source));
    KP_TRY(fill_roles(bpf, request->kernel));
    KP_TRY(traced_source_attach(source));
    if (source->probes_refused)
        note_refusal(request->sources, bpf);
    return add_sources(request->sources, &source, bpf);
}
