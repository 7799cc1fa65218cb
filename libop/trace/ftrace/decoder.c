#include "trace/ftrace/decoder.h"

#include "base/text.h"
#include "event/tracepoint.h"

/* enum trace_flag_type in include/linux/trace_events.h */
enum {
    FLAG_HARDIRQ = 0x08,
    FLAG_SOFTIRQ = 0x10,
    FLAG_NMI = 0x40
};

enum role {
    TYPE,
    FLAGS,
    TID,
    ADDRESS,
    RETURN_ADDRESS,
    STACK_POINTER,
    DEPTH,
    VALUE,
    OTHER_TID,
    ENTERED_AT,
    LEFT_AT,
    NAME,
    OTHER_NAME,
    ROLES
};

/* Which field plays each role. "call", "back", "unload" and "going" are the events of probes.c. */
static const struct {
    const char *event;
    const char *fields[ROLES];
} roles_by_event[] = {
    {"", {"common_type", "common_flags", "common_pid"}},
    {"funcgraph_entry", {[ADDRESS] = "func", [DEPTH] = "depth"}},
    {"funcgraph_exit",
     {[ADDRESS] = "func", [VALUE] = "overrun", [ENTERED_AT] = "calltime", [LEFT_AT] = "rettime"}},
    {"function", {[ADDRESS] = "ip", [RETURN_ADDRESS] = "parent_ip"}},
    {"call", {[ADDRESS] = "__probe_ip", [STACK_POINTER] = "sp"}},
    {"back", {[ADDRESS] = "__probe_func", [RETURN_ADDRESS] = "__probe_ret_ip"}},
    {"unload", {[ADDRESS] = "module", [RETURN_ADDRESS] = "__probe_ret_ip"}},
    {"going", {[ADDRESS] = "module"}},
    {"sched_switch",
     {[VALUE] = "prev_state",
      [OTHER_TID] = "next_pid",
      [NAME] = "prev_comm",
      [OTHER_NAME] = "next_comm"}},
    {"sched_wakeup", {[OTHER_TID] = "pid"}},
    {"sched_process_fork", {[OTHER_TID] = "child_pid"}},
    {"module_load", {[NAME] = "name"}},
    {"module_free", {[NAME] = "name"}},
    {"initcall_finish", {[ADDRESS] = "func", [VALUE] = "ret"}},
};

struct kp_trace_layout {
    struct kp_tracepoint tracepoint;
    enum kp_trace_event_type type;
    const struct kp_tracepoint_field *fields[ROLES]; /* NULL for a role that it lacks */
    size_t size;                                     /* up to the end of the last of those */
};

static struct kp_error *find_fields(struct kp_trace_layout *layout, const char *const *names)
{
    for (size_t role = 0; role < ROLES; role++) {
        if (!names[role])
            continue;
        const struct kp_tracepoint_field *field =
            kp_tracepoint_field(&layout->tracepoint, names[role]);

        if (!field)
            return kp_error_new("this kernel's event %s has no field '%s'; please report that, "
                                "with the kernel's version",
                                layout->tracepoint.name, names[role]);
        layout->fields[role] = field;
        layout->size = KP_MAX(layout->size, (size_t)field->offset + field->size);
    }
    return NULL;
}

struct kp_error *kp_trace_decoder_add(struct kp_trace_decoder *decoder, const char *event,
                                      enum kp_trace_event_type type, const char *format)
{
    struct kp_trace_layout *layout = KP_NEW(struct kp_trace_layout);

    kp_vec_push(&decoder->layouts, layout);
    layout->type = type;
    KP_TRY(kp_tracepoint_parse(event, format, &layout->tracepoint));
    for (size_t i = 0; i < KP_COUNT(roles_by_event); i++)
        if (!*roles_by_event[i].event || kp_equal(roles_by_event[i].event, event))
            KP_TRY(find_fields(layout, roles_by_event[i].fields));
    uint16_t id = (uint16_t)layout->tracepoint.id;

