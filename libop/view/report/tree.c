#include "view/report/tree.h"

#include "profile/query/call_tree.h"

/* Deeper branches are still indented, but by one column, so that a kernel stack fits a screen. */
enum {
    WIDE_LEVELS = 8
};

struct walk {
    const struct kp_view *view;
    const struct kp_tree *tree;
    KP_VEC(uint32_t) shown; /* the branches: by parent, and among siblings the heaviest first */
    uint32_t *first_child;  /* by branch: a position in `shown`, or KP_NONE */
    struct kp_buf indented;
    struct kp_scale scale;
    uint64_t pruned_against; /* the weight that the threshold is a share of */
};

static int compare_branches(const void *left, const void *right, void *context)
{
    const struct walk *walk = context;
    const struct kp_branch *a = &walk->tree->branches.at[*(const uint32_t *)left],
                           *b = &walk->tree->branches.at[*(const uint32_t *)right];

    if (a->parent != b->parent)
        return KP_COMPARE(a->parent, b->parent);
    if (a->total.weight != b->total.weight)
        return KP_COMPARE(b->total.weight, a->total.weight);
    return kp_function_compare(walk->view->symbolizer, a->function, b->function);
}

static bool is_shown(const struct walk *walk, const struct kp_branch *branch)
{
    return !kp_amount_is_zero(branch->total) &&
           kp_percent(branch->total.weight, walk->pruned_against) >= walk->view->options->threshold;
}

/* Returns the position of the first root, or KP_NONE. */
static uint32_t list_children(struct walk *walk)
{
    const struct kp_tree *tree = walk->tree;
    uint32_t first_root = KP_NONE;

    walk->first_child = KP_NEW_ARRAY(uint32_t, tree->branches.count);
    for (uint32_t i = 0; i < tree->branches.count; i++) {
        walk->first_child[i] = KP_NONE;
        if (is_shown(walk, &tree->branches.at[i]))
            kp_vec_push(&walk->shown, i);
    }
    kp_vec_sort_with(&walk->shown, compare_branches, walk);
    for (uint32_t i = (uint32_t)walk->shown.count; i--;) {
        uint32_t parent = tree->branches.at[walk->shown.at[i]].parent;

        if (parent == KP_NONE)
            first_root = i;
        else
            walk->first_child[parent] = i;
    }
    return first_root;
}

static void walk_release(struct walk *walk)
{
    free(walk->first_child);
    kp_vec_release(&walk->shown);
    kp_buf_release(&walk->indented);
}

static void add_row(struct walk *walk, const struct kp_branch *branch, unsigned depth)
{
    const struct kp_view *view = walk->view;
    size_t indent = depth + KP_MIN(depth, (unsigned)WIDE_LEVELS);

    walk->indented.size = 0;
    memset(kp_buf_reserve(&walk->indented, indent), ' ', indent);
    walk->indented.size = indent;
    kp_buf_puts(&walk->indented, view->symbolizer->functions.at[branch->function].label);
    kp_table_count(view->table, depth);
    kp_add_amount_cells(view, branch->total, &walk->scale);
    kp_add_self_cells(view, branch->self, walk->scale.whole);
    kp_add_function_cells(view, branch->function, kp_buf_text(&walk->indented));
}

/* Adds the branch at `first` in `shown`, and its siblings. With -i, the tree starts at those named.
 */
static void add_siblings(struct walk *walk, uint32_t first, unsigned depth)
{
    const struct kp_branch *branches = walk->tree->branches.at;
    struct kp_symbol_filter filter = walk->view->options->filter;

    if (depth)
        filter.include = (struct kp_strings){0};
    for (uint32_t i = first; i < walk->shown.count; i++) {
        const struct kp_branch *branch = &branches[walk->shown.at[i]];

        if (branch->parent != branches[walk->shown.at[first]].parent)
            break;
        bool taken = kp_symbol_filter_takes(
            &filter, &walk->view->symbolizer->functions.at[branch->function]);

        if (taken)
            add_row(walk, branch, depth);
        add_siblings(walk, walk->first_child[walk->shown.at[i]], depth + taken);
    }
}

/* A function that -i names becomes one root, as the ways to it may each be too small to show. */
static void merge_roots(struct walk *walk, struct kp_tree *focused)
{
    const struct kp_view_options *options = walk->view->options;
    const struct kp_symbolizer *symbolizer = walk->view->symbolizer;
    KP_AUTO_FREE bool *wanted = KP_NEW_ARRAY(bool, symbolizer->functions.count);

    for (size_t i = 0; i < symbolizer->functions.count; i++)
        wanted[i] = kp_symbol_filter_takes(&options->filter, &symbolizer->functions.at[i]);
    kp_tree_focus(focused, walk->tree, wanted);
    walk->tree = focused;
    if (!options->threshold_given)
        walk->pruned_against = focused->total.weight;
}

struct kp_error *kp_tree_view(const struct kp_view *view, bool callers)
{
    KP_AUTO_TREE struct kp_tree tree = {0}, inverted = {0}, focused = {0};
    uint32_t column = kp_profile_single_column(view->symbolizer->profile);
    KP_CLEANUP(walk_release) struct walk walk = {.view = view, .tree = callers ? &inverted : &tree};

    KP_TRY(kp_require_own_stacks(view->symbolizer));
    KP_TRY(kp_scale_prepare(&walk.scale, view, column, NULL));
    kp_tree_build(&tree, view->symbolizer, column, NULL);
    walk.scale.whole = walk.pruned_against = tree.total.weight;
    if (callers) {
        kp_tree_invert(&inverted, &tree);
        kp_tree_release(&tree);
    }
    if (view->options->filter.include.count)
        merge_roots(&walk, &focused);
    kp_tree_seal(callers ? &inverted : &tree);
    uint32_t first_root = list_children(&walk);

    kp_table_column(view->table, "depth", NULL, 0);
    kp_add_amount_columns(view, "", walk.scale.unit);
    kp_add_self_columns(view, "", NULL);
    kp_add_function_columns(view);
    add_siblings(&walk, first_root, 0);
    kp_table_fit_columns(view->table); /* an overlong name would break the indentation */
    return kp_table_rows(view->table) ? NULL : kp_no_rows_left();
}
