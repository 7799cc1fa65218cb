/* All that one commit adds to a session. */
#ifndef KP_STORE_FORMAT_BATCH_H
#define KP_STORE_FORMAT_BATCH_H

#include "store/format/block.h"
#include "store/format/books.h"
#include "store/format/journal.h"
#include "store/format/stall_file.h"

struct kp_load {
    struct kp_image image;
    uint64_t time;
};

struct kp_stored_row {
    struct kp_block *block;
    uint32_t row;
};

/* The recorder builds it, and then hands it whole to the thread that writes. */
struct kp_batch {
    struct kp_run run; /* its counters are what this batch adds */
    KP_VEC(struct kp_block *) blocks;
    struct kp_block *open[KP_STACK_KINDS]; /* of those that it began, the last of each kind */
    struct kp_buf journal;
    KP_VEC(struct kp_load) loads;
    kp_stall_files stalls;
    size_t items;   /* nodes and rows, a measure of memory */
    size_t threads; /* how many built it, and so may encode it; 0 counts as 1 */
};

/* Where a sample will go. It holds until the batch is sealed. */
struct kp_prepared_sample {
    struct kp_block *block;
    struct kp_sample_paths paths;
};

struct kp_batch *kp_batch_create(void);
void kp_batch_destroy(struct kp_batch *batch);
KP_DEFINE_AUTO(kp_batch)

/* Adds the sample to the block of its kind, and counts it as stored. */
struct kp_stored_row kp_batch_add_sample(struct kp_batch *batch, const struct kp_sample *sample);
/* The same in two steps: see kp_block_prepare(). */
void kp_batch_prepare(struct kp_batch *batch, const struct kp_sample *sample,
                      struct kp_prepared_sample *prepared);
struct kp_stored_row kp_batch_add_prepared(struct kp_batch *batch, const struct kp_sample *sample,
                                           const struct kp_prepared_sample *prepared);
/* The same for one more sample like those in a row of this batch. */
void kp_batch_repeat_sample(struct kp_batch *batch, struct kp_stored_row like, uint64_t weight);
/* Gives a module its file, and records that it was loaded at `time`, or before it if that is 0. */
void kp_batch_add_load(struct kp_batch *batch, const struct kp_image *module, uint64_t time);
/* Sets the end of a slice that samples were added under while it was open. */
void kp_batch_end_slice(struct kp_batch *batch, struct kp_slice slice);
/* Frees what only adding samples needs. */
void kp_batch_seal(struct kp_batch *batch);
/*
 * Takes over the books and the journal of a batch that could not be written, but not its samples.
 */
void kp_batch_inherit(struct kp_batch *batch, const struct kp_batch *failed);

#endif
