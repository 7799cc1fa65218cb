#include "view/measures/waiting.h"

#include "profile/query/attribution.h"
#include "view/figures.h"
#include "view/findings/call_path.h"
#include "view/measures/wait_chains.h"

#define STUCK KP_SECOND

enum {
    /* Being preempted now and then is the machine's doing, so it takes this many times more. */
    PREEMPTION_FACTOR = 10,
    /* A timer's function lies this near the top of the stack of a wake-up. */
    WAKING_FRAMES = 8,
    SMALLEST_EFFECT = 4 /* times less than the largest, to be the one that a sentence tells */
};

/* What the stacks of one place say. */
struct evidence {
    struct kp_call_path path; /* of the heaviest */
    uint64_t heaviest, in_set_up, in_resets;
    uint64_t timeouts;
    bool waits_for_work;         /* elsewhere in the same function */
    struct kp_chain_step waiter; /* of the heaviest */
    uint64_t unlinked;           /* of its time, that in which no waker had been waiting itself */
    kp_wait_chains causes;       /* that begin here and end elsewhere */
    kp_wait_chains effects;      /* that end here and begin elsewhere */
};

static const struct kp_detail *reason_of(const struct kp_place *place)
{
    return kp_detail_of(KP_STACK_WAITS, place->detail);
}

static bool is_flush(unsigned reason)
{
    return reason == KP_WAIT_FLUSH_WORK || reason == KP_WAIT_FLUSH_QUEUE;
}

static bool is_timer(struct kp_symbolizer *symbolizer, uint32_t node)
{
    const struct kp_stack_node *nodes = symbolizer->profile->nodes.at;

    for (int i = 0; i < WAKING_FRAMES && node != KP_NONE; i++, node = nodes[node].parent)
        if (kp_roles_at(symbolizer, nodes[node].location) &
            (KP_ROLE_TIMER_EXPIRY | (i == 1 ? KP_ROLE_RUNS_TIMER : 0)))
            return true;
    return false;
}

static bool is_at_line(struct kp_symbolizer *symbolizer, uint32_t location, struct kp_site site)
{
    if (site.line == KP_NONE)
        return true;
    struct kp_site own = {.function = site.function,
                          .line = kp_symbolizer_wait_line(symbolizer, location)};
    struct kp_position a = kp_site_position(symbolizer, own),
                       b = kp_site_position(symbolizer, site);

    return kp_position_compare(&a, &b) == 0;
}

static void add_cell(struct evidence *evidence, struct kp_symbolizer *symbolizer,
                     const struct kp_cell *cell, const struct kp_call_path *path,
                     const struct kp_wait_chain *chain)
{
    if (!chain->has_links)
        evidence->unlinked += chain->time;
    if (cell->amount.weight >= evidence->heaviest) {
        evidence->heaviest = cell->amount.weight;
        evidence->path = *path;
        evidence->waiter = chain->steps[0];
    }
    if (path->outer & KP_ROLE_SET_UP)
        evidence->in_set_up += cell->amount.weight;
    if ((path->outer | kp_roles_at(symbolizer, path->place)) & KP_ROLE_RESETS)
        evidence->in_resets += cell->amount.weight;
    if (cell->waker == KP_NONE)
        return;
    if (is_timer(symbolizer, cell->waker))
        evidence->timeouts += KP_MAX(cell->amount.count, 1U);
}

static void evidence_release(struct evidence *evidence)
{
    kp_vec_release(&evidence->causes);
    kp_vec_release(&evidence->effects);
}

static bool ends_at(const struct kp_symbolizer *symbolizer, const struct kp_wait_chain *chain,
                    const struct kp_place *place)
{
    const struct kp_chain_step step = {.site = place->site, .reason = place->detail};

    return kp_chain_step_same(symbolizer, kp_wait_chain_end(chain), &step);
}

