/*
 * Finds out, without BPF, whose an interrupt or a poll is. Their tracepoints name the device, but
 * not the function. Nearly every handler wakes a task, queues work, raises a softirq or passes on a
 * packet, though, and the stack of such a *witness* has the handler right inside the kernel's
 * function that calls handlers. Stacks are costly, so witnesses are heard only for a while after a
 * device has turned up that has no owner yet.
 *
 * Where there are kprobes, one more witness reads the first handler of a line from its irq_desc.
 */
#ifndef KP_DAEMON_SOURCE_SPAN_OWNERS_H
#define KP_DAEMON_SOURCE_SPAN_OWNERS_H

#include "base/map.h"
#include "daemon/source/span_sums.h"
#include "event/tracepoint.h"

#define SPAN_WITNESSES 6
#define SPAN_IRQ_PROBE "kprofd:irq_desc"

extern const char *const span_witnesses[SPAN_WITNESSES];

struct span_owner {
    uint64_t device;  /* the key: as struct span_key has it */
    uint64_t address; /* in the function; 0 while it is not known */
    uint64_t asked_at;
};

KP_DEFINE_MAP_TYPE(span_owner_map, struct span_owner)

/* Zero it, and call span_owners_init(). */
struct span_owners {
    struct span_owner_map known;
    KP_VEC(struct kp_address_range) callers[SPAN_NAMES];
    struct kp_address_range kernel_text;
    KP_VEC(uint64_t) flow_handlers; /* handle_edge_irq() and its kin */
};

void span_owners_init(struct span_owners *owners, const struct kp_symtab *kernel, uint64_t text);
void span_owners_release(struct span_owners *owners);

/* An address in the function that runs as this span in a witness's stack, or 0. */
uint64_t span_owners_find_in(const struct span_owners *owners, enum span_name name,
                             const struct kp_call_chain *chain);
/* All daemons share that kprobe, and the kernel keeps it while any has it open. */
KP_RESULT span_owners_define_probe(void);
void span_owners_remove_probe(void);
/* The handler that is about to run, from a record of it; or 0. */
uint64_t span_owners_read_probe(const struct span_owners *owners, const struct kp_tracepoint *probe,
                                struct kp_cursor record);

/* A span of the device has ended. `address` is what a witness in it has told, or 0. */
void span_owners_learn(struct span_owners *owners, uint64_t device, uint64_t address,
                       uint64_t time);
/* Whether the witnesses should be heard. */
bool span_owners_are_wanted(const struct span_owners *owners, uint64_t now);
/* 0 if it is not known. */
uint64_t span_owners_of(const struct span_owners *owners, uint64_t device);
/* A module has gone, so another may get its devices' names. The kernel's own handlers stay. */
void span_owners_forget(struct span_owners *owners);

#endif
