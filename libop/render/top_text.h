/* A screen of kp_top as plain text, for a pipe, a log or a terminal that can only print. */
#ifndef KP_RENDER_TOP_TEXT_H
#define KP_RENDER_TOP_TEXT_H

#include <stdio.h>

#include "view/top.h"

/* It ends with an empty line. No name is cut, and rows past `most_rows` are counted. */
void kp_top_write_text(FILE *out, const struct kp_top *top, uint64_t most_rows);

/* "Note: TEXT" or "Warning: TEXT". The caller frees it. */
char *kp_top_label_note(const struct kp_kept_note *note);

#endif
