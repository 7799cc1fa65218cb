/* kprofd: the order of its start and its stop. */
#include <malloc.h>

#include "base/file.h"
#include "control/config_file.h"
#include "daemon/board/relay.h"
#include "daemon/board/remote_store.h"
#include "daemon/daemon.h"
#include "daemon/machine.h"
#include "daemon/process.h"
#include "daemon/source/modules.h"
#include "store/session/reading_dir.h"

struct settings {
    struct kp_recording_options options;
    struct kp_board_options board;
    char *caller;
    uint64_t job_duration, job_pid, desktop_fd, listen_fd;
    uint64_t ready_fd, follow_pid, owner_pid;
    bool new_session, try_watcher, has_job;
};

/* For kp_start and kp_record, which run it through control/client.c, and for kp_doctor. */
static const struct kp_option hidden_options[] = {
    {"caller", 0, KP_OPTION_TEXT, offsetof(struct settings, caller), "NAME", NULL},
    {"ready-fd", 0, KP_OPTION_NUMBER, offsetof(struct settings, ready_fd), "FD", NULL},
    {"follow-pid", 0, KP_OPTION_NUMBER, offsetof(struct settings, follow_pid), "PID", NULL},
    {"owner-pid", 0, KP_OPTION_NUMBER, offsetof(struct settings, owner_pid), "PID", NULL},
    {"new-session", 0, KP_OPTION_FLAG, offsetof(struct settings, new_session), NULL, NULL},
    {"try-watcher", 0, KP_OPTION_FLAG, offsetof(struct settings, try_watcher), NULL, NULL},
    /* For kp_record --on. */
    {"job", 0, KP_OPTION_FLAG, offsetof(struct settings, has_job), NULL, NULL},
    {"job-duration", 0, KP_OPTION_NUMBER, offsetof(struct settings, job_duration), "NS", NULL},
    {"job-pid", 0, KP_OPTION_NUMBER, offsetof(struct settings, job_pid), "PID", NULL},
    /* For the recorder on a board. */
    {"desktop-fd", 0, KP_OPTION_NUMBER, offsetof(struct settings, desktop_fd), "FD", NULL},
    {"listen-fd", 0, KP_OPTION_NUMBER, offsetof(struct settings, listen_fd), "FD", NULL},
    {0},
};

struct kprofd {
    struct kp_cli *cli;
    const struct settings *settings;
    const char *directory;
    bool announces; /* the directory, as nobody named it who could tell the other commands */
    struct kp_link link, *desktop; /* the latter is NULL but on a board */
    struct daemon daemon;
    struct machine *machine;
    struct kp_error *start_failure;
};

/* Connects the parts, none of which does anything yet. */
static struct kp_error *assemble(struct daemon *daemon, const struct kp_recording_options *options,
                                 const char *directory)
{
    *daemon = (struct daemon){.signals = process_prepare(), .poller.fd = -1};
    log_init(&daemon->log);
    daemon->store.notes = &daemon->log.notes;
    daemon->server = (struct server){.poller = &daemon->poller,
                                     .flush = &daemon->flush,
                                     .shared = kp_restrict_new_files(),
                                     .listener = -1};
    KP_TRY(poller_open(&daemon->poller));
    KP_TRY(poller_watch(&daemon->poller, daemon->signals, 0, &daemon->signalled));
    KP_TRY(worker_create(&daemon->poller, &daemon->lookups));
    KP_TRY(worker_create(&daemon->poller, &daemon->writer));
    daemon->host = machine_host(worker_submit, daemon->lookups);
    daemon->sources =
        (struct sources){.host = &daemon->host,
                         .recorder = kp_recorder_create(&daemon->host, &options->filter),
                         .poller = &daemon->poller,
                         .notes = &daemon->log.notes};
    daemon->flush = (struct flush){.sources = &daemon->sources,
                                   .lookups = daemon->lookups,
                                   .writer = daemon->writer,
                                   .store = &daemon->store,
                                   .directory = directory,
                                   .interval = options->flush_interval};
    return NULL;
}

static struct kp_error *open_session_dir(struct kprofd *kprofd, const struct kp_run *run)
{
    const struct kp_recording_options *options = &kprofd->settings->options;
    struct daemon *daemon = &kprofd->daemon;

    KP_TRY(store_open(&daemon->store, kprofd->directory, run, options->max_size));
    KP_TRY(log_open(&daemon->log, options->log_file, daemon->store.writer->dir));
    KP_TRY(machine_read_kernel(kprofd->machine, daemon->store.writer->dir));
    KP_TRY(server_open(&daemon->server, kprofd->directory));
    /* Late, so that a start that fails sets no session aside. */
    return store_begin_session(&daemon->store, kprofd->settings->new_session, run->start);
}

