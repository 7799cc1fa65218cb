/* What all of kprof's BPF programs need from user space. */
#ifndef KP_KERNEL_BPF_H
#define KP_KERNEL_BPF_H

#include "base/error.h"

#ifdef HAVE_BPF
struct bpf_program;
struct btf;

/* Attaches one program of a skeleton, which then owns the link. NULL and errno on failure. */
#define BPF_ATTACH(skeleton, name)                                                                 \
    ((skeleton)->links.name = bpf_program__attach((skeleton)->progs.name))

/* Call before opening a skeleton. KPROF_DEBUG_BPF lets libbpf and the verifier speak. */
KP_RESULT kp_bpf_prepare(void);
/*
 * The kernel skips a program that is already running on the CPU, as one is that has been preempted
 * there: see __bpf_trace_run(). Linux 5.10 does not, and leaves the count at 0.
 */
uint64_t kp_bpf_times_skipped(const struct bpf_program *program);
/* The id of a tracepoint's type, a pointer to its function; negative if the kernel lacks it. */
int kp_bpf_find_tracepoint(const struct btf *kernel, const char *name);
#else
#define kp_bpf_prepare() kp_error_new("this kprof was built without BPF")
#endif

#endif
