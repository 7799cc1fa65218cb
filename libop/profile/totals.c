#include "profile/totals.h"

#include <fnmatch.h>

unsigned kp_keep_for(unsigned by)
{
    return (by & KP_BY(TIME) ? KP_KEEP_SLICES : 0) | (by & KP_BY(CPU) ? KP_KEEP_CPUS : 0) |
           (by & KP_BY(CONTEXT) ? KP_KEEP_CONTEXTS : 0) |
           (by & (KP_BY(TASK) | KP_BY(APP)) ? KP_KEEP_TASKS : 0);
}

static struct kp_total key_of(struct kp_profile *profile, const struct kp_cell *cell, unsigned by)
{
    uint32_t location = profile->nodes.at[cell->node].item;
    struct kp_total row = {.key = {[KP_BY_TIME] = cell->slice,
                                   [KP_BY_CPU] = cell->cpu,
                                   [KP_BY_CONTEXT] = cell->context,
                                   [KP_BY_TASK] = cell->task,
                                   [KP_BY_IMAGE] = kp_profile_image_of(profile, location),
                                   [KP_BY_ADDRESS] = location}};

    if (by & KP_BY(APP))
        row.key[KP_BY_APP] = kp_names_add(&profile->names, profile->tasks.at[cell->task].program);
    if (by & KP_BY(SYMBOL))
        row.key[KP_BY_SYMBOL] = kp_profile_function(profile, location);
    if (by & KP_BY(LINE))
        row.key[KP_BY_LINE] = kp_profile_line(profile, location);
    for (unsigned i = 0; i < KP_DIMENSIONS; i++)
        row.key[i] = by >> i & 1 ? row.key[i] : 0;
    return row;
}

/* The number of the row with this key, which is added if it is new. */
static uint32_t find_row(struct kp_totals *totals, struct kp_index *index, struct kp_total row)
{
    uint64_t hash = kp_hash_bytes(0, row.key, sizeof row.key);

    KP_INDEX_EACH(i, index, hash)
        if (memcmp(totals->rows.at[i].key, row.key, sizeof row.key) == 0)
            return i;
    row.amounts = (uint32_t)totals->amounts.count;
    for (size_t i = 0; i < totals->profile->columns.count; i++)
        kp_vec_add(&totals->amounts);
    return kp_index_add(index, hash, kp_vec_push(&totals->rows, row));
}

int kp_function_compare(const struct kp_profile *profile, uint32_t a, uint32_t b)
{
    const struct kp_function *left = &profile->functions.at[a], *right = &profile->functions.at[b];
    int order = strcmp(left->label, right->label);

    return order ? order
                 : strcmp(profile->images.at[left->image]->label,
                          profile->images.at[right->image]->label);
}

int kp_totals_compare(const struct kp_totals *totals, const struct kp_total *a,
                      const struct kp_total *b)
{
    const struct kp_profile *profile = totals->profile;
    int order = 0;

    for (size_t i = 0; i < profile->columns.count && !order; i++)
        order = KP_COMPARE(kp_total_amounts(totals, b)[i].weight,
                           kp_total_amounts(totals, a)[i].weight);
    if (!order && (totals->by & KP_BY(SYMBOL)))
        order = kp_function_compare(profile, a->key[KP_BY_SYMBOL], b->key[KP_BY_SYMBOL]);
    if (!order && (totals->by & KP_BY(IMAGE)))
        order = strcmp(profile->images.at[a->key[KP_BY_IMAGE]]->label,
                       profile->images.at[b->key[KP_BY_IMAGE]]->label);
    return order ? order : KP_COMPARE(a->amounts, b->amounts);
}

static int compare_rows(const void *left, const void *right, void *totals)
{
    return kp_totals_compare(totals, left, right);
}

void kp_totals_compute(struct kp_totals *totals, struct kp_profile *profile, unsigned by)
{
    KP_AUTO_INDEX struct kp_index index = {0};

    by |= by & (KP_BY(LINE) | KP_BY(ADDRESS)) ? KP_BY(SYMBOL) : 0;
    by |= by & KP_BY(SYMBOL) ? KP_BY(IMAGE) : 0;
    *totals = (struct kp_totals){.profile = profile, .by = by};
    KP_EACH(cell, &profile->cells) {
        uint32_t row = find_row(totals, &index, key_of(profile, cell, by));
        kp_amount_add(&totals->amounts.at[totals->rows.at[row].amounts + cell->column],
                      cell->amount);
    }
    kp_vec_sort_with(&totals->rows, compare_rows, totals);
}

