#include "trace/target/resolver.h"

#include "kernel/roles.h"

enum {
    FARTHEST_CALL_SITE = 64 /* from the start of a function */
};

KP_DEFINE_MAP_FUNCTIONS_BY(kp_address_cache, struct kp_resolved_address, address, is_return,
                           in_kernel_thread)

/*
 * No event says when init code is freed. Once the init function has returned, only the work that it
 * left to kernel threads can run there; anything else at that address is a later module's.
 */
static struct kp_named_address look_up(const struct kp_resolver *resolver,
                                       const struct kp_resolved_address *entry, uint64_t time)
{
    struct kp_named_address named = kp_live_symbols_look_up(
        resolver->functions->symbols, entry->address - entry->is_return, time);

    if (named.symbol && named.symbol->init && named.module->init_ended && !entry->in_kernel_thread)
        named.symbol = NULL;
    return named;
}

static bool is_return_hook(const struct kp_resolver *resolver, uint64_t address, uint64_t time)
{
    const struct kp_live_symbol *symbol =
        kp_live_symbols_look_up(resolver->functions->symbols, address, time).symbol;

    return symbol && (kp_roles_of(symbol->name) & KP_ROLE_RETURN_HOOK);
}

static void resolve_entry(struct kp_resolver *resolver, struct kp_resolved_address *entry,
                          uint64_t time)
{
    struct kp_named_address named = look_up(resolver, entry, time);

    if (!entry->is_return) {
        entry->named = named.symbol && entry->address - named.symbol->address < FARTHEST_CALL_SITE;
        if (entry->named)
            entry->function = named.symbol->function;
    } else if (is_return_hook(resolver, entry->address, time)) {
        entry->caller = KP_CALLER_RETURN_HOOK;
    } else if (named.symbol && named.sure) {
        KP_AUTO_FREE char *text = kp_format("%s %s", named.symbol->name,
                                            named.module->code ? named.module->name : "vmlinux");

        entry->caller = KP_FIRST_CALLER + kp_names_add(&resolver->callers, text);
        entry->function = named.symbol->function;
    }
}

/* Resolves the event's address, or its return address. */
static struct kp_resolved_address
resolve_address(struct kp_resolver *resolver, const struct kp_trace_event *event, bool is_return)
{
    size_t known = resolver->cache.count;
    struct kp_resolved_address *entry = kp_address_cache_get(
        &resolver->cache,
        &(struct kp_resolved_address){
            .address = is_return ? event->return_address : event->address,
            .is_return = is_return,
            .in_kernel_thread = kp_kernel_threads_have(resolver->kernel_threads, event->tid),
            .function = KP_NONE,
            .caller = KP_CALLER_UNKNOWN});

    if (resolver->cache.count > known)
        resolve_entry(resolver, entry, event->time);
    return *entry;
}

static void follow_load(struct kp_resolver *resolver, const struct kp_trace_event *event)
{
    struct kp_traced_module *module = kp_traced_modules_named(resolver->modules, event->name);
    struct kp_module *code = kp_new_modules_take(resolver->new_modules, event->name, event->tid);
    struct kp_live_module *live =
        code ? kp_live_symbols_load(resolver->functions->symbols, code, event->time) : NULL;

    KP_EACH(other, resolver->modules)
        if (other->loader == event->tid) /* that one had no init function */
            other->loader = 0;
    if (!module || ++module->loads > 1 || !module->awaited)
        return;
    module->loader = event->tid;
    if (!live)
        return;
    /* What comes from kallsyms has no sizes, and no init functions. */
    module->all_named = !code->symbols_left_out && live->symbols.count && live->symbols.at[0].size;
    kp_traced_module_attach(module, live);
    kp_traced_functions_add_loaded(resolver->functions, module, resolver->by_probes,
                                   resolver->exits_marked);
}

