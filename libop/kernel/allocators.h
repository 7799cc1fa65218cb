/*
 * Whose memory it is that a function of the kernel allocates. The rule is that a module has
 * allocated whatever is allocated within a few calls of its own code. These are the exceptions.
 *
 *     kp_allocator_role("usb_alloc_urb") == KP_FOR_ITS_CALLER
 *     kp_allocator_role("d_alloc") == KP_FOR_THE_KERNEL
 *
 * If a healthy driver is accused of a leak, `kp_report --memory --tree` shows the function that
 * belongs in allocators.c.
 */
#ifndef KP_KERNEL_ALLOCATORS_H
#define KP_KERNEL_ALLOCATORS_H

enum kp_allocator_role {
    KP_FOR_ITS_CALLER,
    KP_IN_SLAB,        /* the pages that it takes hold what it returns */
    KP_IN_VMALLOC,     /* all that it takes is a part of the area that it maps */
    KP_IN_WRAPPER,     /* what it returns is followed as a whole, as an skb is */
    KP_FOR_THE_KERNEL, /* in a cache or a table that outlasts the caller, or for a program */
};

enum kp_allocator_role kp_allocator_role(const char *function);

#endif
