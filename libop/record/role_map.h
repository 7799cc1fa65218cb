/*
 * The roles of the running kernel's functions (kernel/roles.h), by their offset in its text.
 *
 *     kp_role_map_build(&map, kernel_symbols);
 *     bool in_softirq = kp_role_map_at(&map, address - text_start) & KP_ROLE_SOFTIRQ;
 */
#ifndef KP_RECORD_ROLE_MAP_H
#define KP_RECORD_ROLE_MAP_H

#include "image/symtab.h"
#include "kernel/roles.h"

struct kp_role_range {
    uint64_t start, end;
    kp_roles roles;
};

#define KP_ROLE_MAP_STEP 256

/* A zeroed map is empty. It never changes once it is built. */
struct kp_role_map {
    KP_VEC(struct kp_role_range) functions; /* those with a role, by start */
    /*
     * For each step of the text, the position of the first function that ends behind its start.
     * Every kernel frame is looked up, and this spares each a binary search.
     */
    KP_VEC(uint32_t) first_in_step;
};

void kp_role_map_build(struct kp_role_map *map, const struct kp_symtab *kernel);
void kp_role_map_release(struct kp_role_map *map);

static inline kp_roles kp_role_map_at(const struct kp_role_map *map, uint64_t offset)
{
    if (offset / KP_ROLE_MAP_STEP >= map->first_in_step.count)
        return 0;
    for (size_t i = map->first_in_step.at[offset / KP_ROLE_MAP_STEP];
         i < map->functions.count && map->functions.at[i].start <= offset; i++)
        if (offset < map->functions.at[i].end)
            return map->functions.at[i].roles;
    return 0;
}

#endif
