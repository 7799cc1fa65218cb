#include "record/stall_cut.h"

/* What is kept of the time before a snapshot or a WARN, and sought for the start of a timeout. */
#define SNAPSHOT_LENGTH KP_SECOND
#define LONGEST_TIMEOUT (600 * KP_SECOND)

/* A number in the rings, and what stands for it in the stretch. */
struct alias {
    uint64_t key;
    uint32_t position;
};

KP_DEFINE_MAP_BY(alias_map, struct alias, key)

struct cut {
    const struct kp_stall_material *material;
    struct kp_stretch *stretch;
    struct alias_map names; /* by thread: the latest switch that tells its name */
    struct alias_map tasks, keys, devices;
};

struct kp_short_stack kp_short_stack_from(const struct kp_frame *frames, size_t depth)
{
    struct kp_short_stack stack = {0};

    for (size_t i = 0; i < depth && stack.depth < KP_COUNT(stack.frames); i++) {
        const struct kp_image *image = frames[i].region->image;

        if (!image || (image->kind != KP_IMAGE_KERNEL && image->kind != KP_IMAGE_MODULE))
            break;
        stack.frames[stack.depth++] = frames[i];
    }
    return stack;
}

static uint64_t before(uint64_t time, uint64_t length)
{
    return time - KP_MIN(time, length);
}

static bool is_moment(const struct kp_stall *stall)
{
    return stall->record.trigger == KP_TRIGGER_SNAPSHOT ||
           stall->record.trigger == KP_TRIGGER_WARNING;
}

uint64_t kp_stall_needs_from(const struct kp_stall *stall)
{
    const struct kp_stall_record *record = &stall->record;
    uint64_t for_typical = KP_MIN(KP_MAX(50 * record->usual, 20 * KP_MILLISECOND), KP_SECOND);

    if (record->start)
        return before(record->start, for_typical);
    return before(record->origin.time, is_moment(stall) ? SNAPSHOT_LENGTH : LONGEST_TIMEOUT);
}

static size_t count_up_to(const kp_ring_events *events, uint64_t time)
{
    return kp_vec_count_up_to(events, time, time);
}

/* The first event of the request that has this key just before position `end`, or NULL. */
static const struct kp_ring_event *find_request(const kp_ring_events *events, size_t end,
                                                uint64_t key)
{
    const struct kp_ring_event *first = NULL;

    while (end--) {
        const struct kp_ring_event *event = &events->at[end];

        if (event->type < KP_SUBMIT || event->type > KP_COMPLETE || event->key != key)
            continue;
        if (event->type == KP_COMPLETE)
            break;
        first = event;
        if (event->type == KP_SUBMIT)
            break;
    }
    return first;
}

/* One that was requeued has been handed back before, and a worker may have issued it again. */
static const struct kp_ring_event *find_first_try(const kp_ring_events *events, size_t end,
                                                  const struct kp_stall_record *record)
{
    for (size_t i = count_up_to(events, record->start - 1); record->start && i < end; i++)
        if (events->at[i].type == KP_ISSUE && events->at[i].key == record->key)
            return &events->at[i];
    return find_request(events, end, record->key);
}

static const struct kp_ring_event *find_beginning(const struct kp_stall *stall,
                                                  const kp_ring_events *events)
{
    size_t end = count_up_to(events, stall->record.origin.time - 1);

    if (stall->record.trigger != KP_TRIGGER_HUNG_TASK)
        return stall->record.key ? find_first_try(events, end, &stall->record) : NULL;
    while (end--)
        if (events->at[end].type == KP_SWITCH && events->at[end].tid == stall->tid)
            return &events->at[end];
    return NULL;
}

/* The last second, or as much of it as a stretch holds and all the rings have. */
static uint64_t start_of_snapshot(const kp_ring_events *events, uint64_t end)
{
    size_t count = count_up_to(events, end);
    uint64_t start = before(end, SNAPSHOT_LENGTH);

    if (count > KP_MOST_STRETCH_EVENTS / 2)
        start = KP_MAX(start, events->at[count - KP_MOST_STRETCH_EVENTS / 2].time);
    KP_EACH(event, events)
        if (event->type == KP_GAP && event->time + event->key < end)
            start = KP_MAX(start, event->time + event->key);
    return start;
}

