#include "profile/select/device_names.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"

static bool has_word(const char *name, const char *word, size_t length)
{
    for (const char *at = name; length && *at; at++) {
        if (strncmp(at, word, length) != 0 || (at > name && isalnum((unsigned char)at[-1])))
            continue;
        unsigned char last = (unsigned char)word[length - 1], next = (unsigned char)at[length];

        if (!isalnum(next) || (isdigit(last) && next == 'q'))
            return true;
    }
    return false;
}

bool kp_device_takes(const char *device, const char *name)
{
    size_t length = strlen(device);

    /* Of the disk nvme0n1, the controller. Its partitions have no queues of their own. */
    if (kp_starts_with(device, "nvme") && !strchr(device, 'p') && strchr(device + 1, 'n'))
        length = (size_t)(strchr(device + 1, 'n') - device);
    return has_word(name, device, length);
}

bool kp_selection_takes_device(const struct kp_selection *selection, const struct kp_device *device)
{
    const char *name = device ? device->name : "unknown";

    KP_EACH(value, &selection->values[KP_TAG_DEVICE])
        if (kp_device_takes(*value, name) || fnmatch(*value, name, 0) == 0)
            return true;
    return !selection->values[KP_TAG_DEVICE].count;
}
