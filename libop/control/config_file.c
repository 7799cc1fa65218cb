#include "control/config_file.h"

#include <sys/socket.h>

#include "base/file.h"
#include "base/text.h"
#include "control/socket.h"

struct defaults {
    struct kp_cli *cli;
    struct kp_strings overridden; /* by the command line */
};

static struct kp_error *apply_option(void *context, const char *name, const char *value)
{
    const struct defaults *defaults = context;

    KP_EACH(given, &defaults->overridden)
        if (kp_same_word(*given, name))
            return NULL;
    return kp_cli_set(defaults->cli, name, value);
}

struct kp_error *kp_config_apply(struct kp_cli *cli, char *text, const char *path)
{
    struct defaults defaults = {.cli = cli};

    KP_EACH(given, &cli->given)
        kp_vec_push(&defaults.overridden, kp_strndup(*given + 2, strcspn(*given + 2, "=")));
    if (cli->session_dir) /* by the environment, too */
        kp_strings_add(&defaults.overridden, "session-dir");
    if (kp_cli_gave(cli, "ctr0-event"))
        kp_strings_add(&defaults.overridden, "event");
    if (kp_cli_gave(cli, "vmlinux"))
        kp_strings_add(&defaults.overridden, "no-vmlinux");
    if (kp_cli_gave(cli, "waits") || kp_cli_gave(cli, "stall"))
        kp_strings_add(&defaults.overridden, "no-waits");
    if (kp_cli_gave(cli, "no-waits"))
        kp_strings_add(&defaults.overridden, "stall");
    struct kp_error *error = kp_config_parse(text, path, apply_option, &defaults);

    kp_strings_release(&defaults.overridden);
    return error;
}

struct kp_error *kp_config_read(struct kp_cli *cli, const struct kp_recording_options *options)
{
    KP_AUTO_FREE char *path = kp_strdup(kp_text_or(options->config, KP_CONFIG_FILE));
    KP_AUTO_BUF struct kp_buf text = {0};

    KP_TRY(kp_config_load(options->config, &text));
    return kp_config_apply(cli, kp_buf_text(&text), path);
}

static bool has_daemon(const char *directory)
{
    KP_AUTO_FD int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address;

    return kp_control_address(directory, 0, &address) == 0 &&
           (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 || errno == EAGAIN);
}

void kp_config_announce_directory(const char *directory, const struct kp_notes *notes)
{
    KP_AUTO_FREE char *wanted = kp_absolute_path(directory),
                      *usual = kp_absolute_path(kp_default_session_dir());
    bool differs = !kp_equal(wanted, usual);

    if (((differs && has_daemon(usual)) || !kp_session_dir_link(wanted)) && differs)
        kp_note(notes, "give the other commands --session-dir=%s, or set KPROF_SESSION_DIR",
                wanted);
}
