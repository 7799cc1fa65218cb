/* The daemon as a process: its limits, signals, privileges and terminal. */
#ifndef KP_DAEMON_PROCESS_H
#define KP_DAEMON_PROCESS_H

#include "base/error.h"

/*
 * Raises its priority and its limit of files. Returns a descriptor for the signals that stop it, or
 * -1. Call it before any thread is started, so that all inherit the blocking of those.
 */
int process_prepare(void);
/*
 * Gives up the capabilities that are not needed once sampling has begun. `dir` is the session
 * directory. It holds for the calling thread, and for those that this starts afterwards.
 */
void process_drop_privileges(int dir, const struct kp_notes *notes);
/* Lets go of the caller's terminal and directory, and tells it on `ready_fd` that it may return. */
void process_detach(int ready_fd);
/* The same in two steps, for one that keeps its directory and has yet to call setsid(). */
void process_leave_terminal(void);
void process_tell_ready(int ready_fd);
/*
 * Has the daemon stopped when its parent ends, however that happens. Call it after dropping
 * privileges, as commit_creds() may cancel it.
 */
void process_end_with(uint64_t parent);
/*
 * For an exit while a thread is held by a hung file system. That thread would keep all descriptors
 * open, and so the perf events and BPF programs attached.
 */
void process_close_kernel_objects(void);

#endif
