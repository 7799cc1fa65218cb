/*
 * Allocation and scope guards, and the conventions of all of libop.
 *
 * Allocation does not return failure: it ends the process with a message and status 1. The store is
 * built to survive kill -9 at any moment, so that exit loses no more than a kill would, and no
 * caller carries an error path that overcommit would never let it take.
 *
 * Unless its header says otherwise, these hold of every type:
 *
 *     - kp_x_create() and kp_x_destroy() go with an object on the heap. Destroying NULL is allowed.
 *     - kp_x_release() frees what a struct in the caller's memory owns. A zeroed one owns nothing.
 *     - Nothing locks. One thread at a time may use an object, and any number may read a const one.
 *     - assert() is for the program's own mistakes. Bad input, from anywhere, gets an error.
 */
#ifndef KP_BASE_MEMORY_H
#define KP_BASE_MEMORY_H

#include <assert.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define KP_PRINTF(format_at, first) __attribute__((format(printf, format_at, first)))
#define KP_MUST_CHECK __attribute__((warn_unused_result))
#define KP_NEVER_NULL __attribute__((returns_nonnull))
#define KP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
/* These three evaluate their arguments twice. KP_COMPARE gives -1, 0 or 1, for qsort(). */
#define KP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define KP_MAX(a, b) ((a) > (b) ? (a) : (b))
#define KP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* "No such entry", wherever entries are numbered. */
#define KP_NONE UINT32_MAX

/* Zeroed memory for `count` items, which may be 0. All that these return goes to free(). */
KP_NEVER_NULL void *kp_alloc(size_t count, size_t size);
/*
 * For a table that is read at random, whose bytes are a power of two. It is not zeroed. It starts
 * on a cache line, and a large one gets huge pages.
 */
KP_NEVER_NULL void *kp_alloc_table(size_t count, size_t size);
/* As reallocarray(): the part that is new is not zeroed. A large array gets huge pages too. */
KP_NEVER_NULL void *kp_resize(void *memory, size_t count, size_t size);
/*
 * From now on an array of `bytes` or more goes back to the system when it is freed. Left alone,
 * malloc keeps it for the same thread's later use, which is faster but raises the peak.
 */
void kp_give_back_large_arrays(int bytes);
KP_NEVER_NULL char *kp_strdup(const char *text);
KP_NEVER_NULL char *kp_strndup(const char *text, size_t length);
KP_NEVER_NULL KP_PRINTF(1, 2) char *kp_format(const char *format, ...);
KP_NEVER_NULL KP_PRINTF(1, 0) char *kp_vformat(const char *format, va_list arguments);
/* For what other libraries allocate: returns `memory` unless it is NULL. */
KP_NEVER_NULL void *kp_allocated(void *memory);

/* For a function that only prefetches. GCC takes a call of one to have no effect, and drops it. */
#define KP_PREFETCHER static inline __attribute__((always_inline)) void

#define KP_NEW(type) ((type *)kp_alloc(1, sizeof(type)))
#define KP_NEW_ARRAY(type, count) ((type *)kp_alloc(count, sizeof(type)))

/* Frees *slot and stores `text`, which the slot then owns. */
void kp_replace_string(char **slot, char *text);

/*
 * Frees the pointer at the start of a variable. So it guards a plain pointer, and also a struct
 * whose first member is all that it owns, such as a vector or a buffer.
 */
void kp_cleanup_free(void *pointer_to_pointer);
/*
 * Closes *fd unless it is negative, and sets it to -1. It keeps errno, so a guard hides no cause.
 */
void kp_close(int *fd);

/* A guarded variable needs an initializer, as its guard runs however the scope is left. */
#define KP_CLEANUP(function) __attribute__((cleanup(function)))
#define KP_AUTO_FREE KP_CLEANUP(kp_cleanup_free)
#define KP_AUTO_FD KP_CLEANUP(kp_close)

/* KP_DEFINE_AUTO(kp_x) lets `KP_AUTO(kp_x) x = ...` call kp_x_destroy(x) at the end of a scope. */
#define KP_DEFINE_AUTO(type)                                                                       \
    static inline void type##_cleanup(struct type **object)                                        \
    {                                                                                              \
        type##_destroy(*object);                                                                   \
    }
#define KP_AUTO(type) KP_CLEANUP(type##_cleanup) struct type *

/* Moves ownership out of a guarded variable. */
#define KP_TAKE(pointer)                                                                           \
    ({                                                                                             \
        __auto_type taken_ = (pointer);                                                            \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

static inline int kp_take_fd(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

#endif
