#include "view/diff/figure.h"

#include <math.h>

#include "profile/compare/gate_rule.h"
#include "profile/load/loader.h"
#include "store/format/books.h"
#include "view/measures/builtin_gaps.h"

/* Fewer events or bytes than this in a run are a driver's housekeeping. */
#define LEAST_COUNT 100.0
#define LEAST_ERRORS 5.0 /* or drops */
#define LEAST_BYTES 65536.0
/* If a device's work in a run differs by this factor, the two commands did not do the same. */
#define UNLIKE_WORK 1.25

struct builder {
    struct kp_figures *figures;
    struct kp_sides *sides;
    const struct kp_symbol_filter *filter;
    struct kp_difference whole_runs; /* what an unload leaves is counted for each run */
};

static const struct kp_divisor each_run = {.given = true, .unit = KP_PER_RUN};

static struct kp_figure *add_figure(struct builder *builder, char *key, char *title)
{
    struct kp_figure *figure = KP_NEW(struct kp_figure);

    figure->key = key;
    figure->title = title;
    figure->per = kp_divisor_name(&builder->figures->divisor);
    figure->difference = (struct kp_difference){
        .symbolizers = builder->sides->symbolizers, .by_place = true, .filter = builder->filter};
    kp_vec_push(&builder->figures->list, figure);
    return figure;
}

static double old_total(const struct kp_figure *figure)
{
    return kp_change_rate(kp_figure_total(figure), 0);
}

/* A figure's amount for each unit, if every run has this much. */
static double in_each_run(const struct kp_figure *figure, double amount)
{
    return amount * (double)figure->difference.sides[1].runs / figure->difference.sides[1].size;
}

/* What a time must rise by to matter beside the running time. */
static double least_time(const struct builder *builder)
{
    const struct kp_figure *running = builder->figures->list.at[0];

    if (running->difference.event.unit == KP_UNIT_TIME)
        return KP_LEAST_PART_OF_TOTAL * old_total(running);
    return KP_LEAST_PART_OF_TOTAL * kp_change_rate(&running->difference.elapsed, 0) / 10;
}

static struct kp_error *compute(struct kp_figure *figure, const struct kp_divisor *divisor)
{
    KP_TRY(kp_difference_compute(&figure->difference, KP_BY(SYMBOL), divisor));
    figure->least_rise = KP_LEAST_PART_OF_TOTAL * fmax(old_total(figure), 0);
    return NULL;
}

static struct kp_error *add_running(struct builder *builder)
{
    struct kp_figure *figure =
        add_figure(builder, kp_strdup("running"), kp_strdup("running, with callees"));

    figure->is_main = figure->difference.is_guide = true;
    return compute(figure, &builder->figures->divisor);
}

static struct kp_error *add_elapsed(struct builder *builder, const struct kp_divisor *divisor,
                                    struct kp_figure **result)
{
    bool of_runs = divisor->unit == KP_PER_RUN;
    struct kp_figure *figure = *result = add_figure(
        builder, kp_strdup(of_runs ? "elapsed" : "elapsed.device"),
        of_runs ? kp_strdup("elapsed time") : kp_format("elapsed time on %s", divisor->device));

    figure->is_main = figure->is_elapsed = figure->difference.is_guide = true;
    figure->per = kp_divisor_name(divisor);
    return compute(figure, divisor);
}

/* A test that runs for a fixed time shows a slower driver only in what its device got done. */
static struct kp_error *add_throughput(struct builder *builder)
{
    struct kp_divisor device;
    struct kp_figure *figure;

    if (!kp_divisor_find_busiest(builder->sides->profiles, &device))
        return NULL;
    /* The same bytes in fewer, larger requests are no less work. */
    if (device.mean_bytes[1] > UNLIKE_WORK * device.mean_bytes[0])
        return NULL;
    KP_TRY(add_elapsed(builder, &device, &figure));
    const struct kp_extent_compared *sides = figure->difference.sides;
    double ratio =
        (sides[1].size / (double)sides[1].runs) / (sides[0].size / (double)sides[0].runs);

    if (ratio > UNLIKE_WORK || ratio < 1 / UNLIKE_WORK)
        kp_vec_push(&builder->figures->warnings,
                    kp_format("a new run has %.2f times the old one's work on %s; if the test runs "
                              "for a fixed time, compare with --per=%s:%s",
                              ratio, device.device, kp_divisor_name(&device), device.device));
    return NULL;
}

static struct kp_error *add_aspect(struct builder *builder, enum kp_measure measure,
                                   enum kp_aspect aspect, struct kp_figure **result)
{
    static const char *const keys[] = {[KP_ASPECT_WEIGHT] = "",
                                       [KP_ASPECT_COUNT] = ".count",
                                       [KP_ASPECT_FAILED] = ".errors",
                                       [KP_ASPECT_NOT_FREED] = ".live",
                                       [KP_ASPECT_LEAKED] = ".leaked"};
    static const char *const titles[] = {[KP_ASPECT_WEIGHT] = "",
                                         [KP_ASPECT_COUNT] = ": number of ",
                                         [KP_ASPECT_FAILED] = ": errors",
                                         [KP_ASPECT_NOT_FREED] = ": not freed",
                                         [KP_ASPECT_LEAKED] = ": left at rmmod"};
    const struct kp_measure_info *info = kp_measure_info(measure);
    struct kp_figure *figure = *result =
        add_figure(builder, kp_format("%s%s", info->key, keys[aspect]),
                   kp_format("%s%s%s", aspect == KP_ASPECT_WEIGHT ? info->described : info->name,
                             titles[aspect], aspect == KP_ASPECT_COUNT ? info->counted : ""));

