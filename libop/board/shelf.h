/*
 * Where a daemon keeps the names and files of builds: in images/ of its own session directory, or,
 * on a board, in the desktop's. These are the functions of store/session/kept.h, with each call
 * sent over the link if there is one. build_tree.h answers them.
 */
#ifndef KP_BOARD_SHELF_H
#define KP_BOARD_SHELF_H

#include "board/link.h"
#include "image/search.h"
#include "store/session/kept.h"

/* A plain value, which borrows both. */
struct kp_shelf {
    int dir;
    struct kp_link *desktop; /* if this is not NULL, `dir` is not used */
};

bool kp_shelf_has_names(struct kp_shelf shelf, const struct kp_image *image);
KP_RESULT kp_shelf_load_names(struct kp_shelf shelf, const struct kp_image *image,
                              struct kp_symtab *table);
KP_RESULT kp_shelf_save_names(struct kp_shelf shelf, const struct kp_image *image,
                              const struct kp_symtab *table);
/* Whether to read its file and save that. One that is not `at_hand` would be searched for. */
bool kp_shelf_wants_file(struct kp_shelf shelf, const struct kp_image *image, bool at_hand);
KP_RESULT kp_shelf_save_file(struct kp_shelf shelf, const struct kp_image *image,
                             const struct kp_elf *file, struct kp_readers readers);

/* For a search on a board: gets a module's code and symbols from the desktop, if there is one. */
struct kp_last_resort kp_shelf_last_resort(struct kp_link *desktop);

#endif
