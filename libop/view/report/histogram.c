#include "view/report/histogram.h"

enum {
    LONGEST_BAR = 40,
    BUCKETS_OF_A_POWER = 4,
    LAST_BUCKET = 248 /* whose start fits in 64 bits */
};

/* The inverse of kp_span_bucket(). */
static uint64_t start_of(size_t bucket)
{
    if (bucket < BUCKETS_OF_A_POWER)
        return bucket;
    return (uint64_t)(BUCKETS_OF_A_POWER + bucket % BUCKETS_OF_A_POWER)
           << (bucket / BUCKETS_OF_A_POWER - 1);
}

static struct kp_amount sum_of(const struct kp_span *span, size_t first, size_t width)
{
    struct kp_amount sum = {0};

    for (size_t i = first; i < first + width; i++)
        kp_amount_add(&sum, span->buckets[i]);
    return sum;
}

/* Even one span has a bar, as it may be what the reader is looking for. */
static void add_bar(struct kp_table *table, uint64_t count, uint64_t most)
{
    char bar[LONGEST_BAR + 1] = "";

    memset(bar, '#', (size_t)((count * LONGEST_BAR + most - 1) / most));
    kp_table_text(table, bar);
}

/* Each bar is of `width` buckets. With `gaps`, it has the empty ones between the others. */
static void fill(struct kp_table *table, const struct kp_span *span, size_t width, bool gaps)
{
    size_t first = LAST_BUCKET, last = 0;
    uint64_t most = 0;

    for (size_t i = 0; i < LAST_BUCKET; i += width) {
        most = KP_MAX(most, sum_of(span, i, width).count);
        if (sum_of(span, i, width).count) {
            first = KP_MIN(first, i);
            last = i;
        }
    }
    kp_table_column(table, "from_ns", "from", 0);
    kp_table_column(table, "to_ns", "to", 0);
    kp_table_column(table, "count", "count", 0);
    kp_table_column(table, "total_ns", "total", 0);
    kp_table_column(table, NULL, "", 0);
    for (size_t i = first; i <= last && most; i += width) {
        struct kp_amount sum = sum_of(span, i, width);

        if (!sum.count && !gaps)
            continue;
        kp_table_duration(table, start_of(i));
        kp_table_duration(table, start_of(i + width));
        kp_table_count(table, sum.count);
        kp_table_duration(table, sum.weight);
        add_bar(table, sum.count, most);
    }
    kp_table_fit_columns(table);
}

void kp_add_histogram_cell(const struct kp_view *view, const struct kp_span *span, const char *name,
                           const char *device)
{
    KP_AUTO_FREE char *title = kp_format("%s%s%s:", name, *device ? " on " : "", device);

    fill(kp_table_list(view->table, ""), span, 1, false);
    if (!view->options->for_data)
        fill(kp_table_section(view->table, "histogram", title), span, BUCKETS_OF_A_POWER, true);
}
