#include "modules/module.h"

struct kp_module *kp_module_create(const char *name, uint64_t handle)
{
    struct kp_module *module = KP_NEW(struct kp_module);

    module->image = kp_image_make(KP_IMAGE_MODULE, NULL, name, NULL);
    module->handle = handle;
    module->until[KP_MODULE_TEXT] = module->until[KP_MODULE_INIT] = KP_FOREVER;
    return module;
}

void kp_module_destroy(struct kp_module *module)
{
    if (!module)
        return;
    KP_EACH(section, &module->sections)
        free(section->name);
    free(module->sections.at);
    free(module->call_sites.at);
    kp_strings_release(&module->paths);
    kp_symtab_release(&module->symbols);
    kp_image_release(&module->image);
    free(module);
}

void kp_module_add_section(struct kp_module *module, const char *name, uint64_t address)
{
    if (kp_equal(name, KP_THIS_MODULE_SECTION))
        module->this_module = address;
    kp_vec_push(&module->sections,
                (struct kp_module_section){.address = address, .name = kp_strdup(name)});
}

static const struct kp_address_range *range_at(const struct kp_module *module, uint64_t address)
{
    for (int i = 0; i < KP_MODULE_RANGES; i++)
        if (address - module->ranges[i].start < module->ranges[i].size)
            return &module->ranges[i];
    return NULL;
}

static int compare_sections(const void *left, const void *right)
{
    return KP_COMPARE(((const struct kp_module_section *)left)->address,
                      ((const struct kp_module_section *)right)->address);
}

void kp_module_finish(struct kp_module *module)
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

const struct kp_module_section *kp_module_section_at(const struct kp_module *module,
                                                     uint64_t address, uint64_t *end)
{
    const struct kp_address_range *range = range_at(module, address);
    size_t below = kp_vec_count_up_to(&module->sections, address, address);

    if (!range || !below || module->sections.at[below - 1].address < range->start)
        return NULL;
    *end = range->start + range->size;
    if (below < module->sections.count)
        *end = KP_MIN(*end, module->sections.at[below].address);
    return &module->sections.at[below - 1];
}

void kp_module_add_symbol(struct kp_module *module, const char *name,
                          struct kp_address_range extent, uint32_t file)
{
    struct kp_symtab *table = &module->symbols;
    uint64_t end;
    const struct kp_module_section *section = kp_module_section_at(module, extent.start, &end);

    if (section)
        kp_symtab_add(
            table, name,
            (struct kp_symbol){.offset = extent.start - section->address,
                               .size = (uint32_t)(extent.size ? extent.size : end - extent.start),
                               .file = file,
                               .section = kp_names_add(&table->sections, section->name),
                               .unsized = !extent.size});
}

void kp_module_end(struct kp_module *module, uint64_t time)
{
    for (int i = 0; i < KP_MODULE_RANGES; i++)
        module->until[i] = KP_MIN(module->until[i], time);
}
