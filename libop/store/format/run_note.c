#include "store/format/run_note.h"

enum {
    MOST_NOTES = 4096
};

/* $1 stands for the first argument. */
static const char *const sentences[KP_NOTE_CODES] = {
    [KP_NOTE_SENTENCE] = "$1",
    [KP_NOTE_NOT_RECORDED] = "$1 are not recorded: $2",
    [KP_NOTE_MODULES_WITHOUT_BPF] = "modules are watched without BPF ($1): $2",
    [KP_NOTE_MISSED_LOAD] =
        "$1 was loaded, but had gone before it could be described, so its samples are unknown; "
        "keep it loaded for longer, or give kp_start its directory with --image-path",
    [KP_NOTE_LOAD_TRACE_GAP] =
        "the tracing of module loads had a gap, as a CPU came or went or its buffer was full; a "
        "short-lived module may have been missed then",
    [KP_NOTE_NO_MODULE_FINALIZE] = "module_finalize cannot be probed, so time in module parameter "
                                   "setters during a load is unknown",
    [KP_NOTE_DRIVER_REQUESTS_LOST] =
        "a driver sent marks, pauses or resumes too fast, and some were passed over",
    [KP_NOTE_PID_NAMESPACE] = "kprofd ran in a PID namespace, so programs outside it are unknown, "
                              "under the task (outside)",
    [KP_NOTE_KERNEL_HIDDEN] = "the kernel hides its addresses, so its samples are unknown; run as "
                              "root with 'sysctl kernel.kptr_restrict=1'",
    [KP_NOTE_IMAGES_CROWD] =
        "the binaries that are in use take most of --max-size, so the session may exceed it",
    [KP_NOTE_CLOCK_SET_BACK] = "the clock was set back while kprofd ran, and the samples up to "
                               "then were saved as a session of their own",
    [KP_NOTE_MANIFEST_REBUILT] = "the manifest was rebuilt from the samples, so the machine and "
                                 "the counts of samples that were lost or dropped are unknown",
    [KP_NOTE_BOARD_LOST] = "the recording ends early, without its last moments: $1",
    [KP_NOTE_NOT_PRECISE] = "this machine cannot sample $1 precisely, so :p was ignored",
    [KP_NOTE_PERIOD_CHANGED] = "$1, so the period of $2 was $3 to $4; estimates allow for it",
    [KP_NOTE_RATE_CHANGED] = "$1, so the rate of $2 was $3 to $4 Hz; estimates allow for it",
    [KP_NOTE_MULTIPLEXED] = "$1 was multiplexed with other events, and had a counter for $2% of "
                            "the time; its estimates are scaled up to allow for that",
    [KP_NOTE_NO_COUNTER] =
        "$1 at times had no counter at all, so its estimates are too low; record fewer events, "
        "stop other profilers, or set kernel.nmi_watchdog=0",
    [KP_NOTE_CPUS_WITHOUT_EVENT] = "$1 is no event of the CPUs $2, so they have no samples of it",
    [KP_NOTE_CPU_OFFLINE] = "CPU $1 went offline at $2",
    [KP_NOTE_CPU_ONLINE] = "CPU $1 is back online, and has no samples of the $2 before $3",
    [KP_NOTE_MORE_CPUS_OFFLINE] =
        "CPUs went offline more often, and have no samples of those times",
    [KP_NOTE_MACHINE_SLEPT] = "the machine slept, or CPUs may have been offline unseen; there are "
                              "no samples of such a time",
    [KP_NOTE_WAITS_WITHOUT_BPF] = "waits are recorded without BPF ($1), which slows each switch of "
                                  "tasks more, and misses those that began before the start",
    [KP_NOTE_NO_WAKERS] = "the sched_waking tracepoint cannot be used here, so waits have no "
                          "wakers, and their runnable time is not told apart",
    [KP_NOTE_SOME_QUEUES_MISSING] = "this kernel does not let BPF probe all its functions, so the "
                                    "queue delays of tasklets or of interrupt threads are missing",
    [KP_NOTE_SOME_ALLOCATORS_MISSING] =
        "this kernel does not let BPF probe its functions, so --memory leaves out vmalloc, skbs, "
        "page fragments and DMA$1",
    [KP_NOTE_SOME_SPANS_MISSING] = "these kinds of $1 cannot be recorded here: $2",
    [KP_NOTE_SPANS_WITHOUT_BPF] =
        "handlers are recorded without BPF ($1), which costs more; a handler that ran only "
        "for a moment may be unknown, and udelay() in one is not led to its line",
    [KP_NOTE_NO_KERNEL_CODE] =
        "/proc/kcore cannot be read ($1), so time with interrupts off is seen only at unlock "
        "helpers, and is that of the function named or of one that it called; without BPF the same "
        "holds for waits, and locks' holders are not named",
};

