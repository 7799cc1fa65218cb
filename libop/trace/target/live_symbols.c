#include "trace/target/live_symbols.h"

#include <assert.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    LARGEST_FUNCTION = 1 << 20
};

struct kp_live_module *kp_live_symbols_add_module(struct kp_live_symbols *symbols, const char *name)
{
    struct kp_live_module *module = KP_NEW(struct kp_live_module);

    module->name = kp_names_keep(&symbols->names, name);
    kp_vec_push(&symbols->modules, module);
    return module;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct kp_live_symbol *a = left, *b = right;

    return a->address != b->address ? KP_COMPARE(a->address, b->address)
                                    : kp_compare_aliases(a->name, b->name);
}

void kp_live_module_finish(struct kp_live_module *module)
{
    kp_vec_sort(&module->symbols, compare_symbols);
}

struct kp_live_module *kp_live_symbols_module(const struct kp_live_symbols *symbols,
                                              const char *name)
{
    for (size_t i = symbols->modules.count; i--;)
        if (!symbols->modules.at[i]->freed && kp_equal(symbols->modules.at[i]->name, name))
            return symbols->modules.at[i];
    return NULL;
}

struct kallsyms_reader {
    struct kp_live_symbols *symbols;
    char name[64];                  /* of the last line's module */
    struct kp_live_module *current; /* that module, unless its lines are passed over */
    struct kp_strip_check strip_check;
};

/*
 * If a tracer was on while a module loaded, kallsyms goes on listing its freed init functions, in a
 * second group behind all modules (ftrace_mod_get_kallsym() in kernel/trace/ftrace.c). Another
 * module may lie there by now.
 */
static void enter_module(struct kallsyms_reader *reader, const char *name)
{
    struct kp_live_module *known = kp_live_symbols_module(reader->symbols, name);

    kp_copy_string(reader->name, sizeof reader->name, name);
    reader->current = !known  ? kp_live_symbols_add_module(reader->symbols, name)
                      : *name ? NULL
                              : known;
}

static bool add_symbol(void *context, const struct kp_ksym *symbol)
{
    struct kallsyms_reader *reader = context;

    if (!kp_equal(symbol->module, reader->name))
        enter_module(reader, symbol->module);
    if (!reader->current)
        return true;
    kp_strip_check_add(&reader->strip_check, symbol);
    if (symbol->code && symbol->address && !kp_symbol_is_marker(symbol->name))
        kp_vec_push(&reader->current->symbols,
                    (struct kp_live_symbol){symbol->address, 0,
                                            kp_names_keep(&reader->symbols->names, symbol->name),
                                            KP_NONE});
    return true;
}

static uint64_t read_this_module(const char *name)
{
    KP_AUTO_FREE char *text =
        kp_file_text("/sys/module/%s/sections/.gnu.linkonce.this_module", name);

    return text ? strtoull(text, NULL, 16) : 0;
}

struct kp_error *kp_live_symbols_read(struct kp_live_symbols *symbols, const char *path)
{
    struct kallsyms_reader reader = {symbols};

    enter_module(&reader, "");
    struct kp_error *error = kp_kallsyms_read(path, add_symbol, &reader);

    KP_EACH(module, &symbols->modules) {
        if (*(*module)->name) {
            (*module)->stripping = kp_strip_check_judge(&reader.strip_check, (*module)->name);
            (*module)->this_module = read_this_module((*module)->name);
        }
        kp_live_module_finish(*module);
    }
    kp_strip_check_release(&reader.strip_check);
    return error || symbols->modules.at[0]->symbols.count
               ? error
               : kp_error_new("the kernel hides its addresses; run it as root, with 'sysctl "
                              "kernel.kptr_restrict=1'");
}

void kp_live_symbols_release(struct kp_live_symbols *symbols)
{
    KP_EACH(module, &symbols->modules) {
        free((*module)->symbols.at);
        free(*module);
    }
    kp_vec_release(&symbols->modules);
    kp_names_release(&symbols->names);
}

static struct kp_live_symbol *first_alias(const struct kp_live_module *module,
                                          struct kp_live_symbol *symbol)
{
    while (symbol > module->symbols.at && symbol[-1].address == symbol->address)
        symbol--;
    return symbol;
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

static const struct kp_live_symbol *look_up_in(const struct kp_live_module *module,
                                               uint64_t address)
{
    size_t below = kp_vec_count_up_to(&module->symbols, address, address);

    if (!below || module->freed)
        return NULL;
    struct kp_live_symbol *symbol = &module->symbols.at[below - 1];
    /* Without sizes, what follows the page of a module's last symbol may be another's. */
    bool bounded =
        below < module->symbols.count && symbol[1].address - symbol->address < LARGEST_FUNCTION;
    bool near = (symbol->address ^ address) < (uint64_t)getpagesize();

    return (symbol->size ? address - symbol->address < symbol->size : bounded || near)
               ? first_alias(module, symbol)
               : NULL;
}

/* Modules interleave, so the nearest symbol counts, and of two at one address the later load's. */
struct kp_live_place kp_live_symbols_look_up(const struct kp_live_symbols *symbols,
                                             uint64_t address)
{
    struct kp_live_place best = {0};

    KP_EACH(module, &symbols->modules) {
        const struct kp_live_symbol *symbol = look_up_in(*module, address);

        if (symbol && (!best.symbol || symbol->address >= best.symbol->address ||
                       (best.symbol->init && best.module->init_ended)))
            best = (struct kp_live_place){*module, symbol,
                                          symbol->size || (*module)->stripping == KP_UNSTRIPPED};
    }
    return best;
}
