/*
 * The model: the selected samples of one or more sessions, in memory, as plain tables that refer to
 * each other by position. It knows code only as (image, section, offset);
 * profile/query/symbolizer.h names them, profile/load/loader.h fills it, and the queries beside it
 * sum it.
 *
 * It is the answer to one query (profile/select/query.h), and tells apart only what that asks for.
 * What needs both stacks and time, as a comparison or the page does, asks for the stacks and goes
 * through the rows again: see profile/load/block_loader.h.
 */
#ifndef KP_PROFILE_PROFILE_H
#define KP_PROFILE_PROFILE_H

#include "base/map.h"
#include "profile/select/reading.h"

#define KP_MOST_COLUMNS 32
#define KP_NO_COLUMN UINT8_MAX
/* The image of markers, and how they start: see kp_cell_has_marker(). */
#define KP_LABEL_STATE "[state]"
#define KP_LABEL_IRQS_OFF "[interrupts off]"
#define KP_LABEL_WAITING "[waiting: "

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
    uint32_t waker;  /* a node, or KP_NONE */
    uint32_t device; /* see kp_profile_device() */
    uint32_t field;  /* see kp_profile_field() */
    struct kp_span_class span;
    uint8_t column, context, kind, detail;
    struct kp_amount amount;
    uint64_t longest, runnable;
};

KP_DEFINE_MAP_TYPE(kp_section_map, struct kp_image_section)
KP_DEFINE_MAP_TYPE(kp_location_map, struct kp_location)
KP_DEFINE_MAP_TYPE(kp_node_map, struct kp_stack_node)
KP_DEFINE_MAP_TYPE(kp_task_map, struct kp_task)
KP_DEFINE_MAP_TYPE(kp_profile_cell_map, struct kp_cell)
KP_DEFINE_MAP_TYPE(kp_slice_map, struct kp_session_slice)

/* By position in a profile's slices: whether each is in the set. Those behind its end are not. */
typedef KP_VEC(bool) kp_slice_set;

/* A node whose parent profile/load/skid.h has changed, and the parent that it was stored with. */
struct kp_moved_node {
    uint32_t node, parent;
};

/*
 * It owns all but its reading and its sessions, and belongs to one thread. Each position in a table
 * is within the table that it refers to, and no two cells agree in all that comes before their
 * amount. Once it is loaded, only its list of slices grows.
 */
struct kp_profile {
    struct kp_reading *reading;
    struct kp_query query;
    const struct kp_measure_info *measure; /* the query's */
    struct kp_selection *selection;        /* the reading's, with the query's measure */
    struct kp_session_set sessions;        /* the reading's */
    struct kp_image_set images;            /* a copy of the reading's, with this query's counts */
    struct kp_journals journals;
    struct kp_steps steps;    /* for rates */
    uint32_t latest_step;     /* for kp_steps_map() */
    struct kp_strings damage; /* what could not be read */

    KP_VEC(struct kp_column) columns;
    struct kp_section_map sections;
    struct kp_location_map locations;
    struct kp_node_map nodes; /* without stacks each one is a root */
    struct kp_task_map tasks;
    struct kp_slice_map slices; /* or steps, where the query has those */
    struct kp_profile_cell_map cells;
    /* For rates: for each column, what its cells have of the first slices. */
    KP_VEC(uint64_t) slice_weights[KP_MOST_COLUMNS];

    KP_VEC(struct kp_moved_node) moved_nodes;
    struct kp_names section_names, devices;
    struct kp_names field_names, field_values; /* with KP_BY(FIELD): all that were seen; its own */
    struct kp_reading *own_reading;            /* set by kp_profile_load() */
};

static inline void kp_amount_add(struct kp_amount *sum, struct kp_amount amount)
{
    sum->count += amount.count;
    sum->weight += amount.weight;
}

/* A balance may wrap below zero on the way, as a free can come before its allocation's row. */
static inline void kp_amount_add_signed(struct kp_amount *sum, int sign, struct kp_amount amount)
{
    sum->count += (uint64_t)sign * amount.count;
    sum->weight += (uint64_t)sign * amount.weight;
}

