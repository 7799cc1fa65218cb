#include <fnmatch.h>
#include <stdio.h>

#include "base/unicode.h"
#include "board/options.h"
#include "control/client.h"
#include "store/retention/prune.h"
#include "store/session/reading_dir.h"

enum {
    MOST_DRIVERS_SHOWN = 4
};

struct settings {
    struct kp_board_options board;
    bool pause, resume, reset, dump, list;
    char *save, *from, *delete, *mark, *snapshot;
};

#define AT(field) offsetof(struct settings, field)

static const struct kp_option options[] = {
    {"pause", 0, KP_OPTION_FLAG, AT(pause), NULL, "stop sampling; the daemon stays"},
    {"resume", 0, KP_OPTION_FLAG, AT(resume), NULL, "sample again"},
    {"mark", 0, KP_OPTION_TEXT, AT(mark), "LABEL", "name this moment, for --since and --until"},
    {"snapshot", 0, KP_OPTION_TEXT, AT(snapshot), "[LABEL]",
     "keep the events of the last second, for kp_report --stalls"},
    {"dump", 'd', KP_OPTION_FLAG, AT(dump), NULL, "as kp_dump"},
    {"save", 0, KP_OPTION_TEXT, AT(save), "NAME",
     "keep the current session as NAME and begin a new one"},
    {"from", 0, KP_OPTION_TEXT, AT(from), "SESSION",
     "with --save, rename this saved session instead"},
    {"reset", 0, KP_OPTION_FLAG, AT(reset), NULL, "delete the current session; saved ones stay"},
    {"list", 0, KP_OPTION_FLAG, AT(list), NULL, "show each session's time, size and drivers"},
    {"delete", 0, KP_OPTION_TEXT, AT(delete), "NAME",
     "delete a saved session, or all that match a glob"},
    {"start", 's', KP_OPTION_REPLACED, 0, NULL, "kp_start, or --resume"},
    {"start-daemon", 0, KP_OPTION_REPLACED, 0, NULL, "kp_start --paused"},
    {"setup", 0, KP_OPTION_REPLACED, 0, NULL, "kp_start's options, or /etc/kprof.conf"},
    {"init", 0, KP_OPTION_REPLACED, 0, NULL, "kp_start"},
    {"stop", 't', KP_OPTION_REPLACED, 0, NULL, "--pause, or kp_stop"},
    {"shutdown", 'h', KP_OPTION_REPLACED, 0, NULL, "kp_stop (or --help)"},
    {"deinit", 0, KP_OPTION_REPLACED, 0, NULL, "kp_stop"},
    {"status", 0, KP_OPTION_REPLACED, 0, NULL, "kp_status"},
    {"list-events", 'l', KP_OPTION_REPLACED, 0, NULL, "kp_events"},
    {0},
};

/* As reports write it, or bare. */
static const char *session_name(char *typed)
{
    const char *name = kp_trim(typed);

    if (kp_starts_with(name, "session:"))
        return name + strlen("session:");
    return name;
}

static void print_padded(const char *text, size_t width)
{
    KP_AUTO_FREE char *printable = kp_printable(text);

    printf("%s%*s", printable, (int)(width - KP_MIN(width, kp_text_width(printable))), "");
}

static const char *lifetime(const struct kp_inventory_session *session)
{
    if (kp_equal(session->name, KP_CURRENT))
        return "-";
    if (session->automatic)
        return "while there is room";
    return "until deleted";
}

static void print_session(const struct kp_inventory *inventory,
                          const struct kp_inventory_session *session, size_t name_width)
{
    struct kp_strings busiest = session->modules;

    print_padded(session->name, name_width);
    if (!session->readable) {
        puts("  (cannot be read)");
        return;
    }
    busiest.count = KP_MIN(busiest.count, (size_t)MOST_DRIVERS_SHOWN);
    KP_AUTO_FREE char *drivers = kp_strings_join(&busiest, ", ");

    printf("  %-19.19s  %10s  %10s  %-19s  ",
           session->span.end ? kp_moment_text(session->span.start).text : "-",
           kp_duration_text((double)session->sampled_time).text,
           kp_size_text(kp_inventory_freed_by(inventory, session)).text, lifetime(session));
    print_padded(busiest.count ? drivers : "-", 0);
    if (session->modules.count > busiest.count)
        printf(" and %zu more", session->modules.count - busiest.count);
    putchar('\n');
}

static void note_total(const struct kp_inventory *inventory, const struct kp_notes *notes)
{
    uint64_t total = 0, shared = 0;

    KP_EACH(session, &inventory->sessions)
        total += session->size;
    KP_EACH(build, &inventory->builds) {
        total += build->size;
        if (build->sessions > 1)
            shared += build->size;
    }
    if (shared)
        kp_note(notes, "%s in all, with %s of binaries that several sessions share",
                kp_size_text(total).text, kp_size_text(shared).text);
}

static struct kp_error *list_sessions(const struct kp_cli *cli)
{
    const char *directory = kp_reading_dir(cli);
    KP_AUTO_INVENTORY struct kp_inventory inventory = {0};
    size_t width = strlen("name");

