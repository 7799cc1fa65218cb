/*
 * The manifest says what a session holds: its runs with their books, and each file with the length
 * that has been committed. Replacing it is the one step that makes new data visible. It holds all
 * that a report's header needs, so that a report on one module reads no other file.
 *
 * A session is a series of segments, in the order of recording. The journal and each image have a
 * file of their own in each segment. Only the last segment grows, so old data can be dropped by
 * deleting files, and merged without touching the rest.
 */
#ifndef KP_STORE_FORMAT_MANIFEST_H
#define KP_STORE_FORMAT_MANIFEST_H

#include "store/format/block.h"
#include "store/format/books.h"

/* The oldest runs are folded into one when there are more. */
#define KP_RUN_LIMIT 4096
#define KP_MANIFEST_RECORD_LIMIT (1U << 20)

#define KP_SEEK_POINTS 2

/* An offset in a file before which nothing is later than `time`: see seek.h. Zeroed, it is unused.
 */
struct kp_seek_point {
    uint64_t time;
    uint64_t offset, count; /* the file's length and count at that time */
};

/* The first three fields make its name. A name is never used for other contents. */
struct kp_stored_file {
    uint64_t first, last; /* the numbers of the segments whose data it holds */
    uint64_t generation;  /* 0 as recorded; for a rewritten file, the commit that began it */
    uint64_t length;      /* committed; 0 for the empty file that a module gets when it loads */
    uint64_t count;       /* the sum of its rows' counts; in the journal, of its slices' lengths */

    /* These only save reading, and are right when zeroed. */
    struct kp_seek_point seek_points[KP_SEEK_POINTS]; /* the older first; within length and count */
    uint64_t absent_marks; /* in the journal: the bits that none of its marks hashes to */
};

/* Sorted by `first`. Each file lies within one segment. */
struct kp_stored_files {
    struct kp_stored_file *at;
    size_t count, capacity;
};

/* These bits are stored in files. */
enum {
    KP_SEGMENT_CLOSED = 1,    /* nothing more is appended; true of all but the last */
    KP_SEGMENT_MERGED = 2,    /* into minutes, or found not to allow that */
    KP_SEGMENT_STUCK = 4,     /* rewriting it gains nothing, so it can only be dropped whole */
    KP_SEGMENT_ESTIMATED = 8, /* its sampled time, and its journal's count, may be a little off */
};

/* A closed segment's file of sums: see rollup.h. It is zeroed until one has been tried. */
struct kp_rollup_file {
    uint64_t generation; /* the commit that began it */
    uint64_t length;     /* 0 if there is no file, since it would have saved nothing */
    uint64_t contents;   /* where its last block starts, which lists the others */
};

/* Segments that are merged into one keep their numbers, as a range. */
struct kp_session_segment {
    uint64_t first, last;
    /*
     * Time never goes back within a timebase. A new one begins when a run starts before the last
     * one's end, because the clock was set back, and is known by that run's start.
     */
    uint64_t timebase;
    /* Of its slices and samples. Nothing in it is later, but a wait or a free may be earlier. */
    struct kp_slice span;
    uint64_t sampled_time;
    uint64_t flags; /* KP_SEGMENT_* */
    struct kp_rollup_file rollup;
};

/* Every image in any stack has an entry, and so has every module that was seen loaded. */
struct kp_entry {
    struct kp_image image;
    struct kp_stored_files files;
    uint64_t samples; /* in all its files; 0 for the other kinds of stack */
    uint64_t last_seen, last_load;
    uint64_t last_segment; /* the last one that mentions it */
};

KP_DEFINE_MAP_TYPE(kp_entries, struct kp_entry)

/* What is gone of one kind of stack. */
struct kp_loss {
    uint64_t expired; /* dropped for --max-size */
    /* Only for a kind that gives way: its rows before this time, in this timebase, are gone. */
    uint64_t expired_before, expired_timebase;
    uint64_t damaged; /* given up by kp_doctor --repair */
};

