/*
 * How a reader keeps its moment. It pins the commit whose manifest it has read, and the writer
 * puts off deleting the files of a pinned commit. Neither ever waits for the other.
 *
 * A pin is a shared lock (F_OFD_SETLK, Linux 3.15) on the byte of the session's directory whose
 * offset is the commit's number. That needs no write access, and ends when the descriptor is closed
 * or the process dies. On NFS and 9p a lock on a directory is seen on the same machine only.
 */
#ifndef KP_STORE_SESSION_PIN_H
#define KP_STORE_SESSION_PIN_H

#include "base/clock.h"

/* A reader that hangs must not fill the disk, so a pin is honoured for this long. */
#define KP_LONGEST_PIN (600 * KP_SECOND)
#define KP_ANY_COMMIT 0

/* Pins every commit. This comes before reading the manifest, which leaves the writer no gap. */
void kp_pin_all(int session);
/* Lets go of the commits before this one. */
void kp_pin_from(int session, uint64_t sequence);
/* Whether another descriptor pins a commit before `sequence`, or any for KP_ANY_COMMIT. */
bool kp_is_pinned_before(int session, uint64_t sequence);

/*
 * The writer's flock() cannot be tested without taking it, which would turn a starting daemon away.
 * So the writer also has this lock on that file. Where the file may not be opened, it counts as
 * held.
 */
void kp_pin_writer(int lock);
bool kp_has_writer(int dir);

#endif
