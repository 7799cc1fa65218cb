/*
 * The one hash map. It is a vector (vec.h) whose items can also be found by their key.
 *
 * An item holds its own key. Items lie in the order in which they were added, so a position numbers
 * an item, other tables can refer to it by that number, and KP_EACH walks them in an order that
 * does not depend on any hash. A zeroed map is empty.
 *
 *     struct edge {
 *         uint32_t caller, callee; // the key
 *         uint64_t calls;
 *     };
 *
 *     KP_DEFINE_MAP_BY(edge_map, struct edge, caller, callee)
 *
 *     struct edge_map edges KP_CLEANUP(edge_map_release) = {0};
 *     edge_map_get(&edges, &(struct edge){.caller = 1, .callee = 2})->calls++;
 *
 * That takes one to three integer fields. For any other key, KP_DEFINE_MAP takes two functions in
 * their place: uint64_t hash(const type *) and bool same(const type *, const type *).
 *
 * For a map called NAME, whose `key` arguments need only the fields of the key:
 *
 *     NAME_find(map, key)         the item's position, or KP_NONE
 *     NAME_find_like(map, key, f) the same by a looser comparison, of items that hash alike
 *     NAME_lookup(map, key)       the item, or NULL
 *     NAME_add(map, item)         the position of the item with that key, after copying `item` in
 *                                 if there was none. It was new if `count` has grown
 *     NAME_get(map, item)         the same, but gives the item
 *     NAME_remove(map, position)  the last item moves into the gap
 *     NAME_drop_index(map)        frees the hash table, and leaves a plain vector. Call it before
 *                                 sorting. The next NAME_add() makes the table again
 *     NAME_reindex(map)           makes it again at once, after changing the map as a vector
 *     NAME_release(map)           frees the items too, but nothing that they point to
 *
 * Adding moves the items, so keep positions and not pointers. A key must not change in place.
 *
 * A header that only embeds a map says KP_DEFINE_MAP_TYPE, and the one file that searches it says
 * KP_DEFINE_MAP_FUNCTIONS_BY or KP_DEFINE_MAP_FUNCTIONS.
 */
#ifndef KP_BASE_MAP_H
#define KP_BASE_MAP_H

#include "base/index.h"

#define KP_DEFINE_MAP_TYPE(name, type)                                                             \
    struct name {                                                                                  \
        type *at;                                                                                  \
        size_t count, capacity;                                                                    \
        struct kp_index index;                                                                     \
    };

#define KP_MAP_FUNCTION static inline __attribute__((unused))

