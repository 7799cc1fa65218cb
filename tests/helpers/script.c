#include "helpers/script.h"

#include "record/claims.h"
#include "record/spans.h"
#include "record/waits.h"
#include "store/format/older_formats.h"
#include <linux/perf_event.h>
#include <stdio.h>

enum {
    INTO_FUNCTION = 16
};

struct addresses {
    uint64_t at[KP_DEEPEST_STACK + 1]; /* with the marker before a program's part */
    size_t depth;
};

static const char *word(const struct kp_strings *words, size_t index)
{
    return index < words->count ? words->at[index] : "";
}

static uint64_t number(const struct kp_strings *words, size_t index)
{
    return strtoull(word(words, index), NULL, 10);
}

static struct kp_strings words_from(const struct kp_strings *words, size_t first)
{
    return (struct kp_strings){words->at + first, words->count - KP_MIN(first, words->count), 0};
}

static void define(struct script *script, struct kp_strings names, uint64_t address)
{
    KP_EACH(name, &names) {
        uint32_t index = kp_names_add(&script->functions, *name);
        if (index == script->addresses.count)
            kp_vec_add(&script->addresses);
        script->addresses.at[index] = address + INTO_FUNCTION;
        address += STAGE_FUNCTION_SIZE;
    }
}

static struct kp_error *look_up(const struct script *script, struct kp_strings names,
                                struct addresses *stack)
{
    stack->depth = 0;
    stack->at[0] = 0;
    for (size_t i = 0; i < names.count && stack->depth < KP_DEEPEST_STACK; i++) {
        uint32_t index = kp_names_find(&script->functions, names.at[i]);
        if (index == KP_NONE || !script->addresses.at)
            return kp_error_new("no function %s", names.at[i]);
        uint64_t address = script->addresses.at[index];

        /* A program's functions are defined at their first byte, where no call returns to. */
        if (i && address < STAGE_KERNEL && stack->at[stack->depth - 1] >= STAGE_KERNEL)
            stack->at[stack->depth++] = PERF_CONTEXT_USER;
        else if (i && address < STAGE_KERNEL)
            address++;
        stack->at[stack->depth++] = address;
    }
    return NULL;
}

static uint64_t address_of(void *context, const char *function)
{
    const struct script *script = context;
    uint32_t index = kp_names_find(&script->functions, function);

    return index == KP_NONE ? 0 : script->addresses.at[index];
}

static void read_devices(void *context, struct kp_buf *journal, struct kp_slice slice)
{
    const struct script *script = context;

    for (size_t i = 0; i < KP_COUNT(script->devices); i++) {
        struct kp_journal_entry work = script->devices[i];
        work.time = slice.start;
        work.duration = slice.end - slice.start;
        work.values[0] = work.values[0] * work.duration / KP_SECOND;
        work.values[1] = work.values[1] * work.duration / KP_SECOND;
        work.values[2] *= work.values[0];
        if (journal && work.values[0])
            kp_journal_put(journal, &work);
    }
}

bool script_flush(struct script *script)
{
    KP_AUTO(kp_error) error = script->stage.store.writer ? stage_flush(&script->stage) : NULL;

    if (error)
        fprintf(stderr, "replay: %s\n", error->message);
    return !error;
}

static struct kp_error *open_stage(struct script *script, const struct kp_strings *words)
{
    struct kp_strings functions = words_from(words, 1);

    define(script, functions, STAGE_KERNEL);
    script->rings = (struct script_rings){.address_of = address_of, .context = script};
    KP_TRY(script->open(script, &functions));
    kp_recorder_set_devices(script->stage.recorder,
                            (struct kp_device_reader){read_devices, script});
    return NULL;
}

static struct kp_error *add_precise(struct script *script, const struct kp_strings *words)
{
    struct stage *stage = &script->stage;
    struct addresses stack;

    KP_TRY(look_up(script, words_from(words, 1), &stack));
    kp_recorder_count(stage->recorder, KP_RECEIVED, 1);
    kp_recorder_sample(
        stage->recorder,
        &(struct kp_sample_record){stage_origin(stage), &stage->event.info,
                                   stage->event.info.period, stack.at[0],
                                   .chain = stage_chain(stage, stack.at + 1, stack.depth - 1)});
    return NULL;
}

