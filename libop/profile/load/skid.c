#include "profile/load/skid.h"

/* By the time of the interrupt, the function may have called one or two others. */
enum {
    DEEPEST_SKID = 3
};

static bool is_skid(const struct kp_profile *profile, uint32_t node)
{
    const struct kp_image *image =
        &profile->images.at[kp_profile_image_of(profile, profile->nodes.at[node].location)]->image;

    return kp_image_is_label(image, KP_LABEL_SKID);
}

static bool has_precise_event(const struct kp_profile *profile)
{
    KP_EACH(column, &profile->columns)
        if (column->event.flags & KP_EVENT_PRECISE)
            return true;
    return false;
}

void kp_profile_remove_skids(struct kp_profile *profile,
                             uint32_t (*function_of)(void *context, uint32_t location),
                             void *context)
{
    const struct kp_stack_node *nodes = profile->nodes.at;

    if (!has_precise_event(profile))
        return;
    KP_EACH(leaf, &profile->nodes) {
        if (leaf->parent == KP_NONE || !is_skid(profile, leaf->parent))
            continue;
        uint32_t function = function_of(context, leaf->location), at = nodes[leaf->parent].parent;

        for (int depth = 0; function != KP_NONE && at != KP_NONE && depth < DEEPEST_SKID; depth++) {
            if (function_of(context, nodes[at].location) == function) {
                kp_vec_push(&profile->moved_nodes,
                            (struct kp_moved_node){.node = (uint32_t)(leaf - nodes),
                                                   .parent = leaf->parent});
                leaf->parent = nodes[at].parent;
                break;
            }
            at = nodes[at].parent;
        }
    }
}
