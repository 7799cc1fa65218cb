#include "profile/difference.h"

#include <math.h>

#define FALSE_ALARM_RATE 0.01
#define LONGEST_SLIVER (50 * KP_MILLISECOND)
enum {
    MOST_STRETCHES = 20,
    SHORTEST_TRIMMED_BURST = 4,
    FEWEST_TESTED_SAMPLES = 10
};

struct kp_error *kp_divisor_parse(const char *text, struct kp_divisor *divisor)
{
    static const char *const units[] = {"packet", "packets", "byte", "bytes"};
    *divisor = (struct kp_divisor){0};
    if (!text || kp_same_word(text, "second"))
        return NULL;
    KP_AUTO_FREE char *copy = kp_strdup(text);
    char *interface = copy;
    int unit = kp_find_word(units, KP_COUNT(units), kp_trim(strsep(&interface, ":")));
    if (unit < 0 || !interface || !*(interface = kp_trim(interface)))
        return kp_error_usage(
            "--per takes packet:INTERFACE or byte:INTERFACE, as in packet:eth0, not '%s'", text);
    divisor->bytes = unit >= 2;
    kp_copy_string(divisor->interface, sizeof divisor->interface, interface);
    return NULL;
}

const char *kp_divisor_name(const struct kp_divisor *divisor)
{
    return !divisor->interface[0] ? "second" : divisor->bytes ? "byte" : "packet";
}

static double quantity(const struct kp_divisor *divisor, const struct kp_happening *happening)
{
    const uint64_t *values = happening->values + (divisor->bytes ? 2 : 0);
    if (!divisor->interface[0])
        return happening->type == KP_HAPPENED_SLICE ? kp_seconds(happening->duration) : 0;
    return happening->type == KP_HAPPENED_TRAFFIC && kp_equal(happening->text, divisor->interface)
               ? (double)(values[0] + values[1])
               : 0;
}

struct kp_error *kp_divisor_total(const struct kp_divisor *divisor,
                                  const struct kp_profile *profile, double *total)
{
    KP_AUTO_STRINGS struct kp_strings busy = {0};
    *total = 0;
    KP_EACH(recorded, &profile->journal) {
        *total += quantity(divisor, &recorded->happening);
        if (recorded->happening.type == KP_HAPPENED_TRAFFIC && busy.count < 20)
            kp_strings_add_new(&busy, recorded->happening.text);
    }
    if (*total > 0)
        return NULL;
    if (!divisor->interface[0])
        return kp_error_new(
            "the journal has no sampled time in the selection; kp_doctor --verify checks it");
    KP_AUTO_FREE char *list = kp_strings_join(&busy, ", ");
    return kp_error_new(
        "%s had no traffic in the selected time; %s%s", divisor->interface,
        *list ? "these had: " : "no interface in the daemon's network namespace had", list);
}

struct trial {
    double size; /* seconds, packets or bytes */
};

/* One side, cut into trials. */
struct side {
    struct kp_profile *profile;
    uint32_t column;
    KP_VEC(uint32_t) order; /* the slices that count, in order of time */
    uint32_t *trial_of_slice;
    KP_VEC(struct trial) trials;
    double size, seconds, *weights; /* by row, then trial */
    size_t runs;
    bool whole;
};

static void side_release(struct side *side)
{
    free(side->order.at);
    free(side->trial_of_slice);
    free(side->trials.at);
    free(side->weights);
}

/*
 * A driver is mostly idle while its author edits, so when images are picked only the slices in
 * which they ran count, less the first and last of each burst, which they ran in only in part.
 */
static void keep_busy_slices(struct side *side)
{
    const struct kp_profile *profile = side->profile;
    KP_AUTO_FREE bool *busy = KP_NEW_ARRAY(bool, profile->slices.count);
    size_t kept = 0;
    KP_EACH(cell, &profile->cells)
        busy[cell->slice] |= cell->column == side->column;
    /* A flush or a mark leaves a sliver of a slice, whose emptiness ends no burst. */
    KP_EACH(number, &side->order)
        if (busy[*number] ||
            profile->slices.at[*number].slice.end - profile->slices.at[*number].slice.start >=
                LONGEST_SLIVER)
            side->order.at[kept++] = *number;
    side->order.count = kept;
    kept = 0;
    for (size_t start = 0, end; start < side->order.count; start = end + 1) {
        for (end = start; end < side->order.count && busy[side->order.at[end]];)
            end++;
        size_t edge = end - start >= SHORTEST_TRIMMED_BURST;
        for (size_t i = start + edge; i + edge < end; i++)
            side->order.at[kept++] = side->order.at[i];
    }
    side->order.count = kept;
}

