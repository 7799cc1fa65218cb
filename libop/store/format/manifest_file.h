/* The manifest as bytes and as a file; doc/format.md has the layout. */
#ifndef KP_STORE_FORMAT_MANIFEST_FILE_H
#define KP_STORE_FORMAT_MANIFEST_FILE_H

#include "store/format/file_names.h"

void kp_manifest_encode(const struct kp_manifest *manifest, struct kp_buf *body);
/* Reads any version. After success, all that manifest.h says of its types holds. */
bool kp_manifest_decode(struct kp_manifest *manifest, const struct kp_buf *body);

/* `name` is KP_MANIFEST or KP_MANIFEST_COPY. On failure the manifest is left empty. */
KP_RESULT kp_manifest_load(int session, const char *name, struct kp_manifest *manifest);
/* Counts a commit, replaces the file durably, and then brings its copy up to date. */
KP_RESULT kp_manifest_save(int session, struct kp_manifest *manifest);

#endif
