#include "view/findings/running_cost.h"

#include "symbols/sources.h"

enum {
    /* Fewer samples could be chance, and say little of where the time went. */
    FEWEST_SAMPLES = 10,
    /* Any lock that two CPUs take is sometimes contended, so it takes this many times more. */
    SPIN_FACTOR = 5,
    /* One loop of a driver that only moves descriptors is not this part of all that CPUs do. */
    HOT_LOOP_PART = 4
};

/* Each cause's name, and its view by what is known of the code. */
static const struct {
    const char *kind;
    enum kp_measure measure;
    enum kp_finding_view with_lines, with_code, with_neither;
} causes[KP_CAUSES] = {
    [KP_CAUSE_OWN] = {.kind = "own",
                      .with_lines = KP_SHOW_SOURCE,
                      .with_code = KP_SHOW_ASSEMBLY,
                      .with_neither = KP_SHOW_ADDRESSES},
    [KP_CAUSE_CALLEE] = {.kind = "callee",
                         .with_lines = KP_SHOW_TREE,
                         .with_code = KP_SHOW_TREE,
                         .with_neither = KP_SHOW_TREE},
    [KP_CAUSE_SPIN] = {.kind = "spin",
                       .with_lines = KP_SHOW_SOURCE_WITH_CALLEES,
                       .with_code = KP_SHOW_ASSEMBLY_WITH_CALLEES,
                       .with_neither = KP_SHOW_TREE},
    [KP_CAUSE_DELAY] = {.kind = "delay",
                        .with_lines = KP_SHOW_SOURCE_WITH_CALLEES,
                        .with_code = KP_SHOW_ASSEMBLY_WITH_CALLEES,
                        .with_neither = KP_SHOW_TREE},
    [KP_CAUSE_MMIO] = {.kind = "mmio",
                       .with_lines = KP_SHOW_SOURCE_AND_ASSEMBLY,
                       .with_code = KP_SHOW_ASSEMBLY,
                       .with_neither = KP_SHOW_TREE},
    [KP_CAUSE_IRQS_OFF] = {.kind = "irqs-off",
                           .measure = KP_MEASURE_IRQS_OFF,
                           .with_lines = KP_SHOW_PLACES,
                           .with_code = KP_SHOW_PLACES,
                           .with_neither = KP_SHOW_PLACES},
};

static struct kp_cost_part heaviest_part(const struct kp_running_cost *cost)
{
    struct kp_cost_part heaviest = {.key = KP_NONE};

    KP_EACH(part, &cost->parts)
        if (part->time > heaviest.time)
            heaviest = *part;
    return heaviest;
}

static bool is_most(uint64_t part, const struct kp_running_cost *cost)
{
    return part > cost->amount.weight / 2;
}

static struct kp_short_text time_text(uint64_t time)
{
    return kp_duration_text((double)time);
}

static const char *label_at(struct kp_symbolizer *symbolizer, uint32_t location)
{
    uint32_t function = kp_symbolizer_function(symbolizer, location);

    return symbolizer->functions.at[function].label;
}

/* Whether the driver's line takes the lock, delays or turns interrupts on by itself. */
static bool is_direct(const struct kp_running_cost *cost, struct kp_symbolizer *symbolizer)
{
    return cost->path.callee == KP_NONE ||
           (kp_roles_at(symbolizer, cost->path.callee) & (KP_ROLES_LOCK | KP_ROLE_DELAY));
}

static void put_callee_if_any(struct kp_buf *text, const struct kp_running_cost *cost,
                              struct kp_symbolizer *symbolizer)
{
    if (!is_direct(cost, symbolizer))
        kp_buf_printf(text, ", within %s", label_at(symbolizer, cost->path.callee));
}

static void describe_own(struct kp_buf *text, const struct kp_running_cost *cost, bool has_line)
{
    kp_buf_printf(text, "Its own code ran for %s", time_text(cost->amount.weight).text);
    if (is_most(cost->in_short_windows, cost))
        kp_buf_printf(text, ", mostly in short stretches with interrupts off%s",
                      has_line ? " that end at this line" : "");
    else if (is_most(cost->polling, cost))
        kp_buf_puts(text, ", mostly in a loop that waits with cpu_relax()");
    else if (is_most(cost->looping, cost))
        kp_buf_printf(text, ", mostly in a tight loop%s", has_line ? " around this line" : "");
    else if (has_line)
        kp_buf_puts(text, ", and this line most");
}

