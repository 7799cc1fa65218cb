/*
 * Reads the running kernel's code through /proc/kcore, an ELF core file of its memory. Opening it
 * takes CAP_SYS_RAWIO, which the daemon then drops, and lockdown forbids it: see open_kcore() in
 * fs/proc/kcore.c. A kernel that has no such file is read by kernel_peek.h.
 */
#ifndef KP_DAEMON_KERNEL_MEMORY_H
#define KP_DAEMON_KERNEL_MEMORY_H

#include "base/vec.h"

/* `size` bytes of the kernel's addresses, which lie at `offset` in the file. */
struct kernel_segment {
    uint64_t address, size, offset;
};

/* It does not change once it is open, so any thread may read through it. */
struct kernel_memory {
    int fd;      /* or -1 */
    int peek;    /* its stand-in, or -1 */
    int failure; /* why nothing can be read, as an errno; or 0 */
    KP_VEC(struct kernel_segment) segments;
};

/* It cannot fail: without access, every read does. */
void kernel_memory_open(struct kernel_memory *memory);
/* The function of a kp_memory_reader, whose context is a struct kernel_memory. */
bool kernel_memory_read(void *memory, uint64_t address, void *bytes, size_t size);
void kernel_memory_close(struct kernel_memory *memory);

#endif
