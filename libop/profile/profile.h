/*
 * The model: the selected samples of one or more sessions, in memory, as plain tables that refer to
 * each other by position. It knows places only as (image, section, offset);
 * profile/query/symbolizer.h names them, profile/load/loader.h fills it, and the queries beside it
 * sum it.
 *
 * Only the dimensions that a command asks to keep are told apart, so a flat report needs little
 * memory however long the profile is. What needs both stacks and time, as a comparison or the page
 * does, keeps only the stacks and goes through the rows again: see profile/load/block_loader.h.
 */
#ifndef KP_PROFILE_PROFILE_H
#define KP_PROFILE_PROFILE_H

#include "profile/select/image_set.h"

#define KP_MOST_COLUMNS 32
#define KP_NO_COLUMN UINT8_MAX
/* The image of markers, and how they start: see kp_cell_has_marker(). */
#define KP_LABEL_STATE "[state]"
#define KP_LABEL_IRQS_OFF "[interrupts off]"
#define KP_LABEL_WAITING "[waiting: "

enum {
    KP_KEEP_STACKS = 1, /* also selects the stacks that merely pass through a selected image */
    KP_KEEP_TASKS = 2,
    KP_KEEP_CPUS = 4,
    KP_KEEP_CONTEXTS = 8,
    KP_KEEP_SLICES = 16,
    KP_KEEP_JOURNAL = 32, /* its events: see struct kp_journals */
    KP_KEEP_WAKERS = 64,
    KP_KEEP_NON_COSTS = 128, /* see kp_cell_is_cost() */
    KP_KEEP_SLICE_WEIGHTS = 256,
    /* These two keep less, unless stacks are kept: one location for each section, or for all. */
    KP_JOIN_OFFSETS = 512,
    KP_JOIN_IMAGES = 1024,
    KP_PRELOAD_NAMES = 2048, /* read the symbols of the images that turn up, on other threads */
    KP_KEEP_BURSTS = 4096,   /* of images that are picked by name, so only pauses may be joined */
};

struct kp_amount {
    uint64_t count, weight;
};

/* One event. Shares are always of the weight, which stays right when the rate changes. */
struct kp_column {
    struct kp_event_info event;
    char label[128];        /* the name, with what tells it from another of that name */
    struct kp_amount total; /* of its cells that are costs */
    bool mixed_periods;
    uint64_t irqs_off;   /* the part of the total's weight that ran with interrupts off */
    uint64_t estimated;  /* the part that stands for short waits, of which only some were kept */
    uint64_t exact_from; /* waits of this length or more were all kept */
    uint64_t idle;       /* the time that threads waited for work, which is not in the total */
};

/* The name is one of the profile's `section_names`, so equal names have equal addresses. */
struct kp_image_section {
    uint32_t image;
    const char *name;
};

/* An instruction. No two locations are equal. */
struct kp_location {
    uint32_t section;
    uint64_t offset;
};

/* A frame in the tree of stacks. Its parent is its caller: an earlier node, or KP_NONE. */
struct kp_stack_node {
    uint32_t parent, location;
};

/*
 * The stored rows that agree in all that is kept. A dimension that is not kept is 0.
 * store/format/stack_kind.h says what the fields mean for each kind; a wait's count may be 0.
 */
struct kp_cell {
    uint32_t node, task, cpu, slice;
    uint32_t waker; /* a node, or KP_NONE */
    uint8_t column, context, kind, detail;
    struct kp_amount amount;
    uint64_t longest, runnable;
};

/* By position in a profile's slices: whether each is in the set. Those behind its end are not. */
typedef KP_VEC(bool) kp_slice_set;

/* A node whose parent profile/load/skid.h has changed, and the parent that it was stored with. */
struct kp_moved_node {
    uint32_t node, parent;
};

/*
 * It owns all but its selection, and belongs to one thread. Each position in a table is within the
 * table that it refers to, and no two cells agree in all that comes before their amount. Once it is
 * loaded, only its list of slices grows.
 */
struct kp_profile {
    /* Where it came from. The selection is borrowed. */
    const struct kp_selection *selection;
    unsigned keep;
    struct kp_session_set sessions;
    struct kp_journals journals;
    struct kp_image_set images;
    struct kp_strings damage; /* what could not be read */

