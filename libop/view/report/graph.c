#include "view/report/graph.h"

#include "profile/query/call_graph.h"

struct builder {
    const struct kp_view *view;
    struct kp_symbolizer *symbolizer;
    struct kp_graph graph;
    struct kp_scale scale;
    KP_VEC(uint32_t) functions;      /* the ones to show, in order */
    const struct kp_amount *weights; /* what they are ordered by */
};

static void builder_release(struct builder *builder)
{
    kp_graph_release(&builder->graph);
    kp_vec_release(&builder->functions);
}
#define AUTO_BUILDER KP_CLEANUP(builder_release)

static struct kp_error *prepare(struct builder *builder, enum kp_graph_scope scope)
{
    const struct kp_profile *profile = builder->symbolizer->profile;
    KP_AUTO_TREE struct kp_tree tree = {0};
    uint32_t column = kp_profile_single_column(profile);

    KP_TRY(kp_require_own_stacks(builder->symbolizer));
    kp_tree_build(&tree, builder->symbolizer, column, NULL);
    kp_graph_build(&builder->graph, builder->symbolizer, &tree, scope);
    builder->scale.whole = builder->graph.total.weight;
    return kp_scale_prepare(&builder->scale, builder->view, column, NULL);
}

static struct kp_error *finish(const struct builder *builder)
{
    if (!kp_table_rows(builder->view->table))
        return kp_no_rows_left();
    return NULL;
}

static int compare_weights(const struct builder *builder, uint32_t a, uint32_t b)
{
    const struct kp_amount *inclusive = builder->graph.inclusive;

    if (builder->weights[a].weight != builder->weights[b].weight)
        return KP_COMPARE(builder->weights[b].weight, builder->weights[a].weight);
    return KP_COMPARE(inclusive[b].weight, inclusive[a].weight);
}

static int compare_functions(const void *left, const void *right, void *context)
{
    const struct builder *builder = context;
    const struct kp_view_options *options = builder->view->options;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    bool by_name = options->sort_keys && options->order[0] == KP_SORT_SYMBOL;
    int order = by_name ? 0 : compare_weights(builder, a, b);

    if (!order)
        order = kp_function_compare(builder->symbolizer, a, b);
    return options->reverse ? -order : order;
}

static bool is_shown(const struct builder *builder, uint32_t function, struct kp_amount amount)
{
    const struct kp_view_options *options = builder->view->options;

    return !kp_amount_is_zero(amount) &&
           kp_percent(amount.weight, builder->graph.total.weight) >= options->threshold &&
           kp_symbol_filter_takes(&options->filter, &builder->symbolizer->functions.at[function]);
}

static void choose_functions(struct builder *builder, const struct kp_amount *weights,
                             bool selected_only)
{
    builder->weights = weights;
    for (uint32_t i = 0; i < builder->symbolizer->functions.count; i++)
        if (is_shown(builder, i, builder->graph.inclusive[i]) &&
            (!selected_only || kp_function_is_selected(builder->symbolizer, i)))
            kp_vec_push(&builder->functions, i);
    kp_vec_sort_with(&builder->functions, compare_functions, builder);
}

static int compare_edges(const void *left, const void *right, void *symbolizer)
{
    const struct kp_edge *a = left, *b = right;
    int order = KP_COMPARE(b->amount.weight, a->amount.weight);

    if (!order)
        order = kp_function_compare(symbolizer, a->callee, b->callee);
    if (order)
        return order;
    if (a->caller == KP_NONE || b->caller == KP_NONE)
        return KP_COMPARE(a->caller, b->caller);
    return kp_function_compare(symbolizer, a->caller, b->caller);
}

/* Each function's edges, heaviest first, as linked lists of positions that end with KP_NONE. */
struct adjacency {
    uint32_t *first, *next;
};

static struct adjacency link_edges(const struct builder *builder, bool by_callee)
{
    const struct kp_graph *graph = &builder->graph;
    size_t functions = builder->symbolizer->functions.count;
    struct adjacency lists = {.first = KP_NEW_ARRAY(uint32_t, functions),
                              .next = KP_NEW_ARRAY(uint32_t, graph->edges.count)};

    for (size_t i = 0; i < functions; i++)
        lists.first[i] = KP_NONE;
    for (uint32_t i = (uint32_t)graph->edges.count; i--;) {
        const struct kp_edge *edge = &graph->edges.at[i];

        if (edge->caller == KP_NONE)
            continue;
        uint32_t *first = &lists.first[by_callee ? edge->callee : edge->caller];

        lists.next[i] = *first;
        *first = i;
    }
    return lists;
}

