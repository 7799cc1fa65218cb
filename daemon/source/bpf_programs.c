#include "daemon/source/bpf_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/file.h"

static void scan_program(const struct sources *sources, int fd)
{
    uint64_t starts[256] = {0};
    uint32_t sizes[256] = {0};
    struct bpf_prog_info info = {.nr_jited_ksyms = KP_COUNT(starts),
                                 .jited_ksyms = (uintptr_t)starts,
                                 .nr_jited_func_lens = KP_COUNT(sizes),
                                 .jited_func_lens = (uintptr_t)sizes};
    uint32_t size = sizeof info;

    if (bpf_obj_get_info_by_fd(fd, &info, &size) != 0)
        return;
    /* As bpf_prog_ksym_set_name() makes it. */
    struct kp_build_id tag = kp_build_id_from(info.tag, sizeof info.tag);
    KP_AUTO_FREE char *name =
        kp_format("bpf_prog_%s%s%s", kp_build_id_text(&tag).text, *info.name ? "_" : "", info.name);

    for (size_t i = 0; i < KP_COUNT(starts) && starts[i]; i++)
        kp_recorder_generated(sources->recorder,
                              &(struct kp_generated_record){.time = kp_host_now(sources->host),
                                                            .start = starts[i],
                                                            .size = sizes[i],
                                                            .bpf = true,
                                                            .removed = false,
                                                            .name = name});
}

void bpf_programs_scan(const struct sources *sources)
{
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        KP_AUTO_FD int fd = bpf_prog_get_fd_by_id(id);
        scan_program(sources, fd);
    }
}
