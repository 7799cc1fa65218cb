#include "modules/watcher.h"

#include "modules/bpf/bpf_watcher.h"
#include "modules/sysfs/sysfs_watcher.h"

struct kp_module_watcher *kp_module_watcher_create(const struct kp_watcher_setup *setup)
{
    struct kp_module_watcher *watcher = NULL;
    struct kp_error *no_bpf;

    if (setup->no_bpf)
        no_bpf = kp_error_new("--no-bpf");
    else
        no_bpf = kp_bpf_watcher_create(setup, &watcher);

    if (no_bpf) {
        watcher = kp_sysfs_watcher_create(setup);
        watcher->no_bpf = no_bpf;
    }
    return watcher;
}

void kp_module_watcher_destroy(struct kp_module_watcher *watcher)
{
    if (!watcher)
        return;
    kp_error_destroy(watcher->no_bpf);
    watcher->destroy(watcher);
}
