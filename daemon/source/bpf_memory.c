#include "daemon/source/bpf_memory.h"

#include <bpf/bpf.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "daemon/source/bpf_programs.h"
#include "daemon/source/memory.skel.h"
#include "daemon/source/traced_ring.h"
#include "event/tracepoint.h"
#include "kernel/roles.h"
#include "record/allocations.h"

struct bpf_memory {
    struct source base;
    struct traced_ring ring;
    struct memory_bpf *bpf;
    uint64_t lost_allocations, lost_frees, skipped_allocations, skipped_frees;
};

static void take_record(void *recorder, const void *bytes)
{
    const struct traced_memory *record = bytes;

    if (record->origin.type == TRACED_FREE)
        kp_recorder_free(recorder, record->address);
    else
        kp_recorder_allocation(recorder,
                               &(struct kp_allocation_record){traced_origin_decode(&record->origin),
                                                              traced_stack_decode(&record->stack),
                                                              record->address, record->bytes});
}

static uint64_t read_records(struct source *base, uint64_t until)
{
    struct bpf_memory *source = (struct bpf_memory *)base;

    traced_ring_read(&source->ring, until);
    traced_count_losses(source->ring.sources, KP_LOST_ALLOCATIONS,
                        source->bpf->bss->lost_allocations, &source->lost_allocations);
    traced_count_losses(source->ring.sources, KP_LOST_FREES, source->bpf->bss->lost_frees,
                        &source->lost_frees);
    return KP_FOREVER;
}

/*
 * The kernel does not run a program in an interrupt that has stopped that same program. It counts
 * those times, though not whether they were a module's, so this is an upper bound.
 */
static void count_skipped_runs(struct source *base)
{
    struct bpf_memory *source = (struct bpf_memory *)base;
    struct bpf_program *program;
    uint64_t allocations = 0, frees = 0;

    bpf_object__for_each_program(program, source->bpf->obj)
    {
        const char *name = bpf_program__name(program);
        struct bpf_prog_info info = {0};
        uint32_t size = sizeof info;
        if (bpf_program__autoload(program) &&
            bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
            *(strstr(name, "free") || strstr(name, "release") ? &frees : &allocations) +=
                info.recursion_misses;
    }
    traced_count_losses(source->ring.sources, KP_LOST_ALLOCATIONS, allocations,
                        &source->skipped_allocations);
    traced_count_losses(source->ring.sources, KP_LOST_FREES, frees, &source->skipped_frees);
}

static void destroy(struct source *base)
{
    struct bpf_memory *source = (struct bpf_memory *)base;

    traced_ring_release(&source->ring);
    memory_bpf__destroy(source->bpf);
    free(source);
}

/*
 * An allocation is a module's if only these functions lie between the two: what the kernel
 * allocates for its own ends during a module's call is not the module's to free.
 */
static struct kp_error *list_allocators(const struct memory_bpf *bpf,
                                        const struct kp_symtab *kernel)
{
    int map = bpf_map__fd(bpf->maps.allocators);

    KP_EACH(symbol, &kernel->symbols) {
        kp_roles roles = kp_roles_of(kp_symtab_string(kernel, symbol->name));
        uint32_t kinds = roles & KP_ROLE_TRACER ? KP_ROLES_ALLOCATOR : roles & KP_ROLES_ALLOCATOR;
        uint64_t start = bpf->rodata->text_start + symbol->offset;
        uint64_t last = (start + symbol->size - 1) >> TRACED_ALLOCATOR_SHIFT;

        for (uint64_t step = start >> TRACED_ALLOCATOR_SHIFT; kinds && step <= last; step++)
            if (bpf_map_update_elem(map, &step, &kinds, BPF_ANY) != 0)
                return kp_error_os(errno, "cannot list the kernel's allocators for BPF");
    }
    return NULL;
}

/* Linux 6.1 did away with kmalloc_node, and with that settled the arguments of the others. */
static struct kp_error *check_tracepoints(void)
{
    KP_AUTO_TRACEPOINT struct kp_tracepoint old = {0};

    return kp_succeeded(kp_tracepoint_read("kmem:kmalloc_node", &old))
               ? kp_error_new("the kernel's kmem tracepoints are older than those of Linux 6.1")
               : NULL;
}

/* The skb programs find their callers on Linux 6.12 and not on 7.3. Those between are untried. */
static bool may_miss_skbs(void)
{
    struct utsname kernel;

    return uname(&kernel) == 0 && strverscmp(kernel.release, "6.13") >= 0;
}

static struct kp_error *start(struct bpf_memory *source, const struct kp_symtab *kernel)
{
    const struct sources *sources = source->ring.sources;
    struct kp_address_range text = kp_recorder_kernel_text(sources->recorder);
    struct memory_bpf *bpf = source->bpf = memory_bpf__open();

    if (!bpf || bpf_map__set_max_entries(bpf->maps.live, KP_MOST_LIVE_ALLOCATIONS) != 0)
        return kp_error_os(errno, "cannot open the BPF program");
    bpf->rodata->text_start = text.start;
    bpf->rodata->text_size = text.size;
    bpf->rodata->page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    KP_TRY(traced_ring_load(&source->ring, bpf->obj));
    KP_TRY(list_allocators(bpf, kernel));
    KP_TRY(traced_ring_attach(&source->ring, bpf->obj));
    if (source->ring.probes_refused)
        sources_note(sources, "this kernel does not let BPF probe its functions, so --memory "
                              "leaves out vmalloc and skbs, and what kfree_rcu() frees seems live");
    else if (may_miss_skbs())
        sources_note(sources, "on kernels after Linux 6.12, --memory may leave out skbs");
    return NULL;
}

struct kp_error *bpf_memory_add(struct sources *sources, const struct kp_symtab *kernel)
{
    KP_TRY(bpf_programs_prepare());
    KP_TRY(check_tracepoints());
    struct bpf_memory *source = KP_NEW(struct bpf_memory);

    *source =
        (struct bpf_memory){{.read = read_records, .sync = count_skipped_runs, .destroy = destroy},
                            {sources, take_record, sources->recorder}};
    struct kp_error *error = start(source, kernel);

    if (error)
        destroy(&source->base);
    else
        kp_vec_push(&sources->list, &source->base);
    return error;
}
