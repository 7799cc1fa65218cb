/*
 * Which session directory a command reads. kp_record without root writes to ./kprof_data, and all
 * else to the system's directory, so there may be two. The one that was recorded into last is
 * meant.
 */
#ifndef KP_STORE_SESSION_READING_DIR_H
#define KP_STORE_SESSION_READING_DIR_H

#include "cli/options.h"

#define KP_USER_SESSION_DIR "kprof_data"

/*
 * The directory that the command was given, or else the newer of those two. If there was a choice,
 * a note names it. That choice is made once in a process.
 */
const char *kp_reading_dir(const struct kp_cli *cli);

#endif
