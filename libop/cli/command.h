/*
 * The commands that messages suggest. Each works when it is pasted into a shell in any folder, so
 * it names the session directory by its absolute path:
 *
 *     kp_cli_command("kp_doctor --repair", "kprof_data")
 *
 * gives "kp_doctor --repair --session-dir=/home/me/kprof_data". The caller frees what these return.
 */
#ifndef KP_CLI_COMMAND_H
#define KP_CLI_COMMAND_H

#include "base/memory.h"

/* The word as a shell must be given it. */
char *kp_shell_word(const char *word);
/* `words` are quoted already. */
char *kp_cli_command(const char *words, const char *session_dir);
/*
 * For a command that starts or controls the daemon. Those never look in the current folder, so the
 * system's directory goes without saying.
 */
char *kp_cli_daemon_command(const char *words, const char *session_dir);

#endif
