#include "view/report/leaders.h"

#include <assert.h>

#include "profile/query/totals.h"
#include "view/figures.h"

enum {
    LEADERS = 10
};

static void add_row(struct kp_table *table, const struct kp_totals *totals,
                    const struct kp_total *row)
{
    uint64_t samples = kp_total_sums(totals, row)->all.count;
    double share = kp_total_share(totals, row);
    KP_AUTO_FREE char *count = kp_format("%9ju", (uintmax_t)samples),
                      *percent = kp_format("%s%%", kp_percent_text(share).text);

    kp_table_count_as(table, samples, count);
    kp_table_number(table, share, percent);
    kp_table_text(table, totals->profile->images.at[row->key[KP_BY_IMAGE]]->label);
    kp_table_text(table, totals->symbolizer->functions.at[row->key[KP_BY_SYMBOL]].label);
}

void kp_leaders_view(struct kp_table *table, struct kp_symbolizer *symbolizer)
{
    static const size_t widths[] = {10, 10, 25, 0};
    KP_AUTO_TOTALS struct kp_totals totals = {0};

    assert(!table->columns.count);
    for (size_t i = 0; i < KP_COUNT(widths); i++)
        kp_table_column(table, NULL, "", widths[i]);
    kp_totals_compute(&totals, symbolizer, KP_BY(SYMBOL));
    for (size_t i = 0; i < KP_MIN(totals.rows.count, (size_t)LEADERS); i++)
        add_row(table, &totals, &totals.rows.at[i]);
}
