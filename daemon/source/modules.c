#include "daemon/source/modules.h"

#include "board/shelf.h"
#include "daemon/source/module_file.h"
#include "modules/from_sysfs.h"
#include "modules/watcher.h"
#include "record/stalls.h"

struct module_source {
    struct source base;
    const struct sources *sources;
    struct kp_search search;
    struct kp_watcher_setup setup;
    struct kp_module_watcher *watcher;

    /* The modules whose symbols the BPF ring had no room for, which kallsyms is asked for. */
    kp_sysfs_module_list unnamed;
    unsigned unnamed_since; /* kp_recorder_batches() at the first of those */
    bool naming;            /* kallsyms is being read for earlier ones */
    unsigned naming_since;
};

/* In a module that may be stripped, symbols without sizes could cover the missing functions. */
static void offer_symbols(struct kp_recorder *recorder, struct kp_module *module, unsigned since)
{
    if (module->stripping != KP_UNSTRIPPED)
        kp_symtab_release(&module->symbols);
    kp_pending_image_offer_symbols(kp_recorder_pending_image(recorder, &module->image, since),
                                   &module->symbols);
}

static void ask_kallsyms(struct module_source *source, const char *name)
{
    struct kp_sysfs_module module = {.handle = kp_sysfs_module_handle(source->setup.host, name)};

    kp_copy_string(module.name, sizeof module.name, name);
    if (!source->unnamed.count)
        source->unnamed_since = kp_recorder_batches(source->sources->recorder);
    if (module.handle)
        kp_vec_push(&source->unnamed, module);
}

static void take_names(void *context, kp_sysfs_module_list *modules)
{
    struct module_source *source = context;

    KP_EACH(found, modules)
        if (found->module)
            offer_symbols(source->sources->recorder, found->module, source->naming_since);
    source->naming = false;
}

static void add_module(struct module_source *source, struct kp_module_event *event)
{
    struct kp_recorder *recorder = source->sources->recorder;
    struct kp_module *module = event->module;

    /* A scan can find a module whose load has just been told. */
    if (!module->loaded_at && kp_recorder_find_module(recorder, module->handle))
        return;
    if (module->symbols_left_out)
        ask_kallsyms(source, module->image.name);
    if (module->paths.count)
        module_file_keep(source->sources, &module->image, module->loader_tgid, &module->paths);
    offer_symbols(recorder, module, kp_recorder_batches(recorder));
    event->module = NULL;
    kp_recorder_module_loaded(recorder, module, module->loaded_at);
}

static void take_request(const struct sources *sources, enum kp_journal_type type,
                         const struct kp_module_event *event)
{
    if (!kp_recorder_state(sources->recorder).now)
        return;
    kp_recorder_schedule(sources->recorder, type, event->time, event->text);
    /* A driver's pause leaves the events running, so that its resume can be exact. */
    if (type == KP_JOURNAL_RESUME)
        sources_enable(sources, true);
}

static void take_event(void *context, struct kp_module_event *event)
{
    struct module_source *source = context;
    struct kp_recorder *recorder = source->sources->recorder;

    switch (event->type) {
    case KP_MODULE_LOADING:
        kp_recorder_modules_loading(recorder, event->time);
        break;
    case KP_MODULE_LOADED:
        add_module(source, event);
        break;
    case KP_MODULE_INIT_DONE:
        kp_recorder_module_init_done(recorder, event->handle, event->time);
        break;
    case KP_MODULE_UNLOADED:
        kp_recorder_module_unloaded(recorder, event->handle, event->time);
        break;
    case KP_MODULE_EVENTS_LOST:
        kp_recorder_count(recorder, KP_LOST_MODULE_EVENTS, event->count);
        kp_recorder_modules_lost(recorder, event->time);
        break;
    case KP_MODULE_LOAD_MISSED:
        kp_recorder_note(recorder, KP_RUN_NOTE(KP_NOTE_MISSED_LOAD, event->text));
        break;
    case KP_MODULE_TRACE_GAP:
        kp_recorder_note(recorder, KP_PLAIN_NOTE(KP_NOTE_LOAD_TRACE_GAP));
        break;
    case KP_MODULE_SETTERS_UNKNOWN:
        kp_recorder_note(recorder, KP_PLAIN_NOTE(KP_NOTE_NO_MODULE_FINALIZE));
        break;
    case KP_MODULE_MARK:
        take_request(source->sources, KP_JOURNAL_MARK, event);
        break;
    case KP_MODULE_PAUSE:
        take_request(source->sources, KP_JOURNAL_PAUSE, event);
        break;
    case KP_MODULE_RESUME:
        take_request(source->sources, KP_JOURNAL_RESUME, event);
        break;
    case KP_MODULE_SNAPSHOT:
        kp_stalls_snapshot(kp_recorder_aggregate(recorder, KP_STACK_STALLS), event->time,
                           event->text);
        break;
    case KP_MODULE_REQUESTS_LOST:
        kp_recorder_note(recorder, KP_PLAIN_NOTE(KP_NOTE_DRIVER_REQUESTS_LOST));
        break;
    }
}

