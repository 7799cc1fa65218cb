#include "record/programs.h"

#include <assert.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "image/unpack.h"

/* Copies of programs that are at their path must not push the samples out, nor fill the memory. */
#define LARGEST_KEPT_OWN_BUILD (UINT64_C(16) << 20)
#define MOST_COPIED_IN_A_BATCH (UINT64_C(64) << 20)
enum {
    MOST_LOOKUPS = 4096,
    MOST_TRIES = 4
};

struct lookup {
    struct kp_work work;
    struct kp_programs *programs;
    struct kp_mapping mapping; /* holds a reference; the worker reads the file's path and inode */
    uint32_t tgid, tid;
    unsigned batches;
    uint64_t mapped_at, asked_at; /* as times of day */

    struct kp_build_id id;       /* given, or found */
    uint64_t changed_at, status; /* of the file that was last opened; the latter is a hash */
    bool at_path, found, has_dwarf;
    int file; /* to keep, or -1 */
    struct kp_readers readers;
};

static uint64_t change_time(const struct stat *status)
{
    return (uint64_t)status->st_ctim.tv_sec * KP_SECOND + (uint64_t)status->st_ctim.tv_nsec;
}

static struct kp_build_id read_id(int fd, bool *has_dwarf)
{
    KP_AUTO(kp_elf) file = NULL;

    kp_error_destroy(kp_elf_adopt_mapped(fcntl(fd, F_DUPFD_CLOEXEC, 0), "a program", &file));
    *has_dwarf = file && file->has[KP_PART_DWARF];
    if (!file)
        return (struct kp_build_id){0};
    return file->id;
}

static uint64_t hash_status(uint64_t inode, uint64_t changed_at, uint64_t size, uint64_t device)
{
    return kp_hash_mix(kp_hash_mix(kp_hash_mix(device, inode), changed_at), size);
}

static struct kp_build_id recall_id(struct lookup *lookup, int fd, uint64_t hash)
{
    struct kp_programs *programs = lookup->programs;
    __auto_type recent = &programs->recent[hash % KP_COUNT(programs->recent)];

    if (recent->status != hash) {
        recent->status = hash;
        recent->id = read_id(fd, &recent->has_dwarf);
    }
    lookup->has_dwarf = recent->has_dwarf;
    return recent->id;
}

/* A file that has changed since may be the same build with other symbols, so it tells nothing. */
static bool is_as_mapped(const struct lookup *lookup, const struct stat *status)
{
    return !status->st_nlink || change_time(status) <= lookup->mapped_at;
}

/* Opens `path` if it is the mapped file, whose build id is then known. */
static int open_if_mapped(struct lookup *lookup, const char *path)
{
    KP_AUTO_FD int fd = kp_open_regular(path);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return -1;
    /* An inode number is used again at once, so the file also has to be older than the mapping. */
    if (!lookup->id.size &&
        (status.st_ino != lookup->mapping.file->inode || !is_as_mapped(lookup, &status)))
        return -1;
    uint64_t hash =
        hash_status(status.st_ino, change_time(&status), (uint64_t)status.st_size, status.st_dev);
    struct kp_build_id id = recall_id(lookup, fd, hash);

    if (!id.size || (lookup->id.size && !kp_build_id_same_symbols(&id, &lookup->id)))
        return -1;
    if (is_as_mapped(lookup, &status))
        lookup->id = id;
    lookup->changed_at = change_time(&status);
    lookup->status = hash;
    return kp_take_fd(&fd);
}

static int open_through_thread(struct lookup *lookup, const struct kp_host *host, uint32_t tid)
{
    KP_AUTO_FREE char *mapped = kp_host_path(host, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid,
                                             lookup->mapping.start, lookup->mapping.end);
    KP_AUTO_FREE char *inside =
        kp_host_path(host, "/proc/%u/root%s", tid, lookup->mapping.file->image.path);
    int fd = open_if_mapped(lookup, mapped);

    if (fd >= 0)
        return fd;
    return open_if_mapped(lookup, inside);
}

/* Either the sampled thread or the main one may have exited, and then shows nothing. */
static int open_through_process(struct lookup *lookup, const struct kp_host *host)
{
    int fd = open_through_thread(lookup, host, lookup->tgid);

    if (fd >= 0 || lookup->tid == lookup->tgid)
        return fd;
    return open_through_thread(lookup, host, lookup->tid);
}

/* At once and into memory: it may be overwritten in place, and an open file would hold up umount.
 */
