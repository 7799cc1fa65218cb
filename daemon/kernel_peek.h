/*
 * Reads the kernel's memory where there is no /proc/kcore: 32-bit ARM never has one, and arm64's
 * defconfig has none. A BPF program of a few instructions returns the word at an address, and
 * BPF_PROG_TEST_RUN runs it. That needs neither libbpf nor BTF, and attaches nothing.
 */
#ifndef KP_DAEMON_KERNEL_PEEK_H
#define KP_DAEMON_KERNEL_PEEK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns the program's descriptor, or -1. */
int kernel_peek_open(void);
/* For code only, as what cannot be read is told by its being all zeros. */
bool kernel_peek_read(int program, uint64_t address, void *bytes, size_t size);

#endif
