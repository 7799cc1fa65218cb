#include "store/format/keys.h"

struct kp_key kp_key_extend_text(struct kp_key outer, const char *text, size_t size)
{
    uint64_t word = 1;

    for (size_t at = 0; at < size && word; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        outer = kp_key_extend(outer, 0, word);
    }
    return outer;
}

static void place(struct kp_key_table *table, struct kp_key_slot slot)
{
    uint32_t position = kp_key_start(slot.first);

    while (table->slots[position & table->mask].item)
        position++;
    table->slots[position & table->mask] = slot;
}

static size_t room_in(size_t slots)
{
    return slots - slots / 3;
}

void kp_key_table_reserve(struct kp_key_table *table, size_t keys)
{
    size_t old_count = table->slots ? (size_t)table->mask + 1 : 0, count = 64;

    if (keys <= room_in(old_count))
        return;
    KP_AUTO_FREE struct kp_key_slot *old = table->slots;

    while (keys > room_in(count))
        count *= 2;
    table->slots = kp_alloc_table(count, sizeof *table->slots);
    table->mask = (uint32_t)(count - 1);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].item)
            place(table, old[i]);
}

uint32_t kp_key_table_add(struct kp_key_table *table, struct kp_key key, uint32_t item)
{
    if (table->used >= room_in(table->mask))
        kp_key_table_reserve(table, table->used + 1);
    place(table, (struct kp_key_slot){key.first, (uint32_t)key.second, item + 1});
    table->used++;
    return item;
}

void kp_key_table_release(struct kp_key_table *table)
{
    free(table->slots);
    *table = (struct kp_key_table){0};
}
