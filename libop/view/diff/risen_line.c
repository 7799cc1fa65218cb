#include "view/diff/risen_line.h"

#include "view/figures.h"

/* One stack's part in the row. */
struct part {
    uint32_t callee, location;
    double rate; /* negative on the old side */
};

struct search {
    const struct kp_difference *difference;
    const struct kp_change *row;
    struct kp_names callees;
    KP_VEC(struct part) parts;
};

static char *name_at(struct kp_symbolizer *symbolizer, uint32_t location)
{
    uint32_t function = kp_symbolizer_function(symbolizer, location);

    return kp_stable_name(symbolizer->functions.at[function].name);
}

static char *callee_of(struct kp_symbolizer *symbolizer, const struct kp_cell *cell, uint32_t place)
{
    const struct kp_stack_node *nodes = symbolizer->profile->nodes.at;
    uint32_t inner = KP_NONE;

    for (uint32_t at = kp_cell_innermost(symbolizer->profile, cell); nodes[at].location != place;
         at = nodes[at].parent)
        inner = at;
    return inner == KP_NONE ? kp_strdup("") : name_at(symbolizer, nodes[inner].location);
}

static void add_side(struct search *search, int side)
{
    const struct kp_difference *difference = search->difference;
    struct kp_symbolizer *symbolizer = difference->symbolizers[side];
    uint32_t frames[KP_DEEPEST_STACK];

    KP_EACH(cell, &symbolizer->profile->cells) {
        if (cell->column != difference->sides[side].column ||
            !kp_credited_frames(symbolizer, cell, KP_CREDIT_PLACE, frames))
            continue;
        KP_AUTO_FREE char *name = name_at(symbolizer, frames[0]);

        if (!kp_equal(name, search->row->symbol))
            continue;
        KP_AUTO_FREE char *callee = callee_of(symbolizer, cell, frames[0]);
        double rate = kp_aspect_of(difference->aspect, symbolizer->profile, cell, cell->amount) /
                      difference->sides[side].size;
        bool has_line = side && !kp_detail_of(cell->kind, cell->detail)->has_no_line;

        kp_vec_push(&search->parts, (struct part){.callee = kp_names_add(&search->callees, callee),
                                                  .location = has_line ? frames[0] : KP_NONE,
                                                  .rate = side ? rate : -rate});
    }
}

static uint32_t largest(const double *values, size_t count)
{
    uint32_t best = 0;

    for (uint32_t i = 1; i < count; i++)
        if (values[i] > values[best])
            best = i;
    return best;
}

static char *heaviest_line(const struct search *search, uint32_t callee)
{
    struct kp_symbolizer *symbolizer = search->difference->symbolizers[1];
    KP_AUTO_FREE double *rates = KP_NEW_ARRAY(double, search->parts.count);
    KP_AUTO_NAMES struct kp_names lines = {0};

    KP_EACH(part, &search->parts) {
        if (part->callee != callee || part->location == KP_NONE)
            continue;
        uint32_t number = kp_symbolizer_line(symbolizer, part->location);
        const struct kp_position *own = &symbolizer->lines.at[number].own;
        KP_AUTO_FREE char *text = *own->file ? kp_position_text(own, false) : kp_strdup("");

        if (!*own->file)
            kp_symbolizer_explain_lines(symbolizer,
                                        kp_profile_image_of(symbolizer->profile, part->location));
        rates[kp_names_add(&lines, text)] += part->rate;
    }
    return kp_strdup(lines.list.count ? lines.list.at[largest(rates, lines.list.count)] : "");
}

struct kp_risen_line kp_risen_line_find(const struct kp_difference *difference,
                                        const struct kp_change *row)
{
    struct search search = {.difference = difference, .row = row};

    kp_names_add(&search.callees, "");
    add_side(&search, 0);
    add_side(&search, 1);
    KP_AUTO_FREE double *rises = KP_NEW_ARRAY(double, search.callees.list.count);

    KP_EACH(part, &search.parts)
        rises[part->callee] += part->rate;
    uint32_t callee = largest(rises, search.callees.list.count);
    struct kp_risen_line risen = {.line = heaviest_line(&search, callee),
                                  .callee = kp_strdup(search.callees.list.at[callee])};

    kp_names_release(&search.callees);
    kp_vec_release(&search.parts);
    return risen;
}

void kp_risen_line_release(struct kp_risen_line *risen)
{
    free(risen->line);
    free(risen->callee);
}
