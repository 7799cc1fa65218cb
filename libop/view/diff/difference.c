#include "view/diff/difference.h"

#include <math.h>

#include "profile/compare/mismatch.h"
#include "profile/load/block_loader.h"

/* From this share of the cost on, a row must be known well to be called noise. */
#define MAJOR_PERCENT 10.0
/* In an array of positions, beside those and KP_NONE. */
#define NOT_KNOWN_YET (KP_NONE - 1)

enum {
    FEWEST_TESTED_SAMPLES = 10
};

struct side {
    struct kp_symbolizer *symbolizer;
    struct kp_profile *profile;
    uint32_t column;
    struct kp_denominator denominator;
    uint32_t *stretch_of_slice; /* KP_NONE if the slice does not count */
    size_t slices;              /* how many that has */
    KP_VEC(struct kp_series_stretch) stretches;
    double *costs; /* by stretch: the total's, and then each row's */
    size_t rows;   /* how many rows `costs` has room for */
    bool unsteady; /* it has only slices that the selected code ran in part of */
    bool by_runs;  /* a run is a trial however short it is */
    bool uncut;    /* a run is one stretch */
};

static uint32_t *positions_of(size_t count, uint32_t first_value)
{
    uint32_t *positions = KP_NEW_ARRAY(uint32_t, count);

    for (size_t i = 0; i < count; i++)
        positions[i] = first_value;
    return positions;
}

static void side_release(struct side *side)
{
    free(side->denominator.at);
    free(side->stretch_of_slice);
    free(side->stretches.at);
    free(side->costs);
}

static double seconds_of(const struct kp_denominator *slices)
{
    double seconds = 0;

    KP_EACH(step, slices)
        if (step->size > 0)
            seconds += step->seconds;
    return seconds;
}

static size_t stretches_for(const struct side *side, const struct kp_denominator *slices)
{
    if (side->unsteady || side->uncut)
        return 1;
    return (size_t)fmax(fmin(seconds_of(slices) + 0.01, KP_MOST_STRETCHES), 1);
}

/*
 * Stretches are of equal size, so a slice that a dump or a mark cut short is none of its own. A
 * slice with nothing to divide by joins its neighbour.
 */
static void cut_run(struct side *side, const struct kp_denominator *slices, uint32_t run)
{
    double count = (double)stretches_for(side, slices), size = kp_denominator_size(slices),
           passed = 0, last = 0;

    kp_vec_push(&side->stretches, (struct kp_series_stretch){.run = run});
    KP_EACH(step, slices) {
        double stretch = fmin(floor((passed + step->size / 2) / size * count), count - 1);

        if (stretch > last && step->size > 0 && kp_vec_last(&side->stretches)->size > 0)
            kp_vec_push(&side->stretches, (struct kp_series_stretch){.run = run});
        kp_vec_last(&side->stretches)->size += step->size;
        side->stretch_of_slice[step->slice] = (uint32_t)side->stretches.count - 1;
        if (step->size > 0)
            last = stretch;
        passed += step->size;
    }
}

/* The slices from `first` to the next run that has something to divide by. */
static struct kp_denominator run_from(const struct side *side, size_t first)
{
    const struct kp_run *own = NULL;
    size_t end = first;

    for (bool begun = false; end < side->denominator.count; end++) {
        const struct kp_counted_step *step = &side->denominator.at[end];
        const struct kp_run *run = kp_profile_run_of(side->profile, step->slice);

        if (step->size <= 0)
            continue;
        if (begun && run != own)
            break;
        own = run;
        begun = true;
    }
    return (struct kp_denominator){.at = side->denominator.at + first, .count = end - first};
}

static struct kp_extent_compared cut_into_stretches(struct side *side)
{
    double weight = (double)side->profile->columns.at[side->column].total.weight;
    struct kp_extent_compared extent = {
        .seconds = seconds_of(&side->denominator),
        .size = kp_denominator_size(&side->denominator),
        .column = side->column,
        .percent = weight > 0 ? 100 * kp_denominator_weight(&side->denominator) / weight : 100};

