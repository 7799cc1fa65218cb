#include "store/format/books.h"

#include <stdio.h>

_Static_assert(KP_NAMED_COUNTERS <= KP_FIRST_BOOK, "the books overlap the other counters");
_Static_assert(KP_FIRST_BOOK + (KP_STACK_KINDS - 1) * KP_BOOK_LINES <= KP_COUNTERS,
               "raise KP_COUNTERS for another kind");

static const char *const names[KP_NAMED_COUNTERS] = {
    [KP_RECEIVED] = "received",
    [KP_STORED] = "stored",
    [KP_DROPPED_FILTERED] = "dropped_filtered",
    [KP_DROPPED_PAUSED] = "dropped_paused",
    [KP_DROPPED_DISK] = "dropped_disk",
    [KP_DROPPED_MALFORMED] = "dropped_malformed",
    [KP_LOST_SAMPLES] = "lost_samples",
    [KP_LOST_MAPPINGS] = "lost_mappings",
    [KP_LOST_MODULE_EVENTS] = "lost_module_events",
    [KP_THROTTLED_TIME] = "throttled_ns",
    [KP_SAMPLED_TIME] = "sampled_ns",
    [KP_LOST_WAITS] = "lost_waits",
    [KP_LOST_QUEUE_DELAYS] = "lost_queue_delays",
    [KP_LOST_ALLOCATIONS] = "lost_allocations",
    [KP_LOST_FREES] = "lost_frees",
    [KP_UNEXPLAINED_TIME] = "unexplained_ns",
    [KP_SKIPPED_PROBES] = "skipped_probes",
    [KP_LOST_CLAIMS] = "lost_handler_samples",
    [KP_BUSY_SAMPLES] = "busy_samples",
    [KP_OWN_PROBE_SAMPLES] = "own_probe_samples",
    [KP_OWN_TASK_SAMPLES] = "own_task_samples",
    [KP_LATE_SAMPLES] = "late_samples",
};

uint64_t kp_books_dropped(const uint64_t *counters, enum kp_stack_kind kind)
{
    uint64_t sum = 0;

    for (enum kp_counter cause = KP_DROPPED_FILTERED; cause <= KP_DROPPED_MALFORMED; cause++)
        sum += counters[kp_book(kind, cause)];
    return sum;
}

enum kp_counter kp_loss_counter(enum kp_stack_kind kind, uint32_t detail)
{
    enum kp_counter own = kp_kinds[kind].details[detail].lost;

    return own ? own : kp_book(kind, KP_LOST_SAMPLES);
}

void kp_books_drop_unwritten(uint64_t *counters, enum kp_stack_kind kind, uint32_t detail,
                             uint64_t count)
{
    enum kp_counter dropped = kp_book(kind, KP_DROPPED_DISK), lost = kp_loss_counter(kind, detail);

    counters[dropped] += count;
    if (lost != dropped)
        counters[lost] += count;
}

static struct kp_counter_name name_line(const uint64_t *counters, enum kp_stack_kind kind,
                                        enum kp_counter line)
{
    enum kp_counter lost = kp_book(kind, KP_LOST_SAMPLES);
    struct kp_counter_name name = {0};

    if (!counters[kp_book(kind, KP_RECEIVED)] && !counters[lost])
        return name;
    if (line == KP_LOST_SAMPLES && kp_loss_counter(kind, 0) != lost)
        return name;
    snprintf(name.text, sizeof name.text, "%s_%s", line == KP_LOST_SAMPLES ? "lost" : names[line],
             kp_kinds[kind].name);
    for (char *dash = name.text; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

struct kp_counter_name kp_counter_name(const uint64_t *counters, enum kp_counter counter)
{
    struct kp_counter_name name = {0};

    if (counter < KP_NAMED_COUNTERS)
        snprintf(name.text, sizeof name.text, "%s", names[counter]);
    if (counter < KP_FIRST_BOOK)
        return name;
    unsigned kind = 1 + (counter - KP_FIRST_BOOK) / KP_BOOK_LINES;
    unsigned line = (counter - KP_FIRST_BOOK) % KP_BOOK_LINES;

    if (kind >= KP_STACK_KINDS || line > KP_LOST_SAMPLES)
        return name;
    return name_line(counters, (enum kp_stack_kind)kind, (enum kp_counter)line);
}
