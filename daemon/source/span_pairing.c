#include "daemon/source/span_pairing.h"

/* include/linux/trace_events.h and irqreturn.h */
#define TRACE_FLAG_HARDIRQ 0x08
#define TRACE_FLAG_SOFTIRQ 0x10
#define IRQ_NONE 0
/* An address in no code, whose samples go to the label for that. */
#define UNKNOWN_OWNER 1

enum {
    MOST_KEYED = 1 << 16,
    DEEPEST_NESTING = 8
};

static uint64_t open_hash(const struct open_span *span)
{
    return kp_hash_mix(span->name, span->key);
}

static bool open_same(const struct open_span *a, const struct open_span *b)
{
    return a->name == b->name && a->key == b->key;
}

static uint64_t sum_hash(const struct paired_sum *sum)
{
    return kp_hash_bytes(0, &sum->key, sizeof sum->key);
}

static bool sum_same(const struct paired_sum *a, const struct paired_sum *b)
{
    return memcmp(&a->key, &b->key, sizeof a->key) == 0;
}

KP_DEFINE_MAP_FUNCTIONS(open_span_map, struct open_span, open_hash, open_same)
KP_DEFINE_MAP_FUNCTIONS(paired_sum_map, struct paired_sum, sum_hash, sum_same)

static struct paired_cpu *cpu_of(struct span_pairing_table *table, uint32_t number)
{
    while (table->cpus.count <= number)
        kp_vec_add(&table->cpus);
    return &table->cpus.at[number];
}

static const struct kp_tracepoint_field *find_field(const struct kp_tracepoint *tracepoint,
                                                    const char *name)
{
    return name ? kp_tracepoint_field(tracepoint, name) : NULL;
}

struct span_fields span_fields_find(const struct kp_tracepoint *tracepoint, enum span_name name)
{
    return (struct span_fields){.key = find_field(tracepoint, span_definitions[name].key),
                                .owner = find_field(tracepoint, span_definitions[name].owner),
                                .device = find_field(tracepoint, span_definitions[name].device),
                                .flags = find_field(tracepoint, "common_flags"),
                                .result = find_field(tracepoint, "ret"),
                                .work = find_field(tracepoint, "work"),
                                .budget = find_field(tracepoint, "budget")};
}

static uint64_t number_in(const struct span_event *event, const struct kp_tracepoint_field *field)
{
    return field ? kp_tracepoint_number(field, event->raw) : 0;
}

static void read_device(struct open_span *span, const struct span_event *event)
{
    const struct kp_tracepoint_field *field = event->fields->device;

    if (!field)
        return;
    struct kp_cursor bytes = kp_tracepoint_bytes(field, event->raw);

    span->device_name = (struct kp_device){0};
    kp_cursor_copy(&bytes, span->device_name.name, KP_MIN(bytes.left, KP_DEVICE_NAME_SIZE - 1U));
    span->device = kp_hash_string(open_hash(span), span->device_name.name);
}

static struct open_span span_of(enum span_name name, const struct span_event *event)
{
    struct open_span span = {.name = name,
                             .key = number_in(event, event->fields->key),
                             .owner = number_in(event, event->fields->owner),
                             .start = event->origin.time,
                             .origin = event->origin};

    if (name == SPAN_HRTIMER && !(number_in(event, event->fields->flags) & TRACE_FLAG_HARDIRQ))
        span.name = SPAN_SOFT_HRTIMER;
    read_device(&span, event);
    return span;
}

static bool is_wanted(const struct span_pairing_table *table, const struct open_span *span)
{
    return span_definitions[span->name].owners == SPAN_OF_ANY ||
           span_owner_is_driver(&table->setup, span->owner);
}

static bool takes_sample(const struct span_pairing_table *table, const struct open_span *span)
{
    if (table->setup.counter_handler)
        return span->name == SPAN_HARDIRQ && kp_equal(span->device_name.name, "arm-pmu");
    return span->name == SPAN_HRTIMER && span->owner == table->setup.sampler;
}

static void suspect_recent(struct span_pairing_table *table, struct paired_cpu *cpu, uint64_t now)
{
    if (cpu->hard.count && kp_vec_last(&cpu->hard)->end + SPAN_LONGEST_WAY_OUT > now)
        KP_EACH(span, &cpu->hard)
            kp_vec_push(&table->suspects, *span);
    cpu->hard.count = 0;
}

