/* kp_doctor's checks of what has been recorded. Findings are checks; errors stop the checking. */
#ifndef KP_VIEW_DOCTOR_SESSION_CHECKS_H
#define KP_VIEW_DOCTOR_SESSION_CHECKS_H

#include "profile/select/selection.h"
#include "view/doctor/check_list.h"

/* Says how many samples each selected binary has and what it lacks, or why none has any. */
KP_RESULT kp_check_binaries(const struct kp_selection *selection, struct kp_check_list *checks);
/*
 * Reads all files of the selected sessions, and checks their checksums and the books: that all
 * samples received were stored or dropped, and that the files hold all that were stored and have
 * neither expired nor been lost to damage. It writes nothing.
 */
KP_RESULT kp_check_sessions(const struct kp_selection *selection, struct kp_check_list *checks);

#endif
