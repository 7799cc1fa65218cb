#include "daemon/source/bpf_memory.h"

#include <bpf/bpf.h>

#include <unistd.h>

/* The skeletons need its types. */
#include "daemon/source/traced_source.h"

#include "daemon/source/memory.skel.h"
#include "kernel/features.h"
#include "kernel/roles.h"
#include "record/allocations.h"

static void take_record(struct kp_aggregate *aggregate, const void *bytes)
{
    const struct traced_memory *record = bytes;

    if (record->origin.type == TRACED_FREE)
        kp_allocations_free(aggregate, record->address);
    else
        kp_allocations_add(aggregate, &(struct kp_allocation_record){
                                          .origin = traced_origin_decode(&record->origin),
                                          .chain = traced_stack_decode(&record->stack),
                                          .address = record->address,
                                          .bytes = record->bytes});
}

/* Each program is named after the tracepoint or the function that it is attached to. */
static enum traced_loss loss_of(const char *program)
{
    if (strstr(program, "free") || strstr(program, "release"))
        return TRACED_LOST_FREES;
    return TRACED_LOST_RECORDS;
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
        uint64_t start = bpf->rodata->setup.text_start + symbol->offset;
        uint64_t last = (start + symbol->size - 1) >> TRACED_ALLOCATOR_SHIFT;

        for (uint64_t step = start >> TRACED_ALLOCATOR_SHIFT; kinds && step <= last; step++)
            if (bpf_map_update_elem(map, &step, &kinds, BPF_ANY) != 0)
                return kp_error_os(errno, "cannot list the kernel's allocators for BPF");
    }
    return NULL;
}

struct kp_error *bpf_memory_add(const struct source_request *request)
{
    static const struct traced_records records = {
        .kind = KP_STACK_ALLOCATIONS,
        .take = take_record,
        .lost_details = {[TRACED_LOST_RECORDS] = KP_ALLOCATED, [TRACED_LOST_FREES] = KP_FREED},
        .loss_of = loss_of};

    if (!kp_kernel_has(KP_FEATURE_MERGED_KMEM_EVENTS))
        return kp_error_new("the kernel's kmem tracepoints are older than those of Linux 6.1");
    struct memory_bpf *bpf = memory_bpf__open();

    if (!bpf)
        return traced_open_error();
    KP_AUTO(traced_source) source = traced_source_create(request, &records, TRACED_SKELETON(bpf));

    bpf_map__set_max_entries(bpf->maps.live, KP_MOST_LIVE_ALLOCATIONS);
    KP_TRY(traced_source_load(source));
    KP_TRY(list_allocators(bpf, request->kernel));
    KP_TRY(traced_source_attach(source));
    if (source->probes_refused)
        sources_add_note(request->sources, KP_PLAIN_NOTE(KP_NOTE_SOME_ALLOCATORS_MISSING));

    sources_add(request->sources, &KP_TAKE(source)->base);
    return NULL;
}
