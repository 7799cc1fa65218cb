#include "symbols/decoder.h"

#include <dis-asm.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "symbols/bfd_symbols.h"

/* The machines whose code can also be read through their own objdump. */
static const struct machine {
    GElf_Half number;
    unsigned char class;
    const char *architecture; /* libbfd's name */
    const char *triplet, *package;
} machines[] = {
    {EM_X86_64, ELFCLASS64, "i386:x86-64", "x86_64-linux-gnu", "binutils-x86-64-linux-gnu"},
    {EM_X86_64, ELFCLASS32, "i386:x64-32", "x86_64-linux-gnu", "binutils-x86-64-linux-gnu"},
    {EM_386, ELFCLASS32, "i386", "x86_64-linux-gnu", "binutils-x86-64-linux-gnu"},
    {EM_AARCH64, ELFCLASS64, "aarch64", "aarch64-linux-gnu", "binutils-aarch64-linux-gnu"},
    {EM_ARM, ELFCLASS32, "arm", "arm-linux-gnueabihf", "binutils-arm-linux-gnueabihf"},
};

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

static const struct machine *machine_of(const struct kp_elf *file)
{
    for (size_t i = 0; i < KP_COUNT(machines); i++)
        if (machines[i].number == file->header.e_machine &&
            machines[i].class == file->header.e_ident[EI_CLASS])
            return &machines[i];
    return NULL;
}

static bool is_big_endian(const struct kp_elf *file)
{
    return file->header.e_ident[EI_DATA] == ELFDATA2MSB;
}

/* libopcodes remembers force-thumb until it is told the opposite. */
static const char *instruction_set_option(const struct kp_code *code)
{
    if (code->file->header.e_machine != EM_ARM)
        return NULL;
    return code->thumb ? "force-thumb" : "no-force-thumb";
}

static void decode_all(const struct kp_code *code, const bfd_arch_info_type *architecture,
                       disassembler_ftype decode)
{
    struct disassemble_info info;
    struct decoded decoded = {0};
#ifdef HAVE_STYLED_DISASSEMBLER
    init_disassemble_info(&info, &decoded, print, print_styled);
#else
    init_disassemble_info(&info, &decoded, print);
#endif
    info.arch = architecture->arch;
    info.mach = architecture->mach;
    info.disassembler_options = instruction_set_option(code);
    info.endian = is_big_endian(code->file) ? BFD_ENDIAN_BIG : BFD_ENDIAN_LITTLE;
    info.buffer = code->bytes;
    info.buffer_vma = code->address;
    info.buffer_length = code->size;
    info.print_address_func = print_target;
    disassemble_init_for_target(&info);
    for (uint64_t at = 0, size; at < code->size; at += size, decoded.text.size = 0) {
        int length = decode(code->address + at, &info);
        const char *text = kp_buf_text(&decoded.text);

        size = (uint64_t)length;
        if (length <= 0) {
            size = code->size - at;
            text = "(bad)";
        }
        code->take(code->context, code->address + at, size, text, decoded.target);
    }
    disassemble_free_target(&info);
    kp_buf_release(&decoded.text);
}

/* NULL if this build of libbfd lacks it. */
static const bfd_arch_info_type *architecture_of(const struct kp_elf *file)
{
    const struct machine *machine = machine_of(file);
    bfd *object;

    if (machine)
        return bfd_scan_arch(machine->architecture);
    if (!kp_succeeded(kp_bfd_open(file, &object)))
        return NULL;
    const bfd_arch_info_type *architecture = bfd_get_arch_info(object);

    bfd_close(object);
    return architecture;
}

struct kp_error *kp_decode(const struct kp_code *code)
{
    const bfd_arch_info_type *architecture = architecture_of(code->file);
    disassembler_ftype decode = NULL;

    if (architecture)
        decode =
            disassembler(architecture->arch, is_big_endian(code->file), architecture->mach, NULL);
    if (!decode)
        return kp_decode_with_objdump(code);
    decode_all(code, architecture, decode);
    return NULL;
}

/* 0 or an errno value. */
static int run(char *const *arguments, int output)
{
    posix_spawn_file_actions_t actions;
    pid_t child;
    int status = 1;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    int code = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);

    posix_spawn_file_actions_destroy(&actions);
    if (code)
        return code;
    waitpid(child, &status, 0);
    return status ? ENOEXEC : 0;
}

static struct kp_error *run_objdump(const struct kp_code *code, const struct machine *machine,
                                    struct kp_buf *listing)
{
    KP_AUTO_FD int input = memfd_create("code", 0), output = memfd_create("listing", MFD_CLOEXEC);

    if (input < 0 || output < 0 || !kp_write_all(input, code->bytes, code->size))
        return kp_error_os(errno, "cannot disassemble %s", code->file->path);
    KP_AUTO_FREE char *program = kp_format("%s-objdump", machine->triplet),
                      *start = kp_format("--adjust-vma=%#" PRIx64, code->address),
                      *path = kp_format("/proc/self/fd/%d", input);
    int failure = run((char *[]){program, "-Dz", "-bbinary", "-m", (char *)machine->architecture,
                                 "--no-show-raw-insn", start, path,
                                 code->thumb ? "-Mforce-thumb" : NULL, NULL},
                      output);

    if (failure == ENOENT || failure == ENOEXEC)
        return kp_error_new("cannot run %s; install %s", program, machine->package);
    if (failure)
        return kp_error_os(failure, "cannot run %s", program);
    if (lseek(output, 0, SEEK_SET) != 0 || !kp_read_rest(output, 1 << 28, listing))
        return kp_error_os(errno, "cannot run %s", program);
    return NULL;
}

static void take_listed(const struct kp_code *code, uint64_t address, uint64_t end, char *text)
{
    static const char *const branches[] = {"call", "j",     "b\t", "bl\t", "b.", "cb", "tb",
                                           "adr",  "blx\t", "beq", "bne",  "bc", "bh", "bg",
                                           "blt",  "ble",   "bls", "bmi",  "bpl"};
    uint64_t target = 0;
    char *number = NULL;

    for (char *at = text; (at = strstr(at, "0x")); at++)
        if (at > text && strchr(" \t", at[-1]))
            number = at;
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
    const struct machine *machine = machine_of(code->file);

    if (!machine)
        return kp_error_new("this build of libopcodes cannot disassemble %s (ELF machine %u); "
                            "Debian's binutils-multiarch-dev knows the most machines",
                            code->file->path, code->file->header.e_machine);
    KP_TRY(run_objdump(code, machine, &listing));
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
