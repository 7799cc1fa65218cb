#include "render/calls.h"

#include "render/csv.h"
#include "render/text.h"

void kp_calls_write_text(FILE *out, const struct kp_calls_view *view)
{
    KP_EACH(line, &view->heading)
        kp_put_line(out, "", *line);
    KP_EACH(note, &view->notes)
        kp_put_line(out, "Note: ", *note);
    KP_EACH(warning, &view->warnings)
        kp_put_line(out, "Warning: ", *warning);
    kp_text_write_table(out, &view->figures, true);
    KP_EACH(section, &view->sections) {
        if (section->lines.count || kp_table_rows(&section->table))
            putc('\n', out);
        KP_EACH(line, &section->lines)
            kp_put_line(out, "", *line);
        if (kp_table_rows(&section->table))
            kp_text_write_table(out, &section->table, true);
    }
}

void kp_calls_write(FILE *out, const struct kp_calls_result *result, enum kp_output_format format,
                    bool histograms)
{
    KP_AUTO_CALLS_VIEW struct kp_calls_view view = {0};

    if (format == KP_FORMAT_JSON) {
        KP_AUTO_FREE char *document = kp_calls_result_encode(result, true);

        fputs(document, out);
        return;
    }
    kp_calls_view_build(&view, result, histograms);
    if (format == KP_FORMAT_CSV)
        kp_csv_write_table(out, &view.figures, true);
    else
        kp_calls_write_text(out, &view);
}
