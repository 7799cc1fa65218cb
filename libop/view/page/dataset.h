/*
 * A profile as the page carries it: named, and reduced to what the page can tell apart. The page
 * only filters and adds up cells; which frame a cost belongs to, and which row of a listing, is
 * settled here by the code that the reports use.
 *
 * The tables refer to each other by position, with KP_NONE for none, and hold nothing twice. A
 * dataset owns all of it, so it outlives its profile. A zeroed one is empty.
 */
#ifndef KP_VIEW_PAGE_DATASET_H
#define KP_VIEW_PAGE_DATASET_H

#include "base/map.h"
#include "view/page/time_axis.h"
#include "view/report/listing.h"

#define KP_WIDEST_TUPLE 6

/* A row of a table. The fields that the table does not have are 0. */
struct kp_tuple {
    uint32_t fields[KP_WIDEST_TUPLE];
};

KP_DEFINE_MAP_TYPE(kp_tuples, struct kp_tuple)

/* The fields of each table's rows. Names are positions in `names`. */
enum {
    KP_BINARY_NAME,
    KP_BINARY_KIND,
    KP_BINARY_SELECTED,
    KP_BINARY_FIELDS
};
enum {
    KP_SYMBOL_NAME,
    KP_SYMBOL_BINARY,
    KP_SYMBOL_ENTERS_INTERRUPT,
    KP_SYMBOL_IS_MARKER,
    KP_SYMBOL_FIELDS
};
/* The instructions of a function that share a source line and their rows in its listing. */
enum {
    KP_SITE_SYMBOL,
    KP_SITE_LINE,
    KP_SITE_TEXT,
    KP_SITE_SOURCE_ROW,
    KP_SITE_INLINED_ROW,
    KP_SITE_ASSEMBLY_ROW,
    KP_SITE_FIELDS
};
/* A parent comes before its children. */
enum {
    KP_FRAME_PARENT,
    KP_FRAME_SITE,
    KP_FRAME_FIELDS
};
/*
 * `OWN` and `WAKER` are sites. `SELECTED` counts the frames that belong to the selected code, from
 * the innermost on; with 0 the path counts only through a binary. `KIND` and `DETAIL` are as in
 * store/format/stack_kind.h.
 */
enum {
    KP_PATH_FRAME,
    KP_PATH_OWN,
    KP_PATH_SELECTED,
    KP_PATH_WAKER,
    KP_PATH_KIND,
    KP_PATH_DETAIL,
    KP_PATH_FIELDS
};
/* What a path's `OWN` and `SELECTED` are if one binary alone is selected, and takes that path. */
enum {
    KP_THROUGH_PATH,
    KP_THROUGH_BINARY,
    KP_THROUGH_OWN,
    KP_THROUGH_SELECTED,
    KP_THROUGH_FIELDS
};
enum {
    KP_GROUP_EVENT,
    KP_GROUP_CONTEXT,
    KP_GROUP_TASK,
    KP_GROUP_DEVICE,
    KP_GROUP_FIELDS
};

struct kp_dataset_cell {
    uint32_t path, group, step; /* the key */
    struct kp_amount amount;
    uint64_t longest;
};

KP_DEFINE_MAP_TYPE(kp_dataset_cells, struct kp_dataset_cell)

struct kp_dataset_event {
    char *label;
    const char *unit;
};

struct kp_dataset_listing {
    uint32_t symbol;
    bool doubted;  /* the source file is not the one that was built */
    char *problem; /* why there is no assembly, or NULL */
    struct kp_listing source, assembly;
};

struct kp_dataset {
    enum kp_measure measure;
    bool narrowed, idle_waits;
    KP_VEC(struct kp_dataset_event) events;
    struct kp_names names;
    struct kp_tuples binaries, symbols, sites, frames, paths, throughs, groups;
    struct kp_dataset_cells cells;
    KP_VEC(struct kp_dataset_listing) listings;
    struct kp_strings notes;
    struct kp_note_list heard; /* what a command would say on stderr */
};

/* All are borrowed, and any may be NULL. */
struct kp_dataset_options {
    /*
     * The profile's selection joins its slices by this. It is made coarser if there would be too
     * many cells. Without it all is step 0, and tasks and contexts are not told apart.
     */
    struct kp_time_axis *timeline;
    const struct kp_sources *sources; /* where to look; without it there are no listings or lines */
    const kp_slice_set *counted;      /* the slices to take */
    bool stable_names;                /* name things so that they match between builds */
};

/*
 * The profile must keep its stacks, and no tasks, CPUs, contexts or slices. With `counted`, its
 * cells are cut down to that time. With a timeline, the cells' steps are left as positions in the
 * profile's slices.
 */
KP_RESULT kp_dataset_build(struct kp_dataset *dataset, struct kp_symbolizer *symbolizer,
                           const struct kp_dataset_options *options);
/* Turns those into the steps of the timeline, once it covers all profiles and is final. */
void kp_dataset_number_steps(struct kp_dataset *dataset, const struct kp_profile *profile,
                             const struct kp_time_axis *timeline);
void kp_dataset_release(struct kp_dataset *dataset);

#endif
