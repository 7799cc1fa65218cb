/*
 * Sends the slices that a server has not had yet. The cursor moves only after the server has
 * answered for a window, so neither a restart, a save nor a change of the clock skips anything. A
 * kill between the two has that window sent again.
 */
#ifndef KP_ACTION_PUSH_H
#define KP_ACTION_PUSH_H

#include "action/http.h"
#include "base/clock.h"
#include "profile/select/selection.h"

/* The slices that start within this time of the first go into one profile. */
#define KP_PUSH_WINDOW (15 * KP_SECOND)

/* The command line owns the strings. `url` is required. */
struct kp_push_options {
    struct kp_http_options http;
    struct kp_strings labels; /* NAME=VALUE */
    char *url, *service;
    char *cursor;      /* a path, or NULL for a file in the session directory */
    uint64_t interval; /* between looks at the session, with `follow`; in nanoseconds */
    uint64_t max_age;  /* older slices are skipped with a note, as the server would refuse them */
    bool follow;
};

/* With `follow`, it returns only for an error that waiting will not mend. */
KP_RESULT kp_push(const struct kp_push_options *options, const struct kp_selection *selection);

#endif
