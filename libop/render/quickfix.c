#include "render/quickfix.h"

#include "base/text.h"

bool kp_is_quickfix(const char *format)
{
    return format && kp_same_word(format, "quickfix");
}

/* `line` is "FILE:LINE", or "". */
static void put_entry(FILE *out, const char *line, const char *image, const char *text)
{
    KP_AUTO_FREE char *unplaced = kp_format("[%s]", image);

    kp_put_text(out, *line ? line : unplaced);
    kp_put_line(out, ": ", text);
}

struct kp_error *kp_quickfix_deliver_summary(const struct kp_summary *summary,
                                             const struct kp_report_options *options)
{
    KP_AUTO_OUTPUT FILE *out = NULL;

    KP_TRY(kp_output_open(options->path, &out));
    KP_EACH(note, &summary->header.notes)
        kp_note(options->notes, "%s", *note);
    kp_note(options->notes, "%s", summary->verdict);
    KP_EACH(finding, &summary->findings) {
        KP_AUTO_FREE char *text =
            kp_format("%s: %s in %s. %s", finding->suspect ? "suspect" : "cost", finding->kind,
                      finding->symbol, finding->text);

        put_entry(out, finding->long_line, finding->image, text);
    }
    return kp_output_close(&out);
}

static char *value_of(const struct kp_table *table, size_t row, const char *key)
{
    size_t column = 0;

    while (!table->columns.at[column].key || !kp_equal(table->columns.at[column].key, key))
        column++;
    return kp_table_cell_data(kp_table_cell(table, row, column));
}

void kp_quickfix_write_hot_lines(FILE *out, const struct kp_table *table)
{
    for (size_t row = 0; row < kp_table_rows(table); row++) {
        KP_AUTO_FREE char *line = value_of(table, row, "line");
        KP_AUTO_FREE char *image = value_of(table, row, "image");
        KP_AUTO_FREE char *symbol = value_of(table, row, "symbol");
        KP_AUTO_FREE char *text =
            kp_format("%.1f%% in %s", kp_table_style_of(table, row).heat, symbol);

        put_entry(out, line, image, text);
    }
}
