/*
 * Which names stand for the same device. A poll has its interface's name, but drivers name their
 * interrupts as they like, mostly after the interface or the controller and the queue:
 *
 *     eth0     takes eth0, eth0-TxRx-3 and i40e-eth0-TxRx-3, but not eth01 or veth0
 *     nvme0    takes nvme0q1, and so does the disk nvme0n1
 */
#ifndef KP_PROFILE_SELECT_DEVICE_NAMES_H
#define KP_PROFILE_SELECT_DEVICE_NAMES_H

#include "profile/select/selection.h"

/* Whether `name` is that device, or one of its queues. */
bool kp_device_takes(const char *device, const char *name);
/* `device` is NULL if it is not known, which device:unknown selects. */
bool kp_selection_takes_device(const struct kp_selection *selection,
                               const struct kp_device *device);

#endif