static void describe_callee(struct kp_buf *text, const struct kp_running_cost *cost,
                            struct kp_symbolizer *symbolizer)
{
    struct kp_cost_part leaf = heaviest_part(cost);

    kp_buf_printf(text, "It spent %s in %s, which it calls", time_text(cost->amount.weight).text,
                  symbolizer->functions.at[cost->callee].label);
    if (is_most(cost->polling, cost))
        kp_buf_puts(text, " in a loop that waits for the time to pass");
    else if (is_most(cost->handed_over, cost))
        kp_buf_puts(text, " to hand work on to the rest of the kernel");
    else if (leaf.key != cost->callee && is_most(leaf.time, cost))
        kp_buf_printf(text, ", and most of that in %s", symbolizer->functions.at[leaf.key].label);
    if (cost->called_back)
        kp_buf_printf(text, ", not counting %s where that calls back into the driver",
                      time_text(cost->called_back).text);
}

static void describe_topic(struct kp_buf *text, const struct kp_running_cost *cost,
                           struct kp_symbolizer *symbolizer)
{
    KP_AUTO_FREE char *name = kp_topic_name(symbolizer, &cost->path);
    const char *callee = label_at(symbolizer, cost->path.callee);

    kp_buf_printf(text, "It spent %s in %s", time_text(cost->amount.weight).text, name);
    if (!strstr(callee, name))
        kp_buf_printf(text, ", through %s", callee);
}

/* The line that takes a lock is what names it. */
static void describe_spin(struct kp_buf *text, const struct kp_running_cost *cost,
                          struct kp_symbolizer *symbolizer)
{
    KP_CLEANUP(kp_sources_release) struct kp_sources sources = {.finder = &symbolizer->finder};
    const struct kp_image *image =
        &symbolizer->profile->images.at[symbolizer->functions.at[cost->site.function].image]->image;
    const char *line = NULL;

    kp_buf_printf(text, "It spun for %s ", time_text(cost->amount.weight).text);
    if (*cost->position.file && is_direct(cost, symbolizer))
        line = kp_source_line(kp_sources_get(&sources, image, cost->position.file),
                              cost->position.line);
    if (line) {
        line += strspn(line, " ");
        kp_buf_printf(text, "at `%.*s`", (int)strcspn(line, ";"), line);
    } else {
        kp_buf_puts(text, "on a lock");
    }
    put_callee_if_any(text, cost, symbolizer);
}

static char *describe(const struct kp_running_cost *cost, struct kp_symbolizer *symbolizer,
                      bool has_line)
{
    struct kp_short_text time = time_text(cost->amount.weight);
    struct kp_buf text = {0};

    if (cost->topic) {
        describe_topic(&text, cost, symbolizer);
    } else if (cost->cause == KP_CAUSE_OWN) {
        describe_own(&text, cost, has_line);
    } else if (cost->cause == KP_CAUSE_CALLEE) {
        describe_callee(&text, cost, symbolizer);
    } else if (cost->cause == KP_CAUSE_SPIN) {
        describe_spin(&text, cost, symbolizer);
    } else if (cost->cause == KP_CAUSE_MMIO) {
        kp_buf_printf(&text, "It spent %s %s", time.text,
                      is_most(cost->polling, cost) ? "reading a device register in a loop"
                                                   : "reading or writing device registers");
    } else if (cost->cause == KP_CAUSE_DELAY) {
        kp_buf_printf(&text, "It kept a CPU busy for %s in udelay() or mdelay()", time.text);
        put_callee_if_any(&text, cost, symbolizer);
    } else {
        kp_buf_printf(&text, "It kept interrupts off for %s in long windows, up to %s at a time",
                      time.text, time_text(cost->windows.longest).text);
        put_callee_if_any(&text, cost, symbolizer);
    }
    kp_buf_puts(&text, ".");
    return kp_buf_text(&text);
}

static bool is_hot_loop(const struct kp_running_cost *cost, const struct kp_profile *profile)
{
    double looping =
        (double)cost->amount.count * (double)cost->looping / (double)cost->amount.weight;
    uint64_t busy = kp_profile_counter(profile, KP_BUSY_SAMPLES);
    /* The counter is of whole sessions, whatever time is selected. */
    double selected = (double)profile->journals.duration /
                      (double)KP_MAX(kp_profile_counter(profile, KP_SAMPLED_TIME), 1U);

    return busy && looping * HOT_LOOP_PART >= (double)busy * selected;
}

