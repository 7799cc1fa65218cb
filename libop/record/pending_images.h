/*
 * What a report will need of a build, while it waits in memory: a module's symbols and the file
 * that was loaded, the vdso, and programs that cannot be found under their path. Most builds are
 * never sampled, so it is written to images/ only with the first batch that mentions the build.
 */
#ifndef KP_RECORD_PENDING_IMAGES_H
#define KP_RECORD_PENDING_IMAGES_H

#include "image/search.h"
#include "image/symtab.h"
#include "store/format/batch.h"

struct kp_pending_image {
    struct kp_image image;
    struct kp_symtab symbols;
    int file; /* or -1. It may be compressed, and is then not yet known to be this build */
    bool has_dwarf;
    bool needed; /* samples that mention it are on disk, or may be */
};

/* A zeroed list is empty. One thread has it at a time. */
struct kp_pending_images {
    struct kp_pending_image *at;
    size_t count, capacity;
};

/* The build's entry, made empty if there is none. It moves when another is made. */
struct kp_pending_image *kp_pending_images_get(struct kp_pending_images *images,
                                               const struct kp_image *image);
/* Finishes the table and takes it over, unless the build has one with more symbols. */
void kp_pending_image_offer_symbols(struct kp_pending_image *pending, struct kp_symtab *table);
/* Takes over a descriptor, and keeps it unless the build has as good a file. */
void kp_pending_image_offer_file(struct kp_pending_image *pending, int file, bool has_dwarf);

/* Whether it is to be written with this batch. */
bool kp_pending_image_is_due(const struct kp_pending_image *pending, const struct kp_batch *batch);
/* Moves the entries that `batch` needs to `due`. Of the others, only those that are `in_use` stay.
 */
void kp_pending_images_collect(struct kp_pending_images *images, const struct kp_batch *batch,
                               bool (*in_use)(void *context, const struct kp_image *image),
                               void *context, struct kp_pending_images *due);
/*
 * Writes and removes each entry that it can, and returns the first failure. A module with no file
 * is searched for. This is slow: it unpacks, copies and syncs.
 */
KP_RESULT kp_pending_images_store(struct kp_pending_images *due, int dir, struct kp_search *search);
/* Moves back what could not be stored, for the next batch to try again. */
void kp_pending_images_return(struct kp_pending_images *images, struct kp_pending_images *due,
                              bool samples_stored);
void kp_pending_images_release(struct kp_pending_images *images);

#endif
