/* Views of callers and callees, of one event. The profile must keep its stacks. */
#ifndef KP_VIEW_REPORT_GRAPH_H
#define KP_VIEW_REPORT_GRAPH_H

#include "view/columns.h"

/* -c: each function between its callers and its callees. */
KP_RESULT kp_callgraph_view(const struct kp_view *view);
/* --inclusive: each function with all that it calls. */
KP_RESULT kp_inclusive_view(const struct kp_view *view);
/* --boundary: the calls into the selected binaries, and out of them. */
KP_RESULT kp_boundary_view(const struct kp_view *view);

#endif
