#include "base/index.h"

#include <assert.h>

uint64_t kp_hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t word = 0;

    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = kp_hash_mix(hash, word);
    }
    for (word = size; size; size--)
        word = word << 8 | *at++;
    return kp_hash_mix(hash + 1, word);
}

uint64_t kp_hash_string(uint64_t hash, const char *text)
{
    return kp_hash_bytes(hash, text, strlen(text));
}

static void place(struct kp_index *index, struct kp_index_slot slot)
{
    uint32_t position = slot.hash;

    while (index->slots[position & index->mask].item)
        position++;
    index->slots[position & index->mask] = slot;
}

static void grow(struct kp_index *index)
{
    KP_AUTO_FREE struct kp_index_slot *old = index->slots;
    size_t old_count = old ? (size_t)index->mask + 1 : 0;
    size_t count = KP_MAX(old_count * 2, 16U);

    index->slots = KP_NEW_ARRAY(struct kp_index_slot, count);
    index->mask = (uint32_t)(count - 1);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].item)
            place(index, old[i]);
}

uint32_t kp_index_add(struct kp_index *index, uint64_t hash, uint32_t item)
{
    assert(item != KP_NONE); /* which would be stored as a free slot */
    if (!index->slots || index->used >= index->mask - index->mask / 3)
        grow(index);
    place(index, (struct kp_index_slot){.hash = (uint32_t)hash, .item = item + 1});
    index->used++;
    return item;
}

void kp_index_remove(struct kp_index *index, uint64_t hash, uint32_t item)
{
    uint32_t position = (uint32_t)hash;

    for (uint32_t found = KP_NONE - 1; found != item;)
        if ((found = kp_index_next(index, (uint32_t)hash, &position)) == KP_NONE)
            return;
    index->slots[(position - 1) & index->mask].item = 0;
    index->used--;
    /* Whatever probed past the hole must stay reachable. */
    for (; index->slots[position & index->mask].item; position++) {
        struct kp_index_slot slot = index->slots[position & index->mask];
        index->slots[position & index->mask].item = 0;
        place(index, slot);
    }
}

void kp_index_release(struct kp_index *index)
{
    free(index->slots);
    *index = (struct kp_index){0};
}

uint32_t kp_names_find(const struct kp_names *names, const char *text)
{
    uint32_t hash = (uint32_t)kp_hash_string(0, text), slot = hash, i;

    while ((i = kp_index_next(&names->index, hash, &slot)) != KP_NONE)
        if (strcmp(names->list.at[i], text) == 0)
            return i;
    return KP_NONE;
}

uint32_t kp_names_add(struct kp_names *names, const char *text)
{
    uint32_t found = kp_names_find(names, text);

    if (found != KP_NONE)
        return found;
    return kp_index_add(&names->index, kp_hash_string(0, text),
                        kp_vec_push(&names->list, kp_strdup(text)));
}

const char *kp_names_keep(struct kp_names *names, const char *text)
{
    uint32_t number = kp_names_add(names, text);

    return names->list.at[number];
}

void kp_names_release(struct kp_names *names)
{
    kp_strings_release(&names->list);
    kp_index_release(&names->index);
}
