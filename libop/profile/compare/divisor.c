#include "profile/compare/divisor.h"

#include "base/file.h"
#include "profile/load/loader.h"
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

struct device_work {
    struct kp_divisor divisor;
    double done[2], bytes[2];
};

struct work_list {
    KP_VEC(struct device_work) devices;
    int side;
};

static void add_work(void *context, const struct kp_journal_entry *entry)
{
    struct work_list *list = context;
    struct device_work work = {.divisor.unit =
                                   entry->type == KP_JOURNAL_DISK_IO ? KP_PER_IO : KP_PER_PACKET};

    if (!kp_journal_is_device_work(entry) || kp_equal(entry->text, "lo"))
        return;
    kp_copy_string(work.divisor.device, sizeof work.divisor.device, entry->text);
    work.done[list->side] = kp_divisor_quantity(&work.divisor, entry);
    work.bytes[list->side] = (double)(entry->values[2] + entry->values[3]);
    KP_EACH(known, &list->devices) {
        if (known->divisor.unit == work.divisor.unit &&
            kp_equal(known->divisor.device, work.divisor.device)) {
            known->done[list->side] += work.done[list->side];
            known->bytes[list->side] += work.bytes[list->side];
            return;
        }
    }
    kp_vec_push(&list->devices, work);
}

static bool selects_kernel_code(const struct kp_profile *profile)
{
    KP_EACH(entry, &profile->images)
        if ((*entry)->selected &&
            ((*entry)->image.kind == KP_IMAGE_MODULE || (*entry)->image.kind == KP_IMAGE_KERNEL))
            return true;
    return false;
}

static void list_devices(struct kp_reading *reading, struct kp_query query,
                         struct kp_strings *names)
{
    KP_AUTO(kp_profile) profile = NULL;

    query.by |= KP_BY(DEVICE);
    if (!kp_succeeded(kp_reading_query(reading, query, &profile)))
        return;
    KP_EACH(name, &profile->devices.list)
        kp_strings_add_new(names, *name);
}

static void list_devices_of_spans(struct kp_reading *reading, struct kp_strings *names)
{
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (kp_kinds[kind].is_span)
            list_devices(reading,
                         (struct kp_query){.measure = kp_measure_of_kind(kind), .by = KP_BY(STACK)},
                         names);
}

static void list_all_devices(struct kp_reading *narrow, struct kp_strings *names)
{
    static const enum kp_tag of_code[] = {KP_TAG_IMAGE, KP_TAG_LIB_IMAGE, KP_TAG_BUILD,
                                          KP_TAG_SOURCE, KP_TAG_FUNCTION};
    struct kp_selection whole = narrow->selection;

    for (size_t i = 0; i < KP_COUNT(of_code); i++)
        whole.values[of_code[i]] = (struct kp_strings){0};
    KP_AUTO(kp_reading) reading = kp_reading_create(&whole, narrow);

    if (kp_succeeded(kp_reading_open(reading, &(struct kp_query){.by = KP_BY(STACK)})))
        list_devices_of_spans(reading, names);
}

/* Those whose spans are another driver's, and for which the selected code has never run. */
static void list_foreign_devices(const struct kp_profile *profile, struct kp_strings *foreign)
{
    KP_AUTO_STRINGS struct kp_strings all = {0}, own = {0};

    if (!profile->images.narrowed)
        return;
    list_all_devices(profile->reading, &all);
    list_devices_of_spans(profile->reading, &own);
    list_devices(profile->reading, (struct kp_query){.measure = KP_DEFAULT_MEASURE}, &own);
    KP_EACH(name, &all)
        if (!kp_strings_contain(&own, *name))
            kp_strings_add(foreign, *name);
}

/* A partition's name is its disk's and a number, with a "p" between two digits. */
static bool is_among(const struct kp_strings *devices, const struct kp_divisor *divisor)
{
    KP_EACH(name, devices) {
        if (!kp_starts_with(divisor->device, *name))
            continue;
        const char *rest = divisor->device + strlen(*name);

        if (!*rest || (divisor->unit == KP_PER_IO && !rest[strspn(rest, "p0123456789")]))
            return true;
    }
    return false;
}

bool kp_divisor_find_busiest(struct kp_profile *const profiles[2], struct kp_divisor *divisor)
{
    struct work_list list = {0};
    KP_AUTO_STRINGS struct kp_strings foreign = {0};
    double most = LEAST_BUSY_WORK - 1;

    /* Nothing ties a program to a device. */
    if (!selects_kernel_code(profiles[1]))
        return false;
    for (list.side = 0; list.side < 2; list.side++) {
        const struct kp_profile *profile = profiles[list.side];

        for (uint32_t i = 0; i < profile->sessions.count; i++)
            kp_error_destroy(
                kp_journals_visit(&profile->journals, &profile->sessions, i, add_work, &list));
    }
    list_foreign_devices(profiles[1], &foreign);
    KP_EACH(work, &list.devices) {
        if (KP_MIN(work->done[0], work->done[1]) > most && !is_among(&foreign, &work->divisor)) {
            most = KP_MIN(work->done[0], work->done[1]);
            *divisor = work->divisor;
            for (int side = 0; side < 2; side++)
                divisor->mean_bytes[side] = work->bytes[side] / work->done[side];
        }
    }
    kp_vec_release(&list.devices);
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
