#include "store/archive/bundle.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "base/dir.h"
#include "base/file.h"
#include "base/text.h"

enum {
    CHUNK = 1 << 16,
    DEEPEST_NAME = 8,
    LARGEST_RATIO = 1000
};

static struct kp_error *failure(struct archive *archive)
{
    return kp_error_new("%s",
                        kp_text_or(archive_error_string(archive), "it is cut short or damaged"));
}

static bool is_safe_name(const char *name)
{
    size_t depth = 0;

    for (const char *at = name; at; at = strchr(at, '/'), depth++) {
        at += at != name;
        if (*at == '/' || kp_starts_with(at, "../") || kp_equal(at, ".."))
            return false;
    }
    return depth <= DEEPEST_NAME;
}

static struct kp_error *unpack_entry(struct archive *archive, struct archive_entry *entry, int dir,
                                     uint64_t *room)
{
    const char *name = archive_entry_pathname(entry);
    uint64_t size = (uint64_t)archive_entry_size(entry);

    if (archive_entry_filetype(entry) == AE_IFDIR && !size)
        return NULL;
    if (!name || !is_safe_name(name) || archive_entry_filetype(entry) != AE_IFREG ||
        archive_entry_hardlink(entry))
        return kp_error_new("'%s' in it is no plain file inside the archive", kp_text_or(name, ""));
    if (size > *room)
        return kp_error_new("it unpacks to more than the limit of %s, or of %d times its own size",
                            kp_size_text(KP_BUNDLE_SIZE_LIMIT).text, LARGEST_RATIO);
    *room -= size;
    KP_AUTO_FD int fd = kp_dir_open(dir, name, O_WRONLY | O_CREAT | O_EXCL);
    if (fd < 0)
        return kp_error_os(errno, "cannot unpack %s", name);
    if (archive_read_data_into_fd(archive, fd) != ARCHIVE_OK)
        return failure(archive);
    return NULL;
}

static struct kp_error *unpack_all(struct archive *archive, int fd, int dir)
{
    struct archive_entry *entry;
    uint64_t room = KP_MIN(KP_BUNDLE_SIZE_LIMIT, (kp_file_size(fd) + (64 << 10)) * LARGEST_RATIO);

    if (archive_read_support_filter_zstd(archive) != ARCHIVE_OK ||
        archive_read_support_format_tar(archive) != ARCHIVE_OK ||
        archive_read_open_fd(archive, fd, CHUNK) != ARCHIVE_OK)
        return failure(archive);
    for (int result, files = 0; (result = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;
         files++) {
        if (result < ARCHIVE_WARN || result == ARCHIVE_RETRY)
            return failure(archive);
        if (files == KP_BUNDLE_FILE_LIMIT)
            return kp_error_new("it holds more than the limit of %d files", KP_BUNDLE_FILE_LIMIT);
        KP_TRY(unpack_entry(archive, entry, dir, &room));
    }
    return NULL;
}

struct kp_error *kp_bundle_unpack(const char *path, int dir)
{
    KP_AUTO_FD int fd = kp_open_regular(path);

    if (fd < 0)
        return kp_error_advise(kp_error_os(errno, "cannot open the archive %s", path),
                               "name a file or directory that kp_archive wrote");
    struct archive *archive = kp_allocated(archive_read_new());
    struct kp_error *error = unpack_all(archive, fd, dir);
    archive_read_free(archive);
    return kp_error_advise(kp_error_prefix(error, "cannot read the archive %s", path),
                           "copy it again, or write it anew with kp_archive");
}

/* A reader is often ended by a closed pipe or Ctrl-C, so the cleaning up is left to another
 * process. */
static void clean_up_later(const char *path, int lifeline)
{
    char byte;

    setsid();
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
        ;
    KP_AUTO_FREE char *folder = kp_strndup(path, (size_t)(kp_basename(path) - path)),
                      *lock = kp_format("%s/lock", path);

    /* A daemon that records here writes a last time when its owner has been killed. */
    flock(open(lock, O_RDONLY), LOCK_EX);
    _exit(!kp_dir_remove(open(folder, O_RDONLY | O_DIRECTORY), kp_basename(path)));
}

struct kp_error *kp_scratch_open(struct kp_scratch *scratch)
{
    const char *folder = getenv("TMPDIR");
    KP_AUTO_FREE char *path = kp_format("%s/kprof.XXXXXX", folder && *folder ? folder : "/tmp");
    int ends[2];

    if (!mkdtemp(path) || pipe2(ends, O_CLOEXEC) != 0)
        return kp_error_advise(kp_error_os(errno, "cannot create %s", path),
                               "set TMPDIR to a directory that you can write to");
    pid_t helper = fork();
    if (helper == 0)
        clean_up_later(path, ends[0]);
    close(ends[0]);
    *scratch = (struct kp_scratch){.path = path,
                                   .dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                                   .lifeline = ends[1],
                                   .helper = helper};
    path = NULL;
    return NULL;
}

void kp_scratch_release(struct kp_scratch *scratch)
{
    if (!scratch->path)
        return;
    unlinkat(scratch->dir, "lock", 0); /* in good order, there is no writer to wait for */
    kp_close(&scratch->dir);
    kp_close(&scratch->lifeline);
    if (scratch->helper > 0)
        waitpid(scratch->helper, NULL, 0);
    kp_replace_string(&scratch->path, NULL);
}