    side->slices = side->profile->slices.count;
    side->stretch_of_slice = positions_of(side->slices, KP_NONE);
    for (size_t first = 0; first < side->denominator.count; extent.runs++) {
        struct kp_denominator slices = run_from(side, first);

        cut_run(side, &slices, (uint32_t)extent.runs);
        first += slices.count;
    }
    if (!side->by_runs && stretches_for(side, &side->denominator) < 2) {
        side->stretches.count = 0;
        cut_run(side, &side->denominator, 0);
    }
    extent.trials = kp_vec_last(&side->stretches)->run ? extent.runs : side->stretches.count;
    return extent;
}

/* A merged minute may be half pause, so nothing can be said of its cost for each second of work. */
static struct kp_error *keep_bursts(struct kp_difference *difference, struct side *side,
                                    const char *name, double stray_rate)
{
    assert(side->profile->query.rates == KP_RATES_IN_BURSTS);
    bool merged = kp_denominator_drop_merged(&side->denominator);

    side->unsteady = !kp_denominator_keep_bursts(&side->denominator, stray_rate);
    if (merged && side->unsteady)
        return kp_error_new("the %s side's work was merged into minutes to stay under --max-size, "
                            "so its cost for each second of work is not known; compare with "
                            "--per=packet:INTERFACE or --per=io:DEVICE, or record it again",
                            name);
    if (merged)
        kp_vec_push(&difference->warnings,
                    kp_format("the part of the %s side that was merged into minutes to stay under "
                              "--max-size is left out, as its pauses do not show",
                              name));
    return NULL;
}

static void list_runs(const struct side *side, kp_run_list *runs)
{
    KP_EACH(step, &side->denominator) {
        const struct kp_run *run = kp_profile_run_of(side->profile, step->slice);

        if (run && (!runs->count || *kp_vec_last(runs) != run))
            kp_vec_push(runs, run);
    }
}

static bool took_turns(const kp_run_list runs[2])
{
    if (runs[0].count != runs[1].count || runs[0].count < 2)
        return false;
    for (size_t i = 0; i < runs[0].count; i++) {
        const struct kp_run *older = runs[0].at[i], *newer = runs[1].at[i];

        if (older->start == newer->start ||
            (i && KP_MIN(older->start, newer->start) <=
                      KP_MAX(runs[0].at[i - 1]->start, runs[1].at[i - 1]->start)))
            return false;
    }
    return true;
}

/* Runs that took turns are a test from end to end. In others, the driver may have stood idle. */
static void keep_work_of_guide(struct kp_difference *difference, struct side *side,
                               double stray_rate)
{
    if (difference->paired) {
        kp_denominator_drop_unmetered(&side->denominator);
    } else if (side->profile->images.narrowed) {
        kp_denominator_keep_whole(&side->denominator);
        side->unsteady = !kp_denominator_keep_bursts(&side->denominator, stray_rate);
    }
}

/* Both sides must go by one rule, or their rates could not be compared. */
static struct kp_error *keep_steady_work(struct kp_difference *difference, struct side sides[2],
                                         const struct kp_divisor *divisor)
{
    if (kp_denominator_weight(&sides[0].denominator) <= 0 ||
        kp_denominator_weight(&sides[1].denominator) <= 0)
        return NULL;
    double stray_rate = KP_MIN(kp_denominator_stray_rate(&sides[0].denominator),
                               kp_denominator_stray_rate(&sides[1].denominator));

    for (struct side *side = sides; side < sides + 2; side++) {
        if (difference->is_guide)
            keep_work_of_guide(difference, side, stray_rate);
        else if (side->profile->images.narrowed && divisor->unit == KP_PER_SECOND)
            KP_TRY(keep_bursts(difference, side, side == sides ? "old" : "new", stray_rate));
        else if (side->profile->images.narrowed)
            side->unsteady = !kp_denominator_keep_whole(&side->denominator);
    }
    return NULL;
}

char *kp_stable_name(const char *name)
{
    static const char *const clones[] = {"isra", "constprop", "llvm", "lto_priv"};
    KP_AUTO_FREE char *copy = kp_strdup(name);
    char *rest = copy;
    struct kp_buf stable = {0};

    if (strchr(name, '('))
        return KP_TAKE(copy);
    kp_buf_puts(&stable, strsep(&rest, "."));
    for (const char *part; (part = strsep(&rest, "."));)
        if (part[strspn(part, "0123456789")] && kp_find_word(clones, KP_COUNT(clones), part) < 0)
            kp_buf_printf(&stable, ".%s", part);
    return kp_buf_text(&stable);
}

