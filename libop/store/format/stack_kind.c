#include "store/format/stack_kind.h"

#include <assert.h>

static const struct {
    struct kp_image image;
    unsigned details;
} kinds[KP_STACK_KINDS] = {
    [KP_STACK_SAMPLES] = {.details = KP_SAMPLE_DETAILS},
    [KP_STACK_WAITS] = {{KP_IMAGE_LABEL, .name = "[waits]", .path = ""}, KP_WAIT_REASONS},
    [KP_STACK_QUEUE_DELAYS] = {{KP_IMAGE_LABEL, .name = "[queue-delays]", .path = ""}, KP_QUEUES},
    [KP_STACK_ALLOCATIONS] = {{KP_IMAGE_LABEL, .name = "[allocations]", .path = ""},
                              KP_ALLOCATION_STATES},
};

const struct kp_image *kp_stack_kind_image(enum kp_stack_kind kind)
{
    assert(kind != KP_STACK_SAMPLES && kind < KP_STACK_KINDS);
    return &kinds[kind].image;
}

enum kp_stack_kind kp_stack_kind_of(const struct kp_image *image)
{
    for (enum kp_stack_kind kind = KP_STACK_WAITS; kind < KP_STACK_KINDS; kind++)
        if (kp_image_same(image, &kinds[kind].image))
            return kind;
    return KP_STACK_SAMPLES;
}

unsigned kp_stack_kind_details(enum kp_stack_kind kind)
{
    return kinds[kind].details;
}
