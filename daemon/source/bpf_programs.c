#include "daemon/source/bpf_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dirent.h>

#include "base/file.h"

typedef KP_VEC(uint32_t) id_list;

/* A skeleton keeps its programs open, so the process's descriptors tell which are its own. */
static void list_own_programs(id_list *ids)
{
    DIR *fds = opendir("/proc/self/fd");

    for (struct dirent *entry; fds && (entry = readdir(fds));) {
        struct bpf_prog_info info = {0};
        uint32_t size = sizeof info;
        char kind[32] = "";

        if (readlinkat(dirfd(fds), entry->d_name, kind, sizeof kind - 1) > 0 &&
            kp_equal(kind, "anon_inode:bpf-prog") &&
            bpf_obj_get_info_by_fd((int)strtol(entry->d_name, NULL, 10), &info, &size) == 0)
            kp_vec_push(ids, info.id);
    }
    if (fds)
        closedir(fds);
}

static void scan_program(const struct sources *sources, int fd, bool own)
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

    if (own)
        kp_replace_string(&name, kp_format(KP_OWN_PROGRAM "%s", info.name));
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
    KP_AUTO_VEC id_list own_ids = {0};

    list_own_programs(&own_ids);
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        KP_AUTO_FD int fd = bpf_prog_get_fd_by_id(id);
        bool own = false;

        KP_EACH(own_id, &own_ids)
            own |= *own_id == id;
        scan_program(sources, fd, own);
    }
}