/* Builds differ in addresses and in the suffixes that the compiler numbers, so rows match by name.
 * Static functions of one name share a row, as one side may not know their files. */
static struct kp_change name_row(struct kp_symbolizer *symbolizer, const struct kp_total *row,
                                 unsigned by)
{
    struct kp_change change = {
        .image = kp_strdup(symbolizer->profile->images.at[row->key[KP_BY_IMAGE]]->image.name),
        .symbol = kp_strdup(""),
        .line = kp_strdup("")};

    if (by & (KP_BY(SYMBOL) | KP_BY(LINE)))
        kp_replace_string(&change.symbol,
                          kp_stable_name(symbolizer->functions.at[row->key[KP_BY_SYMBOL]].name));
    if (by & KP_BY(LINE)) {
        const struct kp_position *own = &symbolizer->lines.at[row->key[KP_BY_LINE]].own;

        if (own->line)
            kp_replace_string(&change.line, kp_format("%s:%u", kp_basename(own->file), own->line));
        else
            kp_replace_string(&change.line, kp_strdup("(no location information)"));
    }
    return change;
}

static void change_release(struct kp_change *change)
{
    free(change->image);
    free(change->symbol);
    free(change->line);
}

/* The position of the row that has this one's name, which is added if it is new. */
static uint32_t match_row(struct kp_difference *difference, struct kp_names *keys,
                          struct kp_change change)
{
    KP_AUTO_FREE char *key = kp_format("%s\n%s\n%s", change.image, change.symbol, change.line);
    uint32_t number = kp_names_add(keys, key);

    if (number == difference->rows.count)
        kp_vec_push(&difference->rows, change);
    else
        change_release(&change);
    return number;
}

/* The state of adding one side's cells to the rows. */
struct matcher {
    struct kp_difference *difference;
    struct kp_names *keys;
    struct side *side;
    int which;
    unsigned by;
    uint32_t *row_of_location; /* KP_NONE if the filter leaves it out */
    enum kp_credit credit;
    uint32_t *rows_of_cell; /* where they start in `rows` */
    KP_VEC(uint32_t) rows;  /* lists that end with the total's KP_NONE, which is alone if none */
};

static uint32_t row_of(const struct matcher *matcher, uint32_t location)
{
    struct kp_symbolizer *symbolizer = matcher->side->symbolizer;
    const struct kp_symbol_filter *filter = matcher->difference->filter;
    struct kp_total key = {.key[KP_BY_IMAGE] = kp_profile_image_of(symbolizer->profile, location)};

    if (matcher->row_of_location[location] != NOT_KNOWN_YET)
        return matcher->row_of_location[location];
    if ((matcher->by & (KP_BY(SYMBOL) | KP_BY(LINE))) || kp_symbol_filter_is_set(filter))
        key.key[KP_BY_SYMBOL] = kp_symbolizer_function(symbolizer, location);
    if (matcher->by & KP_BY(LINE))
        key.key[KP_BY_LINE] = kp_symbolizer_line(symbolizer, location);
    bool taken = !kp_symbol_filter_is_set(filter) ||
                 kp_symbol_filter_takes(filter, &symbolizer->functions.at[key.key[KP_BY_SYMBOL]]);
    uint32_t row = KP_NONE;

    if (taken)
        row =
            match_row(matcher->difference, matcher->keys, name_row(symbolizer, &key, matcher->by));
    matcher->row_of_location[location] = row;
    return row;
}

/* `row` is KP_NONE for the total. */
static double *costs_of(const struct side *side, uint32_t row)
{
    return row + 1 < side->rows ? side->costs + (size_t)(row + 1) * side->stretches.count : NULL;
}

