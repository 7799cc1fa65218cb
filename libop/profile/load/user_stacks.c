#include "profile/load/user_stacks.h"

const struct kp_image kp_added_labels[KP_ADDED_LABELS] = {
    [KP_ADDED_CUT] = {.kind = KP_IMAGE_LABEL, .name = KP_LABEL_CUT, .path = ""},
    [KP_ADDED_GAP] = {.kind = KP_IMAGE_LABEL, .name = KP_LABEL_GAP, .path = ""}};

struct mender {
    const struct kp_block *from;
    struct kp_mended_block *mended;
    struct kp_frame_rules *rules;
    uint32_t top, cut, skid; /* the regions of those labels, or KP_NONE */
    uint32_t *files;         /* by region: its number in `rules`, or KP_NONE until it is needed */
    /* Mended nodes, each KP_NONE until it is made. */
    uint32_t *nodes; /* by stored node */
    uint32_t *gaps;  /* likewise: the gap that it has called */
    uint32_t cut_root;
};

/* How far the unwinding of one stack's top has come. Beyond that, each frame begins afresh. */
struct unwinding {
    uint32_t chain; /* the next node that frame pointers gave */
    bool pointer_holds;
    uint32_t top;    /* the first of the nodes for the top's words */
    uint64_t stored; /* which words those are */
    uint32_t word;   /* where the frame at hand begins */
};

static const struct kp_image *image_of(const struct kp_block *block, uint32_t region)
{
    return &block->images.at[block->regions.at[region].image];
}

bool kp_block_has_user_frames(const struct kp_block *block)
{
    KP_EACH(image, &block->images)
        if (image->kind == KP_IMAGE_USER || kp_image_is_label(image, KP_LABEL_TOP))
            return true;
    return false;
}

static uint32_t find_label(const struct kp_block *block, const char *name)
{
    for (uint32_t i = 0; i < block->regions.count; i++)
        if (kp_image_is_label(image_of(block, i), name))
            return i;
    return KP_NONE;
}

static bool is_in_region(const struct mender *mender, uint32_t node, uint32_t region)
{
    return node != KP_NONE && mender->from->nodes.at[node].region == region;
}

static struct kp_frame_rule rule_of(const struct mender *mender, const struct kp_node *frame)
{
    const struct kp_image *image = image_of(mender->from, frame->region);
    uint32_t *file = &mender->files[frame->region];

    if (image->kind != KP_IMAGE_USER)
        return (struct kp_frame_rule){.shape = KP_FRAME_BY_CONVENTION};
    if (*file == KP_NONE)
        *file = kp_frame_rules_open(mender->rules, image);
    return kp_frame_rules_find(mender->rules, *file, frame->offset);
}

static uint32_t mend(struct mender *mender, uint32_t number);

static uint32_t add_node(const struct mender *mender, struct kp_node node, uint32_t parent)
{
    node.parent = parent;
    return kp_vec_push(&mender->mended->block.nodes, node);
}

static uint32_t add_label(const struct mender *mender, enum kp_added_label label, uint32_t parent,
                          uint32_t *known)
{
    struct kp_node node = {.region = (uint32_t)mender->from->regions.count + label};

    mender->mended->uses[label] = true;
    if (*known == KP_NONE)
        *known = add_node(mender, node, parent);
    return *known;
}

static uint32_t skip_nodes(const struct kp_block *block, uint32_t node, int count)
{
    for (; count > 0 && node != KP_NONE; count--)
        node = block->nodes.at[node].parent;
    return node;
}

static struct unwinding begin_unwinding(const struct mender *mender, const struct kp_node *first)
{
    struct unwinding state = {.chain = first->parent, .pointer_holds = true};

    if (!is_in_region(mender, first->parent, mender->top))
        return state;
    const struct kp_node *label = &mender->from->nodes.at[first->parent];

    state.stored = label->offset;
    state.top = label->parent;
    state.chain = skip_nodes(mender->from, state.top, __builtin_popcountll(state.stored));
    return state;
}

/* The caller of a frame that has no pointer, if its return address was among the top's words. */
static uint32_t caller_in_top(const struct mender *mender, struct unwinding *state,
                              struct kp_frame_rule rule)
{
    uint64_t word = (uint64_t)state->word + rule.return_word;

    if (word >= 64 || !(state->stored >> word & 1))
        return KP_NONE;
    state->word += rule.words;
    return skip_nodes(mender->from, state->top,
                      __builtin_popcountll(state->stored & ((UINT64_C(1) << word) - 1)));
}

