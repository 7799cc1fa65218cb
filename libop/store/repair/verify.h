/* Reads every file of a session that a report could read, and says what is wrong. It writes
 * nothing. */
#ifndef KP_STORE_REPAIR_VERIFY_H
#define KP_STORE_REPAIR_VERIFY_H

#include "store/session/session.h"

/* Each says what `name`, `entry` and `file` are in a fault of that type. */
enum kp_fault_type {
    KP_FAULT_MANIFEST, /* it or its copy is damaged, or the manifest is missing */
    KP_FAULT_BLOCKS,   /* in `file` of `entry`, or of the journal if that is NULL */
    KP_FAULT_ROLLUP,   /* `name`, in the session, which is that of `segment`; no sample is lost */
    KP_FAULT_CALLS,    /* `name`, in the session */
    KP_FAULT_BINARY,   /* `name`, in the session directory, is a kept binary of `entry` */
    KP_FAULT_KEPT,     /* `name` is a snapshot, a source or another file kept for `entry` */
    KP_FAULT_CHECKSUM, /* `name` is an unreadable checksum, which says nothing against its file */
    KP_FAULT_NO_SNAPSHOT, /* `entry` has names only with its file; this is no damage */
};

/* Owns its strings, and points into the session's manifest. */
struct kp_fault {
    enum kp_fault_type type;
    char *message, *name;
    const struct kp_entry *entry;
    const struct kp_stored_file *file;
    const struct kp_session_segment *segment;
};

/* Start with a zeroed one. */
struct kp_verification {
    KP_VEC(struct kp_fault) faults;
    uint64_t counts[KP_STACK_KINDS]; /* of the rows that can be read */
    size_t closed_copies;            /* kept files that this user may not read */
};

KP_RESULT kp_session_verify(const struct kp_session *session, struct kp_verification *result);
void kp_verification_release(struct kp_verification *verification);
#define KP_AUTO_VERIFICATION KP_CLEANUP(kp_verification_release)

#endif
