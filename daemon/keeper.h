/*
 * Holds on to what a report will need of each build: a module's symbols and the file that was
 * loaded, the vdso, and programs that cannot be found under their path. All of it waits in memory
 * and reaches the disk, from the writing thread, with the build's first sample.
 */
#ifndef KP_DAEMON_KEEPER_H
#define KP_DAEMON_KEEPER_H

#include "image/search.h"
#include "image/symtab.h"
#include "kernel_map.h"
#include "store/batch.h"

struct keepsake {
    struct kp_image image;
    struct kp_symtab symbols;
    struct kp_elf *file;
    bool listed; /* kallsyms has been read for it */
    bool owed;   /* its samples are on disk, but storing it failed */
};

struct keepsakes {
    struct keepsake *at;
    size_t count, capacity;
};

struct keeper {
    struct keepsakes waiting;
    struct kp_names seen; /* the settled programs */
};

/* The build's keepsake, made empty if there is none. It moves when another is made. */
struct keepsake *keeper_get(struct keeper *keeper, const struct kp_image *image);
/* Whether `path` is the module's file. If so it is copied at once, as a rebuild may be coming. */
bool keeper_offer_module(struct keeper *keeper, const struct kp_image *module, const char *path);
/* A program is settled once it has been found at its path, or kept. */
bool keeper_is_settled(const struct keeper *keeper, const struct kp_image *image);
void keeper_settle(struct keeper *keeper, const struct kp_image *image);
/*
 * Moves the keepsakes of the builds in `batch` to `due`, and drops those of modules that are gone.
 */
void keeper_collect(struct keeper *keeper, const struct kp_batch *batch,
                    const struct kernel_map *map, struct keepsakes *due);
/* Takes back what could not be stored. */
void keeper_return(struct keeper *keeper, struct keepsakes *due, bool samples_stored);
/* Call when kept files may have been deleted. */
void keeper_forget(struct keeper *keeper);
void keeper_release(struct keeper *keeper);

/* Stores and removes each keepsake that it can, and returns the first failure. Missing modules are
 * searched for. */
KP_RESULT keepsakes_store(struct keepsakes *due, int dir, struct kp_search *search);
void keepsakes_release(struct keepsakes *keepsakes);

#endif