static void adjacency_release(struct adjacency *lists)
{
    free(lists->first);
    free(lists->next);
}

/* Adds the function's name and its image's, which are empty for KP_NONE. */
static void add_other_function_cells(const struct builder *builder, uint32_t number)
{
    const char *name = "", *image = "";

    if (number != KP_NONE) {
        name = builder->symbolizer->functions.at[number].label;
        image = kp_view_image_name(builder->view, builder->symbolizer->functions.at[number].image);
    }
    kp_table_text(builder->view->table, name);
    kp_table_text(builder->view->table, image);
}

static void add_graph_row(const struct builder *builder, uint32_t subject, const char *role,
                          uint32_t number, struct kp_amount amount, uint64_t whole)
{
    const struct kp_view *view = builder->view;
    const struct kp_function *function = &builder->symbolizer->functions.at[number];
    struct kp_scale scale = builder->scale;
    KP_AUTO_FREE char *shown =
        kp_equal(role, "self") ? kp_format("%s [self]", function->label) : NULL;

    if (!view->options->global_percent)
        scale.whole = whole;
    add_other_function_cells(builder, subject);
    kp_table_text(view->table, role);
    if (view->options->show_address)
        kp_add_address_cell(view, function->image, function->offset);
    kp_add_amount_cells(view, amount, &scale);
    kp_add_function_cells(view, number, shown);
    kp_table_style(view->table)->indented = !kp_equal(role, "function");
}

/* The heaviest caller stands next to the function. */
static void add_callers(const struct builder *builder, uint32_t function,
                        const struct adjacency *callers)
{
    KP_AUTO_VEC KP_VEC(struct kp_edge) edges = {0};
    uint64_t called = 0;

    for (uint32_t i = callers->first[function]; i != KP_NONE; i = callers->next[i]) {
        kp_vec_push(&edges, builder->graph.edges.at[i]);
        called += kp_vec_last(&edges)->amount.weight;
    }
    /* In recursion, a sample has several callers. */
    called = KP_MIN(called, builder->graph.inclusive[function].weight);
    while (edges.count--)
        add_graph_row(builder, function, "caller", edges.at[edges.count].caller,
                      edges.at[edges.count].amount, called);
}

static void add_callees(const struct builder *builder, uint32_t function,
                        const struct adjacency *callees)
{
    const struct kp_edge *edges = builder->graph.edges.at;
    struct kp_amount self = builder->graph.self[function];
    uint64_t whole = builder->graph.inclusive[function].weight;
    uint32_t i = callees->first[function];

    for (; i != KP_NONE && edges[i].amount.weight > self.weight; i = callees->next[i])
        add_graph_row(builder, function, "callee", edges[i].callee, edges[i].amount, whole);
    add_graph_row(builder, function, "self", function, self, whole);
    for (; i != KP_NONE; i = callees->next[i])
        add_graph_row(builder, function, "callee", edges[i].callee, edges[i].amount, whole);
}

static void add_graph_columns(const struct builder *builder)
{
    const struct kp_view *view = builder->view;

    kp_table_column(view->table, "function", NULL, 0);
    kp_table_column(view->table, "function_image", NULL, 0);
    kp_table_column(view->table, "role", NULL, 0);
    if (view->options->show_address)
        kp_table_column(view->table, "vma", "vma", 9);
    kp_add_amount_columns(view, "", builder->scale.unit);
    kp_add_function_columns(view);
    view->table->rule_above = true;
}

/* Time with interrupts off is a callee in the graph, but its function leads with it. */
static struct kp_amount *own_amounts(const struct builder *builder)
{
    size_t count = builder->symbolizer->functions.count;
    struct kp_amount *own =
        memcpy(KP_NEW_ARRAY(struct kp_amount, count), builder->graph.self, count * sizeof *own);

    KP_EACH(edge, &builder->graph.edges)
        if (edge->caller != KP_NONE && kp_function_is_marker(builder->symbolizer, edge->callee))
            kp_amount_add(&own[edge->caller], edge->amount);
    return own;
}

struct kp_error *kp_callgraph_view(const struct kp_view *view)
{
    AUTO_BUILDER struct builder builder = {.view = view, .symbolizer = view->symbolizer};

    KP_TRY(prepare(&builder, KP_GRAPH_WHOLE));
    KP_AUTO_FREE struct kp_amount *own = own_amounts(&builder);

