#include "view/findings/running.h"

#include "base/map.h"
#include "profile/query/attribution.h"
#include "view/findings/code_flow.h"
#include "view/findings/running_cost.h"

/* A sample this near a function's start came before the function had done anything. */
enum {
    ENTRY_BYTES = 10
};

static uint64_t cost_hash(const struct kp_running_cost *cost)
{
    return kp_hash_mix(kp_hash_pair(cost->site.function, cost->cause), cost->position.line);
}

static bool cost_same(const struct kp_running_cost *a, const struct kp_running_cost *b)
{
    return a->cause == b->cause && a->callee == b->callee && a->topic == b->topic &&
           a->site.function == b->site.function &&
           kp_position_compare(&a->position, &b->position) == 0;
}

KP_DEFINE_MAP(cost_map, struct kp_running_cost, cost_hash, cost_same)

struct finder {
    struct kp_symbolizer *symbolizer;
    struct kp_code_flow *flow;
    struct cost_map costs;
    KP_VEC(uint64_t) times; /* by function: that of the stacks whose place is in it */
    uint64_t least_time;
};

/* What one stack's time is put down to. */
struct charge {
    enum kp_cause cause;
    struct kp_site site;
    bool polls, loops;
};

static struct kp_site site_of(struct kp_symbolizer *symbolizer, uint32_t place)
{
    const struct kp_profile *profile = symbolizer->profile;
    struct kp_site site = {.function = kp_symbolizer_function(symbolizer, place), .line = KP_NONE};

    if (profile->images.narrowed || kp_location_is_drivers(profile, place))
        site.line = kp_symbolizer_line(symbolizer, place);
    return site;
}

static struct kp_running_cost *find_cost(struct finder *finder, struct kp_running_cost key)
{
    struct kp_site site = key.site;

    if (key.cause == KP_CAUSE_OWN)
        site.line = KP_NONE;
    key.position = kp_site_position(finder->symbolizer, site);
    return cost_map_get(&finder->costs, &key);
}

static uint64_t *time_in(struct finder *finder, uint32_t function)
{
    while (finder->times.count <= function)
        kp_vec_push(&finder->times, 0);
    return &finder->times.at[function];
}

static struct kp_windows *windows_at(struct finder *finder, uint32_t place)
{
    return &find_cost(finder, (struct kp_running_cost){.cause = KP_CAUSE_IRQS_OFF,
                                                       .site = site_of(finder->symbolizer, place),
                                                       .callee = KP_NONE})
                ->windows;
}

static bool is_at_entry(struct kp_symbolizer *symbolizer, uint32_t location)
{
    uint32_t function = kp_symbolizer_function(symbolizer, location);

    return symbolizer->functions.at[function].size &&
           symbolizer->profile->locations.at[location].offset -
                   symbolizer->functions.at[function].offset <
               ENTRY_BYTES;
}

/* The access is in the function of `location`. */
static struct charge charge_access(struct finder *finder, uint32_t location,
                                   struct kp_code_facts facts)
{
    struct kp_symbolizer *symbolizer = finder->symbolizer;

    return (struct charge){
        .cause = KP_CAUSE_MMIO,
        .site = {.function = kp_symbolizer_function(symbolizer, location),
                 .line = kp_symbolizer_line_near(symbolizer, location, facts.access)},
        .polls = facts.polls};
}

static struct charge charge_own_code(struct finder *finder, const struct kp_call_path *path)
{
    struct kp_symbolizer *symbolizer = finder->symbolizer;
    struct kp_code_facts facts = kp_code_flow_at(finder->flow, path->place);

    if (!facts.polls && path->caller != KP_NONE &&
        kp_location_is_drivers(symbolizer->profile, path->caller)) {
        struct kp_code_facts call = kp_code_flow_at(finder->flow, path->caller);

        if (facts.is_reader ? call.polls
                            : call.behind_access && is_at_entry(symbolizer, path->place))
            return charge_access(finder, path->caller, call);
    }
    if (facts.polls || facts.behind_access)
        return charge_access(finder, path->place, facts);
    return (struct charge){.cause = KP_CAUSE_OWN,
                           .site = site_of(symbolizer, path->place),
                           .polls = facts.idles,
                           .loops = facts.in_loop && (path->entry & KP_ROLE_DATA_PATH)};
}

