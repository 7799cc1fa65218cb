/*
 * Result files, which hold the stretches of a session: the slow calls of kp_calls, with the rest of
 * its result (calls_file.h), and the daemon's stalls (stall_file.h).
 *
 * Each is FOLDER/TIME-ANYTHING.kpc, and has one block. It appears whole and never changes, so that
 * kp_calls can add one without the daemon, and the worst can be kept without rewriting any. No
 * manifest lists them, so the checksum beside each shows that it should be there.
 */
#ifndef KP_STORE_FORMAT_RESULT_FILE_H
#define KP_STORE_FORMAT_RESULT_FILE_H

#include "store/format/checksum.h"
#include "store/format/manifest.h"

#define KP_CALLS_FOLDER "calls"
#define KP_STALLS_FOLDER "stalls"
#define KP_RESULT_ENDING ".kpc"
#define KP_RESULT_TIME_DIGITS 20

/* Adds the names of those in one folder, oldest first, or in both if `folder` is NULL. */
void kp_results_list(int session, const struct kp_manifest *manifest, const char *folder,
                     struct kp_strings *names);
/* The names of all that have left only their checksums. */
void kp_results_list_missing(int session, const struct kp_manifest *manifest,
                             struct kp_strings *names);

#endif
