#include "daemon/source/bpf_requests.h"

#include <bpf/bpf.h>

#include "base/text.h"
#include "daemon/source/request_span.h"
#include "daemon/source/spans.skel.h"
#include "kernel/bpf.h"
#include "kernel/kernel_types.h"

#define LONG_IN_FLIGHT KP_SECOND

enum {
    AT_ONCE = 256
};

struct layout_reading {
    struct kp_work work;
    struct bpf_requests *requests; /* NULL once those have been released */
    struct request_layouts layouts;
};

/* How many arguments a tracepoint has, or 0 if the kernel lacks it. */
static unsigned count_arguments(const char *tracepoint)
{
    const struct btf *kernel = kp_kernel_types();
    int id = kp_bpf_find_tracepoint(tracepoint);

    if (id < 0)
        return 0;
    const struct btf_type *pointer =
        btf__type_by_id(kernel, btf__type_by_id(kernel, (uint32_t)id)->type);

    return btf_vlen(btf__type_by_id(kernel, pointer->type)) - 1U;
}

void bpf_requests_choose(struct bpf_requests *requests, struct spans_bpf *bpf,
                         const struct sources *sources)
{
    bool wanted = bpf->rodata->setup.recorded >> SPAN_BLOCK & 1;
    struct bpf_program *program;

    bpf_object__for_each_program(program, bpf->obj)
    {
        if (kp_starts_with(bpf_program__name(program), "kp_request_"))
            bpf_program__set_autoload(program, wanted);
    }
    if (!wanted)
        return;
    /* Before Linux 5.11 and 5.10.137 its first argument is the queue. */
    if (count_arguments("block_rq_issue") != 1)
        bpf_program__set_autoload(bpf->progs.kp_request_block_begin, false);
    *requests = (struct bpf_requests){.bpf = bpf, .sources = sources};
    request_layouts_read(&requests->layouts, kp_kernel_types());
}

static void publish_layouts(const struct bpf_requests *requests)
{
    struct span_shared *shared = &requests->bpf->bss->shared;

    memcpy(shared->layout, requests->layouts.members, sizeof shared->layout);
    memcpy(shared->buses, requests->layouts.buses, sizeof shared->buses);
}

/* The program for waits jumps to it. Where that is not loaded, or may not, it is attached. */
static struct bpf_link *chain_to_waits(const struct bpf_requests *requests, const char *map,
                                       const struct bpf_program *program)
{
    const struct bpf_object *waits = requests->sources->waits;
    int first = 0, fd = bpf_program__fd(program);

    if (waits &&
        bpf_map_update_elem(bpf_object__find_map_fd_by_name(waits, map), &first, &fd, 0) == 0)
        return NULL;
    return bpf_program__attach(program);
}

void bpf_requests_start(struct bpf_requests *requests)
{
    struct spans_bpf *bpf = requests->bpf;

    if (!bpf)
        return;
    publish_layouts(requests);
    bpf->links.kp_request_waiter_runs =
        chain_to_waits(requests, "after_switch", bpf->progs.kp_request_waiter_runs);
    bpf->links.kp_request_wakes =
        chain_to_waits(requests, "after_waking", bpf->progs.kp_request_wakes);
    bpf->bss->shared.sees_deferred_frees =
        bpf->links.kp_request_deferred || bpf->links.kp_request_old_deferred;
    kp_error_destroy(kp_tracepoint_read("skb:kfree_skb", &requests->drops));
}

bool bpf_requests_defers(const struct bpf_requests *requests, const char *program)
{
    return kp_starts_with(program, "kp_request_wa") ||
           (kp_starts_with(program, "kp_request_urb_") && !requests->layouts.has_usb);
}

/* The daemon cannot read the kernel's memory, so it knows a disk's name only from its sums. */
static struct known_disk *find_disk(const struct bpf_requests *requests, uint64_t address)
{
    KP_EACH(disk, &requests->disks)
        if (disk->address == address)
            return disk;
    return NULL;
}

static void learn_disk(struct bpf_requests *requests, uint64_t address, struct kp_device name)
{
    struct known_disk *disk = find_disk(requests, address);

    *(disk ? disk : kp_vec_add(&requests->disks)) =
        (struct known_disk){.address = address, .name = name};
}

static void give_if_overdue(const struct bpf_requests *requests, const struct request_span *request,
                            uint64_t now)
{
    if (!request->start || request->name != SPAN_BLOCK || request->detail >= KP_REQUEST_COMMAND ||
        now < request->issued + LONG_IN_FLIGHT)
        return;
    const struct known_disk *disk = find_disk(requests, request->device);
    const struct span_key key = {.owner = request->owner,
                                 .class.outcome = KP_OUTCOME_PENDING,
                                 .name = SPAN_BLOCK,
                                 .detail = (uint8_t)request->detail};
    /* At the last flush the recording has stopped, and `now` lies in no slice. */
    struct span_sum sum = {.longest = now - request->issued, .first = now - LONG_IN_FLIGHT / 2};

    if (disk)
        sum.device = disk->name;
    span_sums_give(requests->sources, &key, &sum, &(struct span_extras){0});
}

/* An end that the kernel has skipped would look the same. */
void bpf_requests_walk(const struct bpf_requests *requests, uint64_t now)
{
    const struct spans_bpf *bpf = requests->bpf;
    struct request_key keys[AT_ONCE];
    struct request_span open[AT_ONCE];
    uint64_t position = 0;
    bool more = bpf && bpf->links.kp_request_block_end &&
                !kp_bpf_times_skipped(bpf->progs.kp_request_block_end);

    for (uint64_t *from = NULL; more; from = &position) {
        uint32_t count = AT_ONCE;

        more = bpf_map_lookup_batch(bpf_map__fd(bpf->maps.open_requests), from, &position, keys,
                                    open, &count, NULL) == 0;
        if (!more && errno != ENOENT)
            return;
        for (uint32_t i = 0; i < count; i++)
            give_if_overdue(requests, &open[i], now);
    }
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

void bpf_requests_give(struct bpf_requests *requests, struct span_key key, struct span_sum sum)
{
    int stacks = bpf_map__fd(requests->bpf->maps.stacks);
    struct span_extras extras = {0};
    KP_AUTO_FREE char *reason = NULL;

    if (key.caller)
        bpf_map_lookup_elem(stacks, &key.caller, &extras.caller);
    if (key.ender)
        bpf_map_lookup_elem(stacks, &key.ender, &extras.ender);
    if (key.name == SPAN_DROP) {
        extras.field = reason = span_sums_name_reason(&requests->drops, key.class.irq);
        key.class.irq = 0;
        sum.longest = 0;
    }
    if (key.name == SPAN_BLOCK)
        learn_disk(requests, key.device, sum.device);
    span_sums_give(requests->sources, &key, &sum, &extras);
}

void bpf_requests_release(struct bpf_requests *requests)
{
    kp_tracepoint_release(&requests->drops);
    kp_vec_release(&requests->disks);
    if (requests->reading)
        requests->reading->requests = NULL;
}
