/*
 * Converts the manifests of formats 1 and 2 as they are read. The end of doc/format.md says how
 * they differ. Their blocks, journals and snapshots are laid out as today's are.
 *
 * A manifest is a series of records, and a layout that changes gets a new record type. So the
 * decoder hands over each record of a type that it does not write, and finishes here:
 *
 *     struct kp_conversion conversion = {0};
 *
 *     kp_convert_record(&conversion, manifest, type, &record);
 *     ...
 *     kp_convert_finish(&conversion, manifest);
 *
 * What an older session lacks then stands in the manifest as data, such as a run's KP_RECORDED_*
 * bits or a segment's flags. No reader asks for a version.
 */
#ifndef KP_STORE_FORMAT_OLDER_FORMATS_H
#define KP_STORE_FORMAT_OLDER_FORMATS_H

#include "store/format/manifest.h"

struct kp_conversion {
    unsigned version; /* 1 or 2 once such a session's record was met, and else 0 */
    uint64_t expired_samples;
};

/* Passes over a type that no older format had. The caller checks the cursor. */
void kp_convert_record(struct kp_conversion *conversion, struct kp_manifest *manifest,
                       uint64_t type, struct kp_cursor *record);
void kp_convert_finish(const struct kp_conversion *conversion, struct kp_manifest *manifest);
/* Adds a note that was stored as a sentence, with its code if readers look for it. */
void kp_convert_note(struct kp_run_notes *notes, const char *sentence);

#endif
