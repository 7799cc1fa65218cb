#include "image/perf_map.h"

#include "base/text.h"

enum {
    LONGEST_NAME = 1024
};

static bool scan_hex(char **text, uint64_t *value)
{
    char *start = *text + strspn(*text, " \t");

    *value = strtoull(start, text, 16);
    return isxdigit((unsigned char)*start) && isblank((unsigned char)**text);
}

static void add_line(struct kp_perf_map *map, char *line, size_t number, struct kp_names *names)
{
    uint64_t start, size;

    if (!scan_hex(&line, &start) || !scan_hex(&line, &size) || start + size <= start)
        return;
    char *name = kp_trim(line);

    name[strnlen(name, LONGEST_NAME)] = '\0';
    if (*name)
        kp_vec_push(map, (struct kp_perf_map_entry){.start = start,
                                                    .end = start + size,
                                                    .sure_from = 0,
                                                    .name = kp_names_keep(names, name),
                                                    .line = number});
}

static int compare_entries(const void *left, const void *right)
{
    const struct kp_perf_map_entry *a = left, *b = right;

    if (a->start != b->start)
        return KP_COMPARE(a->start, b->start);
    return KP_COMPARE(a->line, b->line);
}

static void replace(struct kp_perf_map_entry *winner, const struct kp_perf_map_entry *loser,
                    uint64_t time)
{
    uint64_t sure_from = winner->name == loser->name ? loser->sure_from : time;

    winner->sure_from = KP_MAX(winner->sure_from, sure_from);
}

/* In order of start, an entry can only overlap the last one that was kept. */
static void drop_replaced(struct kp_perf_map *map, uint64_t time)
{
    size_t kept = 0;

    KP_EACH(entry, map) {
        struct kp_perf_map_entry *last = kept ? &map->at[kept - 1] : NULL;

        if (!last || last->end <= entry->start) {
            map->at[kept++] = *entry;
        } else if (last->line > entry->line) {
            replace(last, entry, time);
        } else {
            replace(entry, last, time);
            *last = *entry;
        }
    }
    map->count = kept;
}

struct kp_perf_map *kp_perf_map_extend(const struct kp_perf_map *old, char *text, size_t size,
                                       struct kp_names *names, uint64_t time)
{
    struct kp_perf_map *map = KP_NEW(struct kp_perf_map);
    size_t number = 0;

    for (size_t i = 0; old && i < old->count; i++) {
        kp_vec_push(map, old->at[i]);
        kp_vec_last(map)->line = 0;
    }
    for (char *line = text, *end; (end = memchr(line, '\n', size - (size_t)(line - text)));
         line = end + 1) {
        *end = '\0';
        add_line(map, line, ++number, names);
    }
    kp_vec_sort(map, compare_entries);
    drop_replaced(map, time);
    return map;
}

void kp_perf_map_destroy(struct kp_perf_map *map)
{
    if (map)
        free(map->at);
    free(map);
}

const char *kp_perf_map_find(const struct kp_perf_map *map, uint64_t address, uint64_t time)
{
    size_t below = map ? kp_vec_count_up_to(map, start, address) : 0;

    if (!below)
        return NULL;
    const struct kp_perf_map_entry *entry = &map->at[below - 1];

    if (address >= entry->end || time < entry->sure_from)
        return NULL;
    return entry->name;
}
