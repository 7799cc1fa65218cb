/* kp_doctor --repair: store/repair/repair.h for each selected session, with the user's search
 * paths. */
#ifndef KP_ACTION_REPAIR_H
#define KP_ACTION_REPAIR_H

#include "profile/select/selection.h"
#include "view/doctor/check_list.h"

/*
 * Mends the selected sessions as far as that can be done, and then checks them. It refuses a
 * session that the daemon is recording into, and a .kpa file.
 */
KP_RESULT kp_repair_sessions(const struct kp_selection *selection, struct kp_check_list *checks);

#endif
