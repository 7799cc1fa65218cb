#include "record/stalls.h"

#include "record/stall_cut.h"
#include "record/standstill.h"
#include "record/usual.h"

#define SETTLING (KP_STALL_TAIL + 5 * KP_MILLISECOND)
#define BETWEEN_READS (250 * KP_MILLISECOND) /* of the rings, which takes milliseconds */
#define SHORTEST_RECENT_WAIT 100000
enum {
    RECENT_WAITS = 1024,
    MOST_PENDING = 4096,
    MOST_PLACES = 4096,
    KEPT_OF_A_CLASS = 8, /* in a batch */
    KEPT_OF_A_BATCH = 32,
    MOST_STEPS_OF_A_WAIT = 64
};

/* Where tasks wait in a driver. */
struct place {
    uint64_t region, offset;
    struct kp_usual time;
};

KP_DEFINE_MAP_BY(place_map, struct place, region, offset)

struct stalls {
    struct kp_aggregate base;
    struct kp_ring_reader reader;
    KP_VEC(struct kp_stall) pending;
    uint64_t due, read_at;
    uint64_t unload; /* the time of one that frames here must not outlast, or 0 */
    struct place_map places;
    KP_VEC(struct kp_recent_wait) waits; /* a ring */
    size_t waits_seen;
    /* Of the batch's files, in their order. */
    KP_VEC(struct kp_stall_rank) ranks;
    KP_VEC(struct kp_slice) times;
};

void kp_stalls_begin(struct kp_aggregate *stalls, struct kp_ring_reader reader)
{
    ((struct stalls *)stalls)->reader = reader;
}

uint64_t kp_stalls_due(const struct kp_aggregate *aggregate)
{
    const struct stalls *stalls = (const struct stalls *)aggregate;

    return stalls->pending.count ? stalls->due : KP_FOREVER;
}

/* A request that ends just after its timeout is one stall, and the end tells more. */
static bool ends_timeout(struct stalls *stalls, const struct kp_stall *stall)
{
    if (stall->record.trigger != KP_TRIGGER_REQUEST)
        return false;
    KP_EACH(earlier, &stalls->pending) {
        enum kp_trigger trigger = earlier->record.trigger;

        if ((trigger != KP_TRIGGER_BLOCK_TIMEOUT && trigger != KP_TRIGGER_TRANSMIT_TIMEOUT) ||
            earlier->record.key != stall->record.key ||
            earlier->record.origin.time < stall->record.start)
            continue;
        *earlier = *stall;
        earlier->record.trigger = trigger;
        earlier->record.limit = 0;
        return true;
    }
    return false;
}

static void enqueue(struct stalls *stalls, const struct kp_stall *stall)
{
    if (ends_timeout(stalls, stall))
        return;
    if (stalls->pending.count == MOST_PENDING) {
        kp_collector_book(stalls->base.collector, KP_STACK_STALLS, KP_LOST_SAMPLES, 1);
        return;
    }
    if (!stalls->pending.count)
        stalls->due = KP_MAX(stall->record.origin.time + SETTLING, stalls->read_at + BETWEEN_READS);
    kp_vec_push(&stalls->pending, *stall);
}

static void resolve_stack(struct kp_stall *stall, struct kp_code_map *code)
{
    const struct kp_origin *origin = &stall->record.origin;
    struct kp_stack stack;

    kp_stack_resolve(&stack, code, origin, &stall->record.chain, 0);
    kp_stack_drop_interrupted(&stack, code);
    kp_stack_drop_tracer(&stack, code);
    stall->stack = kp_short_stack_from(stack.frames, stack.depth);
    stall->context = stack.context;
}

void kp_stalls_add(struct kp_aggregate *aggregate, const struct kp_stall_record *record)
{
    struct stalls *stalls = (struct stalls *)aggregate;
    struct kp_code_map *code = aggregate->collector->code;
    struct kp_stall stall = {.record = *record};

    if (!stalls->reader.read)
        return;
    if (record->chain.kernel_depth)
        resolve_stack(&stall, code);
    if (!record->owner ||
        !kp_kernel_map_resolve(&code->kernel, record->owner, record->origin.time, &stall.owner))
        stall.owner.region = NULL;
    if (!record->key)
        stall.tid = record->origin.tid;
    kp_copy_string(stall.operation, sizeof stall.operation, kp_text_or(record->operation, ""));
    stall.record.chain = (struct kp_call_chain){0};
    stall.record.operation = NULL;
    enqueue(stalls, &stall);
}

