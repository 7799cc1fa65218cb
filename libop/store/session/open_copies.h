/*
 * The releases that wrote formats 1 and 2 let the kprof group read every binary that they kept,
 * whoever could read the original. Nothing says who that was, so the daemon closes all such copies
 * to the group when it starts. They are told from today's by not being compressed.
 */
#ifndef KP_STORE_SESSION_OPEN_COPIES_H
#define KP_STORE_SESSION_OPEN_COPIES_H

#include "base/error.h"

/* A program gets a snapshot first, so that members keep its function names. */
KP_RESULT kp_close_open_copies(int dir);

#endif
