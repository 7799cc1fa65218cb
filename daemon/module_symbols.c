/* A module's symbol snapshot, from what the running kernel knows of it. */
#include "watcher.h"

#include "image/proc_text.h"

void module_add_symbol(const struct module *module, struct kp_symtab *table, const char *name,
                       struct range extent, uint32_t file)
{
    uint64_t end;
    const struct section *section = module_section_at(module, extent.start, &end);

    if (section)
        kp_symtab_add(
            table, name,
            (struct kp_symbol){.offset = extent.start - section->address,
                               .size = (uint32_t)(extent.size ? extent.size : end - extent.start),
                               .file = file,
                               .section = kp_names_add(&table->sections, section->name),
                               .unsized = !extent.size});
}

void module_keep_symbols(const struct module *module, struct kp_symtab *table,
                         struct keeper *keeper)
{
    struct keepsake *keepsake = keeper_get(keeper, &module->image);

    kp_symtab_finish(table);
    if (table->symbols.count > keepsake->symbols.symbols.count) {
        struct kp_symtab poorer = keepsake->symbols;
        keepsake->symbols = *table;
        *table = poorer;
    }
    kp_symtab_release(table);
}

static bool list_symbol(void *context, const struct kp_ksym *symbol)
{
    struct symbol_listing *listing = context;

    kp_strip_check_add(&listing->strip_check, symbol);
    if (*symbol->module && symbol->code && symbol->address)
        kp_vec_push(&listing->symbols,
                    (struct listed_symbol){symbol->address,
                                           kp_names_keep(&listing->names, symbol->module),
                                           kp_names_keep(&listing->names, symbol->name)});
    return true;
}

void symbol_listing_read(struct symbol_listing *listing)
{
    kp_error_destroy(kp_kallsyms_read("/proc/kallsyms", list_symbol, listing));
}

void symbol_listing_release(struct symbol_listing *listing)
{
    kp_vec_release(&listing->symbols);
    kp_names_release(&listing->names);
    kp_strip_check_release(&listing->strip_check);
}

void module_keep_listed_symbols(const struct module *module, const struct symbol_listing *listing,
                                struct keeper *keeper)
{
    struct kp_symtab table = {0};
    bool whole = kp_strip_check_judge(&listing->strip_check, module->image.name) == KP_UNSTRIPPED;

    KP_EACH(symbol, &listing->symbols)
        if (whole && kp_equal(symbol->module, module->image.name))
            module_add_symbol(module, &table, symbol->name, (struct range){symbol->address, 0}, 0);
    module_keep_symbols(module, &table, keeper);
}
