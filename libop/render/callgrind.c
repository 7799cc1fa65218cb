#include "render/callgrind.h"

#include <assert.h>

#include "profile/query/call_graph.h"
#include "profile/query/totals.h"
#include "view/figures.h"

/* Each of binaries, files and functions has numbers of its own. */
struct name_space {
    KP_VEC(bool) defined;
};

struct writer {
    FILE *out;
    struct kp_symbolizer *symbolizer;
    bool lines;
    struct kp_names file_numbers;
    struct name_space images, files, functions;
};

/*
 * A name is given once, as "(7) name", and is "(7)" from then on: speedscope refuses a second
 * definition. With a number in front, a name that itself starts with "(1)" stays a name.
 */
static void put_name(FILE *out, const char *key, struct name_space *space, uint32_t number,
                     const char *name)
{
    while (space->defined.count <= number)
        kp_vec_push(&space->defined, false);
    fprintf(out, "%s=(%u)", key, number + 1);
    if (space->defined.at[number])
        putc('\n', out);
    else
        kp_put_line(out, " ", kp_nonempty_or(name, "???"));
    space->defined.at[number] = true;
}

/* Returns the line at which it is defined. */
static uint32_t put_function(struct writer *writer, uint32_t number, bool callee)
{
    struct kp_symbolizer *symbolizer = writer->symbolizer;
    uint32_t image = symbolizer->functions.at[number].image;
    const char *binary = symbolizer->profile->images.at[image]->label;
    struct kp_position position = {.file = ""};

    if (writer->lines)
        position = kp_symbolizer_definition(symbolizer, number);
    const char *file = kp_nonempty_or(position.file, binary);

    put_name(writer->out, callee ? "cob" : "ob", &writer->images, image, binary);
    put_name(writer->out, callee ? "cfi" : "fl", &writer->files,
             kp_names_add(&writer->file_numbers, file), file);
    put_name(writer->out, callee ? "cfn" : "fn", &writer->functions, number,
             symbolizer->functions.at[number].label);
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
    fprintf(writer->out, "%u %ju %ju\n", line, (uintmax_t)amount.weight, (uintmax_t)amount.count);
}

/* A marker is no call: its cost is that of the line which it stands under. */
static void put_calls(struct writer *writer, const struct kp_graph *graph)
{
    KP_EACH(edge, &graph->edges) {
        if (edge->caller == KP_NONE || kp_function_is_marker(writer->symbolizer, edge->callee))
            continue;
        uint32_t from = put_function(writer, edge->caller, false),
                 to = put_function(writer, edge->callee, true);

        fprintf(writer->out, "calls=1 %u\n%u %ju %ju\n", to, from, (uintmax_t)edge->amount.weight,
                (uintmax_t)edge->amount.count);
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

    /* Viewers go by the first event, and reports' shares by the weight. */
    fprintf(out,
            "# callgrind format\nversion: 1\ncreator: kprof %s\npositions: line\nevents: %s "
            "%s\nsummary: %ju %ju\n\n",
            PACKAGE_VERSION, kp_column_unit_name(profile, &profile->columns.at[column]),
            kp_text_or(counted, "samples"), (uintmax_t)tree.total.weight,
            (uintmax_t)tree.total.count);
    KP_EACH(row, &totals.rows)
        put_own_cost(&writer, row, kp_total_sums(&totals, row)[column].all);
    put_calls(&writer, &graph);
    kp_names_release(&writer.file_numbers);
    kp_vec_release(&writer.images.defined);
    kp_vec_release(&writer.files.defined);
    kp_vec_release(&writer.functions.defined);
}
