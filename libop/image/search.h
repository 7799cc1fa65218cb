/*
 * Finding a build's files. Names only suggest where to look: a file counts if its build id matches.
 */
#ifndef KP_IMAGE_SEARCH_H
#define KP_IMAGE_SEARCH_H

#include "image/elf_file.h"

struct kp_search {
    struct kp_strings files;       /* named by the user */
    struct kp_strings directories; /* searched to any depth */
    struct kp_strings releases;    /* of the kernels that were sampled */
    struct kp_strings roots;       /* to try before "/" */
    bool here;                     /* look in the current directory */

    /* Private: the files under `directories`, listed on first use. */
    struct kp_strings listing;
    bool listed;
};

/* A file of this build that has `part`, or NULL. `link` is a debug link to follow, or NULL. */
struct kp_elf *kp_search_find(struct kp_search *search, const struct kp_image *image,
                              enum kp_part part, const char *link);
void kp_search_release(struct kp_search *search);

#endif
