#include "view/measures/wait_chains.h"

#include "profile/query/attribution.h"
#include "view/figures.h"

const char *kp_wait_verb(unsigned reason)
{
    static const char *const verbs[KP_WAIT_REASONS] = {
        [KP_WAIT_MUTEX] = "waited for a mutex",
        [KP_WAIT_RWSEM] = "waited for an rwsem",
        [KP_WAIT_COMPLETION] = "waited for a completion",
        [KP_WAIT_QUEUE] = "waited on a wait queue",
        [KP_WAIT_SLEEP] = "slept",
        [KP_WAIT_IO] = "waited for I/O",
        [KP_WAIT_PREEMPTED] = "was preempted",
        [KP_WAIT_RCU] = "waited for RCU",
        [KP_WAIT_FLUSH_WORK] = "waited in flush_work",
        [KP_WAIT_FLUSH_QUEUE] = "waited in flush_workqueue",
        [KP_WAIT_TAG] = "waited for a tag of the queue",
    };

    return verbs[reason] ? verbs[reason] : "was off the CPU";
}

/* The text of a label of the chain, or NULL if the frame is none. */
static const char *label_at(const struct kp_profile *profile, uint32_t node)
{
    const struct kp_image_section *section =
        &profile->sections.at[profile->locations.at[profile->nodes.at[node].location].section];
    const struct kp_image *image = &profile->images.at[section->image]->image;

    if (!kp_image_is_label(image, KP_LABEL_CHAIN))
        return NULL;
    return section->name;
}

static uint32_t next_label(const struct kp_profile *profile, uint32_t node)
{
    while (node != KP_NONE && !label_at(profile, node))
        node = profile->nodes.at[node].parent;
    return node;
}

static unsigned reason_in_label(const char *label)
{
    if (!kp_starts_with(label, KP_LINK_PREFIX))
        return KP_WAIT_OTHER;
    const char *name = label + strlen(KP_LINK_PREFIX);

    for (unsigned reason = 0; reason < KP_WAIT_REASONS; reason++) {
        const char *known = kp_detail_of(KP_STACK_WAITS, reason)->name;

        if (kp_starts_with(name, known) && kp_equal(name + strlen(known), ")"))
            return reason;
    }
    return KP_WAIT_OTHER;
}

/* The higher, the more a frame says of a wait. */
static int rank_frame(struct kp_symbolizer *symbolizer, uint32_t location)
{
    const struct kp_profile *profile = symbolizer->profile;
    const struct kp_profile_image *image =
        profile->images.at[kp_profile_image_of(profile, location)];

    if (kp_location_is_drivers(profile, location))
        return 3;
    if (kp_is_driver(image))
        return 2;
    return image->image.kind == KP_IMAGE_KERNEL &&
           !(kp_function_roles(symbolizer, kp_symbolizer_function(symbolizer, location)) &
             (KP_ROLE_PLUMBING | KP_ROLES_WAIT | KP_ROLE_GETS_TAG));
}

/* Of the frames from `node` out to the next label. */
static struct kp_chain_step step_at(struct kp_symbolizer *symbolizer, uint32_t node,
                                    unsigned reason)
{
    const struct kp_profile *profile = symbolizer->profile;
    uint32_t best = profile->nodes.at[node].location;
    int highest = 0;

    for (; node != KP_NONE && !label_at(profile, node); node = profile->nodes.at[node].parent) {
        int rank = rank_frame(symbolizer, profile->nodes.at[node].location);

        if (rank > highest)
            best = profile->nodes.at[node].location;
        highest = KP_MAX(highest, rank);
    }
    struct kp_chain_step step = {
        .site = {.function = kp_symbolizer_function(symbolizer, best), .line = KP_NONE},
        .reason = reason,
        .is_drivers = kp_location_is_drivers(profile, best)};

    if (step.is_drivers)
        step.site.line = kp_symbolizer_wait_line(symbolizer, best);
    return step;
}

static bool can_be_end(const struct kp_chain_step *step)
{
    return step->is_drivers && step->reason != KP_WAIT_PREEMPTED &&
           step->reason != KP_WAIT_FOR_WORK;
}

struct kp_wait_chain kp_wait_chain_of(struct kp_symbolizer *symbolizer, const struct kp_cell *cell)
{
    const struct kp_profile *profile = symbolizer->profile;
    struct kp_wait_chain chain = {.count = 1, .time = cell->amount.weight - cell->runnable};
    uint32_t label = next_label(profile, cell->waker);

    chain.steps[0] = step_at(symbolizer, cell->node, kp_cell_detail(cell)->reason);
    chain.has_links = label != KP_NONE;
    while (label != KP_NONE && profile->nodes.at[label].parent != KP_NONE &&
           chain.count < KP_COUNT(chain.steps)) {
        uint32_t first = profile->nodes.at[label].parent;

        chain.steps[chain.count++] =
            step_at(symbolizer, first, reason_in_label(label_at(profile, label)));
        label = next_label(profile, first);
    }
    while (chain.count > 1 && !can_be_end(kp_wait_chain_end(&chain)))
        chain.count--;
    return chain;
}

bool kp_chain_step_same(const struct kp_symbolizer *symbolizer, const struct kp_chain_step *a,
                        const struct kp_chain_step *b)
{
    struct kp_position left = kp_site_position(symbolizer, a->site),
                       right = kp_site_position(symbolizer, b->site);

    return a->reason == b->reason && a->site.function == b->site.function &&
           kp_position_compare(&left, &right) == 0;
}

static bool is_same_chain(const struct kp_symbolizer *symbolizer, const struct kp_wait_chain *a,
                          const struct kp_wait_chain *b)
{
    for (size_t i = 0; i < a->count && a->count == b->count; i++)
        if (!kp_chain_step_same(symbolizer, &a->steps[i], &b->steps[i]))
            return false;
    return a->count == b->count;
}

void kp_wait_chains_add(kp_wait_chains *chains, const struct kp_symbolizer *symbolizer,
                        const struct kp_wait_chain *chain)
{
    KP_EACH(known, chains) {
        if (is_same_chain(symbolizer, known, chain)) {
            known->time += chain->time;
            return;
        }
    }
    kp_vec_push(chains, *chain);
}

char *kp_wait_chain_text(const struct kp_symbolizer *symbolizer, const struct kp_wait_chain *chain)
{
    struct kp_buf text = {0};

    if (!chain)
        return NULL;
    for (size_t i = chain->count - 1; i--;) {
        KP_AUTO_FREE char *name = kp_site_text(symbolizer, chain->steps[i].site);

        kp_buf_printf(&text, "%s %s, which %s", i + 2 == chain->count ? "It held up" : ", and so",
                      name, kp_wait_verb(chain->steps[i].reason));
    }
    kp_buf_printf(&text, " for %s.", kp_duration_text((double)chain->time).text);
    return kp_buf_text(&text);
}
