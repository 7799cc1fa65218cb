/*
 * The binaries of a series of profiles of one running daemon. Reading the kernel's symbols takes
 * longer than all else in a refresh, so a binary is read once, and again only when the daemon has
 * learned more of it. It belongs to one thread, and must not move.
 */
#ifndef KP_PROFILE_LIVE_BINARY_CACHE_H
#define KP_PROFILE_LIVE_BINARY_CACHE_H

#include "control/recent.h"
#include "profile/live/function_block.h"

struct kp_cached_binary;

/* Zero it, and set up the finder. */
struct kp_binary_cache {
    struct kp_finder finder;
    const struct kp_recent *recent; /* borrowed, for the symbols that are not on disk yet */
    KP_VEC(struct kp_cached_binary *) entries;
};

/* Takes a struct kp_binary_cache. The binary lasts until the next kp_binary_cache_refresh(). */
struct kp_binary *kp_binary_cache_get(void *cache, const struct kp_image *image);
/* The functions of one of a batch's blocks. They are lent for just as long. */
struct kp_function_block kp_binary_cache_function_block(struct kp_binary_cache *cache,
                                                        const struct kp_recent_batch *batch,
                                                        size_t position);
/* Forgets the binaries that `recent` has outdated, and those that have long been unused. */
void kp_binary_cache_refresh(struct kp_binary_cache *cache);
void kp_binary_cache_release(struct kp_binary_cache *cache);

#endif
