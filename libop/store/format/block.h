/*
 * A block of weighted stacks of one kind, and the one way to build it.
 *
 * A block is a few tables whose items refer to each other by position. Stacks are a tree of nodes
 * with the outermost frame at the root. A group is all else that tells samples apart: slice, task,
 * event, CPU, context, detail and device. A row sums the samples that share a node and a group.
 * After
 *
 *     kp_block_add(block, &sample); // dp_xmit, called by dev_queue_xmit, on CPU 0
 *     kp_block_add(block, &other);  // the same stack on CPU 1
 *
 * the block has two nodes, two groups and two rows. Each table is a map (base/map.h), so nothing is
 * in it twice. To build a block from other blocks, see block_projection.h.
 *
 * A block holds copies of all that it refers to, so it stands alone in memory as on disk. Its first
 * image is that of its file. Where a kind has a file for each image, all innermost frames of a
 * stored block lie in that image; a batch's block has those of any image, until it is split.
 */
#ifndef KP_STORE_FORMAT_BLOCK_H
#define KP_STORE_FORMAT_BLOCK_H

#include "store/format/container.h"
#include "store/format/path_table.h"
#include "store/format/span.h"
#include "store/format/stack_kind.h"

#define KP_DEEPEST_STACK 1024
/* Writers start a new block at a quarter of this; readers refuse more nodes or rows. */
#define KP_BLOCK_ITEM_LIMIT (1U << 22)

/* These numbers are stored in files. */
enum kp_context {
    KP_CONTEXT_UNKNOWN,
    KP_CONTEXT_PROCESS,
    KP_CONTEXT_KTHREAD,
    KP_CONTEXT_SOFTIRQ,
    KP_CONTEXT_HARDIRQ,
    KP_CONTEXT_IDLE,
    KP_CONTEXTS
};

/* Unused bytes are zero, so memcmp() compares two. */
struct kp_task {
    uint32_t tgid, tid;
    char comm[16];
    char program[64]; /* the file name of the executable */
};

/* Wall-clock time. */
struct kp_slice {
    uint64_t start, end;
};

/* One weighted stack on its way into a block. It borrows all that it points to. */
struct kp_sample {
    const struct kp_frame *frames; /* innermost first; 1 to KP_DEEPEST_STACK */
    size_t depth;
    const struct kp_task *task;
    const struct kp_event_info *event;
    struct kp_slice slice;
    uint32_t cpu;
    enum kp_context context;
    /* stack_kind.h says what these mean. */
    uint64_t count, weight;
    enum kp_stack_kind kind;
    uint32_t detail;
    uint64_t longest, runnable;
    const struct kp_frame *waker;
    size_t waker_depth;             /* 0 if there is none */
    const struct kp_device *device; /* that it was for; NULL if that is not known */
    struct kp_span_class span;
};

struct kp_block_region {
    uint32_t image;
    char *section;
    uint64_t hash;
};

struct kp_node {
    uint32_t parent; /* an earlier node, or KP_NONE */
    uint32_t region;
    uint64_t offset;
};

struct kp_group {
    uint32_t slice, task, event, cpu, context, detail;
    uint32_t device; /* plus one, or 0 */
    struct kp_span_class span;
};

struct kp_row {
    uint32_t group, node;
    uint64_t count, weight, longest, runnable;
    uint32_t waker; /* a node, or KP_NONE */
};

KP_DEFINE_MAP_TYPE(kp_block_images, struct kp_image)
KP_DEFINE_MAP_TYPE(kp_block_regions, struct kp_block_region)
KP_DEFINE_MAP_TYPE(kp_block_nodes, struct kp_node)
KP_DEFINE_MAP_TYPE(kp_block_tasks, struct kp_task)
KP_DEFINE_MAP_TYPE(kp_block_devices, struct kp_device)
KP_DEFINE_MAP_TYPE(kp_block_events, struct kp_event_info)
KP_DEFINE_MAP_TYPE(kp_block_slices, struct kp_slice)
KP_DEFINE_MAP_TYPE(kp_block_groups, struct kp_group)
KP_DEFINE_MAP_TYPE(kp_block_rows, struct kp_row)

