#include "view/calls/slow_calls.h"

#include <inttypes.h>

#include "view/figures.h"

enum {
    TIME_WIDTH = 10,
    DEEPEST_INDENT = 100,
    /* In a larger tree, callees below a hundredth of the call share a row. */
    SMALL_TREE = 40
};

static const char *const kind_words[KP_TIME_KINDS] = {"running", "asleep", "waiting for a CPU",
                                                      "interrupted"};

static struct kp_short_text time_text(double time)
{
    return kp_cost_text(time, KP_UNIT_TIME);
}

char *kp_slow_call_cause(const struct kp_slow_call *call)
{
    for (enum kp_time_kind kind = 0; call->parts.count && kind < KP_TIME_KINDS; kind++)
        if (kp_equal(call->parts.at[0].kind, kp_time_kind_name(kind)))
            return kp_format("%s in %s (%.0f%%)", kind_words[kind], call->parts.at[0].symbol,
                             100.0 * (double)call->parts.at[0].time /
                                 (double)KP_MAX(call->elapsed, 1U));
    return kp_strdup("");
}

void kp_slow_calls_describe(const struct kp_calls_result *result, struct kp_strings *lines)
{
    KP_EACH(function, &result->slow_functions)
        if (function->slow_calls || result->slow_functions.count <= SMALL_TREE ||
            !result->slow.count)
            kp_vec_push(
                lines,
                kp_format("Slow calls: %" PRIu64 " of %" PRIu64 " call%s of %s took longer than %s",
                          function->slow_calls, function->slow_calls + function->other_calls,
                          kp_plural(function->slow_calls + function->other_calls), function->symbol,
                          kp_duration_text((double)function->threshold).text));
    if (result->slow_dropped)
        kp_vec_push(lines, kp_format("The slowest %zu are kept, and %" PRIu64
                                     " more only counted; --slow-calls keeps more",
                                     result->slow.count, result->slow_dropped));
}

static void add_slow_row(struct kp_table *table, const struct kp_slow_call *call)
{
    KP_AUTO_FREE char *cause = kp_slow_call_cause(call);
    KP_AUTO_FREE char *task = kp_format("%s/%" PRIu64, call->comm, call->tid);
    KP_AUTO_FREE char *elapsed =
        kp_format("%s%s", call->returned ? "" : ">", time_text((double)call->elapsed).text);
    struct kp_short_text moment = kp_moment_text(call->start);
    const char *space = strchr(moment.text, ' ');

    kp_table_count_as(table, call->elapsed, elapsed);
    kp_table_count_as(table, call->start, space ? space + 1 : moment.text);
    kp_table_text(table, task);
    kp_table_text(table, call->symbol);
    kp_table_text(table, call->caller);
    kp_table_text(table, cause);
}

void kp_slow_calls_table(struct kp_table *table, const struct kp_slow_call *const *calls,
                         size_t count)
{
    kp_table_column(table, "elapsed_ns", "elapsed", 0);
    kp_table_column(table, "start_ns", "began at", 0);
    kp_table_column(table, "task", "task", 0);
    kp_table_column(table, "symbol", "symbol name", 0);
    kp_table_column(table, "caller", "called from", 0);
    kp_table_column(table, "cause", "mostly", 0);
    for (size_t i = 0; i < count; i++)
        add_slow_row(table, calls[i]);
    kp_table_fit_columns(table);
}

/* A path and all that go on from it. Both are NULL where a tree lacks the path. */
struct subtree {
    const struct kp_call_path *first, *end;
};

struct tree_printer {
    struct kp_table *table;
    uint64_t other_calls; /* what the typical side is divided by */
    uint64_t least_shown;
};

static struct subtree subtree_at(const struct kp_call_path *first, const struct kp_call_path *limit)
{
    if (first == limit)
        return (struct subtree){0};
    const struct kp_call_path *end = first + 1;

    while (end < limit && end->depth > first->depth)
        end++;
    return (struct subtree){.first = first, .end = end};
}

static struct subtree whole_tree(const kp_call_paths *paths)
{
    if (!paths->count)
        return (struct subtree){0};
    return subtree_at(paths->at, paths->at + paths->count);
}

static struct subtree first_child(struct subtree tree)
{
    if (!tree.first)
        return tree;
    return subtree_at(tree.first + 1, tree.end);
}

static struct subtree child_named(struct subtree tree, const char *symbol)
{
    for (struct subtree child = first_child(tree); child.first;
         child = subtree_at(child.end, tree.end))
        if (kp_equal(child.first->symbol, symbol))
            return child;
    return (struct subtree){0};
}

static uint64_t time_of(struct subtree tree)
{
    uint64_t sum = 0;

    for (const struct kp_call_path *path = tree.first; path && path < tree.end; path++)
        for (size_t kind = 0; kind < KP_TIME_KINDS; kind++)
            sum += path->time[kind];
    return sum;
}

/* A side's time and calls, the slow call's first. Calls are 0 on a row that is no function. */
struct tree_row {
    uint64_t time[2], calls[2];
};

