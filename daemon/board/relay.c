#include "daemon/board/relay.h"

#include "base/file.h"
#include "board/build_tree.h"
#include "board/visit.h"
#include "daemon/board/clients.h"
#include "daemon/board/remote_store.h"
#include "daemon/log.h"
#include "daemon/process.h"
#include "daemon/running_kernel.h"
#include "store/session/writer.h"

/* Of these, the files are on the desktop. The board gets all other recording options. */
static const char *const own_options[] = {"vmlinux", "no-vmlinux", "map-file", "image-path",
                                          "config",  "log-file",   "max-size"};

struct relay {
    struct kp_cli *cli;
    const struct relay_settings *settings;
    char *directory;
    struct kp_notes notes; /* for the user while there is one, and then for the log */
    struct log log;
    struct poller poller;
    struct server server;
    struct clients clients;
    struct store store;
    struct kp_visit visit;
    struct kp_run run; /* the last that was committed; until then, only what the desktop says */
    struct kp_image kernel; /* with the path of --vmlinux, if that was given */
    bool has_session, ready;
};

static void tell(void *context, const char *message)
{
    struct relay *relay = context;
    bool has_user = !relay->ready || relay->settings->has_job;

    kp_note(has_user ? &relay->cli->notes : &relay->log.notes, "%s", message);
}

static struct kp_error *open_session_dir(struct relay *relay)
{
    const struct kp_recording_options *options = relay->settings->options;
    const struct kp_board_options *board = relay->settings->board;

    kp_recording_options_describe(options, &relay->run);
    relay->run.release = kp_strdup("");
    relay->run.on = kp_strdup(board->host);
    relay->run.ssh_config = board->ssh_config ? kp_absolute_path(board->ssh_config) : kp_strdup("");
    KP_TRY(poller_open(&relay->poller));
    KP_TRY(store_open(&relay->store, relay->settings->directory, &relay->run, options->max_size));
    relay->store.search.here = true;
    relay->directory = kp_absolute_path(relay->settings->directory);
    KP_TRY(log_open(&relay->log, options->log_file, relay->store.writer->dir));
    relay->log.quiet = relay->settings->ready_fd;
    return server_open(&relay->server, relay->directory);
}

static bool goes_to_board(const char *given)
{
    KP_AUTO_FREE char *name = kp_strndup(given + 2, strcspn(given + 2, "="));

    return kp_option_table_has(kp_recording_options_table(), given) &&
           kp_find_word(own_options, KP_COUNT(own_options), name) < 0;
}

static struct kp_error *send_errand(struct relay *relay)
{
    KP_AUTO_ERRAND struct kp_errand errand = {.duration = relay->settings->duration,
                                              .pid = relay->settings->pid};

    /* A panic takes what has not been sent. */
    kp_strings_add(&errand.options, "--flush-interval=1s");
    KP_EACH(given, &relay->cli->given)
        if (goes_to_board(*given))
            kp_strings_add(&errand.options, *given);
    KP_EACH(word, &relay->cli->words)
        kp_strings_add(&errand.command, *word);
    return kp_visit_begin(&relay->visit, &errand);
}

static struct kp_error *find_drivers(struct relay *relay, const struct kp_buf *question,
                                     struct kp_buf *answer)
{
    const struct board_kernel board = {.options = relay->settings->options,
                                       .kernel = &relay->kernel,
                                       .search = &relay->store.search,
                                       .notes = &relay->notes,
                                       .dir = relay->store.writer->dir};
    struct kp_cursor cursor = kp_cursor_of(question);

    if (relay->has_session || relay->kernel.name)
        return kp_link_nonsense();
    relay->kernel = kp_get_image(&cursor);
    kp_replace_string(&relay->kernel.path, kp_strdup(""));
    if (cursor.failed || relay->kernel.kind != KP_IMAGE_KERNEL || !relay->kernel.id.size)
        return kp_link_nonsense();
    KP_TRY(running_kernel_check_files(board.options, board.notes, &relay->kernel));
    return running_kernel_answer_board(&board, answer);
}

/* Only now is a session set aside, as the start has worked. */
static struct kp_error *begin_session(struct relay *relay)
{
    if (relay->has_session)
        return kp_link_nonsense();
    KP_TRY(store_begin_session(&relay->store, relay->settings->new_session, kp_wall_clock()));
    relay->has_session = true;
    return NULL;
}

/* Reports look for files and suggest commands by these, so they are never the board's to set. */
static void set_own_paths(const struct relay *relay, struct kp_batch *batch)
{
    kp_replace_string(&batch->run.on, kp_strdup(relay->run.on));
    kp_replace_string(&batch->run.ssh_config, kp_strdup(relay->run.ssh_config));
    kp_strings_release(&batch->run.image_paths);
    KP_EACH(path, &relay->run.image_paths)
        kp_strings_add(&batch->run.image_paths, *path);
    KP_EACH(block, &batch->blocks)
        KP_EACH(image, &(*block)->images)
            if (image->kind == KP_IMAGE_KERNEL)
                kp_replace_string(&image->path, kp_strdup(kp_text_or(relay->kernel.path, "")));
}

static struct kp_error *commit(struct relay *relay, const struct kp_buf *question,
                               struct kp_buf *answer)
{
    KP_CLEANUP(store_job_release) struct store_job job = {.store = &relay->store};

    if (!relay->has_session || !remote_store_get_job(question, &job))
        return kp_link_nonsense();
    if (!clients_allow(&relay->clients, &job)) {
        job.end = SESSION_GOES_ON;
        kp_replace_string(&job.saved_session, NULL);
        job.end_failure = kp_error_new("only the desktop may save or delete its sessions");
    }
    if (job.commit.batch)
        set_own_paths(relay, job.commit.batch);
    store_job_run(&job);
    if (job.commit.batch && !job.commit_failure) {
        kp_run_release(&relay->run);
        relay->run = kp_run_copy(&job.commit.batch->run);
    }
    remote_store_put_outcome(answer, &job);
    return NULL;
}

