#include "symbols/finder.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "store/kept.h"

#define LONGEST_SILENCE (10 * KP_SECOND)
#define LONGEST_DOWNLOAD (600 * KP_SECOND)

struct kp_elf *kp_finder_find(struct kp_finder *finder, const struct kp_image *image,
                              enum kp_part part, const char *link)
{
    KP_EACH(session, &finder->sessions) {
        struct kp_elf *file = kp_kept_open((*session)->dir, (*session)->path, image, part);
        if (file)
            return file;
    }
    return kp_search_find(&finder->search, image, part, link);
}

/* libdebuginfod is loaded on demand: with libcurl it would double the start-up time of every
 * report. */
#define LOADED(library, function) ((__typeof__(function) *)dlsym(library, #function))

struct download {
    const struct kp_finder *finder;
    const char *name;
    uint64_t started, moved, reported;
    long bytes;
    bool given_up;
};

static int on_progress(debuginfod_client *client, long bytes, long total)
{
    struct download *download = LOADED(RTLD_DEFAULT, debuginfod_get_user_data)(client);
    uint64_t now = kp_monotonic();

    if (total > 0 && bytes != download->bytes) {
        download->bytes = bytes;
        download->moved = now;
    }
    if (now - download->reported > 2 * KP_SECOND) {
        download->reported = now;
        kp_note(download->finder->notes, "debuginfod: fetching %s, %s so far", download->name,
                kp_size_text((uint64_t)download->bytes).text);
    }
    download->given_up =
        now - download->moved > LONGEST_SILENCE || now - download->started > LONGEST_DOWNLOAD;
    return download->given_up;
}

static int fetch(void *library, struct download *download, const struct kp_build_id *id,
                 enum kp_part part)
{
    debuginfod_client *client = LOADED(library, debuginfod_begin)();

    if (!client)
        return -ENOMEM;
    LOADED(library, debuginfod_set_user_data)(client, download);
    LOADED(library, debuginfod_set_progressfn)(client, on_progress);
    int fd = (part == KP_PART_CODE
                  ? LOADED(library, debuginfod_find_executable)
                  : LOADED(library, debuginfod_find_debuginfo))(client, id->bytes, id->size, NULL);
    LOADED(library, debuginfod_end)(client);
    return fd;
}

struct kp_elf *kp_finder_download(struct kp_finder *finder, const struct kp_image *image,
                                  enum kp_part part)
{
    const char *urls = getenv("DEBUGINFOD_URLS");

    if (!urls || !*urls || finder->server_failed || !image->id.size)
        return NULL;
    uint64_t now = kp_monotonic();
    struct download download = {finder, image->name, now, now, now, 0, false};
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW | RTLD_GLOBAL);
    int fd = library ? fetch(library, &download, &image->id, part) : -ELIBACC;
    KP_AUTO(kp_elf) file = NULL;
    if (fd < 0 && (fd != -ENOENT || download.given_up)) {
        finder->server_failed = true;
        kp_note_error(
            finder->notes,
            kp_error_advise(kp_error_os(download.given_up ? ETIMEDOUT : -fd, "warning: debuginfod"),
                            "going on without it (unset DEBUGINFOD_URLS to skip it)"));
    }
    if (fd < 0 ||
        !kp_note_error(finder->notes, kp_elf_adopt(fd, "the file from debuginfod", &file)) || !file)
        return NULL;
    return file->has[part] && kp_build_id_equal(&file->id, &image->id) ? KP_TAKE(file) : NULL;
}

void kp_finder_release(struct kp_finder *finder)
{
    kp_vec_release(&finder->sessions);
    kp_search_release(&finder->search);
}