#define KP_DEFINE_MAP_FUNCTIONS(name, type, hash, same)                                            \
    KP_MAP_FUNCTION uint32_t name##_probe(const struct name *map, type const *key,                 \
                                          uint32_t key_hash)                                       \
    {                                                                                              \
        uint32_t slot = key_hash, position;                                                        \
                                                                                                   \
        assert(map->index.used == map->count);                                                     \
        while ((position = kp_index_next(&map->index, key_hash, &slot)) != KP_NONE)                \
            if (same(&map->at[position], key))                                                     \
                return position;                                                                   \
        return KP_NONE;                                                                            \
    }                                                                                              \
                                                                                                   \
    KP_MAP_FUNCTION uint32_t name##_find(const struct name *map, type const *key)                  \
    {                                                                                              \
        return name##_probe(map, key, (uint32_t)hash(key));                                        \
    }                                                                                              \
                                                                                                   \
    KP_MAP_FUNCTION uint32_t name##_find_like(const struct name *map, type const *key,             \
                                              bool (*like)(type const *, type const *))            \
    {                                                                                              \
        uint32_t wanted = (uint32_t)hash(key), slot = wanted, position;                            \
                                                                                                   \
        assert(map->index.used == map->count);                                                     \
        while ((position = kp_index_next(&map->index, wanted, &slot)) != KP_NONE)                  \
            if (like(&map->at[position], key))                                                     \
                return position;                                                                   \
        return KP_NONE;                                                                            \
    }                                                                                              \
                                                                                                   \
    KP_MAP_FUNCTION type *name##_lookup(const struct name *map, type const *key)                   \
    {                                                                                              \
        uint32_t position = name##_find(map, key);                                                 \
                                                                                                   \
        return position == KP_NONE ? NULL : &map->at[position];                                    \
    }                                                                                              \
                                                                                                   \
    KP_MAP_FUNCTION uint32_t name##_add(struct name *map, type const *item)                        \
    {                                                                                              \
        for (uint32_t i = map->index.used; i < map->count; i++)                                    \
            kp_index_add(&map->index, hash(&map->at[i]), i);                                       \
                                                                                                   \
        uint32_t item_hash = (uint32_t)hash(item);                                                 \
        uint32_t position = name##_probe(map, item, item_hash);                                    \
                                                                                                   \
        if (position != KP_NONE)                                                                   \
            return position;                                                                       \
        return kp_index_add(&map->index, item_hash, kp_vec_push(map, *item));                      \
    }                                                                                              \
                                                                                                   \
    KP_MAP_FUNCTION type *name##_get(struct name *map, type const *item)                           \
    {                                                                                              \
        uint32_t position = name##_add(map, item);                                                 \
                                                                                                   \
        return &map->at[position];                                                                 \
    }                                                                                              \
                                                                                                   \
    KP_MAP_FUNCTION void name##_remove(struct name *map, uint32_t position)                        \
    {                                                                                              \
        assert(map->index.used == map->count && position < map->count);                            \
        uint32_t last = (uint32_t)map->count - 1;                                                  \
                                                                                                   \
        kp_index_remove(&map->index, hash(&map->at[position]), position);                          \
        if (position != last) {                                                                    \
            kp_index_remove(&map->index, hash(&map->at[last]), last);                              \
            map->at[position] = map->at[last];                                                     \
            kp_index_add(&map->index, hash(&map->at[position]), position);                         \
        }                                                                                          \
        map->count--;                                                                              \
    }                                                                                              \
                                                                                                   \
    KP_MAP_FUNCTION void name##_drop_index(struct name *map)                                       \
    {                                                                                              \
        kp_index_release(&map->index);                                                             \
    }                                                                                              \
                                                                                                   \
    KP_MAP_FUNCTION void name##_reindex(struct name *map)                                          \
    {                                                                                              \
        kp_index_release(&map->index);                                                             \
        for (uint32_t i = 0; i < map->count; i++)                                                  \
            kp_index_add(&map->index, hash(&map->at[i]), i);                                       \
    }                                                                                              \
                                                                                                   \
    KP_MAP_FUNCTION void name##_release(struct name *map)                                          \
    {                                                                                              \
        kp_index_release(&map->index);                                                             \
        kp_vec_release(map);                                                                       \
    }

#define KP_DEFINE_MAP(name, type, hash, same)                                                      \
    KP_DEFINE_MAP_TYPE(name, type)                                                                 \
    KP_DEFINE_MAP_FUNCTIONS(name, type, hash, same)

/* KP_MAP_KEYS(step, a, b) is step(a) step(b). */
#define KP_MAP_KEYS(step, ...)                                                                     \
    KP_MAP_FOURTH(__VA_ARGS__, KP_MAP_KEYS_3, KP_MAP_KEYS_2, KP_MAP_KEYS_1, 0)(step, __VA_ARGS__)
#define KP_MAP_FOURTH(a, b, c, fourth, ...) fourth
#define KP_MAP_KEYS_1(step, a) step(a)
#define KP_MAP_KEYS_2(step, a, b) step(a) step(b)
#define KP_MAP_KEYS_3(step, a, b, c) step(a) step(b) step(c)
#define KP_MAP_HASH_KEY(field) hash = kp_hash_mix(hash, item->field);
#define KP_MAP_COMPARE_KEY(field) same = same && a->field == b->field;

/* It also defines NAME_hash(item) and NAME_same(a, b). */
#define KP_DEFINE_MAP_FUNCTIONS_BY(name, type, ...)                                                \
    KP_MAP_FUNCTION uint64_t name##_hash(type const *item)                                         \
    {                                                                                              \
        uint64_t hash = 1;                                                                         \
                                                                                                   \
        KP_MAP_KEYS(KP_MAP_HASH_KEY, __VA_ARGS__)                                                  \
        return hash;                                                                               \
    }                                                                                              \
                                                                                                   \
    KP_MAP_FUNCTION bool name##_same(type const *a, type const *b)                                 \
    {                                                                                              \
        bool same = true;                                                                          \
                                                                                                   \
        KP_MAP_KEYS(KP_MAP_COMPARE_KEY, __VA_ARGS__)                                               \
        return same;                                                                               \
    }                                                                                              \
                                                                                                   \
    KP_DEFINE_MAP_FUNCTIONS(name, type, name##_hash, name##_same)

#define KP_DEFINE_MAP_BY(name, type, ...)                                                          \
    KP_DEFINE_MAP_TYPE(name, type)                                                                 \
    KP_DEFINE_MAP_FUNCTIONS_BY(name, type, __VA_ARGS__)

#endif
