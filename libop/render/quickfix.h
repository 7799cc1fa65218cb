/*
 * One line for each source line, as a compiler writes them, so that an editor can jump there:
 *
 *     /home/me/dpNic/dpNic.c:212: 31.5% in dp_xmit
 *
 * A cost with no known line is listed too, under its binary's name in brackets.
 */
#ifndef KP_RENDER_QUICKFIX_H
#define KP_RENDER_QUICKFIX_H

#include "render/report.h"

/* Whether --format, which may be NULL, asks for this. */
bool kp_is_quickfix(const char *format);
/* `line` is "FILE:LINE", or "". */
void kp_quickfix_write(FILE *out, const char *line, const char *image, const char *text);
/* The table of kp_hot_lines_view(). */
void kp_quickfix_write_hot_lines(FILE *out, const struct kp_table *table);

#endif