static void push_on_cpu(struct paired_cpu *cpu, struct open_span span)
{
    /* No event ends the last poll of a softirq, but it has ended when the next such span begins. */
    if (span_definitions[span.name].pairing == SPAN_BY_SOFTIRQ ||
        cpu->open.count == DEEPEST_NESTING)
        cpu->open.count = 0;
    span.stolen = cpu->stolen;
    kp_vec_push(&cpu->open, span);
}

void span_pairing_begin(struct span_pairing_table *table, enum span_name name,
                        const struct span_event *event)
{
    struct paired_cpu *cpu = cpu_of(table, event->origin.cpu);
    struct open_span span = span_of(name, event);

    if (takes_sample(table, &span))
        suspect_recent(table, cpu, span.start);
    if (name == SPAN_POLL)
        table->flooded |= span_flood_count(&cpu->flood, span.start);
    if (name == SPAN_HARDIRQ) {
        span.owner = cpu->next_handler;
        cpu->next_handler = 0;
    }
    if (span_definitions[name].pairing != SPAN_BY_KEY) {
        push_on_cpu(cpu, span);
    } else if (is_wanted(table, &span)) {
        /* Work that was cancelled never ends. */
        if (table->keyed.count == MOST_KEYED)
            open_span_map_release(&table->keyed);
        else
            *open_span_map_get(&table->keyed, &span) = span;
    }
}

static void read_result(const struct span_event *event, const struct open_span *span,
                        struct kp_span_class *class, uint64_t *work)
{
    if (span->name == SPAN_HARDIRQ) {
        class->irq = (uint32_t)span->key + 1;
        class->outcome = number_in(event, event->fields->result) == IRQ_NONE ? KP_OUTCOME_NOTHING
                                                                             : KP_OUTCOME_DONE;
    } else if (span->name == SPAN_POLL) {
        *work = (uint64_t)KP_MAX((int32_t)number_in(event, event->fields->work), 0);
        if (!*work)
            class->outcome = KP_OUTCOME_NOTHING;
        else if (*work >= number_in(event, event->fields->budget))
            class->outcome = KP_OUTCOME_EXHAUSTED;
    }
}

static void add_to_sum(struct span_pairing_table *table, const struct open_span *span,
                       uint64_t length, const struct span_event *event)
{
    bool is_witnessed = !span_definitions[span->name].owner && span->device;
    struct paired_sum like = {.key = {.owner = is_witnessed ? 0 : span->owner,
                                      .device = span->device,
                                      .class.bucket = kp_span_bucket(length),
                                      .name = (uint8_t)span->name,
                                      .cpu = (uint16_t)event->origin.cpu,
                                      .epoch = table->epoch},
                              .sum = {.first = event->origin.time, .device = span->device_name}};
    uint64_t work = 0;

    if (is_witnessed)
        span_owners_learn(&table->owners, span->device, span->owner, event->origin.time);
    read_result(event, span, &like.key.class, &work);
    struct span_sum *sum = &paired_sum_map_get(&table->sums, &like)->sum;

    sum->count++;
    sum->total += length;
    sum->work += work;
    sum->longest = KP_MAX(sum->longest, length);
}

/* Since Linux 6.9, the items of a WQ_BH queue run in a softirq. */
static enum span_name name_in_softirq(enum span_name name)
{
    if (name == SPAN_WORK)
        return SPAN_BH_WORK;
    return name == SPAN_WORK_DELAY ? SPAN_BH_WORK_DELAY : name;
}

static void end_keyed(struct span_pairing_table *table, const struct open_span *ended,
                      const struct span_event *event)
{
    uint32_t position = open_span_map_find(&table->keyed, ended);

    if (position == KP_NONE)
        return;
    struct open_span span = table->keyed.at[position];

    if (number_in(event, event->fields->flags) & TRACE_FLAG_SOFTIRQ)
        span.name = name_in_softirq(span.name);
    add_to_sum(table, &span, event->origin.time - span.start, event);
    open_span_map_remove(&table->keyed, position);
}

static void remember_hard(struct paired_cpu *cpu, const struct open_span *span)
{
    if (cpu->hard.count == SPAN_NESTING)
        kp_vec_erase(&cpu->hard, 0, 1);
    kp_vec_push(&cpu->hard, *span);
}

