/*
 * What the instructions around a sample tell of it: whether it stands behind a device access, and
 * what the loop around it does.
 *
 * An interrupt waits for an access to end, and an emulator for the next jump or call. So the sample
 * that a slow readl() causes stands behind it, at the head of its loop, or in the function that is
 * called next:
 *
 *     loop:  mov  (%rax),%edx      readl(), as the debug info says
 *            dec  %ecx
 *            jne  loop             a sample at any of the three is the read's
 *            mov  %ebx,(%rdi)      writel()
 *            call _raw_spin_unlock a sample in the unlock is the write's
 *
 * Without the module's file nothing is known, and without debug info only accessors that are
 * called.
 */
#ifndef KP_VIEW_FINDINGS_CODE_FLOW_H
#define KP_VIEW_FINDINGS_CODE_FLOW_H

#include "profile/query/symbolizer.h"

/* Offsets are in the section of the location that was asked about. */
struct kp_code_facts {
    bool behind_access; /* or at one, which is at `access` */
    bool in_loop;       /* of a few dozen instructions at most */
    bool polls;         /* that loop reads a register, at `access` */
    bool idles;         /* that loop calls cpu_relax() */
    bool is_reader;     /* its function does little but read a register */
    uint64_t access;
};

struct kp_code_flow;

/* It borrows the symbolizer, and decodes each function once. */
struct kp_code_flow *kp_code_flow_create(struct kp_symbolizer *symbolizer);
void kp_code_flow_destroy(struct kp_code_flow *flow);
KP_DEFINE_AUTO(kp_code_flow)

/* The location is a sample's, or that of a call on a sample's stack. */
struct kp_code_facts kp_code_flow_at(struct kp_code_flow *flow, uint32_t location);

#endif
