#include "view/measures/work.h"

#include "profile/load/loader.h"
#include "profile/query/devices.h"
#include "profile/query/spans.h"

enum {
    /* With less, a cost is hardly one of the work. */
    LEAST_WORK = 10,
    /* A disk with less than this part of another's requests is not busy. */
    QUIET_PART = 20,
    /* A count that may lack more than this part divides nothing. */
    TOLERABLE_PART = 20
};

struct evidence {
    struct kp_symbolizer *symbolizer;
    struct kp_spans spans;
    struct kp_devices devices;
    struct kp_strings unloads; /* a module's name for each */
};

/* A driver's work on its interfaces, or on its disks. */
struct work {
    uint64_t count;
    const char *device; /* "" if there are several */
    bool is_partial;
};

static void evidence_release(struct evidence *evidence)
{
    kp_vec_release(&evidence->spans);
    kp_devices_release(&evidence->devices);
    kp_strings_release(&evidence->unloads);
}

static void add_unload(void *unloads, const struct kp_journal_entry *entry)
{
    if (entry->type == KP_JOURNAL_UNLOAD)
        kp_strings_add(unloads, entry->text);
}

/* Devices' counters are read once a second, and may go with their driver. */
static bool has_whole_counters(const struct evidence *evidence, const char *image)
{
    uint64_t unloads = 0;

    KP_EACH(name, &evidence->unloads)
        unloads += kp_equal(*name, image);
    return unloads * KP_SECOND <= evidence->symbolizer->profile->journals.duration / TOLERABLE_PART;
}

/* An interface in another namespace may have been found late, or have gone unseen. */
static bool is_counted(const struct kp_known_device *device, bool has_whole_counters)
{
    if (!device->seen)
        return has_whole_counters;
    return device->is_disk || (has_whole_counters ? device->work : device->received) >=
                                  device->seen - device->seen / 10;
}

static struct work work_of(const struct evidence *evidence, const char *image, bool on_disks)
{
    bool is_whole = has_whole_counters(evidence, image);
    struct work work = {0};

    KP_EACH(device, &evidence->devices) {
        if (device->is_disk != on_disks || device->is_partition || !kp_device_is_of(device, image))
            continue;
        work.count += KP_MAX(device->work, device->seen);
        work.device = work.device || !on_disks ? "" : device->name;
        work.is_partial |= !is_counted(device, is_whole);
    }
    return work;
}

static struct work interrupts_of(const struct evidence *evidence, const char *image)
{
    const struct kp_symbolizer *symbolizer = evidence->symbolizer;
    struct work work = {.device = ""};

    KP_EACH(span, &evidence->spans) {
        const struct kp_function *owner = &symbolizer->functions.at[span->site.function];

        if (span->kind == KP_STACK_HANDLERS && span->detail == KP_HANDLER_HARDIRQ &&
            kp_equal(symbolizer->profile->images.at[owner->image]->label, image))
            work.count += span->amount.count;
    }
    return work;
}

/* Without requests and sysfs, the one disk that was busy is of those that the block layer called.
 */
static void guess_block_drivers(struct kp_devices *devices, const struct kp_strings *called)
{
    struct kp_known_device *busiest = NULL;

    KP_EACH(device, devices)
        if (device->is_disk && (!busiest || device->work > busiest->work))
            busiest = device;
    KP_EACH(device, devices)
        if (!busiest || (device != busiest && device->is_disk && !device->is_partition &&
                         device->work > busiest->work / QUIET_PART))
            return;
    if (busiest && !busiest->drivers.count)
        KP_EACH(driver, called)
            kp_strings_add_new(&busiest->drivers, *driver);
}

/* An interface or a disk may have come and gone between two readings of the counters. */
static void add_uncounted(struct kp_devices *devices, const struct kp_profile *profile, bool disks)
{
    KP_EACH(cell, &profile->cells)
        if (cell->device && kp_kinds[cell->kind].is_span &&
            (disks ? cell->detail <= KP_REQUEST_WRITE
                   : cell->kind == KP_STACK_HANDLERS && cell->detail == KP_HANDLER_NAPI &&
                         cell->runnable))
            kp_devices_get(devices, kp_profile_device(profile, cell->device), disks);
    kp_devices_learn(devices, profile);
}

static struct kp_error *gather(struct evidence *evidence)
{
    const struct kp_profile *profile = evidence->symbolizer->profile;
    KP_AUTO(kp_profile) requests = NULL;

    for (uint32_t i = 0; i < profile->sessions.count; i++)
        KP_TRY(kp_journals_visit(&profile->journals, &profile->sessions, i, add_unload,
                                 &evidence->unloads));
    KP_TRY(kp_devices_read(&evidence->devices, profile));
    kp_spans_compute(&evidence->spans, evidence->symbolizer);
    add_uncounted(&evidence->devices, profile, false);
    KP_TRY(kp_reading_query(profile->reading,
                            (struct kp_query){.measure = KP_MEASURE_REQUESTS, .by = KP_BY(IMAGE)},
                            &requests));
    add_uncounted(&evidence->devices, requests, true);
    return NULL;
}

static void offer(struct kp_finding *finding, const char *per, struct work work)
{
    if (finding->per_count || work.count < LEAST_WORK || work.is_partial)
        return;
    finding->per = per;
    finding->per_count = work.count;
    kp_copy_string(finding->per_device, sizeof finding->per_device, work.device);
}

struct kp_error *kp_findings_divide_by_work(struct kp_findings *findings,
                                            struct kp_symbolizer *symbolizer)
{
    KP_CLEANUP(evidence_release) struct evidence evidence = {.symbolizer = symbolizer};

    KP_TRY(gather(&evidence));
    guess_block_drivers(&evidence.devices, &findings->block_drivers);
    KP_EACH(finding, findings) {
        struct work packets = work_of(&evidence, finding->image, false),
                    requests = work_of(&evidence, finding->image, true);
        bool was_divided = finding->per_count;

        /* A handler's finding has taken the counters as they stand. */
        if (!has_whole_counters(&evidence, finding->image))
            finding->per_count = 0;
        if (!finding->grows_with_work && !was_divided)
            continue;
        offer(finding, "packet", packets);
        offer(finding, "request", requests);
        if (finding->grows_with_work)
            offer(finding, "interrupt", interrupts_of(&evidence, finding->image));
    }
    return NULL;
}