static uint32_t mend_by_pointer(struct mender *mender, const struct unwinding *state,
                                bool behind_gap)
{
    uint32_t caller = state->chain;

    if (!state->pointer_holds || caller == KP_NONE || is_in_region(mender, caller, mender->cut))
        return add_label(mender, KP_ADDED_CUT, KP_NONE, &mender->cut_root);
    if (behind_gap)
        return add_label(mender, KP_ADDED_GAP, mend(mender, caller), &mender->gaps[caller]);
    return mend(mender, caller);
}

/* Code that never returns need not save the register, so beyond a gap the pointer is only a guess.
 */
static bool leads_to_known_code(const struct mender *mender, uint32_t node)
{
    return node != KP_NONE &&
           rule_of(mender, &mender->from->nodes.at[node]).shape != KP_FRAME_UNKNOWN;
}

/* The mended node of a frame's caller, or of the label that stands for it; or KP_NONE. */
static uint32_t mend_caller(struct mender *mender, struct unwinding state,
                            const struct kp_node *frame)
{
    struct kp_frame_rule rule = rule_of(mender, frame);

    if (rule.shape == KP_FRAME_OUTERMOST)
        return KP_NONE;
    if (rule.shape == KP_FRAME_NO_POINTER) {
        uint32_t found = caller_in_top(mender, &state, rule);

        state.pointer_holds &= !rule.reuses_pointer;
        if (found != KP_NONE) {
            const struct kp_node *caller = &mender->from->nodes.at[found];

            return add_node(mender, *caller, mend_caller(mender, state, caller));
        }
        state.pointer_holds &= leads_to_known_code(mender, state.chain);
        return mend_by_pointer(mender, &state, true);
    }
    if (rule.shape == KP_FRAME_BY_CONVENTION && state.pointer_holds && state.chain == KP_NONE)
        return KP_NONE;
    return mend_by_pointer(mender, &state, rule.shape == KP_FRAME_UNKNOWN);
}

/* A precise address stands alone, before the stack of its interrupt: see skid.h. */
static bool is_user_frame(const struct mender *mender, const struct kp_node *node)
{
    if (is_in_region(mender, node->parent, mender->top))
        return true;
    return image_of(mender->from, node->region)->kind == KP_IMAGE_USER &&
           !is_in_region(mender, node->parent, mender->skid);
}

static uint32_t mend(struct mender *mender, uint32_t number)
{
    if (number == KP_NONE)
        return KP_NONE;
    const struct kp_node *node = &mender->from->nodes.at[number];
    uint32_t *known = &mender->nodes[number];

    if (*known != KP_NONE)
        return *known;
    if (is_user_frame(mender, node))
        *known = add_node(mender, *node, mend_caller(mender, begin_unwinding(mender, node), node));
    else
        *known = add_node(mender, *node, mend(mender, node->parent));
    return *known;
}

static uint32_t *create_unknown(size_t count)
{
    uint32_t *numbers = KP_NEW_ARRAY(uint32_t, count);

    for (size_t i = 0; i < count; i++)
        numbers[i] = KP_NONE;
    return numbers;
}

void kp_mended_block_make(struct kp_mended_block *mended, const struct kp_block *block,
                          struct kp_frame_rules *rules)
{
    KP_AUTO_FREE uint32_t *files = create_unknown(block->regions.count);
    KP_AUTO_FREE uint32_t *nodes = create_unknown(block->nodes.count);
    KP_AUTO_FREE uint32_t *gaps = create_unknown(block->nodes.count);
    struct mender mender = {.from = block,
                            .mended = mended,
                            .rules = rules,
                            .top = find_label(block, KP_LABEL_TOP),
                            .cut = find_label(block, KP_LABEL_CUT),
                            .skid = find_label(block, KP_LABEL_SKID),
                            .files = files,
                            .nodes = nodes,
                            .gaps = gaps,
                            .cut_root = KP_NONE};

    struct kp_block_nodes own_nodes = mended->block.nodes;
    struct kp_block_rows own_rows = mended->block.rows;

    own_nodes.count = own_rows.count = 0;
    *mended = (struct kp_mended_block){.block = *block};
    mended->block.nodes = own_nodes;
    mended->block.rows = own_rows;
    kp_vec_reserve(&mended->block.nodes, block->nodes.count);
    kp_vec_reserve(&mended->block.rows, block->rows.count);
    KP_EACH(stored, &block->rows) {
        struct kp_row row = *stored;

        row.node = mend(&mender, row.node);
        row.waker = mend(&mender, row.waker);
        kp_vec_push(&mended->block.rows, row);
    }
}

void kp_mended_block_release(struct kp_mended_block *mended)
{
    kp_vec_release(&mended->block.nodes);
    kp_vec_release(&mended->block.rows);
}
