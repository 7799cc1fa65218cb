/*
 * The running kernel's tracepoints, from tracefs. Ids and layouts differ between kernels, and a
 * module's change with each load, so they are read when they are needed and never stored.
 */
#ifndef KP_EVENT_TRACEPOINT_H
#define KP_EVENT_TRACEPOINT_H

#include "base/bytes.h"
#include "base/error.h"
#include "base/string_list.h"

/* One entry of a __print_symbolic() in the tracepoint's format. */
struct kp_value_name {
    uint64_t value;
    char *name;
};

/* Where a field lies in the tracepoint's raw record, as PERF_SAMPLE_RAW gives it. */
struct kp_tracepoint_field {
    char name[64];
    uint32_t offset, size;
    bool dynamic;  /* __data_loc: it holds the position and length of its data */
    bool relative; /* __rel_loc (Linux 5.17): that position counts from the field's own end */
    bool is_signed, is_text;
    bool is_opaque; /* a pointer, or an array that is no text */
    KP_VEC(struct kp_value_name) names;
};

/* Owned by whoever read it. It does not change afterwards, so threads may share it. */
struct kp_tracepoint {
    char *name;  /* SUBSYSTEM:TRACEPOINT, as the kernel spells it */
    uint64_t id; /* for perf_event_attr.config, and the record's common_type */
    KP_VEC(struct kp_tracepoint_field) fields;
};

/*
 * The top directory of tracefs, which the caller closes. Where it is not mounted, root gets a mount
 * that no one else sees.
 */
KP_RESULT kp_tracefs_open(int *dir);

/*
 * `name` is SUBSYSTEM:TRACEPOINT, in any letter case. `tracepoint` starts zeroed, and stays so
 * after an error. The code is ENOENT if the kernel has none of that name.
 */
KP_RESULT kp_tracepoint_read(const char *name, struct kp_tracepoint *tracepoint);
/* The same from the text of a format file. */
KP_RESULT kp_tracepoint_parse(const char *name, const char *format,
                              struct kp_tracepoint *tracepoint);
void kp_tracepoint_release(struct kp_tracepoint *tracepoint);
#define KP_AUTO_TRACEPOINT KP_CLEANUP(kp_tracepoint_release)

/* NULL if this kernel's tracepoint has no such field. */
const struct kp_tracepoint_field *kp_tracepoint_field(const struct kp_tracepoint *tracepoint,
                                                      const char *name);
/*
 * A field's bytes in a record, or for a dynamic one the data that it points to. The cursor has
 * failed if `field` is NULL or the record too short.
 */
struct kp_cursor kp_tracepoint_bytes(const struct kp_tracepoint_field *field,
                                     struct kp_cursor record);
/* The value of a field of 1, 2, 4 or 8 bytes, without sign extension; otherwise 0. */
uint64_t kp_tracepoint_number(const struct kp_tracepoint_field *field, struct kp_cursor record);
/* What this kernel calls that value of the field, or NULL. */
const char *kp_tracepoint_value_name(const struct kp_tracepoint_field *field, uint64_t value);

/* Also false if tracefs cannot be read. */
bool kp_tracepoint_has_subsystem(const char *subsystem);
/* The names of all that can be sampled, sorted. */
KP_RESULT kp_tracepoint_list(struct kp_strings *names);

#endif