struct kp_block {
    /* The head. */
    struct kp_block_images images;
    struct kp_slice span;
    uint64_t samples; /* the sum of its rows' counts if its kind counts_samples, and else 0 */
    enum kp_stack_kind kind;

    /* The body. */
    struct kp_block_regions regions;
    struct kp_block_nodes nodes;
    struct kp_block_tasks tasks;
    struct kp_block_devices devices;
    struct kp_block_events events;
    struct kp_block_slices slices; /* known by their start, as an open slice's end still moves */
    struct kp_block_groups groups;
    struct kp_block_rows rows; /* kp_block_add() may leave equal ones, which encoding merges */

    /* Only while kp_block_add() is in use. */
    struct kp_path_table paths;
    KP_VEC(uint32_t) latest_rows; /* by group */
    uint32_t latest_group;
};

/* The paths to each frame of a sample, innermost first. */
struct kp_sample_paths {
    struct kp_path at[KP_DEEPEST_STACK];
};

const char *kp_context_name(enum kp_context context);

struct kp_block *kp_block_create(void);
void kp_block_destroy(struct kp_block *block);
KP_DEFINE_AUTO(kp_block)
/* Empties it, but keeps the memory of its tables. */
void kp_block_clear(struct kp_block *block);
/* Frees what only adding needs. Afterwards the block may be handed to another thread. */
void kp_block_seal(struct kp_block *block);

/* Each returns the position of an equal item, after adding a copy if there was none. */
uint32_t kp_block_add_image(struct kp_block *block, const struct kp_image *image);
uint32_t kp_block_add_region(struct kp_block *block, const struct kp_region *region);
uint32_t kp_block_add_node(struct kp_block *block, struct kp_node node);
uint32_t kp_block_add_task(struct kp_block *block, const struct kp_task *task);
uint32_t kp_block_add_event(struct kp_block *block, const struct kp_event_info *event);
uint32_t kp_block_add_slice(struct kp_block *block, struct kp_slice slice);
uint32_t kp_block_add_group(struct kp_block *block, struct kp_group group);
/* As a group has it. `device` may be NULL. */
uint32_t kp_block_add_device(struct kp_block *block, const struct kp_device *device);
/* The row with that key, whose amounts are 0 if it is new. It holds until the next is added. */
struct kp_row *kp_block_get_row(struct kp_block *block, uint32_t group, uint32_t node,
                                uint32_t waker);

/* Returns the row that has the sample. All of the block's nodes must have come this way. */
uint32_t kp_block_add(struct kp_block *block, const struct kp_sample *sample);
/*
 * The same in two steps. The first starts to fetch the memory that the second needs, so a caller
 * that keeps a few samples between the two has their cache misses overlap. Without that, the replay
 * of 256 CPUs (tests/bench/run) takes 26% more CPU time.
 */
void kp_block_prepare(const struct kp_block *block, const struct kp_sample *sample,
                      struct kp_sample_paths *paths);
uint32_t kp_block_add_prepared(struct kp_block *block, const struct kp_sample *sample,
                               const struct kp_sample_paths *paths);

/* The sum of its rows' counts. */
uint64_t kp_block_count(const struct kp_block *block);

static inline struct kp_slice kp_block_slice_of(const struct kp_block *block,
                                                const struct kp_row *row)
{
    return block->slices.at[block->groups.at[row->group].slice];
}

/* NULL if it is not known. */
static inline const struct kp_device *kp_block_device_of(const struct kp_block *block,
                                                         const struct kp_group *group)
{
    return group->device ? &block->devices.at[group->device - 1] : NULL;
}

/* Adds the amounts of `row` to `sum`. */
static inline void kp_row_add(struct kp_row *sum, const struct kp_row *row)
{
    sum->count += row->count;
    sum->weight += row->weight;
    sum->runnable += row->runnable;
    sum->longest = KP_MAX(sum->longest, row->longest);
}

static inline bool kp_block_is_full(const struct kp_block *block)
{
    return KP_MAX(block->nodes.count, block->rows.count) >= KP_BLOCK_ITEM_LIMIT / 4;
}

#endif
