#include "daemon/source/span_sums.h"

#include "base/text.h"
#include "record/spans.h"

const struct span_definition span_definitions[SPAN_NAMES] = {
#define SPAN(name, kind, detail, context, pairing, owners, ...)                                    \
    {KP_STACK_##kind,   detail,           KP_CONTEXT_##context,                                    \
     SPAN_BY_##pairing, SPAN_OF_##owners, __VA_ARGS__},
#include "events/spans.def"
#undef SPAN
};

struct span_setup span_setup_make(const struct source_request *request)
{
    struct kp_address_range text = kp_recorder_kernel_text(request->sources->recorder);
    struct span_setup setup = {.text_start = text.start, .text_size = text.size};

    KP_EACH(symbol, &request->kernel->symbols) {
        const char *name = kp_symtab_string(request->kernel, symbol->name);

        if (kp_equal(name, "perf_swevent_hrtimer"))
            setup.sampler = text.start + symbol->offset;
        else if (kp_equal(name, "irq_default_primary_handler"))
            setup.default_handler = text.start + symbol->offset;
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
            kp_strings_add(&missing, kind->details[detail].name);
    }
    KP_AUTO_FREE char *list = kp_strings_join(&missing, ", ");

    if (missing.count)
        kp_recorder_note(sources->recorder,
                         &(struct kp_run_note){.code = KP_NOTE_SOME_SPANS_MISSING,
                                               .unrecorded = kind->recorded,
                                               .arguments = {kind->noun, list}});
}

void span_sums_announce(const struct sources *sources, uint32_t wanted, uint32_t working)
{
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        announce_kind(sources, kind, wanted, wanted & working);
}

bool span_sums_are_due(const struct sources *sources, uint64_t until)
{
    return until >= kp_recorder_state(sources->recorder).next;
}

void span_sums_give(const struct sources *sources, const struct span_key *key,
                    const struct span_sum *sum)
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