void kp_stall_complete(struct kp_stall *stall, const kp_ring_events *events)
{
    struct kp_stall_record *record = &stall->record;
    const struct kp_ring_event *first =
        stall->tid && record->start ? NULL : find_beginning(stall, events);

    if (first && !stall->tid)
        stall->tid = first->tid;
    if (first && !record->start)
        record->start = first->time;
    if (!record->start)
        record->start = start_of_snapshot(events, record->origin.time);
    record->start = KP_MIN(record->start, record->origin.time);
}

static void learn_names(struct cut *cut, uint64_t until)
{
    const kp_ring_events *events = cut->material->events;

    for (uint32_t i = 0; i < events->count; i++) {
        const struct kp_ring_event *event = &events->at[i];
        const struct alias name = {.key = event->tid, .position = i};

        if (event->type != KP_SWITCH)
            continue;
        struct alias *known = alias_map_get(&cut->names, &name);

        if (event->time <= until)
            known->position = i;
    }
}

/* A task that has ended is known only by its switches. */
static struct kp_task describe_task(const struct cut *cut, uint32_t tid)
{
    const struct alias *name = alias_map_lookup(&cut->names, &(struct alias){.key = tid});
    struct kp_task task = {.tgid = tid, .tid = tid};

    KP_EACH(thread, &cut->material->code->tasks.threads)
        if (thread->task.tid == tid)
            task = thread->task;
    if (name && cut->material->events->at[name->position].comm[0]) {
        const char *comm = cut->material->events->at[name->position].comm;

        memset(task.comm, 0, sizeof task.comm);
        memcpy(task.comm, comm, strnlen(comm, sizeof task.comm - 1));
    }
    if (!tid)
        kp_copy_string(task.comm, sizeof task.comm, "swapper");
    return task;
}

static uint32_t task_of(struct cut *cut, uint32_t tid)
{
    struct alias *known =
        alias_map_get(&cut->tasks, &(struct alias){.key = tid, .position = KP_NONE});

    if (known->position == KP_NONE) {
        struct kp_task task = describe_task(cut, tid);

        known->position = kp_block_add_task(cut->stretch->tables, &task);
    }
    return known->position;
}

/* They count from 1, so that no address is stored. */
static uint64_t number_of(struct cut *cut, uint64_t key)
{
    return key ? alias_map_add(&cut->keys, &(struct alias){.key = key}) + 1 : 0;
}

static uint32_t device_of(struct cut *cut, const struct kp_ring_event *event)
{
    const struct kp_ring_reader *reader = cut->material->reader;
    struct alias *known =
        alias_map_get(&cut->devices, &(struct alias){.key = event->key, .position = KP_NONE});

    if (known->position == KP_NONE) {
        struct kp_device device = reader->name_device(reader->context, event);

        known->position = kp_block_add_device(cut->stretch->tables, *device.name ? &device : NULL);
    }
    return known->position;
}

static uint32_t node_of(struct cut *cut, const struct kp_ring_event *event)
{
    struct kp_frame frame;

    if (event->type == KP_SWITCH || !event->code ||
        !kp_kernel_map_resolve(&cut->material->code->kernel, event->code, event->time, &frame))
        return KP_NONE;
    return kp_stretch_add_stack(cut->stretch, &frame, 1);
}

static uint64_t value_of(struct cut *cut, const struct kp_ring_event *event)
{
    switch (event->type) {
    case KP_ENTER:
    case KP_LEAVE:
        if (event->detail <= KP_HANDLER_NAPI)
            return device_of(cut, event);
        return event->detail == KP_HANDLER_WORK ? number_of(cut, event->key) : 0;
    case KP_QUEUE:
    case KP_SUBMIT:
    case KP_ISSUE:
    case KP_COMPLETE:
        return number_of(cut, event->key);
    case KP_DELAY:
    case KP_LATE:
    case KP_GAP:
        return event->key;
    default:
        return 0;
    }
}

static void add_event(struct cut *cut, const struct kp_ring_event *event)
{
    struct kp_stretch_event added = {.time = event->time,
                                     .value = value_of(cut, event),
                                     .cpu = event->cpu,
                                     .task = task_of(cut, event->tid),
                                     .node = node_of(cut, event),
                                     .type = event->type,
                                     .detail = event->detail};

    if (kp_happening_has_other(event->type))
        added.other = task_of(cut, event->other);
    kp_vec_push(&cut->stretch->events, added);
}

