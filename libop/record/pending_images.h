/*
 * What a report will need of a build, while it waits in memory: a module's symbols and the file
 * that was loaded, and which programs have run. Most builds are never sampled, so it is written to
 * images/ only with the first batch that mentions the build. keeping.h does that.
 */
#ifndef KP_RECORD_PENDING_IMAGES_H
#define KP_RECORD_PENDING_IMAGES_H

#include "base/blocking_call.h"
#include "base/readers.h"
#include "image/search.h"
#include "image/symtab.h"
#include "store/format/batch.h"

struct kp_pending_image {
    struct kp_image image;
    struct kp_symtab symbols;
    /*
     * To keep a copy of, or -1. It is in memory or opened with O_PATH, as closing any other can
     * block. It may be compressed, and is then not yet known to be this build.
     */
    int file;
    bool has_dwarf;
    struct kp_readers readers; /* of the original */
    /* The reading of it for keeping.h, if that has begun. The call owns the fetch. */
    struct kp_blocking_call *call;
    struct kp_fetch *fetch;
    bool needed;     /* samples that mention it are on disk, or may be */
    bool may_wait;   /* it is a loaded module, and nobody has asked for this commit */
    bool is_put_off; /* `file` is a copy of the installed one, which is yet to be unpacked */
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
void kp_pending_image_offer_file(struct kp_pending_image *pending, int file, bool has_dwarf,
                                 struct kp_readers readers);
void kp_pending_image_release(struct kp_pending_image *pending);

/* Whether it is to be written with this batch. */
bool kp_pending_image_is_due(const struct kp_pending_image *pending, const struct kp_batch *batch);
/* Moves the entries that `batch` needs to `due`. Of the others, only those that are `in_use` stay.
 */
void kp_pending_images_collect(struct kp_pending_images *images, const struct kp_batch *batch,
                               bool (*in_use)(void *context, const struct kp_image *image),
                               void *context, struct kp_pending_images *due);
/* Moves back what could not be stored, for the next batch to try again. */
void kp_pending_images_return(struct kp_pending_images *images, struct kp_pending_images *due,
                              bool samples_stored);
void kp_pending_images_release(struct kp_pending_images *images);

#endif
