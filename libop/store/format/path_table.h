/*
 * Finds the node of a stack in a block that is being recorded, by a hash of its whole path.
 *
 *     kp_paths_of(frames, depth, paths);
 *     node = kp_path_table_find(&table, paths[0]); // all frames
 *     node = kp_path_table_find(&table, paths[1]); // all but the innermost
 *
 * The hash is taken to stand for the frames. Even in the largest batch, the chance that two paths
 * share its 96 bits is below 1 in 10^14.
 *
 * This is the only hash table besides base/map.h. Nearly every look at a large table misses the
 * caches, and a map misses twice: for its slot, and for its item. Here a slot holds all that is
 * compared. With a map, the replay of 256 CPUs (tests/bench/run) takes 25% more CPU time.
 */
#ifndef KP_STORE_FORMAT_PATH_TABLE_H
#define KP_STORE_FORMAT_PATH_TABLE_H

#include "image/region.h"

/* A hash of the frames from the outermost to one of them. */
struct kp_path {
    uint64_t first, second;
};

struct kp_path_slot {
    uint64_t first;
    uint32_t second;
    uint32_t node; /* KP_NONE in a free slot */
};

/* Linear probing in `size` slots, a power of two. A zeroed table is empty. */
struct kp_path_table {
    struct kp_path_slot *slots;
    size_t size, used;
};

/* Frames are innermost first. paths[i] becomes the path from the outermost frame to frames[i]. */
void kp_paths_of(const struct kp_frame *frames, size_t depth, struct kp_path *paths);

/* Starts to fetch the memory that a search for the path will need. */
void kp_path_table_prefetch(const struct kp_path_table *table, struct kp_path path);
/* The node, or KP_NONE. */
uint32_t kp_path_table_find(const struct kp_path_table *table, struct kp_path path);
/* The path must not be there yet. */
void kp_path_table_add(struct kp_path_table *table, struct kp_path path, uint32_t node);
void kp_path_table_release(struct kp_path_table *table);

#endif
