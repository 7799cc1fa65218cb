/*
 * Which files an output may replace. An earlier report may go, as it would for a shell's ">". What
 * a command could be reading may not: a binary, an archive, a file of a session, or source code. A
 * slip such as "-o lab.kpa" or "-o dpNic.c" must not cost the only copy.
 */
#ifndef KP_STORE_SESSION_REPLACING_H
#define KP_STORE_SESSION_REPLACING_H

#include "base/error.h"

/* How each listing of kp_annotate begins, and so what tells it from its source. */
#define KP_LISTING_START "/*\n * Command line: "

/* An error if `path`, as given to `option`, leads to such a file. */
KP_RESULT kp_check_replaceable(const char *path, const char *option);
/* Whether it begins as a .kpa file does. */
bool kp_looks_like_archive(int fd);
/* Whether the file is empty or an earlier listing. */
bool kp_is_listing(int fd);

#endif