static struct kp_error *add_samples(struct script *script, const struct kp_strings *words)
{
    struct addresses stack;

    KP_TRY(look_up(script, words_from(words, 2), &stack));
    for (uint64_t left = number(words, 1); left; left--)
        stage_sample(&script->stage, stack.at, stack.depth);
    return NULL;
}

#define WITH_WAITS                                                                                 \
    (KP_RECORDED_WAITS | KP_RECORDED_QUEUE_DELAYS | KP_RECORDED_REQUESTS | KP_RECORDED_DROPS)

static void set_recorded(const struct stage *stage, uint64_t what)
{
    kp_recorder_run(stage->recorder)->recorded |= what;
}

static struct kp_error *add_windows(struct script *script, const struct kp_strings *words)
{
    struct stage *stage = &script->stage;
    struct addresses stack;

    KP_TRY(look_up(script, words_from(words, 3), &stack));
    set_recorded(stage, KP_RECORDED_IRQS_OFF);
    stage->lateness =
        number(words, 2) * (stage->duration ? stage->duration : stage->event.info.period) - 1;
    for (uint64_t left = number(words, 1); left; left--)
        stage_sample(stage, stack.at, stack.depth);
    stage->lateness = 0;
    return NULL;
}

/* Takes one of the words NAME=VALUE of a wait. */
static struct kp_error *set_wait_fact(struct script *script, struct kp_wait_record *record,
                                      const char *text)
{
    char *value = strchr(text, '=') + 1;
    uint64_t amount = strtoull(value, NULL, 0), now = script->stage.now;
    struct addresses function;

    if (kp_starts_with(text, "tid="))
        record->woken_by.tid = (uint32_t)amount;
    else if (kp_starts_with(text, "lock="))
        record->lock = amount;
    else if (kp_starts_with(text, "runnable="))
        record->woken_at = now - amount * 1000;
    else if (kp_starts_with(text, "since="))
        record->from = now - amount * 1000;
    else if (kp_starts_with(text, "item=")) {
        KP_TRY(look_up(script, (struct kp_strings){.at = &value, .count = 1}, &function));
        record->woken_by.last_work = function.at[0];
    } else
        return kp_error_new("a wait has no %s", text);
    return NULL;
}

static struct kp_error *add_wait(struct script *script, const struct kp_strings *all)
{
    static const char *const states[] = {"preempted", "interruptible", "uninterruptible", "idle"};
    const struct stage *stage = &script->stage;
    struct kp_strings words = *all, own = words_from(all, 3);
    struct addresses stack, waker;
    int state = kp_find_word(states, KP_COUNT(states), word(all, 2));
    uint64_t length = number(all, 1) * 1000;
    struct kp_wait_record record = {
        .origin = stage_origin(stage),
        .state = state < 0 ? KP_TASK_UNINTERRUPTIBLE : (enum kp_task_state)state,
        .for_io = state < 0,
        .began = stage->now - length,
        .from = stage->now - length,
        .woken_at = stage->now - (state == KP_TASK_PREEMPTED ? length : length / 10)};

    while (strchr(word(&words, words.count - 1), '='))
        KP_TRY(set_wait_fact(script, &record, words.at[--words.count]));
    for (own.count = 0;
         *word(&words, 3 + own.count) && !kp_equal(word(&words, 3 + own.count), "by");)
        own.count++;
    KP_TRY(look_up(script, own, &stack));
    KP_TRY(look_up(script, words_from(&words, 4 + own.count), &waker));
    record.chain = stage_chain(stage, stack.at, stack.depth);
    record.waker = stage_chain(stage, waker.at, waker.depth);
    record.count = record.from == record.began;
    set_recorded(stage, WITH_WAITS);
    kp_waits_add(kp_recorder_aggregate(stage->recorder, KP_STACK_WAITS), &record);
    return NULL;
}

/* Completes the record: `words` are the function, and what may follow it. */
static struct kp_error *add_spans(struct script *script, struct kp_span_record record,
                                  struct kp_strings words)
{
    static const char *const outcomes[KP_OUTCOMES] = {"done", "nothing", "exhausted"};
    struct addresses stack;

