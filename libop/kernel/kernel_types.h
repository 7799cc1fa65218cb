/*
 * The running kernel's types and functions, from its BTF. That has over 100,000 entries, and libbpf
 * goes through all of them for each name that a BPF object uses: 20 to 40 ms a name on a slow
 * board. So they are parsed and indexed once, at the first question, and libbpf is given an
 * excerpt:
 *
 *     int function = kp_kernel_types_find("__napi_poll", BTF_KIND_FUNC);
 *     struct btf *few = kp_kernel_types_excerpt(bpf_object__btf(object));
 *     ...
 *     kp_kernel_types_forget();
 *
 * Only one thread may use these functions.
 */
#ifndef KP_KERNEL_KERNEL_TYPES_H
#define KP_KERNEL_KERNEL_TYPES_H

#include <bpf/btf.h>

/* NULL and errno if they cannot be read. */
struct btf *kp_kernel_types(void);
/* The id of a function, typedef, struct, union or enum; negative if the kernel lacks it. */
int kp_kernel_types_find(const char *name, int kind);
/*
 * The kernel's types that have the name of one in `program`, with all that they hold by value. That
 * is all that CO-RE needs for offsets, sizes and values, but the ids differ. The caller frees it.
 */
struct btf *kp_kernel_types_excerpt(const struct btf *program);
/* Gives their memory back, which is some megabytes. */
void kp_kernel_types_forget(void);

#endif
