/*
 * When a gate may stop: whether one cost is surely worse, surely no worse, or still open.
 *
 * A cost is worse if it rose by more than the limit, by enough to matter, and beyond chance. It is
 * clear if it cannot have risen by KP_GATE_MARGIN points more than the limit. Between the two, more
 * trials decide. Each look at the data is another chance of a false alarm, so there are few:
 *
 *     for (size_t pairs = kp_gate_next_look(0); is_open(); pairs = kp_gate_next_look(pairs))
 *         record_up_to(pairs);
 *
 * doc/comparing.md has the error rates, which tests/cli/diff-trials measures.
 */
#ifndef KP_PROFILE_COMPARE_GATE_RULE_H
#define KP_PROFILE_COMPARE_GATE_RULE_H

#include "profile/compare/statistics.h"

#define KP_GATE_MARGIN 15.0
/* A rise under this part of the total is too small to matter, whatever it is of its own row. */
#define KP_LEAST_PART_OF_TOTAL 0.02

struct kp_gate_terms {
    double limit;      /* in percent */
    double least_rise; /* that matters, in the unit of the cost */
    double unseen;     /* what varies between runs, as a part of the cost, if a side has only one */
    size_t tests;      /* how many costs the gate holds; at least 1 */
};

struct kp_gate_ruling {
    /* KP_MORE is worse and KP_UNSURE open. KP_NOISE and KP_LESS are clear. */
    enum kp_verdict verdict;
    double greatest_rise; /* that the data leaves possible, in percent; it may be infinite */
    bool is_grave;        /* it is open, but has risen by over half, and hardly by chance */
};

struct kp_gate_ruling kp_gate_rule(const struct kp_judgement *judgement,
                                   const struct kp_gate_terms *terms);
/* After how many pairs of runs to look next. */
size_t kp_gate_next_look(size_t pairs);

#endif
