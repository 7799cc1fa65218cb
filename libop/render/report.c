#include "render/report.h"

#include "render/csv.h"
#include "render/json.h"
#include "render/text.h"

static void write_json(FILE *out, const struct kp_header *header, const struct kp_table *table)
{
    KP_AUTO(kp_json) json = kp_json_create(out, KP_JSON_INDENTED);

    kp_json_begin_object(json, NULL);
    kp_json_header(json, header);
    kp_json_table(json, "rows", table);
    kp_json_end_object(json);
}

void kp_table_write(FILE *out, const struct kp_table *table, enum kp_output_format format,
                    bool titles)
{
    if (format == KP_FORMAT_CSV)
        kp_csv_write_table(out, table, titles);
    else
        kp_text_write_table(out, table, titles);
}

static void note_what_csv_lacks(const struct kp_header *header, const struct kp_table *table,
                                const struct kp_notes *notes)
{
    KP_EACH(note, &header->notes)
        kp_note(notes, "%s", *note);
    KP_EACH(section, &table->sections)
        if (kp_table_rows(section->table))
            kp_note(notes, "CSV has one table; text and JSON also have '%s'", section->key);
}

void kp_report_write(FILE *out, const struct kp_header *header, const struct kp_table *table,
                     const struct kp_report_options *options)
{
    if (options->format == KP_FORMAT_JSON) {
        write_json(out, header, table);
        return;
    }
    if (options->format == KP_FORMAT_CSV)
        note_what_csv_lacks(header, table, options->notes);
    else if (!options->no_header)
        kp_text_write_header(out, header, "");
    kp_table_write(out, table, options->format, !options->no_header);
}

struct kp_error *kp_report_deliver(const struct kp_profile *profile, const struct kp_table *table,
                                   const struct kp_report_options *options)
{
    KP_AUTO_HEADER struct kp_header header = kp_header_make(profile);
    KP_AUTO_OUTPUT FILE *out = NULL;

    KP_EACH(note, &table->notes)
        kp_strings_add_new(&header.notes, *note);
    KP_TRY(kp_output_open(options->path, &out));
    kp_report_write(out, &header, table, options);
    return kp_output_close(&out);
}
