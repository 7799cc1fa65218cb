#include "profile/compare/divisor.h"

#include "base/file.h"
#include "profile/load/loader.h"
#include "profile/query/devices.h"
#include "profile/select/command_words.h"

enum {
    MOST_DEVICES_NAMED = 20,
    LEAST_BUSY_WORK = 500 /* packets or requests */
};

struct kp_error *kp_divisor_parse(const char *text, struct kp_divisor *divisor)
{
    static const char *const words[] = {"packet", "packets", "byte", "bytes", "io", "ios"};

    *divisor = (struct kp_divisor){.given = text};
    if (!text || kp_same_word(text, "second"))
        return NULL;
    if (kp_same_word(text, "run")) {
        divisor->unit = KP_PER_RUN;
        return NULL;
    }
    KP_AUTO_FREE char *copy = kp_strdup(text);
    char *device = copy;
    int word = kp_find_word(words, KP_COUNT(words), kp_trim(strsep(&device, ":")));

    if (word < 0 || !device || !*(device = kp_trim(device)))
        return kp_error_usage("--per takes second, run, packet:INTERFACE, byte:INTERFACE or "
                              "io:DEVICE, as in packet:eth0, not '%s'",
                              text);
    divisor->unit = KP_PER_PACKET + (unsigned)word / 2;
    bool is_path = divisor->unit == KP_PER_IO && *device == '/';
    /* The kernel knows /dev/mapper/NAME and /dev/disk/by-id/NAME by what they link to. */
    KP_AUTO_FREE char *resolved = is_path ? kp_absolute_path(device) : NULL;

    kp_copy_string(divisor->device, sizeof divisor->device,
                   is_path ? kp_basename(resolved) : device);
    return NULL;
}

const char *kp_divisor_name(const struct kp_divisor *divisor)
{
    static const char *const names[] = {[KP_PER_SECOND] = "second",
                                        [KP_PER_PACKET] = "packet",
                                        [KP_PER_BYTE] = "byte",
                                        [KP_PER_IO] = "io",
                                        [KP_PER_RUN] = "run"};

    return names[divisor->unit];
}

static enum kp_journal_type record_type(const struct kp_divisor *divisor)
{
    if (!*divisor->device)
        return KP_JOURNAL_SLICE;
    return divisor->unit == KP_PER_IO ? KP_JOURNAL_DISK_IO : KP_JOURNAL_TRAFFIC;
}

double kp_divisor_quantity(const struct kp_divisor *divisor, const struct kp_journal_entry *entry)
{
    const uint64_t *values = entry->values + (divisor->unit == KP_PER_BYTE ? 2 : 0);

    if (entry->type != record_type(divisor))
        return 0;
    if (!*divisor->device)
        return kp_seconds(entry->duration);
    return kp_equal(entry->text, divisor->device) ? (double)(values[0] + values[1]) : 0;
}

static bool selects_kernel_code(const struct kp_profile *profile)
{
    KP_EACH(entry, &profile->images)
        if ((*entry)->selected &&
            ((*entry)->image.kind == KP_IMAGE_MODULE || (*entry)->image.kind == KP_IMAGE_KERNEL))
            return true;
    return false;
}

static void learn_from(struct kp_devices *devices, struct kp_reading *reading,
                       struct kp_query query)
{
    KP_AUTO(kp_profile) profile = NULL;

    query.by |= KP_BY(DEVICE) | KP_BY(IMAGE);
    if (kp_succeeded(kp_reading_query(reading, query, &profile)))
        kp_devices_learn(devices, profile);
}

static void learn_from_spans(struct kp_devices *devices, struct kp_reading *reading)
{
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (kp_kinds[kind].is_span)
            learn_from(devices, reading,
                       (struct kp_query){.measure = kp_measure_of_kind(kind), .by = KP_BY(STACK)});
}

