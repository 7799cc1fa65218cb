#include "profile/compare/statistics.h"

#include <assert.h>
#include <math.h>

#define FALSE_ALARM_RATE 0.01
/* A change this many errors wide is no noise, even where the trials are too few to confirm it. */
#define SUSPICIOUS_T 3.0
/* A smaller change that cannot be confirmed is noise, and from the larger one 2 errors suffice. */
#define SMALL_CHANGE 0.10
#define LARGE_CHANGE 0.50
/* With a standard error of this part of the cost, a doubling could go unnoticed. */
#define WIDE_ERROR 0.25
/* An outlier lies this many deviations from its run's median, and this part of the median too. */
#define OUTLIER_DEVIATIONS 6.0
#define OUTLIER_PART 0.5
/* From the median absolute deviation of normal values to their standard deviation. */
#define MAD_SCALE 1.4826
/* What is counted exactly is still not the same to the last digit twice. */
#define EXACT_ERROR 0.005

enum {
    FEWEST_STRETCHES_FOR_OUTLIERS = 4,
    STRETCHES_PER_OUTLIER = 4,
    DEGREES_OF_KNOWN = 50,
    PAIRS_PER_TRIMMED = 5
};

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

static int compare_numbers(const void *left, const void *right)
{
    return KP_COMPARE(*(const double *)left, *(const double *)right);
}

/* Sorts the values. */
static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_numbers);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static double cost_of(const struct kp_series *series, size_t stretch)
{
    return series->costs ? series->costs[stretch] : 0;
}

static double rate_of(const struct kp_series *series, size_t stretch)
{
    return cost_of(series, stretch) / series->stretches[stretch].size;
}

/* Work that comes in bursts has a median of 0 or too many far stretches, and so has no outliers. */
static void mark_outliers_of_run(const struct kp_series *series, size_t first, size_t count,
                                 bool *outlying)
{
    double values[KP_MOST_STRETCHES];
    size_t found = 0;

    assert(count <= KP_MOST_STRETCHES);
    for (size_t i = 0; i < count; i++)
        values[i] = rate_of(series, first + i);
    double middle = median(values, count);

    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - middle);
    double spread = MAD_SCALE * median(values, count);

    for (size_t i = first; i < first + count; i++) {
        double one = series->each / series->stretches[i].size,
               counting = sqrt(one * fmax(middle, one));

        outlying[i] = fabs(rate_of(series, i) - middle) >
                      fmax(OUTLIER_DEVIATIONS * fmax(spread, counting), OUTLIER_PART * middle);
        found += outlying[i];
    }
    if (middle <= 0 || found > count / STRETCHES_PER_OUTLIER)
        memset(outlying + first, 0, count * sizeof *outlying);
}

/* Returns whether some run has several episodes of them. */
static bool mark_outliers(const struct kp_series *series, bool *outlying)
{
    bool recurring = false;

    for (size_t first = 0, end = 0; first < series->count; first = end) {
        size_t episodes = 0;

        while (end < series->count && series->stretches[end].run == series->stretches[first].run)
            end++;
        if (end - first >= FEWEST_STRETCHES_FOR_OUTLIERS)
            mark_outliers_of_run(series, first, end - first, outlying);
        /* A slow start and a slow end belong to the recording, and not to the code. */
        for (size_t i = first + 1; i + 1 < end; i++)
            episodes += outlying[i] && !outlying[i - 1];
        recurring |= episodes > 1;
    }
    return recurring;
}

/* Sums the squares of what each trial costs beyond the rate, and counts the trials. */
static double sum_squares(const struct kp_series *series, const bool *left_out,
                          struct kp_rate *rate)
{
    bool by_run = series->stretches[series->count - 1].run > 0, open = false;
    double squares = 0, excess = 0;

    for (size_t i = 0; i < series->count; i++) {
        if (!left_out || !left_out[i]) {
            excess += cost_of(series, i) - rate->value * series->stretches[i].size;
            open = true;
        }
        if (by_run && i + 1 < series->count &&
            series->stretches[i + 1].run == series->stretches[i].run)
            continue;
        squares += excess * excess;
        rate->trials += open;
        excess = 0;
        open = false;
    }
    return squares;
}

static struct kp_rate estimate(const struct kp_series *series, const bool *left_out)
{
    struct kp_rate rate = {0};
    double cost = 0, size = 0;

