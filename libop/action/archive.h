/*
 * Writes an archive: a session directory that gives the same reports on any machine. It holds the
 * selected sessions whole, and the binaries, debug info and sources of what is selected in them.
 */
#ifndef KP_ACTION_ARCHIVE_H
#define KP_ACTION_ARCHIVE_H

#include <stdio.h>

#include "profile/select/selection.h"
#include "symbols/sources.h"

/*
 * `path` becomes one file if it ends in .kpa, and otherwise a directory. `sources` says where to
 * look for source files, or is NULL to leave them out.
 */
KP_RESULT kp_archive_write(const char *path, const struct kp_selection *selection,
                           struct kp_sources *sources);
/* Writes the paths of the binaries and sources that would go in, a line each. */
KP_RESULT kp_archive_list(FILE *out, const struct kp_selection *selection,
                          struct kp_sources *sources);

#endif
