#include "kernel/bpf.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>

#include "base/text.h"
#include "kernel/features.h"

struct kp_error *kp_bpf_prepare(void)
{
    if (!getenv("KPROF_DEBUG_BPF"))
        libbpf_set_print(NULL);
    /* LOCKDOWN_BPF_READ_KERNEL takes helpers away, of which the verifier says only EINVAL. */
    if (kp_kernel_has(KP_FEATURE_LOCKDOWN_CONFIDENTIALITY))
        return kp_error_new("kernel lockdown is set to confidentiality; boot with "
                            "lockdown=integrity");
    if (!kp_kernel_has(KP_FEATURE_BTF))
        return kp_error_new("the kernel has no BTF");
    return NULL;
}

uint64_t kp_bpf_times_skipped(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof info;

    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
    return info.recursion_misses;
}

int kp_bpf_find_tracepoint(const struct btf *kernel, const char *name)
{
    KP_AUTO_FREE char *type = kp_format("btf_trace_%s", name);

    return btf__find_by_name_kind(kernel, type, BTF_KIND_TYPEDEF);
}
