/*
 * A selection written out again, for the commands that messages suggest. Such a command selects the
 * same when it is pasted into a shell in any folder, and on any later day:
 *
 *     typed       kp_report ./dpNic.ko lab.kpa --since='10m ago'
 *     suggested   kp_report --tree /src/dpNic.ko archive:/src/lab.kpa 'since:2026-03-01 13:55:...'
 *
 * `command` is quoted already. The caller frees what these return.
 */
#ifndef KP_PROFILE_SELECT_COMMAND_WORDS_H
#define KP_PROFILE_SELECT_COMMAND_WORDS_H

#include "cli/command.h"
#include "profile/select/selection.h"

/* It selects the same, though not the measure. */
char *kp_suggest_command(const char *command, const struct kp_selection *selection);
/* It has the measure too. */
char *kp_suggest_with_measure(const char *command, const struct kp_selection *selection);
/* It selects the same sessions, whole. */
char *kp_suggest_for_sessions(const char *command, const struct kp_selection *selection);
/* It starts or controls the daemon of the selection's directory. */
char *kp_suggest_for_daemon(const char *command, const struct kp_selection *selection);

/* A copy, to be released, whose paths are absolute and whose times are dated. */
struct kp_selection kp_selection_portable(const struct kp_selection *selection);

#endif
