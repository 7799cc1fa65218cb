#include "render/top_text.h"

#include "render/layout.h"
#include "render/output.h"

char *kp_top_label_note(const struct kp_kept_note *note)
{
    return kp_format("%s: %s", note->is_warning ? "Warning" : "Note", note->text);
}

void kp_top_write_text(FILE *out, const struct kp_top *top, uint64_t most_rows)
{
    const struct kp_top_screen *screen = &top->screen;
    KP_AUTO_LAYOUT struct kp_layout layout = kp_layout_make(&screen->table, SIZE_MAX);
    KP_AUTO_STRINGS struct kp_strings lines = {0};

    KP_EACH(line, &screen->heading)
        kp_put_line(out, "", *line);
    if (top->last_news)
        kp_put_line(out, "", top->last_news);
    KP_EACH(warning, &screen->warnings) {
        KP_AUTO_FREE char *line = kp_top_label_note(warning);

        kp_put_line(out, "", line);
    }
    if (screen->instead)
        kp_strings_add(&lines, screen->instead);
    else
        kp_layout_titles(&layout, &lines);
    for (size_t i = 0; i < screen->rows.count && i < most_rows; i++)
        kp_layout_row(&layout, screen->rows.at[i], &lines);
    if (screen->rows.count > most_rows)
        kp_vec_push(&lines, kp_format("and %zu more", screen->rows.count - (size_t)most_rows));
    KP_EACH(line, &lines)
        fprintf(out, "%s\n", *line);
    putc('\n', out);
}
