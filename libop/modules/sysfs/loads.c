#include "modules/sysfs/loads.h"

#include <assert.h>
#include <limits.h>

#include "base/file.h"
#include "modules/from_file.h"
#include "modules/from_sysfs.h"

enum {
    MOST_LOADER_FILES = 64,
    MOST_RECENT_PATHS = 64
};

struct kp_module_load *kp_module_loads_find(const struct kp_module_loads *loads, const char *name)
{
    KP_EACH(load, &loads->list)
        if (load->freed_at == KP_FOREVER && kp_equal(load->name, name))
            return load;
    return NULL;
}

/* The load that this thread is in the middle of, or NULL. */
static struct kp_module_load *find_by_loader(const struct kp_module_loads *loads, uint32_t tid)
{
    KP_EACH(load, &loads->list)
        if (load->loader == tid && load->init_done_at == KP_FOREVER)
            return load;
    return NULL;
}

static struct kp_module_load *find_by_handle(const struct kp_module_loads *loads, uint64_t handle)
{
    KP_EACH(load, &loads->list)
        if (load->handle == handle)
            return load;
    return NULL;
}

static struct kp_module_load *add_load(struct kp_module_loads *loads, uint32_t loader,
                                       uint64_t from)
{
    kp_vec_push(&loads->list, (struct kp_module_load){.handle = ++loads->handles,
                                                      .loader = loader,
                                                      .from = from,
                                                      .confirmed_at = from,
                                                      .init_done_at = KP_FOREVER,
                                                      .freed_at = KP_FOREVER});
    return kp_vec_last(&loads->list);
}

void kp_module_loads_init_done(const struct kp_module_loads *loads, struct kp_module_load *load,
                               uint64_t time)
{
    load->init_done_at = KP_MIN(load->init_done_at, time);
    KP_TELL(loads->setup, .type = KP_MODULE_INIT_DONE, .handle = load->handle,
            .time = load->init_done_at);
}

void kp_module_loads_freed(const struct kp_module_loads *loads, struct kp_module_load *load,
                           uint64_t time)
{
    kp_module_loads_init_done(loads, load, time);
    load->freed_at = time;
    KP_TELL(loads->setup, .type = KP_MODULE_UNLOADED, .handle = load->handle, .time = time);
}

/* It never got a name, so there is nothing to say of it. */
static void abandon(const struct kp_module_loads *loads, struct kp_module_load *load)
{
    load->state = KP_MODULE_SETTLED;
    kp_module_loads_freed(loads, load, load->from);
}

/* The kernel keeps no path for a module, but with luck its loader still has the file open. */
static void note_open_files(const struct kp_host *host, struct kp_module_load *load)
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

static struct kp_module_load *begin_load(struct kp_module_loads *loads,
                                         const struct kp_load_event *event)
{
    struct kp_module_load *earlier = find_by_loader(loads, event->tid);

    if (earlier && earlier->state == KP_MODULE_PLACED && event->step == KP_LOAD_ANNOUNCED)
        return earlier;
    if (earlier && earlier->state == KP_MODULE_PLACED)
        abandon(loads, earlier);
    else if (earlier) /* it had no init function */
        kp_module_loads_init_done(loads, earlier, earlier->announced_at);
    struct kp_module_load *load = add_load(loads, event->tid, event->time);

    load->layout = event->layout;
    note_open_files(loads->setup->host, load);
    return load;
}

static void announce(struct kp_module_loads *loads, const struct kp_load_event *event)
{
    struct kp_module_load *load = kp_module_loads_find(loads, event->name);

    if (load)
        kp_module_loads_freed(loads, load, load->confirmed_at);
    load = begin_load(loads, event);
    load->state = KP_MODULE_ANNOUNCED;
    load->announced_at = load->confirmed_at = event->time;
    memcpy(load->name, event->name, sizeof load->name);
}

void kp_module_loads_take_event(void *context, const struct kp_load_event *event)
{
    struct kp_module_loads *loads = context;
    struct kp_module_load *load;

    if (event->step == KP_LOAD_PLACED)
        begin_load(loads, event);
    else if (event->step == KP_LOAD_ANNOUNCED)
        announce(loads, event);
    else if (event->step == KP_LOAD_INIT_DONE && (load = find_by_loader(loads, event->tid)))
        kp_module_loads_init_done(loads, load, event->time);
    else if (event->step == KP_LOAD_FREED && (load = kp_module_loads_find(loads, event->name)))
        kp_module_loads_freed(loads, load, event->time);
}

void kp_module_loads_events_lost(struct kp_module_loads *loads)
{
    KP_EACH(load, &loads->list) {
        if (load->state == KP_MODULE_PLACED)
            abandon(loads, load);
        else if (!load->sysfs_handle && load->freed_at == KP_FOREVER)
            kp_module_loads_freed(loads, load, load->confirmed_at);
        else
            kp_module_loads_init_done(loads, load, load->confirmed_at);
    }
}

void kp_module_loads_add_live(struct kp_module_loads *loads, const char *name, bool is_new)
{
    const struct kp_host *host = loads->setup->host;
    uint64_t sysfs_handle = kp_sysfs_module_handle(host, name);

    if (!sysfs_handle)
        return;
    struct kp_module_load *load = add_load(loads, 0, kp_host_now(host));

    kp_copy_string(load->name, sizeof load->name, name);
    load->state = loads->setup->new_loads_only ? KP_MODULE_SETTLED : KP_MODULE_WITHOUT_FILE;
    load->sysfs_handle = sysfs_handle;
    load->announced_at = is_new ? load->from : 0;
    load->init_done_at = 0;
    load->live = true;
}

