/* What the daemon does when asked. control/socket.h has the wire format. */
#ifndef KP_DAEMON_CONTROL_REQUESTS_H
#define KP_DAEMON_CONTROL_REQUESTS_H

#include "daemon/control/flush.h"

enum request_verb {
    REQUEST_STATUS,
    REQUEST_DUMP,
    REQUEST_MARK,
    REQUEST_PAUSE,
    REQUEST_RESUME,
    REQUEST_RECENT,
    REQUEST_SNAPSHOT,
    /* From here on, only for the daemon's owner. */
    REQUEST_SAVE,
    REQUEST_RESET,
    REQUEST_DELETE,
    REQUEST_RENAME,
    REQUEST_STOP
};

/* Valid only as long as the text that it was parsed from. */
struct request {
    enum request_verb verb;
    const char *argument; /* a mark's label, a session's name or a kp_recent_request(); or "" */
};

/* `text` is cut up. It may come from any member of the kprof group, so all of it is checked. */
KP_RESULT request_parse(char *text, bool from_owner, struct request *request);
/* Whether it has to wait for the disk, and so goes to request_queue() and not request_answer(). */
bool request_needs_flush(const struct request *request);
/* `reply` is called once, later or at once. The request need not last until then. */
void request_queue(struct flush *flush, const struct request *request, struct flush_reply reply);
/*
 * Carries it out at once, whatever the disk is doing, so that a mark gets the time of its asking.
 */
KP_RESULT request_answer(const struct flush *flush, const struct request *request,
                         struct kp_buf *reply);
/* The same for REQUEST_RECENT, whose answer is a file. The caller closes it. */
KP_RESULT request_answer_with_file(struct flush *flush, const struct request *request, int *file);

#endif
