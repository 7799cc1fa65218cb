#include "record/allocations.h"

#include "record/kept_stacks.h"

/* A module whose unloading ends a lot's life, and the position of its innermost frame. */
struct owner {
    uint64_t module;
    size_t frame;
};

/*
 * A library's allocator, such as usb_alloc_urb(), has two owners: its own module, and the one that
 * has called it. The latter is always unloaded first. What lies deeper in a library is its own.
 */
enum {
    MOST_OWNERS = 2
};

struct lot {
    uint32_t number;
    enum kp_stack_kind kind;
    struct kp_kept_stack *stack; /* NULL if its rows are kept out, */
    enum kp_counter drop;        /* for this cause */
    size_t first_frame;          /* of those that its rows have */
    struct kp_slice slice;
    uint64_t opened_at, counted_at;
    struct kp_lot_counts counts;
    struct kp_lot_sum live_at_seal;

    struct owner owners[MOST_OWNERS];
    size_t orphaned_frame; /* that of the owner that has gone */
    uint64_t verdict_at;   /* 0 until then */
    bool has_outlived;
};

struct unload {
    uint64_t module, time;
};

static uint64_t lot_hash(const struct lot *lot)
{
    return kp_hash_mix(1, lot->number);
}

static bool lot_same(const struct lot *a, const struct lot *b)
{
    return a->number == b->number;
}

KP_DEFINE_MAP(lot_map, struct lot, lot_hash, lot_same)

struct kp_allocations {
    struct kp_aggregate base;
    struct lot_map lots;
    struct kp_kept_stacks stacks;
    KP_VEC(struct unload) unloads; /* told, but ahead of the lots' own records */
    uint64_t grace;
    uint64_t verdict_at; /* the earliest that is to come, or 0 */
};

static struct lot *find_lot(struct kp_allocations *allocations, uint32_t number)
{
    return lot_map_lookup(&allocations->lots, &(struct lot){.number = number});
}

static struct kp_lot_sum difference(struct kp_lot_sum a, struct kp_lot_sum b)
{
    return (struct kp_lot_sum){.count = a.count - KP_MIN(a.count, b.count),
                               .bytes = a.bytes - KP_MIN(a.bytes, b.bytes)};
}

static bool is_any(struct kp_lot_sum sum)
{
    return sum.count || sum.bytes;
}

static struct kp_lot_sum live_in(const struct lot *lot)
{
    return difference(lot->counts.allocated, lot->counts.freed);
}

/* Rows. */

static struct kp_sample row_of(const struct kp_allocations *allocations, const struct lot *lot,
                               enum kp_allocation_state state)
{
    static const struct kp_event_info event = {
        .name = "allocations", .unit = KP_UNIT_EVENTS, .flags = KP_EVENT_KERNEL};
    struct kp_sample row = lot->stack->sample;

    row.frames += lot->first_frame;
    row.depth -= lot->first_frame;
    row.kind = lot->kind;
    row.event = &event;
    row.detail = state;
    row.slice = kp_timeline_as_closed(allocations->base.collector->timeline, lot->slice);
    return row;
}

/* That of the time since the lot was last counted, or in a pause the one before. */
static struct kp_slice present_slice(const struct kp_allocations *allocations,
                                     const struct lot *lot)
{
    const struct kp_timeline *timeline = allocations->base.collector->timeline;
    struct kp_slice slice;

    if (kp_timeline_slice_at(timeline, lot->counted_at, &slice))
        return slice;
    return timeline->closed.count ? kp_vec_last(&timeline->closed)->wall : lot->slice;
}

/* What became of an allocation is a record of its own. */
static void book(struct kp_allocations *allocations, const struct lot *lot,
                 enum kp_allocation_state state, struct kp_lot_sum sum)
{
    struct kp_collector *collector = allocations->base.collector;

    if (!is_any(sum) || (!lot->stack && state != KP_ALLOCATED))
        return;
    kp_collector_book(collector, lot->kind, KP_RECEIVED, sum.count);
    if (!lot->stack) {
        kp_collector_book(collector, lot->kind, lot->drop, sum.count);
        return;
    }
    struct kp_sample row = row_of(allocations, lot, state);

    row.count = sum.count;
    row.weight = sum.bytes;
    if (state == KP_ALLOCATED || state == KP_RELEASED || state == KP_BOUNCED)
        row.slice = present_slice(allocations, lot);
    if (state == KP_BOUNCED)
        row.longest = lot->counts.dma_mask;
    kp_collector_store(collector, &row);
}