    KP_TRY(look_up(script, (struct kp_strings){.at = words.at, .count = words.count > 0}, &stack));
    record.origin = stage_origin(&script->stage);
    record.owner = stack.at[0];
    record.total = record.count * record.longest;
    record.work = number(&words, 4);
    record.class = (struct kp_span_class){
        .irq = number(&words, 2) ? (uint32_t)number(&words, 2) + 1 : 0,
        .outcome = (uint16_t)KP_MAX(kp_find_word(outcomes, KP_OUTCOMES, word(&words, 3)), 0),
        .bucket = kp_span_bucket(record.longest)};
    kp_copy_string(record.device.name, sizeof record.device.name, word(&words, 1));
    kp_spans_add(kp_recorder_aggregate(script->stage.recorder, record.kind), &record);
    return NULL;
}

static struct kp_error *add_queue_delay(struct script *script, const struct kp_strings *words)
{
    static const char *const queues[] = {"work", "tasklet", "irq", "napi"};
    int queue = kp_find_word(queues, KP_COUNT(queues), word(words, 2));

    set_recorded(&script->stage, WITH_WAITS);
    return add_spans(
        script,
        (struct kp_span_record){.kind = KP_STACK_QUEUE_DELAYS,
                                .detail = (uint32_t)KP_MAX(queue, 0),
                                .context = queue % 2 ? KP_CONTEXT_SOFTIRQ : KP_CONTEXT_KTHREAD,
                                .count = 1,
                                .longest = number(words, 1) * 1000},
        words_from(words, 3));
}

static struct kp_error *add_handlers(struct script *script, const struct kp_strings *words)
{
    static const char *const types[] = {"hardirq", "threaded", "napi", "tasklet", "timer", "work"};
    static const enum kp_context contexts[] = {KP_CONTEXT_HARDIRQ, KP_CONTEXT_KTHREAD,
                                               KP_CONTEXT_SOFTIRQ, KP_CONTEXT_SOFTIRQ,
                                               KP_CONTEXT_HARDIRQ, KP_CONTEXT_KTHREAD};
    int type = kp_find_word(types, KP_COUNT(types), word(words, 3));

    if (type < 0)
        return kp_error_new("no handler %s", word(words, 3));
    set_recorded(&script->stage, KP_RECORDED_HANDLERS);
    return add_spans(script,
                     (struct kp_span_record){.kind = KP_STACK_HANDLERS,
                                             .detail = (uint32_t)type,
                                             .context = contexts[type],
                                             .count = number(words, 1),
                                             .longest = number(words, 2) * 1000},
                     words_from(words, 4));
}

static int find_detail(enum kp_stack_kind kind, const char *name)
{
    for (unsigned detail = 0; detail < kp_kinds[kind].detail_count; detail++)
        if (kp_equal(kp_detail_of(kind, detail)->name, name))
            return (int)detail;
    return -1;
}

/* `words` are its stacks. */
static struct kp_error *add_probed(struct script *script, struct kp_span_record record,
                                   const char *detail, struct kp_strings words)
{
    struct kp_strings own = {.at = words.at};
    struct addresses caller, ender;

    if (find_detail(record.kind, detail) < 0)
        return kp_error_new("no %s %s", kp_kinds[record.kind].noun, detail);
    while (own.count < words.count && !kp_equal(words.at[own.count], "by"))
        own.count++;
    KP_TRY(look_up(script, own, &caller));
    KP_TRY(look_up(script, words_from(&words, own.count + 1), &ender));
    record.detail = (uint32_t)find_detail(record.kind, detail);
    record.origin = stage_origin(&script->stage);
    record.caller.chain = (struct kp_call_chain){.kernel = caller.at, .kernel_depth = caller.depth};
    record.ender.chain = (struct kp_call_chain){.kernel = ender.at, .kernel_depth = ender.depth};
    set_recorded(&script->stage, WITH_WAITS);
    kp_spans_add(kp_recorder_aggregate(script->stage.recorder, record.kind), &record);
    return NULL;
}

static struct kp_error *add_requests(struct script *script, const struct kp_strings *words)
{
    static const char *const outcomes[KP_OUTCOMES] = {"done",  NULL,      "exhausted", "failed",
                                                      "woken", "pending", "requeued"};
    uint64_t count = number(words, 1), length = number(words, 2) * 1000;
    struct kp_span_record record = {
        .kind = KP_STACK_REQUESTS,
        .class.outcome = (uint16_t)KP_MAX(kp_find_word(outcomes, KP_OUTCOMES, word(words, 6)), 0),
        .work = count * length};

