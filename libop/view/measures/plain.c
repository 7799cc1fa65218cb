#include "view/measures/plain.h"

#include "store/format/books.h"
#include "view/figures.h"

static void add_balance_columns(const struct kp_view *view, const struct kp_measure_info *measure)
{
    const char *weight = measure->unit->key, *unit = measure->unit->cost_title;
    KP_AUTO_STRINGS struct kp_strings keys = {0};
    KP_AUTO_FREE char *live = kp_format("live %s", unit), *leaked = kp_format("%s at rmmod", unit);
    const char *titles[] = {live, "live", leaked, NULL};

    kp_vec_push(&keys, kp_format("live_%s", weight));
    kp_vec_push(&keys, kp_format("live_%s", measure->count_key));
    kp_vec_push(&keys, kp_format("leaked_%s", weight));
    kp_vec_push(&keys, kp_format("leaked_%s", measure->count_key));
    for (size_t i = 0; i < KP_COUNT(titles); i++)
        kp_table_column(view->table, keys.at[i], titles[i], 0);
}

void kp_add_plain_columns(const struct kp_view *view, const struct kp_measure_info *measure)
{
    kp_table_column(view->table, measure->count_key, measure->counted, 0);
    if (measure->has_longest)
        kp_table_column(view->table, "max_ns", "longest", 0);
    if (kp_kind_shows_details(measure->main_kind))
        kp_table_column(view->table, "kind", "kind", 0);
    if (kp_kinds[measure->main_kind].has_balances)
        add_balance_columns(view, measure);
    kp_add_site_columns(view);
}

void kp_add_plain_cells(const struct kp_view *view, const struct kp_measure_info *measure,
                        const struct kp_place *place)
{
    kp_table_count(view->table, place->amount.count);
    if (measure->has_longest)
        kp_table_duration(view->table, place->longest);
    if (kp_kind_shows_details(measure->main_kind))
        kp_table_text(view->table, kp_detail_of(place->kind, place->detail)->name);
    if (kp_kinds[measure->main_kind].has_balances) {
        kp_add_weight_cell(view, place->live.weight);
        kp_table_count(view->table, place->live.count);
        kp_add_weight_cell(view, place->leaked.weight);
        kp_table_count(view->table, place->leaked.count);
    }
    kp_add_site_cells(view, place->site);
}

/* All kinds share one count of the probes that were skipped. */
static const char *why_lost(const struct kp_profile *profile, uint64_t lost)
{
    uint64_t skipped = kp_profile_counter(profile, KP_SKIPPED_PROBES);

    if (!skipped)
        return "a buffer or a table was full, so raise --ring-size";
    if (skipped >= lost)
        return "the kernel skips a probe that has interrupted another";
    return "the kernel skipped some probes, and a buffer or a table was full, so raise --ring-size";
}

void kp_list_plain_losses(const struct kp_profile *profile, enum kp_stack_kind kind,
                          struct kp_strings *lines)
{
    uint64_t lost = kp_profile_counter(profile, kp_loss_counter(kind, 0));

    if (lost)
        kp_vec_push(lines,
                    kp_format("%ju %s%s lost, so the totals are low; %s", (uintmax_t)lost,
                              kp_kinds[kind].noun, kp_plural_were(lost), why_lost(profile, lost)));
}

void kp_find_plain_cost(struct kp_findings *findings, const struct kp_symbolizer *symbolizer,
                        const struct kp_place *place)
{
    const struct kp_kind *kind = &kp_kinds[place->kind];

    if (kind->unit != KP_WEIGHT_NANOSECONDS || place->amount.weight < findings->least_time)
        return;
    struct kp_finding *finding = kp_findings_add_place(findings, kind->noun, symbolizer, place);

    finding->time = place->amount.weight;
    finding->text =
        kp_format("It had %ju %s%s here, for %s in all and %s at most.",
                  (uintmax_t)place->amount.count, kind->noun, kp_plural(place->amount.count),
                  kp_duration_text((double)place->amount.weight).text,
                  kp_duration_text((double)place->longest).text);
}
