#include "store/format/checksum.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/dir.h"
#include "store/format/container.h"

#define ENDING ".sum"
enum {
    CHUNK = 1 << 17
};

char *kp_checksum_name(const char *name)
{
    const char *last = kp_basename(name);

    return kp_format("%.*s.%s" ENDING, (int)(last - name), name, last);
}

char *kp_checksum_subject(const char *name)
{
    const char *last = kp_basename(name);

    if (*last != '.' || strlen(last) <= 1 + strlen(ENDING) || !kp_ends_with(last, ENDING))
        return NULL;
    return kp_format("%.*s%.*s", (int)(last - name), name, (int)(strlen(last + 1) - strlen(ENDING)),
                     last + 1);
}

static struct kp_error *measure(int fd, const char *name, uint64_t *size, uint64_t *crc)
{
    KP_AUTO_FREE uint8_t *chunk = kp_resize(NULL, CHUNK, 1);

    *size = *crc = 0;
    for (ssize_t got; (got = pread(fd, chunk, CHUNK, (off_t)*size)); *size += (uint64_t)got) {
        if (got < 0)
            return kp_error_os(errno, "cannot read %s", name);
        *crc = crc32_z((uLong)*crc, chunk, (size_t)got);
    }
    return NULL;
}

void kp_checksum_encode(struct kp_buf *file, uint64_t size, uint64_t crc)
{
    KP_AUTO_BUF struct kp_buf body = {0};

    KP_PUT_NUMBERS(&body, size, crc);
    kp_container_put_file(file, KP_FILE_CHECKSUM, &body);
}

static struct kp_error *save_checksum(int dir, const char *name)
{
    KP_AUTO_FREE char *checksum = kp_checksum_name(name);
    KP_AUTO_FD int fd = kp_dir_open(dir, name, O_RDONLY);
    KP_AUTO_BUF struct kp_buf file = {0};
    uint64_t size, crc;

    if (fd < 0)
        return kp_error_os(errno, "cannot open %s", name);
    KP_TRY(measure(fd, name, &size, &crc));
    kp_checksum_encode(&file, size, crc);
    return kp_dir_replace(dir, checksum, file.data, file.size);
}

struct kp_error *kp_checksum_load(int dir, const char *name, uint64_t *size, uint64_t *crc)
{
    KP_AUTO_FREE char *checksum = kp_checksum_name(name);
    KP_AUTO_BUF struct kp_buf body = {0};

    KP_TRY(kp_container_load(dir, checksum, KP_FILE_CHECKSUM, &body));
    struct kp_cursor cursor = kp_cursor_over(body.data, body.size);

    KP_GET_NUMBERS(&cursor, size, crc);
    if (cursor.failed)
        return kp_error_os(KP_DAMAGED, "%s: its contents make no sense", checksum);
    return NULL;
}

static struct kp_error *remove_checksum(int dir, const char *name)
{
    KP_AUTO_FREE char *checksum = kp_checksum_name(name);

    if (!kp_dir_remove_file(dir, checksum))
        return kp_error_os(errno, "cannot replace %s", checksum);
    return NULL;
}

struct kp_error *kp_kept_commit(int dir, struct kp_staged *file)
{
    KP_TRY(remove_checksum(dir, file->name));
    KP_TRY(kp_staged_commit(file));
    return save_checksum(dir, file->name);
}

struct kp_error *kp_kept_put_bytes(int dir, const char *name, const void *bytes, size_t size)
{
    KP_TRY(remove_checksum(dir, name));
    KP_TRY(kp_dir_replace(dir, name, bytes, size));
    return save_checksum(dir, name);
}

static struct kp_error *compare(int fd, const char *name, uint64_t size, uint64_t crc)
{
    uint64_t real_size, real_crc;

    KP_TRY(measure(fd, name, &real_size, &real_crc));
    if (real_size != size)
        return kp_error_with_code(kp_error_new("%s is damaged (it has %" PRIu64
                                               " bytes, and had %" PRIu64 ")",
                                               name, real_size, size),
                                  KP_DAMAGED);
    if (real_crc != crc)
        return kp_error_with_code(kp_error_new("%s is damaged (wrong checksum)", name), KP_DAMAGED);
    return NULL;
}

struct kp_error *kp_kept_open_checked(int dir, const char *name, int *fd)
{
    uint64_t size = 0, crc = 0;
    KP_AUTO(kp_error) unchecked = kp_checksum_load(dir, name, &size, &crc);

    if (unchecked && !kp_error_is_damage(unchecked))
        return KP_TAKE(unchecked);
    KP_AUTO_FD int opened = kp_dir_open(dir, name, O_RDONLY);

    if (opened < 0 && errno == ENOENT && !unchecked)
        return kp_error_with_code(kp_error_new("%s is missing", name), KP_DAMAGED);
    if (opened < 0)
        return kp_error_os(errno, "cannot open %s", name);
    if (!unchecked)
        KP_TRY(compare(opened, name, size, crc));
    *fd = kp_take_fd(&opened);
    return NULL;
}