/* The same on a board, where the desktop has the session directory and the log. */
static struct kp_error *open_desktop(struct kprofd *kprofd, const struct kp_run *run)
{
    struct daemon *daemon = &kprofd->daemon;

    remote_store_open(&daemon->store, kprofd->desktop, run);
    daemon->log.desktop = kp_link_log(kprofd->desktop);
    daemon->sources.desktop = kprofd->desktop;
    KP_TRY(machine_read_kernel(kprofd->machine, -1));
    KP_TRY(server_adopt(&daemon->server, (int)kprofd->settings->listen_fd));
    return remote_store_begin_session(&daemon->store);
}

static struct kp_error *start(struct kprofd *kprofd)
{
    const struct settings *settings = kprofd->settings;
    const struct kp_recording_options *options = &settings->options;
    struct daemon *daemon = &kprofd->daemon;

    kp_give_back_large_arrays(128 << 10);
    KP_TRY(assemble(daemon, options, kprofd->directory));
    struct kp_run *run = kp_recorder_run(daemon->sources.recorder);

    run->start = kp_host_now(&daemon->host) + daemon->host.wall_offset(daemon->host.context);
    kp_recording_options_describe(options, run);
    KP_TRY(machine_open(&daemon->sources, options,
                        settings->follow_pid ? (int)settings->follow_pid : -1, &kprofd->machine));
    KP_TRY(kprofd->desktop ? open_desktop(kprofd, run) : open_session_dir(kprofd, run));
    int dir = kprofd->desktop ? -1 : daemon->store.writer->dir;

    machine_watch(kprofd->machine);
    worker_run_here(daemon->lookups);
    malloc_trim(0);
    process_drop_privileges(dir, &daemon->log.notes);
    KP_TRY(worker_start(daemon->lookups));
    KP_TRY(worker_start(daemon->writer));
    daemon->log.writer = daemon->writer;
    kp_recorder_start(daemon->sources.recorder, true);
    poller_ignore(&daemon->poller, daemon->server.listener);
    return NULL;
}

static struct kp_error *begin_sampling(struct daemon *daemon, bool paused)
{
    if (daemon->flush.stopping)
        return NULL;
    if (!paused)
        kp_recorder_schedule(daemon->sources.recorder, KP_JOURNAL_START, kp_host_now(&daemon->host),
                             NULL);
    sources_catch_up(&daemon->sources);
    sources_enable(&daemon->sources, !paused);
    return server_adopt(&daemon->server, daemon->server.listener);
}

/*
 * The start has worked only once a first commit has. Sampling waits for that, so that its work is
 * not in the recording, and clients wait for sampling.
 */
static void end_start(void *context, const struct kp_error *error)
{
    struct kprofd *kprofd = context;
    const struct settings *settings = kprofd->settings;
    struct daemon *daemon = &kprofd->daemon;

    if (error)
        kprofd->start_failure = kp_error_new("%s", error->message);
    else
        kprofd->start_failure = begin_sampling(daemon, settings->options.paused);
    if (kprofd->start_failure) {
        flush_request(&daemon->flush, FLUSH_STOP, NULL, (struct flush_reply){0});
        return;
    }
    if (kprofd->announces)
        kp_config_announce_directory(kprofd->directory, &daemon->log.notes);
    if (settings->ready_fd) {
        log_show_held(&daemon->log, &kprofd->cli->notes);
        if (kprofd->desktop)
            kp_link_send(kprofd->desktop, KP_MESSAGE_READY, NULL);
        process_detach((int)settings->ready_fd);
    }
    log_release_held(&daemon->log);
    struct source_status status = sources_describe(&daemon->sources);

    kp_note(&daemon->log.notes, "sampling %zu CPUs", status.cpus);
    if (status.drain_threads > 1)
        kp_note(&daemon->log.notes, "%zu threads read their buffers", status.drain_threads);
    free(status.events.at);
    if (settings->owner_pid)
        process_end_with(settings->owner_pid);
}

static struct kp_error *serve(struct kprofd *kprofd)
{
    struct daemon *daemon = &kprofd->daemon;

    KP_TRY(start(kprofd));
    flush_request(&daemon->flush, FLUSH_DUMP, NULL,
                  (struct flush_reply){.send = end_start, .context = kprofd});
    daemon_run(daemon);
    kp_note(&daemon->log.notes, "stopped");
    if (kprofd->start_failure)
        return KP_TAKE(kprofd->start_failure);
    return KP_TAKE(daemon->flush.verdict);
}

