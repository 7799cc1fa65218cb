#include "profile/load/kept_stalls.h"

#include "profile/load/profile_index.h"
#include "profile/select/device_names.h"
#include "profile/select/excerpts.h"
#include "store/format/result_file.h"

static struct kp_error *read_file(const struct kp_session *session, const char *name,
                                  struct kp_stretch **stretch)
{
    KP_AUTO_BUF struct kp_buf body = {0};

    KP_TRY(kp_container_load(session->fd, name, KP_FILE_RESULT, &body));
    *stretch = kp_stretch_decode(&body);
    return *stretch ? NULL : kp_error_new("%s is damaged: its contents make no sense", name);
}

static bool is_in_range(const struct kp_stretch *stretch, const struct kp_session *session,
                        struct kp_slice range)
{
    uint64_t end = kp_subject_end(&stretch->slow);

    return end >= KP_MAX(range.start, session->manifest.expired_before) && end < range.end;
}

static bool takes_circumstances(const struct kp_selection *selection,
                                const struct kp_stretch *stretch)
{
    static const struct kp_task nobody;

    return kp_selection_takes_device(selection, *stretch->device.name ? &stretch->device : NULL) &&
           kp_selection_takes_context(selection, (enum kp_context)stretch->context) &&
           kp_selection_takes_cpu(selection, stretch->cpu) &&
           kp_selection_takes_task(selection, stretch->task == KP_NONE
                                                  ? &nobody
                                                  : &stretch->tables->tasks.at[stretch->task]);
}

static uint32_t *add_locations(struct kp_profile_index *index, const struct kp_block *tables)
{
    uint32_t *locations = KP_NEW_ARRAY(uint32_t, tables->nodes.count);

    for (size_t i = 0; i < tables->nodes.count; i++) {
        const struct kp_node *node = &tables->nodes.at[i];
        const struct kp_block_region *region = &tables->regions.at[node->region];
        uint32_t image =
            kp_image_set_add(&index->profile->images, &tables->images.at[region->image]);

        if (index->profile->images.at[image]->has_excerpts)
            image =
                kp_excerpts_image_at(&index->profile->images, image, region->section, node->offset);
        locations[i] = kp_profile_index_location(
            index,
            (struct kp_location){.section = kp_profile_index_section(index, image, region->section),
                                 .offset = node->offset});
    }
    return locations;
}

static const struct kp_profile_image *image_at(const struct kp_profile *profile,
                                               const struct kp_kept_stall *stall, uint32_t node)
{
    return profile->images.at[kp_profile_image_of(profile, stall->locations[node])];
}

static bool takes_code(const struct kp_profile *profile, const struct kp_kept_stall *stall)
{
    const struct kp_stretch *stretch = stall->stretch;
    bool selected = !profile->images.narrowed || stretch->trigger == KP_TRIGGER_SNAPSHOT;

    if (stretch->owner != KP_NONE) {
        if (image_at(profile, stall, stretch->owner)->excluded)
            return false;
        selected |= image_at(profile, stall, stretch->owner)->selected;
    }
    for (uint32_t node = stretch->stack; node != KP_NONE;
         node = stretch->tables->nodes.at[node].parent)
        selected |= image_at(profile, stall, node)->selected;
    return selected;
}

static void add_session(kp_kept_stalls *stalls, struct kp_profile_index *index, size_t number)
{
    struct kp_profile *profile = index->profile;
    const struct kp_session *session = profile->sessions.at[number];
    const struct kp_notes damage = kp_notes_held_in(&profile->damage);
    KP_AUTO_STRINGS struct kp_strings names = {0};

    kp_results_list(session->fd, &session->manifest, KP_STALLS_FOLDER, &names);
    KP_EACH(name, &names) {
        KP_AUTO(kp_stretch) stretch = NULL;

        kp_note_error(&damage, read_file(session, *name, &stretch));
        if (!stretch || !is_in_range(stretch, session, profile->journals.ranges.at[number]) ||
            !takes_circumstances(profile->selection, stretch))
            continue;
        KP_AUTO_FREE uint32_t *locations = add_locations(index, stretch->tables);

        if (takes_code(profile, &(struct kp_kept_stall){stretch, locations}))
            kp_vec_push(stalls, (struct kp_kept_stall){KP_TAKE(stretch), KP_TAKE(locations)});
    }
}

static int longest_first(const void *left, const void *right)
{
    const struct kp_subject *a = &((const struct kp_kept_stall *)left)->stretch->slow,
                            *b = &((const struct kp_kept_stall *)right)->stretch->slow;

    return a->elapsed != b->elapsed ? KP_COMPARE(b->elapsed, a->elapsed)
                                    : KP_COMPARE(a->start, b->start);
}

void kp_kept_stalls_load(kp_kept_stalls *stalls, struct kp_profile *profile)
{
    struct kp_profile_index index KP_CLEANUP(kp_profile_index_release) = {.profile = profile};
    size_t known_damage = profile->damage.count;

    for (size_t i = 0; i < profile->sessions.count; i++)
        add_session(stalls, &index, i);
    for (size_t i = known_damage; i < profile->damage.count; i++)
        kp_warn(profile->selection->notes, "%s", profile->damage.at[i]);
    kp_vec_sort(stalls, longest_first);
}

void kp_kept_stalls_release(kp_kept_stalls *stalls)
{
    KP_EACH(stall, stalls) {
        kp_stretch_destroy(stall->stretch);
        free(stall->locations);
    }
    kp_vec_release(stalls);
}