static void book_frees(struct kp_allocations *allocations, const struct lot *lot,
                       struct kp_lot_sum freed)
{
    book(allocations, lot, KP_FREED, freed);
    book(allocations, lot, KP_RELEASED, freed);
    if (lot->has_outlived)
        book(allocations, lot, KP_OUTLIVED_FREED, freed);
}

bool kp_allocations_count(struct kp_aggregate *aggregate, uint32_t number,
                          const struct kp_lot_counts *counts, uint64_t time)
{
    struct kp_allocations *allocations = (struct kp_allocations *)aggregate;
    struct lot *lot = find_lot(allocations, number);
    const struct kp_lot_counts before = lot->counts;
    bool changed = memcmp(&before, counts, sizeof before) != 0;

    lot->counts = *counts;
    if (changed) {
        book(allocations, lot, KP_ALLOCATED, difference(counts->allocated, before.allocated));
        book(allocations, lot, KP_BOUNCED, difference(counts->bounced, before.bounced));
        book_frees(allocations, lot, difference(counts->freed, before.freed));
    }
    lot->counted_at = KP_MAX(time, lot->opened_at);
    return !changed && !is_any(live_in(lot)) && !is_any(lot->live_at_seal);
}

/* Stacks. */

static size_t first_frame_of(const struct kp_stack *stack, const struct kp_image *image)
{
    size_t at = 0;

    while (at < stack->depth && !(kp_image_same(stack->frames[at].region->image, image) &&
                                  kp_frame_is_in_module(&stack->frames[at])))
        at++;
    return at;
}

/* Owns what built-in drivers allocate. It is never unloaded. */
static const struct kp_module built_in = {.handle = UINT64_MAX};

static const struct kp_module *module_at(struct kp_code_map *code,
                                         const struct kp_lot_record *record, size_t at)
{
    if (at >= record->chain.kernel_depth)
        return NULL;
    uint64_t address = record->chain.kernel[at] - 1;

    if (kp_driver_ranges_hold(&code->kernel.drivers, address - code->kernel.text.start))
        return &built_in;
    const struct kp_module *module =
        kp_kernel_map_owner(&code->kernel, address, record->origin.time);

    return module && module->image.kind == KP_IMAGE_MODULE ? module : NULL;
}

/* What a callback allocates is its own module's, whoever has called it. */
static bool is_callback(struct kp_allocations *allocations, uint64_t return_address, uint64_t time)
{
    const uint8_t *before = kp_live_code_before(allocations->base.live, return_address, time);
    struct kp_frame callee;

    if (!before)
        return false;
    uint64_t target =
        kp_live_code_call_target(allocations->base.live, before, return_address, time);

    return !kp_kernel_map_resolve_module(&allocations->base.live->code->kernel, target, time,
                                         &callee);
}

/* The first may be NULL: to a source, the trampoline of a probed function looks like a module. */
static void find_owners(struct kp_allocations *allocations, const struct kp_lot_record *record,
                        const struct kp_module *owners[MOST_OWNERS])
{
    struct kp_code_map *code = allocations->base.collector->code;
    size_t first = 0;

    while (first < record->chain.kernel_depth && !module_at(code, record, first))
        first++;
    owners[0] = module_at(code, record, first);
    const struct kp_module *caller = module_at(code, record, first + 1);

    if (record->has_one_caller && caller && caller != owners[0] &&
        !is_callback(allocations, record->chain.kernel[first + 1], record->origin.time))
        owners[1] = caller;
}

/* Returns whether only the kernel's own frames lie before a module's. */
static bool resolve(struct kp_allocations *allocations, struct kp_stack *stack,
                    const struct kp_lot_record *record)
{
    struct kp_code_map *code = allocations->base.collector->code;

    kp_stack_resolve(stack, code, &record->origin, &record->chain, 0);
    kp_live_code_restore_tail_call(allocations->base.live, stack, &record->chain,
                                   record->origin.time);
    kp_stack_drop_tracer(stack, code);
    kp_stack_finish(code, stack->frames, stack->depth, record->origin.time);
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->frames[i].region != &code->kernel.kernel_region ||
            kp_frame_is_in_module(&stack->frames[i]))
            return kp_frame_is_in_module(&stack->frames[i]);
    return false;
}

