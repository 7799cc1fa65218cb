/* A summary as one screen of text, as JSON with all its findings, or as CSV. */
#ifndef KP_RENDER_SUMMARY_H
#define KP_RENDER_SUMMARY_H

#include "render/report.h"
#include "view/findings/summary.h"

/* Opens the output, writes the summary and closes it. */
KP_RESULT kp_summary_deliver(const struct kp_summary *summary,
                             const struct kp_report_options *options);

#endif
