/*
 * The order of a summary's findings: suspects first, and then ordinary cost, each by size.
 *
 * Bytes cannot be ranked against time, and many leaks must not hide what makes a driver slow. So
 * the two largest leaks lead the suspects and the others end them. An effect, such as eight tasks
 * that wait for a lock, is often larger than its cause, and ranks behind the largest other finding
 * of its group, if that is a tenth of its size or more.
 */
#ifndef KP_VIEW_FINDINGS_RANKING_H
#define KP_VIEW_FINDINGS_RANKING_H

#include "view/findings/finding.h"

/* Also completes each text, with the cost for each unit of work and the remark. */
void kp_findings_rank(struct kp_findings *findings);
/* Once they are ranked, these are the first ones. */
size_t kp_findings_count_suspects(const struct kp_findings *findings);

#endif
