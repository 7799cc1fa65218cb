/*
 * All the C library that unpack.c and liblzma's decoder need. A static glibc is 650 KB before the
 * first call, which would be a third of what a recorder may have.
 */
#ifndef KP_RECORDER_TINY_LIBC_H
#define KP_RECORDER_TINY_LIBC_H

#include <sys/syscall.h>

/* Returns a negative errno value on failure. */
long tiny_syscall(long number, long first, long second, long third, long fourth, long fifth);

#endif
