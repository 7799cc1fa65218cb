/*
 * A selection that is open. Opening pins its sessions, resolves its time range and chooses its
 * builds, once. Every query on it then sees the same moment of a live session, and they all share
 * the symbols that any of them has read.
 *
 *     struct kp_query running = {.by = KP_BY(STACK)}, waits = {.measure = KP_MEASURE_WAITS};
 *     KP_AUTO(kp_reading) reading = kp_reading_create(selection, NULL);
 *     KP_AUTO(kp_profile) samples = NULL, *sleeps = NULL;
 *
 *     KP_TRY(kp_reading_open(reading, &running));
 *     KP_TRY(kp_reading_query(reading, running, &samples));
 *     KP_TRY(kp_reading_query(reading, waits, &sleeps));
 *
 * profile/load/loader.h has the queries. A reading outlives its profiles, on one thread.
 */
#ifndef KP_PROFILE_SELECT_READING_H
#define KP_PROFILE_SELECT_READING_H

#include "profile/select/image_set.h"
#include "profile/select/query.h"
#include "symbols/binary.h"
#include "symbols/frame_rules.h"

struct kp_reading {
    /* It borrows the values. Its notes reach the caller's listener, each of them once. */
    struct kp_selection selection;
    struct kp_session_set sessions;
    kp_slices ranges; /* one for each session */
    struct kp_image_set images;

    /* Private. All but `owner` are used only in the owner. */
    struct kp_reading *owner; /* of the sessions and the symbols: itself, or the one it is beside */
    const struct kp_reading *beside;
    struct kp_finder finder;
    struct kp_frame_rules *frame_rules;
    struct kp_image_set named; /* the images that have been asked for their `binary` */
    struct kp_notes relay;
    const struct kp_notes *listener;
    struct kp_names said;
};

/*
 * `beside` is NULL, or an open reading that outlives this one. If both name the same sessions they
 * share them, and so their moment, and a time of day means the day that it does there.
 */
struct kp_reading *kp_reading_create(const struct kp_selection *selection,
                                     struct kp_reading *beside);
/*
 * A name means the newest build that has something for the query `main`. If the caller has put
 * sessions in, it takes those.
 */
KP_RESULT kp_reading_open(struct kp_reading *reading, const struct kp_query *main);
void kp_reading_destroy(struct kp_reading *reading);
KP_DEFINE_AUTO(kp_reading)

/* Gives an empty finder the reading's sessions and directories to look in. */
void kp_reading_set_up_finder(const struct kp_reading *reading, struct kp_finder *finder);
/* Where the reading keeps an image's symbols. Its `binary` is NULL until they are read. */
struct kp_profile_image *kp_reading_symbols_of(struct kp_reading *reading,
                                               const struct kp_image *image);
struct kp_frame_rules *kp_reading_frame_rules(struct kp_reading *reading);
/* Takes a struct kp_reading, which owns the binary. */
struct kp_binary *kp_reading_binary(void *reading, const struct kp_image *image);

#endif