/* It reads the spans of all code too, to tell another driver's device from one that is nobody's. */
static void learn_drivers(struct kp_devices *devices, struct kp_reading *narrow)
{
    static const enum kp_tag of_code[] = {KP_TAG_IMAGE, KP_TAG_LIB_IMAGE, KP_TAG_BUILD,
                                          KP_TAG_SOURCE, KP_TAG_FUNCTION};
    struct kp_selection whole = narrow->selection;

    for (size_t i = 0; i < KP_COUNT(of_code); i++)
        whole.values[of_code[i]] = (struct kp_strings){0};
    KP_AUTO(kp_reading) reading = kp_reading_create(&whole, narrow);

    if (kp_succeeded(kp_reading_open(reading, &(struct kp_query){.by = KP_BY(STACK)})))
        learn_from_spans(devices, reading);
    learn_from_spans(devices, narrow);
    learn_from(devices, narrow, (struct kp_query){.measure = KP_DEFAULT_MEASURE});
}

static bool is_foreign(const struct kp_known_device *device, const struct kp_profile *profile)
{
    return kp_equal(device->name, "lo") || (profile->images.narrowed && device->drivers.count &&
                                            !kp_selects_any_of(profile, &device->drivers));
}

static struct kp_divisor divisor_of(const struct kp_known_device *old,
                                    const struct kp_known_device *new)
{
    struct kp_divisor divisor = {.unit = new->is_disk ? KP_PER_IO : KP_PER_PACKET,
                                 .mean_bytes = {(double)old->bytes / (double)old->work,
                                                (double)new->bytes / (double)new->work}};

    kp_copy_string(divisor.device, sizeof divisor.device, new->name);
    return divisor;
}

bool kp_divisor_find_busiest(struct kp_profile *const profiles[2], struct kp_divisor *divisor)
{
    KP_AUTO_DEVICES struct kp_devices old = {0}, new = {0};
    uint64_t most = LEAST_BUSY_WORK - 1;

    /* Nothing ties a program to a device. */
    if (!selects_kernel_code(profiles[1]))
        return false;
    kp_error_destroy(kp_devices_read(&old, profiles[0]));
    kp_error_destroy(kp_devices_read(&new, profiles[1]));
    if (profiles[1]->images.narrowed)
        learn_drivers(&new, profiles[1]->reading);
    KP_EACH(before, &old) {
        const struct kp_known_device *after = kp_devices_find(&new, before->name, before->is_disk);

        if (after && KP_MIN(before->work, after->work) > most && !is_foreign(after, profiles[1])) {
            most = KP_MIN(before->work, after->work);
            *divisor = divisor_of(before, after);
        }
    }
    return most >= LEAST_BUSY_WORK;
}

static const char *why_no_device(const struct kp_divisor *divisor, const struct kp_profile *profile)
{
    const struct kp_run *run = kp_profile_last_run(profile);

    if (divisor->unit != KP_PER_IO)
        return "no interface had";
    if (run && !(run->recorded & KP_RECORDED_DISK_IO))
        return "this session has no counts of requests, so record it again";
    return "no block device had";
}

struct device_list {
    enum kp_journal_type type;
    struct kp_strings *names;
};

static void list_device(void *context, const struct kp_journal_entry *entry)
{
    const struct device_list *list = context;

    if (entry->type == list->type && list->names->count < MOST_DEVICES_NAMED)
        kp_strings_add_new(list->names, entry->text);
}

struct kp_error *kp_divisor_missing(const struct kp_divisor *divisor,
                                    const struct kp_profile *profile)
{
    KP_AUTO_STRINGS struct kp_strings busy = {0};
    const char *work = divisor->unit == KP_PER_IO ? "requests" : "traffic";

    if (!*divisor->device) {
        KP_AUTO_FREE char *verify =
            kp_suggest_for_sessions("kp_doctor --verify", profile->selection);

        return kp_error_new("the journal has no sampled time in the selection; check it with: %s",
                            verify);
    }
    for (uint32_t i = 0; i < profile->sessions.count; i++)
        KP_TRY(
            kp_journals_visit(&profile->journals, &profile->sessions, i, list_device,
                              &(struct device_list){.type = record_type(divisor), .names = &busy}));
    if (kp_strings_contain(&busy, divisor->device))
        return kp_error_new("%s had no %s while the selected code ran; divide by another %s",
                            divisor->device, work,
                            divisor->unit == KP_PER_IO ? "device" : "interface");
    KP_AUTO_FREE char *list = kp_strings_join(&busy, ", ");

    return kp_error_new("%s had no %s in the selected time; %s%s", divisor->device, work,
                        *list ? "these had: " : why_no_device(divisor, profile), list);
}
