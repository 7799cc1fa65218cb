#include "render/packing.h"

#define ZLIB_CONST
#include <zlib.h>

void kp_append_gzipped(struct kp_buf *out, const void *plain, size_t size, enum kp_gzip_level level)
{
    z_stream stream = {.next_in = plain, .avail_in = (uInt)size};

    int status =
        deflateInit2(&stream, (int)level, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);

    kp_allocated(status == Z_OK ? out : NULL);
    stream.avail_out = (uInt)deflateBound(&stream, size);
    stream.next_out = kp_buf_reserve(out, stream.avail_out);
    deflate(&stream, Z_FINISH);
    out->size += stream.total_out;
    deflateEnd(&stream);
}

void kp_append_base64(struct kp_buf *out, const struct kp_buf *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (size_t at = 0; at < bytes->size; at += 3) {
        uint8_t three[3] = {0};
        size_t used = KP_MIN(bytes->size - at, sizeof three);

        memcpy(three, bytes->data + at, used);
        int group = three[0] << 16 | three[1] << 8 | three[2];

        for (size_t i = 0; i <= used; i++)
            kp_buf_append(out, &digits[group >> (18 - 6 * i) & 63], 1);
        kp_buf_append(out, "==", sizeof three - used);
    }
}