    figure->difference.symbolizers = builder->figures->measures[measure].symbolizers;
    figure->difference.aspect = aspect;
    figure->difference.guide = &builder->figures->list.at[0]->difference;
    if (aspect != KP_ASPECT_LEAKED)
        return compute(figure, &builder->figures->divisor);
    figure->difference.guide = &builder->whole_runs;
    figure->per = kp_divisor_name(&each_run);
    return compute(figure, &each_run);
}

static void raise_least_rise(struct kp_figure *figure, double least)
{
    figure->least_rise = fmax(figure->least_rise, least);
}

/* A free that was lost looks like a leak. */
static bool has_all_records(const struct kp_profile *profile, enum kp_stack_kind kind)
{
    for (unsigned detail = 0; detail < kp_kinds[kind].detail_count; detail++)
        if (kp_profile_counter(profile, kp_loss_counter(kind, detail)))
            return false;
    return true;
}

static struct kp_error *add_balances(struct builder *builder, enum kp_measure measure)
{
    struct kp_figure *figure;

    KP_TRY(add_aspect(builder, measure, KP_ASPECT_NOT_FREED, &figure));
    raise_least_rise(figure, in_each_run(figure, LEAST_BYTES));
    if (!builder->whole_runs.sides[0].runs)
        KP_TRY(kp_difference_compute(&builder->whole_runs, KP_BY(IMAGE), &each_run));
    KP_TRY(add_aspect(builder, measure, KP_ASPECT_LEAKED, &figure));
    figure->is_exact = has_all_records(builder->figures->measures[measure].profiles[1],
                                       kp_measure_main_kind(measure));
    return NULL;
}

/* A count for each second would rise with a driver that got faster. */
static struct kp_error *add_measure(struct builder *builder, enum kp_measure measure)
{
    const struct kp_measure_info *info = kp_measure_info(measure);
    struct kp_figure *weight, *count;

    KP_TRY(add_aspect(builder, measure, KP_ASPECT_WEIGHT, &weight));
    if (info->unit->is_time)
        raise_least_rise(weight, least_time(builder));
    else
        raise_least_rise(weight,
                         in_each_run(weight, info->unit->is_bytes ? LEAST_BYTES : LEAST_ERRORS));
    if (!info->sampled && builder->figures->divisor.unit != KP_PER_SECOND &&
        (info->unit->is_time || info->unit->is_bytes)) {
        KP_TRY(add_aspect(builder, measure, KP_ASPECT_COUNT, &count));
        raise_least_rise(count, in_each_run(count, LEAST_COUNT));
    }
    if (info->can_fail) {
        KP_TRY(add_aspect(builder, measure, KP_ASPECT_FAILED, &count));
        raise_least_rise(count, in_each_run(count, LEAST_ERRORS));
    }
    return kp_kinds[info->main_kind].has_balances ? add_balances(builder, measure) : NULL;
}

/* It is compared only if every run that counts has it. */
static bool is_recorded(const struct kp_difference *running, enum kp_measure measure)
{
    for (int i = 0; i < 2; i++) {
        if (kp_builtin_gap_is_whole(running->symbolizers[i]->profile,
                                    kp_measure_main_kind(measure)))
            return false;
        KP_EACH(step, &running->guided_steps[i]) {
            const struct kp_run *run =
                kp_profile_run_of(running->symbolizers[i]->profile, step->slice);

            if (!run || !kp_run_has_measure(run, measure))
                return false;
        }
    }
    return true;
}

static struct kp_error *add_measures(struct builder *builder)
{
    for (enum kp_measure measure = 0; measure < KP_MEASURES; measure++) {
        const struct kp_measure_info *info = kp_measure_info(measure);
        struct kp_query query = {.measure = measure,
                                 .by = KP_BY(STACK),
                                 .non_costs = kp_kinds[info->main_kind].has_balances,
                                 .rates = KP_MEAN_RATES};

        if (!info->has_places || !is_recorded(&builder->figures->list.at[0]->difference, measure))
            continue;
        KP_TRY(kp_sides_query(&builder->figures->measures[measure], builder->sides, query));
        KP_TRY(add_measure(builder, measure));
    }
    return NULL;
}

static struct kp_error *add_all(struct builder *builder)
{
    struct kp_divisor *divisor = &builder->figures->divisor;
    struct kp_figure *elapsed;

    KP_TRY(kp_sides_load(builder->sides,
                         (struct kp_query){.by = KP_BY(STACK), .rates = KP_MEAN_RATES}));
    if (!divisor->given)
        kp_divisor_find_busiest(builder->sides->profiles, divisor);
    KP_TRY(add_running(builder));
    if (divisor->unit != KP_PER_SECOND)
        KP_TRY(add_elapsed(builder, divisor, &elapsed));
    if (divisor->unit == KP_PER_RUN)
        KP_TRY(add_throughput(builder));
    return add_measures(builder);
}

struct kp_error *kp_figures_compute(struct kp_figures *figures, struct kp_sides *sides,
                                    const struct kp_view_options *options)
{
    struct builder builder = {.figures = figures,
                              .sides = sides,
                              .filter = &options->filter,
                              .whole_runs = {.symbolizers = sides->symbolizers,
                                             .is_guide = true,
                                             .filter = &options->filter}};

    figures->divisor = options->divisor;
    struct kp_error *error = add_all(&builder);

    kp_difference_release(&builder.whole_runs);
    return error;
}

void kp_figures_release(struct kp_figures *figures)
{
    KP_EACH(figure, &figures->list) {
        kp_difference_release(&(*figure)->difference);
        free((*figure)->key);
        free((*figure)->title);
        free(*figure);
    }
    kp_vec_release(&figures->list);
    kp_strings_release(&figures->warnings);
    for (size_t i = 0; i < KP_MEASURES; i++)
        kp_sides_release(&figures->measures[i]);
}
