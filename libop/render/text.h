/* Headers and tables as text: in opreport's layout for scripts, and fitted to a terminal. */
#ifndef KP_RENDER_TEXT_H
#define KP_RENDER_TEXT_H

#include "render/output.h"
#include "view/header.h"
#include "view/table.h"

/* Each line starts with `prefix`. */
void kp_text_write_header(FILE *out, const struct kp_header *header, const char *prefix);
/* The rows, and then each section that has any. */
void kp_text_write_table(FILE *out, const struct kp_table *table, bool titles);

#endif
