/*
 * Rebuilds a manifest that is missing or damaged. Each block says what it holds and each file's
 * name says where it belongs, so only the description of the runs needs the manifest's copy.
 * Recovery writes nothing, and serves readers and the writer alike.
 */
#ifndef KP_STORE_REPAIR_RECOVERY_H
#define KP_STORE_REPAIR_RECOVERY_H

#include "store/format/manifest.h"

/*
 * Loads the manifest, or else rebuilds it and sets `*warning`, which the caller frees. A rebuilt
 * one has only closed segments, and numbers new ones above every file that is there, so that no
 * writer touches what could not be read. The code is ENOENT if nothing of a session is there.
 */
KP_RESULT kp_manifest_recover(int session, struct kp_manifest *manifest, char **warning);

#endif
