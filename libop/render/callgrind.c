#include "render/callgrind.h"

#include <assert.h>

#include "profile/query/call_graph.h"
#include "profile/query/totals.h"
#include "view/figures.h"

struct writer {
    FILE *out;
    struct kp_symbolizer *symbolizer;
    bool lines;
    struct kp_names files;
};

static void put_name(FILE *out, const char *key, uint32_t number, const char *name)
{
    /* With a number in front, a name that itself starts with "(1)" stays a name. */
    fprintf(out, "%s=(%u) ", key, number + 1);
    kp_put_text(out, *name ? name : "???");
    putc('\n', out);
}

static uint32_t put_function(struct writer *writer, uint32_t number, bool callee)
{
    struct kp_symbolizer *symbolizer = writer->symbolizer;
    const struct kp_profile *profile = symbolizer->profile;
    uint32_t image = symbolizer->functions.at[number].image;
    struct kp_position position = writer->lines
                                      ? kp_symbolizer_definition(symbolizer, number)
                                      : (struct kp_position){.file = "", .function = "", .line = 0};
    const char *file = *position.file ? position.file : profile->images.at[image]->label;

    put_name(writer->out, callee ? "cob" : "ob", image, profile->images.at[image]->label);
    put_name(writer->out, callee ? "cfi" : "fl", kp_names_add(&writer->files, file), file);
    put_name(writer->out, callee ? "cfn" : "fn", number, symbolizer->functions.at[number].label);
    return position.line;
}

static void put_own_cost(struct writer *writer, const struct kp_total *row, struct kp_amount amount)
{
    struct kp_symbolizer *symbolizer = writer->symbolizer;
    uint32_t line = put_function(writer, row->key[KP_BY_SYMBOL], false);

    if (writer->lines &&
        kp_equal(symbolizer->lines.at[row->key[KP_BY_LINE]].own.file,
                 kp_symbolizer_definition(symbolizer, row->key[KP_BY_SYMBOL]).file))
        line = symbolizer->lines.at[row->key[KP_BY_LINE]].own.line;
    fprintf(writer->out, "%u %ju %ju\n", line, (uintmax_t)amount.count, (uintmax_t)amount.weight);
}

/* A marker is no call: its cost is that of the line which it stands under. */
static void put_calls(struct writer *writer, const struct kp_graph *graph)
{
    KP_EACH(edge, &graph->edges) {
        if (edge->caller == KP_NONE || kp_function_is_marker(writer->symbolizer, edge->callee))
            continue;
        uint32_t from = put_function(writer, edge->caller, false),
                 to = put_function(writer, edge->callee, true);

        fprintf(writer->out, "calls=1 %u\n%u %ju %ju\n", to, from, (uintmax_t)edge->amount.count,
                (uintmax_t)edge->amount.weight);
    }
}

void kp_callgrind_write(FILE *out, struct kp_symbolizer *symbolizer, bool lines)
{
    const struct kp_profile *profile = symbolizer->profile;
    const char *counted = kp_measure_info(profile->selection->measure)->counted;
    struct writer writer = {.out = out, .symbolizer = symbolizer, .lines = lines};
    KP_AUTO_TREE struct kp_tree tree = {0};
    KP_AUTO_GRAPH struct kp_graph graph = {0};
    KP_AUTO_TOTALS struct kp_totals totals = {0};
    uint32_t column = kp_profile_single_column(profile);

    assert(kp_profile_has(profile, KP_BY(STACK)));
    kp_tree_build(&tree, symbolizer, column, NULL);
    kp_graph_build(&graph, symbolizer, &tree, KP_GRAPH_WHOLE);
    kp_totals_compute_credited(&totals, symbolizer, lines ? KP_BY(LINE) : KP_BY(SYMBOL),
                               KP_CREDIT_INNERMOST);
    KP_EACH(name, &profile->section_names.list) /* files are numbered on from the sections */
        kp_names_add(&writer.files, *name);
    fprintf(out,
            "# callgrind format\nversion: 1\ncreator: kprof %s\npositions: line\nevents: %s "
            "%s\nsummary: %ju %ju\n\n",
            PACKAGE_VERSION, counted ? counted : "samples",
            kp_column_unit_name(profile, &profile->columns.at[column]), (uintmax_t)tree.total.count,
            (uintmax_t)tree.total.weight);
    KP_EACH(row, &totals.rows)
        put_own_cost(&writer, row, kp_total_sums(&totals, row)[column].all);
    put_calls(&writer, &graph);
    kp_names_release(&writer.files);
}
