/* A .kpa file: a session directory as a zstd-compressed tar file. bundle_writer.h makes one. */
#ifndef KP_STORE_ARCHIVE_BUNDLE_H
#define KP_STORE_ARCHIVE_BUNDLE_H

#include "base/error.h"
#include "base/text.h"

#define KP_BUNDLE_SIZE_LIMIT (UINT64_C(16) << 30)
#define KP_BUNDLE_FILE_LIMIT 200000

static inline bool kp_is_bundle_name(const char *name)
{
    return strrchr(name, '.') && kp_same_word(strrchr(name, '.'), ".kpa");
}

/* Writes regular files only, and only under `dir`. Anything else in the bundle is an error. */
KP_RESULT kp_bundle_unpack(const char *path, int dir);

/* A private directory in TMPDIR. It has no name left once released, or after a fatal signal. */
struct kp_scratch {
    char *path;
    int dir;
    int lifeline; /* a helper process removes the directory when this closes */
    int helper;
};

KP_RESULT kp_scratch_open(struct kp_scratch *scratch);
void kp_scratch_release(struct kp_scratch *scratch);
#define KP_AUTO_SCRATCH KP_CLEANUP(kp_scratch_release)

#endif
