/*
 * Bounds how many slices a long selection has, for the commands that hold something of each: a
 * comparison, --per and the page. The last day stays as it is, and so does the hour after each
 * start, load, mark or other event, since that is when a driver is tried out. The other slices are
 * joined to their neighbours, into about as many as a day has. No sample or second is left out.
 */
#ifndef KP_PROFILE_OLD_SLICES_H
#define KP_PROFILE_OLD_SLICES_H

#include "profile/journals.h"

/* Fills journals->joined, once they are read. Two days or less are left alone. */
KP_RESULT kp_join_old_slices(struct kp_journals *journals, const struct kp_session_set *sessions);

#endif
