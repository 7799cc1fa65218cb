/*
 * libkprof: control the profiler from your own program. Link with `pkg-config --libs kprof`.
 *
 * Each call talks to the daemon of $KPROF_SESSION_DIR, or of /var/lib/kprof if that is not set,
 * and returns when it has taken effect. It returns 0, or -1 with errno set and nothing changed:
 * ESRCH if no daemon is running, EACCES or EPERM if the caller may not use it, EINVAL for a bad
 * label, and EIO if the daemon could not do it. The calls are thread-safe.
 */
#ifndef KPROF_H
#define KPROF_H

#ifdef __cplusplus
extern "C" {
#endif

int kp_pause(void);
int kp_resume(void);
/* Names this moment for --since and --until. The label has 1 to 255 bytes. */
int kp_mark(const char *label);
/* Returns once all samples so far are on disk. */
int kp_dump(void);

#ifdef __cplusplus
}
#endif

#endif
