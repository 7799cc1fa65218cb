#include "base/file.h"

#include <stdio.h>
#include <sys/sendfile.h>

#include "base/clock.h"
#include "base/text.h"

bool kp_write_all(int fd, const void *bytes, size_t size)
{
    for (const uint8_t *at = bytes; size;) {
        ssize_t written = write(fd, at, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return false;
        at += written;
        size -= (size_t)written;
    }
    return true;
}

bool kp_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (uint8_t *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got <= 0 && errno != EINTR)
            return false;
        if (got > 0)
            done += (size_t)got;
    }
    return true;
}

bool kp_read_rest(int fd, size_t limit, struct kp_buf *contents)
{
    for (size_t start = contents->size; contents->size - start <= limit;) {
        uint8_t *space = kp_buf_reserve(contents, 4096);
        ssize_t got = read(fd, space, contents->capacity - contents->size - 1);
        if (got == 0 || (got < 0 && errno != EINTR))
            return got == 0;
        if (got > 0)
            contents->size += (size_t)got;
    }
    errno = EFBIG;
    return false;
}

uint64_t kp_file_size(int fd)
{
    struct stat status;

    if (fstat(fd, &status) != 0)
        return 0;
    return (uint64_t)status.st_size;
}

uint64_t kp_file_time(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return 0;
    return (uint64_t)status.st_mtim.tv_sec * KP_SECOND + (uint64_t)status.st_mtim.tv_nsec;
}

/* Not copy_file_range(2), which since Linux 5.19 refuses to go from one file system to another. */
bool kp_copy_file(int from, int to)
{
    for (off_t copied = 0, size = (off_t)kp_file_size(from); copied < size;) {
        ssize_t sent = sendfile(to, from, &copied, (size_t)KP_MIN(size - copied, 1 << 30));
        if (sent == 0)
            errno = ENODATA;
        if (sent <= 0 && errno != EINTR)
            return false;
    }
    return true;
}

int kp_open_regular(const char *path)
{
    struct stat status;
    /* O_PATH pins the file without calling its driver, so what is checked is what is opened. */
    KP_AUTO_FD int pinned = open(path, O_PATH | O_CLOEXEC);

    if (pinned < 0 || fstat(pinned, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    KP_AUTO_FREE char *link = kp_format("/proc/self/fd/%d", pinned);

    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

struct kp_error *kp_file_read(const char *path, size_t limit, struct kp_buf *contents)
{
    KP_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0 || !kp_read_rest(fd, limit, contents))
        return kp_error_os(errno, "cannot read %s", path);
    return NULL;
}

char *kp_file_text(const char *path_format, ...)
{
    va_list arguments;

    va_start(arguments, path_format);
    KP_AUTO_FREE char *path = kp_vformat(path_format, arguments);
    va_end(arguments);
    KP_AUTO_BUF struct kp_buf contents = {0};
    if (!kp_succeeded(kp_file_read(path, 16 << 20, &contents)))
        return NULL;
    return kp_strdup(kp_trim(kp_buf_text(&contents)));
}

long long kp_file_number(const char *path, long long otherwise)
{
    KP_AUTO_FREE char *text = kp_file_text("%s", path);

    if (!text || !*text)
        return otherwise;
    return strtoll(text, NULL, 10);
}

struct kp_error *kp_make_directories(const char *path)
{
    KP_AUTO_FREE char *partial = kp_format("%s/", path);

    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (access(partial, F_OK) != 0 && mkdir(partial, 0755) != 0 && errno != EEXIST)
            return kp_error_os(errno, "cannot create %s", partial);
        *slash = '/';
    }
    return NULL;
}

char *kp_absolute_path(const char *path)
{
    char *resolved = realpath(path, NULL);

    if (resolved)
        return resolved;
    KP_AUTO_FREE char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    if (!here)
        return kp_strdup(path);
    return kp_format("%s/%s", here, path);
}