static bool samples_event(const struct side *side, uint32_t slice)
{
    const struct kp_event_info *wanted = &side->profile->columns.at[side->column].event;
    const struct kp_run *run = kp_profile_run_of(side->profile, slice);

    if (!run)
        return true;
    KP_EACH(event, &run->events)
        if (kp_equal(event->name, wanted->name) && event->unit == wanted->unit)
            return true;
    return false;
}

static uint32_t number_slice(struct kp_profile *profile, const struct kp_recorded *recorded)
{
    const struct kp_happening *happening = &recorded->happening;

    return kp_profile_slice(
        profile, recorded->session,
        (struct kp_slice){happening->time, happening->time + happening->duration});
}

static void list_slices(struct side *side)
{
    KP_EACH(recorded, &side->profile->journal) {
        if (recorded->happening.type != KP_HAPPENED_SLICE)
            continue;
        uint32_t slice = number_slice(side->profile, recorded);
        if (samples_event(side, slice))
            kp_vec_push(&side->order, slice);
    }
    if (side->profile->narrowed && !side->whole)
        keep_busy_slices(side);
}

static double seconds_of(const struct side *side, uint32_t number)
{
    struct kp_slice slice = side->profile->slices.at[number].slice;

    return kp_seconds(slice.end - slice.start);
}

/* Returns the number of trials. */
static size_t cut_into_runs(struct side *side)
{
    const struct kp_run *last = NULL;

    KP_EACH(slice, &side->order) {
        const struct kp_run *run = kp_profile_run_of(side->profile, *slice);
        side->runs += !side->runs || run != last;
        side->trial_of_slice[*slice] = (uint32_t)side->runs;
        side->seconds += seconds_of(side, *slice);
        last = run;
    }
    return side->runs;
}

/* Stretches are of equal time: a slice that a dump or a mark cut short is no trial of its own. */
static size_t cut_into_stretches(struct side *side)
{
    double trials = floor(KP_MAX(KP_MIN(side->seconds + 0.01, MOST_STRETCHES), 1)), passed = 0;

    KP_EACH(slice, &side->order) {
        double length = seconds_of(side, *slice), middle = passed + length / 2;
        side->trial_of_slice[*slice] =
            1 + (uint32_t)KP_MIN(middle / side->seconds * trials, trials - 1);
        passed += length;
    }
    return (size_t)trials;
}

static void cut_into_trials(struct side *side, const struct kp_divisor *divisor)
{
    struct kp_profile *profile = side->profile;

    list_slices(side);
    side->trial_of_slice = KP_NEW_ARRAY(uint32_t, profile->slices.count + profile->journal.count);
    size_t trials = cut_into_runs(side) > 1 ? side->runs : cut_into_stretches(side);

    while (side->trials.count < trials)
        kp_vec_add(&side->trials);
    KP_EACH(recorded, &profile->journal) {
        double size = quantity(divisor, &recorded->happening);
        uint32_t trial = size > 0 ? side->trial_of_slice[number_slice(profile, recorded)] : 0;
        if (trial && side->trials.at) {
            side->trials.at[trial - 1].size += size;
            side->size += size;
        }
    }
}

/* Builds differ in addresses and in the suffixes that the compiler numbers, so rows match by name.
 * Static functions of one name share a row, as one side may not know their files. */
