#include "profile/profile.h"

KP_DEFINE_MAP_FUNCTIONS_BY(kp_slice_map, struct kp_session_slice, session, slice.start)

/* A stack, a function and a line are made of addresses, and an address lies in an image. */
static unsigned add_implied_dimensions(const struct kp_query *query)
{
    unsigned by = query->by;

    if (kp_query_has_stacks(query))
        by |= KP_BY(STACK);
    if (by & (KP_BY(STACK) | KP_BY(SYMBOL) | KP_BY(LINE) | KP_BY(SOURCE)))
        by |= KP_BY(ADDRESS);
    if (by & KP_BY(ADDRESS))
        by |= KP_BY(IMAGE);
    if (kp_kinds[kp_measure_main_kind(query->measure)].is_span)
        by |= KP_BY(DEVICE) | KP_BY(SPAN_CLASS);
    if (kp_measure_info(query->measure)->field)
        by |= KP_BY(DEVICE) | KP_BY(FIELD);
    if (by & KP_BY(APP))
        by |= KP_BY(TASK);
    return by;
}

static bool picks_program(const struct kp_image_set *images)
{
    KP_EACH(image, images)
        if (images->narrowed && (*image)->selected && (*image)->image.kind != KP_IMAGE_KERNEL &&
            (*image)->image.kind != KP_IMAGE_MODULE)
            return true;
    return false;
}

struct kp_profile *kp_profile_create(struct kp_reading *reading, struct kp_query query)
{
    struct kp_profile *profile = KP_NEW(struct kp_profile);

    profile->reading = reading;
    profile->query = query;
    profile->measure = kp_measure_info(query.measure);
    profile->query.by = add_implied_dimensions(&query);
    profile->query.kernel_stacks &= !picks_program(&reading->images);
    if (!query.field)
        profile->query.field = profile->measure->field;
    profile->selection = KP_NEW(struct kp_selection);
    *profile->selection = reading->selection;
    profile->selection->measure = query.measure;
    profile->selection->idle_waits = query.idle_waits;
    profile->sessions = reading->sessions;
    profile->images = kp_image_set_copy(&reading->images);
    return profile;
}

void kp_profile_destroy(struct kp_profile *profile)
{
    if (!profile)
        return;
    free(profile->selection);
    kp_steps_release(&profile->steps);
    kp_journals_release(&profile->journals);
    kp_image_set_release(&profile->images);
    kp_strings_release(&profile->damage);
    kp_vec_release(&profile->columns);
    kp_vec_release(&profile->sections);
    kp_vec_release(&profile->locations);
    kp_vec_release(&profile->nodes);
    kp_vec_release(&profile->tasks);
    kp_slice_map_release(&profile->slices);
    kp_vec_release(&profile->cells);
    for (size_t i = 0; i < KP_MOST_COLUMNS; i++)
        kp_vec_release(&profile->slice_weights[i]);
    kp_vec_release(&profile->moved_nodes);
    kp_names_release(&profile->section_names);
    kp_names_release(&profile->devices);
    kp_names_release(&profile->field_names);
    kp_names_release(&profile->field_values);
    kp_reading_destroy(profile->own_reading);
    free(profile);
}

uint32_t kp_profile_slice(struct kp_profile *profile, uint32_t session, struct kp_slice slice)
{
    const struct kp_steps *steps = profile->query.steps ? profile->query.steps : &profile->steps;
    struct kp_session_slice step = {.slice = kp_steps_map(steps, slice, &profile->latest_step),
                                    .session = session};

    return kp_slice_map_add(&profile->slices, &step);
}

const struct kp_run *kp_profile_run_of(const struct kp_profile *profile, uint32_t slice)
{
    const struct kp_session_slice *sampled = &profile->slices.at[slice];

    return kp_manifest_run_until(&profile->sessions.at[sampled->session]->manifest,
                                 sampled->slice.end);
}

bool kp_profile_has_cost(const struct kp_profile *profile)
{
    KP_EACH(column, &profile->columns)
        if (!kp_amount_is_zero(column->total))
            return true;
    return false;
}

static char *word_that_picks(const struct kp_event_info *event, const struct kp_event_info *over)
{
    if (!kp_equal(event->name, over->name))
        return kp_format("event:%s", event->name);
    if (event->unit_mask != over->unit_mask)
        return kp_format("unit-mask:0x%02jx", (uintmax_t)event->unit_mask);
    return kp_strdup("its session or time alone");
}

uint32_t kp_profile_single_column(const struct kp_profile *profile)
{
    const struct kp_column *shown = NULL;

    KP_EACH(column, &profile->columns) {
        if (kp_amount_is_zero(column->total))
            continue;
        if (!shown) {
            shown = column;
            continue;
        }
        KP_AUTO_FREE char *word = word_that_picks(&column->event, &shown->event);

        kp_note(profile->selection->notes, "this shows one event, %s; %s picks another",
                shown->label, word);
        break;
    }
    return shown ? (uint32_t)(shown - profile->columns.at) : 0;
}
