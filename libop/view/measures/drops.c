#include "view/measures/drops.h"

#include "profile/load/loader.h"
#include "profile/query/attribution.h"
#include "profile/query/spans.h"
#include "view/figures.h"

enum {
    FEWEST_DROPS = 10,
    RARE = 1000 /* one packet in so many */
};

struct drop {
    struct kp_site site;
    enum kp_drop_stage stage;
    const char *device, *reason; /* the profile's */
    uint64_t count;
};

typedef KP_VEC(struct drop) drop_list;

static void add_drop(drop_list *drops, struct drop more)
{
    KP_EACH(drop, drops) {
        if (drop->site.function == more.site.function && drop->site.line == more.site.line &&
            drop->stage == more.stage && drop->device == more.device &&
            kp_equal(drop->reason, more.reason)) {
            drop->count += more.count;
            return;
        }
    }
    kp_vec_push(drops, more);
}

static int compare_drops(const void *left, const void *right, void *symbolizer)
{
    const struct drop *a = left, *b = right;

    if (a->count != b->count)
        return KP_COMPARE(b->count, a->count);
    int order = kp_function_compare(symbolizer, a->site.function, b->site.function);

    return order ? order : strcmp(a->reason, b->reason);
}

static void list_drops(drop_list *drops, struct kp_symbolizer *symbolizer)
{
    const struct kp_profile *profile = symbolizer->profile;
    uint32_t frames[KP_DEEPEST_STACK];

    KP_EACH(cell, &profile->cells)
        if (kp_credited_frames(symbolizer, cell, KP_CREDIT_PLACE, frames))
            add_drop(drops, (struct drop){.site = kp_span_site(symbolizer, frames[0]),
                                          .stage = cell->detail,
                                          .device = kp_profile_device(profile, cell->device),
                                          .reason = kp_profile_field(profile, cell->field),
                                          .count = cell->amount.count});
    kp_vec_sort_with(drops, compare_drops, symbolizer);
}

static void add_columns(const struct kp_view *view)
{
    const char *divisor = kp_divisor_name(&view->options->divisor);
    KP_AUTO_FREE char *key = kp_format("cost_per_%s", divisor);
    KP_AUTO_FREE char *title = kp_format("drops/%s", divisor);

    kp_table_column(view->table, "drops", "drops", 0);
    kp_table_column(view->table, "percent", "%", 0);
    if (view->options->divisor.given)
        kp_table_column(view->table, key, title, 0);
    kp_table_column(view->table, "device", "device", 0);
    kp_table_column(view->table, "kind", "kind", 0);
    kp_table_column(view->table, "reason", "reason", 0);
    kp_add_site_columns(view);
}

static void add_row(const struct kp_view *view, const struct drop *drop,
                    const struct kp_scale *scale)
{
    double share = kp_percent(drop->count, scale->whole);
    KP_AUTO_FREE char *cost = kp_format("%.3g", (double)drop->count / scale->divisor);

    if (share < view->options->threshold)
        return;
    kp_table_count(view->table, drop->count);
    kp_table_percent(view->table, share);
    if (view->options->divisor.given)
        kp_table_number(view->table, (double)drop->count / scale->divisor, cost);
    kp_table_shown_as(view->table, drop->device, kp_nonempty_or(drop->device, "-"));
    kp_table_text(view->table, kp_detail_of(KP_STACK_DROPS, drop->stage)->name);
    kp_table_text(view->table, drop->reason);
    kp_add_site_cells(view, drop->site);
    kp_table_style(view->table)->heat = share;
}

static int compare_by_symbol(const void *left, const void *right, void *symbolizer)
{
    const struct drop *a = left, *b = right;
    int order = kp_function_compare(symbolizer, a->site.function, b->site.function);

    return order ? order : compare_drops(a, b, symbolizer);
}

