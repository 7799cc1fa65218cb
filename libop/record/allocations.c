#include "record/allocations.h"

#include <assert.h>

#include "base/map.h"

struct kp_allocation_site;

struct kp_live_allocation {
    uint64_t address, bytes, time;
    uint64_t module; /* the handle of the innermost one on its stack; 0 once that has gone */
    struct kp_slice slice;
    struct kp_allocation_site *site;
};

struct kp_module_unload {
    uint64_t module, time;
};

struct kp_known_site {
    uint64_t hash; /* stands for the site */
    struct kp_allocation_site *site;
};

KP_DEFINE_MAP_TYPE(kp_live_allocations, struct kp_live_allocation)
KP_DEFINE_MAP_TYPE(kp_allocation_sites, struct kp_known_site)

struct kp_allocations {
    struct kp_aggregate base;
    struct kp_live_allocations table; /* by address */
    /* The distinct stacks and tasks of those, which outlast the code map's modules. */
    struct kp_allocation_sites sites;
    uint64_t batch_start; /* those made since may have a slice that was still open */
    KP_VEC(struct kp_module_unload) unloads; /* told, but ahead of the allocations' own records */
};

struct owned_region {
    struct kp_image image;
    struct kp_region region;
};

/* A stack with its task, CPU and context. It owns all that its frames point to. */
struct kp_allocation_site {
    uint64_t hash;
    uint32_t references;
    struct kp_task task;
    struct kp_sample sample;
    KP_VEC(struct owned_region *) regions;
    struct kp_frame frames[];
};

static uint64_t site_hash(const struct kp_known_site *site)
{
    return site->hash;
}

static bool site_same(const struct kp_known_site *a, const struct kp_known_site *b)
{
    return a->hash == b->hash;
}

static uint64_t allocation_hash(const struct kp_live_allocation *allocation)
{
    return kp_hash_mix(1, allocation->address);
}

static bool allocation_same(const struct kp_live_allocation *a, const struct kp_live_allocation *b)
{
    return a->address == b->address;
}

KP_DEFINE_MAP_FUNCTIONS(kp_allocation_sites, struct kp_known_site, site_hash, site_same)
KP_DEFINE_MAP_FUNCTIONS(kp_live_allocations, struct kp_live_allocation, allocation_hash,
                        allocation_same)

static uint64_t hash_site(const struct kp_sample *sample)
{
    uint64_t hash = kp_hash_bytes(kp_hash_pair(sample->cpu, sample->context), sample->task,
                                  sizeof *sample->task);

    for (size_t i = 0; i < sample->depth; i++)
        hash = kp_hash_mix(kp_hash_mix(hash, sample->frames[i].region->hash),
                           sample->frames[i].offset);
    return hash;
}

static const struct kp_region *own_region(struct kp_allocation_site *site,
                                          const struct kp_region *region)
{
    KP_EACH(owned, &site->regions)
        if ((*owned)->region.hash == region->hash)
            return &(*owned)->region;
    struct owned_region *owned = KP_NEW(struct owned_region);

    owned->image = kp_image_copy(region->image);
    owned->region = (struct kp_region){
        .image = &owned->image, .section = kp_strdup(region->section), .hash = region->hash};
    kp_vec_push(&site->regions, owned);
    return &owned->region;
}

static struct kp_allocation_site *site_get(struct kp_allocations *allocations,
                                           const struct kp_sample *sample)
{
    struct kp_known_site *known = kp_allocation_sites_get(
        &allocations->sites, &(struct kp_known_site){.hash = hash_site(sample)});

    if (known->site)
        return known->site;
    struct kp_allocation_site *site =
        kp_alloc(1, sizeof *site + sample->depth * sizeof *site->frames);

    *site =
        (struct kp_allocation_site){.hash = known->hash, .task = *sample->task, .sample = *sample};
    site->sample.task = &site->task;
    site->sample.frames = site->frames;
    for (size_t i = 0; i < sample->depth; i++)
        site->frames[i] = (struct kp_frame){.region = own_region(site, sample->frames[i].region),
                                            .offset = sample->frames[i].offset};
    known->site = site;
    return site;
}

static void site_put(struct kp_allocations *allocations, struct kp_allocation_site *site)
{
    assert(site->references);
    if (--site->references)
        return;
    const struct kp_known_site key = {.hash = site->hash};

    kp_allocation_sites_remove(&allocations->sites,
                               kp_allocation_sites_find(&allocations->sites, &key));
    KP_EACH(owned, &site->regions) {
        kp_image_release(&(*owned)->image);
        free((char *)(*owned)->region.section);
        free(*owned);
    }
    free(site->regions.at);
    free(site);
}

static void store(struct kp_allocations *allocations, const struct kp_live_allocation *allocation,
                  enum kp_allocation_state state)
{
    static const struct kp_event_info event = {
        .name = "allocations", .unit = KP_UNIT_EVENTS, .flags = KP_EVENT_KERNEL};
    struct kp_sample sample = allocation->site->sample;

    sample.kind = KP_STACK_ALLOCATIONS;
    sample.event = &event;
    sample.slice = kp_timeline_as_closed(allocations->base.collector->timeline, allocation->slice);
    sample.detail = state;
    sample.count = 1;
    sample.weight = allocation->bytes;
    kp_collector_store(allocations->base.collector, &sample);
}

/* What became of an allocation is a record of its own. */
static void book(struct kp_allocations *allocations, const struct kp_live_allocation *allocation,
                 enum kp_allocation_state state)
{
    kp_collector_book(allocations->base.collector, KP_STACK_ALLOCATIONS, KP_RECEIVED, 1);
    store(allocations, allocation, state);
}

