/*
 * Growable arrays. A zeroed one is empty. Growing moves the items, so keep indexes, not pointers.
 *
 * A vector owns its array, but nothing that its items point to. The macros take the address of any
 * struct with the members of KP_VEC, and may evaluate that more than once. Indexes are returned as
 * uint32_t, as entries are numbered everywhere, so a vector holds fewer than KP_NONE items.
 */
#ifndef KP_BASE_VEC_H
#define KP_BASE_VEC_H

#include <assert.h>

#include "base/memory.h"

#define KP_VEC(type)                                                                               \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t count, capacity;                                                                    \
    }
#define KP_AUTO_VEC KP_CLEANUP(kp_cleanup_free)

/* For the macros: moves the items to an array of `needed` or more, each of `size` bytes. */
KP_NEVER_NULL void *kp_vec_grow(void *items, size_t *capacity, size_t needed, size_t size);

/* For the macros: returns `index`, from which on a vector of `count` items must have `n`. */
static inline size_t kp_vec_checked(size_t index, size_t n, size_t count)
{
    assert(index <= count && n <= count - index);
    return index;
}

/* NOLINTBEGIN(bugprone-sizeof-expression): the items may well be pointers. */
#define KP_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->at))
/* NOLINTEND(bugprone-sizeof-expression) */

/* Afterwards `at` is not NULL, even if `needed` is 0. */
#define kp_vec_reserve(vec, needed)                                                                \
    ((vec)->at && (needed) <= (vec)->capacity                                                      \
         ? (void)0                                                                                 \
         : (void)((vec)->at =                                                                      \
                      kp_vec_grow((vec)->at, &(vec)->capacity, needed, KP_ITEM_SIZE(vec))))

/* Appends an item and returns its index. */
#define kp_vec_push(vec, ...)                                                                      \
    ({                                                                                             \
        __typeof__(*(vec)->at) item_ = __VA_ARGS__;                                                \
        kp_vec_reserve(vec, (vec)->count + 1);                                                     \
        (vec)->at[(vec)->count] = item_;                                                           \
        (uint32_t)(vec)->count++;                                                                  \
    })

/* Appends a zeroed item and returns its address. */
#define kp_vec_add(vec)                                                                            \
    ({                                                                                             \
        kp_vec_reserve(vec, (vec)->count + 1);                                                     \
        (__typeof__((vec)->at))memset(&(vec)->at[(vec)->count++], 0, KP_ITEM_SIZE(vec));           \
    })

#define kp_vec_insert(vec, index, ...)                                                             \
    ({                                                                                             \
        size_t where_ = kp_vec_checked(index, 0, (vec)->count);                                    \
        __typeof__(*(vec)->at) item_ = __VA_ARGS__;                                                \
        kp_vec_reserve(vec, (vec)->count + 1);                                                     \
        memmove(&(vec)->at[where_ + 1], &(vec)->at[where_],                                        \
                ((vec)->count++ - where_) * KP_ITEM_SIZE(vec));                                    \
        (vec)->at[where_] = item_;                                                                 \
    })

/* Removes `n` items, keeping the order of the others. */
#define kp_vec_erase(vec, index, n)                                                                \
    ({                                                                                             \
        size_t n_ = (n), where_ = kp_vec_checked(index, n_, (vec)->count);                         \
        (vec)->count -= n_;                                                                        \
        if (n_)                                                                                    \
            memmove(&(vec)->at[where_], &(vec)->at[where_ + n_],                                   \
                    ((vec)->count - where_) * KP_ITEM_SIZE(vec));                                  \
    })

/* The address of the last item, which must exist. */
#define kp_vec_last(vec) (&(vec)->at[kp_vec_checked((vec)->count - 1, 1, (vec)->count)])
#define kp_vec_last_or_null(vec) ((vec)->count ? kp_vec_last(vec) : NULL)
#define kp_vec_release(vec) (free((vec)->at), (vec)->at = NULL, (vec)->count = (vec)->capacity = 0)
/* Neither is stable, so a comparison must break ties if their order shows in an output. */
#define kp_vec_sort(vec, compare)                                                                  \
    ((vec)->count ? qsort((vec)->at, (vec)->count, KP_ITEM_SIZE(vec), compare) : (void)0)
#define kp_vec_sort_with(vec, compare, context)                                                    \
    ((vec)->count ? qsort_r((vec)->at, (vec)->count, KP_ITEM_SIZE(vec), compare, context) : (void)0)

/*
 * In a vector sorted by `field`: how many items have field <= key. No branch depends on an item,
 * as the CPU would guess half of those wrong.
 */
#define kp_vec_count_up_to(vec, field, key)                                                        \
    ({                                                                                             \
        size_t low_ = 0, span_ = (vec)->count;                                                     \
        for (size_t half_; (half_ = span_ / 2); span_ -= half_)                                    \
            low_ += half_ * ((vec)->at[low_ + half_].field <= (key));                              \
        low_ + (span_ && (vec)->at[low_].field <= (key));                                          \
    })

/* `item` points to each in turn. The body must not add to the vector. */
#define KP_EACH(item, vec)                                                                         \
    for (__auto_type item = (vec)->at; item && item < (vec)->at + (vec)->count; item++)

#endif