static struct kp_change name_row(struct kp_profile *profile, const struct kp_total *row,
                                 unsigned by)
{
    struct kp_change change = {kp_strdup(profile->images.at[row->key[KP_BY_IMAGE]]->image.name),
                               kp_strdup(""), kp_strdup(""), .significant = false};
    if (by & (KP_BY(SYMBOL) | KP_BY(LINE))) {
        const struct kp_function *function = &profile->functions.at[row->key[KP_BY_SYMBOL]];
        kp_replace_string(&change.symbol, kp_strdup(function->name));
        char *suffix = strchr(change.symbol, '(') ? NULL : strchr(change.symbol, '.');
        if (suffix && (kp_starts_with(suffix, ".isra") || kp_starts_with(suffix, ".constprop") ||
                       kp_starts_with(suffix, ".llvm")))
            *suffix = '\0';
    }
    if (by & KP_BY(LINE)) {
        const struct kp_position *own = &profile->lines.at[row->key[KP_BY_LINE]].own;
        kp_replace_string(&change.line, own->line
                                            ? kp_format("%s:%u", kp_basename(own->file), own->line)
                                            : kp_strdup("(no location information)"));
    }
    return change;
}

static void change_release(struct kp_change *change)
{
    free(change->image);
    free(change->symbol);
    free(change->line);
}

static void sum_by_slice(struct kp_totals *totals, struct kp_profile *profile, unsigned by,
                         const struct kp_symbol_filter *filter)
{
    by |= KP_BY(IMAGE) | KP_BY(TIME);
    kp_totals_compute(totals, profile, kp_symbol_filter_is_set(filter) ? by | KP_BY(SYMBOL) : by);
    kp_totals_filter(totals, filter);
}

static void add_side(struct kp_difference *difference, struct kp_names *keys, struct side *side,
                     int which, unsigned by)
{
    KP_AUTO_TOTALS struct kp_totals totals = {0};
    sum_by_slice(&totals, side->profile, by, difference->filter);
    size_t trials = side->trials.count;
    KP_AUTO_FREE uint32_t *numbers = KP_NEW_ARRAY(uint32_t, totals.rows.count);
    for (size_t i = 0; i < totals.rows.count; i++) {
        struct kp_change change = name_row(side->profile, &totals.rows.at[i], by);
        KP_AUTO_FREE char *key = kp_format("%s\n%s\n%s", change.image, change.symbol, change.line);
        if ((numbers[i] = kp_names_add(keys, key)) == difference->rows.count)
            kp_vec_push(&difference->rows, change);
        else
            change_release(&change);
    }
    side->weights = KP_NEW_ARRAY(double, (difference->rows.count + 1) * trials);
    for (size_t i = 0; i < totals.rows.count; i++) {
        uint32_t trial = side->trial_of_slice[totals.rows.at[i].key[KP_BY_TIME]];
        struct kp_amount amount = kp_total_amounts(&totals, &totals.rows.at[i])[side->column];
        if (!trial)
            continue;
        side->weights[trial - 1] += (double)amount.weight;
        side->weights[(numbers[i] + 1) * trials + trial - 1] += (double)amount.weight;
        kp_amount_add(&difference->rows.at[numbers[i]].sides[which].amount, amount);
        kp_amount_add(&difference->total.sides[which].amount, amount);
    }
}

/* The variance is that of a ratio over the trials, and at least what counting alone gives. */
static void estimate(struct kp_estimate *result, const struct side *side, const double *weights,
                     struct kp_amount total)
{
    double count = (double)side->trials.count, squares = 0,
           each = (double)total.weight / (double)KP_MAX(total.count, 1U) / side->size;
    result->share = kp_percent(result->amount.weight, total.weight);
    result->rate = (double)result->amount.weight / side->size;
    for (size_t i = 0; i < side->trials.count && result->amount.count; i++)
        squares += pow(weights[i] - result->rate * side->trials.at[i].size, 2);
    result->variance =
        fmax(count > 1 ? squares * count / (count - 1) / (side->size * side->size) : 0,
             each * each * (double)(result->amount.count + 1));
}

double kp_t_test(double t, double degrees)
{
    /* With t = sqrt(degrees) * tan(angle), the density is a power of cos(angle). */
    enum {
        STEPS = 2000
    };
    double start = atan(fabs(t) / sqrt(degrees)), step = (M_PI_2 - start) / STEPS, sum = 0;
    for (int i = 0; i < STEPS; i++)
        sum += pow(cos(start + (i + 0.5) * step), degrees - 1);
    return 2 * sum * step * exp(lgamma((degrees + 1) / 2) - lgamma(degrees / 2)) / sqrt(M_PI);
}

static bool is_tested(const struct kp_change *change)
{
    return change->sides[0].amount.count + change->sides[1].amount.count >= FEWEST_TESTED_SAMPLES;
}

