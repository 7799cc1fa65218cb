#include "daemon/source/bpf_requests.h"

#include <bpf/bpf.h>

#include "base/text.h"
#include "daemon/source/spans.skel.h"
#include "kernel/bpf.h"

struct layout_reading {
    struct kp_work work;
    struct bpf_requests *requests; /* NULL once those have been released */
    struct request_layouts layouts;
};

/* How many arguments a tracepoint has, or 0 if the kernel lacks it. */
static unsigned count_arguments(const struct btf *kernel, const char *tracepoint)
{
    KP_AUTO_FREE char *name = kp_format("btf_trace_%s", tracepoint);
    int id = btf__find_by_name_kind(kernel, name, BTF_KIND_TYPEDEF);

    if (id < 0)
        return 0;
    const struct btf_type *pointer =
        btf__type_by_id(kernel, btf__type_by_id(kernel, (uint32_t)id)->type);

    return btf_vlen(btf__type_by_id(kernel, pointer->type)) - 1U;
}

/* One program that the kernel refuses would fail them all. */
static bool can_load(const struct bpf_program *program, const struct btf *kernel)
{
    const char *section = bpf_program__section_name(program);

    /* Before Linux 5.11 and 5.10.137 its first argument is the queue. */
    if (kp_equal(section, "tp_btf/block_rq_issue"))
        return count_arguments(kernel, "block_rq_issue") == 1;
    if (kp_starts_with(section, "tp_btf/") || kp_starts_with(section, "raw_tp/"))
        return count_arguments(kernel, strchr(section, '/') + 1) > 0;
    return true;
}

void bpf_requests_choose(struct bpf_requests *requests, struct spans_bpf *bpf,
                         const struct sources *sources)
{
    bool wanted = bpf->rodata->setup.recorded >> SPAN_BLOCK & 1;
    struct btf *kernel = wanted ? btf__load_vmlinux_btf() : NULL;
    struct bpf_program *program;

    bpf_object__for_each_program(program, bpf->obj)
    {
        if (kp_starts_with(bpf_program__name(program), "kp_request_"))
            bpf_program__set_autoload(program, kernel && can_load(program, kernel));
    }
    if (!kernel)
        return;
    *requests = (struct bpf_requests){.bpf = bpf, .sources = sources};
    request_layouts_read(&requests->layouts, kernel);
    btf__free(kernel);
}

static void publish_layouts(const struct bpf_requests *requests)
{
    struct span_shared *shared = &requests->bpf->bss->shared;

    memcpy(shared->layout, requests->layouts.members, sizeof shared->layout);
    if (requests->sources->waits_layout)
        memcpy(requests->sources->waits_layout, shared->layout, sizeof shared->layout);
    memcpy(shared->buses, requests->layouts.buses, sizeof shared->buses);
}

void bpf_requests_start(struct bpf_requests *requests)
{
    struct spans_bpf *bpf = requests->bpf;

    if (!bpf)
        return;
    publish_layouts(requests);
    bpf->bss->shared.sees_deferred_frees =
        bpf->links.kp_request_deferred || bpf->links.kp_request_old_deferred;
    kp_error_destroy(kp_tracepoint_read("skb:kfree_skb", &requests->drops));
}

bool bpf_requests_defers(const struct bpf_requests *requests, const char *program)
{
    return kp_starts_with(program, "kp_request_urb_") && !requests->layouts.has_usb;
}

/* A kprobe dies with its module, so this attaches them anew. */
static void attach_to_usb(struct spans_bpf *bpf)
{
    bpf_link__destroy(KP_TAKE(bpf->links.kp_request_urb_begin));
    bpf_link__destroy(KP_TAKE(bpf->links.kp_request_urb_end));
    if (BPF_ATTACH(bpf, kp_request_urb_end))
        BPF_ATTACH(bpf, kp_request_urb_begin);
}

static void read_layouts(struct kp_work *work)
{
    struct btf *kernel = btf__load_vmlinux_btf();

    if (kernel)
        request_layouts_read(&((struct layout_reading *)work)->layouts, kernel);
    btf__free(kernel);
}

static void take_layouts(struct kp_work *work)
{
    KP_AUTO_FREE struct layout_reading *reading = (struct layout_reading *)work;
    struct bpf_requests *requests = reading->requests;

    if (!requests)
        return;
    bool usb_is_new = reading->layouts.usb != requests->layouts.usb;

    requests->reading = NULL;
    requests->layouts = reading->layouts;
    publish_layouts(requests);
    if (usb_is_new && requests->layouts.has_usb)
        attach_to_usb(requests->bpf);
}

void bpf_requests_review(struct bpf_requests *requests)
{
    if (!requests->bpf || requests->reading || requests->loads == requests->bpf->bss->shared.loads)
        return;
    const struct kp_host *host = requests->sources->host;

    requests->loads = requests->bpf->bss->shared.loads;
    if (!request_layouts_are_stale(&requests->layouts))
        return;
    requests->reading = KP_NEW(struct layout_reading);
    *requests->reading =
        (struct layout_reading){.work = {.run = read_layouts, .done = take_layouts},
                                .requests = requests,
                                .layouts = requests->layouts};
    host->submit(host->context, &requests->reading->work);
}

/* The caller frees it. */
static char *describe_reason(const struct bpf_requests *requests, uint32_t reason)
{
    const struct kp_tracepoint_field *field = kp_tracepoint_field(&requests->drops, "reason");
    const char *name = field ? kp_tracepoint_value_name(field, reason) : NULL;

    if (reason == SPAN_CONSUMED)
        name = "CONSUMED";
    else if (reason == SPAN_NO_REASON)
        name = "NOT_SPECIFIED";
    return name ? kp_format("reason=%s", name) : kp_format("reason=%u", reason);
}

void bpf_requests_give(const struct bpf_requests *requests, struct span_key key,
                       struct span_sum sum)
{
    int stacks = bpf_map__fd(requests->bpf->maps.stacks);
    struct span_extras extras = {0};
    KP_AUTO_FREE char *reason = NULL;

    if (key.caller)
        bpf_map_lookup_elem(stacks, &key.caller, &extras.caller);
    if (key.ender)
        bpf_map_lookup_elem(stacks, &key.ender, &extras.ender);
    if (key.name == SPAN_DROP) {
        extras.field = reason = describe_reason(requests, key.class.irq);
        key.class.irq = 0;
        sum.longest = 0;
    }
    span_sums_give(requests->sources, &key, &sum, &extras);
}

void bpf_requests_release(struct bpf_requests *requests)
{
    kp_tracepoint_release(&requests->drops);
    if (requests->reading)
        requests->reading->requests = NULL;
}
