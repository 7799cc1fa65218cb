/* A function's instructions, with what they refer to named through symbols and relocations. */
#ifndef KP_SYMBOLS_DISASSEMBLE_H
#define KP_SYMBOLS_DISASSEMBLE_H

#include "symbols/functions.h"

#define KP_NO_TARGET UINT64_MAX

/*
 * `offset` counts as a sample's does. The code is that of the file, before the kernel has patched
 * it.
 */
struct kp_instruction {
    uint64_t offset, size;
    uint64_t target; /* the offset in its own section that it refers to, or KP_NO_TARGET */
    char *text;
};

/* In order, with no gaps. It owns the texts. */
struct kp_instructions {
    struct kp_instruction *at;
    size_t count, capacity;
};

/* Fills an empty list from `size` bytes at `offset`. Release it after an error too. */
KP_RESULT kp_disassemble(struct kp_functions *functions, const char *section, uint64_t offset,
                         uint64_t size, struct kp_instructions *instructions);
void kp_instructions_release(struct kp_instructions *instructions);

#endif
