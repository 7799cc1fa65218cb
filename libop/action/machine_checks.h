/* Whether this machine lets kprof do its work. The checks change no setting. */
#ifndef KP_ACTION_MACHINE_CHECKS_H
#define KP_ACTION_MACHINE_CHECKS_H

#include "view/doctor/check_list.h"

/*
 * Checks the privileges, the kernel, the session directory and its daemon. It tries things out: it
 * opens a counter, and runs kprofd to load the module watcher. The directory need not exist.
 */
void kp_check_machine(const char *session_dir, struct kp_check_list *checks);

#endif
