#include "record/stack.h"

#include <assert.h>

/* Room is left for the top of the user's stack, and for the labels of that, a gap and a cut. */
#define MOST_FRAMES (KP_DEEPEST_STACK - KP_USER_TOP_WORDS - 3)

/* One stack while it is being resolved. */
struct walk {
    struct kp_stack *stack;
    struct kp_code_map *code;
    const struct kp_origin *origin;
    bool may_ask;            /* for files to be read */
    kp_roles innermost, all; /* the first that tells a context, and every one */
};

void kp_code_map_init(struct kp_code_map *code, const struct kp_host *host,
                      struct kp_pending_images *pending)
{
    static const struct kp_image unknown = {
        .kind = KP_IMAGE_LABEL, .name = KP_LABEL_UNKNOWN, .path = ""};
    static const struct kp_image guest = {.kind = KP_IMAGE_LABEL, .name = "[guest]", .path = ""};
    static const struct kp_image cut = {.kind = KP_IMAGE_LABEL, .name = KP_LABEL_CUT, .path = ""};
    static const struct kp_image gap = {.kind = KP_IMAGE_LABEL, .name = KP_LABEL_GAP, .path = ""};
    static const struct kp_image top = {.kind = KP_IMAGE_LABEL, .name = KP_LABEL_TOP, .path = ""};
    static const struct kp_image skid = {.kind = KP_IMAGE_LABEL, .name = KP_LABEL_SKID, .path = ""};
    static const struct kp_image own = {.kind = KP_IMAGE_LABEL, .name = KP_LABEL_OWN, .path = ""};

    code->tasks.host = code->jit.host = host;
    code->scanner.tasks = code->programs.tasks = &code->tasks;
    code->programs.pending = pending;
    code->unknown_kernel = kp_region_make(&unknown, "(kernel code in no known module)");
    code->unknown_user = kp_region_make(&unknown, "(user code in no known mapping)");
    code->unidentified = kp_programs_unidentified();
    code->guest = kp_region_make(&guest, "(a virtual machine)");
    code->skid = kp_region_make(&skid, KP_LABEL_SKID);
    code->own_probes = kp_region_make(&own, "(kprof's probes)");
    code->own_requests = kp_region_make(&own, "(a driver, on kprof's behalf)");
    code->cut = kp_region_make(&cut, KP_LABEL_CUT);
    code->gap = kp_region_make(&gap, KP_LABEL_GAP);
    code->top = kp_region_make(&top, KP_LABEL_TOP);
}

void kp_code_map_set_kernel(struct kp_code_map *code, const struct kp_image *kernel,
                            uint64_t text_start, const struct kp_symtab *symbols)
{
    const struct kp_symbol *last = symbols->symbols.count ? kp_vec_last(&symbols->symbols) : NULL;

    kp_kernel_map_set_kernel(
        &code->kernel, kernel,
        (struct kp_address_range){.start = text_start,
                                  .size = last ? last->offset + last->size : 0});
    kp_role_map_build(&code->roles, symbols);
}

struct kp_frame kp_code_map_field(struct kp_code_map *code, const char *text)
{
    static const struct kp_image fields = {
        .kind = KP_IMAGE_LABEL, .name = KP_LABEL_FIELD, .path = ""};
    uint32_t number = kp_names_add(&code->fields, text);

    if (number == code->field_labels.count) {
        struct kp_region *label = KP_NEW(struct kp_region);

        *label = kp_region_make(&fields, kp_names_keep(&code->fields, text));
        kp_vec_push(&code->field_labels, label);
    }
    return (struct kp_frame){.region = code->field_labels.at[number]};
}

void kp_code_map_release(struct kp_code_map *code)
{
    KP_EACH(label, &code->field_labels)
        free(*label);
    kp_vec_release(&code->field_labels);
    kp_names_release(&code->fields);
    kp_role_map_release(&code->roles);
    kp_jit_maps_release(&code->jit);
    kp_tasks_release(&code->tasks);
    kp_kernel_map_release(&code->kernel);
}

static void locate_outside_kernel(struct walk *walk, uint64_t address, struct kp_frame *frame)
{
    if (kp_kernel_map_resolve_module(&walk->code->kernel, address, walk->origin->time, frame)) {
        if (!kp_frame_is_in_module(frame))
            walk->all |= KP_ROLE_PROBE;
        return;
    }
    *frame = (struct kp_frame){.region = &walk->code->unknown_kernel, .offset = address};
    walk->stack->unplaced = true;
}

/*
 * A return address lies behind its call, perhaps in the next line or function, so it steps back.
 * This loop and the next are the recorder's hottest, and keep what they need in registers.
 */
