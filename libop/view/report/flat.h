/* Tables of costs by image, function, line, address or any other dimension: -l, -d and --by. */
#ifndef KP_VIEW_REPORT_FLAT_H
#define KP_VIEW_REPORT_FLAT_H

#include "view/columns.h"

/* The profile must tell `options->by` apart, and stacks if `options->inclusive` is set. */
KP_RESULT kp_flat_view(const struct kp_view *view);

#endif
