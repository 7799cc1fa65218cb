/*
 * Where a report looks for a build's files: kept copies, this machine, debuginfod.
 * Whatever keeps it from a file that may be there is told to `notes`, once.
 */
#ifndef KP_SYMBOLS_FINDER_H
#define KP_SYMBOLS_FINDER_H

#include "store/session/session.h"
#include "symbols/build_folders.h"

/* Zero it and set the first five. It must outlive its binaries, which share its one thread. */
struct kp_finder {
    KP_VEC(const struct kp_session *) sessions; /* borrowed */
    struct kp_search search;
    const struct kp_notes *notes;
    bool mangled; /* leave C++ names as they are */
    char *repair; /* what to say of a kept file that is damaged, or NULL. It frees this */

    /*
     * Set while only names are wanted of a program that has a snapshot. A file that this user may
     * not read is then no cause for a warning, but sets `was_denied`.
     */
    bool snapshot_suffices, was_denied;
    bool server_failed;       /* debuginfod is not asked again */
    bool uses_current_folder; /* so a suggested command needs -p to work in another */
    struct kp_build_folders build_folders;
    struct kp_names warnings;
    /* One binary at a time has files open, so that a report needs few descriptors. */
    const void *open_for;
    struct kp_elf *open[KP_PARTS];
};

/* A file of this build that has `part`, from this machine, or NULL. `code` may be NULL. */
struct kp_elf *kp_finder_find(struct kp_finder *finder, const struct kp_image *image,
                              enum kp_part part, const struct kp_elf *code);
/* The same from the servers in DEBUGINFOD_URLS. */
struct kp_elf *kp_finder_download(struct kp_finder *finder, const struct kp_image *image,
                                  enum kp_part part);
/* A file that a session keeps under `name`, or NULL. `image` is the one that needs it. */
struct kp_elf *kp_finder_open_kept(struct kp_finder *finder, const struct kp_image *image,
                                   const char *name);
/* Takes `error`, if there is one, and warns that `image` may lack names or lines because of it. */
void kp_finder_warn(struct kp_finder *finder, const struct kp_image *image, struct kp_error *error);
void kp_finder_close_files(struct kp_finder *finder);
void kp_finder_release(struct kp_finder *finder);

#endif