    for (size_t i = 0; i < series->count; i++) {
        if (left_out && left_out[i]) {
            rate.outliers++;
            continue;
        }
        cost += cost_of(series, i);
        size += series->stretches[i].size;
    }
    rate.value = cost / size;
    double squares = sum_squares(series, left_out, &rate), trials = (double)rate.trials,
           one = series->each / size;

    rate.least_variance =
        one * one + (series->sampled ? one * rate.value : pow(EXACT_ERROR * rate.value, 2));
    rate.variance =
        fmax(trials > 1 ? squares * trials / (trials - 1) / (size * size) : 0, rate.least_variance);
    return rate;
}

static struct kp_rate estimate_without_outliers(const struct kp_series *series)
{
    KP_AUTO_FREE bool *outlying = KP_NEW_ARRAY(bool, series->count);
    bool recurring = mark_outliers(series, outlying);
    struct kp_rate rate = estimate(series, outlying);

    rate.recurring = recurring;
    return rate;
}

/* Whether a change that the test does not confirm may still be a real one that matters. */
static bool leaves_doubt(const struct kp_rate rates[2], bool major)
{
    double larger = fmax(rates[0].value, rates[1].value),
           smaller = fmin(rates[0].value, rates[1].value),
           error = sqrt(rates[0].variance + rates[1].variance),
           counting_errors =
               (larger - smaller) / sqrt(rates[0].least_variance + rates[1].least_variance);
    bool small = larger<smaller *(1 + SMALL_CHANGE), large = larger> smaller * (1 + LARGE_CHANGE);

    if (major && !small && error > larger * WIDE_ERROR)
        return true;
    if (KP_MIN(rates[0].trials, rates[1].trials) == 2 && larger - smaller > SUSPICIOUS_T * error)
        return true;
    return !small && counting_errors > (large && major ? 2 : SUSPICIOUS_T);
}

static enum kp_verdict judge(const struct kp_rate rates[2], bool major, bool testable, size_t tests)
{
    double variance = rates[0].variance + rates[1].variance, spread = 0;

    if (KP_MIN(rates[0].trials, rates[1].trials) < 2)
        return KP_UNSURE;
    if (variance <= 0)
        return KP_NOISE;
    for (int i = 0; i < 2; i++)
        spread += pow(rates[i].variance, 2) / (double)(rates[i].trials - 1);
    double t = (rates[1].value - rates[0].value) / sqrt(variance);

    if (testable && kp_t_test(t, variance * variance / spread) < FALSE_ALARM_RATE / (double)tests)
        return t > 0 ? KP_MORE : KP_LESS;
    if (leaves_doubt(rates, major))
        return KP_UNSURE;
    return KP_NOISE;
}

static double square(double value)
{
    return value * value;
}

/* By run: how far its rate lies from the side's, weighted by its size. The caller frees it. */
static double *excess_of_runs(const struct kp_series *series, const struct kp_rate *rate)
{
    KP_AUTO_FREE bool *outlying = KP_NEW_ARRAY(bool, series->count);
    double *excess = KP_NEW_ARRAY(double, rate->trials), size = 0;

    if (rate->outliers)
        mark_outliers(series, outlying);
    for (size_t i = 0; i < series->count; i++) {
        if (outlying[i])
            continue;
        excess[series->stretches[i].run] +=
            cost_of(series, i) - rate->value * series->stretches[i].size;
        size += series->stretches[i].size;
    }
    for (size_t run = 0; run < rate->trials; run++)
        excess[run] *= (double)rate->trials / size;
    return excess;
}

/* Yuen's test. On a busy host a few runs stall, and their variance would hide any change. */
static struct kp_trimmed_change trim(double *changes, size_t count, double least_variance)
{
    size_t cut = count / PAIRS_PER_TRIMMED, kept = count - 2 * cut;
    double sum = 0, clamped_mean = 0, squares = 0;

    qsort(changes, count, sizeof *changes, compare_numbers);
    for (size_t i = 0; i < count; i++) {
        if (i >= cut && i < cut + kept)
            sum += changes[i];
        changes[i] = fmin(fmax(changes[i], changes[cut]), changes[cut + kept - 1]);
        clamped_mean += changes[i] / (double)count;
    }
    for (size_t i = 0; i < count; i++)
        squares += square(changes[i] - clamped_mean);
    return (struct kp_trimmed_change){
        .value = sum / (double)kept,
        .variance = fmax(squares / (double)(kept * (kept - 1)), least_variance),
        .degrees = (double)kept - 1};
}

