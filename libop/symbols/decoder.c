#include "symbols/decoder.h"

#include <dis-asm.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"

struct decoded {
    struct kp_buf text;
    uint64_t target;
};

#define APPEND_FORMATTED(stream, format)                                                           \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        KP_AUTO_FREE char *text = kp_vformat(format, arguments);                                   \
        va_end(arguments);                                                                         \
        kp_buf_puts(&((struct decoded *)(stream))->text, text);                                    \
        (int)strlen(text);                                                                         \
    })

KP_PRINTF(2, 3) static int print(void *stream, const char *format, ...)
{
    return APPEND_FORMATTED(stream, format);
}

#ifdef HAVE_STYLED_DISASSEMBLER
KP_PRINTF(3, 4)
static int print_styled(void *stream, enum disassembler_style style, const char *format, ...)
{
    (void)style;
    return APPEND_FORMATTED(stream, format);
}
#endif

static void print_target(bfd_vma address, struct disassemble_info *info)
{
    struct decoded *decoded = info->stream;

    decoded->target = address;
    kp_buf_u8(&decoded->text, KP_TARGET_MARK);
}

static void decode_all(const struct kp_code *code, bfd *object, disassembler_ftype decode)
{
    struct disassemble_info info;
    struct decoded decoded = {0};
#ifdef HAVE_STYLED_DISASSEMBLER
    init_disassemble_info(&info, &decoded, print, print_styled);
#else
    init_disassemble_info(&info, &decoded, print);
#endif
    info.arch = bfd_get_arch(object);
    info.mach = bfd_get_mach(object);
    info.endian = bfd_big_endian(object) ? BFD_ENDIAN_BIG : BFD_ENDIAN_LITTLE;
    info.buffer = code->bytes;
    info.buffer_vma = code->address;
    info.buffer_length = code->size;
    info.print_address_func = print_target;
    disassemble_init_for_target(&info);
    for (uint64_t at = 0, size; at < code->size; at += size, decoded.text.size = 0) {
        int length = decode(code->address + at, &info);
        size = length > 0 ? (uint64_t)length : code->size - at;
        code->take(code->context, code->address + at, size,
                   length > 0 ? kp_buf_text(&decoded.text) : "(bad)", decoded.target);
    }
    disassemble_free_target(&info);
    kp_buf_release(&decoded.text);
}

struct kp_error *kp_decode(const struct kp_code *code)
{
    bfd *object = kp_open_bfd(code->file);
    disassembler_ftype decode = object ? disassembler(bfd_get_arch(object), bfd_big_endian(object),
                                                      bfd_get_mach(object), object)
                                       : NULL;

    if (decode)
        decode_all(code, object, decode);
    if (object)
        bfd_close(object);
    return decode ? NULL : kp_decode_with_objdump(code);
}

static struct kp_error *run_objdump(const struct kp_code *code, struct kp_buf *listing)
{
    bool arm = code->file->header.e_machine == EM_AARCH64;

    if (!arm && code->file->header.e_machine != EM_X86_64)
        return kp_error_new(
            "this build of kprof cannot disassemble %s; build it against binutils-multiarch-dev",
            code->file->path);
    KP_AUTO_FD int input = memfd_create("code", 0), output = memfd_create("listing", MFD_CLOEXEC);
    KP_AUTO_FREE char *start = kp_format("--adjust-vma=%#" PRIx64, code->address),
                      *path = kp_format("/proc/self/fd/%d", input);
    char *arguments[] = {arm ? "aarch64-linux-gnu-objdump" : "x86_64-linux-gnu-objdump",
                         "-Dz",
                         "-bbinary",
                         arm ? "-maarch64" : "-mi386:x86-64",
                         "--no-show-raw-insn",
                         start,
                         path,
                         NULL};
    posix_spawn_file_actions_t actions;
    pid_t child;
    int status = 1;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (kp_write_all(input, code->bytes, code->size) &&
        posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ) == 0)
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    if (status != 0 || lseek(output, 0, SEEK_SET) != 0 || !kp_read_rest(output, 1 << 28, listing))
        return kp_error_new("cannot run %s; install binutils-%s-linux-gnu", arguments[0],
                            arm ? "aarch64" : "x86-64");
    return NULL;
}

static void take_listed(const struct kp_code *code, uint64_t address, uint64_t end, char *text)
{
    static const char *const branches[] = {"call", "j", "b\t", "bl\t", "b.", "cb", "tb", "adr"};
    uint64_t target = 0;
    char *number = NULL;

    for (char *at = text; (at = strstr(at, "0x")); at++)
        number = at > text && strchr(" \t", at[-1]) ? at : number;
    for (size_t i = 0; number && i < KP_COUNT(branches); i++) {
        if (kp_starts_with(text, branches[i]) || (number - text > 1 && number[-2] == '#')) {
            char *rest;
            target = strtoull(number, &rest, 16);
            *number = KP_TARGET_MARK;
            memmove(number + 1, rest, strlen(rest) + 1);
            break;
        }
    }
    code->take(code->context, address, end - address, text, target);
}

struct kp_error *kp_decode_with_objdump(const struct kp_code *code)
{
    KP_AUTO_BUF struct kp_buf listing = {0};

    KP_TRY(run_objdump(code, &listing));
    char *text = NULL, *end;
    uint64_t address = 0;
    for (char *rest = kp_buf_text(&listing), *line; (line = kp_next_line(&rest));) {
        uint64_t next = strtoull(line, &end, 16);
        if (!kp_starts_with(end, ":\t"))
            continue;
        if (text)
            take_listed(code, address, next, text);
        address = next;
        text = end + 2;
    }
    if (text)
        take_listed(code, address, code->address + code->size, text);
    return NULL;
}
