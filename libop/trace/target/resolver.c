#include "trace/target/resolver.h"

#include <assert.h>

#include "kernel/roles.h"

enum {
    FARTHEST_CALL_SITE = 64 /* from the start of a function */
};

struct kp_resolved_address {
    uint64_t address;
    bool is_return, named;
    uint32_t function, caller;
};

static void forget_addresses(struct kp_resolver *resolver)
{
    resolver->cache.count = 0;
    kp_index_release(&resolver->cache_index);
}

/*
 * No event says when init code is freed. Once the init function has returned, only the work that it
 * left to kernel threads can run there; anything else at that address is a later module's.
 */
static struct kp_live_place look_up(const struct kp_resolver *resolver, uint64_t address,
                                    uint32_t tid)
{
    struct kp_live_place place = kp_live_symbols_look_up(resolver->functions->symbols, address);

    if (place.symbol && place.symbol->init && place.module->init_ended &&
        !kp_kernel_threads_have(resolver->kernel_threads, tid))
        place.symbol = NULL;
    return place;
}

static bool is_return_hook(const struct kp_resolver *resolver, uint64_t address)
{
    const struct kp_live_symbol *symbol =
        kp_live_symbols_look_up(resolver->functions->symbols, address).symbol;

    return symbol && (kp_roles_of(symbol->name) & KP_ROLE_RETURN_HOOK);
}

static void resolve_return(struct kp_resolver *resolver, struct kp_resolved_address *entry,
                           uint32_t tid)
{
    struct kp_live_place place = look_up(resolver, entry->address - 1, tid);

    if (is_return_hook(resolver, entry->address)) {
        entry->caller = KP_CALLER_RETURN_HOOK;
    } else if (place.symbol && place.sure) {
        KP_AUTO_FREE char *text = kp_format("%s %s", place.symbol->name,
                                            *place.module->name ? place.module->name : "vmlinux");

        entry->caller = KP_FIRST_CALLER + kp_names_add(&resolver->callers, text);
        entry->function = place.symbol->function;
    }
}

static struct kp_resolved_address resolve_address(struct kp_resolver *resolver, uint64_t address,
                                                  bool is_return, uint32_t tid)
{
    struct kp_resolved_address entry = {address, is_return, false, KP_NONE, KP_CALLER_UNKNOWN};
    uint64_t hash = kp_hash_mix(1, address);

    KP_INDEX_EACH(i, &resolver->cache_index, hash)
        if (resolver->cache.at[i].address == address &&
            resolver->cache.at[i].is_return == is_return)
            return resolver->cache.at[i];
    const struct kp_live_symbol *symbol = is_return ? NULL : look_up(resolver, address, tid).symbol;

    if (is_return)
        resolve_return(resolver, &entry, tid);
    else if ((entry.named = symbol && address - symbol->address < FARTHEST_CALL_SITE))
        entry.function = symbol->function;
    kp_index_add(&resolver->cache_index, hash, kp_vec_push(&resolver->cache, entry));
    return entry;
}

static void add_functions(struct kp_resolver *resolver, struct kp_traced_module *module,
                          struct kp_live_module *live)
{
    assert(module->awaited && !module->live);
    module->live = live;
    kp_traced_functions_add_loaded(resolver->functions, module, resolver->by_probes,
                                   resolver->exits_marked);
}

/* Once the module has gone there is no build id to check, and the file that was named must do. */
static struct kp_elf *open_file(const struct kp_resolver *resolver,
                                const struct kp_traced_module *module)
{
    struct kp_elf *file = NULL;

    if (module->image.id.size)
        return resolver->open_module(resolver->context, &module->image, module->file);
    if (module->file)
        kp_error_destroy(kp_elf_open(module->file, &file));
    return file;
}

static void name_from_file(struct kp_resolver *resolver, struct kp_traced_module *module,
                           const struct kp_elf *file, uint64_t init_address)
{
    add_functions(resolver, module,
                  kp_module_file_place(file, module->image.name, &module->layout, init_address,
                                       resolver->functions->symbols));
}

/*
 * The layout is read first, as the module may go while its file is searched for. One with an init
 * function is named when that begins, since its address shows whether the layout is this load's.
 */
static void follow_unwatched_load(struct kp_resolver *resolver, struct kp_traced_module *module)
{
    KP_AUTO_FREE char *directory = kp_format("%s/%s", resolver->sysfs, module->image.name);

    kp_module_layout_read(&module->layout, directory);
    module->image.id = module->layout.id;
    KP_AUTO(kp_elf) file = module->layout.id.size ? open_file(resolver, module) : NULL;

    if (file && !kp_module_file_has_init(file))
        name_from_file(resolver, module, file, 0);
}

