/*
 * How a row of waits tells what it waited for.
 *
 * Its waker is the stack that ended it. If that task had itself been waiting meanwhile, the stack
 * goes on outwards with a *link*: a label that names the reason, and the stack of that wait. A
 * link's own cause follows in the same way. For a mutex whose holder flushed a work item:
 *
 *     mutex_unlock < dp_reset < ...                            the waker
 *         < (after a wait: flush_work) < __flush_work < dp_reset < ...
 *         < (after a wait: sleep) < msleep < dp_work < ...       where the chain ends
 *
 * A wait with several causes has a row for each, with its share of the time. What a flush stores of
 * an open wait has no waker. So when it ends, its count and that time are stored once more with the
 * waker, under the event KP_EVENT_RESTATED. Such rows are in no total of the tasks that waited.
 */
#ifndef KP_STORE_FORMAT_WAIT_CHAIN_H
#define KP_STORE_FORMAT_WAIT_CHAIN_H

#include "image/image.h"

#define KP_EVENT_RESTATED "restated waits"

#define KP_LABEL_CHAIN "[chain]"
/* The label of a link is this, the name of the reason, and a closing parenthesis. */
#define KP_LINK_PREFIX "(after a wait: "
#define KP_MOST_LINKS 4

#define KP_CHAIN_IMAGE                                                                             \
    {                                                                                              \
        .kind = KP_IMAGE_LABEL, .name = KP_LABEL_CHAIN, .path = ""                                 \
    }

#endif