static void add_kernel_frames(struct walk *walk, const struct kp_call_chain *chain, uint64_t leaf)
{
    const struct kp_code_map *code = walk->code;
    const struct kp_address_range text = code->kernel.text;
    const uint64_t *addresses = chain->kernel;
    struct kp_frame *frames = walk->stack->frames;
    size_t depth = KP_MIN(chain->kernel_depth, (size_t)MOST_FRAMES);
    uint64_t step_back = leaf && depth ? addresses[0] - leaf : 0;

    for (size_t i = 0; i < depth; i++) {
        uint64_t offset = addresses[i] - step_back - text.start;

        step_back = 1;
        if (offset >= text.size) {
            locate_outside_kernel(walk, text.start + offset, &frames[i]);
            continue;
        }
        frames[i] = (struct kp_frame){.region = &code->kernel.kernel_region, .offset = offset};
        kp_roles roles = kp_role_map_at(&code->roles, offset);

        if (!walk->innermost)
            walk->innermost = roles & (KP_ROLE_HARDIRQ | KP_ROLE_SOFTIRQ | KP_ROLE_BACK_IN_TASK);
        walk->all |= roles;
        step_back = !(roles & KP_ROLE_TRAP);
    }
    walk->stack->depth = depth;
}

/* Frames whose file is not simply a known binary. */
static void finish_user_frames(struct walk *walk, const struct kp_process *process,
                               const struct kp_mapping *mapping, struct kp_frame *frame,
                               const struct kp_frame *end)
{
    const struct kp_mapped_file *file = mapping->file;

    if (!walk->may_ask && (!file->identifying || file->generated)) {
        walk->stack->unidentified = true;
        return;
    }
    if (!file->identifying)
        kp_programs_identify(&walk->code->programs, walk->origin, mapping);
    for (; frame < end; frame++) {
        if (file->generated)
            *frame = kp_jit_maps_frame(&walk->code->jit, process, walk->origin,
                                       frame->offset - mapping->offset + mapping->start);
        else if (frame->region->image && frame->region->image->kind == KP_IMAGE_LABEL)
            frame->offset = 0;
        walk->stack->unidentified |= !frame->region->image;
    }
}

static bool is_known_binary(const struct kp_mapped_file *file)
{
    return file->identifying && !file->generated && file->region.image == &file->image;
}

/* Returns false if they had to be cut: what follows a frame outside all code is noise. */
static bool add_user_frames(struct walk *walk, const struct kp_process *process,
                            const struct kp_call_chain *chain, uint64_t leaf)
{
    const uint64_t *addresses = chain->user;
    struct kp_frame *frames = walk->stack->frames + walk->stack->depth;
    size_t depth = KP_MIN(chain->user_depth, MOST_FRAMES - walk->stack->depth), done = 0;
    uint64_t address = leaf || !depth ? leaf : addresses[0];

    while (done < depth && !(walk->all & KP_ROLE_EXEC)) {
        const struct kp_mapping *found = kp_process_mapping_in(process, address, address + 1);

        if (!found || found->file->mapped_at > walk->origin->time)
            break;
        const struct kp_mapping mapping = *found;
        size_t first = done;

        do
            frames[done++] = (struct kp_frame){.region = &mapping.file->region,
                                               .offset = address - mapping.start + mapping.offset};
        while (done < depth &&
               (address = addresses[done] - 1) - mapping.start < mapping.end - mapping.start);
        if (!is_known_binary(mapping.file))
            finish_user_frames(walk, process, found, &frames[first], &frames[done]);
    }
    walk->stack->depth += done;
    return done == chain->user_depth;
}

static bool locate_return_address(struct walk *walk, const struct kp_process *process,
                                  uint64_t address, struct kp_frame *frame)
{
    const struct kp_mapping *mapping = kp_process_mapping_in(process, address - 1, address);

    if (!mapping || mapping->file->mapped_at > walk->origin->time)
        return false;
    *frame = (struct kp_frame){.region = &mapping->file->region,
                               .offset = address - 1 - mapping->start + mapping->offset};
    if (!is_known_binary(mapping->file))
        finish_user_frames(walk, process, mapping, frame, frame + 1);
    return true;
}

/* Most words on a stack are numbers or point into it, and so lie outside this. */
static struct kp_address_range span_of_code(const struct kp_process *process)
{
    const __auto_type mappings = &process->space->mappings;

    return (struct kp_address_range){.start = mappings->at[0].start,
                                     .size = kp_vec_last(mappings)->end - mappings->at[0].start};
}

