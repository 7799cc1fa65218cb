#include "record/role_map.h"

/* No kernel has this much text. It bounds the map when a System.map is damaged. */
#define LARGEST_TEXT (UINT64_C(1) << 30)

void kp_role_map_build(struct kp_role_map *map, const struct kp_symtab *kernel)
{
    KP_EACH(symbol, &kernel->symbols) {
        struct kp_role_range function = {
            .start = symbol->offset,
            .end = symbol->offset + symbol->size,
            .roles = kp_roles_of(kp_symtab_string(kernel, symbol->name)),
        };

        if (!function.roles || function.end > LARGEST_TEXT)
            continue;
        uint32_t position = kp_vec_push(&map->functions, function);

        while (map->first_in_step.count * KP_ROLE_MAP_STEP < function.end)
            kp_vec_push(&map->first_in_step, position);
    }
}

void kp_role_map_release(struct kp_role_map *map)
{
    kp_vec_release(&map->functions);
    kp_vec_release(&map->first_in_step);
}
