#include "render/csv.h"

#include <assert.h>

#include "base/unicode.h"

static void put_field(FILE *out, const char *text, bool numeric)
{
    KP_AUTO_FREE char *printable = kp_printable(text);
    char first = printable[strspn(printable, " ")];
    /* A spreadsheet would run a name that starts like a formula. */
    bool formula = !numeric && first && strchr("=+-@", first);
    bool quoted = formula || strpbrk(printable, ",;\"");

    if (quoted)
        putc('"', out);
    if (formula)
        putc('\'', out);
    for (const char *at = printable; *at; at++) {
        if (*at == '"')
            putc('"', out);
        putc(*at, out);
    }
    if (quoted)
        putc('"', out);
}

static void write_line(FILE *out, const struct kp_table *table, size_t row)
{
    const char *separator = "";

    for (size_t i = 0; i < table->columns.count; i++) {
        if (!table->columns.at[i].key || table->columns.at[i].json_only)
            continue;
        fputs(separator, out);
        separator = ",";
        if (row == KP_TITLE_ROW) {
            put_field(out, table->columns.at[i].key, false);
            continue;
        }
        const struct kp_table_cell *cell = kp_table_cell(table, row, i);
        KP_AUTO_FREE char *data = kp_table_cell_data(cell);

        put_field(out, data, cell->numeric);
    }
    putc('\n', out);
}

void kp_csv_write_table(FILE *out, const struct kp_table *table, bool titles)
{
    assert(table->cells.count == kp_table_rows(table) * table->columns.count);
    if (titles)
        write_line(out, table, KP_TITLE_ROW);
    for (size_t row = 0; row < kp_table_rows(table); row++)
        write_line(out, table, row);
}
