#include "trace/target/live_symbols.h"

#include <assert.h>

#include "base/text.h"
#include "modules/from_sysfs.h"

enum {
    LARGEST_FUNCTION = 1 << 20,
    /* With DYNAMIC_FTRACE_WITH_CALL_OPS, arm64's call site lies before the function (baaf553d3bc3).
     */
    CALL_SITE_PREFIX = 8
};

static struct kp_live_module *add_module(struct kp_live_symbols *symbols, const char *name)
{
    struct kp_live_module *module = KP_NEW(struct kp_live_module);

    module->name = kp_names_keep(&symbols->names, name);
    kp_vec_push(&symbols->modules, module);
    return module;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct kp_live_symbol *a = left, *b = right;

    if (a->address != b->address)
        return KP_COMPARE(a->address, b->address);
    return kp_compare_aliases(a->name, b->name);
}

struct kp_live_module *kp_live_symbols_module(const struct kp_live_symbols *symbols,
                                              const char *name)
{
    for (size_t i = symbols->modules.count; i--;)
        if (!symbols->modules.at[i]->freed && kp_equal(symbols->modules.at[i]->name, name))
            return symbols->modules.at[i];
    return NULL;
}

static uint64_t section_address(const struct kp_module *code, const char *name)
{
    KP_EACH(section, &code->sections)
        if (kp_equal(section->name, name))
            return section->address;
    return 0;
}

/* Among symbols with sizes, one without is a label. */
static void add_functions(struct kp_live_module *module, struct kp_names *names)
{
    const struct kp_symtab *table = &module->code->symbols;
    struct kp_address_range init = module->code->ranges[KP_MODULE_INIT];
    bool sized = false;

    KP_EACH(symbol, &table->symbols)
        sized |= !symbol->unsized;
    KP_EACH(symbol, &table->symbols) {
        const char *section = table->sections.list.at[symbol->section];
        uint64_t address = section_address(module->code, section) + symbol->offset;

        if (sized && symbol->unsized)
            continue;
        kp_vec_push(
            &module->symbols,
            (struct kp_live_symbol){
                .address = address,
                .size = sized ? symbol->size : 0,
                .name = kp_names_keep(names, kp_symtab_string(table, symbol->name)),
                .function = KP_NONE,
                .init = address - init.start < init.size,
                .notrace = module->code->has_call_sites || kp_starts_with(section, ".exit")});
    }
    kp_vec_sort(&module->symbols, compare_symbols);
}

static struct kp_live_symbol *first_alias(const struct kp_live_module *module,
                                          struct kp_live_symbol *symbol)
{
    while (symbol > module->symbols.at && symbol[-1].address == symbol->address)
        symbol--;
    return symbol;
}

/* The first alias of the last symbol that begins no later than `address`, or NULL. */
static struct kp_live_symbol *symbol_before(const struct kp_live_module *module, uint64_t address)
{
    size_t below = kp_vec_count_up_to(&module->symbols, address, address);

    if (!below)
        return NULL;
    return first_alias(module, &module->symbols.at[below - 1]);
}

static struct kp_live_symbol *owner_of_call_site(const struct kp_live_module *module, uint64_t site)
{
    struct kp_live_symbol *symbol = symbol_before(module, site);

    if (symbol && site - symbol->address < symbol->size)
        return symbol;
    symbol = symbol_before(module, site + CALL_SITE_PREFIX);
    if (!symbol || symbol->address != site + CALL_SITE_PREFIX)
        return NULL;
    return symbol;
}

/* A call site outside every symbol is in a function that was stripped of its own. */
static void mark_call_sites(struct kp_live_module *module)
{
    KP_EACH(site, &module->code->call_sites) {
        struct kp_live_symbol *symbol = owner_of_call_site(module, *site);

        if (!symbol && !module->code->symbols_left_out)
            module->stripping = KP_STRIPPED;
        for (size_t i = symbol ? kp_live_module_aliases(module, symbol) : 0; i--;)
            symbol[i].notrace = false;
    }
}

struct kp_live_module *kp_live_symbols_load(struct kp_live_symbols *symbols, struct kp_module *code,
                                            uint64_t time)
{
    code->handle = symbols->modules.count;
    code->from = time;
    code->until[KP_MODULE_TEXT] = code->until[KP_MODULE_INIT] = KP_FOREVER;
    kp_kernel_map_add(&symbols->map, code);
    struct kp_live_module *module = add_module(symbols, code->image.name);

    module->code = code;
    module->stripping = code->stripping;
    add_functions(module, &symbols->names);
    mark_call_sites(module);
    kp_symtab_release(&code->symbols);
    return module;
}

