/*
 * A driver is a set of address ranges. A module has an image to itself, and any other driver is an
 * excerpt of one. This is the one place that turns what users type into such ranges:
 *
 *     rtc_cmos                     from modules.builtin.ranges, or from the source map
 *     source:drivers/tty/serial/   from the source map
 *     function:cmos_*              from the functions
 *
 * Nothing is guessed. The code of an error is ENOENT if the build has no such thing, and ENODATA if
 * the tables at hand cannot tell; its message then says what to give.
 */
#ifndef KP_IMAGE_EXCERPT_H
#define KP_IMAGE_EXCERPT_H

#include "image/elf_file.h"
#include "image/symtab.h"

enum kp_code_table {
    KP_TABLE_FUNCTIONS,
    KP_TABLE_BUILTIN,       /* see builtin_list.h */
    KP_TABLE_SOURCES,       /* see source_map.h */
    KP_TABLE_LOCAL_SOURCES, /* the same, but worth no download */
};

/* What is known of one build. A table is asked for only when it is needed, and may be empty. */
struct kp_code_tables {
    const struct kp_image *image;
    const struct kp_symtab *(*get)(void *context, enum kp_code_table table);
    const char *(*vmlinux)(void *context); /* the path of one with this build id, or "" */
    void *context;
    const char *remedy; /* how to give a file or its folder, as in "with -p" */
};

/* Zeroed, it is empty. Once it is filled it does not change, so threads may share it. */
struct kp_excerpt {
    struct kp_symtab code;
    struct kp_symtab doubtful; /* functions beside that, which file symbols do not place */
    char *origin;              /* of a built-in driver's ranges, in words; or NULL */
    struct kp_image whole;     /* the caller's to set */
};

/* Each of these adds to the excerpt. */
KP_RESULT kp_excerpt_add_driver(struct kp_excerpt *excerpt, const struct kp_code_tables *kernel,
                                const char *name);
KP_RESULT kp_excerpt_add_source(struct kp_excerpt *excerpt, const struct kp_code_tables *tables,
                                const char *pattern);
KP_RESULT kp_excerpt_add_functions(struct kp_excerpt *excerpt, const struct kp_code_tables *tables,
                                   const char *pattern);
/* Any of the three by its tag, or what kp_excerpt_offsets() gives, which needs no `kernel`. */
KP_RESULT kp_excerpt_add_word(struct kp_excerpt *excerpt, const struct kp_code_tables *kernel,
                              const char *word);
/* Keeps the stretches that start within `outer`, which must be the coarser of the two. */
void kp_excerpt_narrow(struct kp_excerpt *excerpt, const struct kp_excerpt *outer);
void kp_excerpt_destroy(struct kp_excerpt *excerpt);
KP_DEFINE_AUTO(kp_excerpt)

/* Adds the words of a comma list. As in a report, a tag holds for those after it: function:a,b. */
void kp_excerpt_split_words(const char *list, struct kp_strings *words);
/* Whether a word can be the name of a built-in driver. */
bool kp_is_driver_name(const char *word);
/* A sentence about its doubtful functions, which the caller frees; NULL if it has none. */
char *kp_excerpt_doubt(const struct kp_excerpt *excerpt);
/*
 * Ranges for the recorder (driver_ranges.h) that hold all of the kernel's code that is or may be in
 * the excerpt, as in "offsets:7f3a10-7f5c62+a01000-a01230". NULL if it is too scattered for that.
 * The caller frees the text.
 */
char *kp_excerpt_offsets(const struct kp_excerpt *excerpt);

#endif
