#include "modules/bpf/bpf_watcher.h"

#include <bpf/bpf.h>

#include "image/proc_text.h"
#include "modules/bpf/assembler.h"
#include "modules/from_sysfs.h"

/* It needs the types of watch.h. */
#include "libop/modules/bpf/watch.skel.h"

struct bpf_watcher {
    struct kp_module_watcher base;
    const struct kp_watcher_setup *setup;
    struct watch_bpf *bpf;
    struct ring_buffer *ring;
    struct kp_module_assembler assembler;
    struct watch_losses lost; /* as of `checked_at` */
    uint64_t checked_at;
};

static int take_event(void *assembler, void *bytes, size_t size)
{
    kp_module_assembler_take(assembler, bytes, size);
    return 0;
}

/* Runs the program for loads on each struct module, whose address sysfs tells. */
static void scan_modules(struct bpf_watcher *watcher)
{
    if (watcher->setup->new_loads_only)
        return;
    const struct kp_host *host = watcher->setup->host;
    KP_AUTO_FREE char *list = kp_host_text(host, "/proc/modules");
    struct kp_listed_module listed;

    for (char *rest = list, *line; rest && (line = kp_next_line(&rest));) {
        if (!kp_parse_listed_module(line, &listed))
            continue;
        uint64_t address = kp_sysfs_section_address(host, listed.name, KP_THIS_MODULE_SECTION);
        uint64_t argument = address | WATCH_SCANNED;
        LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof argument);

        if (address &&
            bpf_prog_test_run_opts(bpf_program__fd(watcher->bpf->progs.on_load), &run) == 0)
            ring_buffer__consume(watcher->ring);
    }
}

/* After a loss, no module is trusted beyond the last check, and all are described afresh. */
static void check_for_losses(struct bpf_watcher *watcher, uint64_t now)
{
    struct watch_losses lost = watcher->bpf->bss->lost;

    lost.events += kp_bpf_times_skipped(watcher->bpf->progs.on_load) +
                   kp_bpf_times_skipped(watcher->bpf->progs.on_free);
    if (lost.requests > watcher->lost.requests)
        KP_TELL(watcher->setup, .type = KP_MODULE_REQUESTS_LOST);
    if (lost.events > watcher->lost.events) {
        KP_TELL(watcher->setup, .type = KP_MODULE_EVENTS_LOST, .time = watcher->checked_at,
                .count = lost.events - watcher->lost.events);
        kp_module_assembler_drop_loads(&watcher->assembler);
        scan_modules(watcher);
    }
    watcher->lost = lost;
    watcher->checked_at = now;
}

static uint64_t read_events(struct kp_module_watcher *base, uint64_t until)
{
    struct bpf_watcher *watcher = (struct bpf_watcher *)base;

    ring_buffer__consume(watcher->ring);
    check_for_losses(watcher, until);
    kp_module_assembler_caught_up(&watcher->assembler, until);
    return KP_FOREVER;
}

static void destroy(struct kp_module_watcher *base)
{
    struct bpf_watcher *watcher = (struct bpf_watcher *)base;

    kp_module_assembler_release(&watcher->assembler);
    ring_buffer__free(watcher->ring);
    watch_bpf__destroy(watcher->bpf);
    free(watcher);
}

static struct kp_error *load_program(struct bpf_watcher *watcher)
{
    const struct kp_watcher_setup *setup = watcher->setup;

    KP_TRY(kp_bpf_prepare());
    if (!(watcher->bpf = watch_bpf__open_opts(kp_bpf_open_options())))
        return kp_error_os(errno, "cannot open the BPF program");
    watcher->bpf->bss->wants_call_sites = setup->call_sites;
    if (setup->ring_size)
        bpf_map__set_max_entries(watcher->bpf->maps.events, setup->ring_size);
    return kp_bpf_load(watcher->bpf->skeleton, NULL);
}

static struct kp_error *start(struct bpf_watcher *watcher)
{
    KP_TRY(load_program(watcher));
    const struct kp_watcher_setup *setup = watcher->setup;
    struct watch_bpf *bpf = watcher->bpf;

    watcher->ring =
        ring_buffer__new(bpf_map__fd(bpf->maps.events), take_event, &watcher->assembler, NULL);
    /* Ends are watched before beginnings, so that no module can outstay its addresses. */
    if (!watcher->ring || !BPF_ATTACH(bpf, on_free) || !BPF_ATTACH(bpf, on_put) ||
        !BPF_ATTACH(bpf, on_load))
        return kp_error_os(errno, "cannot attach to the module tracepoints");
    if (!BPF_ATTACH(bpf, on_placed))
        KP_TELL(setup, .type = KP_MODULE_SETTERS_UNKNOWN);
    if (setup->wake_on)
        KP_TRY(setup->wake_on(setup->context, ring_buffer__epoll_fd(watcher->ring), 0));
    return NULL;
}

struct kp_error *kp_bpf_watcher_create(const struct kp_watcher_setup *setup,
                                       struct kp_module_watcher **result)
{
    struct bpf_watcher *watcher = KP_NEW(struct bpf_watcher);

    *watcher = (struct bpf_watcher){.base = {.read = read_events, .destroy = destroy},
                                    .setup = setup,
                                    .assembler.setup = setup};
    struct kp_error *error = start(watcher);

    if (error) {
        destroy(&watcher->base);
        return error;
    }
    scan_modules(watcher);
    *result = &watcher->base;
    return NULL;
}
