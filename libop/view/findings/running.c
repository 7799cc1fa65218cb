#include "view/findings/running.h"

#include <assert.h>

#include "profile/query/attribution.h"
#include "symbols/sources.h"

/* Fewer samples could be chance, and say little of where the time went. */
enum {
    FEWEST_SAMPLES = 10
};

enum cause {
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
    struct kp_site site; /* for a function's own code, the line is its hottest */
    uint32_t callee;     /* a function; only for CALLEE */
    struct kp_amount amount;
    uint64_t longest;
    uint64_t called_back; /* the time of the driver's own code within the callee, which is apart */
    const struct kp_cell *last_cell; /* so that a recursion counts once */
    KP_VEC(struct part) parts;
};

struct finder {
    struct kp_symbolizer *symbolizer;
    KP_VEC(struct cost) costs;
    struct kp_index index;
    uint8_t *own_causes; /* by location, plus one: the cause of a sample there */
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
    if (!finder->own_causes[location])
        finder->own_causes[location] =
            1 + (follows_accessor(finder->symbolizer, location) ? MMIO : OWN);
    return finder->own_causes[location] - 1U;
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
    struct kp_position position = kp_site_position(finder->symbolizer, site);
    uint64_t hash =
        kp_hash_mix(kp_hash_pair(site.function, cause), cause == OWN ? 0 : position.line);

    KP_INDEX_EACH(i, &finder->index, hash) {
        assert(finder->costs.at && i < finder->costs.count);
        struct cost *cost = &finder->costs.at[i];
        struct kp_position known = kp_site_position(finder->symbolizer, cost->site);

        if (cost->cause == cause && cost->callee == callee &&
            cost->site.function == site.function &&
            (cause == OWN || kp_position_compare(&known, &position) == 0))
            return cost;
    }
    kp_index_add(&finder->index, hash,
                 kp_vec_push(&finder->costs, (struct cost){cause, site, callee}));
    return kp_vec_last(&finder->costs);
}

static void add_part(struct cost *cost, uint32_t line, uint64_t time)
{
    KP_EACH(part, &cost->parts) {
        if (part->line == line) {
            part->time += time;
            return;
        }
    }
    kp_vec_push(&cost->parts, (struct part){line, time});
}

/* A register access is at the line of the instruction before the sample. */
static struct kp_site site_of(struct kp_symbolizer *symbolizer, uint32_t place, bool before)
{
    const struct kp_profile *profile = symbolizer->profile;
    bool with_line =
        profile->images.narrowed ||
        profile->images.at[kp_profile_image_of(profile, place)]->image.kind == KP_IMAGE_MODULE;

    return (struct kp_site){
        kp_symbolizer_function(symbolizer, place),
        !with_line ? KP_NONE
                   : (before ? kp_symbolizer_line_before : kp_symbolizer_line)(symbolizer, place)};
}

static bool is_driver(const struct kp_profile *profile, uint32_t location)
{
    const struct kp_profile_image *image =
        profile->images.at[kp_profile_image_of(profile, location)];

    return profile->images.narrowed ? image->selected : image->image.kind == KP_IMAGE_MODULE;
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

        cost->called_back += cost->last_cell == cell ? 0 : cell->amount.weight;
        cost->last_cell = cell;
    }
}

static void add_cell(struct finder *finder, const struct kp_cell *cell, uint32_t place)
{
    struct kp_symbolizer *symbolizer = finder->symbolizer;
    uint32_t callee =
        find_callee(symbolizer->profile, kp_cell_innermost(symbolizer->profile, cell), place);
    enum cause cause = kp_cell_is_irqs_off(cell) ? IRQS_OFF
                       : callee == KP_NONE       ? cause_of_own(finder, place)
                                                 : cause_of_call(symbolizer, callee);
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
    struct part heaviest = {KP_NONE, 0};

    KP_EACH(part, &cost->parts)
        heaviest = part->time > heaviest.time ? *part : heaviest;
    return heaviest.line;
}

/* The line that takes a lock is what names it. */
static char *describe_lock(struct kp_symbolizer *symbolizer, struct kp_site site)
{
    KP_CLEANUP(kp_sources_release) struct kp_sources sources = {.finder = &symbolizer->finder};
    struct kp_position position = kp_site_position(symbolizer, site);
    const struct kp_image *image =
        &symbolizer->profile->images.at[symbolizer->functions.at[site.function].image]->image;
    const char *line =
        *position.file
            ? kp_source_line(kp_sources_get(&sources, image, position.file), position.line)
            : NULL;

    return line ? kp_format("at `%.*s`", (int)strcspn(line + strspn(line, " "), ";"),
                            line + strspn(line, " "))
                : kp_strdup("on a lock");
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
        return kp_format("Its own code ran for %s%s.", time.text,
                         *kp_site_position(symbolizer, cost->site).file ? ", and this line most"
                                                                        : "");
    }
}

/* The most that can be shown: source lines, or else instructions, or else only addresses. */
static const char *command_for(struct kp_symbolizer *symbolizer, const struct cost *cost)
{
    static const char *const commands[CAUSES][3] = {
        [OWN] = {"kp_annotate -s", "kp_annotate -a", "kp_report -d"},
        [CALLEE] = {"kp_report --tree", "kp_report --tree", "kp_report --tree"},
        [SPIN] = {"kp_annotate -s --inclusive", "kp_annotate -a --inclusive", "kp_report --tree"},
        [DELAY] = {"kp_annotate -s --inclusive", "kp_annotate -a --inclusive", "kp_report --tree"},
        [MMIO] = {"kp_annotate -sa", "kp_annotate -a", "kp_report --tree"},
        [IRQS_OFF] = {"kp_report --irqs-off", "kp_report --irqs-off", "kp_report --irqs-off"}};

    if (*kp_site_position(symbolizer, cost->site).file)
        return commands[cost->cause][0];
    struct kp_binary *binary =
        kp_symbolizer_binary(symbolizer, symbolizer->functions.at[cost->site.function].image);
    bool has_code = binary->image->kind == KP_IMAGE_MODULE && kp_binary_file(binary, KP_PART_CODE);

    return commands[cost->cause][has_code ? 1 : 2];
}

static void add_finding(struct kp_findings *findings, struct kp_symbolizer *symbolizer,
                        struct cost *cost)
{
    static const char *const kinds[CAUSES] = {"own", "callee", "spin", "delay", "mmio", "irqs-off"};

    if (cost->cause == OWN)
        cost->site.line = hottest_line(cost);
    struct kp_finding *finding =
        kp_findings_add_at(findings, kinds[cost->cause], symbolizer, cost->site,
                           command_for(symbolizer, cost), cost->cause != IRQS_OFF);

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
    KP_AUTO_FREE uint8_t *causes = KP_NEW_ARRAY(uint8_t, symbolizer->profile->locations.count);
    struct finder finder = {symbolizer, .own_causes = causes};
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
    kp_vec_release(&finder.costs);
    kp_index_release(&finder.index);
    return total;
}