static bool is_of_place(struct kp_symbolizer *symbolizer, const struct kp_cell *cell,
                        const struct kp_call_path *path, const struct kp_place *place)
{
    const struct kp_detail *detail = kp_cell_detail(cell);

    return (detail->is_sequel ? detail->reason : cell->detail) == place->detail &&
           kp_symbolizer_function(symbolizer, path->place) == place->site.function &&
           is_at_line(symbolizer, path->place, place->site);
}

static void weigh_cell(struct evidence *evidence, struct kp_symbolizer *symbolizer,
                       const struct kp_cell *cell, const struct kp_place *place)
{
    struct kp_call_path path;

    if (cell->kind != place->kind || !kp_call_path_of(symbolizer, cell, &path))
        return;
    if (kp_cell_detail(cell)->is_idle) {
        evidence->waits_for_work |=
            cell->detail == KP_WAIT_FOR_WORK &&
            kp_symbolizer_function(symbolizer, path.place) == place->site.function;
        return;
    }
    bool is_own = is_of_place(symbolizer, cell, &path, place);

    if (!is_own && cell->waker == KP_NONE)
        return;
    struct kp_wait_chain chain = kp_wait_chain_of(symbolizer, cell);

    if (chain.count > 1 && is_own != ends_at(symbolizer, &chain, place))
        kp_wait_chains_add(is_own ? &evidence->causes : &evidence->effects, symbolizer, &chain);
    if (is_own && !kp_cell_detail(cell)->is_sequel)
        add_cell(evidence, symbolizer, cell, &path, &chain);
}

static struct evidence gather(struct kp_symbolizer *symbolizer, const struct kp_place *place)
{
    struct evidence evidence = {.path = {.callee = KP_NONE, .caller = KP_NONE}};

    KP_EACH(cell, &symbolizer->profile->cells)
        weigh_cell(&evidence, symbolizer, cell, place);
    return evidence;
}

/* Whether the selection has enough of the waits at a chain's end for a finding there. */
static bool is_notable(struct kp_symbolizer *symbolizer, const struct kp_chain_step *end,
                       uint64_t least_time)
{
    const struct kp_place place = {.site = end->site, .detail = end->reason};
    struct kp_call_path path;
    uint64_t time = 0;

    KP_EACH(cell, &symbolizer->profile->cells)
        if (cell->kind == KP_STACK_WAITS && cell->detail == end->reason &&
            kp_call_path_of(symbolizer, cell, &path) &&
            is_of_place(symbolizer, cell, &path, &place))
            time += cell->amount.weight;
    return time >= least_time;
}

/* Whether most of its time is in chains, whose findings stand where they end. */
static bool is_told_elsewhere(struct kp_symbolizer *symbolizer, const struct kp_place *place,
                              const struct evidence *evidence, uint64_t least_time)
{
    uint64_t time = 0;

    KP_EACH(chain, &evidence->causes)
        if (is_notable(symbolizer, kp_wait_chain_end(chain), least_time))
            time += chain->time;
    return time > (place->amount.weight - place->runnable) / 2;
}

/* Of the chains that end here and are not far smaller than the largest, that with most links. */
static const struct kp_wait_chain *main_effect(const struct evidence *evidence, uint64_t least_time)
{
    const struct kp_wait_chain *main = NULL;

    KP_EACH(chain, &evidence->effects)
        least_time = KP_MAX(least_time, chain->time / SMALLEST_EFFECT);
    KP_EACH(chain, &evidence->effects)
        if (chain->time >= least_time &&
            (!main || chain->count > main->count ||
             (chain->count == main->count && chain->time > main->time)))
            main = chain;
    return main;
}

/* The driver's own wait for a lock or a work item is a suspect, also where it is only a link. */
static bool holds_up_suspect(const struct evidence *evidence, uint64_t least_time)
{
    KP_EACH(chain, &evidence->effects) {
        for (size_t i = 0; i + 1 < chain->count && chain->time >= least_time; i++) {
            unsigned reason = chain->steps[i].reason;

            if (chain->steps[i].is_drivers &&
                (kp_detail_of(KP_STACK_WAITS, reason)->is_lock || is_flush(reason)))
                return true;
        }
    }
    return false;
}

