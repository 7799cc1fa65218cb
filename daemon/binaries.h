/* Works out which build a user mapping is, when it gets its first sample. */
#ifndef KP_DAEMON_BINARIES_H
#define KP_DAEMON_BINARIES_H

#include "keeper.h"
#include "tasks.h"

struct binaries {
    struct keeper *keeper;
    /* Recent files by a hash of their status: one with no build id is costly to identify. */
    struct {
        uint64_t status;
        struct kp_build_id id;
    } recent[256];
    struct kp_build_id vdso;
};

/* Gives the mapping's binary its region: its build's, or a label if that cannot be known. */
const struct kp_region *binaries_identify(struct binaries *binaries, uint32_t tgid,
                                          const struct mapping *mapping);

#endif
