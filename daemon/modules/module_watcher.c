#include "daemon/modules/module_watcher.h"

#include "daemon/modules/bpf_watcher.h"
#include "daemon/modules/sysfs_watcher.h"

void module_watcher_open(struct sources *sources, const struct kp_recording_options *options)
{
    struct source *watcher = NULL;
    KP_AUTO(kp_error) no_bpf = NULL;

    no_bpf = options->no_bpf ? kp_error_new("--no-bpf") : bpf_watcher_create(sources, &watcher);
    if (no_bpf)
        watcher = sysfs_watcher_create(sources, &options->image_paths);
    kp_vec_insert(&sources->list, 0, watcher);
    if (!no_bpf)
        return;
    KP_AUTO_FREE char *limits = sysfs_watcher_limits(watcher);

    sources_add_note(sources, KP_RUN_NOTE(KP_NOTE_MODULES_WITHOUT_BPF, no_bpf->message, limits));
}