void kp_live_symbols_unload(struct kp_live_symbols *symbols, const char *name, uint64_t time)
{
    struct kp_live_module *module = kp_live_symbols_module(symbols, name);

    if (module && module->code) {
        module->freed = true;
        kp_module_end(module->code, time);
    }
}

static void add_kernel_symbol(void *context, const struct kp_ksym *symbol)
{
    struct kp_live_symbols *symbols = context;

    if (symbol->code && symbol->address && !kp_symbol_is_marker(symbol->name))
        kp_vec_push(&symbols->modules.at[0]->symbols,
                    (struct kp_live_symbol){.address = symbol->address,
                                            .name = kp_names_keep(&symbols->names, symbol->name),
                                            .function = KP_NONE});
}

static void list_modules(const struct kp_host *host, kp_sysfs_module_list *modules)
{
    KP_AUTO_FREE char *list = kp_host_text(host, "/proc/modules");
    struct kp_listed_module listed;

    for (char *rest = list, *line; rest && (line = kp_next_line(&rest));) {
        if (!kp_parse_listed_module(line, &listed))
            continue;
        struct kp_sysfs_module module = {.handle = kp_sysfs_module_handle(host, listed.name),
                                         .even_loading = true,
                                         .with_init = !listed.live};

        kp_copy_string(module.name, sizeof module.name, listed.name);
        kp_vec_push(modules, module);
    }
}

struct kp_error *kp_live_symbols_read(struct kp_live_symbols *symbols, const struct kp_host *host)
{
    KP_AUTO_VEC kp_sysfs_module_list loaded = {0};
    struct kp_live_module *kernel = add_module(symbols, "");

    list_modules(host, &loaded);
    struct kp_error *error = kp_sysfs_modules_read(host, &loaded, add_kernel_symbol, symbols);

    kp_vec_sort(&kernel->symbols, compare_symbols);
    KP_EACH(found, &loaded)
        if (found->module)
            kp_live_symbols_load(symbols, found->module, 0);
    if (error || kernel->symbols.count)
        return error;
    return kp_error_new(
        "the kernel hides its addresses; run it as root, with 'sysctl kernel.kptr_restrict=1'");
}

void kp_live_symbols_release(struct kp_live_symbols *symbols)
{
    KP_EACH(module, &symbols->modules) {
        free((*module)->symbols.at);
        free(*module);
    }
    kp_vec_release(&symbols->modules);
    kp_kernel_map_release(&symbols->map);
    kp_names_release(&symbols->names);
}

struct kp_live_symbol *kp_live_module_find(const struct kp_live_module *module, const char *name)
{
    KP_EACH(symbol, &module->symbols)
        if (kp_equal(symbol->name, name))
            return first_alias(module, symbol);
    return NULL;
}

size_t kp_live_module_aliases(const struct kp_live_module *module,
                              const struct kp_live_symbol *symbol)
{
    assert(symbol >= module->symbols.at && symbol < module->symbols.at + module->symbols.count);
    return kp_vec_count_up_to(&module->symbols, address, symbol->address) -
           (size_t)(symbol - module->symbols.at);
}

/* A symbol without a size reaches to the next one, or in a module to the end of its section. */
static bool covers(const struct kp_live_module *module, const struct kp_live_symbol *symbol,
                   uint64_t address)
{
    uint64_t end;

    if (symbol->size)
        return address - symbol->address < symbol->size;
    if (module->code)
        return kp_module_section_at(module->code, symbol->address, &end) && address < end;
    const struct kp_live_symbol *next = symbol + kp_live_module_aliases(module, symbol);

    return next <= kp_vec_last(&module->symbols) &&
           next->address - symbol->address < LARGEST_FUNCTION;
}

struct kp_named_address kp_live_symbols_look_up(struct kp_live_symbols *symbols, uint64_t address,
                                                uint64_t time)
{
    const struct kp_module *owner = kp_kernel_map_owner(&symbols->map, address, time);
    const struct kp_live_module *module = symbols->modules.at[owner ? owner->handle : 0];
    const struct kp_live_symbol *symbol = symbol_before(module, address);

    if (!symbol || !covers(module, symbol, address))
        return (struct kp_named_address){0};
    return (struct kp_named_address){.module = module,
                                     .symbol = symbol,
                                     .sure = symbol->size || module->stripping == KP_UNSTRIPPED};
}
