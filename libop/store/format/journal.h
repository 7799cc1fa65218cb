/*
 * The journal: what happened when. All its records have one shape, so a reader can pass over a type
 * that a later version has added.
 */
#ifndef KP_STORE_FORMAT_JOURNAL_H
#define KP_STORE_FORMAT_JOURNAL_H

#include "store/format/manifest.h"

/* These numbers are stored in files. */
enum kp_journal_type {
    KP_JOURNAL_START = 1,
    KP_JOURNAL_STOP,
    KP_JOURNAL_SLICE,   /* values: samples received and lost, and time throttled */
    KP_JOURNAL_TRAFFIC, /* in the slice before it. Text: interface; values: packets in and out,
                            bytes in and out */
    KP_JOURNAL_LOAD,
    KP_JOURNAL_UNLOAD, /* text: module; id */
    KP_JOURNAL_MARK,   /* text: label */
    KP_JOURNAL_PAUSE,
    KP_JOURNAL_RESUME,
    KP_JOURNAL_NOTE, /* text */
    /* Like KP_JOURNAL_TRAFFIC. Text: block device; values: reads and writes completed, and their
     * bytes; id: the module that its controller is bound to, if any. */
    KP_JOURNAL_DISK_IO,
    KP_JOURNAL_TYPES
};

#define KP_LONGEST_LABEL 255

/* A plain value. `time` counts from the epoch. The fields that its type does not use are zero. */
struct kp_journal_entry {
    enum kp_journal_type type;
    uint64_t time, duration;
    char text[KP_LONGEST_LABEL + 1];
    struct kp_build_id id;
    uint64_t values[4];
};

/* Whether it tells what a device did in the slice before it. */
static inline bool kp_journal_is_device_work(const struct kp_journal_entry *entry)
{
    return entry->type == KP_JOURNAL_TRAFFIC || entry->type == KP_JOURNAL_DISK_IO;
}

typedef void kp_journal_visitor(void *context, const struct kp_journal_entry *entry);

/* `text` may be NULL, and is cut to fit. */
struct kp_journal_entry kp_journal_entry_make(enum kp_journal_type type, uint64_t time,
                                              const char *text);
/* Appends to the body of a journal block. */
void kp_journal_put(struct kp_buf *body, const struct kp_journal_entry *entry);
/* Returns false on nonsense. `visit` may be NULL, to check for that alone. */
bool kp_journal_decode(const struct kp_buf *body, kp_journal_visitor *visit, void *context);

#endif