/* What an earlier session left live is no growth of this one's. */
static int sign_of(enum kp_aspect aspect, const struct kp_profile *profile,
                   const struct kp_cell *cell)
{
    const struct kp_detail *detail = kp_detail_of(cell->kind, cell->detail);
    int not_freed = detail->live + detail->unknown;

    if (aspect == KP_ASPECT_WEIGHT || aspect == KP_ASPECT_COUNT)
        return kp_cell_is_cost(profile, cell);
    if (cell->kind != profile->measure->main_kind)
        return 0;
    if (aspect == KP_ASPECT_FAILED)
        return cell->span.outcome == KP_OUTCOME_FAILED;
    if (aspect == KP_ASPECT_LEAKED)
        return detail->leaked;
    return detail->is_sequel ? KP_MIN(not_freed, 0) : not_freed;
}

double kp_aspect_of(enum kp_aspect aspect, const struct kp_profile *profile,
                    const struct kp_cell *cell, struct kp_amount amount)
{
    return sign_of(aspect, profile, cell) *
           (double)(kp_aspect_is_count(aspect) ? amount.count : amount.weight);
}

static void add_cost(const struct matcher *matcher, uint32_t row,
                     const struct kp_profile_row *stored, double cost)
{
    struct side *side = matcher->side;
    struct kp_change *change =
        row == KP_NONE ? &matcher->difference->total : &matcher->difference->rows.at[row];
    size_t width = side->stretches.count, rows = 2 * (matcher->difference->rows.count + 1);

    if (!costs_of(side, row)) {
        side->costs = kp_resize(side->costs, rows * width, sizeof *side->costs);
        memset(side->costs + side->rows * width, 0,
               (rows - side->rows) * width * sizeof *side->costs);
        side->rows = rows;
    }
    side->costs[(row + 1) * width + side->stretch_of_slice[stored->slice]] += cost;
    kp_amount_add(&change->sides[matcher->which].amount, stored->amount);
}

/* A stack counts once in the total and once in a row, however many of its frames the row has. */
static void list_rows(struct matcher *matcher, const struct kp_cell *cell)
{
    uint32_t rows[KP_DEEPEST_STACK];
    size_t count = kp_credited_frames(matcher->side->symbolizer, cell, matcher->credit, rows);

    for (size_t i = 0; i < count; i++) {
        size_t same = 0;

        rows[i] = row_of(matcher, rows[i]);
        while (rows[same] != rows[i])
            same++;
        if (same == i && rows[i] != KP_NONE)
            kp_vec_push(&matcher->rows, rows[i]);
    }
    kp_vec_push(&matcher->rows, KP_NONE);
}

static void add_stored_row(void *context, const struct kp_profile_row *stored)
{
    struct matcher *matcher = context;
    const struct side *side = matcher->side;
    const struct kp_cell *cell = &side->profile->cells.at[stored->cell];
    double cost = kp_aspect_of(matcher->difference->aspect, side->profile, cell, stored->amount);

    if (!sign_of(matcher->difference->aspect, side->profile, cell) ||
        cell->column != side->column || stored->slice >= side->slices ||
        side->stretch_of_slice[stored->slice] == KP_NONE)
        return;
    if (matcher->rows_of_cell[stored->cell] == NOT_KNOWN_YET) {
        matcher->rows_of_cell[stored->cell] = (uint32_t)matcher->rows.count;
        list_rows(matcher, cell);
    }
    const uint32_t *row = &matcher->rows.at[matcher->rows_of_cell[stored->cell]];

    if (*row == KP_NONE)
        return;
    do
        add_cost(matcher, *row, stored, cost);
    while (*row++ != KP_NONE);
}

static struct kp_error *add_side(struct kp_difference *difference, struct kp_names *keys,
                                 struct side *side, int which, unsigned by)
{
    KP_AUTO_FREE uint32_t *by_location =
        positions_of(side->profile->locations.count, NOT_KNOWN_YET);
    KP_AUTO_FREE uint32_t *by_cell = positions_of(side->profile->cells.count, NOT_KNOWN_YET);
    struct matcher matcher = {.difference = difference,
                              .keys = keys,
                              .side = side,
                              .which = which,
                              .by = by,
                              .row_of_location = by_location,
                              .credit = kp_own_credit(side->profile),
                              .rows_of_cell = by_cell};

