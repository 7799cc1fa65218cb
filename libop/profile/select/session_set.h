/*
 * The sessions that a selection names, open for reading: those of a session directory, and those in
 * archives. No run is in a set twice, so sums over it count each sample once.
 */
#ifndef KP_PROFILE_SELECT_SESSION_SET_H
#define KP_PROFILE_SELECT_SESSION_SET_H

#include "profile/select/selection.h"
#include "store/archive/bundle.h"
#include "store/session/session.h"

/* Laid out as a KP_VEC. It owns its sessions, which other tables refer to by their position. */
struct kp_session_set {
    struct kp_session **at;
    size_t count, capacity;
    KP_VEC(struct kp_scratch) unpacked; /* the directories that archives were unpacked into */
};

/* On success the set has a session. `remarks` hears of one that was there twice; it may be NULL. */
KP_RESULT kp_session_set_open(struct kp_session_set *set, const struct kp_selection *selection,
                              const struct kp_notes *remarks);
void kp_session_set_release(struct kp_session_set *set);
#define KP_AUTO_SESSION_SET KP_CLEANUP(kp_session_set_release)

/* One counter, summed over all runs. */
uint64_t kp_session_set_counter(const struct kp_session_set *set, enum kp_counter counter);
/* The latest run, which describes the machine; NULL if there is none. */
const struct kp_run *kp_session_set_last_run(const struct kp_session_set *set);

#endif