/* Takes over the description, which may come after the module has gone. */
static void settle(const struct kp_module_loads *loads, struct kp_module_load *load,
                   struct kp_module *module)
{
    assert(load->state != KP_MODULE_SETTLED);
    load->state = KP_MODULE_SETTLED;
    module->handle = load->handle;
    module->from = load->from;
    module->until[KP_MODULE_INIT] = load->init_done_at;
    module->loaded_at = load->announced_at;
    module->loader = module->loader_tgid = load->loader;
    kp_tell_loaded(loads->setup, module);
    if (load->freed_at != KP_FOREVER)
        KP_TELL(loads->setup, .type = KP_MODULE_UNLOADED, .handle = load->handle,
                .time = load->freed_at);
}

static void give_up(const struct kp_module_loads *loads, struct kp_module_load *load)
{
    load->state = KP_MODULE_SETTLED;
    if (load->announced_at)
        KP_TELL(loads->setup, .type = KP_MODULE_LOAD_MISSED, .text = load->name);
}

static void remember_path(struct kp_module_loads *loads, const char *path)
{
    kp_strings_add_new(&loads->recent_paths, path);
    if (loads->recent_paths.count > MOST_RECENT_PATHS) {
        free(loads->recent_paths.at[0]);
        kp_vec_erase(&loads->recent_paths, 0, 1);
    }
}

static void take_file_module(void *context, struct kp_file_module *result)
{
    struct kp_module_loads *loads = context;
    struct kp_module_load *load = find_by_handle(loads, result->handle);

    assert(load && load->state == KP_MODULE_READING_FILE);
    load->state = KP_MODULE_WITHOUT_FILE;
    if (!result->module)
        return;
    if (*result->module->image.path) {
        remember_path(loads, result->module->image.path);
        kp_strings_add(&result->module->paths, result->module->image.path);
    }
    settle(loads, load, KP_TAKE(result->module));
}

static void copy_strings(struct kp_strings *to, const struct kp_strings *from)
{
    KP_EACH(string, from)
        kp_strings_add(to, *string);
}

static void read_file(struct kp_module_loads *loads, struct kp_module_load *load)
{
    const struct kp_search *search = loads->setup->search;
    struct kp_file_module wanted = {.handle = load->handle,
                                    .sysfs_handle = load->sysfs_handle,
                                    .loader = load->loader,
                                    .call_sites = loads->setup->call_sites,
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
    /* A search of its own lists the directories afresh, and so finds a file that was just built. */
    copy_strings(&wanted.search.files, &search->files);
    copy_strings(&wanted.search.directories, &search->directories);
    copy_strings(&wanted.search.releases, &search->releases);
    wanted.search.here = search->here;
    wanted.search.last_resort = search->last_resort;
    load->state = KP_MODULE_READING_FILE;
    kp_file_module_describe(loads->setup->host, &wanted, take_file_module, loads);
}

static void take_sysfs_modules(void *context, kp_sysfs_module_list *modules)
{
    struct kp_module_loads *loads = context;
    struct kp_sysfs_module *found = modules->at;

    /* They are in the order of the list, in which none that is being read is moved past another. */
    KP_EACH(load, &loads->list) {
        if (load->state != KP_MODULE_READING_SYSFS)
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

static void read_sysfs(struct kp_module_loads *loads)
{
    kp_sysfs_module_list modules = {0};

    assert(!loads->reading_sysfs);

    KP_EACH(load, &loads->list) {
        if (load->state != KP_MODULE_WITHOUT_FILE || !load->live)
            continue;
        struct kp_sysfs_module *wanted = kp_vec_add(&modules);
        *wanted = (struct kp_sysfs_module){.handle = load->sysfs_handle, .with_init = load->loader};
        memcpy(wanted->name, load->name, sizeof wanted->name);
        load->state = KP_MODULE_READING_SYSFS;
    }
    loads->reading_sysfs = modules.count;
    if (modules.count)
        kp_sysfs_modules_describe(loads->setup->host, &modules, take_sysfs_modules, loads);
}

static void advance(struct kp_module_loads *loads, struct kp_module_load *load, uint64_t now)
{
    bool freed = load->freed_at != KP_FOREVER;

    if (load->state == KP_MODULE_PLACED && load->from + KP_LONGEST_LOAD < now)
        abandon(loads, load);
    else if (load->state == KP_MODULE_ANNOUNCED && (freed || load->sysfs_handle))
        read_file(loads, load);
    else if (load->state == KP_MODULE_WITHOUT_FILE && freed)
        give_up(loads, load);
}

void kp_module_loads_advance(struct kp_module_loads *loads, uint64_t now)
{
    uint64_t oldest = KP_FOREVER;
    size_t kept = 0;

    KP_EACH(load, &loads->list) {
        advance(loads, load, now);
        if (load->state != KP_MODULE_SETTLED && load->from + KP_LONGEST_LOAD >= now)
            oldest = KP_MIN(oldest, load->from);
        if (load->state != KP_MODULE_SETTLED || load->freed_at == KP_FOREVER)
            loads->list.at[kept++] = *load;
        else
            kp_strings_release(&load->paths);
    }
    loads->list.count = kept;
    if (!loads->reading_sysfs)
        read_sysfs(loads);
    KP_TELL(loads->setup, .type = KP_MODULE_LOADING, .time = oldest);
}

void kp_module_loads_release(struct kp_module_loads *loads)
{
    KP_EACH(load, &loads->list)
        kp_strings_release(&load->paths);
    kp_vec_release(&loads->list);
    kp_strings_release(&loads->recent_paths);
}
