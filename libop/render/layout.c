#include "render/layout.h"

#include <assert.h>

#include "base/unicode.h"

enum {
    GAP = 2,
    INDENT = 2,
    SHORT_NAME = 12, /* other names give way down to this before a function's does */
    SHORTEST_NAME = 6,
    WIDEST_TAIL = 32 /* the last column gets this much at others' cost, and then runs on */
};

/* How many bytes of printable text fit in `width` columns. */
static size_t fitting_bytes(const char *text, size_t width)
{
    size_t fits = 0;

    for (size_t used = 0; text[fits];) {
        size_t next = fits + 1;
        char letter[8] = "";

        while ((text[next] & 0xc0) == 0x80)
            next++;
        memcpy(letter, text + fits, KP_MIN(next - fits, sizeof letter - 1));
        used += next - fits == 1 ? 1 : kp_text_width(letter);
        if (used > width)
            break;
        fits = next;
    }
    return fits;
}

char *kp_cut_text(const char *text, size_t width)
{
    KP_AUTO_FREE char *printable = kp_printable(text);

    if (kp_text_width(printable) <= width)
        return KP_TAKE(printable);
    if (!width)
        return kp_strdup("");
    return kp_format("%.*s~", (int)fitting_bytes(printable, width - 1), printable);
}

/* The later lines start with `indent` spaces. No space in the first `unbroken` bytes ends one. */
static void wrap(const char *text, size_t unbroken, size_t indent, size_t width,
                 struct kp_strings *lines)
{
    width = KP_MAX(width, indent + SHORTEST_NAME);
    for (size_t margin = 0; *text; margin = indent, unbroken = 0) {
        size_t length = fitting_bytes(text, width - margin);
        const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;

        if (space && space > text + unbroken)
            length = (size_t)(space - text);
        size_t shown = length;

        while (shown && text[shown - 1] == ' ')
            shown--;
        kp_vec_push(lines, kp_format("%*s%.*s", (int)margin, "", (int)shown, text));
        text += length + strspn(text + length, " ");
    }
}

void kp_wrap_text(const char *prefix, const char *text, size_t width, struct kp_strings *lines)
{
    KP_AUTO_FREE char *printable = kp_printable(text),
                      *whole = kp_format("%s%s", prefix, printable);

    wrap(whole, strlen(prefix), strlen(prefix), width, lines);
}

static size_t width_of(const char *text)
{
    KP_AUTO_FREE char *printable = kp_printable(text);

    return kp_text_width(printable);
}

static bool is_name(const struct kp_layout *layout, size_t column)
{
    return !kp_table_rows(layout->table) || !kp_table_cell(layout->table, 0, column)->numeric;
}

/* A figure may come padded for opreport's layout. */
static const char *text_of(const struct kp_table_cell *cell)
{
    return cell->text + (cell->numeric ? strspn(cell->text, " ") : 0);
}

static size_t last_column(const struct kp_layout *layout)
{
    size_t last = layout->table->columns.count;

    while (last && !layout->widths[--last])
        ;
    return last;
}

static void measure_columns(const struct kp_layout *layout)
{
    const struct kp_table *table = layout->table;

    for (size_t i = 0; i < table->columns.count; i++) {
        const char *title = table->columns.at[i].title;

        if (!title || !*title)
            continue;
        layout->widths[i] = width_of(title);
        for (size_t row = 0; row < kp_table_rows(table); row++) {
            size_t width = width_of(text_of(kp_table_cell(table, row, i)));

            layout->widths[i] = KP_MAX(layout->widths[i], width);
        }
    }
}

static size_t needed_width(const struct kp_layout *layout)
{
    size_t total = 0, last = last_column(layout);
    bool indented = false;

    for (size_t i = 0; i < last; i++)
        if (layout->widths[i])
            total += layout->widths[i] + GAP;
    KP_EACH(style, &layout->table->styles)
        indented |= style->indented;
    return total + (indented ? INDENT : 0) + KP_MIN(layout->widths[last], (size_t)WIDEST_TAIL);
}

