#include "record/live_code.h"

const uint8_t *kp_live_code_before(struct kp_live_code *live, uint64_t address, uint64_t time)
{
    struct kp_kernel_map *map = &live->code->kernel;
    struct kp_frame frame;

    if (!live->memory.read || !kp_kernel_map_resolve(map, address - 1, time, &frame))
        return NULL;
    uint64_t location = kp_hash_mix(kp_hash_mix(frame.region->hash, frame.offset), address);
    __auto_type slot = &live->remembered[location % KP_COUNT(live->remembered)];

    if (slot->location == location)
        return slot->before;
    /* What lies there now must be the same load. */
    if (kp_kernel_map_owner(map, address - 1, time) !=
        kp_kernel_map_owner(map, address - 1, KP_FOREVER))
        return NULL;
    slot->location = 0;
    if (!live->memory.read(live->memory.context, address - KP_CODE_BEFORE, slot->before,
                           KP_CODE_BEFORE))
        return NULL;
    slot->location = location;
    return slot->before;
}

static const uint8_t *read_call(struct kp_live_code *live, const struct kp_call_chain *chain,
                                size_t at, uint64_t time)
{
    if (chain->call && chain->call->address == chain->kernel[at])
        return chain->call->before;
    return kp_live_code_before(live, chain->kernel[at], time);
}

/* On ARM a call to what lies too far away goes through a stub, which the loader writes there. */
static bool is_veneer(const struct kp_live_code *live, uint64_t address, uint64_t time)
{
    struct kp_frame frame;

    return kp_kernel_map_resolve_module(&live->code->kernel, address, time, &frame) &&
           kp_ends_with(frame.region->section, ".plt");
}

uint64_t kp_live_code_call_target(struct kp_live_code *live, const uint8_t before[KP_CODE_BEFORE],
                                  uint64_t address, uint64_t time)
{
    uint64_t target = kp_code_call_target(before, address);

    if (!target || !is_veneer(live, target, time))
        return target;
    const uint8_t *veneer = kp_live_code_before(live, target + KP_VENEER_SIZE, time);

    return veneer ? kp_code_veneer_target(veneer, target) : 0;
}

bool kp_live_code_restore_tail_call(struct kp_live_code *live, struct kp_stack *stack,
                                    const struct kp_call_chain *chain, uint64_t time)
{
    size_t at = kp_stack_first_in_module(stack);
    struct kp_frame callee;

    if (!at || at >= KP_MIN(chain->kernel_depth, stack->depth) ||
        kp_frame_was_interrupted(live->code, stack, at))
        return true;
    const uint8_t *before = read_call(live, chain, at, time);

    if (!before)
        return !live->memory.read;
    uint64_t target = kp_live_code_call_target(live, before, chain->kernel[at], time);

    if (target && kp_kernel_map_resolve(&live->code->kernel, target, time, &callee) &&
        kp_frame_is_in_module(&callee))
        kp_stack_insert(stack, at, callee);
    return true;
}
