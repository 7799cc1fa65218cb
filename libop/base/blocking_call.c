#include "base/blocking_call.h"

#include <pthread.h>

#include "base/clock.h"

struct kp_blocking_call {
    void (*run)(void *context);
    void (*release)(void *context);
    void *context;
    pthread_t thread;
    bool has_thread; /* that has not been joined */
    int owners;      /* the caller and the thread: the last to let go frees it */
};

static void let_go(struct kp_blocking_call *call)
{
    if (__atomic_sub_fetch(&call->owners, 1, __ATOMIC_ACQ_REL))
        return;
    call->release(call->context);
    free(call);
}

static void *run_thread(void *context)
{
    struct kp_blocking_call *call = context;

    call->run(call->context);
    let_go(call);
    return NULL;
}

struct kp_blocking_call *kp_blocking_call_start(void (*run)(void *context),
                                                void (*release)(void *context), void *context)
{
    struct kp_blocking_call *call = KP_NEW(struct kp_blocking_call);

    *call =
        (struct kp_blocking_call){.run = run, .release = release, .context = context, .owners = 2};
    call->has_thread = pthread_create(&call->thread, NULL, run_thread, call) == 0;
    if (!call->has_thread)
        run_thread(call);
    return call;
}

static uint64_t cpu_time(pthread_t thread)
{
    struct timespec time;
    clockid_t clock;

    if (pthread_getcpuclockid(thread, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return KP_FOREVER; /* it has ended */
    return (uint64_t)time.tv_sec * KP_SECOND + (uint64_t)time.tv_nsec;
}

static bool join_within(pthread_t thread, uint64_t duration)
{
    uint64_t end = kp_clock(CLOCK_REALTIME) + duration;
    struct timespec deadline = {.tv_sec = (time_t)(end / KP_SECOND),
                                .tv_nsec = (long)(end % KP_SECOND)};

    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

bool kp_blocking_call_wait(struct kp_blocking_call *call, uint64_t patience)
{
    while (call->has_thread) {
        uint64_t before = cpu_time(call->thread);

        if (join_within(call->thread, patience))
            call->has_thread = false;
        else if (before != KP_FOREVER && cpu_time(call->thread) == before)
            return false;
    }
    return true;
}

void kp_blocking_call_destroy(struct kp_blocking_call *call)
{
    if (!call)
        return;
    if (call->has_thread)
        pthread_detach(call->thread);
    let_go(call);
}
