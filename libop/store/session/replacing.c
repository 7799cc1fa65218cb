#include "store/session/replacing.h"

#include <elf.h>

#include "base/file.h"
#include "base/text.h"
#include "store/format/checksum.h"

static bool begins_with(int fd, const char *start)
{
    char bytes[64] = "";

    return kp_read_at(fd, bytes, strlen(start), 0) && kp_equal(bytes, start);
}

bool kp_is_listing(int fd)
{
    return !kp_file_size(fd) || begins_with(fd, KP_LISTING_START "kp_annotate ");
}

bool kp_looks_like_archive(int fd)
{
    return begins_with(fd, "\x28\xb5\x2f\xfd"); /* zstd */
}

static bool is_source_name(const char *name)
{
    static const char *const endings[] = {
        ".c",   ".h",   ".s",   ".asm", ".rs",  ".cc",  ".cpp", ".cxx",  ".c++",   ".hh",  ".hpp",
        ".hxx", ".go",  ".zig", ".inc", ".inl", ".def", ".dts", ".dtsi", ".lds",   ".l",   ".y",
        ".f",   ".f90", ".sh",  ".py",  ".mk",  ".in",  ".am",  ".ac",   ".patch", ".diff"};
    const char *ending = strrchr(name, '.');

    if (kp_equal(name, "Makefile") || kp_equal(name, "Kbuild") || kp_equal(name, "Kconfig"))
        return true;
    return ending && kp_find_word(endings, KP_COUNT(endings), ending) >= 0;
}

/* Of kprof's outputs, only pprof's is not text, and that is packed with gzip. */
static bool is_other_data(int fd, const char *path)
{
    char bytes[4096];
    ssize_t size = pread(fd, bytes, sizeof bytes, 0);

    if (begins_with(fd, "\x1f\x8b"))
        return kp_ends_with(path, ".tgz") || kp_ends_with(path, ".tar.gz") ||
               kp_ends_with(path, ".cpio.gz");
    return size > 0 && memchr(bytes, 0, (size_t)size);
}

/* What the file is, if it may not be replaced. Otherwise NULL. */
static const char *what_it_is(int fd, const char *path)
{
    KP_AUTO_FREE char *checksum = kp_checksum_name(path);

    if (begins_with(fd, "KPROF") || access(checksum, F_OK) == 0)
        return "part of a profile";
    if (begins_with(fd, ELFMAG) || kp_ends_with(path, ".ko.xz") || kp_ends_with(path, ".ko.gz") ||
        kp_ends_with(path, ".ko.zst"))
        return "a binary";
    if (kp_looks_like_archive(fd) || kp_ends_with(path, ".kpa"))
        return "an archive";
    if (is_source_name(kp_basename(path)) && !kp_is_listing(fd))
        return "source code";
    if (is_other_data(fd, path))
        return "data of another program";
    return NULL;
}

struct kp_error *kp_check_replaceable(const char *path, const char *option)
{
    KP_AUTO_FREE char *real = kp_absolute_path(path);
    KP_AUTO_FD int fd = kp_open_regular(real);
    const char *kind = fd >= 0 && kp_file_size(fd) ? what_it_is(fd, real) : NULL;

    if (!kind)
        return NULL;
    return kp_error_new("%s is %s, which no output replaces; name another file with %s", path, kind,
                        option);
}
