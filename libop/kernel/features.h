/*
 * What the running kernel can do. Distributions backport features and configure them out, so a
 * version tells nothing: each is tried, the first time that a process asks.
 *
 *     if (kp_kernel_has(KP_FEATURE_LOST_COUNTS))
 *         attributes.read_format |= PERF_FORMAT_LOST;
 *
 * A BPF program asks about types through CO-RE, and its loader about each function that it probes.
 */
#ifndef KP_KERNEL_FEATURES_H
#define KP_KERNEL_FEATURES_H

#include <stdbool.h>

enum kp_feature {
    /* Reading a perf event tells how many of its records were lost (Linux 6.0). */
    KP_FEATURE_LOST_COUNTS,
    /*
     * perf's records of mappings have build ids (Linux 5.12), and only for the events that ask. In
     * many kernels perf_event_mmap_output() left the flag for them set, and so a perf that ran at
     * the same time took inode numbers for build ids.
     */
    KP_FEATURE_MMAP_BUILD_IDS,
    /* The kmem tracepoints have the arguments of Linux 6.1, which did away with kmalloc_node. */
    KP_FEATURE_MERGED_KMEM_EVENTS,
    KP_FEATURE_BTF,
    /* Lockdown lets only signed modules load; and it also blocks BPF's reads, and tracefs. */
    KP_FEATURE_LOCKDOWN_INTEGRITY,
    KP_FEATURE_LOCKDOWN_CONFIDENTIALITY,
    KP_FEATURES
};

/* Any thread may ask. */
bool kp_kernel_has(enum kp_feature feature);

#endif
