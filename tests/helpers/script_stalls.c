#include "helpers/script_stalls.h"

#include "record/stalls.h"
#include "record/usual.h"

static const char *word(const struct kp_strings *words, size_t index)
{
    return index < words->count && !kp_equal(words->at[index], "-") ? words->at[index] : "";
}

static uint64_t number(const struct kp_strings *words, size_t index)
{
    return strtoull(word(words, index), NULL, 10);
}

static uint8_t detail_named(enum kp_stack_kind kind, const char *name)
{
    for (uint8_t i = 0; i < kp_kinds[kind].detail_count; i++)
        if (kp_equal(kp_detail_of(kind, i)->name, name))
            return i;
    return 0;
}

static void read_rings(void *context, uint64_t from, kp_ring_events *events)
{
    KP_EACH(event, &((struct script_rings *)context)->events)
        if (event->time >= from || event->type == KP_GAP)
            kp_vec_push(events, *event);
}

static struct kp_device name_device(void *context, const struct kp_ring_event *event)
{
    struct kp_device device = {0};

    kp_copy_string(device.name, sizeof device.name,
                   ((struct script_rings *)context)->devices.list.at[event->key]);
    return device;
}

static struct kp_aggregate *stalls_of(const struct stage *stage)
{
    return kp_recorder_aggregate(stage->recorder, KP_STACK_STALLS);
}

static void begin(struct script_rings *rings, struct stage *stage, const struct kp_strings *words)
{
    rings->limit = number(words, 2) * 1000;
    kp_recorder_run(stage->recorder)->recorded |= KP_RECORDED_STALLS;
    kp_stalls_begin(stalls_of(stage),
                    (struct kp_ring_reader){.read = read_rings,
                                            .name_device = name_device,
                                            .context = rings,
                                            .limit = rings->limit,
                                            .is_virtual = kp_equal(word(words, 1), "virtual")});
}

static void trigger(struct script_rings *rings, struct stage *stage, const struct kp_strings *words)
{
    KP_AUTO_VEC KP_VEC(uint64_t) stack = {0};
    struct kp_stall_record record = {.trigger = detail_named(KP_STACK_STALLS, word(words, 1)),
                                     .origin = stage_origin(stage),
                                     .usual = number(words, 3) * 1000,
                                     .key = number(words, 4),
                                     .owner = rings->address_of(rings->context, word(words, 5)),
                                     .operation = word(words, 7)};

    for (size_t i = 8; i < words->count; i++)
        kp_vec_push(&stack, rings->address_of(rings->context, words->at[i]));
    record.chain = (struct kp_call_chain){.kernel = stack.at, .kernel_depth = stack.count};
    record.start = number(words, 2) ? stage->now - number(words, 2) * 1000 : 0;
    if (record.trigger <= KP_TRIGGER_HANDLER)
        record.limit = rings->limit ? rings->limit : KP_SHORTEST_STALL;
    kp_copy_string(record.device.name, sizeof record.device.name, word(words, 6));
    kp_stalls_add(stalls_of(stage), &record);
}

static void overwrite(struct script_rings *rings, const struct stage *stage)
{
    size_t kept = 0;

    KP_EACH(event, &rings->events)
        if (event->cpu != stage->cpu)
            rings->events.at[kept++] = *event;
    rings->events.count = kept;
    kp_vec_push(&rings->events,
                (struct kp_ring_event){.key = stage->now, .cpu = stage->cpu, .type = KP_GAP});
}

static void switch_to(struct stage *stage, struct kp_ring_event *event,
                      const struct kp_strings *words)
{
    static const char *const states[] = {"preempted", "interruptible", "uninterruptible", "idle"};
    int state = kp_find_word(states, KP_COUNT(states), word(words, 1));

    event->detail = (uint8_t)KP_MAX(state, 0);
    event->other = stage->tid = (uint32_t)number(words, 2);
    kp_recorder_task(stage->recorder,
                     &(struct kp_task_record){KP_TASK_RENAMED, stage->now, stage->tid, stage->tid,
                                              .comm = word(words, 3)});
}

static void note(struct script_rings *rings, struct stage *stage, enum kp_happening type,
                 const struct kp_strings *words)
{
    struct kp_ring_event event = {
        .time = stage->now, .cpu = stage->cpu, .tid = stage->tid, .type = (uint8_t)type};

    if (type == KP_SWITCH) {
        switch_to(stage, &event, words);
    } else if (type == KP_WAKE) {
        event.other = (uint32_t)number(words, 1);
    } else if (type == KP_QUEUE) {
        event.key = event.code = rings->address_of(rings->context, word(words, 1));
    } else {
        event.key = number(words, 1) * (type == KP_DELAY || type == KP_LATE ? 1000 : 1);
        event.code = rings->address_of(rings->context, word(words, 2));
    }
    if (type == KP_ENTER || type == KP_LEAVE) {
        event.detail = detail_named(KP_STACK_HANDLERS, word(words, 1));
        event.key = event.detail == KP_HANDLER_WORK ? event.code
                                                    : kp_names_add(&rings->devices, word(words, 3));
    }
    kp_vec_push(&rings->events, event);
}

bool script_rings_play(struct script_rings *rings, struct stage *stage,
                       const struct kp_strings *words)
{
    static const char *const happenings[KP_HAPPENINGS] = {
        [KP_SWITCH] = "switch",     [KP_WAKE] = "wake",   [KP_ENTER] = "enter",
        [KP_LEAVE] = "leave",       [KP_QUEUE] = "queue", [KP_ISSUE] = "issue",
        [KP_COMPLETE] = "complete", [KP_DELAY] = "delay", [KP_LATE] = "late"};
    const char *verb = word(words, 0);
    int type = kp_find_word(happenings, KP_HAPPENINGS, verb);

    if (type >= 0)
        note(rings, stage, (enum kp_happening)type, words);
    else if (kp_equal(verb, "rings"))
        begin(rings, stage, words);
    else if (kp_equal(verb, "pass"))
        stage_wait(stage, number(words, 1) * 1000);
    else if (kp_equal(verb, "overwrite"))
        overwrite(rings, stage);
    else if (kp_equal(verb, "stall"))
        trigger(rings, stage, words);
    else if (kp_equal(verb, "snapshot"))
        kp_stalls_snapshot(stalls_of(stage), stage->now, word(words, 1));
    else
        return false;
    return true;
}

void script_rings_release(struct script_rings *rings)
{
    kp_vec_release(&rings->events);
    kp_names_release(&rings->devices);
}
