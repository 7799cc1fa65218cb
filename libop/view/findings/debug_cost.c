#include "view/findings/debug_cost.h"

#include "kernel/debug_options.h"
#include "view/findings/call_path.h"

enum {
    NOTABLE_PERCENT = 10,
    FEWEST_SAMPLES = 10,
    NOT_LOOKED_UP = KP_DEBUG_OPTIONS
};

struct survey {
    struct kp_symbolizer *symbolizer;
    KP_VEC(uint8_t) options; /* by function */
    uint64_t times[KP_DEBUG_OPTIONS], total, samples;
};

static enum kp_debug_option option_at(struct survey *survey, uint32_t location)
{
    const struct kp_profile *profile = survey->symbolizer->profile;

    if (profile->images.at[kp_profile_image_of(profile, location)]->image.kind != KP_IMAGE_KERNEL)
        return KP_NO_DEBUG_OPTION;
    uint32_t function = kp_symbolizer_function(survey->symbolizer, location);

    while (survey->options.count <= function)
        kp_vec_push(&survey->options, NOT_LOOKED_UP);
    if (survey->options.at[function] == NOT_LOOKED_UP)
        survey->options.at[function] =
            (uint8_t)kp_debug_option_of(survey->symbolizer->functions.at[function].name);
    return survey->options.at[function];
}

/* The outermost counts, as KASAN takes locks too. What an interrupt has stopped plays no part. */
static enum kp_debug_option option_of(struct survey *survey, const struct kp_cell *cell)
{
    const struct kp_stack_node *nodes = survey->symbolizer->profile->nodes.at;
    enum kp_debug_option outermost = KP_NO_DEBUG_OPTION;

    for (uint32_t node = cell->node; node != KP_NONE; node = nodes[node].parent) {
        enum kp_debug_option option = option_at(survey, nodes[node].location);

        if (option)
            outermost = option;
        if (kp_roles_at(survey->symbolizer, nodes[node].location) & KP_ROLE_INTERRUPT)
            break;
    }
    return outermost;
}

static void add_cell(struct survey *survey, const struct kp_cell *cell)
{
    struct kp_call_path path;

    /* Where only the handler is known, so is not what it called. */
    if (kp_cell_detail(cell)->has_no_line || !kp_call_path_of(survey->symbolizer, cell, &path))
        return;
    enum kp_debug_option option = option_of(survey, cell);

    survey->total += cell->amount.weight;
    survey->times[option] += cell->amount.weight;
    if (option)
        survey->samples += cell->amount.count;
}

/* The largest first. It clears them. */
static char *list_options(struct survey *survey)
{
    KP_AUTO_STRINGS struct kp_strings parts = {0};

    for (;;) {
        enum kp_debug_option most = KP_NO_DEBUG_OPTION + 1;

        for (enum kp_debug_option option = most; option < KP_DEBUG_OPTIONS; option++)
            if (survey->times[option] > survey->times[most])
                most = option;
        double percent = kp_percent(survey->times[most], survey->total);

        if (percent < 0.5)
            return kp_strings_join(&parts, ", ");
        kp_vec_push(&parts, kp_format("%s %.0f%%", kp_debug_option_name(most), percent));
        survey->times[most] = 0;
    }
}

char *kp_debug_cost_text(struct kp_symbolizer *symbolizer)
{
    struct survey survey = {.symbolizer = symbolizer};

    KP_EACH(cell, &symbolizer->profile->cells)
        add_cell(&survey, cell);
    kp_vec_release(&survey.options);
    double percent = kp_percent(survey.total - survey.times[KP_NO_DEBUG_OPTION], survey.total);

    if (percent < NOTABLE_PERCENT || survey.samples < FEWEST_SAMPLES)
        return NULL;
    KP_AUTO_FREE char *list = list_options(&survey);

    return kp_format("the kernel's debug options took %s of this time on the CPU, at least %.0f%% "
                     "(%s); to judge speed, record on a kernel without them",
                     percent > 50 ? "most" : "much", percent, list);
}

static bool has_slowing_function(struct kp_functions *functions)
{
    kp_functions_read_ahead(functions);
    KP_EACH(symbol, &functions->main.symbols)
        if (kp_debug_function_slows_all(kp_symtab_string(&functions->main, symbol->name)))
            return true;
    return false;
}

bool kp_kernel_is_slowed(struct kp_symbolizer *symbolizer)
{
    const struct kp_image_set *images = &symbolizer->profile->images;

    for (uint32_t i = 0; i < images->count; i++)
        if (images->at[i]->image.kind == KP_IMAGE_KERNEL &&
            has_slowing_function(&kp_symbolizer_binary(symbolizer, i)->functions))
            return true;
    return false;
}
