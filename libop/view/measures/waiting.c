#include "view/measures/waiting.h"

#include "view/figures.h"
#include "view/findings/call_path.h"

#define STUCK KP_SECOND

enum {
    /* Being preempted now and then is the machine's doing, so it takes this many times more. */
    PREEMPTION_FACTOR = 10,
    /* A timer's function lies this near the top of the stack of a wake-up. */
    WAKING_FRAMES = 8
};

/* What the stacks of one place say. */
struct evidence {
    struct kp_call_path path; /* of the heaviest */
    uint64_t heaviest, in_set_up;
    uint64_t timeouts;
    bool waits_for_work; /* elsewhere in the same function */
};

static const struct kp_detail *reason_of(const struct kp_place *place)
{
    return kp_detail_of(KP_STACK_WAITS, place->detail);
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
                     const struct kp_cell *cell, const struct kp_call_path *path)
{
    if (cell->amount.weight >= evidence->heaviest) {
        evidence->heaviest = cell->amount.weight;
        evidence->path = *path;
    }
    if (path->outer & KP_ROLE_SET_UP)
        evidence->in_set_up += cell->amount.weight;
    if (cell->waker == KP_NONE)
        return;
    if (is_timer(symbolizer, cell->waker))
        evidence->timeouts += KP_MAX(cell->amount.count, 1U);
}

static struct evidence gather(struct kp_symbolizer *symbolizer, const struct kp_place *place)
{
    struct evidence evidence = {.path = {.callee = KP_NONE, .caller = KP_NONE}};
    struct kp_call_path path;

    KP_EACH(cell, &symbolizer->profile->cells) {
        bool is_idle = kp_cell_detail(cell)->is_idle;

        if (cell->kind != place->kind || (cell->detail != place->detail && !is_idle) ||
            !kp_call_path_of(symbolizer, cell, &path) ||
            kp_symbolizer_function(symbolizer, path.place) != place->site.function)
            continue;
        if (is_idle)
            evidence.waits_for_work = true;
        else if (is_at_line(symbolizer, path.place, place->site))
            add_cell(&evidence, symbolizer, cell, &path);
    }
    return evidence;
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

static bool is_suspect(struct kp_symbolizer *symbolizer, const struct kp_place *place,
                       const struct evidence *evidence, uint64_t least_time)
{
    if (place->detail == KP_WAIT_PREEMPTED || evidence->path.hands_over)
        return false;
    if (evidence->path.topic)
        return evidence->path.topic->is_suspect;
    if (place->detail == KP_WAIT_SLEEP)
        return evidence->waits_for_work ||
               !(kp_roles_at(symbolizer, evidence->path.caller) & KP_ROLE_KTHREAD);
    if (reason_of(place)->is_lock)
        return place->amount.weight - place->runnable >= least_time;
    return timed_out(place, evidence, least_time) ||
           (is_for_device(place) && place->longest >= STUCK);
}

static void put_verb(struct kp_buf *text, struct kp_symbolizer *symbolizer,
                     const struct kp_place *place, const struct kp_call_path *path)
{
    static const char *const verbs[KP_WAIT_REASONS] = {
        [KP_WAIT_OTHER] = "was off the CPU",
        [KP_WAIT_MUTEX] = "waited for a mutex",
        [KP_WAIT_RWSEM] = "waited for an rwsem",
        [KP_WAIT_COMPLETION] = "waited for a completion",
        [KP_WAIT_QUEUE] = "waited on a wait queue",
        [KP_WAIT_SLEEP] = "slept",
        [KP_WAIT_IO] = "waited for I/O",
        [KP_WAIT_PREEMPTED] = "was preempted",
    };

    if (path->topic && place->detail != KP_WAIT_PREEMPTED) {
        KP_AUTO_FREE char *name = kp_topic_name(symbolizer, path);

        kp_buf_printf(text, "It waited in %s", name);
        return;
    }
    kp_buf_printf(text, "It %s", verbs[place->detail] ? verbs[place->detail] : verbs[0]);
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

static char *describe(struct kp_symbolizer *symbolizer, const struct kp_place *place,
                      const struct evidence *evidence)
{
    struct kp_short_text total = kp_duration_text((double)place->amount.weight);
    struct kp_buf text = {0};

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
    else if (!evidence->path.topic)
        put_waker(&text, symbolizer, place);
    kp_buf_puts(&text, ".");
    return kp_buf_text(&text);
}

void kp_find_wait(struct kp_findings *findings, struct kp_symbolizer *symbolizer,
                  const struct kp_place *place)
{
    uint64_t least = findings->least_time;

    if (place->detail == KP_WAIT_PREEMPTED)
        least *= PREEMPTION_FACTOR;
    if (reason_of(place)->is_idle || place->amount.weight < least)
        return;
    struct evidence evidence = gather(symbolizer, place);
    struct kp_finding *finding = kp_findings_add_place(findings, "wait", symbolizer, place);

    finding->time = place->amount.weight;
    finding->suspect = is_suspect(symbolizer, place, &evidence, least) &&
                       !kp_findings_excuse_set_up(findings, finding->time, evidence.in_set_up);
    finding->is_effect = !finding->suspect || reason_of(place)->is_lock;
    finding->is_set_up = evidence.in_set_up > finding->time / 2;
    finding->grows_with_work = !finding->is_set_up;
    if (evidence.path.topic && finding->suspect)
        finding->remark = evidence.path.topic->remark;
    finding->text = describe(symbolizer, place, &evidence);
    kp_finding_weigh_losses(finding, place->amount.count,
                            kp_profile_counter(symbolizer->profile, KP_LOST_WAITS), "wait");
}
