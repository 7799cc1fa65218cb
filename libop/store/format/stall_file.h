/*
 * The stalls that a session keeps: stalls/TIME-CLASS-RANK.kpc, one block that holds a stretch
 * (stretch.h). They are result files (result_file.h), as those of kp_calls are.
 *
 * The name has all that is needed to choose which to give up. CLASS stands for the trigger, driver,
 * device and operation, and a higher RANK is worse. The class with the most files loses its lowest,
 * so that a flood from one device cannot push out another's only stall.
 */
#ifndef KP_STORE_FORMAT_STALL_FILE_H
#define KP_STORE_FORMAT_STALL_FILE_H

#include "store/format/manifest.h"

#define KP_MOST_STALL_FILES 100

struct kp_stall_rank {
    uint64_t time, rank;
    uint32_t class;
};

/* One that is yet to be written. It owns its body. */
struct kp_stall_file {
    struct kp_stall_rank rank;
    struct kp_buf body;
};

typedef KP_VEC(struct kp_stall_file) kp_stall_files;

void kp_stall_files_release(kp_stall_files *files);

/* Of `count`, which is not 0, the position of the one that is least missed. */
size_t kp_stall_least_missed(const struct kp_stall_rank *ranks, size_t count);

/*
 * Writes those of `added` that are among the worst, and retires the files for which there is then
 * no room in `*bytes`, or whose time has expired. That then has the bytes of those that stay.
 */
KP_RESULT kp_stall_files_keep(int session, struct kp_manifest *manifest,
                              const kp_stall_files *added, uint64_t *bytes);

#endif
