#include "kernel_map.h"

struct module *module_create(const char *name, uint64_t handle)
{
    struct module *module = KP_NEW(struct module);

    module->image = kp_image_make(KP_IMAGE_MODULE, NULL, name, NULL);
    module->handle = handle;
    module->until[MODULE_TEXT] = module->until[MODULE_INIT] = KP_FOREVER;
    return module;
}

void module_destroy(struct module *module)
{
    if (!module)
        return;
    KP_EACH(section, &module->sections)
        free(section->name);
    free(module->sections.at);
    kp_image_release(&module->image);
    free(module);
}

void module_add_section(struct module *module, const char *name, uint64_t address)
{
    kp_vec_push(&module->sections, (struct section){.address = address, .name = kp_strdup(name)});
}

static const struct range *range_at(const struct module *module, uint64_t address)
{
    for (int i = 0; i < MODULE_RANGES; i++)
        if (address - module->ranges[i].start < module->ranges[i].size)
            return &module->ranges[i];
    return NULL;
}

static int compare_sections(const void *left, const void *right)
{
    return KP_COMPARE(((const struct section *)left)->address,
                      ((const struct section *)right)->address);
}

void module_finish(struct module *module)
{
    size_t kept = 0;

    if (module->image.kind == KP_IMAGE_MODULE && !module->image.id.size) {
        /* With no build id, no two loads can be taken for one build. */
        module->image.id =
            kp_build_id_made_up(kp_hash_string(kp_clock(CLOCK_REALTIME), module->image.name));
    }
    KP_EACH(section, &module->sections) {
        section->region = kp_region_make(&module->image, section->name);
        if (range_at(module, section->address))
            module->sections.at[kept++] = *section;
        else
            free(section->name);
    }
    module->sections.count = kept;
    kp_vec_sort(&module->sections, compare_sections);
}

const struct section *module_section_at(const struct module *module, uint64_t address,
                                        uint64_t *end)
{
    const struct range *range = range_at(module, address);
    size_t below = kp_vec_count_up_to(&module->sections, address, address);

    if (!range || !below || module->sections.at[below - 1].address < range->start)
        return NULL;
    *end = range->start + range->size;
    if (below < module->sections.count)
        *end = KP_MIN(*end, module->sections.at[below].address);
    return &module->sections.at[below - 1];
}

void module_end(struct module *module, uint64_t time)
{
    for (int i = 0; i < MODULE_RANGES; i++)
        module->until[i] = KP_MIN(module->until[i], time);
}

void kernel_map_set_kernel(struct kernel_map *map, const struct kp_image *kernel, struct range text)
{
    map->kernel = kp_image_copy(kernel);
    map->kernel_region = kp_region_make(&map->kernel, "");
    map->text = text;
}

void kernel_map_add(struct kernel_map *map, struct module *module)
{
    kp_vec_push(&map->modules, module);
    map->changed = true;
}

struct module *kernel_map_find(const struct kernel_map *map, uint64_t handle)
{
    KP_EACH(module, &map->modules)
        if ((*module)->handle == handle && module_is_live(*module))
            return *module;
    return NULL;
}

void kernel_map_apply(struct kernel_map *map, const struct generated_record *record)
{
    struct module *old = kernel_map_find(map, record->start);

    if (old && old->image.kind == KP_IMAGE_LABEL)
        module_end(old, record->time);
    if (record->removed)
        return;
    bool program = record->bpf && !kp_starts_with(record->name, "bpf_trampoline");
    struct module *code = module_create(program ? "[bpf]" : "[trampolines]", record->start);
    code->image.kind = KP_IMAGE_LABEL;
    code->ranges[MODULE_TEXT] = (struct range){record->start, record->size};
    code->from = record->time;
    module_add_section(code, record->name, record->start);
    module_finish(code);
    kernel_map_add(map, code);
}

void kernel_map_end_generated(struct kernel_map *map, uint64_t time)
{
    KP_EACH(module, &map->modules)
        if ((*module)->image.kind == KP_IMAGE_LABEL)
            module_end(*module, time);
}

static int compare_areas(const void *left, const void *right)
{
    return KP_COMPARE(((const struct area *)left)->start, ((const struct area *)right)->start);
}

static void list_areas(struct kernel_map *map)
{
    uint64_t reach = 0;

    map->areas.count = 0;
    KP_EACH(module, &map->modules) {
        for (int i = 0; i < MODULE_RANGES; i++) {
            struct range range = (*module)->ranges[i];
            if (range.size)
                kp_vec_push(&map->areas,
                            (struct area){range.start, range.start + range.size, 0, *module, i});
        }
    }
    kp_vec_sort(&map->areas, compare_areas);
    KP_EACH(area, &map->areas)
        area->reach = reach = KP_MAX(reach, area->end);
    map->changed = false;
}

bool kernel_map_resolve_module(struct kernel_map *map, uint64_t address, uint64_t time,
                               struct kp_frame *frame)
{
    const struct module *owner = NULL;
    uint64_t end;

    if (map->changed)
        list_areas(map);
    for (size_t i = kp_vec_count_up_to(&map->areas, start, address);
         i-- && map->areas.at[i].reach > address;) {
        const struct area *area = &map->areas.at[i];
        const struct module *module = area->module;
        if (address < area->end && time >= module->from && time <= module->until[area->range] &&
            (!owner || module->from > owner->from))
            owner = module;
    }
    const struct section *section = owner ? module_section_at(owner, address, &end) : NULL;
    if (section)
        *frame = (struct kp_frame){
            &section->region, owner->image.kind == KP_IMAGE_LABEL ? 0 : address - section->address};
    return section;
}

void kernel_map_prune(struct kernel_map *map, uint64_t time)
{
    size_t kept = 0;

    KP_EACH(module, &map->modules) {
        if ((*module)->until[MODULE_TEXT] >= time)
            map->modules.at[kept++] = *module;
        else
            module_destroy(*module);
    }
    map->changed |= kept != map->modules.count;
    map->modules.count = kept;
}

void kernel_map_release(struct kernel_map *map)
{
    KP_EACH(module, &map->modules)
        module_destroy(*module);
    free(map->modules.at);
    free(map->areas.at);
    kp_image_release(&map->kernel);
}
