/* A run is one stretch of recording, from kp_start to kp_stop: its machine, options and books. */
#ifndef KP_STORE_FORMAT_RUN_H
#define KP_STORE_FORMAT_RUN_H

#include "store/format/run_note.h"

/* These positions are stored in files. The first seven are the books of samples: see books.h. */
enum kp_counter {
    KP_RECEIVED,
    KP_STORED,
    KP_DROPPED_FILTERED,
    KP_DROPPED_PAUSED,
    KP_DROPPED_DISK,
    KP_DROPPED_MALFORMED,
    KP_LOST_SAMPLES,  /* a ring was full, so they never arrived */
    KP_LOST_MAPPINGS, /* records of processes, likewise */
    KP_LOST_MODULE_EVENTS,
    KP_THROTTLED_TIME, /* summed over CPUs */
    KP_SAMPLED_TIME,
    /* These never arrived, found a table full, or could not be written. */
    KP_LOST_WAITS,
    KP_LOST_QUEUE_DELAYS,
    KP_LOST_ALLOCATIONS,
    KP_LOST_FREES, /* so up to this many allocations seem live and are not */
    /* Gaps between timer samples that no code can be charged with: see record/irqs_off.h. */
    KP_UNEXPLAINED_TIME,
    /* Times that the kernel did not run a BPF program. Each is also counted as a lost record. */
    KP_SKIPPED_PROBES,
    /* Found their ring full, so their samples stay with the code that was interrupted. */
    KP_LOST_CLAIMS,
    /* Of timers and counters, on CPUs that were not idle. A window counts for all its periods. */
    KP_BUSY_SAMPLES,
    KP_OWN_PROBE_SAMPLES, /* those of them that are kprof's own cost: see record/own_cost.h */
    KP_OWN_TASK_SAMPLES,
    KP_LATE_SAMPLES, /* those that ended no window, and yet were as late as a long one's */
    KP_NAMED_COUNTERS,

    /* The books of the other kinds follow each other from here on. */
    KP_FIRST_BOOK = 32,
    KP_COUNTERS = 120
};
#define KP_BOOK_LINES 8

/* What a run recorded besides samples. These bits are stored in files. */
enum {
    KP_RECORDED_WAITS = 1,
    KP_RECORDED_QUEUE_DELAYS = 2,
    KP_RECORDED_ALLOCATIONS = 4,
    KP_RECORDED_IRQS_OFF = 8,
    KP_RECORDED_DISK_IO = 16,
    KP_RECORDED_HANDLERS = 128,
    KP_RECORDED_MAPPINGS = 1024,
    KP_RECORDED_STALLS = 2048,
    KP_RECORDED_REQUESTS = 8192,
    KP_RECORDED_DROPS = 16384,
    KP_RUN_GOES_ON = 1 << 20, /* set by all commits but its last */
    KP_RUN_VIRTUAL = 1 << 21, /* its machine was, and so its devices may have been */
};

/* Owns all that it points to. Its times never go back, though the next run may start earlier. */
struct kp_run {
    uint64_t start, end; /* the start identifies it */
    char *host, *release, *cpu_model;
    uint64_t cpus, mhz, stack_depth; /* 0 MHz is unknown, and a depth of 0 means no stacks */
    KP_VEC(struct kp_event_info) events;
    struct kp_strings image_paths;
    struct kp_strings filters; /* the options that keep samples out */
    char *drivers; /* the built-in code that counted as a module's: see kp_excerpt_offsets(). Or
                      NULL */
    struct kp_run_notes notes;
    char *on, *ssh_config; /* the options that reached its board; NULL or empty for none */
    uint64_t counters[KP_COUNTERS];
    uint64_t recorded; /* KP_RECORDED_* */
};

/* The sum of the four DROPPED, from an array of KP_COUNTERS. */
uint64_t kp_counters_dropped(const uint64_t *counters);

/* Why a run, which may be NULL, lacks any of `recorded` though it was asked for; or NULL. */
const struct kp_run_note *kp_run_find_failure(const struct kp_run *run, uint64_t recorded);

void kp_run_encode(struct kp_buf *out, const struct kp_run *run);
/* The caller checks the cursor, and releases the run either way. */
struct kp_run kp_run_decode(struct kp_cursor *cursor);
/* Parts of that, which older_formats.c shares. The setup is all up to the filters. */
void kp_run_decode_setup(struct kp_cursor *cursor, struct kp_run *run);
void kp_run_decode_counters(struct kp_cursor *cursor, struct kp_run *run);
void kp_get_strings(struct kp_cursor *cursor, struct kp_strings *strings);
struct kp_run kp_run_copy(const struct kp_run *run);
void kp_run_release(struct kp_run *run);

#endif
