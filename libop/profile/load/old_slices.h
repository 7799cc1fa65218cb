/*
 * Bounds how many slices a long selection has, for the commands that hold something of each: a
 * comparison, --per and the page. The hour after each start, load, mark or other event stays as it
 * is, so that a short trial keeps its seconds. Older slices are joined to their neighbours, into
 * about as many as a day has. No sample or second is left out, but pauses in the work no longer
 * show, so it is not for finding bursts.
 */
#ifndef KP_PROFILE_LOAD_OLD_SLICES_H
#define KP_PROFILE_LOAD_OLD_SLICES_H

#include "profile/select/journals.h"

/* A selection of up to two days is left alone. */
#define KP_LONGEST_UNJOINED (KP_SECOND * 3600 * 48)

/* Fills journals->joined, once they are read. */
KP_RESULT kp_join_old_slices(struct kp_journals *journals, const struct kp_session_set *sessions);

#endif
