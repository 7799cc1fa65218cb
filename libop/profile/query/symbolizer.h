/*
 * Gives a profile's locations their functions and source lines. Binaries are opened, and names are
 * looked up, only when they are first asked for. That moves `functions` and `lines`, so keep
 * positions in them, not pointers. A function's label may change when another of its name turns up.
 *
 * It borrows its profile, and belongs to one thread: libbfd is not thread-safe.
 */
#ifndef KP_PROFILE_QUERY_SYMBOLIZER_H
#define KP_PROFILE_QUERY_SYMBOLIZER_H

#include "kernel/roles.h"
#include "profile/profile.h"
#include "symbols/binary.h"

/* The symbolizer owns its name and label. `image` is a position in the profile's images. */
struct kp_function {
    uint32_t image;
    const char *section;
    uint64_t offset, size; /* the size is 0 for a label, such as "(no symbols)" */
    char *name;
    char *label; /* the name, with its file where two functions share it */
    const char *file;
    uint32_t namesake; /* the one before it with the same image and name, or KP_NONE */
    bool has_roles;
    kp_roles roles; /* ask kp_function_roles() */
};

KP_DEFINE_MAP_TYPE(kp_function_map, struct kp_function)

/*
 * `own` is the line of the function's own file that `inner` was inlined into, or else `inner`. If
 * that is a helper's too, `outer` is the line of the function itself that called it; else `own`.
 * Without debug info the files are "" and the lines 0.
 */
struct kp_line {
    struct kp_position inner, own, outer;
};

KP_DEFINE_MAP_TYPE(kp_line_map, struct kp_line)

/* The latest function to get a name in an image. It borrows that function's name. */
struct kp_latest_name {
    uint32_t image;
    const char *name;
    uint32_t function;
};

KP_DEFINE_MAP_TYPE(kp_latest_names, struct kp_latest_name)

/* Where its binaries come from. They outlive it, and by default are its reading's. */
struct kp_binary_lender {
    struct kp_binary *(*lend)(void *context, const struct kp_image *image);
    void *context;
};

struct kp_symbolizer {
    struct kp_profile *profile;
    struct kp_finder finder;
    struct kp_function_map functions;
    struct kp_line_map lines;

    /* Private. */
    struct kp_binary_lender lender;
    struct kp_binary **binaries;     /* by image */
    uint32_t *function_of, *line_of; /* by location; KP_NONE until it is asked for */
    struct kp_latest_names latest_names;
    struct kp_strings explained;
};

/* The profile must be fully loaded. */
struct kp_symbolizer *kp_symbolizer_create(struct kp_profile *profile);
struct kp_symbolizer *kp_symbolizer_create_borrowing(struct kp_profile *profile,
                                                     struct kp_binary_lender lender);
void kp_symbolizer_destroy(struct kp_symbolizer *symbolizer);
KP_DEFINE_AUTO(kp_symbolizer)

/* Never NULL, though no file of it may be found. It is not the caller's to destroy. */
struct kp_binary *kp_symbolizer_binary(struct kp_symbolizer *symbolizer, uint32_t image);
/* These two return a location's position in `functions` and in `lines`. */
uint32_t kp_symbolizer_function(struct kp_symbolizer *symbolizer, uint32_t location);
uint32_t kp_symbolizer_line(struct kp_symbolizer *symbolizer, uint32_t location);
/* The line of another offset in a location's section. */
uint32_t kp_symbolizer_line_near(struct kp_symbolizer *symbolizer, uint32_t location,
                                 uint64_t offset);
/*
 * The line at which a waker's frame woke a task. A frame at a function's very start stands for a
 * tail call: its line is that of the jump to an unlock, or none.
 */
uint32_t kp_symbolizer_waker_line(struct kp_symbolizer *symbolizer, uint32_t location);
/* The same for the line at which a frame waited. */
uint32_t kp_symbolizer_wait_line(struct kp_symbolizer *symbolizer, uint32_t location);
/* The line of any instruction, sampled or not. */
struct kp_line kp_symbolizer_line_at(struct kp_symbolizer *symbolizer, uint32_t image,
                                     const char *section, uint64_t offset);
/* Where a function is defined. */
struct kp_position kp_symbolizer_definition(struct kp_symbolizer *symbolizer, uint32_t function);
/* Says, once, why an image has no source lines, if it has none. */
void kp_symbolizer_explain_lines(struct kp_symbolizer *symbolizer, uint32_t image);

/* Orders two functions by name, and then by image. */
int kp_function_compare(const struct kp_symbolizer *symbolizer, uint32_t a, uint32_t b);
/* Whether `label` is NAME[FILE] or NAME[ADDRESS] of this function, needed or not. */
bool kp_function_has_label(const struct kp_function *function, const char *label);

/* False for KP_NONE. */
static inline bool kp_function_is_selected(const struct kp_symbolizer *symbolizer,
                                           uint32_t function)
{
    return function != KP_NONE &&
           symbolizer->profile->images.at[symbolizer->functions.at[function].image]->selected;
}

/* Whether it is the made-up frame of kp_cell_has_marker(). */
static inline bool kp_function_is_marker(const struct kp_symbolizer *symbolizer, uint32_t function)
{
    const struct kp_image *image =
        &symbolizer->profile->images.at[symbolizer->functions.at[function].image]->image;

    return kp_image_is_label(image, KP_LABEL_STATE);
}

static inline int kp_position_compare(const struct kp_position *a, const struct kp_position *b)
{
    return kp_equal(a->file, b->file) ? KP_COMPARE(a->line, b->line) : strcmp(a->file, b->file);
}

static inline bool kp_line_is_from_elsewhere(const struct kp_line *line)
{
    return !kp_equal(line->inner.file, line->own.file);
}

static inline bool kp_line_is_in_helper(const struct kp_line *line)
{
    return line->own.line != line->outer.line;
}

#endif
