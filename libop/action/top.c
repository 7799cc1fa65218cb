#include "action/top.h"

#include <errno.h>
#include <unistd.h>

#include "action/own_daemon.h"
#include "render/top_screen.h"
#include "render/top_text.h"

struct command {
    struct kp_cli *cli;
    const struct kp_top_options *settings;
    struct kp_top top;
    struct kp_own_daemon own;
    struct kp_strings own_options; /* that record the measures which the user has asked for */
    bool daemon_ended;
};

static void command_release(struct command *command)
{
    kp_top_release(&command->top);
    kp_strings_release(&command->own_options);
    kp_own_daemon_stop(&command->own);
}

static struct kp_error *record(struct command *command)
{
    const struct kp_top_options *settings = command->settings;
    KP_AUTO_STRINGS struct kp_strings arguments = {0};
    struct kp_top *top = &command->top;
    const char *option = kp_measure_info(top->measure)->option;

    KP_EACH(event, &settings->events)
        kp_vec_push(&arguments, kp_format("--event=%s", *event));
    KP_EACH(path, &settings->selection.image_paths)
        kp_vec_push(&arguments, kp_format("--image-path=%s", *path));
    if (settings->vmlinux)
        kp_vec_push(&arguments, kp_format("--vmlinux=%s", settings->vmlinux));
    KP_EACH(given, &command->cli->given)
        if (kp_option_table_has(kp_board_option_table, *given))
            kp_strings_add(&arguments, *given);
    if (option)
        kp_strings_add_new(&command->own_options, option);
    KP_EACH(own, &command->own_options)
        kp_strings_add(&arguments, *own);
    kp_live_release(&top->live);
    kp_own_daemon_stop(&command->own);
    KP_TRY(kp_own_daemon_start(&command->own, command->cli, &arguments));
    top->live.directory = command->own.directory.path;
    top->is_own_daemon = true;
    top->trouble = NULL;
    command->daemon_ended = false;
    if (command->cli->status)
        return NULL;
    return kp_live_refresh(&top->live);
}

static struct kp_error *attach_or_record(struct command *command)
{
    KP_AUTO(kp_error) error = kp_live_refresh(&command->top.live);

    if (error && error->code == ESRCH)
        return record(command);
    if (!error && (command->settings->events.count || command->settings->vmlinux))
        return kp_error_usage("a daemon runs on %s with options of its own; leave out --event and "
                              "--vmlinux, or stop it",
                              command->top.live.directory);
    return KP_TAKE(error);
}

static struct kp_error *refresh(struct command *command)
{
    KP_AUTO(kp_error) error = kp_live_refresh(&command->top.live);
    struct kp_top *top = &command->top;

    command->daemon_ended = error && error->code == ESRCH;
    top->trouble = NULL;
    if (command->daemon_ended && top->is_own_daemon)
        top->trouble = "The daemon has ended; press s to record again.";
    else if (command->daemon_ended)
        top->trouble = "The daemon has ended; start another, or press s to record here.";
    else if (error && (error->code == ETIMEDOUT || error->code == EAGAIN))
        top->trouble = "The daemon does not answer, so these figures are old.";
    else
        return KP_TAKE(error);
    return NULL;
}

static uint64_t next_deadline(const struct command *command, uint64_t last)
{
    uint64_t now = kp_monotonic(), next = last + command->settings->delay;

    return next > now ? next : now + command->settings->delay;
}

static struct kp_error *print_screens(struct command *command)
{
    const struct kp_top_options *settings = command->settings;
    uint64_t deadline = kp_monotonic();

    for (uint64_t printed = 0; !settings->frames || printed < settings->frames;) {
        deadline = next_deadline(command, deadline);
        usleep((useconds_t)((deadline - KP_MIN(deadline, kp_monotonic())) / 1000));
        KP_TRY(refresh(command));
        if (command->daemon_ended) {
            kp_note(&command->cli->notes, "the daemon has ended");
            break;
        }
        if (!command->top.live.duration && !command->top.live.recent.state.paused &&
            !command->top.trouble)
            continue;
        kp_top_compute(&command->top);
        kp_top_write_text(stdout, &command->top, settings->rows);
        printed++;
        if (fflush(stdout) != 0)
            break;
    }
    return NULL;
}

static bool must_record(const struct command *command, enum kp_top_event event)
{
    const char *option = kp_measure_info(command->top.measure)->option;

    if (event == KP_TOP_RECORD && command->daemon_ended)
        return true;
    return command->top.is_own_daemon && option &&
           !kp_strings_contain(&command->own_options, option);
}

static struct kp_error *interact(struct command *command, struct kp_top_display *display)
{
    uint64_t deadline = next_deadline(command, 0), frames = 0;
    enum kp_top_event event = KP_TOP_MOVED;

    while (!command->cli->status) {
        if (event != KP_TOP_TIME_IS_UP || !command->top.paused)
            kp_top_compute(&command->top);
        event = kp_top_display_run(display, deadline);
        if (event == KP_TOP_QUIT ||
            (event == KP_TOP_TIME_IS_UP && ++frames == command->settings->frames))
            break;
        if (must_record(command, event)) {
            kp_top_display_leave(); /* the daemon tells on stderr how its start went */
            KP_TRY(record(command));
        }
        if (event != KP_TOP_TIME_IS_UP)
            continue;
        deadline = next_deadline(command, deadline);
        if (!command->top.paused)
            KP_TRY(refresh(command));
    }
    return NULL;
}

struct kp_error *kp_top_run(struct kp_cli *cli, const struct kp_selection *selection,
                            const struct kp_top_options *settings)
{
    struct kp_board_options board = settings->board;
    KP_AUTO(kp_error) absence = kp_board_find_daemon(cli, &board);

    if (absence && absence->code != ESRCH)
        return KP_TAKE(absence);
    KP_AUTO_FREE char *directory = kp_strdup(kp_cli_session_dir(cli));
    KP_CLEANUP(command_release)
    struct command command = {
        .cli = cli,
        .settings = settings,
        .top = {.selection = selection,
                .measure = selection->measure,
                .with_idle = settings->idle,
                .live = {.directory = directory, .window = settings->window}}};

    command.top.with_idle |= selection->values[KP_TAG_CONTEXT].count > 0;
    kp_top_start(&command.top);
    KP_TRY(absence ? record(&command) : attach_or_record(&command));
    if (cli->status)
        return NULL;
    KP_AUTO(kp_top_display) display = NULL;

    if (!settings->plain)
        display = kp_top_display_create(&command.top);
    if (display)
        return interact(&command, display);
    return print_screens(&command);
}
