/*
 * The names of a session's files. Wherever a function takes the image that a file belongs to, NULL
 * stands for the journal. Names are safe whatever an image is called, and the caller frees them.
 */
#ifndef KP_STORE_FORMAT_FILE_NAMES_H
#define KP_STORE_FORMAT_FILE_NAMES_H

#include "store/format/manifest.h"

#define KP_CURRENT "current"
/* The empty session that is about to become the current one. */
#define KP_NEXT_SESSION ".next"
#define KP_MANIFEST "manifest"
#define KP_MANIFEST_COPY "manifest.copy"
/* Marks a session that kp_record saved by itself: see store/session/inventory.h. */
#define KP_AUTOMATIC "automatic"
#define KP_HEX_DIGITS "0123456789abcdef"
#define KP_DAMAGED_FOLDER "damaged"

/* As in "modules/dpNic-ID.kps", "modules/dpNic-ID.s7.kps" and "journal.s3-5.g812". */
char *kp_stored_file_name(const struct kp_image *image, const struct kp_stored_file *file);
/* Sets the fields of `file` that make a name, if `name` looks like a journal's or sample file's. */
bool kp_stored_file_parse_name(const char *name, struct kp_stored_file *file);
/* Whether it has "-ID" in it, as no name does that a person gives. */
bool kp_file_name_has_build_id(const char *name);
/* As in "rollup.s7.g812". */
char *kp_rollup_name(const struct kp_session_segment *segment);
/* The generation in a rollup's name, or 0 for any other name. */
uint64_t kp_rollup_name_generation(const char *name);
/* Leaves the segment with no rollup, as if none had been tried. */
void kp_segment_retire_rollup(struct kp_manifest *manifest, struct kp_session_segment *segment);
const char *kp_image_folder(enum kp_image_kind kind);
/* Whether this directory holds anything of a session, with or without a manifest. */
bool kp_is_session(int dir, const char *name);

#endif
