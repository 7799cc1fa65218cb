#include "profile/query/totals.h"

#include "cli/progress.h"
#include "symbols/code_tables.h"

void kp_sum_add(struct kp_sum *sum, const struct kp_sum *more)
{
    kp_amount_add(&sum->all, more->all);
    kp_amount_add(&sum->self, more->self);
    sum->irqs_off += more->irqs_off;
    sum->waiting += more->waiting;
}

/* Code whose folder is not known goes by its image. */
static uint32_t source_of(struct kp_totals *totals, uint32_t number)
{
    const struct kp_profile *profile = totals->profile;
    const struct kp_location *location = &profile->locations.at[number];
    struct kp_image_section section = profile->sections.at[location->section];
    const struct kp_profile_image *image = profile->images.at[section.image];
    KP_AUTO_FREE char *folder = NULL;

    if (image->image.kind == KP_IMAGE_KERNEL || image->image.kind == KP_IMAGE_MODULE ||
        (image->image.kind == KP_IMAGE_USER && profile->images.narrowed))
        folder = kp_code_tables_folder_at(kp_symbolizer_binary(totals->symbolizer, section.image),
                                          section.name, location->offset);
    if (!folder)
        folder = kp_format(*image->label == '[' ? "%s" : "(%s)", image->label);
    return kp_names_add(&totals->sources, folder);
}

static struct kp_total key_of(struct kp_totals *totals, const struct kp_cell *cell,
                              uint32_t location)
{
    const struct kp_profile *profile = totals->profile;
    struct kp_total row = {.key = {[KP_BY_TIME] = cell->slice,
                                   [KP_BY_CPU] = cell->cpu,
                                   [KP_BY_CONTEXT] = cell->context,
                                   [KP_BY_TASK] = cell->task,
                                   [KP_BY_DEVICE] = cell->device,
                                   [KP_BY_FIELD] = cell->field,
                                   [KP_BY_IMAGE] = kp_profile_image_of(profile, location),
                                   [KP_BY_ADDRESS] = location}};

    if (totals->by & KP_BY(APP))
        row.key[KP_BY_APP] = kp_names_add(&totals->apps, profile->tasks.at[cell->task].program);
    if (totals->by & KP_BY(SOURCE))
        row.key[KP_BY_SOURCE] = source_of(totals, location);
    if (totals->by & KP_BY(SYMBOL))
        row.key[KP_BY_SYMBOL] = kp_symbolizer_function(totals->symbolizer, location);
    if (totals->by & KP_BY(LINE))
        row.key[KP_BY_LINE] = kp_symbolizer_line(totals->symbolizer, location);
    for (unsigned i = 0; i < KP_DIMENSIONS; i++)
        if (!(totals->by >> i & 1))
            row.key[i] = 0;
    return row;
}

static uint64_t row_hash(const struct kp_total *row)
{
    return kp_hash_bytes(0, row->key, sizeof row->key);
}

static bool row_same(const struct kp_total *a, const struct kp_total *b)
{
    return memcmp(a->key, b->key, sizeof a->key) == 0;
}

KP_DEFINE_MAP_FUNCTIONS(kp_total_rows, struct kp_total, row_hash, row_same)

/* The position of the row with this key, which is added if it is new. */
static uint32_t find_row(struct kp_totals *totals, struct kp_total row)
{
    size_t known = totals->rows.count;

    row.sums = (uint32_t)totals->sums.count;
    uint32_t position = kp_total_rows_add(&totals->rows, &row);

    if (position == known)
        for (size_t i = 0; i < totals->profile->columns.count; i++)
            kp_vec_add(&totals->sums);
    return position;
}

int kp_totals_compare(const struct kp_totals *totals, const struct kp_total *a,
                      const struct kp_total *b)
{
    const struct kp_profile *profile = totals->profile;
    int order = 0;

    for (size_t i = 0; i < profile->columns.count && !order; i++)
        order = KP_COMPARE(kp_total_sums(totals, b)[i].all.weight,
                           kp_total_sums(totals, a)[i].all.weight);
    if (!order && (totals->by & KP_BY(SYMBOL)))
        order = kp_function_compare(totals->symbolizer, a->key[KP_BY_SYMBOL], b->key[KP_BY_SYMBOL]);
    if (!order && (totals->by & KP_BY(IMAGE)))
        order = strcmp(profile->images.at[a->key[KP_BY_IMAGE]]->label,
                       profile->images.at[b->key[KP_BY_IMAGE]]->label);
    return order ? order : KP_COMPARE(a->sums, b->sums);
}

static int compare_rows(const void *left, const void *right, void *totals)
{
    return kp_totals_compare(totals, left, right);
}

static void sort_rows(struct kp_totals *totals)
{
    kp_total_rows_drop_index(&totals->rows);
    kp_vec_sort_with(&totals->rows, compare_rows, totals);
}

static struct kp_sum sum_of(const struct kp_profile *profile, const struct kp_cell *cell, bool own)
{
    struct kp_sum sum = {.all = cell->amount};

    if (own && kp_cell_is_irqs_off(cell))
        sum.irqs_off = cell->amount.weight;
    if (own && !(kp_cell_is_irqs_off(cell) && profile->measure->by_event))
        sum.self = cell->amount;
    if (kp_kinds[cell->kind].is_off_cpu)
        sum.waiting = cell->amount.weight;
    return sum;
}

