#include "profile/query/requests.h"

#include "profile/query/attribution.h"
#include "profile/query/devices.h"

static uint32_t image_of(const struct kp_symbolizer *symbolizer, struct kp_site site)
{
    return symbolizer->functions.at[site.function].image;
}

static void add_cell_to(struct kp_span *span, const struct kp_cell *cell)
{
    kp_amount_add(&span->amount, cell->amount);
    kp_amount_add(&span->buckets[cell->span.bucket], cell->amount);
    span->outcomes[cell->span.outcome] += cell->amount.count;
    span->longest = KP_MAX(span->longest, cell->longest);
    span->irq = KP_MAX(span->irq, cell->span.irq);
    span->work += cell->runnable;
}

/* The innermost of a timer and a work item, unless it is the kernel's for timeouts. */
static enum kp_ending ending_of(struct kp_symbolizer *symbolizer, uint32_t node)
{
    const struct kp_stack_node *nodes = symbolizer->profile->nodes.at;

    for (; node != KP_NONE; node = nodes[node].parent) {
        kp_roles roles =
            kp_function_roles(symbolizer, kp_symbolizer_function(symbolizer, nodes[node].location));

        if (roles & KP_ROLE_TIMES_OUT)
            return KP_ENDED_BY_TIMEOUT;
        if (roles & (KP_ROLE_RUNS_TIMER | KP_ROLE_RUNS_HRTIMER))
            return KP_ENDED_BY_TIMER;
        if (roles & KP_ROLE_RUNS_WORK)
            return KP_ENDED_BY_WORK;
    }
    return KP_ENDED_OTHERWISE;
}

/* The outermost frame in that image, or else in any driver, or else KP_NONE. */
static uint32_t find_entry(const struct kp_profile *profile, uint32_t node, uint32_t image)
{
    uint32_t own = KP_NONE, other = KP_NONE;

    for (; node != KP_NONE; node = profile->nodes.at[node].parent) {
        uint32_t location = profile->nodes.at[node].location;

        if (!kp_is_driver(profile->images.at[kp_profile_image_of(profile, location)]))
            continue;
        other = location;
        if (kp_profile_image_of(profile, location) == image)
            own = location;
    }
    return own != KP_NONE ? own : other;
}

static void add_ender(struct kp_request *request, struct kp_symbolizer *symbolizer,
                      const struct kp_cell *cell)
{
    uint32_t entry =
        find_entry(symbolizer->profile, cell->waker, image_of(symbolizer, request->all.site));
    enum kp_ending ending = ending_of(symbolizer, cell->waker);
    struct kp_site site = {.function = KP_NONE, .line = KP_NONE};

    if (entry != KP_NONE)
        site = kp_span_site(symbolizer, entry);
    KP_EACH(ender, &request->enders) {
        if (ender->ending == ending && ender->span.site.function == site.function &&
            ender->span.site.line == site.line) {
            add_cell_to(&ender->span, cell);
            return;
        }
    }
    struct kp_ender *ender = kp_vec_add(&request->enders);

    ender->ending = ending;
    ender->has_site = entry != KP_NONE;
    ender->span.site = site;
    add_cell_to(&ender->span, cell);
}

static struct kp_request *get_request(struct kp_requests *requests,
                                      const struct kp_symbolizer *symbolizer,
                                      const struct kp_cell *cell, struct kp_site site)
{
    const char *device = kp_profile_device(symbolizer->profile, cell->device);

    KP_EACH(request, requests)
        if (request->all.device == device && request->all.detail == cell->detail &&
            image_of(symbolizer, request->all.site) == image_of(symbolizer, site))
            return request;
    struct kp_request *request = kp_vec_add(requests);

    request->all.kind = cell->kind;
    request->all.detail = cell->detail;
    request->all.device = device;
    request->all.site = site;
    return request;
}

static void add_cell(struct kp_requests *requests, struct kp_symbolizer *symbolizer,
                     const struct kp_cell *cell, struct kp_site site)
{
    struct kp_request *request = get_request(requests, symbolizer, cell, site);

    if (cell->span.outcome == KP_OUTCOME_WAITER_RAN) {
        request->until_waiter_ran += cell->runnable;
        return;
    }
    if (cell->span.outcome == KP_OUTCOME_PENDING) {
        request->unfinished = KP_MAX(request->unfinished, cell->longest);
        return;
    }
    add_cell_to(&request->all, cell);
    if (cell->amount.weight > request->weight_of_site) {
        request->weight_of_site = cell->amount.weight;
        request->all.site = site;
    }
    if (cell->span.outcome == KP_OUTCOME_FAILED)
        request->time_of_failed += cell->amount.weight;
    /* What ends one that was requeued has not made it late. */
    if (cell->span.outcome == KP_OUTCOME_REQUEUED)
        add_cell_to(&request->requeued, cell);
    else if (cell->waker != KP_NONE)
        add_ender(request, symbolizer, cell);
}