static inline bool kp_amount_is_zero(struct kp_amount amount)
{
    return !amount.count && !amount.weight;
}

static inline double kp_percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* An empty profile, for a block loader to fill. */
struct kp_profile *kp_profile_create(struct kp_reading *reading, struct kp_query query);
void kp_profile_destroy(struct kp_profile *profile);
KP_DEFINE_AUTO(kp_profile)

/* The position of a slice's step, which is added if it is new. */
uint32_t kp_profile_slice(struct kp_profile *profile, uint32_t session, struct kp_slice slice);
/* The run in which a slice was sampled; NULL if its session has none. */
const struct kp_run *kp_profile_run_of(const struct kp_profile *profile, uint32_t slice);
bool kp_profile_has_cost(const struct kp_profile *profile);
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

/* Whether a frame is the code in question: what was picked, or else any driver. */
static inline bool kp_location_is_drivers(const struct kp_profile *profile, uint32_t location)
{
    const struct kp_profile_image *image =
        profile->images.at[kp_profile_image_of(profile, location)];

    return profile->images.narrowed ? image->selected : kp_is_driver(image);
}

/* A cell's, or "" if it is not known. Equal names have equal addresses. */
static inline const char *kp_profile_device(const struct kp_profile *profile, uint32_t device)
{
    static const char none[] = "";

    return device ? profile->devices.list.at[device - 1] : none;
}

/* A cell's value of the query's field, or "" if it has none. */
static inline const char *kp_profile_field(const struct kp_profile *profile, uint32_t field)
{
    return field ? profile->field_values.list.at[field - 1] : "";
}

/* Whether it tells any of these dimensions apart. */
static inline bool kp_profile_has(const struct kp_profile *profile, unsigned by)
{
    return profile->query.by & by;
}

/* Whether it has every hit of a tracepoint. */
static inline bool kp_column_is_exact(const struct kp_column *column)
{
    return (column->event.flags & KP_EVENT_TRACEPOINT) && column->event.period == 1 &&
           !column->mixed_periods;
}

static inline const struct kp_detail *kp_cell_detail(const struct kp_cell *cell)
{
    return kp_detail_of(cell->kind, cell->detail);
}

static inline bool kp_cell_is_irqs_off(const struct kp_cell *cell)
{
    return kp_cell_detail(cell)->is_irqs_off;
}

/* It repeats another cell's wait, for the time when the binary that ended it is picked. */
static inline bool kp_cell_is_spare(const struct kp_profile *profile, const struct kp_cell *cell)
{
    return kp_cell_detail(cell)->others_part && !profile->images.narrowed;
}

/* A free is no cost, nor a queue delay beside waits, nor idling unless --idle-waits says so. */
static inline bool kp_cell_is_cost(const struct kp_profile *profile, const struct kp_cell *cell)
{
    const struct kp_detail *detail = kp_cell_detail(cell);

    if (kp_cell_is_spare(profile, cell))
        return false;
    if (detail->is_idle)
        return profile->query.idle_waits;
    return !detail->is_sequel && !(profile->measure->kinds_beside >> cell->kind & 1);
}

/*
 * Where a measure mixes them with running code, waits and time with interrupts off get a made-up
 * innermost frame that says so. That keeps them apart in every tree, graph and export.
 */
static inline bool kp_cell_has_marker(const struct kp_profile *profile, const struct kp_cell *cell)
{
    if (!kp_profile_has(profile, KP_BY(STACK)))
        return false;
    if (kp_cell_is_irqs_off(cell))
        return !profile->measure->only_irqs_off;
    return profile->measure->mixes_waiting && kp_kinds[cell->kind].is_off_cpu;
}

/* The node of the innermost frame that is code. */
static inline uint32_t kp_cell_innermost(const struct kp_profile *profile,
                                         const struct kp_cell *cell)
{
    return kp_cell_has_marker(profile, cell) ? profile->nodes.at[cell->node].parent : cell->node;
}

#endif
