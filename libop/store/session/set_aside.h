/* A file that cannot be read is not deleted, but put where a person can look at it. */
#ifndef KP_STORE_SESSION_SET_ASIDE_H
#define KP_STORE_SESSION_SET_ASIDE_H

#include "base/error.h"

/* Moves it into the damaged/ folder of `dir`. What is not there counts as moved. */
KP_RESULT kp_set_aside(int dir, const char *name);

#endif