static struct kp_error *wake_on(void *context, int fd, uint32_t epoll_flags)
{
    const struct module_source *source = context;

    return poller_watch(source->sources->poller, fd, epoll_flags, NULL);
}

static uint64_t read_modules(struct source *base, uint64_t until)
{
    struct module_source *source = (struct module_source *)base;
    uint64_t due = KP_FOREVER;

    if (source->watcher)
        due = source->watcher->read(source->watcher, until);
    if (source->unnamed.count && !source->naming) {
        source->naming = true;
        source->naming_since = source->unnamed_since;
        kp_sysfs_modules_describe(source->setup.host, &source->unnamed, take_names, source);
    }
    return due;
}

static void describe(const struct source *base, struct source_status *status)
{
    const struct module_source *source = (const struct module_source *)base;

    status->module_watcher = source->watcher->no_bpf ? "sysfs" : "bpf";
}

static void destroy(struct source *base)
{
    struct module_source *source = (struct module_source *)base;

    kp_module_watcher_destroy(source->watcher);
    kp_search_release(&source->search);
    kp_vec_release(&source->unnamed);
    free(source);
}

const struct kp_watcher_setup *module_source_add(struct sources *sources)
{
    struct module_source *source = KP_NEW(struct module_source);

    *source = (struct module_source){
        .base = {.read = read_modules, .describe = describe, .destroy = destroy},
        .sources = sources,
        .setup = {.host = sources->host,
                  .listen = take_event,
                  .wake_on = wake_on,
                  .context = source,
                  .search = &source->search}};
    kp_vec_insert(&sources->list, 0, &source->base);
    return &source->setup;
}

/* The caller frees it. */
static char *describe_limits(const struct kp_module_watcher *watcher)
{
    if (watcher->no_trace)
        return kp_format("samples in init code and in short-lived modules are unknown, and a .ko "
                         "loaded from a build directory is not kept, as loads cannot be traced "
                         "either (%s)",
                         watcher->no_trace);
    if (watcher->no_layouts)
        return kp_format("short-lived modules may be unknown, as %s", watcher->no_layouts);
    return kp_strdup("init code and short-lived modules have names only if their .ko is found");
}

void module_watcher_open(struct sources *sources, const struct kp_recording_options *options)
{
    struct module_source *source = module_source_add(sources)->context;
    const char *release = kp_recorder_run(sources->recorder)->release;

    source->setup.no_bpf = options->no_bpf;
    source->search.last_resort = kp_shelf_last_resort(sources->desktop);
    KP_EACH(directory, &options->image_paths)
        kp_strings_add(&source->search.directories, *directory);
    if (release)
        kp_strings_add(&source->search.releases, release);
    source->watcher = kp_module_watcher_create(&source->setup);
    if (!source->watcher->no_bpf)
        return;
    KP_AUTO_FREE char *limits = describe_limits(source->watcher);

    sources_add_note(sources, KP_RUN_NOTE(KP_NOTE_MODULES_WITHOUT_BPF,
                                          source->watcher->no_bpf->message, limits));
}
