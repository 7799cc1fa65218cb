/* pprof's profile.proto, gzipped. The profile must keep its stacks, and for memory
 * non-costs. */
#ifndef KP_RENDER_PPROF_H
#define KP_RENDER_PPROF_H

#include "profile/query/symbolizer.h"
#include "render/output.h"

/* Some of a profile's cells, which it borrows. */
struct kp_pprof_part {
    const struct kp_cell *cells;
    size_t count;
    struct kp_slice time;
    uint32_t column; /* the one event to write, or KP_NONE for all */
    bool lines;
};

/* Appends the gzipped part, and returns its size before compression. */
size_t kp_pprof_encode(struct kp_symbolizer *symbolizer, const struct kp_pprof_part *part,
                       struct kp_buf *out);
/* The whole profile. */
void kp_pprof_write(FILE *out, struct kp_symbolizer *symbolizer, bool lines);
/* The name of an event's cost as a pprof sample type. The caller frees it. */
char *kp_pprof_type_name(const struct kp_column *column);

#endif
