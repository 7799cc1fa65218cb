#include "daemon/source/perf_tracepoint.h"

#include <unistd.h>

#include "image/proc_text.h"

enum {
    LONGEST_HELPER = 4096
};

struct scan {
    const char *name;
    struct perf_tracepoint *tracepoint;
    KP_VEC(uint64_t) starts; /* of all functions */
};

/* include/linux/tracepoint.h defines these. The last two are there only if they were not inlined.
 */
static bool is_helper(const char *symbol, const char *name)
{
    static const char *const prefixes[] = {"__traceiter_", "trace_", "__do_trace_"};

    for (size_t i = 0; i < KP_COUNT(prefixes); i++) {
        const char *rest = kp_starts_with(symbol, prefixes[i]) ? symbol + strlen(prefixes[i]) : "";

        if (kp_starts_with(rest, name) && strchr(".", rest[strlen(name)]))
            return true;
    }
    return false;
}

static bool add_symbol(void *context, const struct kp_ksym *symbol)
{
    struct scan *scan = context;
    struct perf_tracepoint *tracepoint = scan->tracepoint;

    if (!symbol->code || !symbol->address)
        return true;
    kp_vec_push(&scan->starts, symbol->address);
    if (tracepoint->count < KP_COUNT(tracepoint->helpers) && is_helper(symbol->name, scan->name))
        tracepoint->helpers[tracepoint->count++].start = symbol->address;
    return true;
}

void perf_tracepoint_locate(struct perf_tracepoint *tracepoint, const char *name)
{
    struct scan scan = {.name = strchr(name, ':') + 1, .tracepoint = tracepoint};

    /* Only root is sure to get raw records: perf_trace_event_perm(). */
    if (geteuid() == 0)
        kp_error_destroy(kp_tracepoint_read(name, &tracepoint->format));
    kp_error_destroy(kp_kallsyms_read("/proc/kallsyms", add_symbol, &scan));
    for (size_t i = 0; i < tracepoint->count; i++) {
        __auto_type helper = &tracepoint->helpers[i];

        helper->end = helper->start + LONGEST_HELPER;
        KP_EACH(start, &scan.starts)
            if (*start > helper->start)
                helper->end = KP_MIN(helper->end, *start);
    }
    kp_vec_release(&scan.starts);
}

static bool is_in_helper(const struct perf_tracepoint *tracepoint, uint64_t address)
{
    for (size_t i = 0; i < tracepoint->count; i++)
        if (address >= tracepoint->helpers[i].start && address < tracepoint->helpers[i].end)
            return true;
    return false;
}

void perf_tracepoint_trim(const struct perf_tracepoint *tracepoint, struct kp_sample_record *record)
{
    struct kp_call_chain *chain = &record->chain;

    if (tracepoint->format.name)
        record->format = &tracepoint->format;
    if (!tracepoint->count || !chain->kernel_depth)
        return;
    /* Older kernels store the address, and then unwind to it again: perf_callchain_kernel(). */
    while (chain->kernel_depth > 1 && (chain->kernel[0] == chain->kernel[1] ||
                                       is_in_helper(tracepoint, chain->kernel[0] - 1))) {
        chain->kernel++;
        chain->kernel_depth--;
    }
    record->ip = chain->kernel[0] - 1;
}
