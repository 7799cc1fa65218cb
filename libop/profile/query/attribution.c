#include "profile/query/attribution.h"

static const struct kp_image *image_of(const struct kp_profile *profile, uint32_t location)
{
    return &profile->images.at[kp_profile_image_of(profile, location)]->image;
}

static bool is_selected(const struct kp_profile *profile, uint32_t location)
{
    return profile->images.at[kp_profile_image_of(profile, location)]->selected;
}

kp_roles kp_function_roles(const struct kp_symbolizer *symbolizer, uint32_t number)
{
    struct kp_function *function = &symbolizer->functions.at[number];

    if (symbolizer->profile->images.at[function->image]->image.kind != KP_IMAGE_KERNEL)
        return 0;
    if (!function->has_roles)
        function->roles = kp_roles_of(function->name);
    function->has_roles = true;
    return function->roles;
}

bool kp_is_interrupt_entry(const struct kp_symbolizer *symbolizer, uint32_t function)
{
    return kp_function_roles(symbolizer, function) & KP_ROLE_INTERRUPT;
}

/* Only the kernel's locations are named for this, so that no other binary need be read. */
static kp_roles roles_at(struct kp_symbolizer *symbolizer, uint32_t location)
{
    if (image_of(symbolizer->profile, location)->kind != KP_IMAGE_KERNEL)
        return 0;
    return kp_function_roles(symbolizer, kp_symbolizer_function(symbolizer, location));
}

static bool is_plumbing(struct kp_symbolizer *symbolizer, uint32_t location)
{
    return image_of(symbolizer->profile, location)->kind == KP_IMAGE_LABEL ||
           (roles_at(symbolizer, location) & KP_ROLE_PLUMBING);
}

/* The frames of a stack, innermost first. With `to_interrupt`, only up to an interrupt's entry. */
static size_t list_frames(struct kp_symbolizer *symbolizer, uint32_t node, bool to_interrupt,
                          uint32_t *locations)
{
    const struct kp_stack_node *nodes = symbolizer->profile->nodes.at;
    size_t depth = 0;

    for (; node != KP_NONE && depth < KP_DEEPEST_STACK; node = nodes[node].parent) {
        locations[depth++] = nodes[node].location;
        if (to_interrupt && (roles_at(symbolizer, nodes[node].location) & KP_ROLE_INTERRUPT))
            break;
    }
    return depth;
}

static uint32_t frame_to_blame(struct kp_symbolizer *symbolizer, const uint32_t *frames,
                               size_t depth)
{
    for (size_t i = 0; i < depth; i++)
        if (kp_is_driver(symbolizer->profile->images
                             .at[kp_profile_image_of(symbolizer->profile, frames[i])]))
            return frames[i];
    for (size_t i = 0; i < depth; i++)
        if (!is_plumbing(symbolizer, frames[i]))
            return frames[i];
    return frames[0];
}

uint32_t kp_frame_to_blame(struct kp_symbolizer *symbolizer, uint32_t node)
{
    uint32_t frames[KP_DEEPEST_STACK] = {symbolizer->profile->nodes.at[node].location};

    return frame_to_blame(symbolizer, frames, list_frames(symbolizer, node, true, frames));
}

static size_t keep_place(struct kp_symbolizer *symbolizer, uint32_t *frames, size_t depth)
{
    if (!symbolizer->profile->images.narrowed) {
        frames[0] = frame_to_blame(symbolizer, frames, depth);
        return 1;
    }
    size_t kept = 0;

    /* With the kernel selected, its scheduler is the place only if nothing else is. */
    for (size_t i = 0; i < depth; i++)
        if (is_selected(symbolizer->profile, frames[i]))
            frames[kept++] = frames[i];
    if (kept > 1 && is_plumbing(symbolizer, frames[0]))
        frames[0] = frame_to_blame(symbolizer, frames, kept);
    return KP_MIN(kept, 1U);
}

static size_t keep_callers(struct kp_symbolizer *symbolizer, uint32_t *frames, size_t depth,
                           bool selected_only)
{
    uint32_t functions[KP_DEEPEST_STACK];
    size_t kept = 0;

    for (size_t i = 0; i < depth; i++) {
        size_t same = 0;

        if (selected_only && !is_selected(symbolizer->profile, frames[i]))
            continue;
        functions[kept] = kp_symbolizer_function(symbolizer, frames[i]);
        while (functions[same] != functions[kept])
            same++;
        if (same == kept)
            frames[kept++] = frames[i];
    }
    return kept;
}

/* A task that an interrupt preempts does wait in the code that was stopped. */
static size_t list_selected_part(struct kp_symbolizer *symbolizer, const struct kp_cell *cell,
                                 uint32_t *frames)
{
    const struct kp_profile *profile = symbolizer->profile;
    size_t depth =
        list_frames(symbolizer, kp_cell_innermost(profile, cell),
                    !kp_kinds[cell->kind].is_off_cpu && profile->images.narrowed, frames);

    while (depth && profile->images.narrowed && !is_selected(profile, frames[depth - 1]))
        depth--;
    return depth;
}

size_t kp_selected_depth(struct kp_symbolizer *symbolizer, const struct kp_cell *cell)
{
    uint32_t frames[KP_DEEPEST_STACK];

    return list_selected_part(symbolizer, cell, frames);
}

enum kp_credit kp_own_credit(const struct kp_profile *profile)
{
    return kp_measure_info(profile->selection->measure)->by_event ? KP_CREDIT_INNERMOST
                                                                  : KP_CREDIT_PLACE;
}

size_t kp_credited_frames(struct kp_symbolizer *symbolizer, const struct kp_cell *cell,
                          enum kp_credit credit, uint32_t locations[KP_DEEPEST_STACK])
{
    const struct kp_profile *profile = symbolizer->profile;
    uint32_t node = kp_cell_innermost(profile, cell);

    locations[0] = profile->nodes.at[node].location;
    if (credit == KP_CREDIT_INNERMOST)
        return 1;
    if (credit == KP_CREDIT_PLACE)
        return keep_place(
            symbolizer, locations,
            list_frames(symbolizer, node, !kp_kinds[cell->kind].is_off_cpu, locations));
    size_t depth = list_selected_part(symbolizer, cell, locations);

    if (depth && credit == KP_CREDIT_WITH_CALLERS)
        depth = list_frames(symbolizer, node, false, locations);
    return keep_callers(symbolizer, locations, depth, credit == KP_CREDIT_SELECTED);
}

uint64_t kp_drop_foreign_interrupts(struct kp_symbolizer *symbolizer)
{
    struct kp_profile *profile = symbolizer->profile;
    uint64_t dropped = 0;
    size_t kept = 0;

    if (!profile->images.narrowed)
        return 0;
    KP_EACH(cell, &profile->cells) {
        if (kp_selected_depth(symbolizer, cell))
            profile->cells.at[kept++] = *cell;
        else if (kp_cell_is_cost(profile, cell))
            dropped += cell->amount.count;
    }
    profile->cells.count = kept;
    return dropped;
}

struct kp_error *kp_require_own_stacks(struct kp_symbolizer *symbolizer)
{
    const struct kp_profile *profile = symbolizer->profile;
    uint64_t dropped = kp_drop_foreign_interrupts(symbolizer);

    if (dropped && !profile->cells.count)
        return kp_error_new("no samples: the selection has only interrupts that stopped this code; "
                            "leave out its name to see whose they are");
    if (dropped)
        kp_note(profile->selection->notes,
                "%ju %s of interrupts that only stopped the selected code are left out",
                (uintmax_t)dropped,
                profile->measure->counted ? profile->measure->counted : "samples");
    return NULL;
}
