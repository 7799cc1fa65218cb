#include "render/quickfix.h"

#include "base/text.h"

bool kp_is_quickfix(const char *format)
{
    return format && kp_same_word(format, "quickfix");
}

void kp_quickfix_write(FILE *out, const char *line, const char *image, const char *text)
{
    KP_AUTO_FREE char *unplaced = kp_format("[%s]", image);

    kp_put_text(out, *line ? line : unplaced);
    kp_put_line(out, ": ", text);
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

        kp_quickfix_write(out, line, image, text);
    }
}
