#include "daemon/source/source.h"

#include "base/merge.h"

void sources_add(struct sources *sources, struct source *source)
{
    kp_vec_push(&sources->list, source);
}

static void merge_records(const struct sources *sources, uint64_t until)
{
    struct kp_merge merge KP_CLEANUP(kp_merge_release) = {0};
    struct source *source;

    KP_EACH(each, &sources->list)
        if ((*each)->first)
            kp_merge_add(&merge, *each, (*each)->first(*each, until));
    while ((source = kp_merge_first(&merge, until)))
        kp_merge_advance(&merge, source->take(source, KP_MIN(kp_merge_turn_end(&merge), until)));
}

uint64_t sources_catch_up(const struct sources *sources)
{
    /* The time comes first: whatever a record up to it depends on has been sent by then. */
    uint64_t now = kp_host_now(sources->host), next = KP_FOREVER;

    KP_EACH(source, &sources->list) {
        uint64_t due = (*source)->read ? (*source)->read(*source, now) : KP_FOREVER;

        next = KP_MIN(next, due);
    }
    merge_records(sources, now);
    KP_EACH(source, &sources->list) {
        uint64_t due = (*source)->caught_up ? (*source)->caught_up(*source, now) : KP_FOREVER;

        next = KP_MIN(next, due);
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

void sources_release(struct sources *sources)
{
    KP_EACH(source, &sources->list)
        (*source)->destroy(*source);
    kp_vec_release(&sources->list);
}