    KP_VEC(struct kp_column) columns;
    KP_VEC(struct kp_image_section) sections;
    KP_VEC(struct kp_location) locations;
    KP_VEC(struct kp_stack_node) nodes; /* without KP_KEEP_STACKS each one is a root */
    KP_VEC(struct kp_task) tasks;
    KP_VEC(struct kp_session_slice) slices;
    KP_VEC(struct kp_cell) cells;
    /* With KP_KEEP_SLICE_WEIGHTS: for each column, what its cells have of the first slices. */
    KP_VEC(uint64_t) slice_weights[KP_MOST_COLUMNS];

    KP_VEC(struct kp_moved_node) moved_nodes;
    struct kp_names section_names;
    struct kp_index slice_index;
};

static inline void kp_amount_add(struct kp_amount *sum, struct kp_amount amount)
{
    sum->count += amount.count;
    sum->weight += amount.weight;
}

static inline bool kp_amount_is_zero(struct kp_amount amount)
{
    return !amount.count && !amount.weight;
}

static inline double kp_percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* An empty profile, with no session. Any measure but running keeps stacks, asked for or not. */
struct kp_profile *kp_profile_create(const struct kp_selection *selection, unsigned keep);
void kp_profile_destroy(struct kp_profile *profile);
KP_DEFINE_AUTO(kp_profile)

/* The slice's position, or KP_NONE. */
uint32_t kp_profile_find_slice(const struct kp_profile *profile, uint32_t session,
                               struct kp_slice slice);
/* The same, adding it if it is new. */
uint32_t kp_profile_slice(struct kp_profile *profile, uint32_t session, struct kp_slice slice);
/* The run in which a slice was sampled; NULL if its session has none. */
const struct kp_run *kp_profile_run_of(const struct kp_profile *profile, uint32_t slice);
/* For views of one event: the first that has samples. Any other is mentioned in a note. */
uint32_t kp_profile_single_column(const struct kp_profile *profile);

static inline uint64_t kp_profile_counter(const struct kp_profile *profile, enum kp_counter counter)
{
    return kp_session_set_counter(&profile->sessions, counter);
}

static inline const struct kp_run *kp_profile_last_run(const struct kp_profile *profile)
{
    return kp_session_set_last_run(&profile->sessions);
}

static inline uint32_t kp_profile_image_of(const struct kp_profile *profile, uint32_t location)
{
    return profile->sections.at[profile->locations.at[location].section].image;
}

static inline bool kp_profile_keeps_bursts(const struct kp_profile *profile)
{
    return (profile->keep & KP_KEEP_BURSTS) && profile->images.narrowed;
}

/* Whether it has every hit of a tracepoint. */
static inline bool kp_column_is_exact(const struct kp_column *column)
{
    return (column->event.flags & KP_EVENT_TRACEPOINT) && column->event.period == 1 &&
           !column->mixed_periods;
}

static inline bool kp_cell_is_irqs_off(const struct kp_cell *cell)
{
    return cell->kind == KP_STACK_SAMPLES && cell->detail == KP_SAMPLE_IRQS_OFF;
}

/* A free is no cost, nor a queue delay beside waits, nor idling unless --idle-waits says so. */
static inline bool kp_cell_is_cost(const struct kp_profile *profile, const struct kp_cell *cell)
{
    if (cell->kind == KP_STACK_WAITS)
        return cell->detail != KP_WAIT_FOR_WORK || profile->selection->idle_waits;
    if (cell->kind == KP_STACK_QUEUE_DELAYS)
        return profile->selection->measure == KP_MEASURE_QUEUE_DELAYS;
    return cell->kind == KP_STACK_SAMPLES || cell->detail == KP_ALLOCATED;
}

/*
 * Where a measure mixes them with running code, waits and time with interrupts off get a made-up
 * innermost frame that says so. That keeps them apart in every tree, graph and export.
 */
static inline bool kp_cell_has_marker(const struct kp_profile *profile, const struct kp_cell *cell)
{
    enum kp_measure measure = profile->selection->measure;

    return (profile->keep & KP_KEEP_STACKS) &&
           (kp_cell_is_irqs_off(cell) ? measure != KP_MEASURE_IRQS_OFF
                                      : cell->kind == KP_STACK_WAITS && measure == KP_MEASURE_WALL);
}

/* The node of the innermost frame that is code. */
static inline uint32_t kp_cell_innermost(const struct kp_profile *profile,
                                         const struct kp_cell *cell)
{
    return kp_cell_has_marker(profile, cell) ? profile->nodes.at[cell->node].parent : cell->node;
}

#endif
