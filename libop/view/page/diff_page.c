#include "view/page/diff_page.h"

#include "profile/compare/sides.h"
#include "profile/select/command_words.h"

void kp_diff_page_listen(struct kp_diff_page *page, struct kp_selection sides[2])
{
    sides[0].notes = sides[1].notes = kp_note_tap_start(&page->tap, sides[0].notes);
}

struct kp_error *kp_diff_page_build(struct kp_diff_page *page,
                                    const struct kp_comparison *comparison,
                                    const struct kp_difference *difference,
                                    const struct kp_view_options *options)
{
    struct kp_view_options all = {.by = KP_BY(SYMBOL), .divisor = options->divisor};
    KP_CLEANUP(kp_sides_release) struct kp_sides sides = {0};
    KP_CLEANUP(kp_difference_release)
    struct kp_difference inclusive = {
        .symbolizers = sides.symbolizers, .inclusive = true, .filter = &all.filter};
    KP_CLEANUP(kp_comparison_release) struct kp_comparison functions = {0};

    page->comparison = comparison;
    KP_EACH(warning, &comparison->warnings)
        kp_warn(&page->tap.listener, "%s", *warning);
    KP_TRY(kp_sides_query_stacks(&sides, difference->symbolizers));
    KP_TRY(kp_difference_compute(&inclusive, all.by, &all.divisor));
    KP_TRY(kp_comparison_of_costs(&functions, &inclusive, &all));
    page->functions = functions.table;
    functions.table = (struct kp_table){0};
    for (int i = 0; i < 2; i++) {
        page->sides[i].event = inclusive.sides[i].column;
        page->sides[i].size = inclusive.sides[i].size;
        page->sides[i].words = kp_suggest_command("", sides.profiles[i]->selection);
        KP_TRY(kp_dataset_build(
            &page->sides[i].dataset, sides.symbolizers[i],
            &(struct kp_dataset_options){.counted = &inclusive.counted[i], .stable_names = true}));
    }
    return NULL;
}

void kp_diff_page_release(struct kp_diff_page *page)
{
    kp_table_release(&page->functions);
    kp_note_list_release(&page->tap.heard);
    for (int i = 0; i < 2; i++) {
        kp_dataset_release(&page->sides[i].dataset);
        free(page->sides[i].words);
    }
}