static void keep_stack(struct kp_allocations *allocations, struct lot *lot,
                       const struct kp_lot_record *record)
{
    const struct kp_module *owners[MOST_OWNERS] = {0};
    struct kp_stack stack;

    find_owners(allocations, record, owners);
    if (!owners[0] || !resolve(allocations, &stack, record))
        return;
    struct kp_sample sample = kp_collector_sample_of(&stack, &record->origin);

    lot->stack = kp_kept_stacks_take(&allocations->stacks, &sample);
    for (size_t i = 0; i < MOST_OWNERS && owners[i]; i++)
        lot->owners[i] = (struct owner){
            .module = owners[i]->handle,
            .frame = first_frame_of(&stack, owners[i] == &built_in
                                                ? &allocations->base.collector->code->kernel.kernel
                                                : &owners[i]->image)};
}

void kp_allocations_open(struct kp_aggregate *aggregate, const struct kp_lot_record *record)
{
    struct kp_allocations *allocations = (struct kp_allocations *)aggregate;
    struct kp_collector *collector = aggregate->collector;
    struct lot lot = {.number = record->lot,
                      .kind = record->is_mapping ? KP_STACK_MAPPINGS : KP_STACK_ALLOCATIONS,
                      .drop = KP_DROPPED_FILTERED,
                      .opened_at = record->origin.time,
                      .counted_at = record->origin.time};

    kp_timeline_advance(collector->timeline, lot.opened_at);
    if (!kp_timeline_slice_at(collector->timeline, lot.opened_at, &lot.slice))
        lot.drop = KP_DROPPED_PAUSED;
    else if (kp_collector_takes_task(collector, &record->origin))
        keep_stack(allocations, &lot, record);
    lot_map_add(&allocations->lots, &lot);
}

/* Also under the frame that the lot would move to as a leak: see book_outlived(). */
static void store_freer(struct kp_collector *collector, const struct lot *lot, struct kp_sample row)
{
    size_t inner = lot->owners[MOST_OWNERS - 1].frame;

    kp_collector_store(collector, &row);
    if (!inner || lot->first_frame)
        return;
    row.frames += inner;
    row.depth -= inner;
    kp_collector_store(collector, &row);
}

/* It is told by its frame in the lot's outermost owner that it has one in. */
void kp_allocations_add_freer(struct kp_aggregate *aggregate, const struct kp_lot_record *record)
{
    struct kp_allocations *allocations = (struct kp_allocations *)aggregate;
    const struct lot *lot = find_lot(allocations, record->lot);
    struct kp_stack stack;

    if (!lot || !lot->stack)
        return;
    resolve(allocations, &stack, record);
    kp_stack_drop_interrupted(&stack, aggregate->collector->code);
    for (size_t i = MOST_OWNERS; i--;) {
        const struct kp_frame *own = &lot->stack->frames[lot->owners[i].frame];
        size_t at = first_frame_of(&stack, own->region->image);
        struct kp_sample row = row_of(allocations, lot, KP_RELEASED);

        if (!lot->owners[i].module || at == stack.depth)
            continue;
        row.waker = &stack.frames[at];
        row.waker_depth = 1;
        store_freer(aggregate->collector, lot, row);
        return;
    }
}

void kp_allocations_close(struct kp_aggregate *aggregate, uint32_t number)
{
    struct kp_allocations *allocations = (struct kp_allocations *)aggregate;
    struct lot *lot = find_lot(allocations, number);

    kp_kept_stacks_put(&allocations->stacks, lot->stack);
    lot_map_remove(&allocations->lots, (uint32_t)(lot - allocations->lots.at));
}

/* Verdicts. */

static void orphan_lots(struct kp_allocations *allocations, struct unload unload)
{
    KP_EACH(lot, &allocations->lots) {
        for (size_t i = 0; i < MOST_OWNERS && !lot->verdict_at; i++) {
            if (lot->owners[i].module != unload.module || lot->opened_at > unload.time)
                continue;
            lot->orphaned_frame = lot->owners[i].frame;
            lot->verdict_at = unload.time + allocations->grace;
            allocations->verdict_at = lot->verdict_at;
        }
    }
}

/* What a library has allocated for the module is that module's leak, so it moves to that frame. */
static void book_outlived(struct kp_allocations *allocations, struct lot *lot)
{
    size_t innermost = 0;

    while (!kp_frame_is_in_module(&lot->stack->frames[innermost]))
        innermost++;
    if (lot->orphaned_frame > innermost) {
        book_frees(allocations, lot, live_in(lot));
        lot->first_frame = lot->orphaned_frame;
        book(allocations, lot, KP_INHERITED, live_in(lot));
    }
    book(allocations, lot, KP_OUTLIVED, live_in(lot));
    lot->has_outlived = true;
}

