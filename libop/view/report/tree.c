#include "view/report/tree.h"

#include "profile/query/call_tree.h"

/* Deeper branches are still indented, but by one column, so that a kernel stack fits a screen. */
enum {
    WIDE_LEVELS = 8
};

struct walk {
    const struct kp_view *view;
    const struct kp_tree *tree;
    /* The children of branch `i`, lightest first, start at children[first_child[i + 1]]. */
    uint32_t *first_child, *children;
    struct kp_buf indented;
    struct kp_scale scale;
    uint64_t pruned_against; /* the weight that the threshold is a share of */
};

static int compare_branches(const void *left, const void *right, void *context)
{
    const struct walk *walk = context;
    const struct kp_branch *a = &walk->tree->branches.at[*(const uint32_t *)left],
                           *b = &walk->tree->branches.at[*(const uint32_t *)right];
    int order = KP_COMPARE(a->total.weight, b->total.weight);

    return order ? order : kp_function_compare(walk->view->symbolizer, b->function, a->function);
}

static bool is_shown(const struct walk *walk, const struct kp_branch *branch)
{
    return !kp_amount_is_zero(branch->total) &&
           kp_percent(branch->total.weight, walk->pruned_against) >= walk->view->options->threshold;
}

/* A counting sort by parent. The roots are the children of KP_NONE, which wraps to entry 0. */
static void list_children(struct walk *walk)
{
    const struct kp_tree *tree = walk->tree;
    uint32_t *first = walk->first_child = KP_NEW_ARRAY(uint32_t, tree->branches.count + 2);

    walk->children = KP_NEW_ARRAY(uint32_t, tree->branches.count);
    KP_EACH(branch, &tree->branches)
        first[branch->parent + 1] += is_shown(walk, branch);
    for (size_t i = 1; i < tree->branches.count + 2; i++)
        first[i] += first[i - 1];
    for (uint32_t i = (uint32_t)tree->branches.count; i--;)
        if (is_shown(walk, &tree->branches.at[i]))
            walk->children[--first[tree->branches.at[i].parent + 1]] = i;
    for (size_t i = 0; i <= tree->branches.count; i++)
        if (first[i + 1] - first[i] > 1)
            qsort_r(walk->children + first[i], first[i + 1] - first[i], sizeof *walk->children,
                    compare_branches, walk);
}

static void walk_release(struct walk *walk)
{
    free(walk->first_child);
    free(walk->children);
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

/* With -i, the tree starts at the functions named. */
static void add_children(struct walk *walk, uint32_t parent, unsigned depth)
{
    const struct kp_symbol_filter *given = &walk->view->options->filter;
    struct kp_symbol_filter filter = {depth ? (struct kp_strings){0} : given->include,
                                      given->exclude};
    const uint32_t *first = &walk->first_child[parent + 1];

    for (uint32_t i = first[1]; i-- > first[0];) {
        const struct kp_branch *branch = &walk->tree->branches.at[walk->children[i]];
        bool taken = kp_symbol_filter_takes(
            &filter, &walk->view->symbolizer->functions.at[branch->function]);

        if (taken)
            add_row(walk, branch, depth);
        add_children(walk, walk->children[i], depth + taken);
    }
}

/* Whether a way to one of the functions is pruned, so that its roots would not add up to it. */
static bool would_hide_roots(const struct walk *walk, const bool *wanted)
{
    KP_AUTO_FREE bool *inside = KP_NEW_ARRAY(bool, walk->tree->branches.count);

    for (size_t i = 0; i < walk->tree->branches.count; i++) {
        const struct kp_branch *branch = &walk->tree->branches.at[i];
        bool under = branch->parent != KP_NONE && inside[branch->parent];

        inside[i] = under || wanted[branch->function];
        if (inside[i] && !under && !kp_amount_is_zero(branch->total) && !is_shown(walk, branch))
            return true;
    }
    return false;
}

/*
 * A function that -i names is reached in many ways, which may each be too small to show. Then, and
 * for a person, each function becomes one root. A script otherwise gets a root for each way.
 */
static void merge_roots(struct walk *walk, struct kp_tree *focused)
{
    const struct kp_view_options *options = walk->view->options;
    const struct kp_symbolizer *symbolizer = walk->view->symbolizer;
    KP_AUTO_FREE bool *wanted = KP_NEW_ARRAY(bool, symbolizer->functions.count);

    for (size_t i = 0; i < symbolizer->functions.count; i++)
        wanted[i] = kp_symbol_filter_takes(&options->filter, &symbolizer->functions.at[i]);
    if (!options->for_terminal && !would_hide_roots(walk, wanted))
        return;
    kp_tree_focus(focused, walk->tree, wanted);
    walk->tree = focused;
    walk->pruned_against = options->threshold_given ? walk->pruned_against : focused->total.weight;
}

struct kp_error *kp_tree_view(const struct kp_view *view, bool callers)
{
    KP_AUTO_TREE struct kp_tree tree = {0}, inverted = {0}, focused = {0};
    uint32_t column = kp_profile_single_column(view->symbolizer->profile);
    KP_CLEANUP(walk_release) struct walk walk = {view, callers ? &inverted : &tree};

    KP_TRY(kp_scale_prepare(&walk.scale, view, column, NULL));
    kp_tree_build(&tree, view->symbolizer, column, NULL);
    walk.scale.whole = walk.pruned_against = tree.total.weight;
    if (callers) {
        kp_tree_invert(&inverted, &tree);
        kp_tree_release(&tree);
    }
    if (view->options->filter.include.count)
        merge_roots(&walk, &focused);
    kp_index_release(callers ? &inverted.index : &tree.index);
    list_children(&walk);
    kp_table_column(view->table, "depth", NULL, 0);
    kp_add_amount_columns(view, "", walk.scale.unit);
    kp_add_self_columns(view, "", NULL);
    kp_add_function_columns(view);
    add_children(&walk, KP_NONE, 0);
    kp_table_fit_columns(view->table); /* an overlong name would break the indentation */
    return kp_table_rows(view->table) ? NULL : kp_no_rows_left();
}
