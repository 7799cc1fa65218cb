#include "view/findings/running.h"

#include "base/map.h"
#include "profile/query/attribution.h"
#include "symbols/sources.h"

/* Fewer samples could be chance, and say little of where the time went. */
enum {
    FEWEST_SAMPLES = 10
};

enum cause {
    UNKNOWN,
    OWN,
    CALLEE,
    SPIN,
    DELAY,
    MMIO,
    IRQS_OFF,
    CAUSES
};

/* A line's part of a function's own time. */
struct part {
    uint32_t line;
    uint64_t time;
};

struct cost {
    enum cause cause;
    struct kp_site site;         /* for a function's own code, the line is its hottest */
    uint32_t callee;             /* a function; only for CALLEE */
    struct kp_position position; /* the site's; empty for OWN, which is one cost for all lines */
    struct kp_amount amount;
    uint64_t longest;
    uint64_t called_back; /* the time of the driver's own code within the callee, which is apart */
    const struct kp_cell *last_cell; /* so that a recursion counts once */
    KP_VEC(struct part) parts;
};

static uint64_t cost_hash(const struct cost *cost)
{
    return kp_hash_mix(kp_hash_pair(cost->site.function, cost->cause), cost->position.line);
}

static bool cost_same(const struct cost *a, const struct cost *b)
{
    return a->cause == b->cause && a->callee == b->callee && a->site.function == b->site.function &&
           kp_position_compare(&a->position, &b->position) == 0;
}

KP_DEFINE_MAP(cost_map, struct cost, cost_hash, cost_same)

struct finder {
    struct kp_symbolizer *symbolizer;
    struct cost_map costs;
    enum cause *own_causes; /* by location: the cause of a sample there, once it was asked for */
};

static bool follows_accessor(struct kp_symbolizer *symbolizer, uint32_t location)
{
    const struct kp_profile *profile = symbolizer->profile;
    struct kp_location at = profile->locations.at[location];
    struct kp_image_section section = profile->sections.at[at.section];
    KP_AUTO_VEC kp_positions positions = {0};

    if (profile->images.at[section.image]->image.kind != KP_IMAGE_MODULE || !at.offset)
        return false;
    kp_binary_positions(kp_symbolizer_binary(symbolizer, section.image), section.name,
                        at.offset - 1, &positions);
    KP_EACH(position, &positions)
        if (kp_roles_of(position->function) & KP_ROLE_MMIO)
            return true;
    return false;
}

/* An interrupt waits for the access to end, so its sample stands at the next instruction. */
static enum cause cause_of_own(struct finder *finder, uint32_t location)
{
    if (finder->own_causes[location] == UNKNOWN)
        finder->own_causes[location] = follows_accessor(finder->symbolizer, location) ? MMIO : OWN;
    return finder->own_causes[location];
}

/* `callee` is the frame that the driver called. It may be the driver's own copy of readl(). */
static enum cause cause_of_call(struct kp_symbolizer *symbolizer, uint32_t callee)
{
    uint32_t function = kp_symbolizer_function(symbolizer, callee);
    kp_roles roles = kp_roles_of(symbolizer->functions.at[function].name);

    if (roles & KP_ROLE_DELAY)
        return DELAY;
    /* A mutex and an rwsem spin too, while their holder runs. */
    if (roles & (KP_ROLE_SPIN_LOCK | KP_ROLE_LOCK_SLOW_PATH | KP_ROLE_MUTEX | KP_ROLE_RWSEM))
        return SPIN;
    if (roles & KP_ROLE_MMIO)
        return MMIO;
    return CALLEE;
}

/* The frame that `place` called on the way to `node`, or KP_NONE if it is the innermost. */
static uint32_t find_callee(const struct kp_profile *profile, uint32_t node, uint32_t place)
{
    uint32_t callee = KP_NONE;

    for (; profile->nodes.at[node].location != place; node = profile->nodes.at[node].parent)
        callee = profile->nodes.at[node].location;
    return callee;
}

static struct cost *find_cost(struct finder *finder, enum cause cause, struct kp_site site,
                              uint32_t callee)
{
    struct cost key = {.cause = cause, .site = site, .callee = callee};

    if (cause == OWN)
        site.line = KP_NONE;
    key.position = kp_site_position(finder->symbolizer, site);
    return cost_map_get(&finder->costs, &key);
}

static void add_part(struct cost *cost, uint32_t line, uint64_t time)
{
    KP_EACH(part, &cost->parts) {
        if (part->line == line) {
            part->time += time;
            return;
        }
    }
    kp_vec_push(&cost->parts, (struct part){.line = line, .time = time});
}

/* A register access is at the line of the instruction before the sample. */
static struct kp_site site_of(struct kp_symbolizer *symbolizer, uint32_t place, bool before)
{
    const struct kp_profile *profile = symbolizer->profile;
    bool with_line =
        profile->images.narrowed ||
        profile->images.at[kp_profile_image_of(profile, place)]->image.kind == KP_IMAGE_MODULE;

