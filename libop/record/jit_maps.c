#include "record/jit_maps.h"

#include <assert.h>

#include "base/file.h"
#include "image/perf_map.h"

/* Any user can write a map, and the daemon holds what it reads. */
#define LARGEST_OF_ALL_MAPS (UINT64_C(128) << 20)
/* A file's time is that of the last tick, which is 10 ms ago at most. */
#define TICK (10 * KP_MILLISECOND)
enum {
    MOST_MAPS = 256,
    LABELS = 2 * KP_DEEPEST_STACK
};

static const struct kp_image anonymous = {.kind = KP_IMAGE_LABEL, .name = "[anon]", .path = ""};

/* The section of every read's region. Its address tells such a region from all others. */
static const char awaits_name[] = "";

struct kp_jit_map {
    uint32_t tgid;
    uint64_t born_at;
    unsigned reads;             /* that point to it */
    struct kp_jit_read *newest; /* NULL once that is done */
    struct kp_perf_map *table;  /* NULL until a map has been found */

    /* The worker's, while any read is under way. */
    const struct kp_perf_map *latest; /* `table`, or one that is on its way there */
    struct kp_names names;
    int fd;
    uint64_t offset, bytes;
};

struct kp_jit_read {
    struct kp_work work;
    struct kp_jit_maps *maps;
    struct kp_jit_map *map;
    uint32_t tid;
    uint64_t asked_at, wall_offset;
    struct kp_perf_map *table; /* if the map has grown */
    struct kp_region region;
};

static uint64_t written_at(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * KP_SECOND + (uint64_t)status->st_mtim.tv_nsec + TICK;
}

/* The last number on a line of /proc/PID/status, or `otherwise`. */
static uint64_t last_number(const char *status, const char *key, uint64_t otherwise)
{
    const char *line = status ? strstr(status, key) : NULL;

    if (!line)
        return otherwise;
    const char *start = strchrnul(line + 1, '\n');

    while (isdigit((unsigned char)start[-1]))
        start--;
    return strtoull(start, NULL, 10);
}

