/* kp_annotate's views: the hottest lines ranked, and whole functions or files with their costs. */
#ifndef KP_VIEW_REPORT_ANNOTATION_H
#define KP_VIEW_REPORT_ANNOTATION_H

#include "view/columns.h"
#include "view/header.h"
#include "view/report/listing.h"

/* The command line owns the patterns, which match a file's path or its last part. */
struct kp_annotation_options {
    struct kp_strings include_files, exclude_files;
    bool source, assembly;
    bool whole_files; /* list by file and not by function; never with `assembly` */
    bool found_paths; /* ranked lines name their files by where these lie now */
};

/* It owns both. The listing is empty where assembly was asked for and there is no code to show. */
struct kp_annotated_function {
    char *title;
    struct kp_listing listing;
};

struct kp_annotated_file {
    const struct kp_source *source; /* the annotator's */
    struct kp_amount total;         /* of the first event */
    struct kp_listing listing;
};

/* It has functions or files, heaviest first. It borrows its annotator and its command. */
struct kp_annotation {
    struct kp_annotator *annotator;
    const char *command;
    struct kp_header header;
    KP_VEC(struct kp_annotated_function) functions;
    KP_VEC(struct kp_annotated_file) files;
};

/*
 * Set `annotator`, which must have been started, and `command` first. Release it after an error
 * too.
 */
KP_RESULT kp_annotation_compute(struct kp_annotation *annotation,
                                const struct kp_view_options *view,
                                const struct kp_annotation_options *options);
void kp_annotation_release(struct kp_annotation *annotation);

/* Fills the view's table with the `wanted` hottest lines of one event. None at all is an error. */
KP_RESULT kp_hot_lines_view(const struct kp_view *view, struct kp_annotator *annotator,
                            const struct kp_annotation_options *options, uint64_t wanted);

#endif
