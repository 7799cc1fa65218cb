/*
 * Turns the raw record of a tracepoint's sample into a label for each of its fields, by which
 * --by=field:NAME splits:
 *
 *     sample.waker_depth = kp_fields_label(&fields, code, record, frames);   "reason=NO_SOCKET"
 *
 * A value has the name that the recording kernel gives it, as those numbers change between kernels.
 * Addresses are left out. A field keeps only its first few values apart, or no two samples would
 * share a row; the rest are "(other)".
 */
#ifndef KP_RECORD_FIELDS_H
#define KP_RECORD_FIELDS_H

#include "record/stack.h"

#define KP_MOST_FIELDS 16

/* A zeroed one is empty. */
struct kp_fields {
    struct kp_names names;   /* "skb:kfree_skb protocol" */
    KP_VEC(uint32_t) values; /* how many labels each of those has made */
};

/* Returns how many of `labels` it has filled. */
size_t kp_fields_label(struct kp_fields *fields, struct kp_code_map *code,
                       const struct kp_sample_record *record,
                       struct kp_frame labels[KP_MOST_FIELDS]);
void kp_fields_release(struct kp_fields *fields);

#endif