    if (record.class.outcome == KP_OUTCOME_PENDING) {
        record.longest = length;
        record.work = 0;
    } else if (record.class.outcome != KP_OUTCOME_WAITER_RAN) {
        record.class.irq = (uint32_t)number(words, 5);
        record.class.bucket = kp_span_bucket(length);
        record.count = count;
        record.total = count * length;
        record.longest = length;
        record.work = record.work / 10 * (record.class.outcome == KP_OUTCOME_REQUEUED ? 9 : 1);
    }
    kp_copy_string(record.device.name, sizeof record.device.name, word(words, 4));
    return add_probed(script, record, word(words, 3), words_from(words, 7));
}

static struct kp_error *add_drops(struct script *script, const struct kp_strings *words)
{
    KP_AUTO_FREE char *field = kp_format("reason=%s", word(words, 4));
    struct kp_span_record record = {.kind = KP_STACK_DROPS,
                                    .count = number(words, 1),
                                    .total = number(words, 1),
                                    .field = field};

    kp_copy_string(record.device.name, sizeof record.device.name, word(words, 3));
    return add_probed(script, record, word(words, 2), words_from(words, 5));
}

static struct kp_error *add_claims(struct script *script, const struct kp_strings *words)
{
    struct stage *stage = &script->stage;
    uint64_t period = stage->event.info.period;
    struct kp_claim claim = {.period = period, .periods = number(words, 2)};
    struct addresses stack;

    KP_TRY(look_up(script, words_from(words, 4), &stack));
    if (stack.depth < 2 || stack.depth > KP_CLAIM_DEPTH)
        return kp_error_new("a claim needs a handler and what it interrupted");
    set_recorded(stage, KP_RECORDED_IRQS_OFF | KP_RECORDED_HANDLERS);
    kp_copy_string(claim.device.name, sizeof claim.device.name, word(words, 3));
    claim.owner = claim.periods ? stack.at[stack.depth - 2] : 0;
    claim.depth = stack.depth > 2 ? stack.depth - 1 : 0;
    memcpy(claim.frames, stack.at, claim.depth * sizeof *claim.frames);
    stage->lateness = claim.periods ? claim.periods * period - 1 : 1;
    for (uint64_t left = number(words, 1); left; left--) {
        claim.origin = stage_origin(stage);
        claim.until = claim.origin.time + period;
        kp_recorder_claim(stage->recorder, &claim);
        stage_sample(stage, &stack.at[stack.depth - 1], 1);
    }
    stage->lateness = 0;
    return NULL;
}

static struct kp_aggregate *allocations_of(const struct script *script)
{
    return kp_recorder_aggregate(script->stage.recorder, KP_STACK_ALLOCATIONS);
}

static struct kp_lot_record lot_record(const struct script *script, uint32_t lot,
                                       const struct addresses *stack)
{
    return (struct kp_lot_record){.origin = stage_origin(&script->stage),
                                  .chain = stage_chain(&script->stage, stack->at, stack->depth),
                                  .lot = lot,
                                  .has_one_caller = true};
}

/* "100" is one of so many bytes, and "20x100" twenty of them. */
static struct kp_lot_sum sum_from(const char *text)
{
    const char *times = strchr(text, 'x');
    uint64_t count = times ? strtoull(text, NULL, 10) : 1;

    return (struct kp_lot_sum){count, count * strtoull(times ? times + 1 : text, NULL, 10)};
}

/* Each line is a lot, which goes by the position of its latest definition among the script's. */
static struct kp_error *add_lot(struct script *script, const struct kp_strings *words)
{
    bool is_mapping = kp_equal(word(words, 0), "dma-map");
    struct script_lot lot = {number(words, 1), {.allocated = sum_from(word(words, 2))}};
    struct addresses stack;

    KP_TRY(look_up(script, words_from(words, 3 + is_mapping), &stack));
    set_recorded(&script->stage, KP_RECORDED_ALLOCATIONS | KP_RECORDED_MAPPINGS);
    if (is_mapping && number(words, 3)) {
        lot.counts.bounced = lot.counts.allocated;
        lot.counts.dma_mask = UINT64_MAX >> (64 - number(words, 3));
    }
    struct kp_lot_record record = lot_record(script, kp_vec_push(&script->lots, lot), &stack);