/* Opens the module watcher and nothing else, and prints what it cannot do on this kernel. */
static struct kp_error *try_watcher(struct kprofd *kprofd)
{
    const struct kp_recording_options *options = &kprofd->settings->options;

    KP_TRY(assemble(&kprofd->daemon, options, kprofd->directory));
    module_watcher_open(&kprofd->daemon.sources, options);
    KP_EACH(note, &kp_recorder_run(kprofd->daemon.sources.recorder)->notes) {
        KP_AUTO_FREE char *text = kp_run_note_text(note);

        if (note->code == KP_NOTE_MODULES_WITHOUT_BPF)
            puts(text);
    }
    return NULL;
}

static void stop(struct kprofd *kprofd)
{
    struct daemon *daemon = &kprofd->daemon;

    server_close(&daemon->server);
    daemon->log.writer = NULL;
    bool writer_ended = worker_destroy(daemon->writer);

    if (writer_ended && daemon->store.writer)
        kp_close(&daemon->store.writer->lock); /* so that the next daemon need not wait for this */
    if (!writer_ended || !worker_destroy(daemon->lookups)) {
        process_close_kernel_objects();
        return;
    }
    flush_release(&daemon->flush);
    sources_release(&daemon->sources);
    machine_close(kprofd->machine);
    kp_recorder_destroy(daemon->sources.recorder);
    store_close(&daemon->store);
    log_close(&daemon->log);
    kp_close(&daemon->signals);
    kp_close(&daemon->poller.fd);
}

/* /etc/kprof.conf is about this machine, so a board gets only a file that is named. */
static struct kp_error *record_board(struct kp_cli *cli, struct settings *settings)
{
    if (settings->options.config)
        KP_TRY(kp_config_read(cli, &settings->options));
    KP_TRY(kp_recording_options_check(&settings->options));
    return relay_run(cli, &(struct relay_settings){
                              .options = &settings->options,
                              .board = &settings->board,
                              .directory = kp_text_or(cli->session_dir, KP_USER_SESSION_DIR),
                              .new_session = settings->new_session,
                              .ready_fd = (int)settings->ready_fd,
                              .owner_pid = settings->owner_pid,
                              .has_job = settings->has_job,
                              .duration = settings->job_duration,
                              .pid = settings->job_pid});
}

static void report_to_desktop(struct kprofd *kprofd)
{
    kprofd->link = kp_link_over((int)kprofd->settings->desktop_fd);
    kprofd->desktop = &kprofd->link;
    kprofd->announces = false;
    kprofd->directory = "the desktop's session directory";
    kprofd->cli->notes = kp_link_notes(kprofd->desktop);
}

static struct kp_error *record_here(struct kp_cli *cli, struct settings *settings)
{
    static struct kprofd kprofd; /* a worker that is stuck outlasts this function */
    bool named = cli->session_dir;

    KP_TRY(kp_config_read(cli, &settings->options));
    if (settings->board.host)
        return kp_error_usage("a configuration file cannot name a board; give --on=HOST");
    KP_TRY(kp_recording_options_check(&settings->options));
    kprofd = (struct kprofd){.cli = cli,
                             .settings = settings,
                             .directory = kp_text_or(cli->session_dir, KP_DEFAULT_SESSION_DIR),
                             .announces = !named};
    struct kp_error *error;

    if (settings->desktop_fd)
        report_to_desktop(&kprofd);
    if (settings->try_watcher)
        error = try_watcher(&kprofd);
    else
        error = serve(&kprofd);
    stop(&kprofd);
    if (error && kprofd.desktop)
        cli->status = kp_link_fail(kprofd.desktop, KP_TAKE(error));
    return error;
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    struct settings *settings = context;

    if (settings->caller)
        cli->name = settings->caller;
    if (cli->words.count && !settings->has_job)
        return kp_error_usage("unexpected argument '%s'; see --help", cli->words.at[0]);
    KP_TRY(kp_board_options_check(&settings->board));
    if (settings->board.host)
        return record_board(cli, settings);
    return record_here(cli, settings);
}

int main(int argc, char **argv)
{
    struct settings settings = {.options = kp_recording_options_defaults()};
    struct kp_cli cli = {.name = "kprofd",
                         .usage = "[OPTION]...",
                         .summary = "Sample all CPUs in the foreground, for a service manager.",
                         .groups = {{kp_recording_options_table(), &settings.options},
                                    {kp_board_option_table, &settings.board},
                                    {hidden_options, &settings}},
                         .takes_command = true};

    return kp_cli_main(&cli, argc, argv, run, &settings);
}
