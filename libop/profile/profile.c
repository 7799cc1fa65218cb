#include "profile/profile.h"

struct kp_profile *kp_profile_create(const struct kp_selection *selection, unsigned keep)
{
    struct kp_profile *profile = KP_NEW(struct kp_profile);

    profile->selection = selection;
    profile->keep = keep | (selection->measure == KP_MEASURE_RUNNING ? 0 : KP_KEEP_STACKS);
    if (profile->keep & KP_KEEP_STACKS)
        profile->keep &= ~(unsigned)(KP_JOIN_OFFSETS | KP_JOIN_IMAGES);
    return profile;
}

void kp_profile_destroy(struct kp_profile *profile)
{
    if (!profile)
        return;
    kp_session_set_release(&profile->sessions);
    kp_journals_release(&profile->journals);
    kp_image_set_release(&profile->images);
    kp_strings_release(&profile->damage);
    kp_vec_release(&profile->columns);
    kp_vec_release(&profile->sections);
    kp_vec_release(&profile->locations);
    kp_vec_release(&profile->nodes);
    kp_vec_release(&profile->tasks);
    kp_vec_release(&profile->slices);
    kp_vec_release(&profile->cells);
    for (size_t i = 0; i < KP_MOST_COLUMNS; i++)
        kp_vec_release(&profile->slice_weights[i]);
    kp_vec_release(&profile->moved_nodes);
    kp_names_release(&profile->section_names);
    kp_index_release(&profile->slice_index);
    free(profile);
}

uint32_t kp_profile_find_slice(const struct kp_profile *profile, uint32_t session,
                               struct kp_slice slice)
{
    uint64_t hash = kp_hash_mix(session, slice.start);

    KP_INDEX_EACH(i, &profile->slice_index, hash)
        if (profile->slices.at[i].session == session &&
            profile->slices.at[i].slice.start == slice.start)
            return i;
    return KP_NONE;
}

uint32_t kp_profile_slice(struct kp_profile *profile, uint32_t session, struct kp_slice slice)
{
    uint32_t known = kp_profile_find_slice(profile, session, slice);

    return known != KP_NONE ? known
                            : kp_index_add(&profile->slice_index, kp_hash_mix(session, slice.start),
                                           kp_vec_push(&profile->slices,
                                                       (struct kp_session_slice){slice, session}));
}

const struct kp_run *kp_profile_run_of(const struct kp_profile *profile, uint32_t slice)
{
    const struct kp_session_slice *sampled = &profile->slices.at[slice];

    return kp_manifest_run_until(&profile->sessions.at[sampled->session]->manifest,
                                 sampled->slice.end);
}

static void mention_other_event(const struct kp_profile *profile, const struct kp_column *shown,
                                const struct kp_event_info *other)
{
    KP_AUTO_FREE char *word = !kp_equal(shown->event.name, other->name)
                                  ? kp_format("event:%s", other->name)
                              : shown->event.unit_mask != other->unit_mask
                                  ? kp_format("unit-mask:0x%02jx", (uintmax_t)other->unit_mask)
                                  : kp_strdup("its session or time alone");

    kp_note(profile->selection->notes, "this shows one event, %s; %s picks another", shown->label,
            word);
}

uint32_t kp_profile_single_column(const struct kp_profile *profile)
{
    uint32_t first = KP_NONE;

    for (uint32_t i = 0; i < profile->columns.count; i++) {
        if (!kp_amount_is_zero(profile->columns.at[i].total) && first != KP_NONE) {
            mention_other_event(profile, &profile->columns.at[first],
                                &profile->columns.at[i].event);
            break;
        }
        first = !kp_amount_is_zero(profile->columns.at[i].total) ? i : first;
    }
    return first == KP_NONE ? 0 : first;
}