    record.is_mapping = is_mapping;
    kp_allocations_open(allocations_of(script), &record);
    kp_allocations_count(allocations_of(script), record.lot, &lot.counts, script->stage.now);
    return NULL;
}

static struct kp_error *free_from_lot(struct script *script, const struct kp_strings *words)
{
    uint32_t at = (uint32_t)script->lots.count;
    struct addresses stack;

    while (at && script->lots.at[at - 1].name != number(words, 1))
        at--;
    if (!at--)
        return kp_error_new("there is no such lot");
    struct kp_lot_counts *counts = &script->lots.at[at].counts;

    /* The first count only moves it to the present slice. */
    kp_allocations_count(allocations_of(script), at, counts, script->stage.now);
    counts->freed.count =
        words->count > 2 ? counts->freed.count + number(words, 2) : counts->allocated.count;
    counts->freed.bytes = counts->allocated.bytes / counts->allocated.count * counts->freed.count;
    kp_allocations_count(allocations_of(script), at, counts, script->stage.now);
    if (words->count <= 3)
        return NULL;
    KP_TRY(look_up(script, words_from(words, 3), &stack));
    struct kp_lot_record record = lot_record(script, at, &stack);

    kp_allocations_add_freer(allocations_of(script), &record);
    return NULL;
}

static struct kp_error *add_mapping(struct script *script, const struct kp_strings *words)
{
    uint64_t start = 0;

    KP_TRY(stage_map(&script->stage, (unsigned)number(words, 1), word(words, 2), word(words, 3),
                     &start));
    for (size_t i = 4; i + 1 < words->count; i += 2)
        define(script, (struct kp_strings){words->at + i, 1, 0},
               start + number(words, i + 1) - INTO_FUNCTION);
    return NULL;
}

/* These three return false for a verb that is not theirs. */

static bool play_module(struct script *script, const char *verb, const struct kp_strings *words)
{
    struct stage *stage = &script->stage;
    struct kp_strings functions = words_from(words, 4);

    if (kp_equal(verb, "load") && words->count > 3)
        define(script, functions,
               stage_load(stage, word(words, 1), word(words, 2), (unsigned)number(words, 3),
                          &functions));
    else if (kp_equal(verb, "loaded-from"))
        kp_copy_string(stage->loaded_from, sizeof stage->loaded_from, word(words, 1));
    else if (kp_equal(verb, "place"))
        define(script, (struct kp_strings){words->at + 1, words->count > 1, 0},
               STAGE_MODULES + number(words, 2) - INTO_FUNCTION);
    else if (kp_equal(verb, "unload"))
        kp_recorder_module_unloaded(
            stage->recorder, STAGE_MODULES + number(words, 1) * STAGE_MODULE_SIZE, stage->now);
    else
        return false;
    return true;
}

static bool play_setting(struct script *script, const char *verb, const struct kp_strings *words)
{
    struct stage *stage = &script->stage;
    bool disk = kp_equal(verb, "disk");

    if (kp_equal(verb, "task") || kp_equal(verb, "exec")) {
        stage->tid = (uint32_t)number(words, 1);
        kp_recorder_task(stage->recorder,
                         &(struct kp_task_record){*verb == 't' ? KP_TASK_RENAMED : KP_TASK_EXECUTED,
                                                  stage->now, stage->tid, stage->tid,
                                                  .comm = word(words, 2)});
    } else if (kp_equal(verb, "cpu")) {
        stage->cpu = (uint32_t)number(words, 1);
    } else if (kp_equal(verb, "clock")) {
        stage->event.info.flags |= KP_EVENT_CLOCKED;
        stage->duration = stage->event.info.period * 1000 / KP_MAX(number(words, 1), 1U);
    } else if (kp_equal(verb, "host")) {
        kp_replace_string(&kp_recorder_run(stage->recorder)->host, kp_strdup(word(words, 1)));
    } else if (kp_equal(verb, "virtual")) {
        set_recorded(stage, KP_RUN_VIRTUAL);
    } else if (kp_equal(verb, "note")) {
        kp_convert_note(&kp_recorder_run(stage->recorder)->notes, word(words, 1));
    } else if (kp_equal(verb, "limit")) {
        stage->store.retention.limit = number(words, 1);
    } else if (kp_equal(verb, "bound")) {
        script->devices[1].id =
            kp_build_id_made_up(kp_hash_string(kp_hash_string(0, word(words, 1)), word(words, 2)));
    } else if (kp_equal(verb, "traffic") || disk) {
        script->devices[disk] = kp_journal_entry_make(
            disk ? KP_JOURNAL_DISK_IO : KP_JOURNAL_TRAFFIC, 0, word(words, 1));
        script->devices[disk].values[0] = number(words, 2);
        script->devices[disk].values[1] = words->count > 4 ? number(words, 4) : 0;
        script->devices[disk].values[2] = words->count > 3 ? number(words, 3) : 100;
        kp_recorder_run(stage->recorder)->recorded |= disk ? KP_RECORDED_DISK_IO : 0;
    } else {
        return false;
    }
    return true;
}

