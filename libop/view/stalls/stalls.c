#include "view/stalls/stalls.h"

#include "view/figures.h"

static void count_untold(struct kp_stalls *stalls, const struct kp_profile *profile)
{
    uint64_t counted[KP_STALL_DETAILS] = {0};

    KP_EACH(cell, &profile->cells)
        counted[cell->detail] += cell->amount.count;
    KP_EACH(stall, &stalls->kept)
        counted[stall->stretch->trigger] -= counted[stall->stretch->trigger] > 0;
    for (enum kp_trigger trigger = 0; trigger < KP_TRIGGERS; trigger++)
        stalls->dropped += counted[trigger];
    stalls->of_host = counted[KP_STALL_OF_HOST];
}

static bool has_step(const struct kp_story *story, const char *what)
{
    KP_EACH(step, &story->steps)
        if (kp_equal(step->what, what))
            return true;
    return false;
}

/* Each link of a chain of waits is a stall of its own, and all have the same longest step. */
static bool is_part_of(const struct kp_story *part, const struct kp_story *whole)
{
    const struct kp_story_step *longest = part->steps.at;

    if (!part->steps.count || whole->steps.count < part->steps.count ||
        (whole->steps.count == part->steps.count && whole >= part) ||
        kp_overlap((struct kp_slice){part->start, part->start + part->elapsed},
                   (struct kp_slice){whole->start, whole->start + whole->elapsed}) <
            part->elapsed / 10 * 9)
        return false;
    KP_EACH(step, &part->steps)
        if (step->duration > longest->duration)
            longest = step;
    return *longest->symbol && has_step(whole, longest->what);
}

static void find_parts(struct kp_stalls *stalls)
{
    for (size_t i = 0; i < stalls->stories.count; i++) {
        enum kp_trigger trigger = stalls->kept.at[i].stretch->trigger;

        KP_EACH(whole, &stalls->stories)
            if (trigger == KP_TRIGGER_WAIT || trigger == KP_TRIGGER_HANDLER)
                stalls->stories.at[i].is_part |=
                    stalls->kept.at[whole - stalls->stories.at].stretch->trigger <
                        KP_TRIGGER_WARNING &&
                    is_part_of(&stalls->stories.at[i], whole);
    }
}

void kp_stalls_compute(struct kp_stalls *stalls, struct kp_profile *profile)
{
    kp_kept_stalls_load(&stalls->kept, profile);
    stalls->symbolizer = kp_symbolizer_create(profile);
    KP_EACH(stall, &stalls->kept)
        kp_story_tell(kp_vec_add(&stalls->stories), stalls->symbolizer, stall);
    find_parts(stalls);
    count_untold(stalls, profile);
}

void kp_stalls_list_untold(const struct kp_stalls *stalls, struct kp_strings *lines)
{
    if (stalls->dropped)
        kp_vec_push(lines, kp_format("%ju more stall%s counted but not kept",
                                     (uintmax_t)stalls->dropped, kp_plural_were(stalls->dropped)));
    if (stalls->of_host)
        kp_vec_push(
            lines, kp_format("%ju slow moment%s passed over: a CPU of this virtual machine took no "
                             "interrupts then, as when its host stops it",
                             (uintmax_t)stalls->of_host, kp_plural_were(stalls->of_host)));
}

void kp_stalls_release(struct kp_stalls *stalls)
{
    KP_EACH(story, &stalls->stories)
        kp_story_release(story);
    kp_vec_release(&stalls->stories);
    kp_kept_stalls_release(&stalls->kept);
    kp_symbolizer_destroy(KP_TAKE(stalls->symbolizer));
}
