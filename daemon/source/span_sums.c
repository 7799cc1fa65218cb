#include "daemon/source/span_sums.h"

#include <unistd.h>

#include "base/text.h"
#include "record/spans.h"

const struct span_definition span_definitions[SPAN_NAMES] = {
#define SPAN(name, kind, detail, context, pairing, owners, ...)                                    \
    {KP_STACK_##kind,   detail,           KP_CONTEXT_##context,                                    \
     SPAN_BY_##pairing, SPAN_OF_##owners, __VA_ARGS__},
#include "events/spans.def"
#undef SPAN
};

static void note_entry(struct span_setup *setup, const char *name, uint64_t start, uint64_t size)
{
    /* Where there is a handle_softirqs(), __do_softirq() only calls that. */
    static const char *const entries[SPAN_ENTRIES + 1] = {"handle_irq_event", "hrtimer_interrupt",
                                                          "handle_softirqs", "__do_softirq"};

    for (size_t i = 0; i < KP_COUNT(entries); i++) {
        __auto_type entry = &setup->entries[KP_MIN(i, SPAN_ENTRIES - 1U)];

        if (!kp_equal(name, entries[i]) || (i == SPAN_ENTRIES && entry->size))
            continue;
        entry->start = start;
        entry->size = size;
    }
}

static bool is_timed_by_counter(const struct kp_run *run)
{
    KP_EACH(event, &run->events)
        if (event->unit == KP_UNIT_TIME && (event->flags & KP_EVENT_KERNEL))
            return false;
    return run->recorded & KP_RECORDED_IRQS_OFF;
}

struct span_setup span_setup_make(const struct source_request *request)
{
    struct kp_address_range text = kp_recorder_kernel_text(request->sources->recorder);
    struct span_setup setup = {.text_start = text.start,
                               .text_size = text.size,
                               .drivers = kp_recorder_builtin_drivers(request->sources->recorder)};

    KP_EACH(symbol, &request->kernel->symbols) {
        const char *name = kp_symtab_string(request->kernel, symbol->name);

        if (kp_equal(name, "perf_swevent_hrtimer"))
            setup.sampler = text.start + symbol->offset;
        else if (kp_equal(name, "armpmu_dispatch_irq") &&
                 is_timed_by_counter(kp_recorder_run(request->sources->recorder)))
            setup.counter_handler = text.start + symbol->offset;
        else if (kp_equal(name, "irq_default_primary_handler"))
            setup.default_handler = text.start + symbol->offset;
        else
            note_entry(&setup, name, text.start + symbol->offset, symbol->size);
    }
    for (enum span_name name = 0; name < SPAN_NAMES; name++)
        if (kp_recording_options_ask_for(request->options, span_definitions[name].kind))
            setup.recorded |= 1U << name;
    return setup;
}

static bool has_detail(uint32_t names, enum kp_stack_kind kind, uint32_t detail)
{
    for (enum span_name name = 0; name < SPAN_NAMES; name++)
        if ((names >> name & 1) && span_definitions[name].kind == kind &&
            span_definitions[name].detail == detail)
            return true;
    return false;
}

static void announce_kind(const struct sources *sources, enum kp_stack_kind number, uint32_t wanted,
                          uint32_t working)
{
    const struct kp_kind *kind = &kp_kinds[number];
    KP_AUTO_STRINGS struct kp_strings missing = {0};

    for (uint32_t detail = 0; detail < kind->detail_count; detail++) {
        if (has_detail(working, number, detail))
            kp_recorder_run(sources->recorder)->recorded |= kind->recorded;
        else if (has_detail(wanted, number, detail))
            kp_strings_add(&missing,
                           kp_text_or(kind->details[detail].family, kind->details[detail].name));
    }
    KP_AUTO_FREE char *list = kp_strings_join(&missing, ", ");

    if (missing.count)
        kp_recorder_note(sources->recorder,
                         &(struct kp_run_note){.code = KP_NOTE_SOME_SPANS_MISSING,
                                               .unrecorded = kind->recorded,
                                               .arguments = {kind->noun, list}});
}

/* A bus that this machine lacks has no requests to miss. */
static uint32_t find_absent(void)
{
    uint32_t absent = 0;

    if (access("/sys/bus/usb", F_OK) != 0)
        absent |= 1U << SPAN_URB;
    if (access("/sys/bus/i2c", F_OK) != 0)
        absent |= 1U << SPAN_I2C | 1U << SPAN_SMBUS;
    if (access("/sys/bus/spi", F_OK) != 0)
        absent |= 1U << SPAN_SPI;
    if (access("/sys/power/state", F_OK) != 0)
        absent |= 1U << SPAN_SLEEP | 1U << SPAN_RUNTIME_PM;
    return absent;
}

void span_sums_announce(const struct sources *sources, uint32_t wanted, uint32_t working)
{
    wanted &= working | ~find_absent();
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        announce_kind(sources, kind, wanted, wanted & working);
}

bool span_sums_are_due(const struct sources *sources, uint64_t until)
{
    return until >= kp_recorder_state(sources->recorder).next;
}

char *span_sums_name_reason(const struct kp_tracepoint *drops, uint32_t reason)
{
    const struct kp_tracepoint_field *field = kp_tracepoint_field(drops, "reason");
    const char *name = field ? kp_tracepoint_value_name(field, reason) : NULL;

    if (reason == SPAN_CONSUMED)
        name = "CONSUMED";
    else if (reason == SPAN_NO_REASON)
        name = "NOT_SPECIFIED";
    return name ? kp_format("reason=%s", name) : kp_format("reason=%u", reason);
}

static struct kp_probed_stack stack_of(const struct span_stack *stack)
{
    return (struct kp_probed_stack){
        .chain = {.kernel = (const uint64_t *)stack->frames,
                  .kernel_depth = (size_t)KP_MIN(stack->depth, SPAN_STACK_DEPTH)},
        .handler = stack->handler};
}

void span_sums_give(const struct sources *sources, const struct span_key *key,
                    const struct span_sum *sum, const struct span_extras *extras)
{
    const struct span_definition *definition = &span_definitions[key->name];
    struct kp_span_record record = {.kind = definition->kind,
                                    .detail = definition->detail,
                                    .context = definition->context,
                                    .origin = {.time = sum->first, .cpu = key->cpu},
                                    .owner = key->owner,
                                    .class = key->class,
                                    .count = sum->count,
                                    .total = sum->total,
                                    .longest = sum->longest,
                                    .work = sum->work};

    if (extras) {
        record.detail = key->detail;
        record.caller = stack_of(&extras->caller);
        record.ender = stack_of(&extras->ender);
        record.field = extras->field;
    }
    /* Older kernels leave bytes behind the end of a string that they copy. */
    memcpy(record.device.name, sum->device.name,
           strnlen(sum->device.name, KP_DEVICE_NAME_SIZE - 1));
    kp_spans_add(kp_recorder_aggregate(sources->recorder, record.kind), &record);
}

void span_sums_count_lost(const struct sources *sources, enum span_name name, uint64_t count)
{
    const struct span_definition *definition = &span_definitions[name];

    kp_recorder_count(sources->recorder, kp_loss_counter(definition->kind, definition->detail),
                      count);
}
