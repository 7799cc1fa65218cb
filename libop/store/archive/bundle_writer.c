#include "store/archive/bundle_writer.h"

#include <archive.h>
#include <archive_entry.h>
#include <assert.h>
#include <zlib.h>

#include "base/dir.h"
#include "base/index.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "store/format/checksum.h"

enum {
    CHUNK = 1 << 17
};

struct kp_bundle_writer {
    int dir;                 /* -1 if there is an `archive` */
    struct archive *archive; /* or NULL */
    struct kp_names names;
    char *folder_name; /* of the last file, as the next is mostly beside it */
    int folder;

    /* The file that is being written. */
    int fd;
    const char *name;
    uint64_t size, crc;
    uint8_t chunk[CHUNK];
};

struct kp_bundle_writer *kp_bundle_writer_to_directory(int dir)
{
    struct kp_bundle_writer *writer = KP_NEW(struct kp_bundle_writer);

    writer->dir = dir;
    writer->folder = writer->fd = -1;
    return writer;
}

static struct kp_error *failure(const struct kp_bundle_writer *writer)
{
    if (!writer->archive)
        return kp_error_os(errno, "cannot write %s", writer->name);
    const char *reason = archive_error_string(writer->archive);

    if (archive_errno(writer->archive) > 0)
        return kp_error_os(archive_errno(writer->archive), "%s",
                           kp_text_or(reason, "cannot write"));
    return kp_error_new("%s", kp_text_or(reason, "cannot pack it"));
}

struct kp_error *kp_bundle_writer_to_file(int fd, struct kp_bundle_writer **result)
{
    KP_AUTO(kp_bundle_writer) writer = kp_bundle_writer_to_directory(-1);
    KP_AUTO_FREE char *threads = kp_format("%zu", kp_reader_threads());
    struct archive *archive = writer->archive = kp_allocated(archive_write_new());

    if (archive_write_add_filter_zstd(archive) != ARCHIVE_OK)
        return failure(writer);
    /* libarchive has this option from 3.6 on, and works without it. */
    if (kp_reader_threads() > 1)
        archive_write_set_filter_option(archive, "zstd", "threads", threads);
    if (archive_write_set_format_gnutar(archive) != ARCHIVE_OK ||
        archive_write_open_fd(archive, fd) != ARCHIVE_OK)
        return failure(writer);
    *result = KP_TAKE(writer);
    return NULL;
}

struct kp_error *kp_bundle_writer_finish(struct kp_bundle_writer *writer)
{
    if (writer->archive && archive_write_close(writer->archive) != ARCHIVE_OK)
        return failure(writer);
    if (!writer->archive && syncfs(writer->dir) != 0)
        return kp_error_os(errno, "cannot sync it");
    return NULL;
}

void kp_bundle_writer_destroy(struct kp_bundle_writer *writer)
{
    if (!writer)
        return;
    if (writer->archive)
        archive_write_free(writer->archive);
    kp_close(&writer->fd);
    kp_close(&writer->folder);
    free(writer->folder_name);
    kp_names_release(&writer->names);
    free(writer);
}

bool kp_bundle_writer_has(const struct kp_bundle_writer *writer, const char *name)
{
    return kp_names_find(&writer->names, name) != KP_NONE;
}

/* Like kp_dir_enter() with `create`, which would sync each parent. */
static int make_folders(int dir, const char *path)
{
    KP_AUTO_FREE char *folders = kp_strdup(path);
    int fd = kp_dir_enter(dir, "", false);

    for (char *rest = folders, *part; fd >= 0 && *(part = strsep(&rest, "/"));) {
        KP_AUTO_FD int parent = fd;

        fd = kp_dir_enter(parent, part, false);
        if (fd < 0 && errno == ENOENT && (mkdirat(parent, part, 0750) == 0 || errno == EEXIST))
            fd = kp_dir_enter(parent, part, false);
    }
    return fd;
}

static int enter_folder(struct kp_bundle_writer *writer)
{
    KP_AUTO_FREE char *name =
        kp_strndup(writer->name, (size_t)(kp_basename(writer->name) - writer->name));

    if (writer->folder >= 0 && kp_equal(name, writer->folder_name))
        return writer->folder;
    kp_close(&writer->folder);
    kp_replace_string(&writer->folder_name, KP_TAKE(name));
    return writer->folder = make_folders(writer->dir, writer->folder_name);
}