/* The map lies in the process's own /tmp, under its own number, and is its user's or root's. */
static int open_map(const struct kp_jit_read *read, struct stat *status)
{
    const struct kp_host *host = read->maps->host;
    KP_AUTO_FREE char *text = kp_host_text(host, "/proc/%u/status", read->tid);
    KP_AUTO_FREE char *inside = kp_host_path(host, "/proc/%u/root/tmp", read->tid),
                      *outside = kp_host_path(host, "/tmp");
    KP_AUTO_FD int dir = open(inside, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    uint64_t pid = last_number(dir < 0 ? NULL : text, "\nNStgid:", read->map->tgid);

    if (dir < 0)
        dir = open(outside, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    KP_AUTO_FREE char *name = kp_format("perf-%ju.map", (uintmax_t)pid);
    KP_AUTO_FD int pinned = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    if (pinned < 0 || fstat(pinned, status) != 0 || !S_ISREG(status->st_mode) ||
        (status->st_uid && status->st_uid != last_number(text, "\nUid:", status->st_uid)))
        return -1;
    /* An older one was left by another process with this number. */
    if (read->map->born_at && written_at(status) < read->map->born_at + read->wall_offset)
        return -1;
    KP_AUTO_FREE char *link = kp_format("/proc/self/fd/%d", pinned);

    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* The file stays open, since the process may delete it, or take its /tmp with it when it ends. */
static bool follow_file(const struct kp_jit_read *read, struct stat *status)
{
    struct kp_jit_map *map = read->map;
    struct stat found;
    KP_AUTO_FD int fd = open_map(read, &found);
    bool held = map->fd >= 0 && fstat(map->fd, status) == 0;

    if (fd >= 0 && (!held || found.st_ino != status->st_ino)) {
        kp_close(&map->fd);
        map->fd = kp_take_fd(&fd);
        map->offset = 0;
        *status = found;
        return true;
    }
    if (held && (uint64_t)status->st_size < map->offset)
        map->offset = 0;
    return held;
}

/* A map that has outgrown the limit may have given any of its addresses away. */
static void forget_names(struct kp_jit_read *read)
{
    if (read->map->latest && read->map->latest->count)
        read->map->latest = read->table = KP_NEW(struct kp_perf_map);
}

static void run(struct kp_work *work)
{
    struct kp_jit_read *read = (struct kp_jit_read *)work;
    struct kp_jit_map *map = read->map;
    struct stat status;

    if (!follow_file(read, &status) || (uint64_t)status.st_size == map->offset)
        return;
    uint64_t size = (uint64_t)status.st_size - map->offset;

    if (size > LARGEST_OF_ALL_MAPS - __atomic_load_n(&read->maps->bytes, __ATOMIC_RELAXED)) {
        forget_names(read);
        return;
    }
    KP_AUTO_FREE char *text = kp_alloc((size_t)size, 1);

    if (!kp_read_at(map->fd, text, (size_t)size, map->offset))
        return;
    const char *end = memrchr(text, '\n', (size_t)size);

    if (!end)
        return;
    size = (uint64_t)(end + 1 - text);
    map->latest = read->table = kp_perf_map_extend(map->latest, text, (size_t)size, &map->names,
                                                   written_at(&status) - read->wall_offset);
    map->offset += size;
    map->bytes += size;
    __atomic_add_fetch(&read->maps->bytes, size, __ATOMIC_RELAXED);
}

static void done(struct kp_work *work)
{
    struct kp_jit_read *read = (struct kp_jit_read *)work;
    struct kp_jit_map *map = read->map;

    if (read->table) {
        kp_perf_map_destroy(map->table);
        map->table = KP_TAKE(read->table);
    }
    if (map->newest == read)
        map->newest = NULL;
    read->region.image = &anonymous;
    read->maps->reads_under_way--;
}

static struct kp_jit_map *map_of(struct kp_jit_maps *maps, const struct kp_process *process)
{
    KP_EACH(map, &maps->maps)
        if ((*map)->tgid == process->tgid && (*map)->born_at == process->born_at)
            return *map;
    if (maps->maps.count == MOST_MAPS)
        return NULL;
    struct kp_jit_map *map = KP_NEW(struct kp_jit_map);

    *map = (struct kp_jit_map){.tgid = process->tgid, .born_at = process->born_at, .fd = -1};
    kp_vec_push(&maps->maps, map);
    return map;
}

static void ask_for_read(struct kp_jit_maps *maps, struct kp_jit_map *map, uint32_t tid)
{
    const struct kp_host *host = maps->host;
    struct kp_jit_read *read = KP_NEW(struct kp_jit_read);

    *read = (struct kp_jit_read){.work = {.run = run, .done = done, .unhurried = true},
                                 .maps = maps,
                                 .map = map,
                                 .tid = tid,
                                 .asked_at = kp_host_now(host),
                                 .wall_offset = kp_host_file_offset(host),
                                 .region = {.section = awaits_name}};
    map->newest = read;
    map->reads++;
    maps->reads_under_way++;
    kp_vec_push(&maps->reads, read);
    host->submit(host->context, &read->work);
}

struct kp_frame kp_jit_maps_frame(struct kp_jit_maps *maps, const struct kp_process *process,
                                  const struct kp_origin *origin, uint64_t address)
{
    struct kp_jit_map *map = map_of(maps, process);

    if (!maps->unnamed.image)
        maps->unnamed = kp_region_make(&anonymous, "(code in no file)");
    if (!map)
        return (struct kp_frame){.region = &maps->unnamed, .offset = 0};
    if (!map->newest || map->newest->asked_at < origin->time)
        ask_for_read(maps, map, origin->tid);
    return (struct kp_frame){.region = &map->newest->region, .offset = address};
}

/* The regions are used in turn, and there are enough for the frames of a stack and its waker's. */
static const struct kp_region *label_for(struct kp_jit_maps *maps, const char *name)
{
    if (!maps->labels)
        maps->labels = KP_NEW_ARRAY(struct kp_region, LABELS);
    struct kp_region *label = &maps->labels[maps->labels_used++ % LABELS];

    *label = kp_region_make(&anonymous, name);
    return label;
}

void kp_jit_maps_finish(struct kp_jit_maps *maps, struct kp_frame *frame, uint64_t time)
{
    if (frame->region->section != awaits_name)
        return;
    const struct kp_jit_read *read =
        (const void *)((const char *)frame->region - offsetof(struct kp_jit_read, region));
    const char *name = kp_perf_map_find(read->map->table, frame->offset, time);

    *frame =
        (struct kp_frame){.region = name ? label_for(maps, name) : &maps->unnamed, .offset = 0};
}

static void map_destroy(struct kp_jit_maps *maps, struct kp_jit_map *map)
{
    __atomic_sub_fetch(&maps->bytes, map->bytes, __ATOMIC_RELAXED);
    kp_perf_map_destroy(map->table);
    kp_names_release(&map->names);
    kp_close(&map->fd);
    free(map);
}

static bool is_worth_keeping(const struct kp_jit_map *map, const struct kp_tasks *tasks)
{
    const struct kp_thread *leader = tasks ? kp_tasks_find(tasks, map->tgid, map->tgid) : NULL;

    return map->reads || (map->fd >= 0 && leader && leader->process->born_at == map->born_at);
}

void kp_jit_maps_prune(struct kp_jit_maps *maps, const struct kp_tasks *tasks, uint64_t time)
{
    size_t freed = 0;

    for (; freed < maps->reads.count; freed++) {
        struct kp_jit_read *read = maps->reads.at[freed];

        if (!read->region.image || read->asked_at >= time)
            break;
        read->map->reads--;
        free(read);
    }
    kp_vec_erase(&maps->reads, 0, freed);
    for (size_t i = maps->maps.count; i--;) {
        if (!is_worth_keeping(maps->maps.at[i], tasks)) {
            map_destroy(maps, maps->maps.at[i]);
            kp_vec_erase(&maps->maps, i, 1);
        }
    }
}

void kp_jit_maps_release(struct kp_jit_maps *maps)
{
    assert(!maps->reads_under_way);
    kp_jit_maps_prune(maps, NULL, KP_FOREVER);
    kp_vec_release(&maps->reads);
    kp_vec_release(&maps->maps);
    free(maps->labels);
}
