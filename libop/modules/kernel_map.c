#include "modules/kernel_map.h"

void kp_kernel_map_set_kernel(struct kp_kernel_map *map, const struct kp_image *kernel,
                              struct kp_address_range text)
{
    map->kernel = kp_image_copy(kernel);
    map->kernel_region = kp_region_make(&map->kernel, "");
    map->text = text;
}

void kp_kernel_map_add(struct kp_kernel_map *map, struct kp_module *module)
{
    kp_vec_push(&map->modules, module);
    map->changed = true;
}

struct kp_module *kp_kernel_map_find(const struct kp_kernel_map *map, uint64_t handle)
{
    KP_EACH(module, &map->modules)
        if ((*module)->handle == handle && kp_module_is_live(*module))
            return *module;
    return NULL;
}

bool kp_kernel_map_has(const struct kp_kernel_map *map, const struct kp_image *image)
{
    KP_EACH(module, &map->modules)
        if (kp_image_same(&(*module)->image, image))
            return true;
    return false;
}

void kp_kernel_map_apply(struct kp_kernel_map *map, const struct kp_generated_record *record)
{
    struct kp_module *old = kp_kernel_map_find(map, record->start);

    /* A scan of the loaded programs knows more than the records from before it, which come later.
     */
    if (old && old->image.kind == KP_IMAGE_LABEL && old->from > record->time)
        return;
    if (old && old->image.kind == KP_IMAGE_LABEL)
        kp_module_end(old, record->time);
    if (record->removed)
        return;
    bool program = record->bpf && !kp_starts_with(record->name, "bpf_trampoline");
    struct kp_module *code =
        kp_module_create(program ? KP_LABEL_BPF : KP_LABEL_TRAMPOLINES, record->start);
    code->image.kind = KP_IMAGE_LABEL;
    code->ranges[KP_MODULE_TEXT] =
        (struct kp_address_range){.start = record->start, .size = record->size};
    code->from = record->time;
    kp_module_add_section(code, record->name, record->start);
    kp_module_finish(code);
    kp_kernel_map_add(map, code);
}

void kp_kernel_map_end_all(struct kp_kernel_map *map, enum kp_image_kind kind, uint64_t time)
{
    KP_EACH(module, &map->modules)
        if ((*module)->image.kind == kind)
            kp_module_end(*module, time);
}

static int compare_areas(const void *left, const void *right)
{
    return KP_COMPARE(((const struct kp_module_area *)left)->start,
                      ((const struct kp_module_area *)right)->start);
}

void kp_kernel_map_settle(struct kp_kernel_map *map)
{
    uint64_t reach = 0;

    if (!map->changed)
        return;
    map->areas.count = 0;
    KP_EACH(module, &map->modules) {
        for (int i = 0; i < KP_MODULE_RANGES; i++) {
            struct kp_address_range range = (*module)->ranges[i];
            if (range.size)
                kp_vec_push(&map->areas, (struct kp_module_area){.start = range.start,
                                                                 .end = range.start + range.size,
                                                                 .module = *module,
                                                                 .range = i});
        }
    }
    kp_vec_sort(&map->areas, compare_areas);
    KP_EACH(area, &map->areas)
        area->reach = reach = KP_MAX(reach, area->end);
    map->changed = false;
}

const struct kp_module *kp_kernel_map_owner(struct kp_kernel_map *map, uint64_t address,
                                            uint64_t time)
{
    const struct kp_module *owner = NULL;

    if (map->changed)
        kp_kernel_map_settle(map);
    for (size_t i = kp_vec_count_up_to(&map->areas, start, address);
         i-- && map->areas.at[i].reach > address;) {
        const struct kp_module_area *area = &map->areas.at[i];
        const struct kp_module *module = area->module;
        if (address < area->end && time >= module->from && time <= module->until[area->range] &&
            (!owner || module->from > owner->from))
            owner = module;
    }
    return owner;
}

bool kp_kernel_map_resolve_module(struct kp_kernel_map *map, uint64_t address, uint64_t time,
                                  struct kp_frame *frame)
{
    const struct kp_module *owner = kp_kernel_map_owner(map, address, time);
    uint64_t end;
    const struct kp_module_section *section =
        owner ? kp_module_section_at(owner, address, &end) : NULL;

    if (section)
        *frame = (struct kp_frame){
            .region = &section->region,
            .offset = owner->image.kind == KP_IMAGE_LABEL ? 0 : address - section->address};
    return section;
}

void kp_kernel_map_prune(struct kp_kernel_map *map, uint64_t time)
{
    size_t kept = 0;

    KP_EACH(module, &map->modules) {
        if ((*module)->until[KP_MODULE_TEXT] >= time)
            map->modules.at[kept++] = *module;
        else
            kp_module_destroy(*module);
    }
    map->changed |= kept != map->modules.count;
    map->modules.count = kept;
}

void kp_kernel_map_release(struct kp_kernel_map *map)
{
    KP_EACH(module, &map->modules)
        kp_module_destroy(*module);
    free(map->modules.at);
    free(map->areas.at);
    kp_image_release(&map->kernel);
}
