/* --per: what costs are divided by. The journal has each of these for every slice. */
#ifndef KP_PROFILE_COMPARE_DIVISOR_H
#define KP_PROFILE_COMPARE_DIVISOR_H

#include "profile/profile.h"

enum kp_per {
    KP_PER_SECOND,
    KP_PER_PACKET, /* in and out together, like the bytes */
    KP_PER_BYTE,
    KP_PER_IO, /* completed reads and writes */
    KP_PER_RUN
};

struct kp_divisor {
    bool given;
    enum kp_per unit;
    char device[64];      /* a network interface or a block device; "" for seconds and runs */
    double mean_bytes[2]; /* of a packet or request on each side, from kp_divisor_find_busiest() */
};

/* "packet:eth0", "byte:eth0", "io:nvme0n1", "run" or "second"; NULL is the last, not given. */
KP_RESULT kp_divisor_parse(const char *text, struct kp_divisor *divisor);
const char *kp_divisor_name(const struct kp_divisor *divisor);
/*
 * The packets or requests of the device that did most in the one profile where it did less, unless
 * it is known to be another driver's. False, and no change, if none was busy in both.
 */
bool kp_divisor_find_busiest(struct kp_profile *const profiles[2], struct kp_divisor *divisor);
/* How much of the divisor a record of the journal tells of. A run is told in seconds. */
double kp_divisor_quantity(const struct kp_divisor *divisor, const struct kp_journal_entry *entry);
/* Why the profile has none of it, and what it has instead. */
KP_RESULT kp_divisor_missing(const struct kp_divisor *divisor, const struct kp_profile *profile);

#endif
