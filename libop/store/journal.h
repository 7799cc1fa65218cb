/* The journal: what happened when. All its records have one shape. */
#ifndef KP_STORE_JOURNAL_H
#define KP_STORE_JOURNAL_H

#include "store/manifest.h"

/* These numbers are stored in files. */
enum kp_happening_type {
    KP_HAPPENED_START = 1,
    KP_HAPPENED_STOP,
    KP_HAPPENED_SLICE,   /* values: samples received and lost, and time throttled */
    KP_HAPPENED_TRAFFIC, /* in the slice before it. Text: interface; values: packets in and out,
                            bytes in and out */
    KP_HAPPENED_LOAD,
    KP_HAPPENED_UNLOAD, /* text: module; id */
    KP_HAPPENED_MARK,   /* text: label */
    KP_HAPPENED_PAUSE,
    KP_HAPPENED_RESUME,
    KP_HAPPENED_NOTE, /* text */
};

#define KP_LONGEST_LABEL 255

struct kp_happening {
    enum kp_happening_type type;
    uint64_t time, duration;
    char text[KP_LONGEST_LABEL + 1];
    struct kp_build_id id;
    uint64_t values[4];
};

typedef void kp_journal_visitor(void *context, const struct kp_happening *happening);

struct kp_happening kp_happening_make(enum kp_happening_type type, uint64_t time, const char *text);
/* Appends to the body of a journal block. */
void kp_journal_put(struct kp_buf *body, const struct kp_happening *happening);
bool kp_journal_decode(const struct kp_buf *body, kp_journal_visitor *visit, void *context);
/* Visits the committed records in order. Damaged blocks go to `damage` and are passed over. */
KP_RESULT kp_journal_read(int session, const struct kp_extent *journal, kp_journal_visitor *visit,
                          void *context, const struct kp_notes *damage);

#endif
