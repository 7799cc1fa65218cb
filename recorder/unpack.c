/*
 * The file that is sent to a board: the recorder, packed with LZMA, and this, which unpacks it into
 * memory and runs it. That is a third of the size, for a small /tmp and a slow link, and /tmp is
 * free again before the recording begins.
 */
#include <fcntl.h>
#include <lzma.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/tiny_libc.h"

/* Linux 6.3 may need it (105ff5339f49), and earlier ones refuse it. */
#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

/* Global, as arm64 would give two local labels one entry in the GOT. */
extern const uint8_t packed_start[], packed_end[];
__asm__(".pushsection .rodata\n"
        ".globl packed_start, packed_end\n"
        "packed_start: .incbin \"recorder/whole.lzma\"\n"
        "packed_end:\n"
        ".popsection");

static bool unpack_to(long fd)
{
    static uint8_t chunk[64 << 10];
    lzma_stream stream = {.next_in = packed_start, .avail_in = (size_t)(packed_end - packed_start)};
    lzma_ret result = lzma_alone_decoder(&stream, UINT64_MAX);

    while (result == LZMA_OK) {
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        result = lzma_code(&stream, LZMA_FINISH);
        long size = (long)(sizeof chunk - stream.avail_out);

        if (tiny_syscall(SYS_write, fd, (long)chunk, size, 0, 0) != size)
            return false;
    }
    return result == LZMA_STREAM_END;
}

int main(int argc, char **argv)
{
    static const char failure[] = "the recorder cannot run from memory; it needs 10 MB of that, "
                                  "CONFIG_MEMFD_CREATE, and vm.memfd_noexec below 2\n";
    char **environment = argv + argc + 1;

    argv[0] = "kprofd";
    long fd = tiny_syscall(SYS_memfd_create, (long)argv[0], MFD_CLOEXEC | MFD_EXEC, 0, 0, 0);

    if (fd < 0)
        fd = tiny_syscall(SYS_memfd_create, (long)argv[0], MFD_CLOEXEC, 0, 0, 0);
    if (fd >= 0 && unpack_to(fd))
        tiny_syscall(SYS_execveat, fd, (long)"", (long)argv, (long)environment, AT_EMPTY_PATH);
    tiny_syscall(SYS_write, STDERR_FILENO, (long)failure, sizeof failure - 1, 0, 0);
    return 1;
}
