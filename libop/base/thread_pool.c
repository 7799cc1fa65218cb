#include "base/thread_pool.h"

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/resource.h>

enum {
    MOST_READERS = 8,
    FEWEST_DESCRIPTORS = 256
};

struct member {
    struct kp_thread_pool *pool;
    pthread_t thread;
    sem_t start;
};

struct kp_thread_pool {
    void (*run)(void *context, size_t thread); /* NULL tells the threads to end */
    void *context;
    sem_t finished;
    size_t size;
    struct member members[]; /* the first stands for the caller, and is not used */
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0) /* a signal handler has run */
        ;
}

static void *serve(void *context)
{
    struct member *member = context;
    struct kp_thread_pool *pool = member->pool;

    for (await(&member->start); pool->run; await(&member->start)) {
        pool->run(pool->context, (size_t)(member - pool->members));
        sem_post(&pool->finished);
    }
    return NULL;
}

struct kp_thread_pool *kp_thread_pool_create(size_t wanted)
{
    struct kp_thread_pool *pool = kp_alloc(1, sizeof *pool + wanted * sizeof *pool->members);

    sem_init(&pool->finished, 0, 0);
    for (pool->size = 1; pool->size < wanted; pool->size++) {
        struct member *member = &pool->members[pool->size];

        member->pool = pool;
        sem_init(&member->start, 0, 0);
        if (pthread_create(&member->thread, NULL, serve, member) != 0)
            break;
    }
    return pool;
}

void kp_thread_pool_destroy(struct kp_thread_pool *pool)
{
    if (!pool)
        return;
    pool->run = NULL;
    for (size_t i = 1; i < pool->size; i++) {
        sem_post(&pool->members[i].start);
        pthread_join(pool->members[i].thread, NULL);
    }
    free(pool);
}

size_t kp_thread_pool_size(const struct kp_thread_pool *pool)
{
    return pool->size;
}

void kp_thread_pool_run(struct kp_thread_pool *pool, void (*run)(void *context, size_t thread),
                        void *context)
{
    assert(run);
    pool->run = run;
    pool->context = context;
    for (size_t i = 1; i < pool->size; i++)
        sem_post(&pool->members[i].start);
    run(context, 0);
    for (size_t i = 1; i < pool->size; i++)
        await(&pool->finished);
}

size_t kp_reader_threads(void)
{
    struct rlimit descriptors, memory;
    cpu_set_t cpus;

    if (getrlimit(RLIMIT_NOFILE, &descriptors) != 0 || descriptors.rlim_cur < FEWEST_DESCRIPTORS ||
        getrlimit(RLIMIT_AS, &memory) != 0 || memory.rlim_cur != RLIM_INFINITY)
        return 1;
    /* It fails on a machine with more CPUs than the set has room for. */
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return MOST_READERS;
    return (size_t)KP_MIN(CPU_COUNT(&cpus), (int)MOST_READERS);
}
