/*
 * Every build of every binary in some sessions, which of them a selection means, and what each is
 * called in a report. A bare name means the newest build that has samples in the selected time.
 */
#ifndef KP_PROFILE_SELECT_IMAGE_SET_H
#define KP_PROFILE_SELECT_IMAGE_SET_H

#include "base/map.h"
#include "profile/select/time_ranges.h"

/* Its set owns it. Once the set is chosen, other threads may read all that is not a count. */
struct kp_profile_image {
    struct kp_image image;
    char *label; /* the name, with the start of the build id where builds must be told apart */
    uint64_t samples, last_seen, last_load; /* whatever the selection */
    uint64_t selected_samples;              /* whose innermost frame it has */
    bool selected, excluded;                /* never both */
    /* For the builds of a binary that was named: how much each ran, against the others. */
    uint64_t samples_in_range;
    bool counted;
    struct kp_binary *binary; /* see kp_reading_symbols_of() */
    /* Set if it stands for only some address ranges of a binary. The reading's set owns it. */
    struct kp_excerpt *excerpt;
    bool has_excerpts; /* it stands for the rest */
};

/* Whether any of a binary's code may be selected, so that its rows must be read. */
static inline bool kp_is_wanted(const struct kp_profile_image *image)
{
    return image->selected || image->has_excerpts;
}

/* A driver is a set of address ranges: all of a module, or an excerpt of any binary. */
static inline bool kp_is_driver(const struct kp_profile_image *image)
{
    return image->excerpt || image->image.kind == KP_IMAGE_MODULE;
}

KP_DEFINE_MAP_TYPE(kp_image_keys, const struct kp_image *)

/* Laid out as a KP_VEC. An image keeps its position and its address while the set lives.
 */
struct kp_image_set {
    struct kp_profile_image **at;
    size_t count, capacity;
    struct kp_image_keys keys; /* in the same order */
    bool narrowed;             /* the selection picks binaries or builds */
    bool is_copy;
    uint32_t first_excerpt;      /* they follow each other from here on: see excerpts.h */
    struct kp_strings unmatched; /* its words that mean no binary */
    struct kp_strings files;     /* the binaries that it names by their paths */
};

/*
 * Fills an empty set. With `stacks`, a build has also run if it was only a caller. The selection's
 * notes hear of other builds.
 */
KP_RESULT kp_image_set_choose(struct kp_image_set *set, const struct kp_session_set *sessions,
                              const kp_slices *ranges, const struct kp_selection *selection,
                              bool stacks);
struct kp_image_set kp_image_set_copy(const struct kp_image_set *set);
void kp_image_set_release(struct kp_image_set *set);

/* The image's position, or KP_NONE. */
uint32_t kp_image_set_find(const struct kp_image_set *set, const struct kp_image *image);
/* The same, but an image that is new is added, not selected, under its own name. */
uint32_t kp_image_set_add(struct kp_image_set *set, const struct kp_image *image);
/* Adds a copy with an image and a label of its own. The set takes its excerpt over. */
uint32_t kp_image_set_append(struct kp_image_set *set, const struct kp_profile_image *original);
/* Whether a report may have rows of more than one image. */
bool kp_image_set_has_several(const struct kp_image_set *set);

/* Whether two images are builds of one binary, and whether one build came after another. */
bool kp_is_same_binary(const struct kp_image *a, const struct kp_image *b);
bool kp_is_newer(const struct kp_profile_image *a, const struct kp_profile_image *b);

#endif
