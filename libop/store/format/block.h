/*
 * A block of weighted stacks of one kind: samples, waits or allocations. Stacks form a tree,
 * outermost frame at the root, and a row sums those that share a stack and every other dimension.
 * A block holds copies of all that it refers to, so it stands alone in memory as on disk, and once
 * sealed can be handed from one thread to another.
 *
 * In a stored block of samples, all innermost frames lie in the first image. A batch's block has
 * those of any image, until it is split (block_split.h).
 */
#ifndef KP_STORE_FORMAT_BLOCK_H
#define KP_STORE_FORMAT_BLOCK_H

#include "store/format/container.h"
#include "store/format/keys.h"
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

/* A section of an image. Make one with kp_region_make(). */
struct kp_region {
    const struct kp_image *image;
    const char *section;
    uint64_t hash; /* stands for both, and so covers the image's symbols as well as its build id */
};

struct kp_frame {
    const struct kp_region *region;
    uint64_t offset; /* of the instruction: one less than a return address */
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

/* What a run of samples has in common, as kp_run_keys_of() gives it. */
struct kp_run_keys {
    struct kp_key task;
    struct kp_key moment; /* of the event and the slice */
    struct kp_key group;  /* of those two, and the CPU */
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
    size_t waker_depth; /* 0 if there is none */
};

/* The keys by which a block finds a sample's parts. */
struct kp_sample_keys {
    struct kp_key group, task, moment;
    struct kp_key paths[KP_DEEPEST_STACK]; /* from the outermost frame to each */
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
};

struct kp_row {
    uint32_t group, node;
    uint64_t count, weight, longest, runnable;
    uint32_t waker; /* a node, or KP_NONE */
};

struct kp_block {
    /* The head. */
    KP_VEC(struct kp_image) images;
    struct kp_slice span;
    uint64_t samples; /* 0 in blocks of the other kinds, which are not in the books */
    enum kp_stack_kind kind;

    /* The body. */
    KP_VEC(struct kp_block_region) regions;
    KP_VEC(struct kp_node) nodes;
    KP_VEC(struct kp_task) tasks;
    KP_VEC(struct kp_event_info) events;
    KP_VEC(struct kp_slice) slices;
    KP_VEC(struct kp_group) groups;
    KP_VEC(struct kp_row) rows; /* until it is encoded, a stack may have several in a group */

    /* Only while samples are being added. */
    struct kp_key_table keys;
    struct kp_index image_index, region_index;
    /* What the latest sample had, which saves most searches and the misses that they bring. */
    struct kp_key prepared_key, group_key, moment_key;
    uint32_t group, slice, event;
    KP_VEC(uint32_t) last_rows; /* by group, in blocks of the other kinds than samples */
};

struct kp_region kp_region_make(const struct kp_image *image, const char *section);
const char *kp_context_name(enum kp_context context);

struct kp_block *kp_block_create(void);
void kp_block_destroy(struct kp_block *block);
KP_DEFINE_AUTO(kp_block)
/* For a block that only borrows the names of its images and sections. */
void kp_block_release_tables(struct kp_block *block);

struct kp_run_keys kp_run_keys_of(const struct kp_sample *sample);
/* Returns the row that has the sample. */
uint32_t kp_block_add(struct kp_block *block, const struct kp_sample *sample);
/* The same in two steps. The first starts to fetch the memory that the second will need. */
void kp_block_prepare(struct kp_block *block, const struct kp_sample *sample,
                      const struct kp_run_keys *run, struct kp_sample_keys *keys);
uint32_t kp_block_add_prepared(struct kp_block *block, const struct kp_sample *sample,
                               const struct kp_sample_keys *keys);
/* Adds a row of a decoded block, under another slice. */
void kp_block_add_row(struct kp_block *block, const struct kp_block *from, const struct kp_row *row,
                      struct kp_slice slice);
/* Frees what only kp_block_add() needs. */
void kp_block_seal(struct kp_block *block);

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
