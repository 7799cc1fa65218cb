/*
 * What the store's tests share: a recorder of made-up commits, a reader that sums up all that it
 * can find, and system calls that fail or end the process on request. Linking it replaces those
 * calls. The replaced syncs do nothing, which a test cannot tell from the real ones.
 */
#ifndef KP_TESTS_STORE_RIG_H
#define KP_TESTS_STORE_RIG_H

#include "store/retention/retention.h"
#include "store/session/session.h"
#include "unit/unit.h"

#define RIG_START (UINT64_C(1800000000) * KP_SECOND)
enum {
    RIG_SERIALS = 4096
};

/* One commit. Its stacks have its serial number as their tid. */
struct rig_commit {
    uint32_t serial, build; /* the build of the module that every other sample hits */
    unsigned seconds;
    unsigned stacks[KP_STACK_KINDS]; /* in each second */
    unsigned marks;                  /* in each second, which they split */
};

struct rig {
    const char *path;
    struct kp_writer *writer;
    struct kp_retention retention;
    uint64_t run_start, now;
};

void rig_start(struct rig *rig);
void rig_stop(struct rig *rig);
/* Time moves on even if it fails. */
KP_RESULT rig_commit(struct rig *rig, const struct rig_commit *commit);
/* One turn of the daemon's worker when it has nothing to commit. Returns whether there was work. */
bool rig_retain_once(struct rig *rig);
void rig_retain(struct rig *rig);
struct kp_image rig_module(uint32_t build);

/* Everything that reports could show of a session. */
struct rig_contents {
    uint64_t counts[KP_STACK_KINDS];
    uint32_t by_serial[RIG_SERIALS][KP_STACK_KINDS];
    uint64_t time, marks, longest_slice;
    uint64_t nameless; /* modules with samples and no snapshot */
    /* The sums of the amounts that warnings say are missing. */
    uint64_t warnings, said_missing[KP_STACK_KINDS];
    bool said_time_missing;
};

KP_RESULT rig_read(const struct kp_session *session, struct rig_contents *contents);
/* Opens the current session, and fails the test on any error. */
void rig_read_current(const char *path, struct rig_contents *contents);

/* Counting from now, the Nth call that touches a file fails, or else ends the process. 0 is none.
 */
void rig_arm_fault(long n, bool fatal);
/* Returns whether the fault has happened. */
bool rig_disarm_fault(void);
/* Bytes read and written since the process began. */
extern _Atomic uint64_t rig_bytes_moved;

/* `quick`, or `full` if KPROF_SWEEP=full. */
size_t rig_effort(size_t quick, size_t full);

#endif
