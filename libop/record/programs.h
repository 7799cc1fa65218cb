/*
 * Works out which build a mapped file is, when it gets its first sample, and has its function names
 * kept (pending_images.h). The whole file is kept too if a report could not find it, as it was
 * deleted or lives in a container, or if it is somebody's own build, which will be rebuilt. Opening
 * a file can block, so that is the host's slow work. A program that runs again and again is known
 * after its first run, for as long as the kernel's caches show the same file at its path.
 */
#ifndef KP_RECORD_PROGRAMS_H
#define KP_RECORD_PROGRAMS_H

#include "record/pending_images.h"
#include "record/tasks.h"

/* Set `tasks` and `pending`; the rest starts zeroed. It must outlive its work. */
struct kp_programs {
    struct kp_tasks *tasks;
    struct kp_pending_images *pending;
    /* Counted by the owner, so that work can tell that it came too late for one. */
    unsigned batches;

    unsigned lookups; /* under way */
    struct kp_build_id vdso;
    /* Builds that have been handed to `pending`, each in the slot of its hash. */
    struct kp_build_id safe[1024];
    /* What lay at a path from one time of day to another, by a hash of path and id. */
    struct kp_known_path {
        uint64_t key, from, until;
        uint64_t status; /* a hash of it */
        struct kp_build_id id;
    } paths[256];
    /* The worker's alone: files by a hash of their status, as one with no build id is costly. */
    struct {
        uint64_t status;
        struct kp_build_id id;
        bool has_dwarf;
    } recent[256];
    /* The worker's too: the bytes that it has copied into memory for one batch. */
    unsigned copying_batch;
    uint64_t copied;
};

/*
 * Gives the mapping's file its region, when the work is done. The file is read even if the kernel
 * told its build id, since that leaves the symbols out. `origin` is a thread that has the mapping.
 */
void kp_programs_identify(struct kp_programs *programs, const struct kp_origin *origin,
                          const struct kp_mapping *mapping);
/* What stands in for a file's region that has no image yet, when a sample can wait no longer. */
const struct kp_region *kp_programs_best_known(const struct kp_region *region,
                                               const struct kp_region *otherwise);
/* Call when files that were kept may have been dropped. */
void kp_programs_recheck(struct kp_programs *programs);
/* The label for a file whose build cannot be known. */
struct kp_region kp_programs_unidentified(void);

#endif