static bool find_site(struct kp_symbolizer *symbolizer, const struct kp_cell *cell,
                      struct kp_site *site)
{
    uint32_t frames[KP_DEEPEST_STACK];

    if (!kp_credited_frames(symbolizer, cell, KP_CREDIT_PLACE, frames))
        return false;
    /* The owner is the driver, also if it is built in and a module has called it. */
    if (!symbolizer->profile->images.narrowed && cell->detail != KP_REQUEST_OWN)
        frames[0] = symbolizer->profile->nodes.at[cell->node].location;
    *site = kp_span_site(symbolizer, frames[0]);
    return true;
}

static bool is_runtime_pm(uint32_t operation)
{
    return operation == KP_REQUEST_RUNTIME_RESUME || operation == KP_REQUEST_RUNTIME_SUSPEND;
}

static int compare_requests(const void *left, const void *right)
{
    const struct kp_span *a = left, *b = right;

    if (a->amount.weight != b->amount.weight)
        return KP_COMPARE(b->amount.weight, a->amount.weight);
    if (a->device != b->device)
        return strcmp(a->device, b->device);
    return KP_COMPARE(a->detail, b->detail);
}

static void add_buses_runtime_pm(struct kp_requests *requests, struct kp_symbolizer *symbolizer)
{
    const struct kp_profile *profile = symbolizer->profile;
    size_t own = requests->count;
    struct kp_site site;

    KP_EACH(cell, &profile->cells) {
        if (!is_runtime_pm(cell->detail) || find_site(symbolizer, cell, &site))
            continue;
        size_t i = 0;

        while (i < own && requests->at[i].all.device != kp_profile_device(profile, cell->device))
            i++;
        if (i < own)
            add_cell(requests, symbolizer, cell, requests->at[i].all.site);
    }
}

/* libata takes the requests of a disk that is bound to ahci, which is on no stack. */
static void add_of_bound_disks(struct kp_requests *requests, struct kp_symbolizer *symbolizer)
{
    const struct kp_profile *profile = symbolizer->profile;
    KP_AUTO_DEVICES struct kp_devices devices = {0};
    struct kp_site site;

    if (!profile->images.narrowed || !profile->query.bystanders ||
        !kp_succeeded(kp_devices_read(&devices, profile)))
        return;
    KP_EACH(cell, &profile->cells) {
        const struct kp_known_device *disk =
            kp_devices_find(&devices, kp_profile_device(profile, cell->device), true);

        if (disk && cell->detail <= KP_REQUEST_COMMAND &&
            kp_selects_any_of(profile, &disk->bound) && !find_site(symbolizer, cell, &site))
            add_cell(requests, symbolizer, cell,
                     kp_span_site(symbolizer, profile->nodes.at[cell->node].location));
    }
}

/* One that is its disk's first has no device's name until it has ended. */
static bool has_ended_since(const struct kp_requests *requests, const struct kp_request *pending)
{
    KP_EACH(request, requests)
        if ((request == pending ||
             (!*pending->all.device && request->all.detail == pending->all.detail)) &&
            request->all.longest >= pending->unfinished)
            return true;
    return false;
}

void kp_requests_compute(struct kp_requests *requests, struct kp_symbolizer *symbolizer)
{
    struct kp_site site;

    KP_EACH(cell, &symbolizer->profile->cells)
        if (find_site(symbolizer, cell, &site))
            add_cell(requests, symbolizer, cell, site);
    add_of_bound_disks(requests, symbolizer);
    kp_vec_sort(requests, compare_requests);
    add_buses_runtime_pm(requests, symbolizer);
    KP_EACH(request, requests)
        if (has_ended_since(requests, request))
            request->unfinished = 0;
    /* A waiter may have run in the selected time, for a request that ended before it. */
    for (size_t i = requests->count; i--;)
        if (!requests->at[i].all.amount.count && !requests->at[i].enders.count &&
            !requests->at[i].unfinished)
            kp_vec_erase(requests, i, 1);
    kp_vec_sort(requests, compare_requests);
}

void kp_requests_release(struct kp_requests *requests)
{
    KP_EACH(request, requests)
        kp_vec_release(&request->enders);
    kp_vec_release(requests);
}

const char *kp_request_operation(const struct kp_request *request)
{
    if (request->all.detail == KP_REQUEST_OWN)
        return request->all.device;
    return kp_detail_of(request->all.kind, request->all.detail)->name;
}

const char *kp_request_device(const struct kp_request *request)
{
    return request->all.detail == KP_REQUEST_OWN ? "" : request->all.device;
}
