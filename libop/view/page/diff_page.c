#include "view/page/diff_page.h"

#include "profile/compare/sides.h"
#include "profile/select/command_words.h"

void kp_diff_page_listen(struct kp_diff_page *page, struct kp_selection sides[2])
{
    sides[0].notes = sides[1].notes = kp_note_tap_start(&page->tap, sides[0].notes);
}

static void put_patterns(struct kp_buf *text, const char *option, const struct kp_strings *patterns)
{
    KP_EACH(pattern, patterns) {
        KP_AUTO_BUF struct kp_buf escaped = {0};

        for (const char *at = *pattern; *at; at++)
            kp_buf_printf(&escaped, "%s%c", *at == ',' ? "\\" : "", *at);
        KP_AUTO_FREE char *word = kp_shell_word(kp_buf_text(&escaped));

        kp_buf_printf(text, " %s %s", option, word);
    }
}

static char *filter_words(const struct kp_symbol_filter *filter)
{
    struct kp_buf text = {0};

    put_patterns(&text, "-i", &filter->include);
    put_patterns(&text, "-e", &filter->exclude);
    return kp_buf_text(&text);
}

/* As in the table's total. Where that has no callees, they go with the function that called them.
 */
static bool takes_stack(struct kp_symbolizer *symbolizer, const struct kp_cell *cell,
                        const struct kp_view_options *options)
{
    uint32_t frames[KP_DEEPEST_STACK];
    enum kp_credit credit = kp_own_credit(symbolizer->profile);

    if (options->inclusive)
        credit = kp_inclusive_credit(options->by);
    else if (symbolizer->profile->images.narrowed)
        credit = KP_CREDIT_PLACE;
    for (size_t i = kp_credited_frames(symbolizer, cell, credit, frames); i--;) {
        uint32_t function = kp_symbolizer_function(symbolizer, frames[i]);

        if (kp_symbol_filter_takes(&options->filter, &symbolizer->functions.at[function]))
            return true;
    }
    return false;
}

static void filter_stacks(struct kp_symbolizer *symbolizer, const struct kp_view_options *options)
{
    struct kp_profile *profile = symbolizer->profile;
    size_t kept = 0;

    if (!kp_symbol_filter_is_set(&options->filter))
        return;
    KP_EACH(cell, &profile->cells)
        if (takes_stack(symbolizer, cell, options))
            profile->cells.at[kept++] = *cell;
    profile->cells.count = kept;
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
    page->inclusive = options->inclusive;
    KP_EACH(warning, &comparison->warnings)
        kp_warn(&page->tap.listener, "%s", *warning);
    KP_TRY(kp_sides_query_stacks(&sides, difference->symbolizers));
    page->filter = filter_words(&options->filter);
    for (int i = 0; i < 2; i++)
        filter_stacks(sides.symbolizers[i], options);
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
    free(page->filter);
    kp_note_list_release(&page->tap.heard);
    for (int i = 0; i < 2; i++) {
        kp_dataset_release(&page->sides[i].dataset);
        free(page->sides[i].words);
    }
}
