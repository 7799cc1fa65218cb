/* Annotated source and assembly as text, in opannotate's layout. */
#ifndef KP_RENDER_ANNOTATION_H
#define KP_RENDER_ANNOTATION_H

#include "render/output.h"
#include "view/report/annotation.h"

/* The banner, and then each function or file. */
void kp_annotation_write(FILE *out, const struct kp_annotation *annotation);
/*
 * Each file under a directory, at the path that it was built from, with a banner of its own. That
 * path comes from debug info, so it is kept from leading out of the directory or onto the source
 * itself. A file that was not found gets a note.
 */
KP_RESULT kp_annotation_write_files(const char *directory, const struct kp_annotation *annotation,
                                    const struct kp_notes *notes);

#endif
