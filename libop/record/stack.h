/*
 * Turns a raw call chain into frames, by the maps of the chain's own time, and tells its context.
 * Samples, waits and allocations all come this way.
 */
#ifndef KP_RECORD_STACK_H
#define KP_RECORD_STACK_H

#include "modules/kernel_map.h"
#include "record/jit_maps.h"
#include "record/process_scan.h"
#include "record/programs.h"
#include "record/role_map.h"

/* All that is known of which code lies where. It must not move, as frames point into it. */
struct kp_code_map {
    struct kp_kernel_map kernel;
    struct kp_role_map roles;
    struct kp_tasks tasks;
    struct kp_process_scanner scanner;
    struct kp_programs programs;
    struct kp_jit_maps jit;
    bool in_pid_namespace; /* so that not only the idle task has the number 0 */
    /* Labels. */
    struct kp_region unknown_kernel, unknown_user, unidentified, guest, cut, gap, top, skid;
    struct kp_region own_probes, own_requests;
    struct kp_names fields;
    KP_VEC(struct kp_region *) field_labels; /* one for each of those */
};

/* Its frames point into the code map, and hold until that is pruned past the stack's time. */
struct kp_stack {
    struct kp_frame frames[KP_DEEPEST_STACK]; /* innermost first; never none */
    size_t depth;
    struct kp_task task;
    enum kp_context context;
    /*
     * A kernel frame is in no known module, and holds its address for a later try; or a user
     * frame's file is still being identified. kp_stack_finish() must come before it is stored.
     */
    bool unplaced, unidentified;
    bool may_be_in_probe; /* it has generated code, or a function that runs probes */
};

void kp_code_map_init(struct kp_code_map *code, const struct kp_host *host,
                      struct kp_pending_images *pending);
void kp_code_map_set_kernel(struct kp_code_map *code, const struct kp_image *kernel,
                            uint64_t text_start, const struct kp_symtab *symbols);
void kp_code_map_release(struct kp_code_map *code);
/* The label for a tracepoint's field with its value, as "reason=NO_SOCKET". It is kept for good. */
struct kp_frame kp_code_map_field(struct kp_code_map *code, const char *text);

/* `leaf`, unless it is 0, stands for the chain's first address. */
void kp_stack_resolve(struct kp_stack *stack, struct kp_code_map *code,
                      const struct kp_origin *origin, const struct kp_call_chain *chain,
                      uint64_t leaf);
/* The origin's thread, or NULL if kp_stack_resolve() would have to find out about it. */
const struct kp_thread *kp_stack_settled_thread(const struct kp_code_map *code,
                                                const struct kp_origin *origin);
/*
 * kp_stack_resolve() for such a thread and a settled kernel map, which changes nothing in `code`.
 * A frame in a file that would have to be read leaves the stack `unidentified`, and of no use.
 */
void kp_stack_resolve_settled(struct kp_stack *stack, struct kp_code_map *code,
                              const struct kp_thread *thread, const struct kp_origin *origin,
                              const struct kp_call_chain *chain, uint64_t leaf);
/* Puts a precise address's frame on top of its interrupt's stack, with a skid's label between. */
void kp_stack_add_precise(struct kp_stack *stack, const struct kp_code_map *code,
                          const struct kp_stack *leaf);
/* Whether some frame's file is still being identified. */
bool kp_stack_awaits_file(const struct kp_frame *frames, size_t depth);
/* The last try for such frames. What is still unknown gets a label, and never its address. */
void kp_stack_finish(struct kp_code_map *code, struct kp_frame *frames, size_t depth,
                     uint64_t time);

/* The position of the innermost frame in a module, or the depth if there is none. */
size_t kp_stack_first_in_module(const struct kp_stack *stack);
/* Whether an interrupt or an exception stopped this frame, so that it made no call. */
bool kp_frame_was_interrupted(const struct kp_code_map *code, const struct kp_stack *stack,
                              size_t at);
void kp_stack_insert(struct kp_stack *stack, size_t at, struct kp_frame frame);
void kp_stack_drop_innermost(struct kp_stack *stack, size_t count);
/* Takes off the frames of the BPF program or the tracepoint that took the stack. */
void kp_stack_drop_tracer(struct kp_stack *stack, const struct kp_code_map *code);
/* Takes off what an interrupt happened to stop, which had no part in what the interrupt did. */
void kp_stack_drop_interrupted(struct kp_stack *stack, const struct kp_code_map *code);

static inline bool kp_frame_is_in_builtin_driver(const struct kp_frame *frame)
{
    return frame->region->drivers && kp_driver_ranges_hold(frame->region->drivers, frame->offset);
}

/* The built-in code that --driver names counts as a module. */
static inline bool kp_frame_is_in_module(const struct kp_frame *frame)
{
    if (kp_frame_is_in_builtin_driver(frame))
        return true;
    return frame->region->image && frame->region->image->kind == KP_IMAGE_MODULE;
}

/* The roles of the function in frame `at`. None outside the kernel's own text, or past the end. */
static inline kp_roles kp_stack_roles(const struct kp_stack *stack, const struct kp_code_map *code,
                                      size_t at)
{
    if (at >= stack->depth || stack->frames[at].region != &code->kernel.kernel_region)
        return 0;
    return kp_role_map_at(&code->roles, stack->frames[at].offset);
}

#endif
