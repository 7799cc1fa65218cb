/* Stalls and lanes in the page's data (html.h), as page/types.js describes them. */
#ifndef KP_RENDER_HTML_STALLS_H
#define KP_RENDER_HTML_STALLS_H

#include "base/json_writer.h"
#include "view/page/stall_pages.h"

/* As members of an object that the caller has begun. The page's times count from `origin`. */
void kp_html_put_stalls(struct kp_json *json, const struct kp_page_stalls *page, uint64_t origin);
void kp_html_put_call_lanes(struct kp_json *json, const struct kp_slow_call *call);

#endif
