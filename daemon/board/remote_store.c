#include "daemon/board/remote_store.h"

#include "board/batch_codec.h"
#include "board/errand.h"
#include "record/keeping.h"

void remote_store_open(struct store *store, struct kp_link *desktop, const struct kp_run *run)
{
    store->desktop = desktop;
    kp_strings_add(&store->search.releases, run->release);
}

struct kp_error *remote_store_begin_session(const struct store *store)
{
    return kp_link_ask(store->desktop, KP_MESSAGE_BEGIN_SESSION, NULL, NULL);
}

static void put_job(struct kp_buf *out, const struct store_job *job)
{
    KP_PUT_NUMBERS(out, job->spends_reserve, job->shrinks, job->commit.batch != NULL, job->end);
    kp_buf_string(out, job->name);
    kp_buf_string(out, job->saved_session);
    kp_errand_put_strings(out, &job->in_use.list);
    if (job->commit.batch)
        kp_batch_encode(out, job->commit.batch);
}

static char *get_name(struct kp_cursor *cursor)
{
    KP_AUTO_FREE char *name = kp_cursor_string(cursor);

    return *name ? KP_TAKE(name) : NULL;
}

bool remote_store_get_job(const struct kp_buf *question, struct store_job *job)
{
    struct kp_cursor cursor = kp_cursor_of(question);
    KP_AUTO_STRINGS struct kp_strings in_use = {0};
    uint64_t spends_reserve, shrinks, has_batch;

    KP_GET_NUMBERS(&cursor, &spends_reserve, &shrinks, &has_batch);
    job->spends_reserve = spends_reserve;
    job->shrinks = shrinks;
    job->end = kp_cursor_below(&cursor, SESSION_DELETED + 1);
    job->name = get_name(&cursor);
    job->saved_session = get_name(&cursor);
    kp_errand_get_strings(&cursor, &in_use);
    KP_EACH(build, &in_use)
        kp_names_add(&job->in_use, *build);
    if (has_batch)
        job->commit.batch = kp_batch_decode(&cursor);
    if (job->end == SESSION_SAVED && !job->name)
        job->name = kp_strdup("");
    return !cursor.failed;
}

void remote_store_put_outcome(struct kp_buf *answer, const struct store_job *job)
{
    const bool flags[] = {job->directory_gone, job->ended, job->images_crowd, job->wants_pruning,
                          job->wants_shrinking};

    for (size_t i = 0; i < KP_COUNT(flags); i++)
        kp_buf_u8(answer, flags[i]);
    kp_put_error(answer, job->commit_failure);
    kp_put_error(answer, job->end_failure);
    kp_put_error(answer, job->lesser_failure);
}

static void get_outcome(const struct kp_buf *answer, struct store_job *job)
{
    struct kp_cursor cursor = kp_cursor_of(answer);
    bool *const flags[] = {&job->directory_gone, &job->ended, &job->images_crowd,
                           &job->wants_pruning, &job->wants_shrinking};

    for (size_t i = 0; i < KP_COUNT(flags); i++)
        *flags[i] = kp_cursor_u8(&cursor);
    job->commit_failure = kp_get_error(&cursor);
    job->end_failure = kp_get_error(&cursor);
    KP_AUTO(kp_error) lesser_failure = kp_get_error(&cursor);

    if (!job->lesser_failure)
        job->lesser_failure = KP_TAKE(lesser_failure);
}

void remote_store_run(struct store_job *job)
{
    struct store *store = job->store;
    KP_AUTO_BUF struct kp_buf question = {0}, answer = {0};
    bool grew = false;

    job->lesser_failure = kp_keep_images(
        &job->commit.images, (struct kp_shelf){.desktop = store->desktop}, &store->search, &grew);
    put_job(&question, job);
    job->commit_failure = kp_link_ask(store->desktop, KP_MESSAGE_COMMIT, &question, &answer);
    if (!job->commit_failure)
        get_outcome(&answer, job);
}
