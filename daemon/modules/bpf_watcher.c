#include "daemon/modules/bpf_watcher.h"

#include <bpf/bpf.h>

#include "base/numbers.h"
#include "daemon/modules/module_events.h"
#include "daemon/modules/watch.skel.h"
#include "daemon/source/bpf_programs.h"
#include "image/proc_text.h"

struct bpf_watcher {
    struct source base;
    const struct sources *sources;
    struct watch_bpf *bpf;
    struct ring_buffer *ring;
    struct module_events events;
    struct watch_losses lost; /* as of `checked_at` */
    uint64_t checked_at;
};

static int take_event(void *events, void *bytes, size_t size)
{
    module_events_take(events, bytes, size);
    return 0;
}

/* Runs the program `scan` on each struct module, whose address sysfs tells. */
static void scan_modules(struct bpf_watcher *watcher)
{
    const struct kp_host *host = watcher->sources->host;
    KP_AUTO_FREE char *list = kp_host_text(host, "/proc/modules");
    struct kp_listed_module listed;

    for (char *rest = list, *line; rest && (line = kp_next_line(&rest));) {
        KP_AUTO_FREE char *text =
            kp_parse_listed_module(line, &listed)
                ? kp_host_text(host, "/sys/module/%s/sections/.gnu.linkonce.this_module",
                               listed.name)
                : NULL;
        uint64_t address;
        LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof address);
        if (text && kp_parse_number(text, &address) && address &&
            bpf_prog_test_run_opts(bpf_program__fd(watcher->bpf->progs.scan), &run) == 0)
            ring_buffer__consume(watcher->ring);
    }
}

/*
 * The kernel passes over a program that is already running on the CPU, as one is that has been
 * preempted there: see __bpf_trace_run(). Linux 5.10 does not, and leaves the count at 0.
 */
static uint64_t times_passed_over(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof info;

    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
    return info.recursion_misses;
}

/* After a loss, no module is trusted beyond the last check, and all are described afresh. */
static void check_for_losses(struct bpf_watcher *watcher, uint64_t now)
{
    struct kp_recorder *recorder = watcher->sources->recorder;
    struct watch_losses lost = watcher->bpf->bss->lost;

    lost.events += times_passed_over(watcher->bpf->progs.on_load) +
                   times_passed_over(watcher->bpf->progs.on_free);
    if (lost.requests && !watcher->lost.requests)
        kp_recorder_note(recorder, KP_PLAIN_NOTE(KP_NOTE_DRIVER_REQUESTS_LOST));
    if (lost.events != watcher->lost.events) {
        kp_recorder_count(recorder, KP_LOST_MODULE_EVENTS, lost.events - watcher->lost.events);
        module_events_lost(&watcher->events, watcher->checked_at);
        scan_modules(watcher);
    }
    watcher->lost = lost;
    watcher->checked_at = now;
}

static uint64_t read_events(struct source *base, uint64_t until)
{
    struct bpf_watcher *watcher = (struct bpf_watcher *)base;

    ring_buffer__consume(watcher->ring);
    check_for_losses(watcher, until);
    module_events_caught_up(&watcher->events, until);
    return KP_FOREVER;
}

static void describe(const struct source *base __attribute__((unused)),
                     struct source_status *status)
{
    status->module_watcher = "bpf";
}

static void destroy(struct source *base)
{
    struct bpf_watcher *watcher = (struct bpf_watcher *)base;

    module_events_release(&watcher->events);
    ring_buffer__free(watcher->ring);
    watch_bpf__destroy(watcher->bpf);
    free(watcher);
}

static struct kp_error *start(struct bpf_watcher *watcher)
{
    KP_TRY(bpf_programs_prepare());
    struct watch_bpf *bpf = watcher->bpf = watch_bpf__open_and_load();

    if (!bpf)
        return kp_error_os(errno, "the kernel refused the BPF program");
    watcher->ring =
        ring_buffer__new(bpf_map__fd(bpf->maps.events), take_event, &watcher->events, NULL);
    /* Ends are watched before beginnings, so that no module can outstay its addresses. */
    if (!watcher->ring || !BPF_ATTACH(bpf, on_free) || !BPF_ATTACH(bpf, on_put) ||
        !BPF_ATTACH(bpf, on_load))
        return kp_error_os(errno, "cannot attach to the module tracepoints");
    if (!BPF_ATTACH(bpf, on_placed))
        kp_recorder_note(watcher->sources->recorder, KP_PLAIN_NOTE(KP_NOTE_NO_MODULE_FINALIZE));
    return poller_watch(watcher->sources->poller, ring_buffer__epoll_fd(watcher->ring), 0, NULL);
}

struct kp_error *bpf_watcher_create(const struct sources *sources, struct source **result)
{
    struct bpf_watcher *watcher = KP_NEW(struct bpf_watcher);

    *watcher = (struct bpf_watcher){
        .base = {.read = read_events, .describe = describe, .destroy = destroy},
        .sources = sources,
        .events.sources = sources};
    struct kp_error *error = start(watcher);

    if (error) {
        destroy(&watcher->base);
        return error;
    }
    scan_modules(watcher);
    *result = &watcher->base;
    return NULL;
}