/* A poll's beginning does not say whose it is, and its end is the beginning of the next. */
static void end_on_cpu(struct span_pairing_table *table, struct open_span ended,
                       const struct span_event *event)
{
    struct paired_cpu *cpu = cpu_of(table, event->origin.cpu);
    const struct open_span *open = cpu->open.count ? kp_vec_last(&cpu->open) : NULL;
    bool is_poll = ended.name == SPAN_POLL;
    uint64_t own = 0;

    cpu->flood.polls += is_poll;
    /* A NAPI thread and a program's busy polling run in no softirq. */
    if (is_poll &&
        (table->flooded || !(number_in(event, event->fields->flags) & TRACE_FLAG_SOFTIRQ)))
        open = NULL;
    if (open && open->name == ended.name && (is_poll || open->key == ended.key)) {
        own = ended.start - open->start -
              KP_MIN(ended.start - open->start, cpu->stolen - open->stolen);
        ended.owner = open->owner;
        if (!is_poll)
            ended = *open;
        cpu->open.count--;
    } else if (!is_poll) {
        return;
    }
    cpu->stolen += own;
    ended.end = event->origin.time;
    if (is_wanted(table, &ended))
        add_to_sum(table, &ended, own, event);
    if (span_definitions[ended.name].context == KP_CONTEXT_HARDIRQ && !takes_sample(table, &ended))
        remember_hard(cpu, &ended);
    if (is_poll && own)
        push_on_cpu(cpu, (struct open_span){.name = SPAN_POLL, .start = ended.end});
}

void span_pairing_end(struct span_pairing_table *table, enum span_name name,
                      const struct span_event *event)
{
    struct open_span ended = span_of(name, event);

    if (span_definitions[name].pairing == SPAN_BY_KEY)
        end_keyed(table, &ended, event);
    else
        end_on_cpu(table, ended, event);
}

void span_pairing_witness(struct span_pairing_table *table, uint32_t cpu,
                          const struct kp_call_chain *chain)
{
    const struct paired_cpu *state = cpu_of(table, cpu);
    size_t depth = state->open.count;

    /* On ARM, hrtimers run inside the handler of the timer's interrupt. */
    if (depth > 1 && state->open.at[depth - 1].name == SPAN_HRTIMER)
        depth--;
    if (depth && !state->open.at[depth - 1].owner)
        state->open.at[depth - 1].owner =
            span_owners_find_in(&table->owners, state->open.at[depth - 1].name, chain);
}

void span_pairing_announce(struct span_pairing_table *table, const struct span_event *probe)
{
    cpu_of(table, probe->origin.cpu)->next_handler =
        span_owners_read_probe(&table->owners, probe->tracepoint, probe->raw);
}

static uint64_t owner_of(const struct span_pairing_table *table, uint64_t owner, uint64_t device)
{
    if (!owner)
        owner = span_owners_of(&table->owners, device);
    return owner ? owner : UNKNOWN_OWNER;
}

/* What is summed so far gets its owners while those are still known. */
void span_pairing_module_changed(struct span_pairing_table *table)
{
    KP_EACH(sum, &table->sums)
        sum->key.owner = owner_of(table, sum->key.owner, sum->key.device);
    paired_sum_map_reindex(&table->sums);
    span_pairing_give_claims(table);
    span_owners_forget(&table->owners);
    table->epoch++;
}

void span_pairing_break(struct span_pairing_table *table, uint32_t cpu)
{
    cpu_of(table, cpu)->open.count = 0;
    cpu_of(table, cpu)->next_handler = 0;
    open_span_map_release(&table->keyed);
}

void span_pairing_give_claims(struct span_pairing_table *table)
{
    KP_EACH(span, &table->suspects)
        kp_recorder_claim(
            table->sources->recorder,
            &(struct kp_claim){.origin = span->origin,
                               .until = span->end,
                               .owner =
                                   owner_of(table, span->device ? 0 : span->owner, span->device),
                               .device = span->device_name});
    table->suspects.count = 0;
}

void span_pairing_give_sums(struct span_pairing_table *table, uint64_t now, bool all)
{
    struct paired_sum_map kept = {0};

    KP_EACH(sum, &table->sums) {
        struct span_key key = sum->key;

        key.owner = owner_of(table, key.owner, key.device);
        if (key.owner == UNKNOWN_OWNER && !all && span_owners_are_wanted(&table->owners, now))
            paired_sum_map_add(&kept, sum);
        else
            span_sums_give(table->sources, &key, &sum->sum, NULL);
    }
    paired_sum_map_release(&table->sums);
    table->sums = kept;
    table->epoch++;
}

void span_pairing_release(struct span_pairing_table *table)
{
    KP_EACH(cpu, &table->cpus) {
        kp_vec_release(&cpu->open);
        kp_vec_release(&cpu->hard);
    }
    kp_vec_release(&table->cpus);
    kp_vec_release(&table->suspects);
    open_span_map_release(&table->keyed);
    paired_sum_map_release(&table->sums);
    span_owners_release(&table->owners);
}
