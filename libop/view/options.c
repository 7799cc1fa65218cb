#include "view/options.h"

#include <assert.h>
#include <errno.h>

#include "cli/perf_habits.h"
#include "profile/load/diagnosis.h"
#include "profile/select/command_words.h"
#include "view/measures/builtin_gaps.h"

static struct kp_error *add_dimension(struct kp_view_options *options, const char *word)
{
    static const char *const names[KP_DIMENSIONS] = {"time", "cpu",    "context", "task",
                                                     "app",  "device", NULL,      "source",
                                                     "line", "image",  "symbol"};
    int found = kp_find_word(names, KP_DIMENSIONS, word);

    if (kp_same_word(word, "function"))
        found = KP_BY_SYMBOL;
    if (kp_starts_with(word, "field:") && word[strlen("field:")]) {
        if (options->field)
            return kp_error_usage("--by takes one field; leave out '%s'", word);
        options->field = word + strlen("field:");
        found = KP_BY_FIELD;
    }
    if (found < 0)
        return kp_error_usage(
            "--by takes context, task, app, device, cpu, image, source, symbol, line, "
            "time or field:NAME, not '%s'",
            word);
    options->by |= 1U << found;
    return NULL;
}

static struct kp_error *add_sort_key(struct kp_view_options *options, const char *word)
{
    static const char *const names[KP_SORT_KEYS] = {"sample", "image", "app-name",
                                                    "symbol", "debug", "vma"};
    int found = kp_find_word(names, KP_SORT_KEYS, word);

    if (kp_same_word(word, "samples"))
        found = KP_SORT_SAMPLE;
    if (found < 0)
        return kp_error_usage(
            "--sort takes sample, image, app-name, symbol, debug or vma, not '%s'", word);
    for (size_t i = 0; i < options->sort_keys; i++)
        if (options->order[i] == (enum kp_sort_key)found)
            return NULL;
    assert(options->sort_keys < KP_SORT_KEYS);
    options->order[options->sort_keys++] = (enum kp_sort_key)found;
    options->symbols |= found >= KP_SORT_SYMBOL;
    return NULL;
}

struct kp_error *kp_view_options_settle(struct kp_view_options *options,
                                        const struct kp_strings *by, const struct kp_strings *sort,
                                        const char *per)
{
    KP_TRY(kp_divisor_parse(per, &options->divisor));
    KP_EACH(word, by)
        KP_TRY(add_dimension(options, *word));
    KP_TRY(kp_perf_refuse_sort_keys(sort));
    KP_EACH(word, sort)
        KP_TRY(add_sort_key(options, *word));
    options->show_address |= options->details;
    options->debug_info |= (options->by & KP_BY(LINE)) != 0;
    options->cost |= per != NULL;
    if (options->symbols || options->show_address || options->debug_info ||
        kp_symbol_filter_is_set(&options->filter))
        options->by |= KP_BY(SYMBOL);
    if (!options->by)
        options->by = KP_BY(IMAGE);
    return NULL;
}

struct kp_error *kp_no_rows_left(void)
{
    return kp_error_with_code(kp_error_new("no row is left to show"), ENOMSG);
}

struct kp_error *kp_explain_no_rows(struct kp_error *error, const struct kp_view_options *options,
                                    struct kp_symbolizer *const *symbolizers, size_t count)
{
    if (!error || error->code != ENOMSG)
        return error;
    KP_AUTO_FREE char *gaps = kp_builtin_gaps_text(symbolizers[count - 1]->profile);

    if (gaps)
        return kp_error_advise(error, "%s", gaps);
    KP_AUTO_FREE char *reason = kp_why_no_function(&options->filter, symbolizers, count);
    KP_AUTO_FREE char *command =
        kp_suggest_with_measure("kp_report -lg", symbolizers[count - 1]->profile->selection);

    if (!reason)
        return kp_error_advise(error,
                               "lower --threshold, or check the names of functions and files "
                               "against: %s",
                               command);
    kp_error_destroy(error);
    return kp_error_new("no row is left to show: %s", reason);
}