    KP_TRY(kp_inventory_take_at(&inventory, directory));
    if (!inventory.sessions.count) {
        kp_note(&cli->notes, "there are no sessions in %s", directory);
        return NULL;
    }
    KP_EACH(session, &inventory.sessions)
        width = KP_MAX(width, kp_text_width(session->name));
    printf("%-*s  %-19s  %10s  %10s  %-19s  drivers\n", (int)width, "name", "time", "duration",
           "size", "kept");
    KP_EACH(session, &inventory.sessions)
        print_session(&inventory, session, width);
    fflush(stdout);
    note_total(&inventory, &cli->notes);
    return NULL;
}

static struct kp_error *change_without_daemon(const char *directory,
                                              const struct kp_session_change *change)
{
    static const struct kp_names no_builds;
    KP_AUTO(kp_writer) writer = NULL;

    if (access(directory, F_OK) != 0 && errno == ENOENT) {
        if (change->to)
            return kp_error_new("there is no profile in %s to save; kp_start begins one",
                                directory);
        return NULL;
    }
    kp_restrict_new_files();
    KP_TRY(kp_writer_create(directory, &writer));
    KP_TRY(kp_writer_change(writer, change));
    kp_prune(writer, &(struct kp_prune_options){.in_use = &no_builds});
    return NULL;
}

static struct kp_error *ask_daemon(const char *directory, const struct kp_session_change *change)
{
    if (kp_equal(change->from, KP_CURRENT))
        return kp_daemon_ask(directory, change->to ? "save" : "reset", change->to, NULL);
    if (!change->to)
        return kp_daemon_ask(directory, "delete", change->from, NULL);
    KP_AUTO_FREE char *names = kp_format("%s/%s", change->from, change->to);

    return kp_daemon_ask(directory, "rename", names, NULL);
}

/* A daemon that runs is the only one that may write. */
static struct kp_error *change_session(const char *directory, const char *from, const char *to)
{
    const struct kp_session_change change = {.from = from, .to = to};

    KP_TRY(kp_check_session_name(from));
    if (to)
        KP_TRY(kp_check_session_name(to));
    KP_AUTO(kp_error) error = ask_daemon(directory, &change);

    if (error && error->code == ESRCH)
        return change_without_daemon(directory, &change);
    return KP_TAKE(error);
}

static struct kp_error *delete_sessions(const struct kp_cli *cli, const char *pattern)
{
    const char *directory = kp_reading_dir(cli);
    KP_AUTO_INVENTORY struct kp_inventory inventory = {0};
    size_t deleted = 0;

    if (kp_equal(pattern, KP_CURRENT))
        return kp_error_usage("--delete is for saved sessions; --reset deletes the current one");
    KP_TRY(kp_inventory_take_at(&inventory, directory));
    bool is_glob = !kp_inventory_find(&inventory, pattern);

    KP_EACH(session, &inventory.sessions) {
        bool matches =
            is_glob ? fnmatch(pattern, session->name, 0) == 0 : kp_equal(pattern, session->name);

        if (!matches || kp_equal(session->name, KP_CURRENT))
            continue;
        KP_TRY(change_session(directory, session->name, NULL));
        kp_note(&cli->notes, "deleted session:%s", session->name);
        deleted++;
    }
    if (!deleted)
        return kp_error_no_saved_session(directory, pattern);
    return NULL;
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    struct settings *settings = context;

    KP_TRY(kp_board_find_daemon(cli, &settings->board));
    const char *directory = kp_cli_session_dir(cli);
    int actions = settings->pause + settings->resume + settings->reset + settings->dump +
                  settings->list + !!settings->save + !!settings->delete + !!settings->mark +
                  !!settings->snapshot;

    if (actions != 1)
        return kp_error_usage(
            "give one of --pause, --resume, --mark=LABEL, --snapshot, --dump, --save=NAME, "
            "--reset, --list and --delete=NAME");
    if (settings->from && !settings->save)
        return kp_error_usage("--from goes with --save=NAME");
    if (settings->list)
        return list_sessions(cli);
    if (settings->delete)
        return delete_sessions(cli, session_name(settings->delete));
    if (settings->from)
        return change_session(kp_reading_dir(cli), session_name(settings->from),
                              kp_trim(settings->save));
    if (settings->save)
        return change_session(kp_reading_dir(cli), KP_CURRENT, kp_trim(settings->save));
    if (settings->reset)
        return change_session(kp_reading_dir(cli), KP_CURRENT, NULL);
    if (settings->mark)
        return kp_daemon_ask(directory, "mark", kp_trim(settings->mark), NULL);
    if (settings->snapshot) {
        KP_TRY(kp_daemon_ask(directory, "snapshot", kp_trim(settings->snapshot), NULL));
        return kp_daemon_ask(directory, "dump", NULL, NULL);
    }
    if (settings->dump)
        return kp_daemon_ask(directory, "dump", NULL, NULL);
    return kp_daemon_ask(directory, settings->pause ? "pause" : "resume", NULL, NULL);
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    struct kp_cli cli = {
        .name = "kp_control",
        .manner = KP_CLI_PATIENT,
        .usage = "ACTION [OPTION]...",
        .summary = "Pause, resume or mark a profile; save, list or delete sessions.",
        .groups = {{options, &settings}, {kp_board_asking_option_table, &settings.board}}};

    return kp_cli_main(&cli, argc, argv, run, &settings);
}