    if (difference->by_place)
        matcher.credit = KP_CREDIT_PLACE;
    if (difference->inclusive)
        matcher.credit = kp_inclusive_credit(by);
    struct kp_error *error = kp_profile_visit_rows(
        side->profile, &(struct kp_row_visitor){
                           .visit = add_stored_row, .context = &matcher, .ignores_tasks = true});

    free(matcher.rows.at);
    return error;
}

static bool is_testable(const struct kp_change *change, const struct side *side)
{
    return !side->profile->measure->sampled ||
           change->sides[0].amount.count + change->sides[1].amount.count >= FEWEST_TESTED_SAMPLES;
}

/* What one sample weighs. One that ends a window of interrupts off weighs more than the others. */
static double weight_of_one(const struct side *side, struct kp_amount own, struct kp_amount total)
{
    const struct kp_column *column = &side->profile->columns.at[side->column];
    double usual = (double)total.weight / (double)KP_MAX(total.count, 1U),
           each = (double)own.weight / (double)KP_MAX(own.count, 1U);

    if (!side->profile->measure->by_event)
        return each;
    return column->irqs_off ? fmax(each, (double)column->event.period) : usual;
}

static struct kp_series series_of(const struct kp_difference *difference, const struct side *side,
                                  const double *costs)
{
    return (struct kp_series){.stretches = side->stretches.at,
                              .count = side->stretches.count,
                              .costs = costs,
                              .paired = difference->paired};
}

static double *lengths_of_stretches(const struct side *side)
{
    double *lengths = KP_NEW_ARRAY(double, side->stretches.count);

    KP_EACH(step, &side->denominator)
        lengths[side->stretch_of_slice[step->slice]] += step->seconds * KP_SECOND;
    return lengths;
}

static void judge_elapsed(struct kp_difference *difference, const struct side sides[2])
{
    KP_AUTO_FREE double *older = lengths_of_stretches(&sides[0]);
    KP_AUTO_FREE double *newer = lengths_of_stretches(&sides[1]);
    struct kp_series series[] = {series_of(difference, &sides[0], older),
                                 series_of(difference, &sides[1], newer)};

    difference->elapsed.judgement = kp_judge_change(series, true, true, 1);
}

static void judge_row(struct kp_difference *difference, const struct side sides[2], uint32_t row,
                      size_t tests)
{
    struct kp_change *change = row == KP_NONE ? &difference->total : &difference->rows.at[row];
    struct kp_series series[2];
    bool counts = kp_aspect_is_count(difference->aspect); /* so few events may differ by chance */

    for (int i = 0; i < 2; i++) {
        struct kp_amount own = change->sides[i].amount, total = difference->total.sides[i].amount;

        change->sides[i].share = kp_percent(own.weight, total.weight);
        series[i] = series_of(difference, &sides[i], costs_of(&sides[i], row));
        series[i].each = counts ? 1 : weight_of_one(&sides[i], own, total);
        series[i].sampled = counts || sides[i].profile->measure->sampled;
    }
    bool major = fmax(change->sides[0].share, change->sides[1].share) >= MAJOR_PERCENT;

    change->judgement = kp_judge_change(series, major, is_testable(change, sides), tests);
}

static int compare_changes(const void *left, const void *right)
{
    const struct kp_change *a = left, *b = right;
    int order = KP_COMPARE(fabs(kp_change_rate(b, 1) - kp_change_rate(b, 0)),
                           fabs(kp_change_rate(a, 1) - kp_change_rate(a, 0)));

    if (!order)
        order = strcmp(a->symbol, b->symbol);
    if (!order)
        order = KP_COMPARE(b->sides[0].amount.weight, a->sides[0].amount.weight);
    if (!order)
        order = strcmp(a->image, b->image);
    if (!order)
        order = strverscmp(a->line, b->line);
    return order;
}

static struct kp_error *compare(struct kp_difference *difference, struct side sides[2], unsigned by)
{
    KP_AUTO_NAMES struct kp_names keys = {0};
    size_t tests = 1;

