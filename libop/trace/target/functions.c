#include "trace/target/functions.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>

#include "base/suggestion.h"

static bool has_alias(const struct kp_live_module *live, const struct kp_live_symbol *symbol,
                      const char *pattern)
{
    for (size_t i = kp_live_module_aliases(live, symbol); i--;) {
        if (kp_pattern_names(pattern, symbol[i].name))
            return true;
    }
    return false;
}

bool kp_traced_functions_want(const struct kp_traced_functions *functions,
                              const struct kp_traced_module *module,
                              const struct kp_live_symbol *symbol)
{
    const struct kp_live_module *live = module->live;
    bool wanted = false;

    if ((symbol > live->symbols.at && symbol[-1].address == symbol->address) ||
        strstr(symbol->name, ".cold") || !kp_traced_module_has(module, symbol))
        return false;
    if (!functions->choice->functions.count)
        return kp_function_choice_wants(functions->choice, symbol->name);
    for (size_t i = kp_live_module_aliases(live, symbol); i--;) {
        wanted |= kp_function_choice_wants(functions->choice, symbol[i].name);
    }
    return wanted;
}

uint32_t kp_traced_functions_add(struct kp_traced_functions *functions,
                                 const struct kp_traced_module *module,
                                 struct kp_live_symbol *symbol)
{
    const struct kp_function_choice *choice = functions->choice;
    struct kp_counted_function counted = {
        .slow_threshold = KP_NO_TIME,
        .starts_flow = choice->flow && has_alias(module->live, symbol, choice->flow)};

    for (size_t i = kp_live_module_aliases(module->live, symbol); i--;) {
        uint64_t threshold = kp_function_choice_threshold(choice, symbol[i].name);

        counted.slow_threshold = KP_MIN(counted.slow_threshold, threshold);
    }
    assert(functions->counts->functions.count == functions->list.count);
    assert(symbol->function == KP_NONE);
    kp_vec_push(&functions->counts->functions, counted);
    symbol->function = kp_vec_push(&functions->list,
                                   (struct kp_traced_function){.module = module, .symbol = symbol});
    return symbol->function;
}

static void add_untraced(struct kp_traced_functions *functions, const char *name,
                         const char *reason)
{
    kp_vec_push(&functions->untraced,
                (struct kp_untraced_function){
                    .symbol = kp_names_keep(&functions->symbols->names, name), .reason = reason});
}

void kp_traced_functions_refuse(struct kp_traced_functions *functions,
                                struct kp_traced_module *module, struct kp_live_symbol *symbol,
                                bool exits_marked)
{
    if (exits_marked && module->live->code && module->live->code->this_module &&
        has_alias(module->live, symbol, "cleanup_module"))
        module->exit_function = kp_traced_functions_add(functions, module, symbol);
    else
        add_untraced(functions, symbol->name, "notrace");
}

static bool is_probed(const struct kp_traced_module *module, const struct kp_live_symbol *symbol)
{
    for (size_t i = kp_live_module_aliases(module->live, symbol); i--;) {
        if (kp_names_find(&module->probed, symbol[i].name) != KP_NONE)
            return true;
    }
    return false;
}

void kp_traced_functions_add_loaded(struct kp_traced_functions *functions,
                                    struct kp_traced_module *module, bool by_probes,
                                    bool exits_marked)
{
    KP_EACH(symbol, &module->live->symbols) {
        if (!kp_traced_functions_want(functions, module, symbol))
            continue;
        if (symbol->notrace)
            kp_traced_functions_refuse(functions, module, symbol, exits_marked);
        else if (by_probes && !is_probed(module, symbol))
            add_untraced(functions, symbol->name, "shared name");
        else
            kp_traced_functions_add(functions, module, symbol);
    }
}