bool kp_stalls_snapshot(struct kp_aggregate *stalls, uint64_t time, const char *label)
{
    kp_stalls_add(stalls, &(struct kp_stall_record){.trigger = KP_TRIGGER_SNAPSHOT,
                                                    .origin.time = time,
                                                    .operation = label});
    return ((struct stalls *)stalls)->reader.read;
}

static const struct kp_frame *innermost_in_module(const struct kp_short_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (kp_frame_is_in_module(&stack->frames[i]))
            return &stack->frames[i];
    return NULL;
}

/* A wait that a signal can end may be for something that need never come, such as input. */
static void review_wait(struct stalls *stalls, const struct kp_wait_record *record,
                        const struct kp_recent_wait *wait, enum kp_context context)
{
    const struct kp_frame *frame = innermost_in_module(&wait->stack);
    const struct kp_detail *reason = kp_detail_of(KP_STACK_WAITS, wait->reason);

    if (!frame || reason->is_idle || (record->state != KP_TASK_UNINTERRUPTIBLE && !reason->is_lock))
        return;
    if (stalls->places.count == MOST_PLACES)
        place_map_remove(&stalls->places, (uint32_t)(wait->end % MOST_PLACES));
    struct kp_usual *usual =
        &place_map_get(&stalls->places,
                       &(struct place){.region = frame->region->hash, .offset = frame->offset})
             ->time;
    struct kp_stall stall = {.record = {.trigger = KP_TRIGGER_WAIT,
                                        .origin = record->origin,
                                        .start = wait->began,
                                        .usual = kp_usual_median(usual),
                                        .limit = stalls->reader.limit},
                             .tid = wait->tid,
                             .context = context,
                             .owner = *frame,
                             .stack = wait->stack};

    if (!stall.record.limit)
        stall.record.limit = kp_usual_limit(usual, KP_SHORTEST_STALL);
    kp_copy_string(stall.operation, sizeof stall.operation, reason->name);
    if (stall.record.limit && kp_stall_elapsed(&stall) >= stall.record.limit)
        enqueue(stalls, &stall);
    /* A short wait that was kept by chance stands for many. */
    for (uint64_t i = 0; i < KP_MIN(KP_MAX(record->count, 1U), MOST_STEPS_OF_A_WAIT + 0U); i++)
        kp_usual_add(usual, kp_stall_elapsed(&stall));
}

void kp_stalls_see_wait(struct kp_aggregate *aggregate, const struct kp_wait_record *record,
                        const struct kp_sample *sample, enum kp_context waker_context)
{
    struct stalls *stalls = (struct stalls *)aggregate;

    if (!stalls->reader.read || !record->woken_at || record->state == KP_TASK_PREEMPTED)
        return;
    const struct kp_recent_wait wait = {
        .began = record->began,
        .woken_at = record->woken_at,
        .end = record->origin.time,
        .cpu = record->origin.cpu,
        .tid = record->origin.tid,
        .reason = sample->detail,
        /* A waker's stack comes without its task, and so looks like the idle one's. */
        .waker_context = waker_context == KP_CONTEXT_IDLE ? KP_CONTEXT_PROCESS : waker_context,
        .stack = kp_short_stack_from(sample->frames, sample->depth),
        .waker = kp_short_stack_from(sample->waker, sample->waker_depth)};

    review_wait(stalls, record, &wait, sample->context);
    if (wait.end - wait.began < SHORTEST_RECENT_WAIT)
        return;
    if (stalls->waits.count < RECENT_WAITS)
        kp_vec_add(&stalls->waits);
    stalls->waits.at[stalls->waits_seen++ % RECENT_WAITS] = wait;
}

static struct kp_stall_rank rank_of(const struct kp_stall *stall, uint64_t wall_offset)
{
    const struct kp_stall_record *record = &stall->record;
    uint64_t class = kp_hash_string(record->trigger, record->device.name);
    struct kp_stall_rank rank = {.time = record->origin.time + wall_offset,
                                 .rank = kp_stall_elapsed(stall)};

    if (stall->owner.region)
        class = kp_hash_mix(kp_hash_mix(class, stall->owner.region->hash), stall->owner.offset);
    /* These are all as long as each other, so the latest stay. */
    if (record->trigger == KP_TRIGGER_SNAPSHOT || record->trigger == KP_TRIGGER_WARNING)
        rank.rank = rank.time;
    else
        class = kp_hash_string(class, stall->operation);
    rank.class = (uint32_t) class;
    return rank;
}

static void give_up(struct stalls *stalls, size_t position)
{
    kp_stall_files *files = &stalls->base.collector->batch->stalls;

    kp_buf_release(&files->at[position].body);
    kp_vec_erase(files, position, 1);
    kp_vec_erase(&stalls->ranks, position, 1);
    kp_vec_erase(&stalls->times, position, 1);
}

