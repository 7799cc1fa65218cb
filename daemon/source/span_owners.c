#include "daemon/source/span_owners.h"

#include <stdio.h>

#include "base/bytes.h"
#include "base/text.h"
#include "event/kprobe.h"

#define HEARING (10 * KP_SECOND)
/* Some handlers never have a witness, as that of a timer's interrupt may not. */
#define BETWEEN_HEARINGS (60 * KP_SECOND)

#define DESCRIPTOR KP_KPROBE_ARGUMENT_1
#define DESCRIPTOR_WORDS 32

const char *const span_witnesses[SPAN_WITNESSES] = {
    "irq:softirq_raise",          "sched:sched_waking",       "workqueue:workqueue_queue_work",
    "net:napi_gro_receive_entry", "net:napi_gro_frags_entry", "net:netif_receive_skb_entry"};

static uint64_t owner_hash(const struct span_owner *owner)
{
    return kp_hash_mix(1, owner->device);
}

static bool owner_same(const struct span_owner *a, const struct span_owner *b)
{
    return a->device == b->device;
}

KP_DEFINE_MAP_FUNCTIONS(span_owner_map, struct span_owner, owner_hash, owner_same)

void span_owners_init(struct span_owners *owners, const struct kp_symtab *kernel, uint64_t text)
{
    /* Linux 5.10 has no __napi_poll(). */
    static const struct {
        enum span_name name;
        const char *function;
    } callers[] = {{SPAN_HARDIRQ, "__handle_irq_event_percpu"},
                   {SPAN_HARDIRQ, "handle_percpu_devid_irq"},
                   {SPAN_POLL, "__napi_poll"},
                   {SPAN_POLL, "net_rx_action"}};

    owners->kernel_text.start = text;
    KP_EACH(symbol, &kernel->symbols) {
        const char *name = kp_symtab_string(kernel, symbol->name);

        owners->kernel_text.size = KP_MAX(owners->kernel_text.size, symbol->offset + symbol->size);
        if (kp_starts_with(name, "handle_") && kp_ends_with(name, "_irq"))
            kp_vec_push(&owners->flow_handlers, text + symbol->offset);
        for (size_t i = 0; i < KP_COUNT(callers); i++)
            if (kp_starts_with(name, callers[i].function) &&
                strchr(".", name[strlen(callers[i].function)]))
                kp_vec_push(&owners->callers[callers[i].name],
                            (struct kp_address_range){.start = text + symbol->offset,
                                                      .size = symbol->size});
    }
}

void span_owners_release(struct span_owners *owners)
{
    for (enum span_name name = 0; name < SPAN_NAMES; name++)
        kp_vec_release(&owners->callers[name]);
    kp_vec_release(&owners->flow_handlers);
    span_owner_map_release(&owners->known);
}

uint64_t span_owners_find_in(const struct span_owners *owners, enum span_name name,
                             const struct kp_call_chain *chain)
{
    for (size_t i = 1; i < chain->kernel_depth; i++)
        KP_EACH(caller, &owners->callers[name])
            if (chain->kernel[i] - caller->start < caller->size)
                return chain->kernel[i - 1] - 1;
    return 0;
}

struct kp_error *span_owners_define_probe(void)
{
    KP_AUTO_BUF struct kp_buf command = {0};

    kp_buf_puts(&command, "p:kprofd/irq_desc handle_irq_event");
    for (size_t i = 0; i < DESCRIPTOR_WORDS; i++)
        kp_buf_printf(&command, " w%zu=+%zu(%s) h%zu=+0(+%zu(%s))", i, i * sizeof(long), DESCRIPTOR,
                      i, i * sizeof(long), DESCRIPTOR);
    kp_buf_puts(&command, "\n");
    return kp_kprobe_command("handle_irq_event", kp_buf_text(&command));
}

void span_owners_remove_probe(void)
{
    kp_error_destroy(kp_kprobe_command("handle_irq_event", "-:kprofd/irq_desc\n"));
}

static uint64_t word_of(const struct kp_tracepoint *probe, char letter, size_t number,
                        struct kp_cursor record)
{
    char name[16];

    snprintf(name, sizeof name, "%c%zu", letter, number);
    return kp_tracepoint_number(kp_tracepoint_field(probe, name), record);
}

static bool is_flow_handler(const struct span_owners *owners, uint64_t word)
{
    KP_EACH(flow_handler, &owners->flow_handlers)
        if (word == *flow_handler)
            return true;
    return false;
}

/*
 * The layout of struct irq_desc is not known. But the list of actions follows the flow handler, and
 * an irqaction starts with its handler: include/linux/irqdesc.h
 */
uint64_t span_owners_read_probe(const struct span_owners *owners, const struct kp_tracepoint *probe,
                                struct kp_cursor record)
{
    /* This runs for every interrupt while it is heard, so it goes by position and not by name. */
    KP_EACH(field, &probe->fields) {
        if (field->name[0] != 'w' || !is_flow_handler(owners, kp_tracepoint_number(field, record)))
            continue;
        size_t next = strtoul(field->name + 1, NULL, 10) + 1;

        if (word_of(probe, 'w', next, record))
            return word_of(probe, 'h', next, record);
    }
    return 0;
}

void span_owners_learn(struct span_owners *owners, uint64_t device, uint64_t address, uint64_t time)
{
    struct span_owner *owner =
        span_owner_map_get(&owners->known, &(struct span_owner){.device = device});

    if (!owner->address)
        owner->address = address;
    if (owner->address || (owner->asked_at && time < owner->asked_at + BETWEEN_HEARINGS))
        return;
    owner->asked_at = time;
}

bool span_owners_are_wanted(const struct span_owners *owners, uint64_t now)
{
    KP_EACH(owner, &owners->known)
        if (!owner->address && now < owner->asked_at + HEARING)
            return true;
    return false;
}

uint64_t span_owners_of(const struct span_owners *owners, uint64_t device)
{
    const struct span_owner *owner =
        span_owner_map_lookup(&owners->known, &(struct span_owner){.device = device});

    return owner ? owner->address : 0;
}

void span_owners_forget(struct span_owners *owners)
{
    for (uint32_t i = (uint32_t)owners->known.count; i--;)
        if (owners->known.at[i].address - owners->kernel_text.start >= owners->kernel_text.size)
            span_owner_map_remove(&owners->known, i);
}
