/*
 * The recorder that the desktop sends to a board: the daemon and kp_calls' tracing in one program.
 * It speaks board/link.h on stdin and stdout, and is three kinds of process:
 *
 *     agent.c     holds the link, and ends all the others when the errand or the link ends
 *     errands.c   its child, which runs the user's command, and traces it or starts the daemon
 *     the daemon  daemon/main.c as it is, with its store on the desktop
 */
#include <stdio.h>
#include <unistd.h>

#include "board/link.h"
#include "recorder/agent.h"

/* With ld --wrap=main this is where the program starts, and errands.c can still call the daemon's.
 */
int recorder_main(int argc, char **argv) __asm__("__wrap_main");

int recorder_main(int argc, char **argv __attribute__((unused)))
{
    if (argc == 1 && !isatty(STDIN_FILENO))
        return agent_run();
    puts("This is the recorder of " KP_LINK_VERSION ". kp_record --on=HOST sends it and runs it.");
    return 0;
}
