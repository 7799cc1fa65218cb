/* Findings in the results of kp_calls that a profile's sessions hold. */
#ifndef KP_VIEW_FINDINGS_CALLS_H
#define KP_VIEW_FINDINGS_CALLS_H

#include "trace/result/result.h"
#include "view/findings/finding.h"

/* Returns false if no result has looked for slow calls in the selected modules. */
bool kp_find_slow_calls(struct kp_findings *findings, const struct kp_profile *profile);
/* By its start, task, CPU and context. `range` is the selected time of its session. */
bool kp_selection_takes_slow_call(const struct kp_selection *selection, struct kp_slice range,
                                  const struct kp_slow_call *call);
/* By source: and function: too. A result of a build that has since been replaced says nothing of
 * this one. */
bool kp_call_is_of_selected_code(const struct kp_profile *profile,
                                 const struct kp_calls_result *result,
                                 const struct kp_slow_call *call);

#endif
