#include "render/markdown.h"

#include "base/unicode.h"

static void put_escaped(FILE *out, const char *text)
{
    KP_AUTO_FREE char *printable = kp_printable(text);

    for (const char *at = printable; *at; at++) {
        if (strchr("\\`*_[]<>|&~$#!@", *at))
            putc('\\', out);
        putc(*at, out);
    }
}

void kp_markdown_write_line(FILE *out, const char *prefix, const char *text)
{
    fputs(prefix, out);
    put_escaped(out, text);
    putc('\n', out);
}

static void put_row(FILE *out, const struct kp_table *table, size_t row)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const char *title = table->columns.at[i].title;

        if (!title)
            continue;
        const char *text = row == KP_TITLE_ROW ? title : kp_table_cell(table, row, i)->text;

        fputs("| ", out);
        put_escaped(out, text + strspn(text, " "));
        putc(' ', out);
    }
    fputs("|\n", out);
}

void kp_markdown_write_table(FILE *out, const struct kp_table *table)
{
    put_row(out, table, KP_TITLE_ROW);
    for (size_t i = 0; i < table->columns.count; i++)
        if (table->columns.at[i].title)
            fputs(kp_table_rows(table) && kp_table_cell(table, 0, i)->numeric ? "|--:" : "|---",
                  out);
    fputs("|\n", out);
    for (size_t row = 0; row < kp_table_rows(table); row++)
        put_row(out, table, row);
}
