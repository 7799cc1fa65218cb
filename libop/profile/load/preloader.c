#include "profile/load/preloader.h"

#include <assert.h>
#include <pthread.h>

#include "base/thread_pool.h"
#include "profile/select/excerpts.h"
#include "symbols/debuginfod.h"

struct kp_preloader {
    struct kp_profile *profile;
    struct kp_error *(*load)(void *context, struct kp_preloader *preloader);
    void *context;
    struct kp_error *error;
    struct kp_finder *finders; /* one for each thread */
    bool *requested;           /* for the first `images` */
    size_t images;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t changed;
    KP_VEC(struct kp_profile_image *) queue;
    size_t next;
    bool closed;
};

void kp_preloader_request(struct kp_preloader *preloader, uint32_t number)
{
    if (number >= preloader->images || preloader->requested[number])
        return;
    struct kp_profile_image *image = kp_reading_symbols_of(
        preloader->profile->reading, kp_whole_image(preloader->profile->images.at[number]));

    preloader->requested[number] = true;
    if (image->image.kind == KP_IMAGE_LABEL || image->binary)
        return;
    pthread_mutex_lock(&preloader->lock);
    assert(!preloader->closed);
    kp_vec_push(&preloader->queue, image);
    pthread_cond_signal(&preloader->changed);
    pthread_mutex_unlock(&preloader->lock);
}

/* NULL when there will be no more. */
static struct kp_profile_image *await_request(struct kp_preloader *preloader)
{
    pthread_mutex_lock(&preloader->lock);
    while (preloader->next == preloader->queue.count && !preloader->closed)
        pthread_cond_wait(&preloader->changed, &preloader->lock);
    struct kp_profile_image *image = NULL;

    if (preloader->next < preloader->queue.count)
        image = preloader->queue.at[preloader->next++];
    pthread_mutex_unlock(&preloader->lock);
    return image;
}

static void notice(void *spoke, const char *message)
{
    (void)message;
    *(bool *)spoke = true;
}

static bool wants_server(const struct kp_binary *binary)
{
    for (size_t i = 0; i < KP_PARTS; i++)
        if (binary->files.not_served[i])
            return kp_debuginfod_is_set_up();
    return false;
}

static void preload(struct kp_profile_image *image, struct kp_finder *finder)
{
    bool spoke = false;
    const struct kp_notes notes = {.emit = notice, .context = &spoke};
    struct kp_binary *binary = kp_binary_create(&image->image, finder);

    finder->notes = &notes;
    kp_functions_read_ahead(&binary->functions);
    finder->notes = NULL;
    kp_names_release(&finder->warnings);
    kp_binary_move(binary, NULL);
    if (spoke || wants_server(binary))
        kp_binary_destroy(KP_TAKE(binary));
    image->binary = binary;
}

static void run_thread(void *context, size_t thread)
{
    struct kp_preloader *preloader = context;

    if (thread == 0) {
        preloader->error = preloader->load(preloader->context, preloader);
        pthread_mutex_lock(&preloader->lock);
        preloader->closed = true;
        if (preloader->error)
            preloader->next = preloader->queue.count;
        pthread_cond_broadcast(&preloader->changed);
        pthread_mutex_unlock(&preloader->lock);
    }
    for (struct kp_profile_image *image; (image = await_request(preloader));)
        preload(image, &preloader->finders[thread]);
}

struct kp_error *kp_preloader_run(struct kp_profile *profile,
                                  struct kp_error *(*load)(void *context,
                                                           struct kp_preloader *preloader),
                                  void *context)
{
    size_t threads = kp_reader_threads();

    if (threads == 1 || !kp_profile_has(profile, KP_BY(SYMBOL) | KP_BY(LINE)))
        return load(context, NULL);
    KP_AUTO_FREE struct kp_finder *finders = KP_NEW_ARRAY(struct kp_finder, threads);
    KP_AUTO_FREE bool *requested = KP_NEW_ARRAY(bool, profile->images.count);
    KP_AUTO(kp_thread_pool) pool = kp_thread_pool_create(threads);
    struct kp_preloader preloader = {.profile = profile,
                                     .load = load,
                                     .context = context,
                                     .finders = finders,
                                     .requested = requested,
                                     .images = profile->images.count,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER};

    for (size_t i = 0; i < threads; i++) {
        kp_reading_set_up_finder(profile->reading, &finders[i]);
        finders[i].server_failed = true;
    }
    kp_thread_pool_run(pool, run_thread, &preloader);
    for (size_t i = 0; i < threads; i++)
        kp_finder_release(&finders[i]);
    free(preloader.queue.at);
    return preloader.error;
}