static bool is_for_device(const struct kp_place *place)
{
    return place->detail == KP_WAIT_COMPLETION || place->detail == KP_WAIT_IO;
}

/* A rare timeout stands among many short waits, but is the longest of them. */
static bool timed_out(const struct kp_place *place, const struct evidence *evidence,
                      uint64_t least_time)
{
    return place->detail == KP_WAIT_COMPLETION && evidence->timeouts * place->longest >= least_time;
}

/* Many have no interrupt, so their drivers sleep while the bytes go over the wire. */
static bool polls_controller(const struct kp_place *place, const struct evidence *evidence)
{
    return place->detail == KP_WAIT_SLEEP &&
           ((evidence->path.entry | evidence->path.inner) & KP_ROLE_TRANSFERS) &&
           place->amount.weight - place->runnable < place->amount.count * KP_LONG_STALL;
}

static bool is_suspect(struct kp_symbolizer *symbolizer, const struct kp_place *place,
                       const struct evidence *evidence, uint64_t least_time)
{
    if (place->detail == KP_WAIT_PREEMPTED || evidence->path.hands_over)
        return false;
    if (reason_of(place)->others_part)
        return reason_of(place)->is_lock && evidence->unlinked >= least_time;
    if (polls_controller(place, evidence))
        return false;
    if (holds_up_suspect(evidence, least_time))
        return true;
    if (evidence->path.topic)
        return evidence->path.topic->is_suspect;
    if (place->detail == KP_WAIT_SLEEP)
        return evidence->waits_for_work || main_effect(evidence, least_time) ||
               !(kp_roles_at(symbolizer, evidence->path.caller) & KP_ROLE_KTHREAD);
    if (reason_of(place)->is_lock)
        return place->amount.weight - place->runnable >= least_time;
    return timed_out(place, evidence, least_time) ||
           (is_for_device(place) && place->longest >= STUCK);
}

static void put_verb(struct kp_buf *text, struct kp_symbolizer *symbolizer,
                     const struct kp_place *place, const struct kp_call_path *path)
{
    if (path->topic && place->detail != KP_WAIT_PREEMPTED) {
        KP_AUTO_FREE char *name = kp_topic_name(symbolizer, path);

        kp_buf_printf(text, "It waited in %s", name);
        return;
    }
    kp_buf_printf(text, "It %s", kp_wait_verb(place->detail));
    if (path->callee == KP_NONE || place->detail == KP_WAIT_PREEMPTED ||
        (kp_roles_at(symbolizer, path->callee) & KP_ROLE_PLUMBING))
        return;
    uint32_t callee = kp_symbolizer_function(symbolizer, path->callee);

    kp_buf_printf(text, " in %s", symbolizer->functions.at[callee].label);
}

static void put_waker(struct kp_buf *text, const struct kp_symbolizer *symbolizer,
                      const struct kp_place *place)
{
    if (!place->wakers.count || place->detail == KP_WAIT_SLEEP)
        return;
    KP_AUTO_FREE char *name = kp_site_text(symbolizer, place->wakers.at->site);

    kp_buf_printf(text, "; %s %s%s",
                  reason_of(place)->is_lock ? "the holder was" : "it was woken by",
                  place->wakers.count > 1 ? "mostly " : "", name);
}

/* Without BPF the waker is only the worker. */
static void put_work_item(struct kp_buf *text, const struct kp_symbolizer *symbolizer,
                          const struct kp_place *place)
{
    if (!place->wakers.count || kp_function_roles(symbolizer, place->wakers.at->site.function))
        return;
    kp_buf_printf(text, "; the %swork item was %s%s",
                  place->detail == KP_WAIT_FLUSH_QUEUE ? "last " : "",
                  place->wakers.count > 1 ? "mostly " : "",
                  symbolizer->functions.at[place->wakers.at->site.function].label);
}