/* Takes from the widest column of names while there is an excess. Returns what is left of that. */
static size_t narrow_names(const struct kp_layout *layout, size_t excess, size_t least,
                           bool functions_too)
{
    for (size_t last = last_column(layout); excess; excess--) {
        size_t *widest = NULL;

        for (size_t i = 0; i < last; i++) {
            const char *key = layout->table->columns.at[i].key;

            if (is_name(layout, i) && layout->widths[i] > (widest ? *widest : least) &&
                (functions_too || !key || !(kp_equal(key, "symbol") || kp_equal(key, "line"))))
                widest = &layout->widths[i];
        }
        if (!widest)
            break;
        (*widest)--;
    }
    return excess;
}

struct kp_layout kp_layout_make(const struct kp_table *table, size_t width)
{
    struct kp_layout layout = {
        .widths = KP_NEW_ARRAY(size_t, table->columns.count + 1), .table = table, .width = width};

    measure_columns(&layout);
    size_t needed = needed_width(&layout), tail = layout.widths[last_column(&layout)];
    size_t excess = narrow_names(&layout, needed - KP_MIN(needed, width), SHORT_NAME, false);
    size_t spare = tail > SHORT_NAME ? KP_MIN(tail, (size_t)WIDEST_TAIL) - SHORT_NAME : 0;

    narrow_names(&layout, excess - KP_MIN(excess, spare), SHORTEST_NAME, true);
    return layout;
}

static void add_cell(struct kp_buf *line, const char *text, size_t width, bool right)
{
    KP_AUTO_FREE char *shown = kp_cut_text(text, width);
    int padding = (int)(width - kp_text_width(shown));

    if (right)
        kp_buf_printf(line, "%*s%s%*s", padding, "", shown, GAP, "");
    else
        kp_buf_printf(line, "%s%*s", shown, padding + GAP, "");
}

/* `row` may be KP_TITLE_ROW. Returns where the last column starts, in bytes. */
static size_t compose(const struct kp_layout *layout, size_t row, struct kp_buf *line)
{
    size_t last = last_column(layout), tail = 0;

    for (size_t i = 0; i < layout->table->columns.count; i++) {
        const char *title = layout->table->columns.at[i].title, *text = title;

        if (row != KP_TITLE_ROW)
            text = text_of(kp_table_cell(layout->table, row, i));
        if (i == last)
            tail = line->size;
        if (layout->widths[i] && (i < last || !is_name(layout, i))) {
            add_cell(line, text, layout->widths[i], !is_name(layout, i));
        } else if (title && *text) {
            kp_buf_printable(line, layout->widths[i] ? text : text + strspn(text, " "));
            kp_buf_puts(line, "  ");
        }
    }
    while (line->size && line->data[line->size - 1] == ' ')
        line->size--;
    return tail;
}

static size_t compose_row(const struct kp_layout *layout, size_t row, struct kp_buf *line)
{
    const struct kp_table *table = layout->table;

    assert(row < kp_table_rows(table));
    if (kp_table_style_of(table, row).indented)
        kp_buf_printf(line, "%*s", INDENT, "");
    return compose(layout, row, line);
}

void kp_layout_titles(const struct kp_layout *layout, struct kp_strings *lines)
{
    KP_AUTO_BUF struct kp_buf line = {0};

    compose(layout, KP_TITLE_ROW, &line);
    kp_vec_push(lines, kp_cut_text(kp_buf_text(&line), layout->width));
}

void kp_layout_row(const struct kp_layout *layout, size_t row, struct kp_strings *lines)
{
    KP_AUTO_BUF struct kp_buf line = {0};
    size_t tail = compose_row(layout, row, &line);

    if (line.size)
        wrap(kp_buf_text(&line), tail + strspn(kp_buf_text(&line) + KP_MIN(tail, line.size), " "),
             KP_MIN(tail + INDENT, layout->width / 2), layout->width, lines);
    else
        kp_strings_add(lines, "");
}

char *kp_layout_row_cut(const struct kp_layout *layout, size_t row)
{
    KP_AUTO_BUF struct kp_buf line = {0};

    compose_row(layout, row, &line);
    return kp_cut_text(kp_buf_text(&line), layout->width);
}