static void add_rows(const struct kp_view *view, drop_list *drops, struct kp_scale scale)
{
    const struct kp_view_options *options = view->options;

    for (size_t i = drops->count; i--;)
        if (!kp_symbol_filter_takes(&options->filter,
                                    &view->symbolizer->functions.at[drops->at[i].site.function]))
            kp_vec_erase(drops, i, 1);
    KP_EACH(drop, drops)
        scale.whole += drop->count;
    if (options->sort_keys && options->order[0] == KP_SORT_SYMBOL)
        kp_vec_sort_with(drops, compare_by_symbol, view->symbolizer);
    add_columns(view);
    for (size_t i = 0; i < drops->count; i++)
        add_row(view, &drops->at[options->reverse ? drops->count - 1 - i : i], &scale);
    kp_table_fit_columns(view->table);
}

static struct kp_error *fill_table(const struct kp_view *view)
{
    KP_AUTO_VEC drop_list drops = {0};
    struct kp_scale scale = {0};

    KP_TRY(kp_scale_prepare(&scale, view, 0, NULL));
    list_drops(&drops, view->symbolizer);
    bool has_any = drops.count;

    add_rows(view, &drops, scale);
    if (!has_any)
        kp_strings_add(&view->table->notes, "the selection has no dropped packets");
    return kp_table_rows(view->table) || !has_any ? NULL : kp_no_rows_left();
}

struct traffic {
    const struct drop *drop;
    uint64_t packets; /* that the interface has counted, in the drop's direction */
};

static void add_traffic(void *context, const struct kp_journal_entry *entry)
{
    struct traffic *traffic = context;

    if (entry->type == KP_JOURNAL_TRAFFIC && kp_equal(entry->text, traffic->drop->device))
        traffic->packets += entry->values[traffic->drop->stage == KP_DROP_TRANSMIT];
}

/*
 * A driver that frees about all that it receives has copied it. So has one that frees most of what
 * it sends: cdc_ncm copies packets into blocks, and keeps only the one that a block has no room
 * for.
 */
static bool is_notable(const struct drop *drop, uint64_t packets)
{
    uint64_t copied_from = drop->stage == KP_DROP_RECEIVE ? packets - packets / 10 : packets / 2;

    if (kp_equal(drop->reason, "CONSUMED") && packets && drop->count >= copied_from)
        return false;
    return drop->count >= packets / RARE;
}

static struct kp_error *judge(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                              const struct drop *drop)
{
    const struct kp_profile *profile = symbolizer->profile;
    struct traffic traffic = {.drop = drop};
    bool sends = drop->stage == KP_DROP_TRANSMIT;

    for (uint32_t i = 0; i < profile->sessions.count; i++)
        KP_TRY(kp_journals_visit(&profile->journals, &profile->sessions, i, add_traffic, &traffic));
    if (!is_notable(drop, traffic.packets))
        return NULL;
    struct kp_finding *finding = kp_findings_add_at(
        findings, "drop", symbolizer, drop->site,
        (struct kp_finding_lead){.measure = KP_MEASURE_DROPS, .view = KP_SHOW_PLACES});
    KP_AUTO_FREE char *others =
        kp_format(" The interface %s %ju.", sends ? "sent" : "counted", (uintmax_t)traffic.packets);

    finding->suspect = true;
    finding->packets = drop->count;
    finding->text =
        kp_format("It freed %ju packets here that %s %s, with the reason %s.%s",
                  (uintmax_t)drop->count, drop->device, sends ? "was to send" : "had received",
                  drop->reason, traffic.packets ? others : "");
    return NULL;
}

static struct kp_error *find_in_all(struct kp_findings *findings, struct kp_reading *reading)
{
    KP_AUTO(kp_profile) profile = NULL;
    KP_AUTO_VEC drop_list drops = {0};

    KP_TRY(kp_reading_query(reading, (struct kp_query){.measure = KP_MEASURE_DROPS}, &profile));
    KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(profile);

    list_drops(&drops, symbolizer);
    KP_EACH(drop, &drops) {
        if (drop->stage != KP_DROP_ELSEWHERE && drop->count >= FEWEST_DROPS &&
            kp_site_is_judged(symbolizer, drop->site))
            KP_TRY(judge(findings, symbolizer, drop));
    }
    return NULL;
}

const struct kp_measure_view kp_drops_view = {.fill_table = fill_table, .find_in_all = find_in_all};
