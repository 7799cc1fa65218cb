#include "daemon/modules/module_loads.h"

#include <assert.h>
#include <limits.h>

#include "base/file.h"
#include "daemon/modules/file_module.h"
#include "daemon/modules/module_file.h"
#include "daemon/modules/sysfs_modules.h"

/*
 * A load that load_module() rejects fires no tracepoint, so samples are held for one that stays
 * silent only this long.
 */
#define LONGEST_LOAD (10 * KP_SECOND)
enum {
    MOST_LOADER_FILES = 64,
    MOST_RECENT_PATHS = 64
};

struct module_load *module_loads_find(const struct module_loads *loads, const char *name)
{
    KP_EACH(load, &loads->list)
        if (load->freed_at == KP_FOREVER && kp_equal(load->name, name))
            return load;
    return NULL;
}

/* The load that this thread is in the middle of, or NULL. */
static struct module_load *find_by_loader(const struct module_loads *loads, uint32_t tid)
{
    KP_EACH(load, &loads->list)
        if (load->loader == tid && load->init_done_at == KP_FOREVER)
            return load;
    return NULL;
}

static struct module_load *find_by_handle(const struct module_loads *loads, uint64_t handle)
{
    KP_EACH(load, &loads->list)
        if (load->handle == handle)
            return load;
    return NULL;
}

static struct module_load *add_load(struct module_loads *loads, uint32_t loader, uint64_t from)
{
    kp_vec_push(&loads->list, (struct module_load){.handle = ++loads->handles,
                                                   .loader = loader,
                                                   .from = from,
                                                   .confirmed_at = from,
                                                   .init_done_at = KP_FOREVER,
                                                   .freed_at = KP_FOREVER});
    return kp_vec_last(&loads->list);
}

void module_loads_init_done(const struct module_loads *loads, struct module_load *load,
                            uint64_t time)
{
    load->init_done_at = KP_MIN(load->init_done_at, time);
    kp_recorder_module_init_done(loads->sources->recorder, load->handle, load->init_done_at);
}

void module_loads_freed(const struct module_loads *loads, struct module_load *load, uint64_t time)
{
    module_loads_init_done(loads, load, time);
    load->freed_at = time;
    kp_recorder_module_unloaded(loads->sources->recorder, load->handle, time);
}

/* It never got a name, so there is nothing to say of it. */
static void abandon(const struct module_loads *loads, struct module_load *load)
{
    load->state = MODULE_SETTLED;
    module_loads_freed(loads, load, load->from);
}

/* The kernel keeps no path for a module, but with luck its loader still has the file open. */
static void note_open_files(const struct kp_host *host, struct module_load *load)
{
    char target[PATH_MAX];

    for (int fd = 0; fd < MOST_LOADER_FILES && !load->paths.count; fd++) {
        KP_AUTO_FREE char *link = kp_host_path(host, "/proc/%u/fd/%d", load->loader, fd);
        ssize_t length = readlink(link, target, sizeof target - 1);
        target[KP_MAX(length, 0)] = '\0';
        if (*target == '/' && strstr(kp_basename(target), ".ko"))
            kp_strings_add(&load->paths, target);
    }
}

static struct module_load *begin_load(struct module_loads *loads, const struct load_event *event)
{
    struct module_load *earlier = find_by_loader(loads, event->tid);

    if (earlier && earlier->state == MODULE_PLACED && event->step == LOAD_ANNOUNCED)
        return earlier;
    if (earlier && earlier->state == MODULE_PLACED)
        abandon(loads, earlier);
    else if (earlier) /* it had no init function */
        module_loads_init_done(loads, earlier, earlier->announced_at);
    struct module_load *load = add_load(loads, event->tid, event->time);

    load->layout = event->layout;
    note_open_files(loads->sources->host, load);
    return load;
}

