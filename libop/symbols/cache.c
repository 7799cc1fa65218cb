#include "symbols/cache.h"

#include <sys/resource.h>

#include "base/dir.h"
#include "base/file.h"
#include "store/format/container.h"
#include "store/format/file_names.h"
#include "store/session/kept.h"

enum {
    MOST_BYTES = 64 << 20,
    LEAST_ENTRY = 64 << 10 /* what an entry counts as, at least, which bounds their number */
};

static const char *const endings[KP_CACHED_KINDS] = {[KP_CACHED_FUNCTIONS] = ".functions",
                                                     [KP_CACHED_STUBS] = ".stubs",
                                                     [KP_CACHED_SOURCES] = ".sources",
                                                     [KP_CACHED_LINES] = ".lines"};

struct entry {
    const char *name;
    struct timespec used;
    uint64_t size;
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

static void create_in_own(const char *path)
{
    KP_AUTO_FREE char *parent = kp_strndup(path, (size_t)(kp_basename(path) - path));
    int dir = enter_own(open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC), kp_basename(path), true);

    kp_close(&dir);
}

static int open_cache(bool create)
{
    const char *caches = kp_text_or(getenv("XDG_CACHE_HOME"), "");
    bool is_given = *caches == '/';

    if (is_given && create)
        create_in_own(caches);
    int dir = open(is_given ? caches : kp_text_or(getenv("HOME"), ""),
                   O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (!is_given)
        dir = enter_own(dir, ".cache", create);
    return enter_own(enter_own(dir, "kprof", create), ".", false);
}

struct kp_cache_key kp_cache_key(const struct kp_elf *file, enum kp_cached what)
{
    return (struct kp_cache_key){.id = file->id, .size = kp_file_size(file->fd), .what = what};
}

static char *name_of(const struct kp_cache_key *key)
{
    return kp_format("%s%s-%jx%s", kp_build_id_text(&key->id).text,
                     kp_build_id_suffix(&key->id).text, (uintmax_t)key->size, endings[key->what]);
}

static void encode_key(const struct kp_cache_key *key, struct kp_buf *head)
{
    kp_build_id_put(head, &key->id);
    KP_PUT_NUMBERS(head, key->size, key->what, key->helped_by);
    kp_buf_string(head, PACKAGE_VERSION); /* a later one may read the file better */
}

static bool has_name_of_entry(const char *name)
{
    for (size_t i = 0; i < KP_CACHED_KINDS; i++)
        if (kp_equal(name + strspn(name, KP_HEX_DIGITS "-"), endings[i]))
            return true;
    return false;
}

/* Entries are not synced, so a crash may leave one empty. */
static bool is_entry(int dir, const char *name)
{
    KP_AUTO_BUF struct kp_buf header = {0};
    KP_AUTO_FD int fd = has_name_of_entry(name) ? kp_dir_open(dir, name, O_RDONLY) : -1;
    char start[8];

    if (fd < 0)
        return false;
    kp_container_put_file_header(&header, KP_FILE_CACHED);
    if (!kp_read_at(fd, start, sizeof start, 0))
        return kp_file_size(fd) == 0;
    return memcmp(start, header.data, sizeof start) == 0;
}

static bool has_key(const struct kp_container_reader *reader, const struct kp_cache_key *key)
{
    KP_AUTO_BUF struct kp_buf head = {0};

    encode_key(key, &head);
    return reader->head.size == head.size && memcmp(reader->head.data, head.data, head.size) == 0;
}

bool kp_cache_load(const struct kp_cache_key *key, struct kp_buf *body)
{
    KP_AUTO_FD int dir = open_cache(false);
    KP_AUTO_FREE char *name = name_of(key);
    KP_AUTO_FD int fd = dir < 0 ? -1 : kp_dir_open(dir, name, O_RDONLY);
    KP_AUTO_CONTAINER struct kp_container_reader reader = {0};

    if (fd < 0 || !kp_succeeded(kp_container_open(&reader, fd, KP_FILE_CACHED, kp_file_size(fd))) ||
        !kp_succeeded(kp_container_next(&reader)) || !has_key(&reader, key) ||
        !kp_succeeded(kp_container_read_body(&reader)))
        return false;
    futimens(fd, NULL);
    *body = reader.body;
    reader.body = (struct kp_buf){0};
    return true;
}

bool kp_cache_load_table(const struct kp_cache_key *key, struct kp_symtab *table)
{
    KP_AUTO_BUF struct kp_buf body = {0};

    if (kp_cache_load(key, &body) && kp_snapshot_decode(&body, table))
        return true;
    kp_symtab_release(table);
    return false;
}

static int newest_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    if (a->used.tv_sec != b->used.tv_sec)
        return KP_COMPARE(b->used.tv_sec, a->used.tv_sec);
    return KP_COMPARE(b->used.tv_nsec, a->used.tv_nsec);
}

static void keep_within_bounds(int dir)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};
    KP_AUTO_VEC KP_VEC(struct entry) entries = {0};
    struct stat status;
    uint64_t size = 0;

    kp_dir_list(dir, ".", &names);
    KP_EACH(name, &names)
        if (has_name_of_entry(*name) && fstatat(dir, *name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            kp_vec_push(&entries, (struct entry){.name = *name,
                                                 .used = status.st_mtim,
                                                 .size = (uint64_t)status.st_size});
    kp_vec_sort(&entries, newest_first);
    KP_EACH(entry, &entries) {
        size += KP_MAX(entry->size, (uint64_t)LEAST_ENTRY);
        if (size > MOST_BYTES && is_entry(dir, entry->name))
            kp_dir_remove_file(dir, entry->name);
    }
}

/* Whoever reads it half written finds a wrong checksum. */
static void write_entry(int dir, const char *name, const struct kp_buf *bytes)
{
    if (is_entry(dir, name))
        kp_dir_remove_file(dir, name);
    KP_AUTO_FD int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd >= 0 && !kp_write_all(fd, bytes->data, bytes->size))
        kp_dir_remove_file(dir, name);
}

/* Writing past the limit would end the command with SIGXFSZ. */
static bool may_write(size_t size)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

void kp_cache_save(const struct kp_cache_key *key, const struct kp_buf *body)
{
    KP_AUTO_FD int dir = open_cache(true);
    KP_AUTO_FREE char *name = name_of(key);
    KP_AUTO_BUF struct kp_buf head = {0}, bytes = {0};

    if (dir < 0 || body->size > KP_BODY_LIMIT)
        return;
    encode_key(key, &head);
    kp_container_put_file_header(&bytes, KP_FILE_CACHED);
    kp_container_put_block(&bytes, &head, body);
    if (may_write(bytes.size))
        write_entry(dir, name, &bytes);
    keep_within_bounds(dir);
}

void kp_cache_save_table(const struct kp_cache_key *key, const struct kp_symtab *table)
{
    KP_AUTO_BUF struct kp_buf body = {0};

    KP_EACH(symbol, &table->symbols)
        if (strlen(kp_symtab_string(table, symbol->name)) > KP_LONGEST_KEPT_NAME)
            return;
    kp_snapshot_encode(table, &body);
    kp_cache_save(key, &body);
}