static struct kp_error *answer_question(struct relay *relay, const struct kp_message *question,
                                        struct kp_buf *answer)
{
    const struct kp_build_tree tree = {.dir = relay->store.writer->dir,
                                       .search = &relay->store.search};

    if (question->type == KP_MESSAGE_BEGIN_SESSION)
        return begin_session(relay);
    if (question->type == KP_MESSAGE_FIND_DRIVERS)
        return find_drivers(relay, &question->body, answer);
    if (question->type == KP_MESSAGE_COMMIT)
        return commit(relay, &question->body, answer);
    if (!kp_build_tree_is_asked(question->type))
        return kp_link_nonsense();
    relay->store.retention.images_changed = true;
    return kp_build_tree_answer(&tree, question, answer);
}

static void become_ready(struct relay *relay)
{
    const struct relay_settings *settings = relay->settings;

    relay->ready = true;
    relay->store.notes = relay->store.writer->notes = &relay->log.notes;
    if (!settings->owner_pid || settings->has_job) /* kp_top's own is for nobody else */
        kp_board_announce(settings->board->host, relay->directory);
    if (settings->ready_fd && !settings->has_job)
        process_leave_terminal();
    if (settings->ready_fd)
        process_tell_ready(settings->ready_fd);
}

static void take_message(struct relay *relay, struct kp_message *message)
{
    KP_AUTO_BUF struct kp_buf answer = {0};

    if (message->type == KP_MESSAGE_READY && !relay->ready)
        become_ready(relay);
    else if (message->type == KP_MESSAGE_LOG)
        kp_note(&relay->log.notes, "%s", kp_buf_text(&message->body));
    else if (message->type == KP_MESSAGE_REPLY)
        clients_take_reply(&relay->clients, &message->body);
    else if (message->type)
        kp_link_answer(&relay->visit.ssh.link, answer_question(relay, message, &answer), &answer);
}

static struct kp_error *serve(struct relay *relay)
{
    KP_AUTO_MESSAGE struct kp_message message = {0};

    while (!relay->visit.ended) {
        KP_TRY(kp_visit_wait(&relay->visit, relay->poller.fd, &message));
        take_message(relay, &message);
        relay->server.readable = true;
        server_handle(&relay->server);
    }
    relay->cli->status = relay->visit.status;
    if (relay->ready)
        return NULL;
    return kp_error_new("the daemon on %s ended with status %d before it was sampling; see dmesg "
                        "there, as it may have run out of memory",
                        relay->settings->board->host, relay->visit.status);
}

/* So that each report says why the recording ends where it does. */
static struct kp_error *note_early_end(struct relay *relay, struct kp_error *error)
{
    KP_AUTO(kp_batch) batch = kp_batch_create();

    if (!error || !relay->ready || !relay->run.end)
        return error;
    batch->run = kp_run_copy(&relay->run);
    batch->run.recorded &= ~(uint64_t)KP_RUN_GOES_ON;
    memset(batch->run.counters, 0, sizeof batch->run.counters);
    kp_run_notes_add(&batch->run.notes, KP_RUN_NOTE(KP_NOTE_BOARD_LOST, error->message));
    kp_note_error(&relay->log.notes, kp_writer_commit(relay->store.writer, batch));
    error = kp_error_advise(error, "what was recorded until %s is in %s",
                            kp_moment_text(relay->run.end).text, relay->directory);
    if (relay->log.quiet)
        kp_note(&relay->log.notes, "%s", error->message);
    return error;
}

static struct kp_error *record(struct relay *relay)
{
    const struct relay_settings *settings = relay->settings;

    if (settings->owner_pid)
        process_end_with(settings->owner_pid);
    KP_TRY(open_session_dir(relay));
    log_release_held(&relay->log);
    KP_TRY(kp_visit_connect(&relay->visit));
    kp_replace_string(relay->store.search.releases.at, kp_strdup(relay->visit.release));
    process_drop_privileges(relay->store.writer->dir, &relay->notes);
    KP_TRY(send_errand(relay));
    kp_note(&relay->log.notes, "recording from %s", settings->board->host);
    return note_early_end(relay, serve(relay));
}

static void release(struct relay *relay, const struct kp_error *error)
{
    KP_AUTO(kp_error) ended = kp_error_new("the recording has ended");

    if (relay->ready)
        kp_board_withdraw(relay->settings->board->host, relay->directory);
    server_close(&relay->server);
    kp_visit_release(&relay->visit);
    store_close(&relay->store);
    clients_release(&relay->clients, error ? error : ended);
    log_close(&relay->log);
    kp_close(&relay->poller.fd);
    kp_run_release(&relay->run);
    kp_image_release(&relay->kernel);
    free(relay->directory);
}

struct kp_error *relay_run(struct kp_cli *cli, const struct relay_settings *settings)
{
    struct relay relay = {.cli = cli,
                          .settings = settings,
                          .notes = {.emit = tell, .context = &relay},
                          .poller.fd = -1,
                          .server = {.poller = &relay.poller,
                                     .detour = clients_detour(&relay.clients),
                                     .shared = kp_restrict_new_files(),
                                     .listener = -1},
                          .clients = {.link = &relay.visit.ssh.link, .host = settings->board->host},
                          .store.notes = &relay.notes,
                          .visit.ssh = {.options = settings->board, .notes = &relay.notes}};

    log_init(&relay.log);
    struct kp_error *error = record(&relay);

    release(&relay, error);
    return error;
}
