#include "daemon/worker.h"

#include <assert.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/file.h"

enum {
    PATIENCE_SECONDS = 5
};

struct work_list {
    struct kp_work *first, *last;
};

struct worker {
    pthread_t loop, thread;
    bool started, signalled;
    int finished_fd; /* an eventfd */
    uint64_t submitted, collected;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct work_list waiting, finished;
    bool stopping, hurried;
};

static void list_push(struct work_list *list, struct kp_work *work)
{
    work->next = NULL;
    if (list->first)
        list->last->next = work;
    else
        list->first = work;
    list->last = work;
}

static struct kp_work *list_pop(struct work_list *list)
{
    struct kp_work *work = list->first;

    if (work)
        list->first = work->next;
    return work;
}

struct kp_error *worker_create(const struct poller *poller, struct worker **result)
{
    struct worker *worker = *result = KP_NEW(struct worker);

    worker->loop = pthread_self();
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->changed, NULL);
    worker->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return poller_watch(poller, worker->finished_fd, 0, &worker->signalled);
}

/* NULL when it is time to stop. */
static struct kp_work *await_work(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping && !worker->waiting.first)
        pthread_cond_wait(&worker->changed, &worker->lock);
    struct kp_work *work = NULL;

    if (!worker->stopping)
        work = list_pop(&worker->waiting);
    pthread_mutex_unlock(&worker->lock);
    return work;
}

static void *run_thread(void *context)
{
    struct worker *worker = context;

    /* The loop's priority is inherited, but only the draining of the rings is urgent. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), 0);
    for (struct kp_work *work; (work = await_work(worker));) {
        work->run(work);
        pthread_mutex_lock(&worker->lock);
        bool wakes = worker->hurried || !work->unhurried;

        list_push(&worker->finished, work);
        pthread_mutex_unlock(&worker->lock);
        if (wakes)
            eventfd_write(worker->finished_fd, 1);
    }
    return NULL;
}

struct kp_error *worker_start(struct worker *worker)
{
    assert(!worker->started);
    int code = pthread_create(&worker->thread, NULL, run_thread, worker);

    worker->started = code == 0;
    if (code)
        return kp_error_advise(kp_error_os(code, "cannot start a thread"), "raise 'ulimit -u'");
    return NULL;
}

void worker_submit(void *context, struct kp_work *work)
{
    struct worker *worker = context;

    assert(pthread_equal(pthread_self(), worker->loop) && work->run && work->done);
    worker->submitted++;
    pthread_mutex_lock(&worker->lock);
    list_push(&worker->waiting, work);
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

static void finish(struct worker *worker, struct kp_work *work)
{
    assert(pthread_equal(pthread_self(), worker->loop) && worker->collected < worker->submitted);
    worker->collected++;
    work->done(work);
}

void worker_collect(struct worker *worker)
{
    eventfd_t count;

    if (worker->signalled)
        eventfd_read(worker->finished_fd, &count);
    worker->signalled = false;
    pthread_mutex_lock(&worker->lock);
    struct work_list finished = worker->finished;

    worker->finished.first = NULL;
    pthread_mutex_unlock(&worker->lock);
    for (struct kp_work *work; (work = list_pop(&finished));)
        finish(worker, work);
}

void worker_hurry(struct worker *worker, bool hurried)
{
    pthread_mutex_lock(&worker->lock);
    worker->hurried = hurried;
    if (hurried && worker->finished.first)
        eventfd_write(worker->finished_fd, 1);
    pthread_mutex_unlock(&worker->lock);
}

void worker_run_here(struct worker *worker)
{
    assert(!worker->started);
    for (struct kp_work *work; (work = list_pop(&worker->waiting));) {
        work->run(work);
        finish(worker, work);
    }
}

uint64_t worker_ticket(const struct worker *worker)
{
    return worker->submitted;
}

bool worker_is_past(const struct worker *worker, uint64_t ticket)
{
    return worker->collected >= ticket;
}

static bool stop_thread(struct worker *worker)
{
    struct timespec deadline;

    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    return pthread_timedjoin_np(worker->thread, NULL, &deadline) == 0;
}

bool worker_destroy(struct worker *worker)
{
    if (!worker)
        return true;
    if (worker->started && !stop_thread(worker))
        return false;
    for (struct kp_work *work;
         (work = list_pop(&worker->finished)) || (work = list_pop(&worker->waiting));)
        finish(worker, work);
    kp_close(&worker->finished_fd);
    free(worker);
    return true;
}
