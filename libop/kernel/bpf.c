#include "kernel/bpf.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "kernel/features.h"
#include "kernel/kernel_types.h"

/* The file in memory from which libbpf reads the kernel's types, as it loads an object. */
static int excerpt_file = -1;

int kp_bpf_find_tracepoint(const char *name)
{
    KP_AUTO_FREE char *type = kp_format("btf_trace_%s", name);

    return kp_kernel_types_find(type, BTF_KIND_TYPEDEF);
}

static bool is_in_section(const struct bpf_program *program, const char *start)
{
    return kp_starts_with(bpf_program__section_name(program), start);
}

bool kp_bpf_probes_function(const struct bpf_program *program)
{
    return is_in_section(program, "fentry/") || is_in_section(program, "fexit/");
}

/* The id of the function or tracepoint that its section names; negative if the kernel lacks it. */
static int find_target(const struct bpf_program *program)
{
    const char *name = kp_basename(bpf_program__section_name(program));

    if (kp_bpf_probes_function(program))
        return kp_kernel_types_find(name, BTF_KIND_FUNC);
    if (!is_in_section(program, "iter/"))
        return kp_bpf_find_tracepoint(name);
    KP_AUTO_FREE char *iterator = kp_format("bpf_iter_%s", name);

    return kp_kernel_types_find(iterator, BTF_KIND_FUNC);
}

/*
 * For a program that is aimed at the kernel, libbpf parses all of the kernel's BTF once more. So it
 * is told of another target until the last moment. That saves a third of the daemon's peak memory.
 */
static int put_off_aiming(struct bpf_program *program, long cookie __attribute__((unused)))
{
    return bpf_program__set_attach_target(program, INT_MAX, NULL);
}

static int aim(struct bpf_program *program, struct bpf_prog_load_opts *options,
               long cookie __attribute__((unused)))
{
    options->attach_prog_fd = 0;
    options->attach_btf_id = (uint32_t)find_target(program);
    return 0;
}

static int attach(const struct bpf_program *program, long cookie __attribute__((unused)),
                  struct bpf_link **link)
{
    if (is_in_section(program, "iter/"))
        *link = bpf_program__attach_iter(program, NULL);
    else
        *link = bpf_program__attach_trace(program);
    return *link ? 0 : -errno;
}

/* libbpf's own handlers of these sections would search for each target anew. */
static void register_handlers(void)
{
    static bool done;
    LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .prog_setup_fn = put_off_aiming,
                .prog_prepare_load_fn = aim, .prog_attach_fn = attach);

    if (done)
        return;
    libbpf_register_prog_handler("tp_btf/", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, &handler);
    libbpf_register_prog_handler("fentry/", BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, &handler);
    libbpf_register_prog_handler("fexit/", BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT, &handler);
    libbpf_register_prog_handler("iter/", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, &handler);
    done = true;
}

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
    if (!kp_kernel_types())
        return kp_error_os(errno, "cannot read the kernel's BTF");
    if (excerpt_file < 0 && (excerpt_file = memfd_create("types", MFD_CLOEXEC)) < 0)
        return kp_error_os(errno, "cannot make a file in memory");
    register_handlers();
    return NULL;
}

void kp_bpf_finish(void)
{
    kp_kernel_types_forget();
    kp_close(&excerpt_file);
}

const struct bpf_object_open_opts *kp_bpf_open_options(void)
{
    static char path[32];
    static const struct bpf_object_open_opts options = {.sz = sizeof options,
                                                        .btf_custom_path = path};

    snprintf(path, sizeof path, "/proc/self/fd/%d", excerpt_file);
    return &options;
}

static bool write_excerpt(const struct bpf_object *object)
{
    struct btf *excerpt = kp_kernel_types_excerpt(bpf_object__btf(object));
    uint32_t size = 0;
    const void *bytes = excerpt ? btf__raw_data(excerpt, &size) : NULL;
    bool written = bytes && ftruncate(excerpt_file, size) == 0 &&
                   pwrite(excerpt_file, bytes, size, 0) == (ssize_t)size;

    btf__free(excerpt);
    return written;
}

/* Tries a program that does nothing. */
static bool may_probe(int function)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                       {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY,
                .attach_btf_id = (uint32_t)function);
    KP_AUTO_FD int fd =
        bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL", nothing, KP_COUNT(nothing), &options);

    return fd >= 0;
}

static bool can_load(const struct bpf_program *program, bool *refused)
{
    if (is_in_section(program, "tp_btf/") || is_in_section(program, "raw_tp/"))
        return find_target(program) >= 0;
    if (!kp_bpf_probes_function(program))
        return true;
    int function = find_target(program);

    if (function < 0)
        return false;
    bool allowed = may_probe(function);

    if (refused && !allowed)
        *refused = true;
    return allowed;
}

struct kp_error *kp_bpf_load(struct bpf_object_skeleton *skeleton, bool *refused)
{
    struct bpf_program *program;

    bpf_object__for_each_program(program, *skeleton->obj)
    {
        if (bpf_program__autoload(program))
            bpf_program__set_autoload(program, can_load(program, refused));
    }
    if (!write_excerpt(*skeleton->obj))
        return kp_error_os(errno, "cannot hand the kernel's types to libbpf");
    /* Only loading the skeleton, and not just its object, maps the programs' variables. */
    if (bpf_object__load_skeleton(skeleton) != 0)
        return kp_error_os(errno, "the kernel refused the BPF program");
    return NULL;
}

uint64_t kp_bpf_times_skipped(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof info;

    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
    return info.recursion_misses;
}