/* A gap or a late timer may reach into the window from outside. */
static void add_overlaps(struct cut *cut, struct kp_slice window)
{
    KP_EACH(event, cut->material->events) {
        struct kp_ring_event part = *event;

        if (event->type == KP_GAP && event->time < window.start &&
            event->time + event->key > window.start) {
            part.key -= window.start - event->time;
            part.time = window.start;
            add_event(cut, &part);
        } else if (event->type == KP_LATE && event->time > window.end &&
                   before(event->time, event->key) < window.end) {
            add_event(cut, &part);
        }
    }
}

static void leave_out(struct cut *cut, size_t from, size_t until)
{
    const struct kp_ring_event *events = cut->material->events->at;
    struct alias_map cpus KP_CLEANUP(alias_map_release) = {0};

    for (size_t i = from; i < until; i++)
        alias_map_add(&cpus, &(struct alias){.key = events[i].cpu});
    KP_EACH(cpu, &cpus)
        add_event(cut, &(struct kp_ring_event){.time = events[from].time,
                                               .key = events[until].time - events[from].time,
                                               .cpu = (uint32_t)cpu->key,
                                               .type = KP_GAP});
}

static void add_wait(struct cut *cut, const struct kp_recent_wait *wait)
{
    struct kp_stretch *stretch = cut->stretch;
    uint32_t task = task_of(cut, wait->tid);

    kp_vec_push(&stretch->events,
                (struct kp_stretch_event){
                    .time = wait->end,
                    .value = wait->end - wait->began,
                    .cpu = wait->cpu,
                    .task = task,
                    .node = kp_stretch_add_stack(stretch, wait->stack.frames, wait->stack.depth),
                    .type = KP_WAITED,
                    .detail = (uint8_t)wait->reason});
    if (wait->waker.depth)
        kp_vec_push(&stretch->events,
                    (struct kp_stretch_event){.time = wait->woken_at,
                                              .cpu = wait->cpu,
                                              .task = task,
                                              .other = task,
                                              .node = kp_stretch_add_stack(
                                                  stretch, wait->waker.frames, wait->waker.depth),
                                              .type = KP_WAKER,
                                              .detail = (uint8_t)wait->waker_context});
}

/* Of too many events, the first and the last say most. */
static void add_window(struct cut *cut, struct kp_slice window)
{
    const struct kp_stall_material *material = cut->material;
    size_t first = count_up_to(material->events, before(window.start, 1)),
           end = count_up_to(material->events, window.end);

    add_overlaps(cut, window);
    for (size_t i = first; i < end; i++) {
        if (i == first + KP_MOST_STRETCH_EVENTS / 4 && end - first > KP_MOST_STRETCH_EVENTS) {
            leave_out(cut, i, end - 3 * KP_MOST_STRETCH_EVENTS / 4);
            i = end - 3 * KP_MOST_STRETCH_EVENTS / 4;
        }
        add_event(cut, &material->events->at[i]);
    }
    for (size_t i = 0; i < material->wait_count; i++)
        if (material->waits[i].end >= window.start && material->waits[i].end <= window.end &&
            material->waits[i].end - material->waits[i].began >= (window.end - window.start) / 1000)
            add_wait(cut, &material->waits[i]);
}

/* Up to where the task that it was for runs again. */
static uint64_t find_end(const kp_ring_events *events, struct kp_subject subject, uint32_t tid)
{
    uint64_t end = kp_subject_end(&subject), least = end + kp_stretch_margin(subject.elapsed);

    for (size_t i = count_up_to(events, end); tid && i < events->count; i++) {
        const struct kp_ring_event *event = &events->at[i];

        if (event->time > end + KP_STALL_TAIL || (event->type == KP_SWITCH && event->tid == tid))
            break;
        if (event->type == KP_SWITCH && event->other == tid)
            return KP_MAX(event->time, least);
    }
    return least;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return KP_MAX(a, b) - KP_MIN(a, b);
}

/* One whose task was long in running again has met something unusual, such as a slow handler. */
static bool is_soon_over(const kp_ring_events *events, struct kp_subject request, uint32_t tid)
{
    return find_end(events, request, tid) - kp_subject_end(&request) <=
           KP_MAX(request.elapsed, KP_MILLISECOND);
}

