/* --tree: whole stacks of one event, top-down or bottom-up. The profile must keep its stacks. */
#ifndef KP_VIEW_REPORT_TREE_H
#define KP_VIEW_REPORT_TREE_H

#include "view/columns.h"

KP_RESULT kp_tree_view(const struct kp_view *view, bool callers);

#endif
