#include "trace/live_symbols.h"

#include <unistd.h>

#include "base/text.h"
#include "image/image.h"
#include "image/proc_text.h"

static bool add_symbol(void *context, const struct kp_ksym *symbol)
{
    struct kp_live_symbols *symbols = context;

    kp_strip_check_add(&symbols->strip_check, symbol);
    if (symbol->code && symbol->address && !kp_symbol_is_marker(symbol->name))
        kp_vec_push(&symbols->list,
                    (struct kp_live_symbol){symbol->address,
                                            kp_names_keep(&symbols->names, symbol->name),
                                            kp_names_add(&symbols->modules, symbol->module)});
    return true;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct kp_live_symbol *a = left, *b = right;

    return a->address != b->address ? KP_COMPARE(a->address, b->address)
                                    : kp_compare_aliases(a->name, b->name);
}

struct kp_error *kp_live_symbols_read(struct kp_live_symbols *symbols)
{
    size_t kept = 0;

    kp_names_add(&symbols->modules, "");
    KP_TRY(kp_kallsyms_read("/proc/kallsyms", add_symbol, symbols));
    kp_vec_sort(&symbols->list, compare_symbols);
    KP_EACH(symbol, &symbols->list)
        if (!kept || symbols->list.at[kept - 1].address != symbol->address)
            symbols->list.at[kept++] = *symbol;
    symbols->list.count = kept;
    KP_EACH(module, &symbols->modules.list)
        kp_vec_push(&symbols->loads, kp_module_load_handle(*module));
    return kept ? NULL
                : kp_error_new("the kernel hides its addresses; run it as root, with 'sysctl "
                               "kernel.kptr_restrict=1'");
}

void kp_live_symbols_release(struct kp_live_symbols *symbols)
{
    kp_vec_release(&symbols->list);
    kp_vec_release(&symbols->loads);
    kp_names_release(&symbols->names);
    kp_names_release(&symbols->modules);
    kp_strip_check_release(&symbols->strip_check);
}

bool kp_live_symbols_hold(const struct kp_live_symbols *symbols, uint32_t module)
{
    return !module ||
           (symbols->loads.at[module] &&
            symbols->loads.at[module] == kp_module_load_handle(symbols->modules.list.at[module]));
}

/* The kernel's own symbols cannot be stripped. */
static bool lists_every_function(const struct kp_live_symbols *symbols, uint32_t module)
{
    return !module || kp_strip_check_judge(&symbols->strip_check,
                                           symbols->modules.list.at[module]) == KP_UNSTRIPPED;
}

const struct kp_live_symbol *kp_live_symbol_at(const struct kp_live_symbols *symbols,
                                               uint64_t address)
{
    size_t below = kp_vec_count_up_to(&symbols->list, address, address);

    if (!below)
        return NULL;
    const struct kp_live_symbol *symbol = &symbols->list.at[below - 1];
    /* kallsyms has no sizes. What follows the page of a module's last symbol may be another's. */
    bool bounded = below < symbols->list.count && symbol[1].module == symbol->module &&
                   symbol[1].address - symbol->address < 1U << 20;
    bool near = (symbol->address ^ address) < (uint64_t)sysconf(_SC_PAGESIZE);

    return (bounded || near) && lists_every_function(symbols, symbol->module) &&
                   kp_live_symbols_hold(symbols, symbol->module)
               ? symbol
               : NULL;
}
