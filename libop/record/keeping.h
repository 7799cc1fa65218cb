/*
 * Writes what waits in pending_images.h to images/ in the session directory. It runs on the writing
 * thread, before the commit, so that samples on the disk find their names there after a crash.
 *
 * Programs and modules may lie on a file system that hangs. So each is first read into memory by a
 * blocking call. The commit goes ahead without one that does not return, and the next tries again.
 *
 * Unpacking a distribution's module takes a slow CPU seconds, which the driver would lose. So an
 * installed module whose names are safe is at first only copied as it is, in case it is replaced.
 * It is unpacked and written at a dump, a save or the stop, or once it is unloaded.
 */
#ifndef KP_RECORD_KEEPING_H
#define KP_RECORD_KEEPING_H

#include "board/shelf.h"
#include "record/pending_images.h"

/*
 * Writes and removes each entry that it can and that may not wait, and returns the first failure. A
 * module with no file is searched for in the directories and releases of `search`. Sets *grew if it
 * may have added a file.
 */
KP_RESULT kp_keep_images(struct kp_pending_images *due, struct kp_shelf shelf,
                         const struct kp_search *search, bool *grew);

#endif