    struct kp_site site = {.function = kp_symbolizer_function(symbolizer, place), .line = KP_NONE};

    if (with_line && before)
        site.line = kp_symbolizer_line_before(symbolizer, place);
    else if (with_line)
        site.line = kp_symbolizer_line(symbolizer, place);
    return site;
}

static bool is_driver(const struct kp_profile *profile, uint32_t location)
{
    const struct kp_profile_image *image =
        profile->images.at[kp_profile_image_of(profile, location)];

    if (profile->images.narrowed)
        return image->selected;
    return image->image.kind == KP_IMAGE_MODULE;
}

/* Tells each call out of the driver, further out in this stack, that the time fell within it. */
static void add_called_back(struct finder *finder, const struct kp_cell *cell, uint32_t place)
{
    struct kp_symbolizer *symbolizer = finder->symbolizer;
    const struct kp_profile *profile = symbolizer->profile;
    const struct kp_stack_node *nodes = profile->nodes.at, *inner = &nodes[cell->node];

    while (inner->location != place)
        inner = &nodes[inner->parent];
    for (; inner->parent != KP_NONE; inner = &nodes[inner->parent]) {
        uint32_t callee = kp_symbolizer_function(symbolizer, inner->location),
                 caller = nodes[inner->parent].location;

        if (kp_is_interrupt_entry(symbolizer, callee))
            return;
        if (is_driver(profile, inner->location) || !is_driver(profile, caller))
            continue;
        struct cost *cost = find_cost(finder, CALLEE, site_of(symbolizer, caller, false), callee);

        if (cost->last_cell != cell)
            cost->called_back += cell->amount.weight;
        cost->last_cell = cell;
    }
}

static enum cause cause_of(struct finder *finder, const struct kp_cell *cell, uint32_t place,
                           uint32_t callee)
{
    if (kp_cell_is_irqs_off(cell))
        return IRQS_OFF;
    if (callee == KP_NONE)
        return cause_of_own(finder, place);
    return cause_of_call(finder->symbolizer, callee);
}

static void add_cell(struct finder *finder, const struct kp_cell *cell, uint32_t place)
{
    struct kp_symbolizer *symbolizer = finder->symbolizer;
    uint32_t callee =
        find_callee(symbolizer->profile, kp_cell_innermost(symbolizer->profile, cell), place);
    enum cause cause = cause_of(finder, cell, place, callee);
    struct kp_site site = site_of(symbolizer, place, cause == MMIO && callee == KP_NONE);
    struct cost *cost =
        find_cost(finder, cause, site,
                  cause == CALLEE ? kp_symbolizer_function(symbolizer, callee) : KP_NONE);

    kp_amount_add(&cost->amount, cell->amount);
    cost->longest = KP_MAX(cost->longest, cell->longest);
    if (cause == OWN)
        add_part(cost, site.line, cell->amount.weight);
    cost->last_cell = cell;
    if (is_driver(symbolizer->profile, place))
        add_called_back(finder, cell, place);
}

static uint32_t hottest_line(const struct cost *cost)
{
    struct part heaviest = {.line = KP_NONE};

    KP_EACH(part, &cost->parts)
        if (part->time > heaviest.time)
            heaviest = *part;
    return heaviest.line;
}

/* The line that takes a lock is what names it. */
static char *describe_lock(struct kp_symbolizer *symbolizer, struct kp_site site)
{
    KP_CLEANUP(kp_sources_release) struct kp_sources sources = {.finder = &symbolizer->finder};
    struct kp_position position = kp_site_position(symbolizer, site);
    const struct kp_image *image =
        &symbolizer->profile->images.at[symbolizer->functions.at[site.function].image]->image;
    const char *line = NULL;

    if (*position.file)
        line = kp_source_line(kp_sources_get(&sources, image, position.file), position.line);
    if (!line)
        return kp_strdup("on a lock");
    line += strspn(line, " ");
    return kp_format("at `%.*s`", (int)strcspn(line, ";"), line);
}

static char *describe_callee(const struct kp_symbolizer *symbolizer, const struct cost *cost)
{
    struct kp_short_text time = kp_duration_text((double)cost->amount.weight);
    const char *callee = symbolizer->functions.at[cost->callee].label;

    if (!cost->called_back)
        return kp_format("It spent %s in %s, which it calls.", time.text, callee);
    return kp_format(
        "It spent %s in %s, which it calls, not counting %s where that calls back into "
        "the driver.",
        time.text, callee, kp_duration_text((double)cost->called_back).text);
}

