/*
 * The books: what became of every record. Each kind has its own, among a run's counters, and in the
 * unit of its rows' counts. kp_doctor --verify checks that they balance:
 *
 *     received = stored + dropped (by a filter, in a pause, for the disk, or as malformed)
 *     stored   = in the files + expired + damaged
 *
 * What never reached the daemon is lost, and is counted beside these sums. The lines of a kind's
 * books go by the counters of the samples' own:
 *
 *     counters[kp_book(KP_STACK_WAITS, KP_RECEIVED)]++;
 *     counters[kp_book(KP_STACK_WAITS, KP_DROPPED_PAUSED)]++;
 */
#ifndef KP_STORE_FORMAT_BOOKS_H
#define KP_STORE_FORMAT_BOOKS_H

#include "store/format/stack_kind.h"

struct kp_counter_name {
    char text[64];
};

/* `line` is one of KP_RECEIVED to KP_LOST_SAMPLES. */
static inline enum kp_counter kp_book(enum kp_stack_kind kind, enum kp_counter line)
{
    if (kind == KP_STACK_SAMPLES)
        return line;
    return (enum kp_counter)(KP_FIRST_BOOK + (kind - 1) * KP_BOOK_LINES + line);
}

/* The functions take an array of KP_COUNTERS. */

/* The sum over the four causes. */
uint64_t kp_books_dropped(const uint64_t *counters, enum kp_stack_kind kind);
/* The counter of the records with this detail that reports lack, though nobody kept them out. */
enum kp_counter kp_loss_counter(enum kp_stack_kind kind, uint32_t detail);
/* Books records that were received and could not be written. */
void kp_books_drop_unwritten(uint64_t *counters, enum kp_stack_kind kind, uint32_t detail,
                             uint64_t count);
/*
 * "lost_samples", "dropped_paused_waits". It is empty for a counter that is not to be listed: one
 * that is unused, or in the books of a kind of which nothing came.
 */
struct kp_counter_name kp_counter_name(const uint64_t *counters, enum kp_counter counter);

#endif