static void remove_allocation(struct kp_allocations *allocations, uint32_t position)
{
    site_put(allocations, allocations->table.at[position].site);
    kp_live_allocations_remove(&allocations->table, position);
}

void kp_allocations_free(struct kp_aggregate *aggregate, uint64_t address)
{
    struct kp_allocations *allocations = (struct kp_allocations *)aggregate;
    uint32_t position = kp_live_allocations_find(&allocations->table,
                                                 &(struct kp_live_allocation){.address = address});

    if (position == KP_NONE)
        return;
    const struct kp_live_allocation *allocation = &allocations->table.at[position];

    book(allocations, allocation, KP_FREED);
    if (!allocation->module)
        book(allocations, allocation, KP_OUTLIVED_FREED);
    remove_allocation(allocations, position);
}

/*
 * Returns the module that made it, or NULL. To a source, the trampoline of a probed allocator
 * looks like a module too.
 */
static const struct kp_module *resolve(struct kp_allocations *allocations, struct kp_stack *stack,
                                       const struct kp_allocation_record *record)
{
    struct kp_code_map *code = allocations->base.collector->code;
    uint64_t time = record->origin.time;

    kp_stack_resolve(stack, code, &record->origin, &record->chain, 0);
    size_t first = kp_stack_first_in_module(stack);

    if (first >= KP_MIN(record->chain.kernel_depth, stack->depth))
        return NULL;
    kp_live_code_restore_tail_call(allocations->base.live, stack, &record->chain, time);
    kp_stack_drop_tracer(stack, code);
    kp_stack_finish(code, stack->frames, stack->depth, time);
    for (size_t i = 0; !kp_frame_is_in_module(&stack->frames[i]); i++)
        if (stack->frames[i].region != &code->kernel.kernel_region)
            return NULL;
    return kp_kernel_map_owner(&code->kernel, record->chain.kernel[first] - 1, time);
}

void kp_allocations_add(struct kp_aggregate *aggregate, const struct kp_allocation_record *record)
{
    struct kp_allocations *allocations = (struct kp_allocations *)aggregate;
    struct kp_collector *collector = allocations->base.collector;
    struct kp_live_allocation allocation = {
        .address = record->address, .bytes = record->bytes, .time = record->origin.time};
    struct kp_stack stack;

    /* An address that is handed out again has been freed, in some way that no probe shows. */
    kp_allocations_free(aggregate, record->address);
    if (allocations->table.count == KP_MOST_LIVE_ALLOCATIONS) {
        collector->batch->run.counters[KP_LOST_ALLOCATIONS]++;
        return;
    }
    if (!kp_collector_receive(collector, KP_STACK_ALLOCATIONS, &record->origin, 1,
                              &allocation.slice))
        return;
    const struct kp_module *module = resolve(allocations, &stack, record);
    struct kp_sample sample = kp_collector_sample_of(&stack, &record->origin);

    if (!module) {
        kp_collector_book(collector, KP_STACK_ALLOCATIONS, KP_DROPPED_FILTERED, 1);
        return;
    }
    allocation.module = module->handle;
    allocation.site = site_get(allocations, &sample);
    allocation.site->references++;
    store(allocations, &allocation, KP_ALLOCATED);
    kp_live_allocations_add(&allocations->table, &allocation);
}

/* Books what the modules that were unloaded by `time` left behind. */
static void book_leftovers(struct kp_allocations *allocations, uint64_t time)
{
    size_t done = 0;

    for (; done < allocations->unloads.count && allocations->unloads.at[done].time <= time;
         done++) {
        struct kp_module_unload unload = allocations->unloads.at[done];
        KP_EACH(allocation, &allocations->table) {
            if (allocation->module == unload.module && allocation->time <= unload.time) {
                allocation->module = 0;
                book(allocations, allocation, KP_OUTLIVED);
            }
        }
    }
    kp_vec_erase(&allocations->unloads, 0, done);
}

static void close_slices(struct kp_allocations *allocations)
{
    KP_EACH(allocation, &allocations->table)
        if (allocation->time >= allocations->batch_start)
            allocation->slice =
                kp_timeline_as_closed(allocations->base.collector->timeline, allocation->slice);
    allocations->batch_start = allocations->base.collector->timeline->now;
}

static void forget_before(struct kp_allocations *allocations, uint64_t time)
{
    for (uint32_t i = (uint32_t)allocations->table.count; i--;)
        if (allocations->table.at[i].time < time)
            remove_allocation(allocations, i);
}

static void tell(struct kp_aggregate *aggregate, const struct kp_occasion *occasion)
{
    struct kp_allocations *allocations = (struct kp_allocations *)aggregate;

    switch (occasion->what) {
    case KP_ON_UNLOAD:
        kp_vec_push(&allocations->unloads,
                    (struct kp_module_unload){.module = occasion->module, .time = occasion->time});
        break;
    case KP_ON_CAUGHT_UP:
        book_leftovers(allocations, occasion->time);
        break;
    case KP_ON_BATCH_END:
        close_slices(allocations);
        break;
    case KP_ON_NEW_SESSION:
        forget_before(allocations, occasion->time);
        break;
    }
}

static void release(struct kp_aggregate *aggregate)
{
    struct kp_allocations *allocations = (struct kp_allocations *)aggregate;

    forget_before(allocations, KP_FOREVER);
    kp_live_allocations_release(&allocations->table);
    kp_allocation_sites_release(&allocations->sites);
    kp_vec_release(&allocations->unloads);
}

const struct kp_aggregate_type kp_allocations_type = {
    .size = sizeof(struct kp_allocations), .tell = tell, .release = release};
