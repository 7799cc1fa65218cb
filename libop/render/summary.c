#include "render/summary.h"

#include "render/json.h"
#include "render/text.h"
#include "view/findings/ranking.h"

enum {
    FINDINGS_ON_A_SCREEN = 6
};

static void fill_table(struct kp_table *table, const struct kp_findings *findings)
{
    static const char *const keys[] = {"kind",  "symbol",   "line",   "text",    "command",
                                       "image", "total_ns", "bytes",  "suspect", "in_doubt",
                                       "per",   "per_ns",   "packets"};

    for (size_t i = 0; i < KP_COUNT(keys); i++)
        kp_table_column(table, keys[i], NULL, 0);
    KP_EACH(finding, findings) {
        const char *texts[] = {finding->kind, finding->symbol,  finding->line,
                               finding->text, finding->command, finding->image};

        for (size_t i = 0; i < KP_COUNT(texts); i++)
            kp_table_text(table, texts[i]);
        kp_table_count(table, finding->time);
        kp_table_count(table, finding->bytes);
        kp_table_flag(table, finding->suspect);
        kp_table_flag(table, finding->in_doubt);
        kp_table_text(table, finding->per_count ? finding->per : "");
        kp_table_count(table, finding->per_count ? finding->time / finding->per_count : 0);
        kp_table_count(table, finding->packets);
    }
}

static void write_json(FILE *out, const struct kp_summary *summary)
{
    KP_AUTO(kp_json) json = kp_json_create(out, KP_JSON_INDENTED);
    KP_AUTO_TABLE struct kp_table table = {0};

    fill_table(&table, &summary->findings);
    kp_json_begin_object(json, NULL);
    kp_json_header(json, &summary->header);
    kp_json_count(json, "running_ns", summary->running);
    KP_AUTO_FREE char *own = kp_format("%.2f", summary->own_percent);

    kp_json_number(json, "own_cost_percent", own);
    kp_json_text(json, "verdict", summary->verdict);
    kp_json_count(json, "suspects", kp_findings_count_suspects(&summary->findings));
    kp_json_texts(json, "blind_to", &summary->blind_to);
    kp_json_table(json, "findings", &table);
    kp_json_begin_list(json, "not_recorded");
    KP_EACH(missing, &summary->not_recorded) {
        kp_json_begin_object(json, NULL);
        kp_json_text(json, "what", missing->what);
        kp_json_text(json, "command", missing->command);
        kp_json_text(json, "reason", missing->reason);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
    kp_json_end_object(json);
}

/* The caller frees it. */
static char *size_of(const struct kp_finding *finding)
{
    if (finding->packets)
        return kp_format("%ju packets", (uintmax_t)finding->packets);
    if (finding->bytes)
        return kp_strdup(kp_size_text(finding->bytes).text);
    return kp_strdup(kp_duration_text((double)finding->time).text);
}

static void write_finding(FILE *out, const struct kp_finding *finding, size_t rank)
{
    KP_AUTO_FREE char *size = size_of(finding);
    KP_AUTO_FREE char *title = kp_format(
        "%zu. %s  %s  %s  %s%s%s", rank, size, finding->kind, finding->symbol, finding->line,
        *finding->line ? " " : "in ", *finding->line ? "" : finding->image);

    kp_put_line(out, "", kp_trim(title));
    kp_put_sentence(out, "   ", finding->text);
    kp_put_line(out, "   $ ", finding->command);
}

static void write_rest(FILE *out, const struct kp_findings *findings)
{
    size_t suspects = kp_findings_count_suspects(findings);

    fprintf(out, "Smaller findings: %zu", findings->count - FINDINGS_ON_A_SCREEN);
    if (suspects > FINDINGS_ON_A_SCREEN)
        fprintf(out, ", with %zu more suspect%s", suspects - FINDINGS_ON_A_SCREEN,
                kp_plural(suspects - FINDINGS_ON_A_SCREEN));
    fputs("; --format=csv lists them all.\n", out);
}

static void write_text(FILE *out, const struct kp_summary *summary, bool header)
{
    const struct kp_findings *findings = &summary->findings;

    if (header)
        kp_text_write_header(out, &summary->header, "");
    kp_put_sentence(out, "", summary->verdict);
    for (size_t i = 0; i < KP_MIN(findings->count, (size_t)FINDINGS_ON_A_SCREEN); i++) {
        if (i == kp_findings_count_suspects(findings))
            fputs("Ordinary cost, where the time goes:\n", out);
        write_finding(out, &findings->at[i], i + 1);
    }
    if (findings->count > FINDINGS_ON_A_SCREEN)
        write_rest(out, findings);
    KP_EACH(missing, &summary->not_recorded) {
        KP_AUTO_FREE char *text = kp_not_recorded_text(missing);

        kp_put_line(out, "Not recorded: ", text);
    }
}

static void write_csv(FILE *out, const struct kp_summary *summary,
                      const struct kp_report_options *options)
{
    KP_AUTO_TABLE struct kp_table table = {0};

    fill_table(&table, &summary->findings);
    kp_report_write(out, &summary->header, &table, options);
    kp_note(options->notes, "%s", summary->verdict);
    KP_EACH(missing, &summary->not_recorded) {
        KP_AUTO_FREE char *text = kp_not_recorded_text(missing);

        kp_note(options->notes, "not recorded: %s", text);
    }
}

struct kp_error *kp_summary_deliver(const struct kp_summary *summary,
                                    const struct kp_report_options *options)
{
    KP_AUTO_OUTPUT FILE *out = NULL;

    KP_TRY(kp_output_open(options->path, &out));
    if (options->format == KP_FORMAT_JSON)
        write_json(out, summary);
    else if (options->format == KP_FORMAT_CSV)
        write_csv(out, summary, options);
    else
        write_text(out, summary, !options->no_header);
    return kp_output_close(&out);
}
