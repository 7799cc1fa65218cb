#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define LONGEST_STALL (30 * KP_SECOND)
/* A server unpacks the whole of a kernel's debug package before it sends the first byte. */
#define LONGEST_KERNEL_UNPACKING (180 * KP_SECOND)
#define PROGRESS_INTERVAL (2 * KP_SECOND)

/* The library is loaded on demand: with libcurl it would double every report's start-up time. */
#define LOADED(function) ((__typeof__(function) *)dlsym(RTLD_DEFAULT, #function))

struct download {
    const struct kp_image *image;
    const struct kp_notes *notes;
    uint64_t users_limit; /* DEBUGINFOD_TIMEOUT, or 0 */
    uint64_t moved_at, reported_at;
    long bytes, total;
};

/*
 * A child process asks the library, and sends these. The library's own timeout would also end a
 * download that is merely slower than 100 KiB/s, and version 0.192 does not call back before the
 * first byte. So a stall can only be ended from outside.
 */
struct message {
    long bytes, total;
    bool is_last;
    int failure; /* an errno value */
    char path[PATH_MAX];
};

bool kp_debuginfod_is_set_up(void)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

    return urls && *urls;
}

static uint64_t stall_limit(const struct download *download)
{
    if (download->users_limit)
        return download->users_limit;
    if (download->image->kind != KP_IMAGE_USER && !download->bytes)
        return LONGEST_KERNEL_UNPACKING;
    return LONGEST_STALL;
}

static void report_progress(const struct download *download)
{
    const char *name = download->image->name;
    struct kp_short_text done = kp_size_text((uint64_t)download->bytes);

    if (!download->bytes)
        kp_note(download->notes, "debuginfod: waiting for %s, for up to %.0f s", name,
                kp_seconds(stall_limit(download)));
    else if (download->total > 0)
        kp_note(download->notes, "debuginfod: fetching %s, %s of %s", name, done.text,
                kp_size_text((uint64_t)download->total).text);
    else
        kp_note(download->notes, "debuginfod: fetching %s, %s so far", name, done.text);
}

static int send_progress(debuginfod_client *client, long bytes, long total)
{
    const int *parent = LOADED(debuginfod_get_user_data)(client);
    struct message message = {.bytes = bytes, .total = total};

    /* Until a server answers, `bytes` only counts these calls (debuginfod-client.c). */
    return LOADED(debuginfod_get_url)(client) && send(*parent, &message, sizeof message, 0) < 0;
}

static _Noreturn void query(int parent, const struct kp_build_id *id, enum kp_part part)
{
    struct message last = {.is_last = true, .failure = ENOMEM};
    char *path = NULL;

    setenv(DEBUGINFOD_TIMEOUT_ENV_VAR, "0", 1);
    debuginfod_client *client = LOADED(debuginfod_begin)();

    if (client) {
        LOADED(debuginfod_set_user_data)(client, &parent);
        LOADED(debuginfod_set_progressfn)(client, send_progress);
        int fd;

        if (part == KP_PART_CODE)
            fd = LOADED(debuginfod_find_executable)(client, id->bytes, id->size, &path);
        else
            fd = LOADED(debuginfod_find_debuginfo)(client, id->bytes, id->size, &path);
        last.failure = fd < 0 ? -fd : 0;
        kp_copy_string(last.path, sizeof last.path, kp_text_or(path, ""));
    }
    send(parent, &last, sizeof last, 0);
    _exit(0);
}

static struct kp_error *await_last(struct download *download, int child, struct message *message)
{
    while (!message->is_last) {
        if (poll(&(struct pollfd){.fd = child, .events = POLLIN}, 1, 100) > 0 &&
            recv(child, message, sizeof *message, 0) <= 0)
            return kp_error_new("the download of %s broke off", download->image->name);
        uint64_t now = kp_monotonic();

        if (message->is_last)
            break;
        if (message->bytes != download->bytes)
            download->moved_at = now;
        download->bytes = message->bytes;
        download->total = message->total;
        if (now - download->moved_at > stall_limit(download))
            return kp_error_os(ETIMEDOUT, "nothing came for %.0f s (DEBUGINFOD_TIMEOUT sets that)",
                               kp_seconds(stall_limit(download)));
        if (now - download->reported_at > PROGRESS_INTERVAL * (download->bytes ? 1 : 2)) {
            download->reported_at = now;
            report_progress(download);
        }
    }
    if (message->failure)
        return kp_error_os(message->failure, "cannot fetch %s", download->image->name);
    return NULL;
}

static struct kp_error *fetch(struct download *download, enum kp_part part, struct message *last)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return kp_error_os(errno, "cannot fetch %s", download->image->name);
    pid_t child = fork();

    if (child == 0) {
        close(ends[0]);
        query(ends[1], &download->image->id, part);
    }
    kp_close(&ends[1]);
    KP_AUTO_FD int from_child = ends[0];

    if (child < 0)
        return kp_error_os(errno, "cannot fetch %s", download->image->name);
    struct kp_error *error = await_last(download, from_child, last);

    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return error;
}

struct kp_error *kp_debuginfod_fetch(const struct kp_image *image, enum kp_part part,
                                     const struct kp_notes *notes, struct kp_elf **file)
{
    uint64_t now = kp_monotonic();
    struct download download = {
        .image = image, .notes = notes, .moved_at = now, .reported_at = now};
    const char *timeout = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
    struct message last = {0};

    if (!dlopen(DEBUGINFOD_SONAME, RTLD_NOW | RTLD_GLOBAL))
        return kp_error_new("%s", dlerror());
    if (timeout && kp_parse_duration(timeout, &download.users_limit) && !download.users_limit)
        download.users_limit = KP_FOREVER;
    KP_TRY(fetch(&download, part, &last));
    return kp_elf_open(last.path, file);
}