/*
 * Puts a label before frame `at`, and behind it the words that point into code. The label's offset
 * has a bit for each. Beyond the return address that the frame pointer gave, none is needed.
 */
static void insert_user_top(struct walk *walk, const struct kp_process *process,
                            const struct kp_call_chain *chain, size_t at)
{
    struct kp_stack *stack = walk->stack;
    struct kp_frame found[1 + KP_USER_TOP_WORDS];
    const struct kp_address_range span = span_of_code(process);
    size_t count = 1;

    found[0] = (struct kp_frame){.region = &walk->code->top, .offset = 0};
    for (size_t i = 0; i < KP_MIN(chain->user_top_words, (size_t)KP_USER_TOP_WORDS); i++) {
        if (chain->user_top[i] - span.start > span.size ||
            !locate_return_address(walk, process, chain->user_top[i], &found[count]))
            continue;
        found[0].offset |= UINT64_C(1) << i;
        count++;
        if (chain->user_depth > 1 && chain->user_top[i] == chain->user[1])
            break;
    }
    if (count == 1)
        return;
    memmove(&stack->frames[at + count], &stack->frames[at], (stack->depth - at) * sizeof *found);
    memcpy(&stack->frames[at], found, count * sizeof *found);
    stack->depth += count;
}

/* The kernel's unwinder gives up in a module's assembly that has no unwind data, for one. */
static bool stops_short(const struct walk *walk, const struct kp_call_chain *chain)
{
    const struct kp_stack *stack = walk->stack;

    return chain->from_unwinder && stack->depth &&
           stack->frames[stack->depth - 1].region != &walk->code->kernel.kernel_region;
}

static enum kp_context classify(const struct walk *walk, bool cut_in_kernel, bool idle_task)
{
    if (walk->innermost & KP_ROLE_HARDIRQ)
        return KP_CONTEXT_HARDIRQ;
    if (walk->innermost & KP_ROLE_SOFTIRQ)
        return KP_CONTEXT_SOFTIRQ;
    if (walk->all & KP_ROLE_KTHREAD)
        return KP_CONTEXT_KTHREAD;
    if (cut_in_kernel || (walk->stack->unplaced && walk->stack->depth == 1))
        return KP_CONTEXT_UNKNOWN;
    return idle_task ? KP_CONTEXT_IDLE : KP_CONTEXT_PROCESS;
}

/* Its birth was missed, or it was forked before its parent had been read. */
static bool needs_scan(const struct kp_process *process)
{
    return !process->complete && !process->scan_asked && process->tgid;
}

static void walk_chain(struct walk *walk, const struct kp_thread *thread,
                       const struct kp_call_chain *chain, uint64_t leaf)
{
    struct kp_stack *stack = walk->stack;
    const struct kp_code_map *code = walk->code;
    uint32_t tid = walk->origin->tid;

    stack->depth = 0;
    stack->unplaced = stack->unidentified = false;
    add_kernel_frames(walk, chain, leaf);
    stack->may_be_in_probe = walk->all & KP_ROLE_PROBE;
    size_t first_user = stack->depth;
    bool broken = stops_short(walk, chain);
    bool whole = add_user_frames(walk, thread->process, chain, chain->kernel_depth ? 0 : leaf) &&
                 !chain->cut && stack->depth < MOST_FRAMES;
    bool outside = code->in_pid_namespace && !tid && !(walk->all & KP_ROLE_IDLE);

    if (stack->depth > first_user)
        insert_user_top(walk, thread->process, chain, first_user + 1);
    if (broken && stack->depth > first_user)
        kp_stack_insert(stack, first_user, (struct kp_frame){.region = &code->gap, .offset = 0});
    else if (broken)
        whole = false;
    if (!stack->depth)
        stack->frames[stack->depth++] =
            (struct kp_frame){.region = &code->unknown_user, .offset = 0};
    stack->task = outside ? (struct kp_task){.comm = "(outside)"} : thread->task;
    if (!outside)
        memcpy(stack->task.program, thread->process->program, sizeof stack->task.program);
    stack->context = classify(walk, broken || (chain->cut && !chain->user_depth),
                              !tid && chain->kernel_depth && !outside);
    if (!whole)
        stack->frames[stack->depth++] = (struct kp_frame){.region = &code->cut, .offset = 0};
}

