/*
 * Errors and notes. A function that can fail returns NULL on success, or an error that its caller
 * owns. A message names the cause and, where there is one, the remedy. Library code never prints:
 * what is worth saying but stops nothing goes to a kp_notes.
 */
#ifndef KP_BASE_ERROR_H
#define KP_BASE_ERROR_H

#include "base/memory.h"

/*
 * It owns its message, which has no full stop and no program's name, so that it can be extended.
 * That may quote text from outside: whoever shows it makes it printable.
 */
struct kp_error {
    int code;   /* an errno value, or 0 */
    bool usage; /* the command line is at fault: exit 2 */
    char *message;
};

#define KP_RESULT KP_MUST_CHECK struct kp_error *

KP_NEVER_NULL KP_PRINTF(1, 2) KP_RESULT kp_error_new(const char *format, ...);
KP_NEVER_NULL KP_PRINTF(1, 2) KP_RESULT kp_error_usage(const char *format, ...);
/* Adds ": " and the text of `code`. */
KP_NEVER_NULL KP_PRINTF(2, 3) KP_RESULT kp_error_os(int code, const char *format, ...);
/* These two pass NULL through. "PREFIX: message", and "message; ADVICE". */
KP_PRINTF(2, 3) KP_RESULT kp_error_prefix(struct kp_error *error, const char *format, ...);
KP_PRINTF(2, 3) KP_RESULT kp_error_advise(struct kp_error *error, const char *format, ...);
/* Sets the code that callers tell it by, and returns it. `error` must not be NULL. */
KP_RESULT kp_error_with_code(struct kp_error *error, int code);
void kp_error_destroy(struct kp_error *error);
KP_DEFINE_AUTO(kp_error)
#define KP_AUTO_ERROR KP_CLEANUP(kp_error_cleanup)

/* Whether a call succeeded, for callers that have no use for the reason. It destroys the error. */
static inline bool kp_succeeded(struct kp_error *error)
{
    bool succeeded = !error;

    kp_error_destroy(error);
    return succeeded;
}

/* Returns the call's error, if it has one, from the enclosing function. */
#define KP_TRY(call)                                                                               \
    do {                                                                                           \
        struct kp_error *failure_ = (call);                                                        \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)

/*
 * A listener, which is borrowed wherever it is passed. `emit` runs on the thread that makes the
 * note, and must copy the message to keep it. A listener that tells warnings apart has `warn`
 * for them. For any other they are notes that start with "warning: ".
 */
struct kp_notes {
    void (*emit)(void *context, const char *message);
    void *context;
    void (*warn)(void *context, const char *message);
};

struct kp_kept_note {
    char *text;
    bool is_warning;
};

/* Notes and warnings, each once, to be shown later. It is laid out as a KP_VEC, and owns them. */
struct kp_note_list {
    struct kp_kept_note *at;
    size_t count, capacity;
};

/* Returns whether it was new. */
bool kp_note_list_add(struct kp_note_list *list, const char *text, bool is_warning);
/* A listener that adds to the list. */
struct kp_notes kp_note_list_listener(struct kp_note_list *list);
void kp_note_list_pass_on(const struct kp_note_list *list, const struct kp_notes *notes);
void kp_note_list_release(struct kp_note_list *list);
#define KP_AUTO_NOTE_LIST KP_CLEANUP(kp_note_list_release)

/* A listener that keeps what it hears, and passes each on when it first hears it. */
struct kp_note_tap {
    struct kp_note_list heard; /* its owner releases it */
    const struct kp_notes *next;
    struct kp_notes listener;
};

/* Returns its listener. From then on it must not move. */
const struct kp_notes *kp_note_tap_start(struct kp_note_tap *tap, const struct kp_notes *next);

struct kp_strings;

/* For notes that are all of one sort, such as damage: they go to a list of texts, each once. */
struct kp_notes kp_notes_held_in(struct kp_strings *list);
/* `notes` may be NULL, which discards the note. */
KP_PRINTF(2, 3) void kp_note(const struct kp_notes *notes, const char *format, ...);
/* The same, for what makes a result wrong or incomplete. */
KP_PRINTF(2, 3) void kp_warn(const struct kp_notes *notes, const char *format, ...);
/* What follows "warning: ", or NULL if the note is no warning. */
const char *kp_warning_text(const char *note);
/* Turns an error, if there is one, into a note, and destroys it. Returns whether there was none. */
bool kp_note_error(const struct kp_notes *notes, struct kp_error *error);

#endif
