/*
 * What went wrong or fell short in a run, for every report on it to repeat. A note is stored as a
 * code with its arguments. Readers go by the code, and the sentence is made only to be shown, so it
 * can be reworded at any time.
 *
 *     kp_run_notes_add(&run->notes, KP_RUN_NOTE(KP_NOTE_MISSED_LOAD, "dpNic"));
 *     ...
 *     KP_EACH(note, &run->notes)
 *         if (note->code == KP_NOTE_MISSED_LOAD && kp_equal(note->arguments[0], "dpNic"))
 *             return kp_run_note_text(note);
 *
 * A new note needs a code here, and a sentence in run_note.c, which shows what its arguments are.
 */
#ifndef KP_STORE_FORMAT_RUN_NOTE_H
#define KP_STORE_FORMAT_RUN_NOTE_H

#include "store/format/container.h"

#define KP_NOTE_ARGUMENTS 4

/* These numbers are stored in files. */
enum kp_note_code {
    KP_NOTE_SENTENCE, /* any other text: see older_formats.h */
    KP_NOTE_NOT_RECORDED,
    KP_NOTE_MODULES_WITHOUT_BPF,
    KP_NOTE_MISSED_LOAD,
    KP_NOTE_LOAD_TRACE_GAP,
    KP_NOTE_NO_MODULE_FINALIZE,
    KP_NOTE_DRIVER_REQUESTS_LOST,
    KP_NOTE_PID_NAMESPACE,
    KP_NOTE_KERNEL_HIDDEN,
    KP_NOTE_IMAGES_CROWD,
    KP_NOTE_CLOCK_SET_BACK,
    KP_NOTE_MANIFEST_REBUILT,
    KP_NOTE_NOT_PRECISE,
    KP_NOTE_PERIOD_CHANGED,
    KP_NOTE_RATE_CHANGED,
    KP_NOTE_MULTIPLEXED,
    KP_NOTE_NO_COUNTER,
    KP_NOTE_CPUS_WITHOUT_EVENT,
    KP_NOTE_CPU_OFFLINE,
    KP_NOTE_CPU_ONLINE,
    KP_NOTE_MORE_CPUS_OFFLINE,
    KP_NOTE_MACHINE_SLEPT,
    KP_NOTE_WAITS_WITHOUT_BPF,
    KP_NOTE_NO_WAKERS,
    KP_NOTE_SOME_QUEUES_MISSING,
    KP_NOTE_SOME_ALLOCATORS_MISSING,
    KP_NOTE_NO_KERNEL_CODE,
    KP_NOTE_SOME_SPANS_MISSING,
    KP_NOTE_SPANS_WITHOUT_BPF,
    KP_NOTE_BOARD_LOST,
    KP_NOTE_CODES
};

/* It borrows its arguments. Those behind the last are NULL. */
struct kp_run_note {
    enum kp_note_code code;
    uint64_t unrecorded; /* the KP_RECORDED_* bits that it is about, if it is about only those */
    const char *arguments[KP_NOTE_ARGUMENTS];
};

#define KP_RUN_NOTE(note_code, ...)                                                                \
    (&(struct kp_run_note){.code = (note_code), .arguments = {__VA_ARGS__}})
#define KP_PLAIN_NOTE(note_code) KP_RUN_NOTE(note_code, NULL)

/* Laid out as a KP_VEC. A zeroed one is empty. */
struct kp_run_notes {
    struct kp_run_note *at;
    size_t count, capacity;
    struct kp_strings texts; /* owns the arguments */
};

/* Adds a copy, unless it has that note already. */
void kp_run_notes_add(struct kp_run_notes *notes, const struct kp_run_note *note);
void kp_run_notes_encode(struct kp_buf *out, const struct kp_run_notes *notes);
/* The caller checks the cursor. */
void kp_run_notes_decode(struct kp_cursor *cursor, struct kp_run_notes *notes);
void kp_run_notes_release(struct kp_run_notes *notes);

/* It has no full stop. The caller frees it. */
char *kp_run_note_text(const struct kp_run_note *note);

#endif