/* What moves both runs of a pair alike drops out. */
static struct kp_doubt doubt_of_pairs(const struct kp_series sides[2],
                                      const struct kp_rate rates[2])
{
    KP_AUTO_FREE double *older = excess_of_runs(&sides[0], &rates[0]);
    KP_AUTO_FREE double *newer = excess_of_runs(&sides[1], &rates[1]);
    double pairs = (double)rates[0].trials, before = rates[0].value, after = rates[1].value;
    struct kp_doubt doubt = {.degrees = pairs - 1};

    for (size_t i = 0; i < rates[0].trials; i++) {
        doubt.variance += square(newer[i] - older[i]) / (pairs * (pairs - 1));
        doubt.ratio_variance +=
            square(newer[i] / after - older[i] / before) / (pairs * (pairs - 1));
    }
    double least = rates[0].least_variance + rates[1].least_variance;

    for (size_t i = 0; i < rates[0].trials; i++)
        newer[i] += after - before - older[i];
    doubt.trimmed = trim(newer, rates[0].trials, least);
    /* As far as counting alone sets the variance, that is known and not estimated from few pairs.
     */
    if (doubt.variance < least)
        doubt.degrees =
            fmin(doubt.degrees * least / doubt.variance, fmax(doubt.degrees, DEGREES_OF_KNOWN));
    doubt.variance = fmax(doubt.variance, least);
    doubt.ratio_variance = fmax(doubt.ratio_variance, rates[0].least_variance / square(before) +
                                                          rates[1].least_variance / square(after));
    return doubt;
}

/* Welch's, unless the runs are in pairs. */
static struct kp_doubt doubt_of(const struct kp_series sides[2], const struct kp_rate rates[2])
{
    struct kp_doubt doubt = {.variance = rates[0].variance + rates[1].variance};
    double spread = 0;

    if (KP_MIN(rates[0].trials, rates[1].trials) < 2 || doubt.variance <= 0)
        return doubt;
    if (sides->paired)
        return doubt_of_pairs(sides, rates);
    for (int i = 0; i < 2; i++) {
        spread += square(rates[i].variance) / (double)(rates[i].trials - 1);
        doubt.ratio_variance += rates[i].variance / square(rates[i].value);
    }
    doubt.degrees = square(doubt.variance) / spread;
    return doubt;
}

static struct kp_judgement choose_rates(const struct kp_series sides[2], bool major, bool testable,
                                        size_t tests)
{
    assert(sides[0].count && sides[1].count && tests);
    struct kp_rate plain[2] = {estimate(&sides[0], NULL), estimate(&sides[1], NULL)};
    struct kp_judgement result = {
        .rates = {estimate_without_outliers(&sides[0]), estimate_without_outliers(&sides[1])},
        .plain = {plain[0].value, plain[1].value}};

    result.verdict = judge(result.rates, major, testable, tests);
    if (result.verdict == KP_MORE || !(result.rates[0].recurring || result.rates[1].recurring))
        return result;
    /* Spikes that keep coming are part of the cost, so a change in them is not passed over. */
    enum kp_verdict with_spikes = judge(plain, major, testable, tests);
    bool both_fall = result.verdict == KP_LESS && plain[1].value < plain[0].value;

    if (!both_fall) {
        result.verdict =
            with_spikes == KP_NOISE && result.verdict != KP_NOISE ? KP_UNSURE : with_spikes;
        memcpy(result.rates, plain, sizeof plain);
    }
    return result;
}

struct kp_judgement kp_judge_change(const struct kp_series sides[2], bool major, bool testable,
                                    size_t tests)
{
    struct kp_judgement result = choose_rates(sides, major, testable, tests);

    result.doubt = doubt_of(sides, result.rates);
    return result;
}

const char *kp_verdict_name(enum kp_verdict verdict)
{
    static const char *const names[] = {
        [KP_NOISE] = "noise", [KP_UNSURE] = "unsure", [KP_LESS] = "less", [KP_MORE] = "more"};

    return names[verdict];
}