static void judge(struct kp_change *change, const struct side sides[2], size_t tests)
{
    double variance = change->sides[0].variance + change->sides[1].variance, spread = 0;
    if (!is_tested(change) || sides[0].trials.count < 2 || sides[1].trials.count < 2)
        return;
    for (int i = 0; i < 2; i++)
        spread += pow(change->sides[i].variance, 2) / (double)(sides[i].trials.count - 1);
    change->significant =
        kp_t_test((change->sides[1].rate - change->sides[0].rate) / sqrt(variance),
                  variance * variance / spread) < FALSE_ALARM_RATE / (double)tests;
}

static int compare_changes(const void *left, const void *right)
{
    const struct kp_change *a = left, *b = right;
    int order = KP_COMPARE(fabs(b->sides[1].rate - b->sides[0].rate),
                           fabs(a->sides[1].rate - a->sides[0].rate));
    return order ? order : strcmp(a->symbol, b->symbol);
}

static void compare(struct kp_difference *difference, struct side sides[2], unsigned by)
{
    KP_AUTO_NAMES struct kp_names keys = {0};
    size_t tests = 1;
    for (int i = 0; i < 2; i++) {
        struct side *side = &sides[i];
        add_side(difference, &keys, side, i, by);
        difference->sides[i].runs = side->runs;
        difference->sides[i].trials = side->trials.count;
        difference->sides[i].seconds = side->seconds;
    }
    for (int i = 0; i < 2; i++) {
        struct kp_amount total = difference->total.sides[i].amount;
        estimate(&difference->total.sides[i], &sides[i], sides[i].weights, total);
        for (size_t row = 0; row < difference->rows.count; row++) {
            struct kp_estimate *result = &difference->rows.at[row].sides[i];
            estimate(result, &sides[i],
                     result->amount.count ? sides[i].weights + (row + 1) * sides[i].trials.count
                                          : NULL,
                     total);
        }
    }
    KP_EACH(change, &difference->rows)
        tests += is_tested(change);
    KP_EACH(change, &difference->rows)
        judge(change, sides, tests);
    judge(&difference->total, sides, tests);
    kp_vec_sort(&difference->rows, compare_changes);
}

static struct kp_error *cut_and_compare(struct kp_difference *difference, struct side sides[2],
                                        unsigned by, const struct kp_divisor *divisor)
{
    struct kp_event_info *event = &difference->event;

    sides[0].column = kp_profile_single_column(sides[0].profile);
    sides[1].column = KP_NONE;
    *event = sides[0].profile->columns.at[sides[0].column].event;
    KP_EACH(column, &sides[1].profile->columns)
        if (column->total.count && column->event.unit == event->unit &&
            (kp_equal(column->event.name, event->name) ||
             (event->unit == KP_UNIT_TIME && sides[1].column == KP_NONE)))
            sides[1].column = (uint32_t)(column - sides[1].profile->columns.at);
    if (sides[1].column == KP_NONE)
        return kp_error_new("the old side counts %s in %s and the new side does not; record both "
                            "with the same --event",
                            event->name, kp_unit_name(event->unit));
    for (int i = 0; i < 2; i++) {
        double total;
        KP_TRY(kp_divisor_total(divisor, sides[i].profile, &total));
        cut_into_trials(&sides[i], divisor);
        if (sides[i].size <= 0)
            return kp_error_new(
                "%s had no traffic while the selected code ran; divide by another interface",
                divisor->interface);
    }
    compare(difference, sides, by);
    return NULL;
}

struct kp_error *kp_difference_compute(struct kp_difference *difference,
                                       struct kp_profile *const profiles[2], unsigned by,
                                       const struct kp_divisor *divisor)
{
    struct side sides[2] = {{.profile = profiles[0], .whole = difference->whole},
                            {.profile = profiles[1], .whole = difference->whole}};
    struct kp_error *error = cut_and_compare(difference, sides, by, divisor);

    side_release(&sides[0]);
    side_release(&sides[1]);
    return error;
}

void kp_difference_release(struct kp_difference *difference)
{
    KP_EACH(change, &difference->rows)
        change_release(change);
    kp_vec_release(&difference->rows);
}