/* One fault holds up all the requests in a queue, and the longest of them tells the story. */
static bool make_room(struct stalls *stalls, struct kp_stall_rank rank, struct kp_slice time)
{
    size_t alike = 0, least = 0;

    for (size_t i = 0; i < stalls->ranks.count; i++) {
        const struct kp_stall_rank *kept = &stalls->ranks.at[i];

        if (kept->class != rank.class)
            continue;
        if (!alike++ || kept->rank < stalls->ranks.at[least].rank)
            least = i;
        if (rank.rank != rank.time && time.start < stalls->times.at[i].end &&
            time.end > stalls->times.at[i].start) {
            alike = KEPT_OF_A_CLASS;
            least = i;
            break;
        }
    }
    if (alike < KEPT_OF_A_CLASS && stalls->ranks.count < KEPT_OF_A_BATCH)
        return true;
    if (alike < KEPT_OF_A_CLASS)
        least = kp_stall_least_missed(stalls->ranks.at, stalls->ranks.count);
    if (alike && stalls->ranks.at[least].rank >= rank.rank)
        return false;
    give_up(stalls, least);
    return true;
}

/* Rows that count nothing, so that the session keeps the builds that the stretch is named by. */
static void mention_images(struct kp_batch *batch, struct kp_sample sample,
                           const struct kp_block *tables)
{
    sample.count = sample.weight = sample.longest = 0;
    sample.detail = KP_STALL_MENTION;
    sample.depth = 1;
    KP_EACH(stored, &tables->regions) {
        const struct kp_region region =
            kp_region_make(&tables->images.at[stored->image], stored->section);

        sample.frames = &(struct kp_frame){.region = &region};
        kp_batch_add_sample(batch, &sample);
    }
}

static void keep(struct stalls *stalls, const struct kp_stall *stall,
                 const struct kp_stall_material *material, const struct kp_sample *sample)
{
    struct kp_batch *batch = stalls->base.collector->batch;
    struct kp_stall_rank rank = rank_of(stall, material->wall_offset);
    struct kp_slice time = {.start = stall->record.start, .end = stall->record.origin.time};

    if (!make_room(stalls, rank, time))
        return;
    KP_AUTO(kp_stretch) stretch = kp_stall_cut(stall, material);
    struct kp_stall_file *file = kp_vec_add(&batch->stalls);

    file->rank = rank;
    kp_stretch_encode(stretch, &file->body);
    kp_vec_push(&stalls->ranks, rank);
    kp_vec_push(&stalls->times, time);
    mention_images(batch, *sample, stretch->tables);
}

/* With --stall, all that takes so long is kept. */
static bool is_hosts_doing(const struct stalls *stalls, const struct kp_stall *stall,
                           const kp_standstills *standstills)
{
    const struct kp_stall_record *record = &stall->record;
    uint64_t elapsed = kp_stall_elapsed(stall),
             still = kp_standstills_within(standstills,
                                           (struct kp_slice){record->start, record->origin.time});

    if (!record->limit || stalls->reader.limit)
        return false;
    return elapsed - still < record->limit;
}

static struct kp_task task_of(const struct kp_code_map *code, uint32_t tid)
{
    KP_EACH(thread, &code->tasks.threads)
        if (tid && thread->task.tid == tid)
            return thread->task;
    return (struct kp_task){.tgid = tid, .tid = tid};
}

static void take(struct stalls *stalls, struct kp_stall *stall,
                 const struct kp_stall_material *material, const kp_standstills *standstills)
{
    static const struct kp_event_info event = {
        .name = "stalls", .unit = KP_UNIT_TIME, .flags = KP_EVENT_KERNEL};
    struct kp_collector *collector = stalls->base.collector;
    const struct kp_frame nowhere = {.region = &collector->code->unknown_kernel};
    const struct kp_task task = task_of(collector->code, stall->tid);
    const struct kp_origin origin = {stall->record.origin.time, stall->record.origin.cpu, task.tgid,
                                     task.tid};
    struct kp_sample sample = {.frames = stall->stack.depth ? stall->stack.frames : &nowhere,
                               .depth = KP_MAX(stall->stack.depth, 1U),
                               .task = &task,
                               .event = &event,
                               .cpu = origin.cpu,
                               .context = stall->context,
                               .count = 1,
                               .weight = kp_stall_elapsed(stall),
                               .longest = kp_stall_elapsed(stall),
                               .kind = KP_STACK_STALLS,
                               .detail = stall->record.trigger,
                               .device = *stall->record.device.name ? &stall->record.device : NULL};

    if (stall->owner.region) {
        sample.frames = &stall->owner;
        sample.depth = 1;
    }
    if (!kp_collector_receive(collector, KP_STACK_STALLS, &origin, 1, &sample.slice))
        return;
    if (is_hosts_doing(stalls, stall, standstills)) {
        sample.detail = KP_STALL_OF_HOST;
        kp_collector_store(collector, &sample);
    } else if (stall->record.trigger == KP_TRIGGER_SNAPSHOT) {
        kp_batch_add_sample(collector->batch, &sample); /* whatever --image says */
        keep(stalls, stall, material, &sample);
    } else if (kp_collector_store(collector, &sample).block) {
        keep(stalls, stall, material, &sample);
    }
}

