#include "cli/command.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/session_dir.h"

#define HARMLESS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"

char *kp_shell_word(const char *word)
{
    struct kp_buf quoted = {0};

    if (*word && !word[strspn(word, HARMLESS)])
        return kp_strdup(word);
    kp_buf_puts(&quoted, "'");
    for (const char *at = word; *at; at++) {
        if (*at == '\'')
            kp_buf_puts(&quoted, "'\\''");
        else
            kp_buf_append(&quoted, at, 1);
    }
    kp_buf_puts(&quoted, "'");
    return kp_buf_text(&quoted);
}

char *kp_cli_command(const char *words, const char *session_dir)
{
    KP_AUTO_FREE char *absolute = kp_absolute_path(session_dir);
    KP_AUTO_FREE char *quoted = kp_shell_word(absolute);

    return kp_format("%s --session-dir=%s", words, quoted);
}

char *kp_cli_daemon_command(const char *words, const char *session_dir)
{
    if (!getenv("KPROF_SESSION_DIR") && kp_equal(session_dir, KP_DEFAULT_SESSION_DIR) &&
        kp_equal(session_dir, kp_default_session_dir()))
        return kp_strdup(words);
    return kp_cli_command(words, session_dir);
}