    choose_functions(&builder, own, true);
    kp_vec_sort_with(&builder.graph.edges, compare_edges, view->symbolizer);
    KP_CLEANUP(adjacency_release)
    struct adjacency callers = link_edges(&builder, true), callees = link_edges(&builder, false);

    add_graph_columns(&builder);
    KP_EACH(function, &builder.functions) {
        add_callers(&builder, *function, &callers);
        add_graph_row(&builder, *function, "function", *function, own[*function],
                      builder.graph.total.weight);
        add_callees(&builder, *function, &callees);
        kp_table_style(view->table)->rule_below = true;
    }
    return finish(&builder);
}

/* By function and event: what kp_own_credit() gives it. The caller frees them. */
static struct kp_sum *own_sums(struct kp_symbolizer *symbolizer)
{
    size_t columns = symbolizer->profile->columns.count;
    KP_AUTO_TOTALS struct kp_totals totals = {0};

    kp_totals_compute(&totals, symbolizer, KP_BY(SYMBOL));
    struct kp_sum *sums = KP_NEW_ARRAY(struct kp_sum, symbolizer->functions.count * columns);

    KP_EACH(row, &totals.rows)
        memcpy(&sums[row->key[KP_BY_SYMBOL] * columns], kp_total_sums(&totals, row),
               columns * sizeof *sums);
    return sums;
}

static void add_inclusive_row(struct builder *builder, uint32_t function, struct kp_sum *own)
{
    const struct kp_view *view = builder->view;
    const struct kp_profile *profile = view->symbolizer->profile;
    struct kp_amount all = builder->graph.inclusive[function];
    struct kp_amount self =
        kp_view_measure(view)->by_event ? builder->graph.self[function] : own->all;

    kp_add_amount_cells(view, all, &builder->scale);
    kp_add_self_cells(view, self, builder->scale.whole);
    kp_add_function_cells(view, function, NULL);
    for (size_t i = 0; i < profile->columns.count; i++) {
        own[i].all = all;
        own[i].irqs_off = KP_MIN(own[i].irqs_off, all.weight);
    }
    kp_add_irqs_off_cells(view, own);
    kp_table_style(view->table)->heat = kp_percent(all.weight, builder->scale.whole);
}

struct kp_error *kp_inclusive_view(const struct kp_view *view)
{
    AUTO_BUILDER struct builder builder = {.view = view, .symbolizer = view->symbolizer};

    KP_TRY(prepare(&builder, KP_GRAPH_FROM_SELECTED));
    KP_AUTO_FREE struct kp_sum *own = own_sums(view->symbolizer);

    choose_functions(&builder, builder.graph.inclusive, false);
    kp_add_amount_columns(view, "", builder.scale.unit);
    kp_add_self_columns(view, "", "self");
    kp_add_function_columns(view);
    kp_add_irqs_off_columns(view);
    KP_EACH(function, &builder.functions)
        if (!kp_function_is_marker(view->symbolizer, *function))
            add_inclusive_row(&builder, *function,
                              &own[*function * view->symbolizer->profile->columns.count]);
    return finish(&builder);
}

static void add_crossings(struct builder *builder, bool entering)
{
    KP_EACH(edge, &builder->graph.edges) {
        if (kp_function_is_selected(builder->symbolizer, edge->callee) != entering ||
            kp_function_is_selected(builder->symbolizer, edge->caller) == entering ||
            kp_function_is_marker(builder->symbolizer, edge->callee) ||
            !is_shown(builder, edge->callee, edge->amount))
            continue;
        kp_add_amount_cells(builder->view, edge->amount, &builder->scale);
        kp_table_text(builder->view->table, entering ? "entry" : "exit");
        kp_add_function_cells(builder->view, edge->callee, NULL);
        add_other_function_cells(builder, edge->caller);
    }
}

struct kp_error *kp_boundary_view(const struct kp_view *view)
{
    AUTO_BUILDER struct builder builder = {.view = view, .symbolizer = view->symbolizer};

    KP_TRY(prepare(&builder, KP_GRAPH_FROM_SELECTED));
    kp_vec_sort_with(&builder.graph.edges, compare_edges, view->symbolizer);
    kp_add_amount_columns(view, "", builder.scale.unit);
    kp_table_column(view->table, "crossing", "crossing", 10);
    kp_add_function_columns(view);
    kp_vec_last(&view->table->columns)->width = 33;
    kp_table_column(view->table, "caller", "called from", 0);
    kp_table_column(view->table, "caller_image", NULL, 0);
    add_crossings(&builder, true);
    add_crossings(&builder, false);
    return finish(&builder);
}
