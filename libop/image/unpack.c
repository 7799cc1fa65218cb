#include "image/unpack.h"

#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/file.h"
#include "base/text.h"

enum {
    CHUNK = 1 << 16
};

struct pump {
    int from, to;
    uint64_t read, room;
    int failure; /* an errno value, if the data is not to blame */
    uint8_t in[CHUNK], out[CHUNK];
};

static size_t pump_read(struct pump *pump)
{
    ssize_t got = pread(pump->from, pump->in, CHUNK, (off_t)pump->read);

    if (got < 0) {
        pump->failure = errno;
        return 0;
    }
    pump->read += (uint64_t)got;
    return (size_t)got;
}

static bool pump_write(struct pump *pump, size_t size)
{
    if (size > pump->room)
        pump->failure = EFBIG;
    else if (!kp_write_all(pump->to, pump->out, size))
        pump->failure = errno == EFBIG ? ENOSPC : errno;
    else
        pump->room -= size;
    return !pump->failure;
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
    if (result == LZMA_MEM_ERROR)
        pump->failure = ENOMEM;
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
    if (result == Z_MEM_ERROR)
        pump->failure = ENOMEM;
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
        if (ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation)
            pump->failure = ENOMEM;
        moving = !ZSTD_isError(wanted) && (in.size || out.pos) && pump_write(pump, out.pos);
        wanted |= !moving;
    }
    ZSTD_freeDStream(stream);
    return !wanted;
}

static struct kp_error *unpack_with(bool (*unpack)(struct pump *), int *fd, uint64_t limit)
{
    KP_AUTO_FD int plain = memfd_create("kprof", MFD_CLOEXEC);

    if (plain < 0)
        return kp_error_os(errno, "cannot unpack it");
    KP_AUTO_FREE struct pump *pump = KP_NEW(struct pump);

    pump->from = *fd;
    pump->to = plain;
    pump->room = limit;
    if (unpack(pump)) {
        kp_close(fd);
        *fd = kp_take_fd(&plain);
        return NULL;
    }
    if (pump->failure == EFBIG)
        return kp_error_new("it unpacks to more than the limit of %s", kp_size_text(limit).text);
    if (pump->failure)
        return kp_error_os(pump->failure, "cannot unpack it");
    return kp_error_new("its compressed data is damaged or truncated");
}

struct kp_error *kp_unpack(int *fd, uint64_t limit)
{
    static const struct {
        const char *magic;
        bool (*unpack)(struct pump *);
    } formats[] = {
        {"\3757zXZ", unpack_xz}, {"\x1f\x8b", unpack_gzip}, {"\x28\xb5\x2f\xfd", unpack_zstd}};

    for (size_t i = 0; i < KP_COUNT(formats); i++) {
        char magic[8] = "";

        if (kp_read_at(*fd, magic, strlen(formats[i].magic), 0) &&
            kp_equal(magic, formats[i].magic))
            KP_TRY(unpack_with(formats[i].unpack, fd, limit));
    }
    return NULL;
}

static bool pack_zstd(struct pump *pump, ZSTD_CCtx *stream)
{
    for (;;) {
        ZSTD_inBuffer in = {.src = pump->in, .size = pump_read(pump)};
        ZSTD_EndDirective step = in.size ? ZSTD_e_continue : ZSTD_e_end;
        size_t unwritten;

        do {
            ZSTD_outBuffer out = {.dst = pump->out, .size = CHUNK};

            unwritten = ZSTD_compressStream2(stream, &out, &in, step);
            if (ZSTD_isError(unwritten))
                pump->failure = ENOMEM;
            if (!pump_write(pump, out.pos))
                return false;
        } while (in.pos < in.size || (step == ZSTD_e_end && unwritten));
        if (step == ZSTD_e_end)
            return true;
    }
}

bool kp_pack(int from, int to)
{
    KP_AUTO_FREE struct pump *pump = KP_NEW(struct pump);
    ZSTD_CCtx *stream = kp_allocated(ZSTD_createCCtx());

    pump->from = from;
    pump->to = to;
    pump->room = UINT64_MAX;
    ZSTD_CCtx_setParameter(stream, ZSTD_c_compressionLevel, 1);
    bool packed = pack_zstd(pump, stream);

    ZSTD_freeCCtx(stream);
    errno = pump->failure;
    return packed;
}

int kp_copy_to_memory(int fd)
{
    KP_AUTO_FD int memory = memfd_create("kprof", MFD_CLOEXEC);

    if (memory < 0 || !kp_copy_file(fd, memory))
        return -1;
    return kp_take_fd(&memory);
}
