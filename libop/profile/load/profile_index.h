/*
 * Finds things in a profile's tables, and adds those that are new, so that none is there twice. Its
 * hash tables are as large as the profile, so they live only while blocks are read.
 */
#ifndef KP_PROFILE_LOAD_PROFILE_INDEX_H
#define KP_PROFILE_LOAD_PROFILE_INDEX_H

#include "profile/profile.h"

/* Zero it and set the profile, which it borrows. It belongs to the profile's thread. */
struct kp_profile_index {
    struct kp_profile *profile;

    /* Private. */
    bool frozen;
    struct kp_node_map stored_nodes; /* when frozen: as they were before any was moved */
};

static inline bool kp_cell_same_key(const struct kp_cell *a, const struct kp_cell *b)
{
    return a->node == b->node && a->task == b->task && a->cpu == b->cpu && a->slice == b->slice &&
           a->waker == b->waker && a->column == b->column && a->context == b->context &&
           a->kind == b->kind && a->detail == b->detail && a->device == b->device &&
           a->field == b->field && memcmp(&a->span, &b->span, sizeof a->span) == 0;
}

/* For a profile that is loaded. It then adds nothing, and gives KP_NONE for what is new. */
void kp_profile_index_freeze(struct kp_profile_index *index);
void kp_profile_index_release(struct kp_profile_index *index);

/* Each returns a position in the profile's table. */
uint32_t kp_profile_index_section(struct kp_profile_index *index, uint32_t image, const char *name);
uint32_t kp_profile_index_location(struct kp_profile_index *index, struct kp_location location);
uint32_t kp_profile_index_node(struct kp_profile_index *index, struct kp_stack_node node);
uint32_t kp_profile_index_task(struct kp_profile_index *index, const struct kp_task *task);
/* `cell` must have no amounts yet. */
uint32_t kp_profile_index_cell(struct kp_profile_index *index, const struct kp_cell *cell);

/* These search for a few dozen at once, and add nothing: see known_stacks.h. */
void kp_profile_index_find_locations(const struct kp_profile_index *index,
                                     const struct kp_location *wanted, size_t count,
                                     uint32_t *found);
void kp_profile_index_find_nodes(const struct kp_profile_index *index,
                                 const struct kp_stack_node *wanted, size_t count, uint32_t *found);
void kp_profile_index_find_cells(const struct kp_profile_index *index, const struct kp_cell *wanted,
                                 size_t count, uint32_t *found);

#endif