static bool create_file(struct kp_bundle_writer *writer)
{
    int folder = enter_folder(writer);
    const char *last = kp_basename(writer->name);
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;

    writer->fd = folder < 0 ? -1 : openat(folder, last, flags, 0640);
    return writer->fd >= 0;
}

static bool put_header(struct kp_bundle_writer *writer)
{
    struct archive_entry *entry = kp_allocated(archive_entry_new());

    archive_entry_set_pathname(entry, writer->name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, (la_int64_t)writer->size);
    archive_entry_set_mtime(entry, time(NULL), 0);
    bool written = archive_write_header(writer->archive, entry) >= ARCHIVE_WARN;

    archive_entry_free(entry);
    return written;
}

static struct kp_error *begin_file(struct kp_bundle_writer *writer, const char *name, uint64_t size)
{
    assert(!kp_bundle_writer_has(writer, name) && writer->fd < 0);
    writer->name = kp_names_keep(&writer->names, name);
    writer->size = size;
    writer->crc = 0;
    if (writer->archive && !put_header(writer))
        return failure(writer);
    if (!writer->archive && !create_file(writer))
        return failure(writer);
    return NULL;
}

static struct kp_error *append(struct kp_bundle_writer *writer, const uint8_t *bytes, size_t size)
{
    if (!size)
        return NULL;
    writer->crc = crc32_z((uLong)writer->crc, bytes, size);
    if (writer->archive && archive_write_data(writer->archive, bytes, size) != (la_ssize_t)size)
        return failure(writer);
    if (!writer->archive && !kp_write_all(writer->fd, bytes, size))
        return failure(writer);
    return NULL;
}

/* NFS reports a failed write only here. */
static struct kp_error *end_file(struct kp_bundle_writer *writer)
{
    if (!writer->archive && close(kp_take_fd(&writer->fd)) != 0)
        return failure(writer);
    return NULL;
}

struct kp_error *kp_bundle_writer_copy(struct kp_bundle_writer *writer, const char *name,
                                       int source, uint64_t length)
{
    uint64_t size = kp_file_size(source);

    if (kp_bundle_writer_has(writer, name))
        return NULL;
    KP_TRY(begin_file(writer, name, KP_MIN(size, length)));
    for (uint64_t at = 0; at < writer->size; at += CHUNK) {
        size_t part = (size_t)KP_MIN(writer->size - at, (uint64_t)CHUNK);

        if (!kp_read_at(source, writer->chunk, part, at))
            return kp_error_os(errno, "cannot copy %s", name);
        KP_TRY(append(writer, writer->chunk, part));
    }
    return end_file(writer);
}

struct kp_error *kp_bundle_writer_put(struct kp_bundle_writer *writer, const char *name,
                                      const struct kp_buf *bytes)
{
    if (kp_bundle_writer_has(writer, name))
        return NULL;
    KP_TRY(begin_file(writer, name, bytes->size));
    KP_TRY(append(writer, bytes->data, bytes->size));
    return end_file(writer);
}

/* Of the file that was written last. */
static struct kp_error *put_checksum(struct kp_bundle_writer *writer)
{
    KP_AUTO_FREE char *name = kp_checksum_name(writer->name);
    KP_AUTO_BUF struct kp_buf file = {0};

    kp_checksum_encode(&file, writer->size, writer->crc);
    return kp_bundle_writer_put(writer, name, &file);
}

struct kp_error *kp_bundle_writer_copy_kept(struct kp_bundle_writer *writer, const char *name,
                                            int source)
{
    if (kp_bundle_writer_has(writer, name))
        return NULL;
    KP_TRY(kp_bundle_writer_copy(writer, name, source, UINT64_MAX));
    return put_checksum(writer);
}

struct kp_error *kp_bundle_writer_put_kept(struct kp_bundle_writer *writer, const char *name,
                                           const struct kp_buf *bytes)
{
    if (kp_bundle_writer_has(writer, name))
        return NULL;
    KP_TRY(kp_bundle_writer_put(writer, name, bytes));
    return put_checksum(writer);
}