/* Several frames of a stack may fall in one row, as when it is an image's; they count once. */
static void add_cell(struct kp_totals *totals, const struct kp_cell *cell, enum kp_credit credit)
{
    uint32_t frames[KP_DEEPEST_STACK], rows[KP_DEEPEST_STACK], own = KP_NONE;
    enum kp_credit own_credit = kp_own_credit(totals->profile);

    if (credit != own_credit && kp_credited_frames(totals->symbolizer, cell, own_credit, frames))
        own = frames[0];
    size_t count = kp_credited_frames(totals->symbolizer, cell, credit, frames);

    for (size_t i = 0; i < count; i++) {
        struct kp_sum sum = sum_of(totals->profile, cell, credit == own_credit || frames[i] == own);
        size_t same = 0;

        rows[i] = find_row(totals, key_of(totals, cell, frames[i]));
        while (rows[same] != rows[i])
            same++;
        if (same == i)
            kp_sum_add(&totals->sums.at[totals->rows.at[rows[i]].sums + cell->column], &sum);
    }
    if (count)
        kp_amount_add(&totals->whole[cell->column], cell->amount);
}

void kp_totals_compute_credited(struct kp_totals *totals, struct kp_symbolizer *symbolizer,
                                unsigned by, enum kp_credit credit)
{
    const struct kp_profile *profile = symbolizer->profile;
    struct kp_progress progress = kp_progress_start("reading source lines", profile->cells.count);

    if (by & (KP_BY(LINE) | KP_BY(ADDRESS)))
        by |= KP_BY(SYMBOL);
    if (by & KP_BY(SYMBOL))
        by |= KP_BY(IMAGE);
    *totals = (struct kp_totals){.symbolizer = symbolizer, .profile = profile, .by = by};
    if (!(by & KP_BY(LINE)))
        progress.what = "naming functions";
    KP_EACH(cell, &profile->cells) {
        if (kp_cell_is_cost(profile, cell))
            add_cell(totals, cell, credit);
        kp_progress_step(&progress);
    }
    kp_progress_end(&progress);
    sort_rows(totals);
}

void kp_totals_compute(struct kp_totals *totals, struct kp_symbolizer *symbolizer, unsigned by)
{
    kp_totals_compute_credited(totals, symbolizer, by, kp_own_credit(symbolizer->profile));
}

static struct kp_total key_with_own_line(const struct kp_symbolizer *symbolizer,
                                         struct kp_total row, struct kp_names *lines)
{
    const struct kp_position *own = &symbolizer->lines.at[row.key[KP_BY_LINE]].own;
    KP_AUTO_FREE char *name = kp_format("%u %s", own->line, own->file);

    row.key[KP_BY_LINE] = kp_names_add(lines, name);
    return row;
}

void kp_totals_merge_lines(struct kp_totals *totals)
{
    const struct kp_profile *profile = totals->profile;
    struct kp_symbolizer *symbolizer = totals->symbolizer;
    struct kp_totals merged = {.symbolizer = symbolizer,
                               .profile = profile,
                               .by = totals->by,
                               .apps = totals->apps,
                               .sources = totals->sources};
    KP_AUTO_FREE uint32_t *lines = KP_NEW_ARRAY(uint32_t, totals->rows.count);
    KP_AUTO_NAMES struct kp_names own_lines = {0};

    KP_EACH(part, &totals->rows) {
        const struct kp_line *line = &symbolizer->lines.at[part->key[KP_BY_LINE]];
        uint32_t number = find_row(&merged, key_with_own_line(symbolizer, *part, &own_lines));
        struct kp_total *row = &merged.rows.at[number];
        bool leads = !row->part_samples,
             inlined = kp_line_is_from_elsewhere(line) || kp_line_is_in_helper(line);

        if (leads)
            lines[number] = part->key[KP_BY_LINE];
        for (size_t i = 0; i < profile->columns.count; i++) {
            kp_sum_add(&merged.sums.at[row->sums + i], &kp_total_sums(totals, part)[i]);
            if (leads && inlined)
                row->part_samples += kp_total_sums(totals, part)[i].all.count;
        }
    }
    for (size_t i = 0; i < merged.rows.count; i++)
        merged.rows.at[i].key[KP_BY_LINE] = lines[i];
    memcpy(merged.whole, totals->whole, sizeof merged.whole);
    totals->apps = totals->sources = (struct kp_names){0};
    kp_totals_release(totals);
    *totals = merged;
    sort_rows(totals);
}

void kp_totals_release(struct kp_totals *totals)
{
    kp_total_rows_release(&totals->rows);
    kp_vec_release(&totals->sums);
    kp_names_release(&totals->apps);
    kp_names_release(&totals->sources);
}

double kp_total_share(const struct kp_totals *totals, const struct kp_total *row)
{
    double largest = 0;

    for (size_t i = 0; i < totals->profile->columns.count; i++) {
        double share =
            kp_percent(kp_total_sums(totals, row)[i].all.weight, totals->whole[i].weight);
        largest = KP_MAX(largest, share);
    }
    return largest;
}

void kp_totals_filter(struct kp_totals *totals, const struct kp_symbol_filter *filter)
{
    size_t kept = 0;

    if (!kp_symbol_filter_is_set(filter))
        return;
    KP_EACH(row, &totals->rows)
        if (kp_symbol_filter_takes(filter,
                                   &totals->symbolizer->functions.at[row->key[KP_BY_SYMBOL]]))
            totals->rows.at[kept++] = *row;
    totals->rows.count = kept;
}
