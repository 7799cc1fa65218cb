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
#include "view/findings/summary.h"

/* Whether --format, which may be NULL, asks for this. */
bool kp_is_quickfix(const char *format);
/* All its findings. Its notes go to the options' listener. */
KP_RESULT kp_quickfix_deliver_summary(const struct kp_summary *summary,
                                      const struct kp_report_options *options);
/* The table of kp_hot_lines_view(). */
void kp_quickfix_write_hot_lines(FILE *out, const struct kp_table *table);

#endif
