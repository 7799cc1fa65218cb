/* A selection written out again, for the commands that messages suggest. */
#ifndef KP_PROFILE_SELECT_COMMAND_WORDS_H
#define KP_PROFILE_SELECT_COMMAND_WORDS_H

#include "cli/command.h"
#include "profile/select/selection.h"

/* Whether it reads the session directory that needs no --session-dir. */
bool kp_selection_has_usual_directory(const struct kp_selection *selection);
/*
 * "COMMAND WORDS", where the words select the same as `selection`, though not its measure. It can
 * be pasted into a shell. The caller frees it.
 */
char *kp_suggest_command(const char *command, const struct kp_selection *selection);

#endif