static void announce(struct module_loads *loads, const struct load_event *event)
{
    struct module_load *load = module_loads_find(loads, event->name);

    if (load)
        module_loads_freed(loads, load, load->confirmed_at);
    load = begin_load(loads, event);
    load->state = MODULE_ANNOUNCED;
    load->announced_at = load->confirmed_at = event->time;
    memcpy(load->name, event->name, sizeof load->name);
}

void module_loads_take_event(void *context, const struct load_event *event)
{
    struct module_loads *loads = context;
    struct module_load *load;

    if (event->step == LOAD_PLACED)
        begin_load(loads, event);
    else if (event->step == LOAD_ANNOUNCED)
        announce(loads, event);
    else if (event->step == LOAD_INIT_DONE && (load = find_by_loader(loads, event->tid)))
        module_loads_init_done(loads, load, event->time);
    else if (event->step == LOAD_FREED && (load = module_loads_find(loads, event->name)))
        module_loads_freed(loads, load, event->time);
}

void module_loads_events_lost(struct module_loads *loads)
{
    KP_EACH(load, &loads->list) {
        if (load->state == MODULE_PLACED)
            abandon(loads, load);
        else if (!load->sysfs_handle && load->freed_at == KP_FOREVER)
            module_loads_freed(loads, load, load->confirmed_at);
        else
            module_loads_init_done(loads, load, load->confirmed_at);
    }
}

void module_loads_add_live(struct module_loads *loads, const char *name, bool is_new)
{
    const struct kp_host *host = loads->sources->host;
    uint64_t sysfs_handle = sysfs_module_handle(host, name);

    if (!sysfs_handle)
        return;
    struct module_load *load = add_load(loads, 0, kp_host_now(host));

    kp_copy_string(load->name, sizeof load->name, name);
    load->state = MODULE_WITHOUT_FILE;
    load->sysfs_handle = sysfs_handle;
    load->announced_at = is_new ? load->from : 0;
    load->init_done_at = 0;
    load->live = true;
}

/* Takes over the description, which may come after the module has gone. */
static void settle(const struct module_loads *loads, struct module_load *load,
                   struct kp_module *module)
{
    struct kp_recorder *recorder = loads->sources->recorder;

    assert(load->state != MODULE_SETTLED);
    load->state = MODULE_SETTLED;
    module->handle = load->handle;
    module->from = load->from;
    module->until[KP_MODULE_INIT] = load->init_done_at;
    kp_recorder_module_loaded(recorder, module, load->announced_at);
    if (load->freed_at != KP_FOREVER)
        kp_recorder_module_unloaded(recorder, load->handle, load->freed_at);
}

static void give_up(const struct module_loads *loads, struct module_load *load)
{
    load->state = MODULE_SETTLED;
    if (load->announced_at)
        kp_recorder_note(loads->sources->recorder, KP_RUN_NOTE(KP_NOTE_MISSED_LOAD, load->name));
}

static void remember_path(struct module_loads *loads, const char *path)
{
    kp_strings_add_new(&loads->recent_paths, path);
    if (loads->recent_paths.count > MOST_RECENT_PATHS) {
        free(loads->recent_paths.at[0]);
        kp_vec_erase(&loads->recent_paths, 0, 1);
    }
}

static void take_file_module(void *context, struct file_module *result)
{
    struct module_loads *loads = context;
    struct module_load *load = find_by_handle(loads, result->handle);
    KP_AUTO_STRINGS struct kp_strings paths = {0};

    assert(load && load->state == MODULE_READING_FILE);
    load->state = MODULE_WITHOUT_FILE;
    if (!result->module)
        return;
    if (*result->module->image.path) {
        remember_path(loads, result->module->image.path);
        kp_strings_add(&paths, result->module->image.path);
        module_file_keep(loads->sources, &result->module->image, load->loader, &paths);
    }
    settle(loads, load, KP_TAKE(result->module));
}