static void end_segment(struct script *script)
{
    struct store *store = &script->stage.store;

    store->retention.least_rolled_up = 1;
    if (script_flush(script))
        kp_vec_last(&store->writer->manifest.segments)->flags |= KP_SEGMENT_CLOSED;
}

static bool play_time(struct script *script, const char *verb, const struct kp_strings *words)
{
    struct stage *stage = &script->stage;

    if (kp_equal(verb, "wait"))
        stage_wait(stage, number(words, 1) * KP_MILLISECOND);
    else if (kp_equal(verb, "mark"))
        kp_recorder_schedule(stage->recorder, KP_JOURNAL_MARK, stage->now, word(words, 1));
    else if (kp_equal(verb, "pause") || kp_equal(verb, "resume"))
        kp_recorder_schedule(stage->recorder, *verb == 'p' ? KP_JOURNAL_PAUSE : KP_JOURNAL_RESUME,
                             stage->now, NULL);
    else if (kp_equal(verb, "flush"))
        script_flush(script);
    else if (kp_equal(verb, "segment"))
        end_segment(script);
    else
        return false;
    return true;
}

static void split(char *line, struct kp_strings *words)
{
    for (char *next; (next = strsep(&line, " \n"));) {
        for (char *at = next; (at = strchr(at, '%')) && at[1] && at[2]; at++) {
            *at = (char)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16);
            memmove(at + 1, at + 3, strlen(at + 3) + 1);
        }
        if (*next)
            kp_strings_add(words, next);
    }
}

static const struct {
    const char *name;
    struct kp_error *(*add)(struct script *script, const struct kp_strings *words);
} stack_verbs[] = {{"sample", add_samples},     {"irqs-off", add_windows}, {"waited", add_wait},
                   {"queued", add_queue_delay}, {"handled", add_handlers}, {"claimed", add_claims},
                   {"requested", add_requests}, {"dropped", add_drops},    {"allocate", add_lot},
                   {"dma-map", add_lot},        {"free", free_from_lot}};

struct kp_error *script_play(struct script *script, const char *line)
{
    KP_AUTO_FREE char *copy = kp_strdup(line);
    KP_AUTO_STRINGS struct kp_strings words = {0};

    split(copy, &words);
    const char *verb = word(&words, 0);

    if (!*verb || *verb == '#')
        return NULL;
    if (!script->stage.recorder)
        return open_stage(script, &words);
    if (kp_equal(verb, "precise") && words.count > 2)
        return add_precise(script, &words);
    for (size_t i = 0; i < KP_COUNT(stack_verbs); i++)
        if (kp_equal(verb, stack_verbs[i].name))
            return stack_verbs[i].add(script, &words);
    if (kp_equal(verb, "map"))
        return add_mapping(script, &words);
    if (kp_equal(verb, "event"))
        return kp_event_parse(word(&words, 1), &script->stage.event);
    if (kp_equal(verb, "interrupt"))
        return stage_interrupt_retention(&script->stage);
    if (play_module(script, verb, &words) || play_setting(script, verb, &words) ||
        play_time(script, verb, &words) ||
        script_rings_play(&script->rings, &script->stage, &words))
        return NULL;
    return kp_error_new("no verb %s", verb);
}

void script_release(struct script *script)
{
    kp_names_release(&script->functions);
    kp_vec_release(&script->addresses);
    kp_vec_release(&script->lots);
    script_rings_release(&script->rings);
}
