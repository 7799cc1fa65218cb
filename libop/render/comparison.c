#include "render/comparison.h"

#include <math.h>

#include "render/json.h"
#include "render/markdown.h"
#include "render/text.h"

static void put_side(struct kp_json *json, const char *key, const struct kp_comparison_side *side)
{
    kp_json_begin_object(json, key);
    kp_json_header(json, &side->header);
    kp_json_text(json, "summary", side->summary);
    kp_json_count(json, "compared_ns", (uint64_t)llround(side->extent.seconds * 1e9));
    kp_json_count(json, "runs", side->extent.runs);
    kp_json_count(json, "trials", side->extent.trials);
    kp_json_texts(json, "builds", &side->builds);
    kp_json_end_object(json);
}

static void write_json(FILE *out, const struct kp_comparison *comparison)
{
    KP_AUTO(kp_json) json = kp_json_create(out, KP_JSON_INDENTED);

    kp_json_begin_object(json, NULL);
    put_side(json, "old", &comparison->sides[0]);
    put_side(json, "new", &comparison->sides[1]);
    kp_json_text(json, "unit", comparison->unit);
    kp_json_text(json, "per", comparison->per);
    kp_json_texts(json, "warnings", &comparison->warnings);
    if (comparison->verdict) {
        kp_json_text(json, "verdict", comparison->verdict);
        kp_json_text(json, "conclusion", comparison->conclusion);
    }
    kp_json_table(json, "rows", &comparison->table);
    kp_json_end_object(json);
}

static char *verdict_line(const struct kp_comparison *comparison)
{
    return kp_format("%s: %s.", comparison->verdict, comparison->conclusion);
}

void kp_comparison_write_markdown(FILE *out, const struct kp_comparison *comparison)
{
    const struct kp_strings *remarks[] = {&comparison->lines, &comparison->sides[1].header.notes,
                                          &comparison->notes};

    if (comparison->verdict) {
        KP_AUTO_FREE char *line = verdict_line(comparison);

        kp_markdown_write_line(out, "**Verdict:** ", line);
        putc('\n', out);
    }
    kp_markdown_write_table(out, &comparison->table);
    putc('\n', out);
    KP_EACH(warning, &comparison->warnings)
        kp_markdown_write_line(out, "- **Warning:** ", *warning);
    for (size_t i = 0; i < KP_COUNT(remarks); i++)
        KP_EACH(remark, remarks[i])
            kp_markdown_write_line(out, "- ", *remark);
}

void kp_comparison_write(FILE *out, const struct kp_comparison *comparison,
                         const struct kp_report_options *options)
{
    const struct kp_header *header = &comparison->sides[1].header;

    KP_EACH(warning, &comparison->warnings)
        kp_warn(options->notes, "%s", *warning);
    if (options->format == KP_FORMAT_JSON) {
        write_json(out, comparison);
        return;
    }
    if (options->format == KP_FORMAT_CSV) {
        KP_EACH(note, &header->notes)
            kp_note(options->notes, "%s", *note);
        KP_EACH(note, &comparison->notes)
            kp_note(options->notes, "%s", *note);
        KP_EACH(line, &comparison->lines)
            kp_note(options->notes, "%s", *line);
    } else if (!options->no_header) {
        kp_text_write_header(out, header, "");
        KP_EACH(note, &comparison->notes)
            kp_put_line(out, "Note: ", *note);
        KP_EACH(line, &comparison->lines)
            kp_put_line(out, "", *line);
    }
    kp_table_write(out, &comparison->table, options->format, !options->no_header);
    if (!comparison->verdict || options->no_header)
        return;
    KP_AUTO_FREE char *line = verdict_line(comparison);

    if (options->format == KP_FORMAT_CSV)
        kp_note(options->notes, "%s", line);
    else
        kp_put_sentence(out, "Verdict: ", line);
}

struct kp_error *kp_comparison_deliver(const struct kp_comparison *comparison,
                                       const struct kp_report_options *options)
{
    KP_AUTO_OUTPUT FILE *out = NULL;

    KP_TRY(kp_output_open(options->path, &out));
    kp_comparison_write(out, comparison, options);
    return kp_output_close(&out);
}