/* Of the last requests that the same driver ended before `until`, the nearest to the usual. */
static void add_typical(struct cut *cut, const struct kp_stall *stall, uint64_t until)
{
    const kp_ring_events *events = cut->material->events;
    uint64_t usual = stall->record.usual;
    struct kp_subject best = {0};
    uint32_t tid = 0;

    for (size_t i = count_up_to(events, until), tries = 0; i-- && tries < 50;) {
        const struct kp_ring_event *last = &events->at[i];

        if (last->type != KP_COMPLETE || last->code != stall->record.owner)
            continue;
        const struct kp_ring_event *first = find_request(events, i, last->key);

        tries++;
        if (!first)
            continue;
        struct kp_subject other = {first->time, last->time - first->time, last->key};

        if (distance(other.elapsed, usual) < distance(best.elapsed, usual) &&
            is_soon_over(events, other, first->tid)) {
            best = other;
            tid = first->tid;
        }
    }
    if (distance(best.elapsed, usual) > usual / 4)
        return;
    add_window(cut, (struct kp_slice){best.start, KP_MIN(find_end(events, best, tid), until)});
    best.request = number_of(cut, best.request);
    cut->stretch->typical = best;
}

static int compare_events(const void *left, const void *right, void *events)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const struct kp_stretch_event *at = events;

    return at[a].time != at[b].time ? KP_COMPARE(at[a].time, at[b].time) : KP_COMPARE(a, b);
}

/* Events of one time keep their order. */
static void sort_by_wall_clock(struct kp_stretch *stretch, uint64_t offset)
{
    KP_AUTO_VEC KP_VEC(uint32_t) order = {0};
    KP_AUTO_FREE struct kp_stretch_event *unsorted = stretch->events.at;

    for (uint32_t i = 0; i < stretch->events.count; i++)
        kp_vec_push(&order, i);
    kp_vec_sort_with(&order, compare_events, unsorted);
    stretch->events = (__typeof__(stretch->events)){0};
    KP_EACH(position, &order) {
        kp_vec_push(&stretch->events, unsorted[*position]);
        kp_vec_last(&stretch->events)->time += offset;
    }
    stretch->slow.start += offset;
    stretch->typical.start += offset;
}

static void describe(struct cut *cut, const struct kp_stall *stall)
{
    const struct kp_stall_record *record = &stall->record;
    struct kp_stretch *stretch = cut->stretch;

    kp_block_add_image(stretch->tables, kp_kinds[KP_STACK_STALLS].file);
    task_of(cut, 0);
    stretch->trigger = record->trigger;
    stretch->slow = (struct kp_subject){.start = record->start, .elapsed = kp_stall_elapsed(stall)};
    stretch->slow.request = number_of(cut, record->key);
    stretch->usual = record->usual;
    stretch->device = record->device;
    memcpy(stretch->operation, stall->operation, sizeof stretch->operation);
    stretch->task = stall->tid ? task_of(cut, stall->tid) : KP_NONE;
    stretch->cpu = record->origin.cpu;
    stretch->context = stall->context;
    stretch->owner = kp_stretch_add_stack(stretch, &stall->owner, stall->owner.region != NULL);
    stretch->stack = kp_stretch_add_stack(stretch, stall->stack.frames, stall->stack.depth);
}

struct kp_stretch *kp_stall_cut(const struct kp_stall *stall,
                                const struct kp_stall_material *material)
{
    struct cut cut = {.material = material, .stretch = kp_stretch_create()};
    uint64_t from = before(stall->record.start, kp_stretch_margin(kp_stall_elapsed(stall)));

    learn_names(&cut, stall->record.origin.time);
    describe(&cut, stall);
    if (stall->record.usual && stall->record.trigger != KP_TRIGGER_HANDLER && stall->record.key)
        add_typical(&cut, stall, before(from, 1));
    add_window(&cut,
               (struct kp_slice){from, find_end(material->events, cut.stretch->slow, stall->tid)});
    sort_by_wall_clock(cut.stretch, material->wall_offset);
    alias_map_release(&cut.names);
    alias_map_release(&cut.tasks);
    alias_map_release(&cut.keys);
    alias_map_release(&cut.devices);
    return cut.stretch;
}
