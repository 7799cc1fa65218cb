/* A result of kp_calls as text, as the JSON document that is stored, or its main table as CSV. */
#ifndef KP_RENDER_CALLS_H
#define KP_RENDER_CALLS_H

#include "render/output.h"
#include "view/calls/calls.h"

void kp_calls_write_text(FILE *out, const struct kp_calls_view *view);
void kp_calls_write(FILE *out, const struct kp_calls_result *result, enum kp_output_format format,
                    bool histograms);

#endif
