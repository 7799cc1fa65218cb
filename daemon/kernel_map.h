/*
 * Which code lay at a kernel address at a given time. Each stretch of module or generated code
 * holds its addresses for an interval, and stays in the map until no sample can fall in it.
 */
#ifndef KP_DAEMON_KERNEL_MAP_H
#define KP_DAEMON_KERNEL_MAP_H

#include "records.h"
#include "store/block.h"

struct range {
    uint64_t start, size;
};

struct section {
    uint64_t address;
    char *name;
    struct kp_region region;
};

enum {
    MODULE_TEXT,
    MODULE_INIT,
    MODULE_RANGES
};

/* One load of a module, or one piece of generated code. */
struct module {
    struct kp_image image;
    uint64_t handle; /* tells it from others that are loaded at the same time */
    struct range ranges[MODULE_RANGES];
    uint64_t from, until[MODULE_RANGES];
    KP_VEC(struct section) sections;
};

struct area {
    uint64_t start, end;
    uint64_t reach; /* the highest end of this and all lower areas */
    struct module *module;
    int range;
};

struct kernel_map {
    struct kp_image kernel;
    struct kp_region kernel_region;
    struct range text;
    KP_VEC(struct module *) modules;
    KP_VEC(struct area) areas;
    bool changed;
};

struct module *module_create(const char *name, uint64_t handle);
void module_destroy(struct module *module);
KP_DEFINE_AUTO(module)
void module_add_section(struct module *module, const char *name, uint64_t address);
/* Call when its image, ranges and sections are complete. Drops the sections that hold no code. */
void module_finish(struct module *module);
/* The section of code at `address`, and where that ends. NULL if there is none. */
const struct section *module_section_at(const struct module *module, uint64_t address,
                                        uint64_t *end);
/* It holds no address after `time`. */
void module_end(struct module *module, uint64_t time);

void kernel_map_set_kernel(struct kernel_map *map, const struct kp_image *kernel,
                           struct range text);
/* Takes over a finished module. */
void kernel_map_add(struct kernel_map *map, struct module *module);
void kernel_map_apply(struct kernel_map *map, const struct generated_record *record);
/* For when records of generated code may have been lost. */
void kernel_map_end_generated(struct kernel_map *map, uint64_t time);
/* The one with this handle that has not ended, or NULL. */
struct module *kernel_map_find(const struct kernel_map *map, uint64_t handle);
bool kernel_map_resolve_module(struct kernel_map *map, uint64_t address, uint64_t time,
                               struct kp_frame *frame);
/* Forgets all that ended before `time`. No frame may still point to it. */
void kernel_map_prune(struct kernel_map *map, uint64_t time);
void kernel_map_release(struct kernel_map *map);

static inline bool module_is_live(const struct module *module)
{
    return module->until[MODULE_TEXT] == KP_FOREVER;
}

static inline bool kernel_map_resolve(struct kernel_map *map, uint64_t address, uint64_t time,
                                      struct kp_frame *frame)
{
    *frame = (struct kp_frame){&map->kernel_region, address - map->text.start};
    return frame->offset < map->text.size || kernel_map_resolve_module(map, address, time, frame);
}

#endif