static char *describe(struct kp_symbolizer *symbolizer, const struct cost *cost)
{
    struct kp_short_text time = kp_duration_text((double)cost->amount.weight);
    KP_AUTO_FREE char *lock = cost->cause == SPIN ? describe_lock(symbolizer, cost->site) : NULL;

    switch (cost->cause) {
    case CALLEE:
        return describe_callee(symbolizer, cost);
    case SPIN:
        return kp_format("It spun for %s %s.", time.text, lock);
    case DELAY:
        return kp_format("It kept a CPU busy for %s in udelay() or mdelay().", time.text);
    case MMIO:
        return kp_format("It spent %s reading or writing device registers.", time.text);
    case IRQS_OFF:
        return kp_format("It kept interrupts off for %s, up to %s at a time.", time.text,
                         kp_duration_text((double)cost->longest).text);
    default:
        if (*kp_site_position(symbolizer, cost->site).file)
            return kp_format("Its own code ran for %s, and this line most.", time.text);
        return kp_format("Its own code ran for %s.", time.text);
    }
}

/* Each cause's name, and its view by what is known of the code. */
static const struct {
    const char *kind;
    enum kp_measure measure;
    enum kp_finding_view with_lines, with_code, with_neither;
} causes[CAUSES] = {
    [OWN] = {.kind = "own",
             .with_lines = KP_SHOW_SOURCE,
             .with_code = KP_SHOW_ASSEMBLY,
             .with_neither = KP_SHOW_ADDRESSES},
    [CALLEE] = {.kind = "callee",
                .with_lines = KP_SHOW_TREE,
                .with_code = KP_SHOW_TREE,
                .with_neither = KP_SHOW_TREE},
    [SPIN] = {.kind = "spin",
              .with_lines = KP_SHOW_SOURCE_WITH_CALLEES,
              .with_code = KP_SHOW_ASSEMBLY_WITH_CALLEES,
              .with_neither = KP_SHOW_TREE},
    [DELAY] = {.kind = "delay",
               .with_lines = KP_SHOW_SOURCE_WITH_CALLEES,
               .with_code = KP_SHOW_ASSEMBLY_WITH_CALLEES,
               .with_neither = KP_SHOW_TREE},
    [MMIO] = {.kind = "mmio",
              .with_lines = KP_SHOW_SOURCE_AND_ASSEMBLY,
              .with_code = KP_SHOW_ASSEMBLY,
              .with_neither = KP_SHOW_TREE},
    [IRQS_OFF] = {.kind = "irqs-off",
                  .measure = KP_MEASURE_IRQS_OFF,
                  .with_lines = KP_SHOW_PLACES,
                  .with_code = KP_SHOW_PLACES,
                  .with_neither = KP_SHOW_PLACES},
};

static enum kp_finding_view view_for(struct kp_symbolizer *symbolizer, const struct cost *cost)
{
    if (*kp_site_position(symbolizer, cost->site).file)
        return causes[cost->cause].with_lines;
    struct kp_binary *binary =
        kp_symbolizer_binary(symbolizer, symbolizer->functions.at[cost->site.function].image);

    if (binary->image->kind == KP_IMAGE_MODULE && kp_binary_file(binary, KP_PART_CODE))
        return causes[cost->cause].with_code;
    return causes[cost->cause].with_neither;
}

static void add_finding(struct kp_findings *findings, struct kp_symbolizer *symbolizer,
                        struct cost *cost)
{
    if (cost->cause == OWN)
        cost->site.line = hottest_line(cost);
    struct kp_finding_lead lead = {.measure = causes[cost->cause].measure,
                                   .view = view_for(symbolizer, cost)};
    struct kp_finding *finding =
        kp_findings_add_at(findings, causes[cost->cause].kind, symbolizer, cost->site, lead);

    finding->time = cost->amount.weight;
    finding->text = describe(symbolizer, cost);
}

static bool is_notable(const struct kp_findings *findings, const struct cost *cost)
{
    /* One long window is certain, and harms every other device on that CPU. */
    if (cost->cause == IRQS_OFF && cost->longest >= KP_LONG_STALL)
        return true;
    return cost->amount.weight >= findings->least_time && cost->amount.count >= FEWEST_SAMPLES;
}

uint64_t kp_find_running_costs(struct kp_findings *findings, struct kp_symbolizer *symbolizer)
{
    KP_AUTO_FREE enum cause *own_causes =
        KP_NEW_ARRAY(enum cause, symbolizer->profile->locations.count);
    struct finder finder = {.symbolizer = symbolizer, .own_causes = own_causes};
    uint32_t frames[KP_DEEPEST_STACK];
    uint64_t total = 0;

    KP_EACH(cell, &symbolizer->profile->cells)
        if (kp_credited_frames(symbolizer, cell, KP_CREDIT_PLACE, frames))
            add_cell(&finder, cell, frames[0]);
    KP_EACH(cost, &finder.costs) {
        total += cost->amount.weight;
        if (is_notable(findings, cost))
            add_finding(findings, symbolizer, cost);
        kp_vec_release(&cost->parts);
    }
    cost_map_release(&finder.costs);
    return total;
}