static struct kp_total key_with_own_line(const struct kp_profile *profile, struct kp_total row,
                                         struct kp_names *lines)
{
    const struct kp_position *own = &profile->lines.at[row.key[KP_BY_LINE]].own;
    KP_AUTO_FREE char *name = kp_format("%u %s", own->line, own->file);

    row.key[KP_BY_LINE] = kp_names_add(lines, name);
    return row;
}

void kp_totals_merge_lines(struct kp_totals *totals)
{
    const struct kp_profile *profile = totals->profile;
    struct kp_totals merged = {.profile = totals->profile, .by = totals->by};
    KP_AUTO_FREE uint32_t *lines = KP_NEW_ARRAY(uint32_t, totals->rows.count);
    KP_AUTO_NAMES struct kp_names own_lines = {0};
    KP_AUTO_INDEX struct kp_index index = {0};

    KP_EACH(part, &totals->rows) {
        const struct kp_line *line = &profile->lines.at[part->key[KP_BY_LINE]];
        uint32_t number = find_row(&merged, &index, key_with_own_line(profile, *part, &own_lines));
        struct kp_total *row = &merged.rows.at[number];
        bool leads = !row->part_samples,
             inlined = kp_line_is_from_elsewhere(line) || kp_line_is_in_helper(line);

        lines[number] = leads ? part->key[KP_BY_LINE] : lines[number];
        for (size_t i = 0; i < profile->columns.count; i++) {
            kp_amount_add(&merged.amounts.at[row->amounts + i], kp_total_amounts(totals, part)[i]);
            row->part_samples += leads && inlined ? kp_total_amounts(totals, part)[i].count : 0;
        }
    }
    for (size_t i = 0; i < merged.rows.count; i++)
        merged.rows.at[i].key[KP_BY_LINE] = lines[i];
    kp_totals_release(totals);
    *totals = merged;
    kp_vec_sort_with(&totals->rows, compare_rows, totals);
}

void kp_totals_release(struct kp_totals *totals)
{
    kp_vec_release(&totals->rows);
    kp_vec_release(&totals->amounts);
}

double kp_total_share(const struct kp_totals *totals, const struct kp_total *row)
{
    double largest = 0;

    for (size_t i = 0; i < totals->profile->columns.count; i++) {
        double share = kp_percent(kp_total_amounts(totals, row)[i].weight,
                                  totals->profile->columns.at[i].total.weight);
        largest = KP_MAX(largest, share);
    }
    return largest;
}

const struct kp_option kp_symbol_filter_option_table[] = {
    {"include-symbols", 'i', KP_OPTION_LIST, offsetof(struct kp_symbol_filter, include), "NAMES",
     "show only these functions"},
    {"exclude-symbols", 'e', KP_OPTION_LIST, offsetof(struct kp_symbol_filter, exclude), "NAMES",
     "leave these functions out"},
    {0},
};

static bool names(const struct kp_strings *patterns, const struct kp_function *function)
{
    KP_EACH(pattern, patterns) {
        size_t length = strlen(*pattern);
        /* A name covers the parts that the compiler split off, and any argument list. */
        if (kp_equal(*pattern, function->name) || kp_function_has_label(function, *pattern) ||
            fnmatch(*pattern, function->name, 0) == 0 ||
            (kp_starts_with(function->name, *pattern) && strchr(".(", function->name[length])))
            return true;
    }
    return false;
}

bool kp_symbol_filter_takes(const struct kp_symbol_filter *filter,
                            const struct kp_function *function)
{
    return (!filter->include.count || names(&filter->include, function)) &&
           !names(&filter->exclude, function);
}

void kp_totals_filter(struct kp_totals *totals, const struct kp_symbol_filter *filter)
{
    size_t kept = 0;

    if (!kp_symbol_filter_is_set(filter))
        return;
    KP_EACH(row, &totals->rows)
        if (kp_symbol_filter_takes(filter, &totals->profile->functions.at[row->key[KP_BY_SYMBOL]]))
            totals->rows.at[kept++] = *row;
    totals->rows.count = kept;
}
