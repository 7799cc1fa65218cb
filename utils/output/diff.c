/* Two profiles side by side: opreport's braces and layout, and kp_diff's table. */
#include "output/report.h"

#include <json-c/json.h>
#include <math.h>

bool has_braces(const struct kp_strings *words)
{
    return kp_strings_contain(words, "{") || kp_strings_contain(words, "}");
}

struct kp_error *select_braces(const struct kp_strings *words, struct kp_selection sides[2])
{
    int closed = 0;
    bool open = false, sound = true;
    KP_EACH(word, words) {
        bool opens = kp_equal(*word, "{"), closes = kp_equal(*word, "}");
        if (opens || closes) {
            sound &= open == closes && closed < 2;
            open = opens;
            closed += closes;
        }
        for (int i = 0; i < 2 && !opens && !closes; i++)
            if (!open || i == closed)
                KP_TRY(kp_selection_add(&sides[i], *word));
    }
    return sound && closed == 2
               ? NULL
               : kp_error_usage(
                     "write a comparison as { OLD } { NEW }, with spaces around each brace");
}

bool change_is_shown(const struct report *report, const struct kp_change *change)
{
    return change->sides[0].amount.count + change->sides[1].amount.count &&
           fmax(change->sides[0].share, change->sides[1].share) >= report->threshold;
}

struct kp_error *check_some_change_is_shown(const struct report *report,
                                            const struct kp_difference *difference)
{
    KP_EACH(change, &difference->rows)
        if (change_is_shown(report, change))
            return NULL;
    return no_rows_left();
}

static void add_name_columns(struct sheet *sheet, const struct report *report,
                             const struct kp_profile *profile)
{
    sheet_column(sheet, report->by & KP_BY(LINE) ? "line" : NULL,
                 report->by & KP_BY(LINE) ? "linenr info" : NULL, 28);
    sheet_column(sheet, "image",
                 spans_images(profile) || report->by == KP_BY(IMAGE) ? "image name" : NULL, 25);
    sheet_column(sheet, "symbol", report->by == KP_BY(IMAGE) ? NULL : "symbol name", 0);
}

static void add_name_cells(struct sheet *sheet, const struct kp_change *change)
{
    sheet_text(sheet, change->line);
    sheet_text(sheet, change->image);
    sheet_text(sheet, change->symbol);
}

static void add_relative_change(struct sheet *sheet, double before, double after, int decimals)
{
    double percent = before > 0 ? (after / before - 1) * 100 : NAN;
    KP_AUTO_FREE char *text = kp_format("%+.*f", decimals, percent);
    sheet_number(sheet, percent, before <= 0 ? "+++" : after <= 0 ? "---" : text);
}

static int compare_new_weights(const void *left, const void *right)
{
    const struct kp_change *a = left, *b = right;
    int order = KP_COMPARE(b->sides[1].amount.weight, a->sides[1].amount.weight);
    return order ? order : strcmp(a->symbol, b->symbol);
}

void print_share_difference(const struct report *report, struct kp_difference *difference,
                            const struct kp_profile *newer)
{
    AUTO_SHEET struct sheet sheet = {0};
    kp_vec_sort(&difference->rows, compare_new_weights);
    sheet_column(&sheet, "samples", "samples", 9);
    sheet_column(&sheet, "percent", "%", 9);
    sheet_column(&sheet, "diff_percent", "diff %", 10);
    add_name_columns(&sheet, report, newer);
    KP_EACH(change, &difference->rows) {
        if (!change_is_shown(report, change))
            continue;
        sheet_count(&sheet, change->sides[1].amount.count);
        sheet_percent(&sheet, change->sides[1].share);
        add_relative_change(&sheet, change->sides[0].share, change->sides[1].share, 4);
        add_name_cells(&sheet, change);
    }
    sheet_print_report(&sheet, newer, report->format, !report->no_header);
}

static void add_change(struct sheet *sheet, const struct kp_change *change,
                       const struct kp_difference *difference)
{
    uint32_t unit = difference->event.unit;

    for (int i = 0; i < 2; i++) {
        sheet_count(sheet, change->sides[i].amount.count);
        sheet_percent(sheet, change->sides[i].share);
        sheet_number(sheet, change->sides[i].rate, cost_text(change->sides[i].rate, unit).text);
    }
    add_relative_change(sheet, change->sides[0].rate, change->sides[1].rate, 1);
    sheet_text(sheet, !kp_difference_is_judged(difference)            ? "unsure"
                      : !change->significant                          ? "noise"
                      : change->sides[1].rate > change->sides[0].rate ? "more"
                                                                      : "less");
    add_name_cells(sheet, change);
}

static char *describe_side(const struct kp_difference *difference, int side)
{
    size_t runs = difference->sides[side].runs, trials = difference->sides[side].trials;
    KP_AUTO_FREE char *basis =
        runs > 1     ? kp_format("noise is judged by the spread of its %zu runs", runs)
        : trials > 1 ? kp_format("it is one run, so noise is judged by the spread of %zu stretches "
                                 "of it, which misses what varies between runs",
                                 trials)
                     : kp_strdup("it is one run and too short to judge noise, so nothing is "
                                 "flagged; record 5 s or more");
    return kp_format("%s: %.3f s; %s", side ? "New" : "Old", difference->sides[side].seconds,
                     basis);
}

void print_cost_difference(const struct report *report, const struct kp_difference *difference,
                           const struct kp_profile *newer)
{
    AUTO_SHEET struct sheet sheet = {0};
    struct json_object *about = header_json(newer);
    bool headed = report->format == FORMAT_TEXT && !report->no_header;
    if (headed)
        print_header(newer, "");
    for (int i = 0; i < 2; i++) {
        const char *side = i ? "new" : "old";
        KP_AUTO_FREE char *description = describe_side(difference, i),
                          *samples = kp_format("%s_samples", side),
                          *key = kp_format("%s_percent", side), *title = kp_format("%s %%", side);
        KP_AUTO_FREE char *cost_key = kp_format("%s_cost", side),
                          *cost_title = kp_format("%s/%s", side, kp_divisor_name(&report->divisor));
        json_put_text(about, side, description);
        if (headed)
            puts(description);
        else if (report->format == FORMAT_CSV)
            kp_note(newer->selection->notes, "%s", description);
        sheet_column(&sheet, samples, NULL, 0);
        sheet_column(&sheet, key, title, 9);
        sheet_column(&sheet, cost_key, cost_title, 13);
    }
    sheet_column(&sheet, "change_percent", "change %", 10);
    sheet_column(&sheet, "verdict", "verdict", 9);
    add_name_columns(&sheet, report, newer);
    struct kp_change total = difference->total;
    total.line = "";
    total.image = total.symbol = "(total)";
    add_change(&sheet, &total, difference);
    KP_EACH(change, &difference->rows)
        if (change_is_shown(report, change))
            add_change(&sheet, change, difference);
    sheet_print(&sheet, report->format, !report->no_header, about);
}