static size_t count_arguments(const struct kp_run_note *note)
{
    size_t count = 0;

    while (count < KP_NOTE_ARGUMENTS && note->arguments[count])
        count++;
    return count;
}

static bool is_same(const struct kp_run_note *a, const struct kp_run_note *b)
{
    size_t count = count_arguments(a);

    if (a->code != b->code || a->unrecorded != b->unrecorded || count != count_arguments(b))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!kp_equal(a->arguments[i], b->arguments[i]))
            return false;
    return true;
}

static void append(struct kp_run_notes *notes, const struct kp_run_note *note)
{
    struct kp_run_note copy = {.code = note->code, .unrecorded = note->unrecorded};

    for (size_t i = 0; i < count_arguments(note); i++) {
        kp_strings_add(&notes->texts, note->arguments[i]);
        copy.arguments[i] = *kp_vec_last(&notes->texts);
    }
    kp_vec_push(notes, copy);
}

void kp_run_notes_add(struct kp_run_notes *notes, const struct kp_run_note *note)
{
    KP_EACH(known, notes)
        if (is_same(known, note))
            return;
    append(notes, note);
}

void kp_run_notes_encode(struct kp_buf *out, const struct kp_run_notes *notes)
{
    kp_buf_varint(out, notes->count);
    KP_EACH(note, notes) {
        KP_PUT_NUMBERS(out, note->code, note->unrecorded, count_arguments(note));
        for (size_t i = 0; i < count_arguments(note); i++)
            kp_buf_string(out, note->arguments[i]);
    }
}

void kp_run_notes_decode(struct kp_cursor *cursor, struct kp_run_notes *notes)
{
    for (uint32_t left = kp_cursor_count(cursor, MOST_NOTES); left && !cursor->failed; left--) {
        struct kp_run_note note = {.code = (uint32_t)kp_cursor_varint(cursor)};

        note.unrecorded = kp_cursor_varint(cursor);
        uint32_t count = kp_cursor_count(cursor, KP_NOTE_ARGUMENTS);

        for (uint32_t i = 0; i < count; i++) {
            kp_vec_push(&notes->texts, kp_cursor_string(cursor));
            note.arguments[i] = *kp_vec_last(&notes->texts);
        }
        kp_vec_push(notes, note);
    }
}

void kp_run_notes_release(struct kp_run_notes *notes)
{
    kp_strings_release(&notes->texts);
    kp_vec_release(notes);
}

char *kp_run_note_text(const struct kp_run_note *note)
{
    struct kp_buf text = {0};

    if (note->code >= KP_NOTE_CODES)
        return kp_format("the recording has note %u, which only a newer kprof can explain",
                         note->code);
    for (const char *at = sentences[note->code]; *at; at++) {
        if (*at != '$') {
            kp_buf_printf(&text, "%c", *at);
            continue;
        }
        const char *argument = note->arguments[*++at - '1'];

        kp_buf_puts(&text, argument ? argument : "?");
    }
    return kp_buf_text(&text);
}
