/*
 * Watches modules with watch.bpf.c, which sees each before its init code runs and however short
 * its life is. Its events have a ring of their own, so that no burst of samples can drop them.
 */
#ifndef KP_MODULES_BPF_BPF_WATCHER_H
#define KP_MODULES_BPF_BPF_WATCHER_H

#include "kernel/bpf.h"
#include "modules/listener.h"

#ifdef HAVE_BPF
/* An error says why BPF cannot be used, and leaves nothing attached. */
KP_RESULT kp_bpf_watcher_create(const struct kp_watcher_setup *setup,
                                struct kp_module_watcher **result);
#else
/* Always an error, which says that this build has no BPF. */
#define kp_bpf_watcher_create(setup, result) kp_bpf_prepare()
#endif

#endif
