#include "symbols/map_cache.h"

#include "base/dir.h"
#include "store/format/container.h"
#include "store/format/file_names.h"
#include "store/session/kept.h"

#define ENDING ".sources"

enum {
    MOST_MAPS = 16
};

struct cached {
    const char *name;
    struct timespec used;
};

/* Takes `dir` over. Under sudo, HOME may be another user's, whose files root must not trust. */
static int enter_own(int dir, const char *name, bool create)
{
    KP_AUTO_FD int parent = dir;
    struct stat status;

    if (fstat(parent, &status) != 0 || status.st_uid != geteuid())
        return -1;
    if (create)
        mkdirat(parent, name, 0700);
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_cache(bool create)
{
    const char *caches = kp_text_or(getenv("XDG_CACHE_HOME"), "");
    bool is_given = *caches == '/';
    int dir = open(is_given ? caches : kp_text_or(getenv("HOME"), ""),
                   O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (!is_given)
        dir = enter_own(dir, ".cache", create);
    return enter_own(enter_own(dir, "kprof", create), ".", false);
}

static char *name_of(const struct kp_build_id *id)
{
    return kp_format("%s" ENDING, kp_build_id_text(id).text);
}

static bool is_map(int dir, const char *name)
{
    KP_AUTO_BUF struct kp_buf header = {0};
    KP_AUTO_FD int fd = kp_dir_open(dir, name, O_RDONLY);
    char start[8];

    kp_container_put_file_header(&header, KP_FILE_SOURCE_MAP);
    return kp_equal(name + strspn(name, KP_HEX_DIGITS), ENDING) && fd >= 0 &&
           kp_read_at(fd, start, sizeof start, 0) && memcmp(start, header.data, sizeof start) == 0;
}

bool kp_map_cache_load(const struct kp_build_id *id, struct kp_symtab *map)
{
    KP_AUTO_FD int dir = open_cache(false);
    KP_AUTO_FREE char *name = name_of(id);
    KP_AUTO_BUF struct kp_buf body = {0};

    if (dir < 0 || !kp_succeeded(kp_container_load(dir, name, KP_FILE_SOURCE_MAP, &body)))
        return false;
    struct kp_cursor cursor = kp_cursor_over(body.data, body.size);
    struct kp_cursor stored = kp_cursor_blob(&cursor);

    if (cursor.failed || stored.left != id->size || memcmp(stored.at, id->bytes, id->size) != 0)
        return false;
    if (!kp_snapshot_decode(&(struct kp_buf){.data = (uint8_t *)cursor.at, .size = cursor.left},
                            map)) {
        kp_symtab_release(map);
        return false;
    }
    utimensat(dir, name, NULL, AT_SYMLINK_NOFOLLOW);
    return true;
}

static int newest_first(const void *left, const void *right)
{
    const struct cached *a = left, *b = right;

    if (a->used.tv_sec != b->used.tv_sec)
        return KP_COMPARE(b->used.tv_sec, a->used.tv_sec);
    return KP_COMPARE(b->used.tv_nsec, a->used.tv_nsec);
}

static void make_room(int dir)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};
    KP_AUTO_VEC KP_VEC(struct cached) maps = {0};
    struct stat status;

    kp_dir_list(dir, ".", &names);
    KP_EACH(name, &names)
        if (is_map(dir, *name) && fstatat(dir, *name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            kp_vec_push(&maps, (struct cached){.name = *name, .used = status.st_mtim});
    kp_vec_sort(&maps, newest_first);
    for (size_t i = MOST_MAPS - 1; i < maps.count; i++)
        kp_dir_remove_file(dir, maps.at[i].name);
}

void kp_map_cache_save(const struct kp_build_id *id, const struct kp_symtab *map)
{
    KP_AUTO_FD int dir = open_cache(true);
    KP_AUTO_FREE char *name = name_of(id);
    KP_AUTO_BUF struct kp_buf body = {0};

    if (dir < 0 || (kp_dir_has(dir, name) && !is_map(dir, name)))
        return;
    make_room(dir);
    kp_buf_blob(&body, id->bytes, id->size);
    kp_snapshot_encode(map, &body);
    kp_error_destroy(kp_container_save(dir, name, KP_FILE_SOURCE_MAP, &body));
}
