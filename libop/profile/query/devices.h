/*
 * The interfaces and disks that did any work, and whose they are. This is the one place that
 * decides it. A device is a driver's if sysfs had it bound to that module, or if that driver's
 * handlers, requests or samples were for it, under any name that device_names.h takes for it:
 *
 *     KP_AUTO_DEVICES struct kp_devices devices = {0};
 *
 *     KP_TRY(kp_devices_read(&devices, profile));
 *     kp_devices_learn(&devices, handlers);
 *     KP_EACH(device, &devices)
 *         if (kp_device_is_of(device, "ahci"))
 *             printf("%s: %ju requests\n", device->name, device->work);
 */
#ifndef KP_PROFILE_QUERY_DEVICES_H
#define KP_PROFILE_QUERY_DEVICES_H

#include "profile/profile.h"

/* Drivers go by their images' labels. */
struct kp_known_device {
    char name[KP_DEVICE_NAME_SIZE];
    bool is_disk, is_partition; /* a partition has its disk's drivers, and a part of its work */
    uint64_t work, bytes;       /* packets in and out, or reads and writes, as the kernel counted */
    uint64_t received;
    uint64_t seen; /* the packets that were polled for, or the requests that were timed */
    struct kp_strings bound, drivers; /* the second has the first too */
    struct kp_build_id last_bound;    /* private */
};

/* Laid out as a KP_VEC. */
struct kp_devices {
    struct kp_known_device *at;
    size_t count, capacity;
};

/* From the journals of the selected time. */
KP_RESULT kp_devices_read(struct kp_devices *devices, const struct kp_profile *profile);
/* From a profile that tells devices apart. */
void kp_devices_learn(struct kp_devices *devices, const struct kp_profile *profile);
void kp_devices_release(struct kp_devices *devices);
#define KP_AUTO_DEVICES KP_CLEANUP(kp_devices_release)

/* NULL if it is not there. The second adds it then. */
struct kp_known_device *kp_devices_find(const struct kp_devices *devices, const char *name,
                                        bool is_disk);
struct kp_known_device *kp_devices_get(struct kp_devices *devices, const char *name, bool is_disk);

/* Whether any of these labels is that of an image that the profile selects. */
bool kp_selects_any_of(const struct kp_profile *profile, const struct kp_strings *drivers);

static inline bool kp_device_is_of(const struct kp_known_device *device, const char *driver)
{
    return kp_strings_contain(&device->drivers, driver);
}

#endif
