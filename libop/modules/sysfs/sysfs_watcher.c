#include "modules/sysfs/sysfs_watcher.h"

#include "image/proc_text.h"
#include "modules/from_sysfs.h"
#include "modules/sysfs/loads.h"

/*
 * A look costs a stat() for each module. While loads are traced, it is only a check on the trace.
 */
#define RECHECK KP_SECOND

struct sysfs_watcher {
    struct kp_module_watcher base;
    struct kp_load_trace *trace; /* or NULL */
    struct kp_error *why_no_trace;
    struct kp_module_loads loads;
    uint64_t looked_at_all; /* when; 0 before the first look */
};

static bool read_trace(struct sysfs_watcher *watcher)
{
    const struct kp_watcher_setup *setup = watcher->loads.setup;

    if (kp_load_trace_read(watcher->trace, kp_host_now(setup->host), kp_module_loads_take_event,
                           &watcher->loads))
        return true;
    kp_module_loads_events_lost(&watcher->loads);
    KP_TELL(setup, .type = KP_MODULE_TRACE_GAP);
    return false;
}

/*
 * sysfs was looked at after `looked_at` and before the trace was read. free_module() traces an
 * unload before it removes anything, so a load that is not known to be freed is the one that was
 * sighted.
 */
static void compare_with_sighting(const struct kp_module_loads *loads, struct kp_module_load *load,
                                  uint64_t looked_at)
{
    if (!load->sought || load->freed_at != KP_FOREVER)
        return;
    if (!load->sysfs_handle)
        load->sysfs_handle = load->sighted;
    if (load->sighted && load->sighted == load->sysfs_handle)
        load->confirmed_at = KP_MAX(load->confirmed_at, looked_at);
    else
        kp_module_loads_freed(loads, load, load->confirmed_at);
}

/* `list` is /proc/modules, from before the sightings. */
static void find_live_modules(struct sysfs_watcher *watcher, char *list)
{
    struct kp_listed_module listed;

    for (char *line; list && (line = kp_next_line(&list));) {
        if (!kp_parse_listed_module(line, &listed) || !listed.live || !listed.address)
            continue;
        struct kp_module_load *load = kp_module_loads_find(&watcher->loads, listed.name);
        if (!load) {
            kp_module_loads_add_live(&watcher->loads, listed.name,
                                     watcher->looked_at_all && !watcher->trace);
        } else if (load->sysfs_handle && !load->live) {
            load->live = true;
            if (load->init_done_at == KP_FOREVER) /* it has no init function */
                kp_module_loads_init_done(&watcher->loads, load, load->announced_at);
        }
    }
}

static bool is_under_way(const struct kp_module_load *load)
{
    return load->state != KP_MODULE_SETTLED || load->init_done_at == KP_FOREVER;
}

/* Looks at all modules, or at the loads that are under way. False if the trace had a gap. */
static bool look(struct sysfs_watcher *watcher, bool at_all, uint64_t now)
{
    struct kp_module_loads *loads = &watcher->loads;
    const struct kp_host *host = loads->setup->host;
    bool needs_list = at_all;

    KP_EACH(load, &loads->list)
        needs_list |= is_under_way(load);
    KP_AUTO_FREE char *list = needs_list ? kp_host_text(host, "/proc/modules") : NULL;

    KP_EACH(load, &loads->list) {
        load->sought = *load->name && (at_all || is_under_way(load));
        load->sighted = load->sought ? kp_sysfs_module_handle(host, load->name) : 0;
    }
    bool intact = !watcher->trace || read_trace(watcher);

    KP_EACH(load, &loads->list)
        compare_with_sighting(loads, load, now);
    find_live_modules(watcher, list);
    if (at_all)
        watcher->looked_at_all = now;
    return intact;
}

static uint64_t read_modules(struct kp_module_watcher *base, uint64_t now)
{
    struct sysfs_watcher *watcher = (struct sysfs_watcher *)base;
    bool at_all =
        !watcher->trace || !watcher->looked_at_all || now >= watcher->looked_at_all + RECHECK;

    if (!look(watcher, at_all, now))
        look(watcher, true, now);
    kp_module_loads_advance(&watcher->loads, now);
    KP_EACH(load, &watcher->loads.list)
        if (load->state == KP_MODULE_ANNOUNCED)
            return now;
    return KP_FOREVER;
}

static void destroy(struct kp_module_watcher *base)
{
    struct sysfs_watcher *watcher = (struct sysfs_watcher *)base;

    kp_load_trace_destroy(watcher->trace);
    kp_error_destroy(watcher->why_no_trace);
    kp_module_loads_release(&watcher->loads);
    free(watcher);
}

struct kp_module_watcher *kp_sysfs_watcher_create(const struct kp_watcher_setup *setup)
{
    struct sysfs_watcher *watcher = KP_NEW(struct sysfs_watcher);

    *watcher = (struct sysfs_watcher){.base = {.read = read_modules, .destroy = destroy},
                                      .loads.setup = setup};
    if (*setup->host->root)
        watcher->why_no_trace = kp_error_new("it is another machine");
    else
        watcher->why_no_trace = kp_load_trace_create(setup, &watcher->trace);
    if (watcher->trace)
        watcher->base.no_layouts = kp_load_trace_why_no_layouts(watcher->trace);
    else
        watcher->base.no_layouts = watcher->base.no_trace = watcher->why_no_trace->message;
    read_modules(&watcher->base, kp_host_now(setup->host));
    return &watcher->base;
}