/* A file that no longer belongs to the session, and is deleted once no reader can want it. */
struct kp_retired_file {
    char *name;
    uint64_t sequence; /* of the first manifest without it */
    uint64_t noticed;  /* not stored: when a reader was first found in the way */
};

/*
 * Owns all that it points to. A zeroed one is that of an empty session. The writer's belongs to the
 * writer's thread; a reader's never changes, so threads may share it.
 */
struct kp_manifest {
    uint64_t sequence; /* counts the commits */
    uint64_t next_segment;
    /*
     * What --max-size has done: slices before these times are coarser, or gone. No segment starts
     * before `expired_before`, whatever the clock has done.
     */
    uint64_t merged_before, expired_before;
    uint64_t expired_time;
    uint64_t expired_marks, expired_events, expired_calls;
    uint64_t damaged_time; /* of the journal */
    struct kp_loss losses[KP_STACK_KINDS];
    KP_VEC(struct kp_run) runs;
    KP_VEC(struct kp_session_segment) segments;
    struct kp_stored_files journal;
    struct kp_entries entries;
    KP_VEC(struct kp_retired_file) retired;
    uint64_t saved_size; /* of its file after the last save by this process, or 0 */
};

void kp_manifest_release(struct kp_manifest *manifest);
#define KP_AUTO_MANIFEST KP_CLEANUP(kp_manifest_release)

struct kp_entry *kp_manifest_find(const struct kp_manifest *manifest, const struct kp_image *image);
/*
 * Finds the entry, or adds it, which moves the others. It takes on the image's path, unless its own
 * still leads to the program.
 */
struct kp_entry *kp_manifest_entry(struct kp_manifest *manifest, const struct kp_image *image);
/* The files of the image's entry, which it may add. If `image` is NULL, those of the journal. */
struct kp_stored_files *kp_manifest_files(struct kp_manifest *manifest,
                                          const struct kp_image *image);
/* Call after removing entries, or changing their files. */
void kp_manifest_reindex(struct kp_manifest *manifest);

/* The run that a slice ending at `end` belongs to; NULL only if there are no runs. */
const struct kp_run *kp_manifest_run_until(const struct kp_manifest *manifest, uint64_t end);
/* Adds the counters of `run` to those of the run with the same start, and takes over the rest. */
void kp_manifest_add_run(struct kp_manifest *manifest, const struct kp_run *run);
/* One counter, summed over the runs. */
uint64_t kp_manifest_counter(const struct kp_manifest *manifest, enum kp_counter counter);
/*
 * Makes a kind's books (books.h) agree with its files. The last run takes what no run has booked,
 * and what is booked and is not there counts as damaged. There must be a run.
 */
void kp_manifest_settle_books(struct kp_manifest *manifest, enum kp_stack_kind kind);

/* The segment that has this number in its range, or NULL. */
struct kp_session_segment *kp_manifest_segment(const struct kp_manifest *manifest, uint64_t number);
/* Takes over `name`, that of a file which the next commit leaves out. */
void kp_manifest_retire(struct kp_manifest *manifest, char *name);
bool kp_manifest_is_retired(const struct kp_manifest *manifest, const char *name);
/* Restores the rule that no segment starts before `expired_before`. */
void kp_manifest_limit_expiry(struct kp_manifest *manifest);

void kp_stored_files_encode(struct kp_buf *out, const struct kp_stored_files *files);
/* The caller checks the cursor. */
void kp_stored_files_decode(struct kp_cursor *cursor, struct kp_stored_files *files);

static inline bool kp_segment_has(const struct kp_session_segment *segment,
                                  const struct kp_stored_file *file)
{
    return segment->first <= file->first && file->last <= segment->last;
}

/* Widens `span` to cover `more`. A zeroed span covers nothing. */
static inline void kp_span_cover(struct kp_slice *span, struct kp_slice more)
{
    if (!more.end)
        return;
    if (!span->end || more.start < span->start)
        span->start = more.start;
    span->end = KP_MAX(span->end, more.end);
}

#endif