void kp_traced_functions_add_inlined(struct kp_traced_functions *functions,
                                     const struct kp_traced_module *module,
                                     const struct kp_strings *names)
{
    KP_AUTO_NAMES struct kp_names traced = {0};

    KP_EACH(function, &functions->list) {
        const char *name = function->symbol->name;
        KP_AUTO_FREE char *stem = kp_strndup(name, strcspn(name, "."));

        if (function->module == module)
            kp_names_add(&traced, stem);
    }
    KP_EACH(name, names)
        if (kp_function_choice_wants(functions->choice, *name))
            add_untraced(functions, *name,
                         kp_names_find(&traced, *name) == KP_NONE ? "inlined" : "partly inlined");
}

char *kp_traced_function_label(const struct kp_traced_function *function)
{
    const struct kp_live_module *live = function->module->live;
    const struct kp_live_symbol *symbol = function->symbol, *first = NULL;
    bool shared = false;

    KP_EACH(other, &live->symbols) {
        if (!first && other->function != KP_NONE)
            first = other;
        shared |= other->name == symbol->name && other != symbol && other->function != KP_NONE;
    }
    if (!shared || !first)
        return kp_strdup(symbol->name);
    return kp_format("%s[+%#" PRIx64 "]", symbol->name, symbol->address - first->address);
}

bool kp_traced_functions_match(const struct kp_traced_functions *functions, const char *pattern)
{
    KP_EACH(function, &functions->list)
        if (has_alias(function->module->live, function->symbol, pattern))
            return true;
    return false;
}

static struct kp_error *explain_untraced(const struct kp_untraced_function *function)
{
    if (kp_equal(function->reason, "shared name"))
        return kp_error_new("%s cannot be probed before its module is loaded, as several functions "
                            "have that name; load the module first",
                            function->symbol);
    return kp_error_new("%s cannot be traced, as it is %s; trace its caller, or rebuild with it "
                        "marked noinline and not notrace",
                        function->symbol, function->reason);
}

static bool is_named(const struct kp_live_symbol *symbol, const char *pattern)
{
    return kp_pattern_names(pattern, symbol->name) && !strstr(symbol->name, ".cold");
}

static bool module_has(const struct kp_live_module *live, const char *pattern)
{
    KP_EACH(symbol, &live->symbols)
        if (is_named(symbol, pattern))
            return true;
    return false;
}

static struct kp_error *explain_absence(const struct kp_traced_functions *functions,
                                        const kp_traced_modules *modules, const char *pattern)
{
    KP_AUTO_FREE char *names = kp_traced_modules_join(modules, " or ");
    KP_AUTO_FREE char *absent = kp_format("there is no function '%s' in %s", pattern, names);
    struct kp_suggestion suggestion = {.typed = pattern};

    KP_EACH(module, modules) {
        for (size_t i = 0; module->live && i < module->live->symbols.count; i++) {
            const struct kp_live_symbol *symbol = &module->live->symbols.at[i];

            if (!kp_traced_module_has(module, symbol))
                continue;
            if (is_named(symbol, pattern))
                return kp_error_new("--exclude leaves nothing of '%s' to trace", pattern);
            kp_suggestion_offer(&suggestion, symbol->name);
        }
    }
    KP_EACH(other, &functions->symbols->modules) {
        if (strpbrk(pattern, "*?[") || !module_has(*other, pattern))
            continue;
        if (!*(*other)->name)
            return kp_error_new("%s; that is the kernel's own, so add function:%s, after a comma",
                                absent, pattern);
        return kp_error_new("%s; it is in %s, so name that module too, after a comma", absent,
                            (*other)->name);
    }
    if (suggestion.best[0])
        return kp_error_new("%s; did you mean %s?", absent, suggestion.best);
    return kp_error_new("%s; /proc/kallsyms lists the ones that it has", absent);
}

struct kp_error *kp_traced_functions_explain(const struct kp_traced_functions *functions,
                                             const kp_traced_modules *modules, const char *pattern)
{
    KP_EACH(function, &functions->untraced)
        if (kp_pattern_names(pattern, function->symbol))
            return explain_untraced(function);
    return kp_error_with_code(explain_absence(functions, modules, pattern), ENOENT);
}

void kp_traced_functions_release(struct kp_traced_functions *functions)
{
    kp_vec_release(&functions->list);
    kp_vec_release(&functions->untraced);
}
