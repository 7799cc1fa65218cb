/* kp_doctor's checks as text: grade, topic and finding, a line each. */
#ifndef KP_RENDER_CHECKS_TEXT_H
#define KP_RENDER_CHECKS_TEXT_H

#include <stdio.h>

#include "view/doctor/check_list.h"

void kp_checks_write_text(FILE *out, const struct kp_check_list *checks);

#endif
