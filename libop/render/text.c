#include "render/text.h"

#include <inttypes.h>

#include "base/unicode.h"
#include "cli/terminal.h"
#include "render/layout.h"

#define RULE "-------------------------------------------------------------------------------\n"
enum {
    WRITE_SIZE = 1 << 16,
    RULE_WIDTH = 79
};

static void add_unless_zero(struct kp_buf *text, uint64_t count, const char *what)
{
    if (count)
        kp_buf_printf(text, ", %" PRIu64 " %s", count, what);
}

static void describe_samples(const struct kp_header *header, struct kp_buf *text)
{
    const struct kp_profile *profile = header->profile;

    KP_EACH(column, &profile->columns)
        kp_buf_printf(text, "%s%" PRIu64 " sample%s of %s", kp_buf_separator(text, ", "),
                      column->total.count, kp_plural(column->total.count), column->label);
    kp_buf_printf(text, " in %.1f s", kp_seconds(profile->journals.duration));
    add_unless_zero(text, kp_counters_dropped(header->counters), "dropped");
    add_unless_zero(text, header->counters[KP_LOST_SAMPLES], "lost");
    add_unless_zero(text, header->unknown, "unknown");
}

/* For a terminal: one line of figures, and every note. */
static void write_fitted_header(FILE *out, const struct kp_header *header, const char *prefix)
{
    KP_AUTO_FREE char *before_note = kp_format("%sNote: ", prefix);
    KP_AUTO_BUF struct kp_buf samples = {0};

    /* What opreport says of the CPU and the events becomes a few words. */
    if (kp_measure_info(header->profile->selection->measure)->by_event)
        describe_samples(header, &samples);
    if (header->totals)
        kp_put_sentence(out, prefix, samples.size ? kp_buf_text(&samples) : header->totals);
    KP_EACH(note, &header->notes)
        kp_put_sentence(out, before_note, *note);
}

/* Empties the list. */
static void write_lines(FILE *out, struct kp_strings *lines, const char *colour)
{
    KP_EACH(line, lines)
        fprintf(out, "%s%s%s\n", colour, *line, *colour ? KP_COLOUR_OFF : "");
    kp_strings_release(lines);
}

static void write_rule(FILE *out, size_t width)
{
    for (size_t i = 0; i < KP_MIN(width, (size_t)RULE_WIDTH); i++)
        putc('-', out);
    putc('\n', out);
}

/* For a terminal: no wider than it is, with the hottest rows in colour, and without sections. */
static void write_fitted_table(FILE *out, const struct kp_table *table, bool titles)
{
    KP_AUTO_LAYOUT struct kp_layout layout = kp_layout_make(table, kp_terminal_width(out));
    struct kp_strings lines = {0};

    if (titles)
        kp_layout_titles(&layout, &lines);
    write_lines(out, &lines, kp_terminal_has_colour(out) ? KP_BOLD : "");
    for (size_t row = 0; row < kp_table_rows(table); row++) {
        struct kp_table_row_style style = kp_table_style_of(table, row);

        kp_layout_row(&layout, row, &lines);
        write_lines(out, &lines,
                    style.heat >= KP_HOT_PERCENT ? kp_colour_for(out, style.heat) : "");
        if (style.rule_below)
            write_rule(out, layout.width);
    }
}

void kp_text_write_header(FILE *out, const struct kp_header *header, const char *prefix)
{
    if (kp_terminal_width(out)) {
        write_fitted_header(out, header, prefix);
        return;
    }
    KP_EACH(line, &header->setup)
        kp_put_line(out, prefix, *line);
    if (header->totals)
        kp_put_line(out, prefix, header->totals);
    KP_EACH(note, &header->notes) {
        fputs(prefix, out);
        kp_put_line(out, "Note: ", *note);
    }
}

/* `cell` is NULL for a title. Returns the width. */
static size_t append_text(struct kp_buf *line, const struct kp_table_cell *cell, const char *text)
{
    size_t start = line->size;

    if (cell && cell->ascii) {
        kp_buf_append(line, text, cell->width);
        return cell->width;
    }
    kp_buf_printable(line, text);
    return kp_text_width(kp_buf_text(line) + start);
}

/* `row` may be KP_TITLE_ROW. No line ends in padding. */
static void append_line(struct kp_buf *line, const struct kp_table *table, size_t row)
{
    size_t owed = 0;

    for (size_t i = 0; i < table->columns.count; i++) {
        const struct kp_table_column *column = &table->columns.at[i];

        if (!column->title)
            continue;
        const struct kp_table_cell *cell =
            row == KP_TITLE_ROW ? NULL : kp_table_cell(table, row, i);
        const char *text = cell ? cell->text : column->title;

        if (*text) {
            memset(kp_buf_reserve(line, owed), ' ', owed);
            line->size += owed;
            owed = 0;
        }
        size_t used = append_text(line, cell, text);

        owed += used < column->width ? column->width - used : 1;
    }
    kp_buf_u8(line, '\n');
}

static void write_titles(FILE *out, const struct kp_table *table)
{
    KP_AUTO_BUF struct kp_buf line = {0};

    append_line(&line, table, KP_TITLE_ROW);
    fputs(kp_buf_text(&line), out);
}

static void write_rows(FILE *out, const struct kp_table *table)
{
    KP_AUTO_BUF struct kp_buf text = {0};

    if (table->rule_above)
        kp_buf_puts(&text, RULE);
    for (size_t row = 0, rows = kp_table_rows(table); row < rows; row++) {
        struct kp_table_row_style style = kp_table_style_of(table, row);

        if (style.indented)
            kp_buf_puts(&text, "  ");
        append_line(&text, table, row);
        if (style.rule_below)
            kp_buf_puts(&text, RULE);
        if (text.size >= WRITE_SIZE) {
            fwrite(text.data, 1, text.size, out);
            text.size = 0;
        }
    }
    fputs(kp_buf_text(&text), out);
}

static void write_for_scripts(FILE *out, const struct kp_table *table, bool titles)
{
    for (size_t i = 0; titles && i < table->title_lines.count; i++)
        kp_put_line(out, "", table->title_lines.at[i]);
    if (titles && !table->title_lines.count)
        write_titles(out, table);
    write_rows(out, table);
}

void kp_text_write_table(FILE *out, const struct kp_table *table, bool titles)
{
    if (kp_terminal_width(out) && !table->title_lines.count)
        write_fitted_table(out, table, titles);
    else
        write_for_scripts(out, table, titles);
    KP_EACH(section, &table->sections) {
        if (!kp_table_rows(section->table))
            continue;
        kp_put_line(out, "\n", section->title);
        kp_text_write_table(out, section->table, titles);
    }
}
