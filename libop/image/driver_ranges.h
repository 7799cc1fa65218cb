/*
 * The code in the kernel's own text that a recording treats as it does a module's: see --driver.
 * The daemon and its BPF programs share this. With no ranges, the verifier removes the whole test.
 */
#ifndef KP_IMAGE_DRIVER_RANGES_H
#define KP_IMAGE_DRIVER_RANGES_H

#include <linux/types.h>

#define KP_DRIVER_RANGES 8

/* Zeroed, it is empty. The ranges count from _stext, and those that are not used have no size. */
struct kp_driver_ranges {
    struct {
        __u64 start, size;
    } at[KP_DRIVER_RANGES];
    __u64 is_filter; /* --image has named some of it */
};

static inline int kp_driver_ranges_hold(const volatile struct kp_driver_ranges *ranges,
                                        __u64 offset)
{
    __u64 inside = 0;

    if (!ranges->at[0].size)
        return 0;
    /* By the signs of two differences, as each branch would be one more path to verify. */
    for (int i = 0; i < KP_DRIVER_RANGES; i++) {
        __u64 from_start = offset - ranges->at[i].start;

        inside |= ~from_start & (from_start - ranges->at[i].size);
    }
    return (int)(inside >> 63);
}

#endif
