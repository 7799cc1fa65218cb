/*
 * Which samples a command is to read: OProfile's profile specifications, and options beside them.
 */
#ifndef KP_PROFILE_SELECT_SELECTION_H
#define KP_PROFILE_SELECT_SELECTION_H

#include "profile/select/measure.h"
#include "store/format/block.h"

enum kp_tag {
    KP_TAG_IMAGE,
    KP_TAG_IMAGE_EXCLUDE,
    KP_TAG_LIB_IMAGE,
    KP_TAG_LIB_IMAGE_EXCLUDE,
    KP_TAG_BUILD,
    KP_TAG_SOURCE,
    KP_TAG_FUNCTION,
    KP_TAG_ARCHIVE,
    KP_TAG_SESSION,
    KP_TAG_SESSION_EXCLUDE,
    KP_TAG_EVENT,
    KP_TAG_COUNT,
    KP_TAG_UNIT_MASK,
    KP_TAG_CPU,
    KP_TAG_TGID,
    KP_TAG_TID,
    KP_TAG_COMM,
    KP_TAG_CONTEXT,
    KP_TAG_SINCE,
    KP_TAG_UNTIL,
    KP_TAG_DEVICE,
    KP_TAGS
};

/* The command line owns the strings, which are NULL where not given. */
struct kp_selection_options {
    struct kp_strings image_paths, roots;
    char *since, *until, *demangle;
    bool no_idle, exclude_dependent;
};

extern const struct kp_option kp_selection_option_table[];

/*
 * It owns `values`, and borrows all else. A sample must pass every tag, and passes one by any of
 * its values. Names and times stay as they were typed until it is opened (reading.h), since what
 * they mean depends on the sessions. It must not change while it is open.
 */
struct kp_selection {
    struct kp_strings values[KP_TAGS]; /* a tag with none selects everything */
    const struct kp_selection_options *options;
    const char *session_dir;
    bool all_sessions;   /* of the directory, where none is named */
    bool all_builds;     /* a name means every build, not the newest */
    uint64_t not_before; /* narrows the time range further */
    const struct kp_notes *notes;
    enum kp_measure measure;
    bool idle_waits; /* waiting for work counts as a cost */

    /* What opening it has found out, for the commands that are suggested. */
    struct kp_short_text dated_since, dated_until; /* "" if the typed time is as good */
    const bool *has_binary_here; /* in or below the current folder; its reading's, or NULL */
};

const char *kp_tag_name(enum kp_tag tag);
/* A selection of everything that the command line's options allow. */
struct kp_selection kp_selection_make(const struct kp_cli *cli,
                                      const struct kp_selection_options *options);
/* Adds "tag:value,value", or a bare image name. */
KP_RESULT kp_selection_add(struct kp_selection *selection, const char *word);
KP_RESULT kp_selection_add_all(struct kp_selection *selection, const struct kp_strings *words);
KP_RESULT kp_selection_set_measure(struct kp_selection *selection,
                                   const struct kp_measure_options *options);
/* Checks the options, which kp_selection_make() only borrows. */
KP_RESULT kp_selection_check(const struct kp_selection *selection);

bool kp_has_braces(const struct kp_strings *words);
/* Adds "SHARED { OLD } { NEW }" to two selections. */
KP_RESULT kp_selection_add_braces(struct kp_selection sides[2], const struct kp_strings *words);
/* With `values` of its own, so it is released by itself. */
struct kp_selection kp_selection_copy(const struct kp_selection *selection);
void kp_selection_release(struct kp_selection *selection);
#define KP_AUTO_SELECTION KP_CLEANUP(kp_selection_release)

bool kp_selection_takes_event(const struct kp_selection *selection,
                              const struct kp_event_info *event);
bool kp_selection_takes_task(const struct kp_selection *selection, const struct kp_task *task);
bool kp_selection_takes_cpu(const struct kp_selection *selection, uint32_t cpu);
bool kp_selection_takes_context(const struct kp_selection *selection, enum kp_context context);
/* The tag that selects binaries: beside lib-image:, image: means the program. */
enum kp_tag kp_selection_image_tag(const struct kp_selection *selection);
/* Whether it has source: or function:, which pick code within binaries. */
bool kp_selection_has_patterns(const struct kp_selection *selection);
/* The words that narrow it, other than to binaries and sessions. The caller frees them. */
char *kp_selection_row_filters(const struct kp_selection *selection);
/* Whether a word is NAME@BUILD, as reports label one of several builds. */
bool kp_is_build_label(const char *word);

#endif
