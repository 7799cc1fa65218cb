/*
 * The file that is sent to a board: the recorder, packed with LZMA, and this, which unpacks it into
 * memory and runs it. That is under half the size, for a small /tmp and a slow link, and /tmp is
 * free again before the recording begins.
 */
#include <errno.h>
#include <lzma.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Linux 6.3 may need it (105ff5339f49), and earlier ones refuse it. */
#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

extern const uint8_t packed_start[], packed_end[];
__asm__(".pushsection .rodata\n"
        "packed_start: .incbin \"recorder/whole.lzma\"\n"
        "packed_end:\n"
        ".popsection");

static int unpack_to(int fd)
{
    static uint8_t chunk[64 << 10];
    lzma_stream stream = {.next_in = packed_start, .avail_in = (size_t)(packed_end - packed_start)};
    lzma_ret result = lzma_alone_decoder(&stream, UINT64_MAX);

    while (result == LZMA_OK) {
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        result = lzma_code(&stream, LZMA_FINISH);
        size_t size = sizeof chunk - stream.avail_out;

        if (write(fd, chunk, size) != (ssize_t)size)
            return ENOMEM;
    }
    if (result == LZMA_MEM_ERROR)
        return ENOMEM;
    return result == LZMA_STREAM_END ? 0 : ENOEXEC;
}

int main(int argc __attribute__((unused)), char **argv)
{
    int fd = memfd_create("kprofd", MFD_CLOEXEC | MFD_EXEC);

    if (fd < 0)
        fd = memfd_create("kprofd", MFD_CLOEXEC);
    argv[0] = "kprofd";
    if (fd >= 0 && (errno = unpack_to(fd)) == 0)
        fexecve(fd, argv, environ);
    fprintf(
        stderr,
        "cannot unpack the recorder into memory and run it there: %s; it needs 10 MB of memory, "
        "CONFIG_MEMFD_CREATE, and vm.memfd_noexec below 2\n",
        strerror(errno));
    return 1;
}