void kp_stack_resolve(struct kp_stack *stack, struct kp_code_map *code,
                      const struct kp_origin *origin, const struct kp_call_chain *chain,
                      uint64_t leaf)
{
    const struct kp_thread *thread = kp_tasks_get(&code->tasks, origin->tgid, origin->tid);

    if (needs_scan(thread->process)) {
        thread->process->scan_asked = true;
        kp_process_scan_one(&code->scanner, origin->tgid);
    }
    walk_chain(&(struct walk){.stack = stack, .code = code, .origin = origin, .may_ask = true},
               thread, chain, leaf);
}

const struct kp_thread *kp_stack_settled_thread(const struct kp_code_map *code,
                                                const struct kp_origin *origin)
{
    const struct kp_thread *thread = kp_tasks_find(&code->tasks, origin->tgid, origin->tid);

    return thread && !needs_scan(thread->process) ? thread : NULL;
}

void kp_stack_resolve_settled(struct kp_stack *stack, struct kp_code_map *code,
                              const struct kp_thread *thread, const struct kp_origin *origin,
                              const struct kp_call_chain *chain, uint64_t leaf)
{
    assert(!code->kernel.changed);
    walk_chain(&(struct walk){.stack = stack, .code = code, .origin = origin, .may_ask = false},
               thread, chain, leaf);
}

void kp_stack_add_precise(struct kp_stack *stack, const struct kp_code_map *code,
                          const struct kp_stack *leaf)
{
    if (stack->depth > KP_DEEPEST_STACK - 2) {
        stack->depth = KP_DEEPEST_STACK - 2;
        stack->frames[stack->depth - 1] = (struct kp_frame){.region = &code->cut, .offset = 0};
    }
    memmove(stack->frames + 2, stack->frames, stack->depth * sizeof *stack->frames);
    stack->frames[0] = leaf->frames[0];
    stack->frames[1] = (struct kp_frame){.region = &code->skid, .offset = 0};
    stack->depth += 2;
    stack->unplaced |= leaf->unplaced;
    stack->unidentified |= leaf->unidentified;
}

bool kp_stack_awaits_file(const struct kp_frame *frames, size_t depth)
{
    for (size_t i = 0; i < depth; i++)
        if (!frames[i].region->image)
            return true;
    return false;
}

void kp_stack_finish(struct kp_code_map *code, struct kp_frame *frames, size_t depth, uint64_t time)
{
    for (struct kp_frame *frame = frames; frame < frames + depth; frame++) {
        if (frame->region == &code->unknown_kernel &&
            !kp_kernel_map_resolve(&code->kernel, frame->offset, time, frame))
            frame->region = &code->unknown_kernel;
        kp_jit_maps_finish(&code->jit, frame, time);
        if (!frame->region->image)
            frame->region = kp_programs_best_known(frame->region, &code->unidentified);
        if (frame->region->image->kind == KP_IMAGE_LABEL && frame->region != &code->top)
            frame->offset = 0;
    }
}

size_t kp_stack_first_in_module(const struct kp_stack *stack)
{
    size_t at = 0;

    while (at < stack->depth && !kp_frame_is_in_module(&stack->frames[at]))
        at++;
    return at;
}

bool kp_frame_was_interrupted(const struct kp_code_map *code, const struct kp_stack *stack,
                              size_t at)
{
    return at && (kp_stack_roles(stack, code, at - 1) & KP_ROLE_TRAP);
}

void kp_stack_insert(struct kp_stack *stack, size_t at, struct kp_frame frame)
{
    assert(at <= stack->depth);
    if (stack->depth == KP_DEEPEST_STACK)
        return;
    memmove(&stack->frames[at + 1], &stack->frames[at], (stack->depth++ - at) * sizeof frame);
    stack->frames[at] = frame;
}

void kp_stack_drop_innermost(struct kp_stack *stack, size_t count)
{
    assert(count < stack->depth);
    stack->depth -= count;
    memmove(stack->frames, &stack->frames[count], stack->depth * sizeof *stack->frames);
}

static bool is_tracer(const struct kp_stack *stack, const struct kp_code_map *code, size_t at)
{
    const struct kp_image *image = stack->frames[at].region->image;

    return (image && image->kind == KP_IMAGE_LABEL) ||
           (kp_stack_roles(stack, code, at) & KP_ROLE_TRACER);
}

void kp_stack_drop_tracer(struct kp_stack *stack, const struct kp_code_map *code)
{
    size_t count = 0;

    while (count + 1 < stack->depth && is_tracer(stack, code, count))
        count++;
    kp_stack_drop_innermost(stack, count);
}

void kp_stack_drop_interrupted(struct kp_stack *stack, const struct kp_code_map *code)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (kp_stack_roles(stack, code, i) & (KP_ROLE_HARDIRQ | KP_ROLE_SOFTIRQ))
            stack->depth = i + 1;
}
