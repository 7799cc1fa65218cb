#include "action/turns.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "cli/job.h"
#include "control/client.h"

static const char *const side_names[] = {"old", "new"};

/* What it prints goes to stderr, as stdout is the comparison's. */
static struct kp_error *run_command(const struct kp_turns *turns, int side)
{
    char *command = turns->commands->at[side];
    posix_spawn_file_actions_t actions;
    pid_t pid;
    int status = 0;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    int code =
        posix_spawnp(&pid, "sh", &actions, NULL, (char *[]){"sh", "-c", command, NULL}, environ);

    posix_spawn_file_actions_destroy(&actions);
    if (code)
        return kp_error_os(code, "cannot run sh");
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        ;
    if (status)
        return kp_error_new(
            "the %s command, '%s', ended with status %d, so nothing was compared; make "
            "it exit 0 when it has done its work",
            side_names[side], command, kp_exit_status(status));
    return NULL;
}

static struct kp_error *record_run(const struct kp_turns *turns, int side)
{
    KP_AUTO_FREE char *name = kp_format("%s-%03zu", side_names[side], turns->pairs + 1);

    KP_TRY(kp_daemon_ask(turns->directory, "reset", NULL, NULL));
    KP_TRY(run_command(turns, side));
    return kp_daemon_ask(turns->directory, "save", name, NULL);
}

static struct kp_error *list_options(const struct kp_turns *turns, struct kp_strings *options)
{
    KP_AUTO_FREE char *words = kp_strdup(turns->recording_options);

    kp_strings_add(options, "--max-size=4G");
    for (char *rest = words, *word; (word = strsep(&rest, " \t"));)
        if (*word)
            kp_strings_add(options, word);
    if (!turns->kept_in)
        return NULL;
    if (mkdir(turns->kept_in, 0755) != 0)
        return kp_error_advise(kp_error_os(errno, "cannot make %s", turns->kept_in),
                               "give --keep a directory that does not exist yet");
    KP_AUTO_FREE char *path = kp_absolute_path(turns->kept_in);

    kp_vec_push(options, kp_format("--session-dir=%s", path));
    return NULL;
}

struct kp_error *kp_turns_start(struct kp_turns *turns, struct kp_cli *cli)
{
    KP_AUTO_STRINGS struct kp_strings options = {0};

    KP_TRY(list_options(turns, &options));
    KP_TRY(kp_own_daemon_start(&turns->daemon, cli, &options));
    if (cli->status)
        return NULL;
    turns->directory =
        kp_absolute_path(turns->kept_in ? turns->kept_in : turns->daemon.directory.path);
    setenv("KPROF_SESSION_DIR", turns->directory, 1); /* for marks from the commands */
    KP_TRY(run_command(turns, 0));
    KP_TRY(run_command(turns, 1));
    return kp_daemon_ask(turns->directory, "dump", NULL, NULL);
}

/* Of each two pairs, one has either order, so that going first favours no side. */
struct kp_error *kp_turns_record(struct kp_turns *turns, size_t pairs)
{
    for (; turns->pairs < pairs; turns->pairs++) {
        if (turns->pairs % 2)
            turns->new_went_first = !turns->new_went_first;
        else
            turns->new_went_first = arc4random_uniform(2);
        KP_TRY(record_run(turns, turns->new_went_first));
        KP_TRY(record_run(turns, !turns->new_went_first));
    }
    return NULL;
}

void kp_turns_release(struct kp_turns *turns)
{
    kp_own_daemon_stop(&turns->daemon);
    free(KP_TAKE(turns->directory));
}
