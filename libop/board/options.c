#include "board/options.h"

#include <inttypes.h>

#include "cli/command.h"
#include "control/client.h"
#include "control/socket.h"
#include "store/session/reading_dir.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+@:/%[]"
#define AT(field) offsetof(struct kp_board_options, field)

const struct kp_option kp_board_option_table[] = {
    {"on", 0, KP_OPTION_TEXT, AT(host), "HOST",
     "do it on this board, through ssh; the data comes here (./" KP_USER_SESSION_DIR ")"},
    {"ssh-config", 0, KP_OPTION_TEXT, AT(ssh_config), "FILE",
     "with --on, ssh's configuration file (~/.ssh/config)"},
    {"link-timeout", 0, KP_OPTION_DURATION, AT(link_timeout), "TIME",
     "with --on, give up when the link has been silent this long (60s)"},
    {0},
};

const struct kp_option kp_board_asking_option_table[] = {
    {"on", 0, KP_OPTION_TEXT, AT(host), "HOST", "the recording that kp_start --on=HOST began"},
    {"ssh-config", 0, KP_OPTION_IGNORED, 0, "FILE", NULL},
    {"link-timeout", 0, KP_OPTION_IGNORED, 0, "TIME", NULL},
    {0},
};

/* ssh puts the user and the host into a ProxyCommand as words of their own (CVE-2023-51385). */
static bool is_plain_host(const char *host)
{
    return !host[strspn(host, HOST_CHARACTERS)] && *host != '-' && !strstr(host, "@-") &&
           !strstr(host, "/-") && !strstr(host, "[-") &&
           !(strstr(host, "://") && strchr(host, '%')); /* which would be decoded */
}

struct kp_error *kp_board_options_check(struct kp_board_options *options)
{
    if (!options->host && (options->ssh_config || options->link_timeout))
        return kp_error_usage("--ssh-config and --link-timeout go with --on=HOST");
    if (!options->host)
        return NULL;
    if (!is_plain_host(options->host))
        return kp_error_usage("'%s' is no host; give --on=[USER@]HOST or ssh://[USER@]HOST:PORT, "
                              "and put ssh's options in a file for --ssh-config",
                              options->host);
    if (!options->link_timeout)
        options->link_timeout = KP_USUAL_LINK_TIMEOUT;
    if (options->link_timeout < KP_SECOND)
        return kp_error_usage("--link-timeout is too short; give 1s or more");
    return NULL;
}

/* The caller frees it. NULL if the sockets' folder is not this user's own. */
static char *link_path(const char *host)
{
    struct sockaddr_un address;
    struct stat status;

    if (kp_control_address("/", geteuid(), &address) != 0)
        return NULL;
    *strrchr(address.sun_path, '/') = '\0';
    if (lstat(address.sun_path, &status) != 0 || status.st_uid != geteuid())
        return NULL;
    return kp_format("%s/board-%016" PRIx64, address.sun_path, kp_hash_string(0, host));
}

static bool records(const char *session_dir, const char *host)
{
    return kp_succeeded(kp_daemon_ask(session_dir, KP_BOARD_REQUEST, host, NULL));
}

struct kp_error *kp_board_find_daemon(struct kp_cli *cli, struct kp_board_options *options)
{
    KP_TRY(kp_board_options_check(options));
    if (!options->host)
        return NULL;
    KP_AUTO_FREE char *link = link_path(options->host);

    if (!cli->session_dir && link && records(link, options->host))
        cli->session_dir = kp_absolute_path(link);
    if (!cli->session_dir)
        cli->session_dir = kp_strdup(KP_USER_SESSION_DIR);
    if (records(cli->session_dir, options->host))
        return NULL;
    KP_AUTO_FREE char *host = kp_shell_word(options->host);

    return kp_error_with_code(kp_error_new("%s is not being recorded into %s; kp_start --on=%s "
                                           "begins that, and kprofd.log tells how the last ended",
                                           options->host, cli->session_dir, host),
                              ESRCH);
}

void kp_board_announce(const char *host, const char *session_dir)
{
    KP_AUTO_FREE char *link = link_path(host), *target = kp_absolute_path(session_dir);

    if (!link)
        return;
    unlink(link);
    if (symlink(target, link) != 0)
        return; /* the other commands then need --session-dir */
}

void kp_board_withdraw(const char *host, const char *session_dir)
{
    KP_AUTO_FREE char *link = link_path(host), *own = kp_absolute_path(session_dir);
    KP_AUTO_FREE char *target = link ? kp_absolute_path(link) : NULL;

    if (target && kp_equal(target, own))
        unlink(link);
}