static void copy_own_build(struct lookup *lookup, int fd)
{
    struct kp_programs *programs = lookup->programs;
    uint64_t size = kp_file_size(fd);

    if (programs->copying_batch != lookup->batches)
        programs->copied = 0;
    programs->copying_batch = lookup->batches;
    if (size > LARGEST_KEPT_OWN_BUILD || programs->copied + size > MOST_COPIED_IN_A_BATCH)
        return;
    programs->copied += size;
    lookup->file = kp_copy_to_memory(fd);
    lookup->readers = kp_readers_of(fd);
}

static void hold_on_to(struct lookup *lookup, int fd)
{
    KP_AUTO_FREE char *link = kp_format("/proc/self/fd/%d", fd);

    lookup->file = open(link, O_PATH | O_CLOEXEC);
    lookup->readers = kp_readers_of(fd);
}

static void run(struct kp_work *work)
{
    struct lookup *lookup = (struct lookup *)work;
    const struct kp_host *host = lookup->programs->tasks->host;
    KP_AUTO_FREE char *path = kp_host_path(host, "%s", lookup->mapping.file->image.path);
    /* The process first: it may be gone in a moment, and only it can tell an unknown build. */
    KP_AUTO_FD int mapped = open_through_process(lookup, host);
    KP_AUTO_FD int at_path = open_if_mapped(lookup, path);

    lookup->at_path = at_path >= 0;
    lookup->found = at_path >= 0 || mapped >= 0;
    /* kprof's programs are in every recording, and to copy them would slow what is measured. */
    if (at_path >= 0 && lookup->has_dwarf && !kp_is_own_program(kp_basename(path)))
        copy_own_build(lookup, at_path);
    else if (at_path < 0 && mapped >= 0)
        hold_on_to(lookup, mapped);
}

static uint64_t path_key(const struct kp_image *image)
{
    return kp_hash_string(kp_build_id_hash(1, &image->id), image->path);
}

static void remember_path(const struct lookup *lookup)
{
    uint64_t key = path_key(&lookup->mapping.file->image);

    lookup->programs->paths[key % KP_COUNT(lookup->programs->paths)] =
        (struct kp_known_path){.key = key,
                               .from = lookup->changed_at,
                               .until = lookup->asked_at,
                               .status = lookup->status,
                               .id = lookup->id};
}

/*
 * The hash of a file's status, or 0. This never blocks: RESOLVE_CACHED (Linux 5.12) fails rather
 * than ask a file system, O_PATH opens nothing, and AT_STATX_DONT_SYNC asks no server.
 */
static uint64_t cached_status(const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_CACHED};
    KP_AUTO_FD int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    struct statx status;

    if (fd < 0 ||
        statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status) != 0)
        return 0;
    return hash_status(status.stx_ino,
                       (uint64_t)status.stx_ctime.tv_sec * KP_SECOND + status.stx_ctime.tv_nsec,
                       status.stx_size, makedev(status.stx_dev_major, status.stx_dev_minor));
}

static struct kp_build_id *safe_slot(struct kp_programs *programs, const struct kp_image *image)
{
    return &programs->safe[kp_image_hash(image) % KP_COUNT(programs->safe)];
}

static bool is_safe(struct kp_programs *programs, const struct kp_image *image)
{
    const struct kp_build_id *safe = safe_slot(programs, image);

    return image->id.size && kp_build_id_equal(safe, &image->id) &&
           safe->symbol_hash == image->id.symbol_hash;
}

/* Completes the id that the kernel told, if the file was at its path before and after it was
 * mapped. */
static bool recall_path(struct kp_programs *programs, struct kp_mapped_file *file)
{
    const struct kp_host *host = programs->tasks->host;
    uint64_t key = path_key(&file->image), offset = kp_host_file_offset(host);
    struct kp_known_path *known = &programs->paths[key % KP_COUNT(programs->paths)];

    if (!file->image.id.size || known->key != key || file->mapped_at + offset < known->from)
        return false;
    struct kp_image whole = file->image;

    whole.id = known->id;
    if (!is_safe(programs, &whole))
        return false;
    if (file->mapped_at + offset > known->until) {
        KP_AUTO_FREE char *path = kp_host_path(host, "%s", file->image.path);
        uint64_t now = kp_host_now(host) + offset;

        if (cached_status(path) != known->status)
            return false;
        known->until = now;
    }
    file->image.id = known->id;
    return true;
}

struct kp_region kp_programs_unidentified(void)
{
    static const struct kp_image unknown = {
        .kind = KP_IMAGE_LABEL, .name = KP_LABEL_UNKNOWN, .path = ""};

    return kp_region_make(&unknown, "(a file that could not be identified)");
}

static void set_region(struct kp_mapped_file *file)
{
    if (file->image.id.size)
        file->region = kp_region_make(&file->image, "");
    else
        file->region = kp_programs_unidentified();
    /* A JIT that never has its code both writable and executable maps a memory file twice. */
    file->generated = !file->image.id.size && kp_starts_with(file->image.path, "/memfd:");
}

