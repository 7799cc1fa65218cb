#include "image/unpack.h"

#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    CHUNK = 1 << 16
};

struct pump {
    int from, to;
    uint64_t read, room;
    uint8_t in[CHUNK], out[CHUNK];
};

static size_t pump_read(struct pump *pump)
{
    ssize_t got = pread(pump->from, pump->in, CHUNK, (off_t)pump->read);

    pump->read += got > 0 ? (uint64_t)got : 0;
    return got > 0 ? (size_t)got : 0;
}

static bool pump_write(struct pump *pump, size_t size)
{
    bool fits = size <= pump->room;

    pump->room -= fits ? size : pump->room;
    return fits && kp_write_all(pump->to, pump->out, size);
}

static bool unpack_xz(struct pump *pump)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, 256 << 20, 0);

    while (result == LZMA_OK) {
        if (!stream.avail_in) {
            stream.next_in = pump->in;
            stream.avail_in = pump_read(pump);
        }
        stream.next_out = pump->out;
        stream.avail_out = CHUNK;
        result = lzma_code(&stream, LZMA_RUN);
        if (!pump_write(pump, CHUNK - stream.avail_out))
            result = LZMA_BUF_ERROR;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

static bool unpack_gzip(struct pump *pump)
{
    z_stream stream = {0};
    int result = inflateInit2(&stream, 16 + MAX_WBITS);

    while (result == Z_OK) {
        if (!stream.avail_in) {
            stream.next_in = pump->in;
            stream.avail_in = (uInt)pump_read(pump);
        }
        stream.next_out = pump->out;
        stream.avail_out = CHUNK;
        result = inflate(&stream, Z_NO_FLUSH);
        if (!pump_write(pump, CHUNK - stream.avail_out))
            result = Z_BUF_ERROR;
    }
    inflateEnd(&stream);
    return result == Z_STREAM_END;
}

static bool unpack_zstd(struct pump *pump)
{
    ZSTD_DStream *stream = kp_allocated(ZSTD_createDStream());
    ZSTD_inBuffer in = {pump->in, 0, 0};
    size_t wanted = 1;

    for (bool moving = true; moving && wanted;) {
        if (in.pos == in.size)
            in = (ZSTD_inBuffer){pump->in, pump_read(pump), 0};
        ZSTD_outBuffer out = {pump->out, CHUNK, 0};
        wanted = ZSTD_decompressStream(stream, &out, &in);
        moving = !ZSTD_isError(wanted) && (in.size || out.pos) && pump_write(pump, out.pos);
        wanted |= !moving;
    }
    ZSTD_freeDStream(stream);
    return !wanted;
}

struct kp_error *kp_unpack(int *fd, uint64_t limit)
{
    static const struct {
        const char *magic;
        bool (*unpack)(struct pump *);
    } formats[] = {
        {"\3757zXZ", unpack_xz}, {"\x1f\x8b", unpack_gzip}, {"\x28\xb5\x2f\xfd", unpack_zstd}};
    char magic[8] = "";
    for (size_t i = 0; i < KP_COUNT(formats); i++) {
        if (!kp_read_at(*fd, magic, sizeof magic - 1, 0) ||
            !kp_starts_with(magic, formats[i].magic))
            continue;
        KP_AUTO_FD int plain = memfd_create("kprof", MFD_CLOEXEC);
        KP_AUTO_FREE struct pump *pump = KP_NEW(struct pump);
        pump->from = *fd;
        pump->to = plain;
        pump->room = limit;
        if (!formats[i].unpack(pump))
            return pump->room ? kp_error_new("its compressed data is damaged")
                              : kp_error_new("it unpacks to more than the limit of %s",
                                             kp_size_text(limit).text);
        kp_close(fd);
        *fd = kp_take_fd(&plain);
    }
    return NULL;
}
