/*
 * Where results go, and the one way that other people's text gets there. Renderers do not check
 * their writes: a stream keeps its error until it is closed.
 */
#ifndef KP_RENDER_OUTPUT_H
#define KP_RENDER_OUTPUT_H

#include <stdio.h>

#include "base/error.h"

enum kp_output_format {
    KP_FORMAT_TEXT,
    KP_FORMAT_JSON,
    KP_FORMAT_CSV
};

/* `name` may be NULL, for text. */
KP_RESULT kp_output_format_parse(const char *name, enum kp_output_format *format);

/* What would keep kp_output_open() from writing there, for before work that takes long. */
KP_RESULT kp_output_check(const char *path);
/* Empties or creates the file, if replacing.h allows it. A `path` of NULL or "-" gives stdout. */
KP_RESULT kp_output_open(const char *path, FILE **out);
/*
 * Sets *out to NULL. Fails if anything could not be written, unless the reader has closed its pipe.
 * stdout is only flushed: main() judges that.
 */
KP_RESULT kp_output_close(FILE **out);
/* For the ways out that have an error already. */
void kp_output_abandon(FILE **out);
#define KP_AUTO_OUTPUT KP_CLEANUP(kp_output_abandon)

/* Writes text that no terminal will act on, and returns its width. */
size_t kp_put_text(FILE *out, const char *text);
/* `prefix` as it is, then the text and a line feed. */
void kp_put_line(FILE *out, const char *prefix, const char *text);
/* The same, but on a terminal it is broken into lines that fit. */
void kp_put_sentence(FILE *out, const char *prefix, const char *text);

/* An escape sequence for a share this hot; "" unless it is hot and colour is wanted there. */
const char *kp_colour_for(FILE *out, double percent);
#define KP_BOLD "\033[1m"
#define KP_COLOUR_OFF "\033[m"

#endif
