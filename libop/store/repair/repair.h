/*
 * Puts right what verify.h finds. It deletes nothing: a file that cannot be read is moved to a
 * damaged/ folder, after all that is sound in it has been copied. What is lost for good goes into
 * the manifest, so that reports go on saying so.
 */
#ifndef KP_STORE_REPAIR_REPAIR_H
#define KP_STORE_REPAIR_REPAIR_H

#include "image/search.h"
#include "store/session/session.h"

/*
 * Mends the session `name` in the directory `path`, with a line in `done` for each fault. `search`
 * finds other copies of damaged binaries. The code is EBUSY if a daemon is recording into it.
 */
KP_RESULT kp_session_repair(const char *path, const char *name, struct kp_search *search,
                            const struct kp_notes *done);

#endif