static void follow_load(struct kp_resolver *resolver, const struct kp_trace_event *event)
{
    struct kp_traced_module *module = kp_traced_modules_named(resolver->modules, event->name);
    struct kp_live_module *live =
        resolver->watcher
            ? kp_load_watcher_take(resolver->watcher, event->name, resolver->functions->symbols)
            : NULL;

    KP_EACH(other, resolver->modules)
        if (other->loader == event->tid) /* that one had no init function */
            other->loader = 0;
    if (!module || ++module->loads > 1 || !module->awaited)
        return;
    module->loader = event->tid;
    module->named_by_kernel = live;
    if (!live) {
        follow_unwatched_load(resolver, module);
        return;
    }
    module->image.id = kp_loaded_module_id(event->name);
    add_functions(resolver, module, live);
}

static void name_at_init(struct kp_resolver *resolver, struct kp_traced_module *module,
                         uint64_t init_address)
{
    KP_AUTO(kp_elf) file = open_file(resolver, module);

    if (file && module->layout.id.size &&
        !kp_module_layout_fits(&module->layout, file, init_address)) {
        kp_module_layout_release(&module->layout);
        module->image.id = module->layout.id;
        kp_elf_destroy(file);
        file = open_file(resolver, module);
    }
    if (file)
        name_from_file(resolver, module, file, init_address);
}

static void follow_init_begin(struct kp_resolver *resolver, const struct kp_trace_event *event)
{
    KP_EACH(module, resolver->modules)
        if (module->loader == event->tid && !module->live)
            name_at_init(resolver, module, event->address);
}

static void follow_free(const struct kp_resolver *resolver, const struct kp_trace_event *event)
{
    struct kp_live_module *live = kp_live_symbols_module(resolver->functions->symbols, event->name);

    if (live && *live->name)
        live->freed = true;
}

static void follow_init_end(const struct kp_resolver *resolver, const struct kp_trace_event *event)
{
    struct kp_live_place place =
        kp_live_symbols_look_up(resolver->functions->symbols, event->address);

    KP_EACH(live, &resolver->functions->symbols->modules)
        (*live)->init_ended |= *live == place.module;
    KP_EACH(module, resolver->modules) {
        if (module->loader && module->loader == event->tid) {
            bool named = place.symbol && place.symbol->address == event->address;

            module->init_symbol = named ? place.symbol->name : "init_module";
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
        if (module->live && !module->live->freed && module->live->this_module == event->address)
            return module->exit_function;
    return KP_NONE;
}

static void follow_module(struct kp_resolver *resolver, const struct kp_trace_event *event)
{
    if (event->type == KP_TRACE_MODULE_LOAD)
        follow_load(resolver, event);
    else if (event->type == KP_TRACE_MODULE_FREE)
        follow_free(resolver, event);
    else if (event->type == KP_TRACE_INIT_BEGIN)
        follow_init_begin(resolver, event);
    else
        follow_init_end(resolver, event);
    forget_addresses(resolver);
}

/* A parameter's setter runs before the load is announced, and so before the counting begins. */
static void resolve_function(struct kp_resolver *resolver, struct kp_trace_event *event)
{
    struct kp_resolved_address entry = resolve_address(resolver, event->address, false, event->tid);
    bool after_load = false;

    event->function = entry.function;
    if (entry.named || event->type != KP_TRACE_CALL)
        return;
    KP_EACH(module, resolver->modules)
        after_load |= module->awaited && module->loads && !module->named_by_kernel;
    resolver->unnamed_calls += after_load;
}

void kp_resolver_resolve(struct kp_resolver *resolver, struct kp_trace_event *event)
{
    event->function = event->caller_function = KP_NONE;
    if (event->return_address) {
        struct kp_resolved_address entry =
            resolve_address(resolver, event->return_address, true, event->tid);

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
    case KP_TRACE_INIT_BEGIN:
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
    KP_AUTO_FREE char *text =
        kp_strdup(caller < KP_FIRST_CALLER ? "(unknown) "
                                           : resolver->callers.list.at[caller - KP_FIRST_CALLER]);
    char *image = text;
    const char *symbol = strsep(&image, " ");

    return (struct kp_call_caller){kp_names_keep(names, symbol), kp_names_keep(names, image)};
}

void kp_resolver_release(struct kp_resolver *resolver)
{
    kp_load_watcher_destroy(KP_TAKE(resolver->watcher));
    kp_names_release(&resolver->callers);
    kp_vec_release(&resolver->cache);
    kp_index_release(&resolver->cache_index);
}
