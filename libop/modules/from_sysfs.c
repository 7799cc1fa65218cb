#include "modules/from_sysfs.h"

#include <assert.h>

#include "base/file.h"
#include "base/numbers.h"
#include "image/proc_text.h"

struct listed_symbol {
    uint64_t address;
    const char *module, *name;
};

/* The code symbols of all modules. */
struct listing {
    KP_VEC(struct listed_symbol) symbols;
    struct kp_names names;
    struct kp_strip_check strip_check;
    struct kp_names listed; /* the modules whose symbols have begun, in order */
    void (*visit)(void *context, const struct kp_ksym *symbol);
    void *context;
};

struct description {
    struct kp_work work;
    const struct kp_host *host;
    kp_sysfs_module_list modules;
    void (*found)(void *context, kp_sysfs_module_list *modules);
    void *context;
};

uint64_t kp_sysfs_module_handle(const struct kp_host *host, const char *name)
{
    KP_AUTO_FREE char *path = kp_host_path(host, "/sys/module/%s/sections", name);
    struct stat status;

    if (stat(path, &status) != 0)
        return 0;
    return status.st_ino;
}

struct kp_build_id kp_sysfs_module_id(const struct kp_host *host, const char *name)
{
    KP_AUTO_FREE char *path = kp_host_path(host, "/sys/module/%s/notes/.note.gnu.build-id", name);

    return kp_build_id_in_file(path);
}

uint64_t kp_sysfs_section_address(const struct kp_host *host, const char *name, const char *section)
{
    KP_AUTO_FREE char *text = kp_host_text(host, "/sys/module/%s/sections/%s", name, section);
    uint64_t address;

    if (!text || !kp_parse_number(text, &address))
        return 0;
    return address;
}

static bool list_symbol(void *context, const struct kp_ksym *symbol)
{
    struct listing *listing = context;

    if (!*symbol->module && listing->visit)
        listing->visit(listing->context, symbol);
    /*
     * A module's symbols stand together. If ftrace has traced its init code, those functions stay
     * listed behind all modules, at addresses that have been freed: see ftrace_mod_get_kallsym().
     */
    if (!*symbol->module ||
        kp_names_add(&listing->listed, symbol->module) + 1 < listing->listed.list.count)
        return true;
    kp_strip_check_add(&listing->strip_check, symbol);
    if (symbol->code && symbol->address)
        kp_vec_push(&listing->symbols,
                    (struct listed_symbol){.address = symbol->address,
                                           .module = kp_names_keep(&listing->names, symbol->module),
                                           .name = kp_names_keep(&listing->names, symbol->name)});
    return true;
}

/*
 * Since Linux 6.4 the size in /proc/modules is the sum of allocations that may lie anywhere, so
 * the text is measured by its symbols. See module_total_size() in kernel/module/procfs.c.
 */
static struct kp_address_range text_range(const struct kp_listed_module *listed,
                                          const struct listing *listing)
{
    uint64_t last = 0, page = (uint64_t)sysconf(_SC_PAGESIZE);

    KP_EACH(symbol, &listing->symbols)
        if (symbol->address - listed->address < listed->size &&
            kp_equal(symbol->module, listed->name))
            last = KP_MAX(last, symbol->address);
    uint64_t end = last ? (last | (page - 1)) + 1 : listed->address;

    return (struct kp_address_range){.start = listed->address, .size = end - listed->address};
}

/* sysfs gives no sizes, so of the init code only the rest of its first page is sure. */
static void read_sections(const struct kp_host *host, struct kp_module *module, bool with_init)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);

    kp_host_list(host, &names, "/sys/module/%s/sections", module->image.name);
    KP_EACH(name, &names) {
        uint64_t address = kp_sysfs_section_address(host, module->image.name, *name);
        if (!address || (kp_starts_with(*name, ".init") && !with_init))
            continue;
        kp_module_add_section(module, *name, address);
        if (kp_equal(*name, ".init.text"))
            module->ranges[KP_MODULE_INIT] =
                (struct kp_address_range){.start = address, .size = page - address % page};
    }
}

static void describe(const struct kp_host *host, struct kp_sysfs_module *wanted,
                     const struct kp_listed_module *listed, const struct listing *listing)
{
    assert(!wanted->module);
    KP_AUTO(kp_module) module = kp_module_create(wanted->name, wanted->handle);

    module->image.id = kp_sysfs_module_id(host, wanted->name);
    module->ranges[KP_MODULE_TEXT] = text_range(listed, listing);
    read_sections(host, module, wanted->with_init);
    kp_module_finish(module);
    uint64_t end;
    bool starts_there = kp_module_section_at(module, listed->address, &end);

    module->stripping = kp_strip_check_judge(&listing->strip_check, wanted->name);
    wanted->confirmed_at = kp_host_now(host);
    if (kp_sysfs_module_handle(host, wanted->name) != wanted->handle ||
        (module->ranges[KP_MODULE_TEXT].size && !starts_there))
        return;
    KP_EACH(symbol, &listing->symbols)
        if (kp_equal(symbol->module, wanted->name))
            kp_module_add_symbol(module, symbol->name,
                                 (struct kp_address_range){.start = symbol->address}, 0);
    wanted->module = KP_TAKE(module);
}

struct kp_error *kp_sysfs_modules_read(const struct kp_host *host, kp_sysfs_module_list *modules,
                                       void (*visit)(void *context, const struct kp_ksym *symbol),
                                       void *context)
{
    KP_AUTO_FREE char *list = kp_host_text(host, "/proc/modules"),
                      *kallsyms = kp_host_path(host, "/proc/kallsyms");
    struct listing listing = {.visit = visit, .context = context};
    struct kp_listed_module listed;
    struct kp_error *error = kp_kallsyms_read(kallsyms, list_symbol, &listing);

    for (char *rest = list, *line; rest && (line = kp_next_line(&rest));) {
        if (!kp_parse_listed_module(line, &listed))
            continue;
        KP_EACH(wanted, modules)
            if (!wanted->module && (listed.live || wanted->even_loading) &&
                kp_equal(wanted->name, listed.name))
                describe(host, wanted, &listed, &listing);
    }
    kp_vec_release(&listing.symbols);
    kp_names_release(&listing.names);
    kp_names_release(&listing.listed);
    kp_strip_check_release(&listing.strip_check);
    return error;
}

static void run(struct kp_work *work)
{
    struct description *description = (struct description *)work;

    kp_error_destroy(kp_sysfs_modules_read(description->host, &description->modules, NULL, NULL));
}

static void done(struct kp_work *work)
{
    KP_AUTO_FREE struct description *description = (struct description *)work;

    description->found(description->context, &description->modules);
    KP_EACH(wanted, &description->modules)
        kp_module_destroy(wanted->module);
    free(description->modules.at);
}

void kp_sysfs_modules_describe(const struct kp_host *host, kp_sysfs_module_list *modules,
                               void (*found)(void *context, kp_sysfs_module_list *modules),
                               void *context)
{
    struct description *description = KP_NEW(struct description);

    *description = (struct description){.work = {.run = run, .done = done},
                                        .host = host,
                                        .modules = *modules,
                                        .found = found,
                                        .context = context};
    *modules = (kp_sysfs_module_list){0};
    host->submit(host->context, &description->work);
}
