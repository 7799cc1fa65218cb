#include "render/fitted.h"

#include <inttypes.h>

#include "cli/terminal.h"
#include "render/layout.h"

enum {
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

void kp_fitted_write_header(FILE *out, const struct kp_header *header, const char *prefix)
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

void kp_fitted_write_table(FILE *out, const struct kp_table *table, bool titles)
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