    for (int i = 0; i < 2; i++)
        difference->sides[i] = cut_into_stretches(&sides[i]);
    difference->paired &=
        difference->sides[0].runs == difference->sides[1].runs && difference->sides[0].runs > 1;
    judge_elapsed(difference, sides);
    for (int i = 0; i < 2; i++) {
        for (size_t slice = 0; slice < sides[i].slices; slice++)
            kp_vec_push(&difference->counted[i], sides[i].stretch_of_slice[slice] != KP_NONE);
        if (difference->is_guide)
            KP_EACH(step, &sides[i].denominator)
                kp_vec_push(&difference->guided_steps[i], *step);
        kp_vec_release(&sides[i].denominator);
        KP_TRY(add_side(difference, &keys, &sides[i], i, by));
    }
    KP_EACH(change, &difference->rows)
        tests += is_testable(change, sides);
    for (uint32_t row = 0; row < difference->rows.count; row++)
        judge_row(difference, sides, row, tests);
    judge_row(difference, sides, KP_NONE, tests);
    kp_vec_sort(&difference->rows, compare_changes);
    return NULL;
}

/* Any timer will do for another, as both measure time. */
static struct kp_error *match_events(struct kp_event_info *event, struct side sides[2])
{
    sides[0].column = kp_profile_single_column(sides[0].profile);
    sides[1].column = sides[1].profile->measure->by_event ? KP_NONE : 0;
    *event = sides[0].profile->columns.at[sides[0].column].event;
    KP_EACH(column, &sides[1].profile->columns)
        if (column->total.count && column->event.unit == event->unit &&
            (kp_event_same(&column->event, event) ||
             (event->unit == KP_UNIT_TIME && sides[1].column == KP_NONE)))
            sides[1].column = (uint32_t)(column - sides[1].profile->columns.at);
    if (sides[1].column != KP_NONE)
        return NULL;
    return kp_error_new(
        "the old side counts %s in %s and the new side does not; record both with the same --event",
        event->name, kp_unit_name(event->unit));
}

static void follow_guide(struct side *side, const struct kp_difference *guide, int which)
{
    const struct kp_profile *leader = guide->symbolizers[which]->profile;

    KP_EACH(step, &guide->guided_steps[which]) {
        struct kp_session_slice time = leader->slices.at[step->slice];

        kp_vec_push(&side->denominator, *step);
        kp_vec_last(&side->denominator)->slice =
            kp_profile_slice(side->profile, time.session, time.slice);
    }
    side->unsteady = guide->sides[which].trials < 2;
}

static void compare_runs(struct kp_difference *difference, struct side sides[2])
{
    kp_run_list runs[2] = {{0}};
    bool of_gate = difference->is_guide || difference->guide;

    for (int i = 0; i < 2; i++) {
        list_runs(&sides[i], &runs[i]);
        sides[i].by_runs = runs[i].count > 1 && (of_gate || sides[i].uncut);
    }
    kp_list_mismatches(&runs[0], &runs[1], &difference->warnings);
    difference->paired = of_gate && took_turns(runs);
    kp_vec_release(&runs[0]);
    kp_vec_release(&runs[1]);
}

static struct kp_error *cut_and_compare(struct kp_difference *difference, struct side sides[2],
                                        unsigned by, const struct kp_divisor *divisor)
{
    KP_TRY(match_events(&difference->event, sides));
    for (int i = 0; i < 2; i++) {
        sides[i].uncut = divisor->unit == KP_PER_RUN;
        if (difference->guide)
            follow_guide(&sides[i], difference->guide, i);
        else
            KP_TRY(kp_denominator_compute(&sides[i].denominator, sides[i].profile, sides[i].column,
                                          divisor));
    }
    compare_runs(difference, sides);
    if (!difference->whole && !difference->guide && !sides->uncut)
        KP_TRY(keep_steady_work(difference, sides, divisor));
    return compare(difference, sides, by);
}

struct kp_error *kp_difference_compute(struct kp_difference *difference, unsigned by,
                                       const struct kp_divisor *divisor)
{
    struct side sides[2] = {
        {.symbolizer = difference->symbolizers[0], .profile = difference->symbolizers[0]->profile},
        {.symbolizer = difference->symbolizers[1], .profile = difference->symbolizers[1]->profile}};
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
    kp_strings_release(&difference->warnings);
    for (int i = 0; i < 2; i++) {
        kp_vec_release(&difference->counted[i]);
        kp_vec_release(&difference->guided_steps[i]);
    }
}
