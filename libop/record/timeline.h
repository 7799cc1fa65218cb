/*
 * Cuts time into slices of a second, and at marks, pauses and flushes, and writes the journal.
 * It moves with the records' own times, so a mark or a pause takes effect at its exact moment
 * however late it is read. Times are monotonic, but for those in a kp_slice.
 */
#ifndef KP_RECORD_TIMELINE_H
#define KP_RECORD_TIMELINE_H

#include "kernel/host.h"
#include "store/format/batch.h"

/*
 * A batch with so many slices is written early. A wait that is still open is sent at each flush and
 * shared out among the slices since the last, which the timeline must then still have.
 */
#define KP_MOST_SLICES_IN_BATCH 1024

struct kp_timed_slice {
    uint64_t start, end;
    struct kp_slice wall;
};

/* Journals what the devices did since the last call. With no journal, it only notes totals. */
struct kp_device_reader {
    void (*read)(void *context, struct kp_buf *journal, struct kp_slice slice);
    void *context;
};

/* Set `host`, `batch` and, if wanted, `devices`. It belongs to the recorder's thread. */
struct kp_timeline {
    const struct kp_host *host;
    struct kp_batch **batch; /* where the owner keeps the one being built */
    struct kp_device_reader devices;

    uint64_t now;    /* how far it has moved; never goes back, and is 0 until it starts */
    uint64_t next;   /* when something next happens */
    uint64_t offset; /* from monotonic to wall-clock time; never shrinks within a session */
    uint64_t lead;   /* how far that is ahead of a wall clock that was set back */
    bool paused;
    struct kp_timed_slice open;
    uint64_t received, lost, throttled;        /* in the open slice */
    KP_VEC(struct kp_timed_slice) closed;      /* the latest, for records that come late */
    uint64_t forgotten_until;                  /* the end of the slices before those */
    size_t slices_in_batch;                    /* the owner clears it */
    KP_VEC(struct kp_journal_entry) scheduled; /* by time */
};

void kp_timeline_start(struct kp_timeline *timeline, uint64_t time, bool paused);
/*
 * A mark, pause, resume or stop, to take effect when the timeline gets to `time`. KP_JOURNAL_START
 * ends the pause that it was started in, and is no resume to the journal.
 */
void kp_timeline_schedule(struct kp_timeline *timeline, enum kp_journal_type type, uint64_t time,
                          const char *label);
void kp_timeline_advance(struct kp_timeline *timeline, uint64_t time);
/* Ends the open slice where the timeline stands. */
void kp_timeline_cut(struct kp_timeline *timeline);
/* Gives up its lead, and returns it. The open slice must have no samples yet. */
uint64_t kp_timeline_set_back(struct kp_timeline *timeline);
/* The slice that holds `time`; false if sampling was paused then. */
bool kp_timeline_slice_at(const struct kp_timeline *timeline, uint64_t time,
                          struct kp_slice *slice);
/* The first part of from..until that lies in one slice. False if there is none: all was paused. */
bool kp_timeline_next_part(const struct kp_timeline *timeline, uint64_t from, uint64_t until,
                           struct kp_timed_slice *part);
/* A slice that was looked up while it was open, with the end that it then got. */
struct kp_slice kp_timeline_as_closed(const struct kp_timeline *timeline, struct kp_slice slice);
/* Writes an entry to the journal, unless the timeline has yet to start. */
void kp_timeline_record(struct kp_timeline *timeline, struct kp_journal_entry entry);
void kp_timeline_release(struct kp_timeline *timeline);

#endif
