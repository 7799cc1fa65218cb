/*
 * The kernel's code as it runs, which differs from its files: alternatives and paravirt calls are
 * patched at load. Code is remembered once it has been read, and so outlasts its module.
 */
#ifndef KP_RECORD_LIVE_CODE_H
#define KP_RECORD_LIVE_CODE_H

#include "record/instructions.h"
#include "record/stack.h"

struct kp_memory_reader {
    bool (*read)(void *context, uint64_t address, void *bytes, size_t size); /* NULL in a replay */
    void *context;
};

/* Set `code` and `memory`; the rest starts zeroed. It belongs to the recorder's thread. */
struct kp_live_code {
    struct kp_code_map *code;
    struct kp_memory_reader memory;
    struct {
        uint64_t location; /* a hash of its build, section, offset and address */
        uint8_t before[KP_CODE_BEFORE];
    } remembered[1024];
};

/* The bytes that ended at `address` at `time`, until the next call. NULL if they cannot be had. */
const uint8_t *kp_live_code_before(struct kp_live_code *live, uint64_t address, uint64_t time);
/* As kp_code_call_target(), but past a module's veneer. It may overwrite what the above gave. */
uint64_t kp_live_code_call_target(struct kp_live_code *live, const uint8_t before[KP_CODE_BEFORE],
                                  uint64_t address, uint64_t time);
/*
 * A function that ends in "spin_unlock_irqrestore(...); }" jumps there, and is on no stack by the
 * time that it matters. Where the stack's first call from a module into the kernel was really one
 * to a module's function, this puts that function back, at its first instruction. The stack must be
 * `chain` as it was resolved. Returns false if the call cannot be read, so a frame may be missing.
 */
bool kp_live_code_restore_tail_call(struct kp_live_code *live, struct kp_stack *stack,
                                    const struct kp_call_chain *chain, uint64_t time);

#endif
