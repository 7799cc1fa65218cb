/* The wrappings in which pprof, a fleet store and the page carry their bytes. */
#ifndef KP_RENDER_PACKING_H
#define KP_RENDER_PACKING_H

#include "base/bytes.h"

/* zlib's levels. */
enum kp_gzip_level {
    KP_GZIP_FAST = 1,
    KP_GZIP_SMALL = 5
};

void kp_append_gzipped(struct kp_buf *out, const void *plain, size_t size,
                       enum kp_gzip_level level);
void kp_append_base64(struct kp_buf *out, const struct kp_buf *bytes);

#endif
