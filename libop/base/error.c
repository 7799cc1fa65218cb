#include "base/error.h"

#include <assert.h>

#include "base/string_list.h"

/* The text that the enclosing function's `format` and variable arguments make. */
#define FORMATTED(format)                                                                          \
    ({                                                                                             \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        char *text_ = kp_vformat(format, arguments_);                                              \
        va_end(arguments_);                                                                        \
        text_;                                                                                     \
    })

static struct kp_error *error_create(int code, bool usage, char *message)
{
    struct kp_error *error = KP_NEW(struct kp_error);

    error->code = code;
    error->usage = usage;
    error->message = message;
    return error;
}

void kp_error_destroy(struct kp_error *error)
{
    if (error)
        free(error->message);
    free(error);
}

struct kp_error *kp_error_new(const char *format, ...)
{
    return error_create(0, false, FORMATTED(format));
}

struct kp_error *kp_error_usage(const char *format, ...)
{
    return error_create(0, true, FORMATTED(format));
}

struct kp_error *kp_error_os(int code, const char *format, ...)
{
    char reason[128];
    KP_AUTO_FREE char *text = FORMATTED(format);

    return error_create(code, false,
                        kp_format("%s: %s", text, strerror_r(code, reason, sizeof reason)));
}

struct kp_error *kp_error_prefix(struct kp_error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    KP_AUTO_FREE char *text = FORMATTED(format);
    kp_replace_string(&error->message, kp_format("%s: %s", text, error->message));
    return error;
}

struct kp_error *kp_error_advise(struct kp_error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    KP_AUTO_FREE char *text = FORMATTED(format);
    kp_replace_string(&error->message, kp_format("%s; %s", error->message, text));
    return error;
}

bool kp_note_list_add(struct kp_note_list *list, const char *text, bool is_warning)
{
    KP_EACH(note, list)
        if (strcmp(note->text, text) == 0)
            return false;
    kp_vec_push(list, (struct kp_kept_note){.text = kp_strdup(text), .is_warning = is_warning});
    return true;
}

static void keep_note(void *list, const char *message)
{
    kp_note_list_add(list, message, false);
}

static void keep_warning(void *list, const char *message)
{
    kp_note_list_add(list, message, true);
}

struct kp_notes kp_note_list_listener(struct kp_note_list *list)
{
    return (struct kp_notes){.emit = keep_note, .context = list, .warn = keep_warning};
}

void kp_note_list_pass_on(const struct kp_note_list *list, const struct kp_notes *notes)
{
    KP_EACH(note, list) {
        if (note->is_warning)
            kp_warn(notes, "%s", note->text);
        else
            kp_note(notes, "%s", note->text);
    }
}

void kp_note_list_release(struct kp_note_list *list)
{
    KP_EACH(note, list)
        free(note->text);
    kp_vec_release(list);
}

static void tap_note(void *context, const char *message)
{
    struct kp_note_tap *tap = context;

    if (kp_note_list_add(&tap->heard, message, false))
        kp_note(tap->next, "%s", message);
}

static void tap_warning(void *context, const char *message)
{
    struct kp_note_tap *tap = context;

    if (kp_note_list_add(&tap->heard, message, true))
        kp_warn(tap->next, "%s", message);
}

const struct kp_notes *kp_note_tap_start(struct kp_note_tap *tap, const struct kp_notes *next)
{
    tap->next = next;
    tap->listener = (struct kp_notes){.emit = tap_note, .context = tap, .warn = tap_warning};
    return &tap->listener;
}

static void hold_note(void *list, const char *message)
{
    kp_strings_add_new(list, message);
}

struct kp_notes kp_notes_held_in(struct kp_strings *list)
{
    return (struct kp_notes){.emit = hold_note, .context = list};
}

void kp_note(const struct kp_notes *notes, const char *format, ...)
{
    if (!notes || !notes->emit)
        return;
    KP_AUTO_FREE char *text = FORMATTED(format);
    notes->emit(notes->context, text);
}

void kp_warn(const struct kp_notes *notes, const char *format, ...)
{
    KP_AUTO_FREE char *text = FORMATTED(format);

    if (notes && notes->warn)
        notes->warn(notes->context, text);
    else
        kp_note(notes, "warning: %s", text);
}

const char *kp_warning_text(const char *note)
{
    static const char start[] = "warning: ";

    if (strncmp(note, start, strlen(start)) != 0)
        return NULL;
    return note + strlen(start);
}

struct kp_error *kp_error_with_code(struct kp_error *error, int code)
{
    assert(error);
    error->code = code;
    return error;
}

bool kp_note_error(const struct kp_notes *notes, struct kp_error *error)
{
    if (error)
        kp_note(notes, "%s", error->message);
    return kp_succeeded(error);
}