    while (decoder->by_id.count <= id)
        kp_vec_push(&decoder->by_id, NULL);
    decoder->by_id.at[id] = layout;
    return NULL;
}

/* kp_tracepoint_number() for the sizes that matter here, inline: it runs millions of times. */
static inline uint64_t number(const struct kp_trace_layout *layout, enum role role,
                              struct kp_cursor record)
{
    const struct kp_tracepoint_field *field = layout->fields[role];
    uint64_t wide;
    uint32_t narrow;

    if (!field)
        return 0;
    if (field->size != sizeof wide && field->size != sizeof narrow)
        return kp_tracepoint_number(field, record);
    kp_cursor_take(&record, field->offset);
    if (field->size == sizeof wide) {
        kp_cursor_copy(&record, &wide, sizeof wide);
        return wide;
    }
    kp_cursor_copy(&record, &narrow, sizeof narrow);
    return narrow;
}

static const char *text(const struct kp_trace_layout *layout, enum role role,
                        struct kp_cursor record)
{
    if (!layout->fields[role])
        return NULL;
    struct kp_cursor bytes = kp_tracepoint_bytes(layout->fields[role], record);

    if (!bytes.left || !memchr(bytes.at, 0, bytes.left))
        return "";
    return (const char *)bytes.at;
}

static enum kp_irq_level level_of(uint64_t flags)
{
    /* On x86 a probe that works by int3 runs as an NMI, whatever it stopped (0d00449c7a28). */
    if (flags & FLAG_NMI)
        return KP_LEVEL_UNSURE;
    if (flags & FLAG_HARDIRQ)
        return KP_LEVEL_HARDIRQ;
    if (flags & FLAG_SOFTIRQ)
        return KP_LEVEL_SOFTIRQ;
    return KP_LEVEL_TASK;
}

static const struct kp_trace_layout *layout_of(const struct kp_trace_decoder *decoder,
                                               struct kp_cursor record)
{
    uint64_t id = decoder->by_id.count ? number(*kp_vec_last(&decoder->by_id), TYPE, record) : 0;

    return id < decoder->by_id.count ? decoder->by_id.at[id] : NULL;
}

static uint64_t position_of(const struct kp_trace_layout *layout, struct kp_cursor record)
{
    if (layout->fields[DEPTH])
        return UINT32_MAX - (uint32_t)number(layout, DEPTH, record);
    return number(layout, STACK_POINTER, record);
}

bool kp_trace_decoder_decode(struct kp_trace_decoder *decoder, struct kp_cursor record,
                             struct kp_trace_event *event)
{
    const struct kp_trace_layout *layout = layout_of(decoder, record);

    if (!layout || record.left < layout->size) {
        decoder->undecoded += layout != NULL;
        return false;
    }
    *event = (struct kp_trace_event){.type = layout->type,
                                     .level = level_of(number(layout, FLAGS, record)),
                                     .tid = (uint32_t)number(layout, TID, record),
                                     .other_tid = (uint32_t)number(layout, OTHER_TID, record),
                                     .address = number(layout, ADDRESS, record),
                                     .return_address = number(layout, RETURN_ADDRESS, record),
                                     .position = position_of(layout, record),
                                     .value = number(layout, VALUE, record),
                                     .entered_at = number(layout, ENTERED_AT, record),
                                     .left_at = number(layout, LEFT_AT, record),
                                     .name = text(layout, NAME, record),
                                     .other_name = text(layout, OTHER_NAME, record)};
    return true;
}

void kp_trace_decoder_release(struct kp_trace_decoder *decoder)
{
    KP_EACH(layout, &decoder->layouts) {
        kp_tracepoint_release(&(*layout)->tracepoint);
        free(*layout);
    }
    kp_vec_release(&decoder->layouts);
    kp_vec_release(&decoder->by_id);
}
