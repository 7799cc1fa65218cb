#include "record/kept_stacks.h"

struct kp_owned_region {
    struct kp_image image;
    struct kp_region region;
};

static uint64_t known_hash(const struct kp_known_stack *known)
{
    return known->hash;
}

static bool known_same(const struct kp_known_stack *a, const struct kp_known_stack *b)
{
    return a->hash == b->hash;
}

KP_DEFINE_MAP_FUNCTIONS(kp_kept_stacks, struct kp_known_stack, known_hash, known_same)

static uint64_t hash_sample(const struct kp_sample *sample)
{
    uint64_t hash = kp_hash_bytes(kp_hash_pair(sample->cpu, sample->context), sample->task,
                                  sizeof *sample->task);

    for (size_t i = 0; i < sample->depth; i++)
        hash = kp_hash_mix(kp_hash_mix(hash, sample->frames[i].region->hash),
                           sample->frames[i].offset);
    return hash;
}

static const struct kp_region *own_region(struct kp_kept_stack *stack,
                                          const struct kp_region *region)
{
    KP_EACH(owned, &stack->regions)
        if ((*owned)->region.hash == region->hash)
            return &(*owned)->region;
    struct kp_owned_region *owned = KP_NEW(struct kp_owned_region);

    owned->image = kp_image_copy(region->image);
    owned->region = (struct kp_region){
        .image = &owned->image, .section = kp_strdup(region->section), .hash = region->hash};
    kp_vec_push(&stack->regions, owned);
    return &owned->region;
}

static struct kp_kept_stack *copy_stack(const struct kp_sample *sample, uint64_t hash)
{
    struct kp_kept_stack *stack =
        kp_alloc(1, sizeof *stack + sample->depth * sizeof *stack->frames);

    *stack = (struct kp_kept_stack){.hash = hash, .task = *sample->task, .sample = *sample};
    stack->sample.task = &stack->task;
    stack->sample.frames = stack->frames;
    for (size_t i = 0; i < sample->depth; i++)
        stack->frames[i] = (struct kp_frame){.region = own_region(stack, sample->frames[i].region),
                                             .offset = sample->frames[i].offset};
    return stack;
}

struct kp_kept_stack *kp_kept_stacks_take(struct kp_kept_stacks *stacks,
                                          const struct kp_sample *sample)
{
    struct kp_known_stack *known =
        kp_kept_stacks_get(stacks, &(struct kp_known_stack){.hash = hash_sample(sample)});

    if (!known->stack)
        known->stack = copy_stack(sample, known->hash);
    known->stack->references++;
    return known->stack;
}

void kp_kept_stacks_put(struct kp_kept_stacks *stacks, struct kp_kept_stack *stack)
{
    if (!stack || --stack->references)
        return;
    const struct kp_known_stack key = {.hash = stack->hash};

    kp_kept_stacks_remove(stacks, kp_kept_stacks_find(stacks, &key));
    if (!stacks->count)
        kp_kept_stacks_release(stacks);
    KP_EACH(owned, &stack->regions) {
        kp_image_release(&(*owned)->image);
        free((char *)(*owned)->region.section);
        free(*owned);
    }
    free(stack->regions.at);
    free(stack);
}