static int compare_events(const void *left, const void *right)
{
    const struct kp_ring_event *a = left, *b = right;

    if (a->time != b->time)
        return KP_COMPARE(a->time, b->time);
    return a->cpu != b->cpu ? KP_COMPARE(a->cpu, b->cpu) : KP_COMPARE(a->order, b->order);
}

static int longest_first(const void *left, const void *right)
{
    const struct kp_stall *a = left, *b = right;

    if (kp_stall_elapsed(a) != kp_stall_elapsed(b))
        return KP_COMPARE(kp_stall_elapsed(b), kp_stall_elapsed(a));
    return KP_COMPARE(a->record.origin.time, b->record.origin.time);
}

static void take_all(struct stalls *stalls, struct kp_stall *ready, size_t count)
{
    struct kp_collector *collector = stalls->base.collector;
    KP_AUTO_VEC kp_ring_events events = {0};
    KP_AUTO_VEC kp_standstills standstills = {0};
    const struct kp_stall_material material = {.code = collector->code,
                                               .reader = &stalls->reader,
                                               .events = &events,
                                               .waits = stalls->waits.at,
                                               .wait_count = stalls->waits.count,
                                               .wall_offset = collector->timeline->offset};
    uint64_t from = KP_FOREVER;

    for (size_t i = 0; i < count; i++)
        from = KP_MIN(from, kp_stall_needs_from(&ready[i]));
    stalls->reader.read(stalls->reader.context, from, &events);
    for (uint32_t i = 0; i < events.count; i++)
        events.at[i].order = i;
    kp_vec_sort(&events, compare_events);
    if (stalls->reader.is_virtual)
        kp_standstills_find(&standstills, &events);
    for (size_t i = 0; i < count; i++)
        kp_stall_complete(&ready[i], &events);
    qsort(ready, count, sizeof *ready, longest_first);
    for (size_t i = 0; i < count; i++)
        take(stalls, &ready[i], &material, &standstills);
}

/* Those that have ended by `until`. */
static void take_pending(struct stalls *stalls, uint64_t until)
{
    KP_AUTO_VEC KP_VEC(struct kp_stall) ready = {0};
    size_t left = 0;

    KP_EACH(stall, &stalls->pending) {
        if (stall->record.origin.time <= until)
            kp_vec_push(&ready, *stall);
        else
            stalls->pending.at[left++] = *stall;
    }
    stalls->pending.count = left;
    if (ready.count) {
        take_all(stalls, ready.at, ready.count);
        stalls->read_at = stalls->base.collector->timeline->now;
    }
    stalls->due = stalls->read_at + BETWEEN_READS;
}

static void catch_up(struct stalls *stalls, uint64_t now)
{
    if (stalls->unload && stalls->unload <= now) {
        take_pending(stalls, now);
        stalls->waits.count = stalls->waits_seen = 0;
        stalls->unload = 0;
    } else if (now >= kp_stalls_due(&stalls->base)) {
        take_pending(stalls, now - KP_STALL_TAIL);
    }
}

static void tell(struct kp_aggregate *aggregate, const struct kp_occasion *occasion)
{
    struct stalls *stalls = (struct stalls *)aggregate;

    if (occasion->what == KP_ON_UNLOAD) {
        stalls->unload = KP_MAX(stalls->unload, occasion->time);
    } else if (occasion->what == KP_ON_CAUGHT_UP) {
        catch_up(stalls, occasion->time);
    } else if (occasion->what == KP_ON_BATCH_END) {
        take_pending(stalls, aggregate->collector->timeline->now);
        stalls->ranks.count = stalls->times.count = 0;
    }
}

static void release(struct kp_aggregate *aggregate)
{
    struct stalls *stalls = (struct stalls *)aggregate;

    free(stalls->pending.at);
    free(stalls->waits.at);
    free(stalls->ranks.at);
    free(stalls->times.at);
    place_map_release(&stalls->places);
}

const struct kp_aggregate_type kp_stalls_type = {
    .size = sizeof(struct stalls), .tell = tell, .release = release};
