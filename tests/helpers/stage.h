/*
 * The daemon without a kernel: a recorder and a session that are fed plain records, on a made-up
 * host whose clock moves only when it is told to, and whose slow work runs only in stage_wait().
 */
#ifndef KP_TESTS_HELPERS_STAGE_H
#define KP_TESTS_HELPERS_STAGE_H

#include "board/shelf.h"
#include "daemon/control/store_job.h"
#include "daemon/source/source.h"

#define STAGE_KERNEL UINT64_C(0xffffffff81000000)
#define STAGE_MODULES UINT64_C(0xffffffffc0000000)
enum {
    STAGE_FUNCTION_SIZE = 256,
    STAGE_MODULE_SIZE = 1 << 20,
    STAGE_PROGRAM_SIZE = 1 << 28
};

/* It must not move. A test may change all but the recorder. */
struct stage {
    char loaded_from[256]; /* the path of the modules that come next */
    struct kp_host host;   /* its root has no files until a test names another */
    struct kp_record_filter filter;
    struct kp_recorder *recorder;
    struct sources sources;
    struct store store;
    KP_VEC(struct kp_work *) work;
    struct kp_event event;
    struct kp_image kernel; /* which owns nothing */
    uint64_t now, wall_offset;
    uint32_t cpu, tid;
    size_t depth_limit;
    uint64_t lateness; /* of the next samples */
    uint64_t duration; /* of their period, if their cycles have a measured clock */
    uint64_t samples;  /* given so far */
    uint64_t tidying;  /* the real time that rollups and retention have taken */
};

/* `wall_start` is the time of day at which it begins. The kernel's functions follow each other. */
KP_RESULT stage_open(struct stage *stage, const char *directory, uint64_t wall_start,
                     const struct kp_strings *kernel);
void stage_close(struct stage *stage);
/* Plays to a running daemon's recorder instead. Then it has no store, and needs no closing. */
KP_RESULT stage_attach(struct stage *stage, struct kp_recorder *recorder, struct kp_shelf shelf,
                       const struct kp_strings *kernel);

/*
 * Loads a module into one of the places for modules, and returns its address, which is its handle.
 * `build` is its file, or any text.
 */
uint64_t stage_load(struct stage *stage, const char *name, const char *build, unsigned place,
                    const struct kp_strings *functions);
/* Maps `file` into the current task under the name `path`, and gives the address. */
KP_RESULT stage_map(struct stage *stage, unsigned place, const char *path, const char *file,
                    uint64_t *start);
/* Addresses come innermost first, with PERF_CONTEXT_USER between the kernel's and a program's. */
struct kp_call_chain stage_chain(const struct stage *stage, const uint64_t *addresses,
                                 size_t depth);
/* The current task and CPU, now. */
struct kp_origin stage_origin(const struct stage *stage);
/* Names the current event in the description of the run. stage_sample() does so by itself. */
void stage_list_event(struct stage *stage);
void stage_sample(struct stage *stage, const uint64_t *addresses, size_t depth);
/* Runs the slow work that is waiting, and moves the clock. */
void stage_wait(struct stage *stage, uint64_t duration);
/* Commits, and then shrinks the session as the daemon would. */
KP_RESULT stage_flush(struct stage *stage);
/* Commits, and leaves the session as a daemon would that stopped when it had begun to shrink it. */
KP_RESULT stage_interrupt_retention(struct stage *stage);

#endif
