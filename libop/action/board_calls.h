/*
 * kp_calls --on: the board traces and sends the result, and the desktop lends it what only the
 * build tree has. KP_MESSAGE_LIST_INLINED has a module, and is answered with a list of names.
 * KP_MESSAGE_CALLS_RESULT has the result's JSON document.
 */
#ifndef KP_ACTION_BOARD_CALLS_H
#define KP_ACTION_BOARD_CALLS_H

#include "board/options.h"
#include "trace/trace.h"

/*
 * The command line's words are the modules and the command. `host` answers for the desktop. Fills
 * a zeroed result, and sets cli->status to the command's.
 */
KP_RESULT kp_board_calls(struct kp_cli *cli, const struct kp_board_options *board,
                         const struct kp_calls_host *host, struct kp_calls_result *result);

#endif