static void follow_init_end(const struct kp_resolver *resolver, const struct kp_trace_event *event)
{
    struct kp_live_symbols *symbols = resolver->functions->symbols;
    struct kp_named_address init = kp_live_symbols_look_up(symbols, event->address, event->time);

    KP_EACH(live, &symbols->modules)
        (*live)->init_ended |= *live == init.module;
    KP_EACH(module, resolver->modules) {
        if (module->loader && module->loader == event->tid) {
            bool named = init.symbol && init.symbol->address == event->address;

            module->init_symbol = named ? init.symbol->name : "init_module";
            module->init_result = (int32_t)event->value;
            module->loader = 0;
        }
    }
}

static uint32_t exit_function_of(const struct kp_resolver *resolver,
                                 const struct kp_trace_event *event)
{
    /* Others look modules up too. */
    if (event->type == KP_TRACE_EXIT_BEGIN &&
        (event->caller < KP_FIRST_CALLER ||
         !strstr(resolver->callers.list.at[event->caller - KP_FIRST_CALLER], "delete_module")))
        return KP_NONE;
    KP_EACH(module, resolver->modules)
        if (module->live && module->live->code && !module->live->freed &&
            module->live->code->this_module == event->address)
            return module->exit_function;
    return KP_NONE;
}

static void follow_module(struct kp_resolver *resolver, const struct kp_trace_event *event)
{
    if (event->type == KP_TRACE_MODULE_LOAD)
        follow_load(resolver, event);
    else if (event->type == KP_TRACE_MODULE_FREE)
        kp_live_symbols_unload(resolver->functions->symbols, event->name, event->time);
    else
        follow_init_end(resolver, event);
    kp_address_cache_release(&resolver->cache);
}

/* A parameter's setter runs before the load is announced, and so before the counting begins. */
static void resolve_function(struct kp_resolver *resolver, struct kp_trace_event *event)
{
    struct kp_resolved_address entry = resolve_address(resolver, event, false);
    bool after_load = false;

    event->function = entry.function;
    if (entry.named || event->type != KP_TRACE_CALL)
        return;
    KP_EACH(module, resolver->modules)
        after_load |= module->awaited && module->loads && !module->all_named;
    resolver->unnamed_calls += after_load;
}

void kp_resolver_resolve(struct kp_resolver *resolver, struct kp_trace_event *event)
{
    event->function = event->caller_function = KP_NONE;
    if (event->return_address) {
        struct kp_resolved_address entry = resolve_address(resolver, event, true);

        event->caller = entry.caller;
        event->caller_function = entry.function;
    }
    switch (event->type) {
    case KP_TRACE_CALL:
    case KP_TRACE_RETURN:
    case KP_TRACE_CALLER:
        resolve_function(resolver, event);
        break;
    case KP_TRACE_EXIT_BEGIN:
    case KP_TRACE_EXIT_END:
        event->function = exit_function_of(resolver, event);
        break;
    case KP_TRACE_MODULE_LOAD:
    case KP_TRACE_MODULE_FREE:
    case KP_TRACE_INIT_END:
        follow_module(resolver, event);
        break;
    default:
        break;
    }
}

struct kp_call_caller kp_resolver_name_caller(const struct kp_resolver *resolver, uint32_t caller,
                                              struct kp_names *names)
{
    if (caller < KP_FIRST_CALLER)
        return (struct kp_call_caller){.symbol = kp_names_keep(names, "(unknown)"),
                                       .image = kp_names_keep(names, "")};
    KP_AUTO_FREE char *text = kp_strdup(resolver->callers.list.at[caller - KP_FIRST_CALLER]);
    char *image = text;
    const char *symbol = strsep(&image, " ");

    return (struct kp_call_caller){.symbol = kp_names_keep(names, symbol),
                                   .image = kp_names_keep(names, image)};
}

void kp_resolver_release(struct kp_resolver *resolver)
{
    kp_names_release(&resolver->callers);
    kp_address_cache_release(&resolver->cache);
}
