#include "view/measures/work.h"

#include "profile/query/spans.h"

enum {
    /* With less, a cost is hardly one of the work. */
    LEAST_WORK = 10,
    /* A disk with less than this part of another's requests is not busy. */
    QUIET_PART = 20,
    /* A count that may lack more than this part divides nothing. */
    TOLERABLE_PART = 20
};

/* Or a module, whose `work` is its unloads. */
struct device {
    enum kp_journal_type type;
    char name[KP_DEVICE_NAME_SIZE];
    uint64_t work;
};

typedef KP_VEC(struct device) device_list;

static struct device *find_device(const device_list *devices, enum kp_journal_type type,
                                  const char *name)
{
    KP_EACH(device, devices)
        if (device->type == type && kp_equal(device->name, name))
            return device;
    return NULL;
}

static void add_entry(void *context, const struct kp_journal_entry *entry)
{
    device_list *devices = context;
    bool is_unload = entry->type == KP_JOURNAL_UNLOAD;

    if (!(is_unload || kp_journal_is_device_work(entry)) ||
        strlen(entry->text) >= KP_DEVICE_NAME_SIZE)
        return;
    struct device *device = find_device(devices, entry->type, entry->text);

    if (!device) {
        device = kp_vec_add(devices);
        device->type = entry->type;
        kp_copy_string(device->name, sizeof device->name, entry->text);
    }
    device->work += is_unload ? 1 : entry->values[0] + entry->values[1];
}

/* Devices' counters are read once a second, and go with their driver. */
static bool has_whole_counters(const struct kp_profile *profile, const device_list *devices,
                               const char *image)
{
    const struct device *module = find_device(devices, KP_JOURNAL_UNLOAD, image);

    return !module || module->work * KP_SECOND <= profile->journals.duration / TOLERABLE_PART;
}

static bool is_handler_of(const struct kp_symbolizer *symbolizer, const struct kp_span *span,
                          enum kp_handler_type type, const char *image)
{
    const struct kp_function *owner = &symbolizer->functions.at[span->site.function];

    return span->kind == KP_STACK_HANDLERS && span->detail == type &&
           kp_equal(symbolizer->profile->images.at[owner->image]->label, image);
}

/* 0 unless all its interfaces were counted. */
static uint64_t count_packets(const struct kp_symbolizer *symbolizer, const struct kp_spans *spans,
                              const device_list *devices, const char *image)
{
    KP_AUTO_STRINGS struct kp_strings seen = {0};
    uint64_t packets = 0;

    KP_EACH(span, spans) {
        if (!is_handler_of(symbolizer, span, KP_HANDLER_NAPI, image) || !span->work ||
            !kp_strings_add_new(&seen, span->device))
            continue;
        const struct device *device = find_device(devices, KP_JOURNAL_TRAFFIC, span->device);

        /* One in another namespace may have been found late. */
        if (!device || device->work < span->work - span->work / 10)
            return 0;
        packets += device->work;
    }
    return packets;
}

static uint64_t count_interrupts(const struct kp_symbolizer *symbolizer,
                                 const struct kp_spans *spans, const char *image)
{
    uint64_t interrupts = 0;

    KP_EACH(span, spans)
        if (is_handler_of(symbolizer, span, KP_HANDLER_HARDIRQ, image))
            interrupts += span->amount.count;
    return interrupts;
}

/* A partition's name starts with its disk's, and it comes behind that. */
static const struct device *only_busy_disk(const device_list *devices)
{
    const struct device *busiest = NULL;

    KP_EACH(device, devices)
        if (device->type == KP_JOURNAL_DISK_IO && (!busiest || device->work > busiest->work))
            busiest = device;
    KP_EACH(device, devices)
        if (busiest && device->type == KP_JOURNAL_DISK_IO &&
            !kp_starts_with(device->name, busiest->name) &&
            device->work > busiest->work / QUIET_PART)
            return NULL;
    return busiest;
}

static void offer(struct kp_finding *finding, const char *per, uint64_t count, const char *device)
{
    if (finding->per_count || count < LEAST_WORK)
        return;
    finding->per = per;
    finding->per_count = count;
    kp_copy_string(finding->per_device, sizeof finding->per_device, device);
}

struct kp_error *kp_findings_divide_by_work(struct kp_findings *findings,
                                            struct kp_symbolizer *symbolizer)
{
    const struct kp_profile *profile = symbolizer->profile;
    KP_AUTO_SPANS struct kp_spans spans = {0};
    KP_AUTO_VEC device_list devices = {0};

    for (uint32_t i = 0; i < profile->sessions.count; i++)
        KP_TRY(kp_journals_visit(&profile->journals, &profile->sessions, i, add_entry, &devices));
    kp_spans_compute(&spans, symbolizer);
    const struct device *disk = only_busy_disk(&devices);

    KP_EACH(finding, findings) {
        bool is_whole = has_whole_counters(profile, &devices, finding->image);

        if (!is_whole)
            finding->per_count = 0;
        if (!finding->grows_with_work)
            continue;
        if (is_whole)
            offer(finding, "packet", count_packets(symbolizer, &spans, &devices, finding->image),
                  "");
        if (is_whole && disk && kp_strings_contain(&findings->block_drivers, finding->image))
            offer(finding, "request", disk->work, disk->name);
        offer(finding, "interrupt", count_interrupts(symbolizer, &spans, finding->image), "");
    }
    return NULL;
}