/* A lot that has been counted since its module went, and is empty, need not be waited for. */
static void pass_verdicts(struct kp_allocations *allocations, uint64_t time)
{
    allocations->verdict_at = 0;
    KP_EACH(lot, &allocations->lots) {
        if (!lot->verdict_at || lot->has_outlived)
            continue;
        if (time >= lot->verdict_at ||
            (lot->counted_at + allocations->grace >= lot->verdict_at && !is_any(live_in(lot))))
            book_outlived(allocations, lot);
        else if (!allocations->verdict_at || lot->verdict_at < allocations->verdict_at)
            allocations->verdict_at = lot->verdict_at;
    }
}

static void catch_up(struct kp_allocations *allocations, uint64_t time)
{
    size_t done = 0;

    while (done < allocations->unloads.count && allocations->unloads.at[done].time <= time)
        orphan_lots(allocations, allocations->unloads.at[done++]);
    kp_vec_erase(&allocations->unloads, 0, done);
    if (allocations->verdict_at)
        pass_verdicts(allocations, time);
    allocations->base.collector->awaits_frees = allocations->verdict_at != 0;
}

uint64_t kp_allocations_next_verdict(const struct kp_aggregate *aggregate)
{
    const struct kp_allocations *allocations = (const struct kp_allocations *)aggregate;
    uint64_t next = allocations->verdict_at ? allocations->verdict_at : KP_FOREVER;

    KP_EACH(unload, &allocations->unloads)
        next = KP_MIN(next, unload->time + allocations->grace);
    return next;
}

/* Sessions. */

static void end_batch(struct kp_allocations *allocations)
{
    KP_EACH(lot, &allocations->lots) {
        lot->slice = kp_timeline_as_closed(allocations->base.collector->timeline, lot->slice);
        lot->live_at_seal = lot->has_outlived ? (struct kp_lot_sum){0} : live_in(lot);
    }
}

/*
 * The session that has ended has all up to the last seal. Its leaks stay with it, and what else is
 * live moves to the start of the next.
 */
static void begin_session(struct kp_allocations *allocations)
{
    const struct kp_timeline *timeline = allocations->base.collector->timeline;

    KP_EACH(lot, &allocations->lots) {
        if (lot->has_outlived && !is_any(lot->live_at_seal))
            kp_kept_stacks_put(&allocations->stacks, KP_TAKE(lot->stack));
        if (!timeline->paused && is_any(lot->live_at_seal))
            lot->slice = timeline->open.wall;
        book(allocations, lot, KP_INHERITED, lot->live_at_seal);
    }
}

static void tell(struct kp_aggregate *aggregate, const struct kp_occasion *occasion)
{
    struct kp_allocations *allocations = (struct kp_allocations *)aggregate;

    switch (occasion->what) {
    case KP_ON_UNLOAD:
        kp_vec_push(&allocations->unloads,
                    (struct unload){.module = occasion->module, .time = occasion->time});
        break;
    case KP_ON_CAUGHT_UP:
        catch_up(allocations, occasion->time);
        break;
    case KP_ON_BATCH_END:
        end_batch(allocations);
        break;
    case KP_ON_NEW_SESSION:
        begin_session(allocations);
        break;
    }
}

static void release(struct kp_aggregate *aggregate)
{
    struct kp_allocations *allocations = (struct kp_allocations *)aggregate;

    KP_EACH(lot, &allocations->lots)
        kp_kept_stacks_put(&allocations->stacks, lot->stack);
    lot_map_release(&allocations->lots);
    kp_vec_release(&allocations->unloads);
}

const struct kp_aggregate_type kp_allocations_type = {
    .size = sizeof(struct kp_allocations), .tell = tell, .release = release};

void kp_allocations_set_grace(struct kp_aggregate *aggregate, uint64_t grace)
{
    ((struct kp_allocations *)aggregate)->grace = grace;
}

size_t kp_allocations_lots(const struct kp_aggregate *aggregate)
{
    return ((const struct kp_allocations *)aggregate)->lots.count;
}

uint32_t kp_allocations_lot_at(const struct kp_aggregate *aggregate, size_t position)
{
    return ((const struct kp_allocations *)aggregate)->lots.at[position].number;
}
