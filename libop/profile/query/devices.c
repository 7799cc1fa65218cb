#include "profile/query/devices.h"

#include <ctype.h>

#include "profile/select/device_names.h"

struct reader {
    struct kp_devices *devices;
    const struct kp_profile *profile;
};

struct kp_known_device *kp_devices_find(const struct kp_devices *devices, const char *name,
                                        bool is_disk)
{
    KP_EACH(device, devices)
        if (device->is_disk == is_disk && strncmp(device->name, name, sizeof device->name - 1) == 0)
            return device;
    return NULL;
}

struct kp_known_device *kp_devices_get(struct kp_devices *devices, const char *name, bool is_disk)
{
    struct kp_known_device *device = kp_devices_find(devices, name, is_disk);

    if (device)
        return device;
    device = kp_vec_add(devices);
    kp_copy_string(device->name, sizeof device->name, name);
    device->is_disk = is_disk;
    return device;
}

static void add_binding(struct kp_known_device *device, const struct kp_profile *profile,
                        const struct kp_build_id *module)
{
    device->last_bound = *module;
    KP_EACH(image, &profile->images) {
        if (!kp_build_id_equal(&(*image)->image.id, module))
            continue;
        kp_strings_add_new(&device->bound, (*image)->label);
        kp_strings_add_new(&device->drivers, (*image)->label);
    }
}

static void add_entry(void *context, const struct kp_journal_entry *entry)
{
    const struct reader *reader = context;

    if (!kp_journal_is_device_work(entry))
        return;
    struct kp_known_device *device =
        kp_devices_get(reader->devices, entry->text, entry->type == KP_JOURNAL_DISK_IO);

    device->work += entry->values[0] + entry->values[1];
    device->received += entry->values[0];
    device->bytes += entry->values[2] + entry->values[3];
    if (entry->id.size && !kp_build_id_equal(&entry->id, &device->last_bound))
        add_binding(device, reader->profile, &entry->id);
}

/* Its name is its disk's and a number, with a "p" between two digits. */
static bool is_part_of(const struct kp_known_device *part, const struct kp_known_device *disk)
{
    size_t length = strlen(disk->name);

    if (!part->is_disk || !disk->is_disk || !length || !kp_starts_with(part->name, disk->name))
        return false;
    const char *rest = part->name + length;

    if (isdigit((unsigned char)rest[-1]) && *rest++ != 'p')
        return false;
    return *rest && !rest[strspn(rest, "0123456789")];
}

static void pass_on_to_partitions(struct kp_devices *devices)
{
    KP_EACH(part, devices) {
        KP_EACH(disk, devices) {
            if (!is_part_of(part, disk))
                continue;
            part->is_partition = true;
            KP_EACH(driver, &disk->drivers)
                kp_strings_add_new(&part->drivers, *driver);
        }
    }
}

struct kp_error *kp_devices_read(struct kp_devices *devices, const struct kp_profile *profile)
{
    for (uint32_t i = 0; i < profile->sessions.count; i++)
        KP_TRY(kp_journals_visit(&profile->journals, &profile->sessions, i, add_entry,
                                 &(struct reader){.devices = devices, .profile = profile}));
    pass_on_to_partitions(devices);
    return NULL;
}

static uint64_t work_in(const struct kp_profile *profile, const struct kp_cell *cell)
{
    if (!kp_kinds[cell->kind].is_span)
        return 0;
    if (profile->measure->can_fail)
        return cell->detail <= KP_REQUEST_WRITE ? cell->amount.count : 0;
    return cell->runnable;
}

static void add_cell(struct kp_known_device *device, const struct kp_profile *profile,
                     const struct kp_cell *cell)
{
    if (kp_equal(device->name, kp_profile_device(profile, cell->device)))
        device->seen += work_in(profile, cell);
    for (uint32_t node = cell->node; node != KP_NONE; node = profile->nodes.at[node].parent) {
        uint32_t image = kp_profile_image_of(profile, profile->nodes.at[node].location);

        kp_strings_add_new(&device->drivers, profile->images.at[image]->label);
    }
}

void kp_devices_learn(struct kp_devices *devices, const struct kp_profile *profile)
{
    KP_EACH(cell, &profile->cells)
        KP_EACH(device, devices)
            if (cell->device &&
                kp_device_takes(device->name, kp_profile_device(profile, cell->device)))
                add_cell(device, profile, cell);
    pass_on_to_partitions(devices);
}

void kp_devices_release(struct kp_devices *devices)
{
    KP_EACH(device, devices) {
        kp_strings_release(&device->bound);
        kp_strings_release(&device->drivers);
    }
    kp_vec_release(devices);
}

bool kp_selects_any_of(const struct kp_profile *profile, const struct kp_strings *drivers)
{
    KP_EACH(image, &profile->images)
        if ((*image)->selected && kp_strings_contain(drivers, (*image)->label))
            return true;
    return false;
}
