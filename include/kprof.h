/*
 * libkprof: control the profiler from your own program. Link with `pkg-config --libs kprof`.
 *
 * Each call talks to the daemon of $KPROF_SESSION_DIR. If that is not set, it takes the directory
 * that the daemon's configuration named, or else /var/lib/kprof.
 *
 * A call returns 0 once it has taken effect, or -1 with errno set: ESRCH if no daemon is running,
 * EACCES or EPERM if the caller may not use it, EINVAL for a bad label, EIO if the daemon could not
 * do it, and ETIMEDOUT if it has not answered in two minutes, when it may yet do it.
 *
 * The calls are thread-safe, and need no set-up. Each is a round trip to the daemon, so keep them
 * out of the code that is being measured.
 */
#ifndef KPROF_H
#define KPROF_H

#ifdef __cplusplus
extern "C" {
#endif

/* These two hold for the whole recording, not for the caller alone, and do not nest. */
int kp_pause(void);
int kp_resume(void);
/* Names this moment for --since and --until. The label has 1 to 255 bytes. */
int kp_mark(const char *label);
/*
 * Keeps the events of the last second for kp_report --stalls. The label may be NULL, and is cut at
 * 63 bytes. It fails with EIO if the daemon is paused or records no stalls.
 */
int kp_snapshot(const char *label);
/* Returns once all samples so far are on disk. */
int kp_dump(void);

#ifdef __cplusplus
}
#endif

#endif
