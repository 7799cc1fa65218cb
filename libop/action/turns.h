/*
 * kp_diff --run: records two commands in turns, under a daemon of its own. Each run becomes a saved
 * session, old-001, new-001, old-002 and so on. The two of a pair run one after the other, in an
 * order that is drawn by lot, so that whatever drifts on the machine hits both sides alike.
 */
#ifndef KP_ACTION_TURNS_H
#define KP_ACTION_TURNS_H

#include "action/own_daemon.h"

#define KP_MOST_PAIRS 999

/* Set the first three, which it borrows, and zero the rest. */
struct kp_turns {
    const struct kp_strings *commands; /* the old and the new, for the shell */
    const char *recording_options;     /* words for the daemon */
    const char *kept_in;               /* a directory to make for the sessions; or NULL */

    char *directory; /* of the sessions */
    size_t pairs;    /* that have been recorded */
    struct kp_own_daemon daemon;
    bool new_went_first;
};

/*
 * Starts the daemon, as kp_own_daemon_start() does, and runs each command once to warm up. The
 * current session then has those two runs.
 */
KP_RESULT kp_turns_start(struct kp_turns *turns, struct kp_cli *cli);
/* Goes on until there are so many pairs. It fails if a command does. */
KP_RESULT kp_turns_record(struct kp_turns *turns, size_t pairs);
/* Stops the daemon, and deletes the sessions unless they are to be kept. */
void kp_turns_release(struct kp_turns *turns);

#endif
