/*
 * What all of kprof's BPF programs need from user space.
 *
 *     KP_TRY(kp_bpf_prepare());
 *     bpf = drops_bpf__open_opts(kp_bpf_open_options());
 *     KP_TRY(kp_bpf_load(bpf->skeleton, &refused));
 *     ...
 *     kp_bpf_finish();
 *
 * One thread does all of that.
 */
#ifndef KP_KERNEL_BPF_H
#define KP_KERNEL_BPF_H

#include "base/error.h"

#ifdef HAVE_BPF
struct bpf_object_open_opts;
struct bpf_object_skeleton;
struct bpf_program;

/* Attaches one program of a skeleton, which then owns the link. NULL and errno on failure. */
#define BPF_ATTACH(skeleton, name)                                                                 \
    ((skeleton)->links.name = bpf_program__attach((skeleton)->progs.name))

/* Call before opening a skeleton. KPROF_DEBUG_BPF lets libbpf and the verifier speak. */
KP_RESULT kp_bpf_prepare(void);
/* They make loading quick, but are not for an object that uses bpf_core_type_id_kernel(). */
const struct bpf_object_open_opts *kp_bpf_open_options(void);
/*
 * One program that the kernel refuses would fail its whole object. So this leaves out those whose
 * tracepoint or function it lacks. It sets *refused, unless that is NULL, if a function is there
 * and may not be probed.
 */
KP_RESULT kp_bpf_load(struct bpf_object_skeleton *skeleton, bool *refused);
/* Frees what has served for loading. */
void kp_bpf_finish(void);

/* Whether it is an fentry or fexit program. */
bool kp_bpf_probes_function(const struct bpf_program *program);
/*
 * The kernel skips a program that is already running on the CPU, as one is that has been preempted
 * there: see __bpf_trace_run(). Linux 5.10 does not, and leaves the count at 0.
 */
uint64_t kp_bpf_times_skipped(const struct bpf_program *program);
/* The id of a tracepoint's type, a pointer to its function; negative if the kernel lacks it. */
int kp_bpf_find_tracepoint(const char *name);
#else
#define kp_bpf_prepare() kp_error_new("this kprof was built without BPF")
#define kp_bpf_finish() ((void)0)
#endif

#endif
