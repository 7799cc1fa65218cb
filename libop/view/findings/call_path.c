#include "view/findings/call_path.h"

#include "profile/query/attribution.h"

static const struct kp_topic topics[] = {
    {.role = KP_ROLE_PRINTS,
     .name = "printk",
     .remark = "Drop the message, or limit its rate.",
     .is_suspect = true},
    {.role = KP_ROLE_BOUNCES,
     .name = "swiotlb",
     .remark = "Buffers that the device cannot reach are copied: check its DMA mask.",
     .is_suspect = true},
    {.role = KP_ROLE_AWAITS_RCU,
     .remark = "Each call waits for a whole grace period.",
     .is_wait = true,
     .is_suspect = true},
    {.role = KP_ROLE_FLUSHES,
     .remark = "Each call waits for other work to end.",
     .is_wait = true,
     .is_suspect = true},
    {.role = KP_ROLE_VMALLOC | KP_ROLE_REMAPS,
     .unless = KP_ROLE_SLAB,
     .name = "vmalloc or ioremap",
     .remark = "Changing the kernel's page tables is slow: keep the mapping.",
     .is_suspect = true},
    {.role = KP_ROLE_IOMMU, .name = "the IOMMU's code"},
    {.role = KP_ROLE_RECLAIMS,
     .name = "direct reclaim",
     .remark = "The allocator had to free or move pages first."},
};

kp_roles kp_roles_at(struct kp_symbolizer *symbolizer, uint32_t location)
{
    if (location == KP_NONE)
        return 0;
    const struct kp_profile *profile = symbolizer->profile;
    enum kp_image_kind kind =
        profile->images.at[kp_profile_image_of(profile, location)]->image.kind;

    if (kind != KP_IMAGE_KERNEL && kind != KP_IMAGE_MODULE)
        return 0;
    uint32_t function = kp_symbolizer_function(symbolizer, location);

    if (kind == KP_IMAGE_KERNEL)
        return kp_function_roles(symbolizer, function);
    return kp_roles_of(symbolizer->functions.at[function].name) &
           (KP_ROLE_MMIO | KP_ROLE_MMIO_READ | KP_ROLE_HANDS_OVER | KP_ROLE_RESETS |
            KP_ROLE_TRANSFERS | KP_ROLE_BANGS_BITS);
}

static bool is_in(const struct kp_profile *profile, uint32_t location, enum kp_image_kind kind)
{
    return profile->images.at[kp_profile_image_of(profile, location)]->image.kind == kind;
}

static bool is_in_driver(const struct kp_profile *profile, uint32_t location)
{
    return kp_is_driver(profile->images.at[kp_profile_image_of(profile, location)]);
}

static const struct kp_topic *topic_of(kp_roles roles)
{
    for (size_t i = 0; i < KP_COUNT(topics); i++)
        if ((roles & topics[i].role) && !(roles & topics[i].unless))
            return &topics[i];
    return NULL;
}

/* This goes outwards, so each frame overrides those before it. Returns the place's node. */
static uint32_t describe_callees(struct kp_symbolizer *symbolizer, uint32_t node,
                                 struct kp_call_path *path)
{
    const struct kp_stack_node *nodes = symbolizer->profile->nodes.at;

    for (; nodes[node].location != path->place; node = nodes[node].parent) {
        uint32_t frame = nodes[node].location;
        kp_roles roles = kp_roles_at(symbolizer, frame);
        const struct kp_topic *topic = topic_of(roles);

        if (path->innermost == KP_NONE)
            path->innermost = frame;
        if (path->callee == KP_NONE || !is_in(symbolizer->profile, frame, KP_IMAGE_LABEL))
            path->callee = frame;
        path->inner |= roles;
        /* The IOMMU's code may bounce as well, which says more. */
        if (topic && (topic->is_suspect || !path->topic)) {
            path->topic = topic;
            path->topic_frame = frame;
        }
        if (roles & (KP_ROLE_HANDS_OVER | KP_ROLE_SOFTIRQ)) {
            path->hands_over = true;
            path->topic = NULL;
            path->inner = 0;
        }
    }
    return node;
}

static void describe_callers(struct kp_symbolizer *symbolizer, uint32_t node,
                             struct kp_call_path *path)
{
    const struct kp_stack_node *nodes = symbolizer->profile->nodes.at;
    bool entered = false;

    for (; node != KP_NONE && !(path->outer & (KP_ROLE_HARDIRQ | KP_ROLE_SOFTIRQ));
         node = nodes[node].parent) {
        kp_roles roles = kp_roles_at(symbolizer, nodes[node].location);

        if (path->caller == KP_NONE)
            path->caller = nodes[node].location;
        if (!entered)
            path->entry |= roles;
        entered |= is_in(symbolizer->profile, nodes[node].location, KP_IMAGE_KERNEL) &&
                   !is_in_driver(symbolizer->profile, nodes[node].location);
        path->outer |= roles;
    }
}

bool kp_call_path_of(struct kp_symbolizer *symbolizer, const struct kp_cell *cell,
                     struct kp_call_path *path)
{
    const struct kp_profile *profile = symbolizer->profile;
    uint32_t frames[KP_DEEPEST_STACK];

    if (!kp_credited_frames(symbolizer, cell, KP_CREDIT_PLACE, frames))
        return false;
    *path = (struct kp_call_path){.place = frames[0],
                                  .caller = KP_NONE,
                                  .callee = KP_NONE,
                                  .innermost = KP_NONE,
                                  .topic_frame = KP_NONE};
    uint32_t node = describe_callees(symbolizer, kp_cell_innermost(profile, cell), path);

    describe_callers(symbolizer, profile->nodes.at[node].parent, path);
    return true;
}

char *kp_topic_name(struct kp_symbolizer *symbolizer, const struct kp_call_path *path)
{
    if (path->topic->name)
        return kp_strdup(path->topic->name);
    uint32_t function = kp_symbolizer_function(symbolizer, path->topic_frame);
    const char *name = symbolizer->functions.at[function].name;

    /* "__flush_work.isra.0" is what flush_work() jumps to. */
    name += strspn(name, "_");
    if (kp_starts_with(name, "synchronize_rcu_normal"))
        return kp_strdup("synchronize_rcu");
    return kp_format("%.*s", (int)strcspn(name, "."), name);
}
