/*
 * Plays a script of records on a stage. A line is one of these; in a word, %XX stands for a byte.
 * A STACK is functions, innermost first, and a function's name means its latest definition.
 *
 *     kernel FUNCTION...                  first, and once
 *     load NAME BUILD PLACE FUNCTION...   unload PLACE   loaded-from PATH
 *     place FUNCTION OFFSET               defines it in the .text of the module in place 0
 *     exec TID COMM                       as `task`, but a new process that has nothing mapped
 *     map PLACE PATH FILE [FUNCTION OFFSET]...     into that, at (PLACE + 1) << 28, as many bytes;
 *                                         the kernel tells FILE's build id, or else its inode
 *     task TID COMM    cpu NUMBER    event SPEC    host NAME    limit BYTES    note TEXT
 *     virtual                             the machine is
 *     clock MHZ                           as measured, for an event of cycles with a period
 *     sample COUNT STACK
 *     precise FUNCTION STACK              one sample, whose interrupt came later, in STACK
 *     irqs-off COUNT PERIODS STACK        windows that long, ended by STACK's unlock helper
 *     waited MICROSECONDS STATE STACK [by STACK] [NAME=VALUE]...    ends now. The names: the
 *                                         waker's `tid` and last work `item`, the `lock`, and the
 *                                         last microseconds: those `runnable` (a tenth), and those
 *                                         `since` an earlier part of it was given
 *     queued MICROSECONDS work|tasklet|irq|napi FUNCTION [DEVICE [IRQ]]
 *     handled COUNT MICROSECONDS TYPE FUNCTION [DEVICE [IRQ [done|nothing|exhausted [PACKETS]]]]
 *     requested COUNT MICROSECONDS OPERATION DEVICE DEPTH OUTCOME STACK [by STACK]
 *                                         done, exhausted, failed, woken, pending or requeued
 *     dropped COUNT transmit|receive|other DEVICE REASON STACK
 *     claimed COUNT PERIODS DEVICE STACK  samples in its last function, held up by the others
 *     allocate LOT [COUNTx]BYTES STACK    free LOT [COUNT [STACK]]
 *     dma-map LOT [COUNTx]BYTES BITS STACK    they bounce, with such a mask, unless BITS is 0
 *     wait MILLISECONDS    mark LABEL    pause    resume    flush
 *     traffic INTERFACE PACKETS_A_SECOND [SIZE [SENT]]    disk DEVICE REQUESTS_A_SECOND [SIZE]
 *     bound MODULE BUILD                  that of the last `disk`
 *     segment                             flushes and closes it; the next flush makes its rollup
 *     interrupt                           flushes, and stops after the first step of shrinking
 *
 * script_stalls.h has the verbs for stalls.
 *
 * STATE is preempted, interruptible, uninterruptible, idle or io. What a wait was for, and what is
 * an unlock helper, is told by the kernel's real names: mutex_lock, _raw_spin_unlock_irqrestore. A
 * flush that fails is reported, and the script goes on, as the daemon would.
 */
#ifndef KP_TESTS_HELPERS_SCRIPT_H
#define KP_TESTS_HELPERS_SCRIPT_H

#include "helpers/script_stalls.h"
#include "record/allocations.h"

struct script_lot {
    uint64_t name;
    struct kp_lot_counts counts;
};

/* Start it zeroed, and set `open`. */
struct script {
    struct stage stage;
    /* Called for the `kernel` line, to open or attach the stage. */
    struct kp_error *(*open)(struct script *script, const struct kp_strings *kernel);

    struct kp_names functions;
    KP_VEC(uint64_t) addresses;
    KP_VEC(struct script_lot) lots;
    struct script_rings rings;
    struct kp_journal_entry devices[2]; /* an interface and a disk, with their work a second */
};

KP_RESULT script_play(struct script *script, const char *line);
/* Returns whether it worked, and otherwise says why not. */
bool script_flush(struct script *script);
/* Leaves the stage to its owner. */
void script_release(struct script *script);

#endif
