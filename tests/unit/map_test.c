#include "base/map.h"
#include "base/order.h"
#include "unit/unit.h"

enum {
    KEYS = 500
};

struct pair {
    uint32_t key, value;
};

/* Few hashes, so that most keys collide. */
static uint64_t pair_hash(const struct pair *pair)
{
    return kp_hash_mix(1, pair->key % 37);
}

static bool pair_same(const struct pair *a, const struct pair *b)
{
    return a->key == b->key;
}

KP_DEFINE_MAP(pair_map, struct pair, pair_hash, pair_same)

struct triple {
    uint64_t wide;
    uint32_t narrow;
    bool flag;
    uint32_t value;
};

KP_DEFINE_MAP_BY(triple_map, struct triple, wide, narrow, flag)

TEST(each_named_field_is_part_of_the_key_and_no_other)
{
    const struct triple zero = {0}, same = {.value = 1};
    const struct triple others[] = {{.wide = UINT64_C(1) << 40}, {.narrow = 1}, {.flag = true}};

    assert_true(triple_map_same(&zero, &same));
    assert_int_equal(triple_map_hash(&zero), triple_map_hash(&same));
    for (size_t i = 0; i < KP_COUNT(others); i++) {
        assert_false(triple_map_same(&zero, &others[i]));
        assert_int_not_equal(triple_map_hash(&zero), triple_map_hash(&others[i]));
    }
}

static int by_falling_key(const void *a, const void *b)
{
    return KP_COMPARE(((const struct pair *)b)->key, ((const struct pair *)a)->key);
}

TEST(a_map_agrees_with_an_array_through_adding_and_removing)
{
    struct pair_map map KP_CLEANUP(pair_map_release) = {0};
    uint32_t values[KEYS] = {0};
    uint64_t seed = 1;

    for (int step = 0; step < 20000; step++) {
        struct pair key = {.key = (uint32_t)random_below(&seed, KEYS)};
        const struct pair *found = pair_map_lookup(&map, &key);

        assert_int_equal(found ? found->value : 0, values[key.key]);
        if (found && random_below(&seed, 2)) {
            pair_map_remove(&map, pair_map_find(&map, &key));
            values[key.key] = 0;
        } else {
            pair_map_get(&map, &key)->value++;
            values[key.key]++;
        }
    }
}

TEST(items_are_numbered_as_they_came_and_found_again_after_a_sort)
{
    struct pair_map map KP_CLEANUP(pair_map_release) = {0};

    for (uint32_t key = 0; key < KEYS; key++)
        assert_int_equal(pair_map_add(&map, &(struct pair){.key = key}), key);
    pair_map_drop_index(&map);
    kp_vec_sort(&map, by_falling_key);
    assert_int_equal(pair_map_add(&map, &(struct pair){.key = 0}), KEYS - 1);
    assert_int_equal(map.count, KEYS);
}

TEST(ranks_are_sorted_and_equal_ones_keep_their_order)
{
    struct kp_rank ranks[KEYS];
    uint32_t keys[KEYS];
    uint64_t seed = 1;

    for (uint32_t count = 0; count <= KEYS; count++) {
        for (uint32_t i = 0; i < count; i++) {
            keys[i] = (uint32_t)(random_below(&seed, 4) << random_below(&seed, 1 + count % 31));
            ranks[i] = (struct kp_rank){.key = keys[i], .position = i};
        }
        kp_sort_ranks(ranks, count);
        for (uint32_t i = 0; i < count; i++)
            assert_int_equal(ranks[i].key, keys[ranks[i].position]);
        for (uint32_t i = 1; i < count; i++)
            assert_true(
                ranks[i - 1].key < ranks[i].key ||
                (ranks[i - 1].key == ranks[i].key && ranks[i - 1].position < ranks[i].position));
    }
}

RUN_TESTS(cmocka_unit_test(ranks_are_sorted_and_equal_ones_keep_their_order),
          cmocka_unit_test(each_named_field_is_part_of_the_key_and_no_other),
          cmocka_unit_test(a_map_agrees_with_an_array_through_adding_and_removing),
          cmocka_unit_test(items_are_numbered_as_they_came_and_found_again_after_a_sort))
