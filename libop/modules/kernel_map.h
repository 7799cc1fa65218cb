/*
 * Which code lay at a kernel address at a given time. The next module gets the addresses of the
 * last within milliseconds, so each holds them for an interval, and stays in the map until no
 * record can still fall in that. For example, with two modules at one address:
 *
 *     lifeA   from 100, until 180
 *     lifeB   from 185, until KP_FOREVER
 *
 * kp_kernel_map_owner() gives lifeA at the time 150, NULL at 182 and lifeB at 200. Where intervals
 * overlap, the later load wins. Any clock will do, as long as all times are on the same one.
 */
#ifndef KP_MODULES_KERNEL_MAP_H
#define KP_MODULES_KERNEL_MAP_H

#include "modules/module.h"

/* Code that the kernel generates: a BPF program, a trampoline or a page of probes. */
struct kp_generated_record {
    uint64_t time, start, size;
    bool bpf, removed;
    const char *name;
};

/* One range of one module. */
struct kp_module_area {
    uint64_t start, end;
    uint64_t reach; /* the highest end of this and all lower areas, as they can overlap */
    struct kp_module *module;
    int range;
};

/* A zeroed map is empty. It must not move once it has its kernel, as frames point into it. */
struct kp_kernel_map {
    struct kp_image kernel;
    struct kp_region kernel_region;
    struct kp_address_range text;
    struct kp_driver_ranges drivers;
    KP_VEC(struct kp_module *) modules;  /* owned */
    KP_VEC(struct kp_module_area) areas; /* by start; out of date while `changed` */
    bool changed;
};

void kp_kernel_map_set_kernel(struct kp_kernel_map *map, const struct kp_image *kernel,
                              struct kp_address_range text);
/* Takes over a finished module. */
void kp_kernel_map_add(struct kp_kernel_map *map, struct kp_module *module);
void kp_kernel_map_apply(struct kp_kernel_map *map, const struct kp_generated_record *record);
/* Ends all modules, or all generated code (KP_IMAGE_LABEL), when records of them were lost. */
void kp_kernel_map_end_all(struct kp_kernel_map *map, enum kp_image_kind kind, uint64_t time);
/* The one with this handle that has not ended, or NULL. */
struct kp_module *kp_kernel_map_find(const struct kp_kernel_map *map, uint64_t handle);
/* Whether some load of this build is still in the map. */
bool kp_kernel_map_has(const struct kp_kernel_map *map, const struct kp_image *image);
/* Until the map next changes, looking addresses up then changes nothing, and any thread may. */
void kp_kernel_map_settle(struct kp_kernel_map *map);
/* The module or generated code that held `address` at `time`, or NULL. */
const struct kp_module *kp_kernel_map_owner(struct kp_kernel_map *map, uint64_t address,
                                            uint64_t time);
bool kp_kernel_map_resolve_module(struct kp_kernel_map *map, uint64_t address, uint64_t time,
                                  struct kp_frame *frame);
/* Forgets all that ended before `time`. No frame may still point to it. */
void kp_kernel_map_prune(struct kp_kernel_map *map, uint64_t time);
void kp_kernel_map_release(struct kp_kernel_map *map);

static inline bool kp_kernel_map_resolve(struct kp_kernel_map *map, uint64_t address, uint64_t time,
                                         struct kp_frame *frame)
{
    *frame = (struct kp_frame){.region = &map->kernel_region, .offset = address - map->text.start};
    return frame->offset < map->text.size ||
           kp_kernel_map_resolve_module(map, address, time, frame);
}

#endif
