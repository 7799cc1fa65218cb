#include "base/order.h"

enum {
    LONGEST_INSERTION_SORT = 48,
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS
};

static void sort_by_insertion(struct kp_rank *ranks, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct kp_rank moving = ranks[i];
        size_t at = i;

        for (; at && ranks[at - 1].key > moving.key; at--)
            ranks[at] = ranks[at - 1];
        ranks[at] = moving;
    }
}

static void sort_by_digit(struct kp_rank *to, const struct kp_rank *from, size_t count,
                          unsigned shift)
{
    uint32_t next[DIGITS] = {0}; /* where the next rank with each digit goes */

    for (size_t i = 0; i < count; i++)
        next[(from[i].key >> shift) % DIGITS]++;
    for (uint32_t digit = 0, start = 0; digit < DIGITS; digit++) {
        uint32_t size = next[digit];

        next[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++)
        to[next[(from[i].key >> shift) % DIGITS]++] = from[i];
}

static void sort_by_digits(struct kp_rank *ranks, size_t count)
{
    KP_AUTO_FREE struct kp_rank *spare = kp_resize(NULL, count, sizeof *spare);
    struct kp_rank *from = ranks, *to = spare;
    uint32_t differing = 0; /* the bits that are not the same in all keys, and not yet sorted by */

    for (size_t i = 1; i < count; i++)
        differing |= ranks[i].key ^ ranks[0].key;
    while (differing) {
        unsigned shift = (unsigned)__builtin_ctz(differing);
        struct kp_rank *sorted = to;

        sort_by_digit(to, from, count, shift);
        differing &= ~((DIGITS - 1U) << shift);
        to = from;
        from = sorted;
    }
    if (from != ranks)
        memcpy(ranks, from, count * sizeof *ranks);
}

void kp_sort_ranks(struct kp_rank *ranks, size_t count)
{
    if (count <= LONGEST_INSERTION_SORT)
        sort_by_insertion(ranks, count);
    else
        sort_by_digits(ranks, count);
}
