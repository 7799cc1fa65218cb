/*
 * Where a module's function leaves by jumping to one of the kernel's. A function that ends in
 * mutex_unlock() is on no stack of that call, so only its start is known as the lock's holder. Its
 * relocations tell the jump, and so the line of the unlock.
 */
#ifndef KP_SYMBOLS_TAIL_CALLS_H
#define KP_SYMBOLS_TAIL_CALLS_H

#include "kernel/roles.h"
#include "symbols/binary.h"

/* The offset of the jump to a function with one of `roles`. False unless there is exactly one. */
bool kp_binary_find_tail_call(struct kp_binary *binary, const char *section,
                              const struct kp_found_symbol *function, kp_roles roles,
                              uint64_t *offset);

#endif
