#include "daemon/source/source.h"

uint64_t sources_catch_up(const struct sources *sources)
{
    /* The time comes first: whatever a record up to it depends on has been sent by then. */
    uint64_t now = kp_host_now(sources->host), next = KP_FOREVER;

    KP_EACH(source, &sources->list) {
        uint64_t wanted = (*source)->read(*source, now);
        next = KP_MIN(next, wanted);
    }
    kp_recorder_caught_up(sources->recorder, now);
    return next;
}

void sources_enable(const struct sources *sources, bool enabled)
{
    KP_EACH(source, &sources->list)
        if ((*source)->enable)
            (*source)->enable(*source, enabled);
}

void sources_sync(const struct sources *sources)
{
    KP_EACH(source, &sources->list)
        if ((*source)->sync)
            (*source)->sync(*source);
}

struct source_status sources_describe(const struct sources *sources)
{
    struct source_status status = {.module_watcher = "none"};

    KP_EACH(source, &sources->list)
        if ((*source)->describe)
            (*source)->describe(*source, &status);
    return status;
}

void sources_add_note(const struct sources *sources, const struct kp_run_note *note)
{
    KP_AUTO_FREE char *text = kp_run_note_text(note);

    kp_note(sources->notes, "%s", text);
    kp_recorder_note(sources->recorder, note);
}

void sources_note(const struct sources *sources, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    KP_AUTO_FREE char *text = kp_vformat(format, arguments);
    va_end(arguments);
    sources_add_note(sources, KP_RUN_NOTE(KP_NOTE_SENTENCE, text));
}

void sources_release(struct sources *sources)
{
    KP_EACH(source, &sources->list)
        (*source)->destroy(*source);
    kp_vec_release(&sources->list);
}
