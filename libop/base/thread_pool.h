/*
 * Threads that all run one function at the same time, each with its own number. The caller is
 * number 0, so a pool of one starts no thread. A run orders memory as pthread_join() does: the
 * threads see all that the caller did before it, and afterwards the caller sees all that they did.
 *
 * One thread owns a pool. The others inherit its priority, capabilities and blocked signals.
 */
#ifndef KP_BASE_THREAD_POOL_H
#define KP_BASE_THREAD_POOL_H

#include "base/memory.h"

struct kp_thread_pool;

/* It has fewer threads than `wanted` if the system allows no more, but always one. */
KP_NEVER_NULL struct kp_thread_pool *kp_thread_pool_create(size_t wanted);
void kp_thread_pool_destroy(struct kp_thread_pool *pool);
KP_DEFINE_AUTO(kp_thread_pool)

size_t kp_thread_pool_size(const struct kp_thread_pool *pool);
/* Returns when `run` has returned in each thread. */
void kp_thread_pool_run(struct kp_thread_pool *pool, void (*run)(void *context, size_t thread),
                        void *context);

/*
 * How many threads a command should read with: one for each CPU that it may use, up to a few. Each
 * takes descriptors and address space, so under a tight limit on either it is one.
 */
size_t kp_reader_threads(void);

#endif
