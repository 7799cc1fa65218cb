/*
 * Pages that are one file each and need no network. All that comes from a profile is JSON in the
 * page, in the shape that page/types.js describes; the scripts in page/ draw it.
 */
#ifndef KP_RENDER_HTML_H
#define KP_RENDER_HTML_H

#include "render/output.h"
#include "view/page/diff_page.h"
#include "view/page/page.h"

void kp_html_write(FILE *out, const struct kp_page *page);
void kp_html_write_diff(FILE *out, const struct kp_diff_page *page);

#endif