/* The part of the cost that a healthy driver does not have. */
static uint64_t suspect_time(const struct kp_running_cost *cost, struct kp_symbolizer *symbolizer)
{
    if (cost->topic)
        return cost->topic->is_suspect && !cost->topic->is_wait ? cost->amount.weight : 0;
    if (cost->cause == KP_CAUSE_DELAY)
        return cost->amount.weight;
    if (cost->cause == KP_CAUSE_SPIN)
        return is_direct(cost, symbolizer) ? cost->amount.weight / SPIN_FACTOR : 0;
    if (cost->looping && is_hot_loop(cost, symbolizer->profile))
        return cost->polling + cost->looping / SPIN_FACTOR;
    return cost->polling;
}

static bool is_suspect(const struct kp_running_cost *cost, const struct kp_findings *findings,
                       struct kp_symbolizer *symbolizer)
{
    /* A console has to poll with interrupts off. The fault is with whoever prints. */
    if (is_most(cost->as_console, cost) || is_most(cost->as_bus_clock, cost))
        return false;
    if (cost->cause == KP_CAUSE_IRQS_OFF)
        return !is_most(cost->handed_over, cost);
    return suspect_time(cost, symbolizer) >= findings->least_time &&
           !kp_findings_excuse_set_up(findings, cost->amount.weight, cost->in_set_up);
}

static bool is_notable(const struct kp_running_cost *cost, const struct kp_findings *findings)
{
    /* A window's length was measured, and one long one harms every other device on that CPU. */
    if (cost->cause == KP_CAUSE_IRQS_OFF)
        return cost->amount.count && (cost->amount.weight >= findings->least_time ||
                                      cost->windows.longest >= KP_LONG_STALL);
    return cost->amount.weight >= findings->least_time && cost->amount.count >= FEWEST_SAMPLES;
}

static enum kp_finding_view view_for(enum kp_cause cause, struct kp_symbolizer *symbolizer,
                                     struct kp_site site)
{
    if (*kp_site_position(symbolizer, site).file)
        return causes[cause].with_lines;
    uint32_t image = symbolizer->functions.at[site.function].image;

    if (kp_is_driver(symbolizer->profile->images.at[image]) &&
        kp_binary_file(kp_symbolizer_binary(symbolizer, image), KP_PART_CODE))
        return causes[cause].with_code;
    return causes[cause].with_neither;
}

static uint64_t samples_missing(const struct kp_profile *profile)
{
    return kp_profile_counter(profile, KP_LOST_SAMPLES) +
           kp_profile_counter(profile, KP_DROPPED_DISK) +
           kp_profile_counter(profile, KP_DROPPED_MALFORMED);
}

void kp_running_cost_tell(const struct kp_running_cost *cost, struct kp_findings *findings,
                          struct kp_symbolizer *symbolizer)
{
    struct kp_site site = cost->site;

    if (!is_notable(cost, findings))
        return;
    if (cost->cause == KP_CAUSE_OWN)
        site.line = heaviest_part(cost).key;
    struct kp_finding_lead lead = {.measure = causes[cost->cause].measure,
                                   .view = view_for(cost->cause, symbolizer, site)};
    struct kp_finding *finding =
        kp_findings_add_at(findings, causes[cost->cause].kind, symbolizer, site, lead);

    finding->time = cost->amount.weight;
    finding->suspect =
        kp_site_is_judged(symbolizer, site) && is_suspect(cost, findings, symbolizer);
    finding->is_effect = cost->cause == KP_CAUSE_SPIN || is_most(cost->handed_over, cost);
    finding->is_set_up = is_most(cost->in_set_up, cost);
    finding->grows_with_work = !finding->is_set_up;
    if (cost->topic && !cost->topic->is_wait)
        finding->remark = cost->topic->remark;
    if (is_most(cost->as_bus_clock, cost))
        finding->remark = "Those delays are the clock of a bus that is driven by software.";
    if (is_most(cost->as_console, cost))
        finding->remark =
            "That was for printk(), as its console: print less, or lower the console's "
            "level with dmesg -n.";
    finding->text = describe(cost, symbolizer, *finding->line);
    kp_finding_weigh_losses(finding, cost->amount.count, samples_missing(symbolizer->profile),
                            "sample");
}
