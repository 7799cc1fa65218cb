#include "binaries.h"

#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/file.h"

#define LARGEST_KEPT_PROGRAM (UINT64_C(64) << 20)

static uint64_t change_time(const struct stat *status)
{
    return (uint64_t)status->st_ctim.tv_sec * KP_SECOND + (uint64_t)status->st_ctim.tv_nsec;
}

/* An inode number is used again at once, so a file also has to be older than the mapping. */
static bool is_mapped_file(int fd, const struct binary *binary, struct stat *status)
{
    uint64_t mapped_at = binary->mapped_at + (kp_clock(CLOCK_REALTIME) - kp_monotonic());

    if (fd < 0 || fstat(fd, status) != 0)
        return false;
    return binary->image.id.size || (status->st_ino == binary->inode &&
                                     (!status->st_nlink || change_time(status) <= mapped_at));
}

static int open_mapped_file(uint32_t tgid, const struct mapping *mapping, struct stat *status)
{
    const char *path = mapping->binary->image.path;
    KP_AUTO_FREE char *mapped =
        kp_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tgid, mapping->start, mapping->end);
    KP_AUTO_FREE char *inside = kp_format("/proc/%u/root%s", tgid, path);
    const char *ways[] = {mapped, inside, path};

    for (size_t i = 0; i < KP_COUNT(ways); i++) {
        KP_AUTO_FD int fd = kp_open_regular(ways[i]);
        if (is_mapped_file(fd, mapping->binary, status))
            return kp_take_fd(&fd);
    }
    return -1;
}

static struct kp_elf *adopt(int fd, const char *path)
{
    struct kp_elf *file = NULL;
    char magic[SELFMAG];
    /* Any user can map any file: it must not be taken for a compressed one and unpacked. */
    if (fd >= 0 && kp_read_at(fd, magic, sizeof magic, 0) && memcmp(magic, ELFMAG, SELFMAG) == 0)
        kp_error_destroy(kp_elf_adopt(kp_take_fd(&fd), path, &file));
    kp_close(&fd);
    return file;
}

static struct kp_build_id read_id(struct binaries *binaries, uint32_t tgid,
                                  const struct mapping *mapping)
{
    struct stat status;
    KP_AUTO_FD int fd = open_mapped_file(tgid, mapping, &status);

    if (fd < 0)
        return (struct kp_build_id){0};
    uint64_t hash =
        kp_hash_mix(kp_hash_mix(kp_hash_mix(status.st_dev, status.st_ino), change_time(&status)),
                    (uint64_t)status.st_size);
    __auto_type recent = &binaries->recent[hash % KP_COUNT(binaries->recent)];
    if (recent->status != hash) {
        KP_AUTO(kp_elf) file = adopt(kp_take_fd(&fd), mapping->binary->image.path);
        recent->status = hash;
        recent->id = file ? file->id : (struct kp_build_id){0};
    }
    return recent->id;
}

/* A program that was deleted, replaced or lives in a container is kept while it can be had. Returns
 * whether that is settled. */
static bool keep_if_out_of_reach(struct binaries *binaries, uint32_t tgid,
                                 const struct mapping *mapping)
{
    const struct kp_image *image = &mapping->binary->image;
    struct stat status;
    KP_AUTO(kp_elf) at_path = adopt(kp_open_regular(image->path), image->path);

    if (at_path && kp_build_id_equal(&at_path->id, &image->id))
        return true;
    KP_AUTO(kp_elf) file = adopt(open_mapped_file(tgid, mapping, &status), image->path);
    if (!file || !kp_build_id_equal(&file->id, &image->id))
        return false;
    struct keepsake *keepsake =
        kp_file_size(file->fd) > LARGEST_KEPT_PROGRAM ? NULL : keeper_get(binaries->keeper, image);
    if (keepsake && !keepsake->file)
        keepsake->file = KP_TAKE(file);
    return true;
}

/* All 64-bit processes share one vdso, so the daemon's own stands for theirs. */
static struct kp_elf *copy_own_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    KP_AUTO_FD int fd = header && sizeof(void *) == 8 ? memfd_create("vdso", MFD_CLOEXEC) : -1;

    if (fd < 0 ||
        !kp_write_all(fd, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize))
        return NULL;
    return adopt(kp_take_fd(&fd), "[vdso]");
}

static void identify_vdso(struct binaries *binaries, struct kp_image *image)
{
    image->id = binaries->vdso;
    kp_replace_string(&image->path, kp_strdup(""));
    if (keeper_is_settled(binaries->keeper, image))
        return;
    KP_AUTO(kp_elf) file = copy_own_vdso();
    if (!file)
        return;
    image->id = binaries->vdso = file->id;
    keeper_settle(binaries->keeper, image);
    struct keepsake *keepsake = keeper_get(binaries->keeper, image);
    if (!keepsake->file)
        keepsake->file = KP_TAKE(file);
}

const struct kp_region *binaries_identify(struct binaries *binaries, uint32_t tgid,
                                          const struct mapping *mapping)
{
    static const struct kp_image unknown = {KP_IMAGE_LABEL, .name = KP_LABEL_UNKNOWN, .path = ""};
    static const struct kp_image anonymous = {KP_IMAGE_LABEL, .name = "[anon]", .path = ""};
    struct binary *binary = mapping->binary;
    struct kp_image *image = &binary->image;
    bool is_file = image->path[0] == '/' && !kp_starts_with(image->path, "//");

    if (kp_equal(image->path, "[vdso]") && mapping->start > UINT32_MAX)
        identify_vdso(binaries, image);
    else if (is_file && !image->id.size)
        image->id = read_id(binaries, tgid, mapping);
    if (is_file && image->id.size && !keeper_is_settled(binaries->keeper, image) &&
        keep_if_out_of_reach(binaries, tgid, mapping))
        keeper_settle(binaries->keeper, image);
    if (image->id.size)
        binary->region = kp_region_make(image, "");
    else if (is_file)
        binary->region = kp_region_make(&unknown, "(a file that could not be identified)");
    else
        binary->region = kp_region_make(&anonymous, "(code in no file)");
    return &binary->region;
}
