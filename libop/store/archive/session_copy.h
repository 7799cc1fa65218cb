/* Copies one moment of a session into an archive. */
#ifndef KP_STORE_ARCHIVE_SESSION_COPY_H
#define KP_STORE_ARCHIVE_SESSION_COPY_H

#include "store/archive/bundle_writer.h"
#include "store/session/session.h"

/*
 * The copy has the session's name, with a number behind it if that is taken. A file that is missing
 * goes to `damage`, and reports from the copy say so too. Of images/, it copies the snapshots.
 */
KP_RESULT kp_session_copy(const struct kp_session *session, struct kp_bundle_writer *target,
                          const struct kp_notes *damage);

#endif