static struct charge charge_callee(struct finder *finder, const struct kp_call_path *path)
{
    struct kp_symbolizer *symbolizer = finder->symbolizer;
    struct kp_code_facts facts = kp_code_flow_at(finder->flow, path->place);
    kp_roles roles = kp_roles_at(symbolizer, path->callee);
    bool has_just_begun =
        (roles & KP_ROLE_UNLOCK && !(path->inner & KP_ROLE_RESUMES) && !path->hands_over) ||
        (path->innermost == path->callee && is_at_entry(symbolizer, path->callee));
    struct charge charge = {.cause = KP_CAUSE_CALLEE, .site = site_of(symbolizer, path->place)};

    if ((facts.polls && (roles & (KP_ROLE_MMIO | KP_ROLE_CLOCK))) ||
        (facts.behind_access && has_just_begun))
        return charge_access(finder, path->place, facts);
    if (roles & KP_ROLE_MMIO)
        charge.cause = KP_CAUSE_MMIO;
    charge.polls = facts.in_loop && (roles & KP_ROLE_CLOCK);
    return charge;
}

static bool ends_real_window(struct finder *finder, const struct kp_cell *cell, uint32_t place)
{
    const struct kp_profile *profile = finder->symbolizer->profile;

    return kp_cell_is_irqs_off(cell) && kp_windows_are_long(profile, cell) &&
           kp_windows_are_real(windows_at(finder, place), profile);
}

static struct charge charge_of(struct finder *finder, const struct kp_cell *cell,
                               const struct kp_call_path *path)
{
    struct charge charge = {.site = site_of(finder->symbolizer, path->place)};

    if (path->topic)
        charge.cause = KP_CAUSE_CALLEE;
    else if (ends_real_window(finder, cell, path->place))
        charge.cause = KP_CAUSE_IRQS_OFF;
    else if (path->inner & KP_ROLE_DELAY)
        charge.cause = KP_CAUSE_DELAY;
    else if (path->inner & KP_ROLE_LOCK_SLOW_PATH)
        charge.cause = KP_CAUSE_SPIN;
    /* Decoding is spared where no finding can come of it, and where a whole window has landed. */
    else if (*time_in(finder, charge.site.function) < finder->least_time ||
             kp_cell_is_irqs_off(cell))
        charge.cause = path->callee == KP_NONE ? KP_CAUSE_OWN : KP_CAUSE_CALLEE;
    else if (path->callee == KP_NONE)
        return charge_own_code(finder, path);
    else
        return charge_callee(finder, path);
    return charge;
}

static void add_part(struct kp_running_cost *cost, uint32_t key, uint64_t time)
{
    KP_EACH(part, &cost->parts) {
        if (part->key == key) {
            part->time += time;
            return;
        }
    }
    kp_vec_push(&cost->parts, (struct kp_cost_part){.key = key, .time = time});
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
        if (kp_location_is_drivers(profile, inner->location) ||
            !kp_location_is_drivers(profile, caller))
            continue;
        struct kp_running_cost *cost =
            find_cost(finder, (struct kp_running_cost){.cause = KP_CAUSE_CALLEE,
                                                       .site = site_of(symbolizer, caller),
                                                       .callee = callee});

        if (cost->last_cell != cell)
            cost->called_back += cell->amount.weight;
        cost->last_cell = cell;
    }
}

/* What a stall has added to a window is not the driver's. */
static struct kp_amount amount_of(struct finder *finder, const struct kp_cell *cell, uint32_t place)
{
    struct kp_amount amount = cell->amount;

    if (kp_cell_is_irqs_off(cell) && kp_windows_are_long(finder->symbolizer->profile, cell) &&
        !ends_real_window(finder, cell, place))
        amount.weight =
            KP_MIN(amount.weight, amount.count * kp_windows_period(finder->symbolizer->profile));
    return amount;
}

static bool clocks_bus(struct kp_symbolizer *symbolizer, const struct kp_call_path *path)
{
    return (path->inner & KP_ROLE_DELAY) &&
           ((path->inner | path->outer | kp_roles_at(symbolizer, path->place)) &
            KP_ROLE_BANGS_BITS);
}

