/*
 * Finds things in a profile's tables, and adds those that are new, so that none is there twice. It
 * is as large as the tables, so it lives only while blocks are read.
 */
#ifndef KP_PROFILE_LOAD_PROFILE_INDEX_H
#define KP_PROFILE_LOAD_PROFILE_INDEX_H

#include "profile/profile.h"

/*
 * Zero it and set the profile, which it borrows and whose tables must be empty; or freeze it. It
 * belongs to the profile's thread.
 *
 * Most locations have one node and most nodes one cell, and in a flat report all do. So the first
 * is found by position, and only the others by their hash.
 */
struct kp_profile_index {
    struct kp_profile *profile;
    bool frozen; /* it adds nothing, and gives KP_NONE for what is new or belongs to KP_NONE */

    /* Private. */
    struct kp_index sections, locations, nodes, tasks, cells;
    KP_VEC(uint32_t) first_node, first_cell; /* by location and by node; KP_NONE for none yet */
    struct kp_stack_node *stored_nodes;      /* as they were before any was moved, or NULL */
};

static inline bool kp_cell_same_key(const struct kp_cell *a, const struct kp_cell *b)
{
    return a->node == b->node && a->task == b->task && a->cpu == b->cpu && a->slice == b->slice &&
           a->waker == b->waker && a->column == b->column && a->context == b->context &&
           a->kind == b->kind && a->detail == b->detail;
}

/* Fills a zeroed index from a loaded profile. */
void kp_profile_index_freeze(struct kp_profile_index *index, struct kp_profile *profile);
void kp_profile_index_release(struct kp_profile_index *index);

/* Each returns a position in the profile's table. */
uint32_t kp_profile_index_section(struct kp_profile_index *index, uint32_t image, const char *name);
uint32_t kp_profile_index_location(struct kp_profile_index *index, struct kp_location location);
uint32_t kp_profile_index_node(struct kp_profile_index *index, struct kp_stack_node node);
uint32_t kp_profile_index_task(struct kp_profile_index *index, const struct kp_task *task);
/* A new cell has nothing of `cell`'s amounts yet. */
uint32_t kp_profile_index_cell(struct kp_profile_index *index, const struct kp_cell *cell);

/* These start to fetch what finding a node will read: one after the other, and well before. */
void kp_profile_index_prefetch_slots(const struct kp_profile_index *index,
                                     struct kp_stack_node node);
void kp_profile_index_prefetch_nodes(const struct kp_profile_index *index,
                                     struct kp_stack_node node);

/* The same for the cells of two nodes, of which `later` will be `soon` in a later call. */
KP_PREFETCHER kp_profile_index_prefetch_cells(const struct kp_profile_index *index, uint32_t soon,
                                              uint32_t later)
{
    if (later < index->first_cell.count)
        __builtin_prefetch(&index->first_cell.at[later]);
    if (soon >= index->first_cell.count || index->first_cell.at[soon] == KP_NONE)
        return;
    __builtin_prefetch(&index->profile->cells.at[index->first_cell.at[soon]]);
    __builtin_prefetch(&index->profile->cells.at[index->first_cell.at[soon]].runnable);
}

#endif