static void read_file(struct module_loads *loads, struct module_load *load)
{
    const char *release = kp_recorder_run(loads->sources->recorder)->release;
    struct file_module wanted = {.handle = load->handle,
                                 .sysfs_handle = load->sysfs_handle,
                                 .loader = load->loader,
                                 .layout = load->layout,
                                 .paths = load->paths};

    load->paths = (struct kp_strings){0};
    memcpy(wanted.name, load->name, sizeof wanted.name);
    /* A driver is loaded again from the same place, so a loader that was missed is no loss. */
    KP_EACH(path, &loads->recent_paths) {
        KP_AUTO_FREE char *name = kp_module_name(*path);
        if (kp_equal(name, load->name))
            kp_strings_add_new(&wanted.paths, *path);
    }
    KP_EACH(directory, loads->image_path)
        kp_strings_add(&wanted.search.directories, *directory);
    if (release)
        kp_strings_add(&wanted.search.releases, release);
    load->state = MODULE_READING_FILE;
    file_module_describe(loads->sources, &wanted, take_file_module, loads);
}

static void take_sysfs_modules(void *context, sysfs_module_list *modules)
{
    struct module_loads *loads = context;
    struct sysfs_module *found = modules->at;

    /* They are in the order of the list, in which none that is being read is moved past another. */
    KP_EACH(load, &loads->list) {
        if (load->state != MODULE_READING_SYSFS)
            continue;
        assert(found->handle == load->sysfs_handle);
        if (found->module) {
            load->confirmed_at = KP_MAX(load->confirmed_at, found->confirmed_at);
            settle(loads, load, KP_TAKE(found->module));
        } else {
            give_up(loads, load);
        }
        found++;
    }
    loads->reading_sysfs = false;
}

static void read_sysfs(struct module_loads *loads)
{
    sysfs_module_list modules = {0};

    assert(!loads->reading_sysfs);

    KP_EACH(load, &loads->list) {
        if (load->state != MODULE_WITHOUT_FILE || !load->live)
            continue;
        struct sysfs_module *wanted = kp_vec_add(&modules);
        *wanted = (struct sysfs_module){.handle = load->sysfs_handle, .with_init = load->loader};
        memcpy(wanted->name, load->name, sizeof wanted->name);
        load->state = MODULE_READING_SYSFS;
    }
    loads->reading_sysfs = modules.count;
    if (modules.count)
        sysfs_modules_describe(loads->sources, &modules, take_sysfs_modules, loads);
}

static void advance(struct module_loads *loads, struct module_load *load, uint64_t now)
{
    bool freed = load->freed_at != KP_FOREVER;

    if (load->state == MODULE_PLACED && load->from + LONGEST_LOAD < now)
        abandon(loads, load);
    else if (load->state == MODULE_ANNOUNCED && (freed || load->sysfs_handle))
        read_file(loads, load);
    else if (load->state == MODULE_WITHOUT_FILE && freed)
        give_up(loads, load);
}

void module_loads_advance(struct module_loads *loads, uint64_t now)
{
    uint64_t oldest = KP_FOREVER;
    size_t kept = 0;

    KP_EACH(load, &loads->list) {
        advance(loads, load, now);
        if (load->state != MODULE_SETTLED && load->from + LONGEST_LOAD >= now)
            oldest = KP_MIN(oldest, load->from);
        if (load->state != MODULE_SETTLED || load->freed_at == KP_FOREVER)
            loads->list.at[kept++] = *load;
        else
            kp_strings_release(&load->paths);
    }
    loads->list.count = kept;
    if (!loads->reading_sysfs)
        read_sysfs(loads);
    kp_recorder_modules_loading(loads->sources->recorder, oldest);
}

void module_loads_release(struct module_loads *loads)
{
    KP_EACH(load, &loads->list)
        kp_strings_release(&load->paths);
    kp_vec_release(&loads->list);
    kp_strings_release(&loads->recent_paths);
}
