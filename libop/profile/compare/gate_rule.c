#include "profile/compare/gate_rule.h"

#include <math.h>

/* One-sided, and for one look. The first is shared by all the costs that a gate holds. */
#define FALSE_ALARM_RATE 0.004
#define MISS_RATE 0.005
/* A rise over the limit that is this many errors wide is not passed, though it is not yet sure. */
#define SUSPICIOUS_T 2.0
#define GRAVE_T 2.5
#define GRAVE_RATIO 1.5

enum {
    FIRST_LOOK = 4,
    DEGREES_OF_ASSUMED = 50, /* the variation that is assumed is not estimated from few trials */
    BISECTIONS = 16,
    LARGEST_T = 256
};

/* The t that a Student's t exceeds with this chance. */
static double critical_t(double chance, double degrees)
{
    double low = 0, high = LARGEST_T;

    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;

        *(kp_t_test(middle, degrees) / 2 > chance ? &low : &high) = middle;
    }
    return high;
}

/* Satterthwaite's rule gives the degrees of freedom of the sum. */
static struct kp_doubt add_unseen(struct kp_doubt doubt, const struct kp_rate rates[2], double part)
{
    double seen = doubt.variance;
    double unseen = pow(part * rates[0].value, 2) + pow(part * rates[1].value, 2);

    if (unseen <= 0)
        return doubt;
    doubt.variance += unseen;
    doubt.ratio_variance += 2 * part * part;
    doubt.degrees = pow(doubt.variance, 2) /
                    (seen * seen / doubt.degrees + unseen * unseen / DEGREES_OF_ASSUMED);
    return doubt;
}

/*
 * In errors. Costs vary by a factor, so a doubling shows best in their ratio. A cost that was next
 * to nothing has no ratio to speak of, and shows in their difference.
 */
static double width_of_change(const struct kp_doubt *doubt, double before, double after)
{
    double width = fabs(after - before) / sqrt(doubt->variance);

    if (before > 0 && after > 0)
        width = fmax(width, fabs(log(after / before)) / sqrt(doubt->ratio_variance));
    return width;
}

static bool is_sure(double width, double degrees, const struct kp_gate_terms *terms)
{
    return kp_t_test(width, degrees) / 2 < FALSE_ALARM_RATE / (double)terms->tests;
}

struct kp_gate_ruling kp_gate_rule(const struct kp_judgement *judgement,
                                   const struct kp_gate_terms *terms)
{
    double before = fmax(judgement->rates[0].value, 0), after = fmax(judgement->rates[1].value, 0);
    double allowed = fmax(before * terms->limit / 100, terms->least_rise);

    if (fmax(before, after) <= terms->least_rise)
        return (struct kp_gate_ruling){.verdict = KP_NOISE};
    if (judgement->doubt.degrees < 1 || judgement->doubt.variance <= 0)
        return (struct kp_gate_ruling){.verdict = KP_UNSURE, .greatest_rise = INFINITY};
    struct kp_doubt doubt = add_unseen(judgement->doubt, judgement->rates, terms->unseen);
    double width = width_of_change(&doubt, before, after);
    double greatest = after - before + critical_t(MISS_RATE, doubt.degrees) * sqrt(doubt.variance);
    bool sure = is_sure(width, doubt.degrees, terms);
    bool over = after - before > allowed;
    struct kp_gate_ruling ruling = {
        .verdict = KP_NOISE, .greatest_rise = before > 0 ? 100 * greatest / before : INFINITY};

    if (over && doubt.trimmed.value > allowed)
        sure |= is_sure(doubt.trimmed.value / sqrt(doubt.trimmed.variance), doubt.trimmed.degrees,
                        terms);
    if (sure && (over || before - after > allowed))
        ruling.verdict = over ? KP_MORE : KP_LESS;
    else if ((over && width > SUSPICIOUS_T) || greatest > allowed + before * KP_GATE_MARGIN / 100)
        ruling.verdict = KP_UNSURE;
    ruling.is_grave =
        ruling.verdict == KP_UNSURE && over && after > before * GRAVE_RATIO && width > GRAVE_T;
    return ruling;
}

size_t kp_gate_next_look(size_t pairs)
{
    return KP_MAX(pairs + (pairs + 1) / 2, (size_t)FIRST_LOOK);
}