static void add_tree_row(const struct tree_printer *printer, struct tree_row row, uint64_t depth,
                         const char *text)
{
    KP_AUTO_FREE char *name = kp_format("%*s%s", 2 * (int)depth, "", text);

    for (size_t side = 0; side < 2; side++) {
        double divisor = side ? (double)KP_MAX(printer->other_calls, 1U) : 1;
        double time = (double)row.time[side] / divisor, calls = (double)row.calls[side] / divisor;
        KP_AUTO_FREE char *count = kp_format(calls < 1000 ? "%.3g" : "%.0f", calls);

        kp_table_number(printer->table, time,
                        row.time[side] || row.calls[side] ? time_text(time).text : "-");
        kp_table_number(printer->table, calls, row.calls[side] ? count : "");
    }
    kp_table_text(printer->table, name);
}

/* A function that only ran needs no rows for what it did by itself. */
static void add_own_time(const struct tree_printer *printer, const struct subtree sides[2],
                         uint64_t depth)
{
    struct tree_row rows[KP_TIME_KINDS] = {{{0}}};
    bool only_ran = true;

    for (size_t side = 0; side < 2; side++) {
        for (size_t kind = 0; sides[side].first && kind < KP_TIME_KINDS; kind++)
            rows[kind].time[side] = sides[side].first->time[kind];
        only_ran &= time_of(sides[side]) == rows[KP_TIME_CPU].time[side];
    }
    for (size_t kind = 0; !only_ran && kind < KP_TIME_KINDS; kind++) {
        KP_AUTO_FREE char *text = kp_format("(%s)", kind_words[kind]);

        if (rows[kind].time[0] > printer->least_shown ||
            rows[kind].time[1] > printer->least_shown * printer->other_calls)
            add_tree_row(printer, rows[kind], depth, text);
    }
}

static struct tree_row row_of(const struct subtree sides[2])
{
    struct tree_row row = {{0}};

    for (size_t side = 0; side < 2; side++) {
        row.time[side] = time_of(sides[side]);
        row.calls[side] = sides[side].first ? sides[side].first->calls : 0;
    }
    return row;
}

static void add_subtree(const struct tree_printer *printer, const struct subtree sides[2],
                        uint64_t depth);

static void add_child(const struct tree_printer *printer, const struct subtree sides[2],
                      uint64_t depth, struct tree_row *rest)
{
    struct tree_row row = row_of(sides);

    if (depth < DEEPEST_INDENT &&
        (row.time[0] >= printer->least_shown ||
         row.time[1] >= printer->least_shown * KP_MAX(printer->other_calls, 1U))) {
        add_subtree(printer, sides, depth);
        return;
    }
    for (size_t side = 0; side < 2; side++) {
        rest->time[side] += row.time[side];
        rest->calls[side] += row.calls[side];
    }
}

static void add_subtree(const struct tree_printer *printer, const struct subtree sides[2],
                        uint64_t depth)
{
    struct tree_row rest = {{0}};

    if (!sides[0].first && !sides[1].first)
        return;
    add_tree_row(printer, row_of(sides), depth, sides[!sides[0].first].first->symbol);
    add_own_time(printer, sides, depth + 1);
    for (struct subtree child = first_child(sides[0]); child.first;
         child = subtree_at(child.end, sides[0].end))
        add_child(printer, (struct subtree[]){child, child_named(sides[1], child.first->symbol)},
                  depth + 1, &rest);
    for (struct subtree child = first_child(sides[1]); child.first;
         child = subtree_at(child.end, sides[1].end))
        if (!child_named(sides[0], child.first->symbol).first)
            add_child(printer, (struct subtree[]){{0}, child}, depth + 1, &rest);
    if (rest.calls[0] || rest.calls[1])
        add_tree_row(printer, rest, depth + 1, "(shorter callees)");
}

static const struct kp_slow_function *function_of(const struct kp_calls_result *result,
                                                  const struct kp_slow_call *call)
{
    static const struct kp_slow_function none;

    KP_EACH(function, &result->slow_functions)
        if (kp_equal(function->symbol, call->symbol) && kp_equal(function->image, call->image))
            return function;
    return &none;
}

void kp_slow_call_tree(struct kp_table *table, struct kp_strings *lines,
                       const struct kp_calls_result *result, const struct kp_slow_call *call)
{
    const struct kp_slow_function *function = function_of(result, call);
    bool small = call->tree.count + function->others.count <= SMALL_TREE;
    struct tree_printer printer = {.table = table,
                                   .other_calls = function->other_calls,
                                   .least_shown = small ? 0 : call->elapsed / 100};

    kp_vec_push(lines, kp_format("The slowest call of %s, in %s context on CPU %" PRIu64 "%s",
                                 call->symbol, call->context, call->cpu,
                                 call->returned ? "" : ", had not returned when tracing ended"));
    if (function->other_calls)
        kp_vec_push(lines, kp_format("'typical' is the mean of its %" PRIu64
                                     " call%s within the threshold",
                                     function->other_calls, kp_plural(function->other_calls)));
    else
        kp_strings_add(lines, "No call was within the threshold, so none is typical");
    kp_table_column(table, "slowest_ns", "slowest", TIME_WIDTH);
    kp_table_column(table, "slowest_calls", "calls", 7);
    kp_table_column(table, "typical_ns", "typical", TIME_WIDTH);
    kp_table_column(table, "typical_calls", "calls", 9);
    kp_table_column(table, "symbol", "where the time went", 0);
    if (call->tree.count)
        add_subtree(&printer,
                    (struct subtree[]){whole_tree(&call->tree), whole_tree(&function->others)}, 0);
}
