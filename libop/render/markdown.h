/* Markdown as GitHub and GitLab read it, for a merge request. Other people's text stays text in it.
 */
#ifndef KP_RENDER_MARKDOWN_H
#define KP_RENDER_MARKDOWN_H

#include "render/output.h"
#include "view/table.h"

/* `prefix` is markup, and `text` is not. */
void kp_markdown_write_line(FILE *out, const char *prefix, const char *text);
/* The columns that text has. */
void kp_markdown_write_table(FILE *out, const struct kp_table *table);

#endif