static void put_others(struct kp_buf *text, const struct kp_symbolizer *symbolizer,
                       const struct kp_place *place, const struct kp_chain_step *waiter)
{
    kp_buf_printf(text, "%s: %s %s",
                  reason_of(place)->is_lock ? "It held a lock that others needed"
                                            : "It ended the waits of others",
                  symbolizer->functions.at[waiter->site.function].label,
                  kp_wait_verb(waiter->reason));
}

static char *describe(struct kp_symbolizer *symbolizer, const struct kp_place *place,
                      const struct evidence *evidence)
{
    struct kp_short_text total = kp_duration_text((double)place->amount.weight);
    struct kp_buf text = {0};

    if (reason_of(place)->others_part)
        put_others(&text, symbolizer, place, &evidence->waiter);
    else
        put_verb(&text, symbolizer, place, &evidence->path);
    if (place->amount.count > 1)
        kp_buf_printf(&text, " %ju times, for %s in all and %s at most",
                      (uintmax_t)place->amount.count, total.text,
                      kp_duration_text((double)place->longest).text);
    else
        kp_buf_printf(&text, " for %s", total.text);
    if (timed_out(place, evidence, 1))
        kp_buf_printf(&text, "; it timed out %ju time%s", (uintmax_t)evidence->timeouts,
                      kp_plural(evidence->timeouts));
    else if (is_flush(place->detail))
        put_work_item(&text, symbolizer, place);
    else if (!evidence->path.topic && !reason_of(place)->others_part)
        put_waker(&text, symbolizer, place);
    kp_buf_puts(&text, ".");
    return kp_buf_text(&text);
}

/* A link takes its time. If a fault has led to the reset, its late or failed requests tell that. */
static void excuse_reset(struct kp_finding *finding)
{
    finding->suspect = false;
    finding->remark = "That was in the SCSI error handler, which resets a link after an error and "
                      "when its driver loads.";
}

void kp_find_wait(struct kp_findings *findings, struct kp_symbolizer *symbolizer,
                  const struct kp_place *place)
{
    uint64_t least = findings->least_time;

    if (place->detail == KP_WAIT_PREEMPTED)
        least *= PREEMPTION_FACTOR;
    if (reason_of(place)->is_idle || place->amount.weight < least)
        return;
    KP_CLEANUP(evidence_release) struct evidence evidence = gather(symbolizer, place);

    if (is_told_elsewhere(symbolizer, place, &evidence, least))
        return;
    struct kp_finding *finding = kp_findings_add_place(findings, "wait", symbolizer, place);

    finding->time = place->amount.weight;
    finding->is_set_up = evidence.in_set_up > finding->time / 2;
    /* A bus scan waits seconds for targets that are not there. */
    finding->suspect = is_suspect(symbolizer, place, &evidence, least) &&
                       !(finding->is_set_up && place->detail == KP_WAIT_IO) &&
                       !kp_findings_excuse_set_up(findings, finding->time, evidence.in_set_up);
    if (evidence.in_resets && evidence.in_resets + evidence.in_set_up + least > finding->time)
        excuse_reset(finding);
    finding->is_effect = !finding->suspect || reason_of(place)->is_lock;
    finding->is_of_others = reason_of(place)->others_part && !finding->suspect;
    finding->grows_with_work = !finding->is_set_up && !evidence.in_resets;
    if (evidence.path.topic && finding->suspect && !reason_of(place)->others_part)
        finding->remark = evidence.path.topic->remark;
    finding->text = describe(symbolizer, place, &evidence);
    KP_EACH(chain, &evidence.effects)
        if (chain->steps[0].reason == KP_WAIT_IO || chain->steps[0].reason == KP_WAIT_TAG)
            finding->held_io += chain->time;
    finding->effect = kp_wait_chain_text(symbolizer, main_effect(&evidence, least));
    kp_finding_weigh_losses(finding, place->amount.count,
                            kp_profile_counter(symbolizer->profile, KP_LOST_WAITS), "wait");
}