static void done(struct kp_work *work)
{
    KP_AUTO_FREE struct lookup *lookup = (struct lookup *)work;
    struct kp_programs *programs = lookup->programs;
    struct kp_mapped_file *file = lookup->mapping.file;

    /* Otherwise its samples are still held, and the batch that stores one will ask for it. */
    bool named_early = file->region.image || file->given_up_on;

    if (file->image.id.size && lookup->at_path && lookup->id.symbol_hash)
        remember_path(lookup);
    file->image.id = lookup->id;
    set_region(file);
    /* The next sample may be of a thread or a process that is still there. */
    file->identifying = lookup->found || ++file->failed_lookups == MOST_TRIES;
    if (lookup->found && !is_safe(programs, &file->image)) {
        struct kp_pending_image *pending = kp_pending_images_get(programs->pending, &file->image);

        if (lookup->file >= 0)
            kp_pending_image_offer_file(pending, kp_take_fd(&lookup->file), false, lookup->readers);
        pending->needed |= named_early && lookup->batches != programs->batches;
        *safe_slot(programs, &file->image) = lookup->id;
    }
    kp_close(&lookup->file);
    kp_tasks_put_file(programs->tasks, file);
    assert(programs->lookups);
    programs->lookups--;
}

static void submit(struct kp_programs *programs, const struct kp_origin *origin,
                   const struct kp_mapping *mapping)
{
    const struct kp_host *host = programs->tasks->host;
    struct lookup *lookup = KP_NEW(struct lookup);

    *lookup = (struct lookup){.work = {.run = run, .done = done, .unhurried = true},
                              .programs = programs,
                              .mapping = *mapping,
                              .tgid = origin->tgid,
                              .tid = origin->tid,
                              .batches = programs->batches,
                              .mapped_at = mapping->file->mapped_at + kp_host_file_offset(host),
                              .asked_at = kp_host_now(host) + kp_host_file_offset(host),
                              .id = mapping->file->image.id,
                              .file = -1};
    mapping->file->references++;
    programs->lookups++;
    host->submit(host->context, &lookup->work);
}

/* All 64-bit processes share one vdso, so the recorder's own stands for theirs. */
static int copy_own_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    KP_AUTO_FD int fd = header && sizeof(void *) == 8 ? memfd_create("vdso", MFD_CLOEXEC) : -1;

    if (fd < 0 ||
        !kp_write_all(fd, header,
                      (size_t)header->e_shoff + (size_t)header->e_shnum * header->e_shentsize))
        return -1;
    return kp_take_fd(&fd);
}

static void identify_vdso(struct kp_programs *programs, struct kp_image *image)
{
    image->id = programs->vdso;
    kp_replace_string(&image->path, kp_strdup(""));
    int fd = -1;

    if (!is_safe(programs, image))
        fd = copy_own_vdso();
    if (fd < 0)
        return;
    image->id = programs->vdso = read_id(fd, &(bool){false});
    *safe_slot(programs, image) = image->id;
    kp_pending_image_offer_file(kp_pending_images_get(programs->pending, image), fd, false,
                                (struct kp_readers){.everyone = true});
}

void kp_programs_identify(struct kp_programs *programs, const struct kp_origin *origin,
                          const struct kp_mapping *mapping)
{
    struct kp_mapped_file *file = mapping->file;
    struct kp_image *image = &file->image;
    bool has_path = image->path[0] == '/' && !kp_starts_with(image->path, "//");
    bool looks_up = has_path && programs->lookups < MOST_LOOKUPS;

    file->identifying = true;
    if (has_path && recall_path(programs, file)) {
        set_region(file);
        return;
    }
    if (kp_equal(image->path, "[vdso]") && mapping->start > UINT32_MAX)
        identify_vdso(programs, image);
    if (image->id.size)
        file->by_kernel = kp_region_make(image, "");
    if (looks_up)
        submit(programs, origin, mapping);
    if (!has_path && !image->id.size)
        file->generated = true;
    else if (!looks_up || image->id.symbol_hash || kp_build_id_is_made_up(&image->id))
        set_region(file);
}

const struct kp_region *kp_programs_best_known(const struct kp_region *region,
                                               const struct kp_region *otherwise)
{
    struct kp_mapped_file *file =
        (void *)((char *)region - offsetof(struct kp_mapped_file, region));

    assert(!region->image);
    file->given_up_on = true;
    return file->by_kernel.image ? &file->by_kernel : otherwise;
}

void kp_programs_recheck(struct kp_programs *programs)
{
    memset(programs->safe, 0, sizeof programs->safe);
}
