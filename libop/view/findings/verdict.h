/* The summary's conclusion in one sentence, which never clears what the recording could not see. */
#ifndef KP_VIEW_FINDINGS_VERDICT_H
#define KP_VIEW_FINDINGS_VERDICT_H

#include "view/findings/ranking.h"

/*
 * `running` is the driver's time on the CPU, and `blind_to` has items such as "its waits". The
 * caller frees it.
 */
char *kp_verdict_text(const struct kp_findings *findings, uint64_t running,
                      const struct kp_strings *blind_to);

#endif