static void add_cell(struct finder *finder, const struct kp_cell *cell,
                     const struct kp_call_path *path)
{
    struct kp_symbolizer *symbolizer = finder->symbolizer;
    struct charge charge = charge_of(finder, cell, path);
    struct kp_amount amount = amount_of(finder, cell, path->place);
    struct kp_running_cost key = {
        .cause = charge.cause, .site = charge.site, .topic = path->topic, .callee = KP_NONE};

    if (charge.cause == KP_CAUSE_CALLEE && !path->topic)
        key.callee = kp_symbolizer_function(symbolizer, path->callee);
    struct kp_running_cost *cost = find_cost(finder, key);

    kp_amount_add(&cost->amount, amount);
    cost->in_set_up += path->outer & KP_ROLE_SET_UP ? amount.weight : 0;
    cost->as_console += path->outer & KP_ROLE_PRINTS ? amount.weight : 0;
    cost->as_bus_clock += clocks_bus(symbolizer, path) ? amount.weight : 0;
    cost->handed_over += path->hands_over ? amount.weight : 0;
    cost->in_short_windows += kp_cell_is_irqs_off(cell) ? amount.weight : 0;
    cost->polling += charge.polls ? amount.weight : 0;
    cost->looping += charge.loops ? amount.weight : 0;
    if (charge.cause == KP_CAUSE_OWN)
        add_part(cost, charge.site.line, amount.weight);
    else if (key.callee != KP_NONE && !path->hands_over)
        add_part(cost, kp_symbolizer_function(symbolizer, path->innermost), amount.weight);
    if (amount.weight >= cost->heaviest) {
        cost->heaviest = amount.weight;
        cost->path = *path;
    }
    cost->last_cell = cell;
    if (kp_location_is_drivers(symbolizer->profile, path->place))
        add_called_back(finder, cell, path->place);
}

/* See record/own_cost.h. The summary has that in a note of its own. */
static bool is_kprofs_own(const struct kp_profile *profile, const struct kp_cell *cell)
{
    for (uint32_t node = cell->node; node != KP_NONE; node = profile->nodes.at[node].parent) {
        const struct kp_image *image =
            &profile->images.at[kp_profile_image_of(profile, profile->nodes.at[node].location)]
                 ->image;

        if (kp_image_is_label(image, KP_LABEL_OWN))
            return true;
    }
    return false;
}

/* What must be known of all stacks before any one is charged. */
static void survey_cell(struct finder *finder, const struct kp_cell *cell, uint32_t place)
{
    uint32_t function = kp_symbolizer_function(finder->symbolizer, place);

    *time_in(finder, function) += cell->amount.weight;
    if (kp_cell_is_irqs_off(cell))
        kp_windows_add(windows_at(finder, place), finder->symbolizer->profile, cell);
}

static void count_rare_windows(struct cost_map *costs)
{
    KP_EACH(cost, costs) {
        if (!cost->windows.long_ones)
            continue;
        KP_EACH(other, costs)
            if (other->windows.count <= cost->windows.count)
                cost->windows.as_rare += other->windows.count;
    }
}

uint64_t kp_find_running_costs(struct kp_findings *findings, struct kp_symbolizer *symbolizer)
{
    const struct kp_profile *profile = symbolizer->profile;
    KP_AUTO(kp_code_flow) flow = kp_code_flow_create(symbolizer);
    struct finder finder = {
        .symbolizer = symbolizer, .flow = flow, .least_time = findings->least_time / 2};
    uint32_t frames[KP_DEEPEST_STACK];
    struct kp_call_path path;
    uint64_t total = 0;

    KP_EACH(cell, &symbolizer->profile->cells)
        if (kp_credited_frames(symbolizer, cell, KP_CREDIT_PLACE, frames))
            survey_cell(&finder, cell, frames[0]);
    count_rare_windows(&finder.costs);
    KP_EACH(cell, &symbolizer->profile->cells) {
        if (!kp_call_path_of(symbolizer, cell, &path) || is_kprofs_own(profile, cell))
            continue;
        /* Where only the handler is known, its own finding has the time. */
        if (kp_cell_detail(cell)->has_no_line)
            total += cell->amount.weight;
        else
            add_cell(&finder, cell, &path);
        if (path.entry & KP_ROLE_BLOCK_LAYER)
            kp_strings_add_new(&findings->block_drivers,
                               profile->images.at[kp_profile_image_of(profile, path.place)]->label);
    }
    KP_EACH(cost, &finder.costs) {
        total += cost->amount.weight;
        kp_running_cost_tell(cost, findings, symbolizer);
        kp_vec_release(&cost->parts);
    }
    cost_map_release(&finder.costs);
    kp_vec_release(&finder.times);
    return total;
}
