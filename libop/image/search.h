/*
 * Finding a build's files on this machine. Names only suggest where to look: a file counts if its
 * build id matches or, for a program that has none, the checksum in its debug link.
 */
#ifndef KP_IMAGE_SEARCH_H
#define KP_IMAGE_SEARCH_H

#include "image/elf_file.h"

/* The files under some directories, listed on first use. */
struct kp_file_list {
    struct kp_strings paths;
    bool listed;
};

/* Somewhere beyond this machine's files to get a build's code from. A zeroed one is nowhere. */
struct kp_last_resort {
    struct kp_elf *(*find)(void *context, const struct kp_image *image);
    void *context;
};

/*
 * Zero it, and fill in the paths before the first search. It owns their strings, and belongs to
 * one thread. Directories are listed only once, so a file that appears later is not found.
 */
struct kp_search {
    struct kp_strings files;       /* named by the user */
    struct kp_strings directories; /* searched to any depth */
    struct kp_strings releases;    /* of the kernels that were sampled */
    struct kp_strings roots;       /* to try before "/" */
    bool here;                     /* look in the current directory */
    uint32_t section_count;        /* if not 0, a file here must have that many */
    struct kp_last_resort last_resort;

    /* Why the last search may have missed its file, or NULL. The caller may take it. */
    struct kp_error *obstacle;

    struct kp_file_list under_directories, in_debug_packages;
};

/*
 * A file of this build that has `part`, which the caller destroys, or NULL. `code` is the build's
 * code, whose debug link is followed, or NULL. doc/names.md has the order of the paths.
 */
struct kp_elf *kp_search_find(struct kp_search *search, const struct kp_image *image,
                              enum kp_part part, const struct kp_elf *code);
/* Where modprobe would load a module of that name from, whatever its build, or NULL. Free it. */
char *kp_search_installed_path(const char *release, const char *module);
/* Adds the paths to which a file with no build id may have moved from `path`. */
void kp_search_candidates(struct kp_search *search, const char *path, struct kp_strings *paths);
void kp_search_release(struct kp_search *search);

/* Whether a failure to open a guessed path only means that the guess was wrong. */
bool kp_search_is_miss(const struct kp_error *error);

#endif
