/* kp_report --stalls: each stall's story, as text, JSON or CSV. */
#ifndef KP_RENDER_STALLS_H
#define KP_RENDER_STALLS_H

#include "base/json_writer.h"
#include "render/report.h"
#include "view/stalls/stalls.h"

/* Opens the output, writes them under their profile's header, and closes it. */
KP_RESULT kp_stalls_deliver(const struct kp_stalls *stalls,
                            const struct kp_report_options *options);
/* As members of an object that the caller has begun. */
void kp_json_story_step(struct kp_json *json, const struct kp_story_step *step);

#endif
