/*
 * Keeps what kprof itself costs out of a driver's figures.
 *
 * A probe runs on the stack of whoever passes its tracepoint, so its samples would count as callees
 * of a driver. They get a root of their own:
 *
 *     htab_map_update_elem < on_kmalloc < bpf_trace_run6 < kmalloc < dp_xmit < ...     becomes
 *     htab_map_update_elem < on_kmalloc < bpf_trace_run6 < (kprof's probes)
 *
 * And where one of kprof's tasks enters a driver, as the daemon does to write a session to a disk,
 * a label stands for that driver and all that it called. Other tools' BPF programs stay as they
 * are.
 */
#ifndef KP_RECORD_OWN_COST_H
#define KP_RECORD_OWN_COST_H

#include "record/stack.h"

/* Each changes the stack if the cost is of its sort, and returns whether it is. */
bool kp_own_cost_claim_probe(const struct kp_code_map *code, struct kp_stack *stack);
bool kp_own_cost_claim_task(const struct kp_code_map *code, struct kp_stack *stack);

#endif
