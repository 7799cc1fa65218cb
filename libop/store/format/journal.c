#include "store/format/journal.h"

#include <assert.h>

struct kp_journal_entry kp_journal_entry_make(enum kp_journal_type type, uint64_t time,
                                              const char *text)
{
    struct kp_journal_entry entry = {.type = type, .time = time};

    kp_copy_string(entry.text, sizeof entry.text, kp_text_or(text, ""));
    return entry;
}

void kp_journal_put(struct kp_buf *body, const struct kp_journal_entry *entry)
{
    KP_AUTO_BUF struct kp_buf record = {0};

    assert(entry->type < KP_JOURNAL_TYPES);
    kp_buf_varint(&record, entry->time);
    kp_buf_varint(&record, entry->duration);
    kp_buf_string(&record, entry->text);
    kp_put_build_id(&record, &entry->id);
    for (size_t i = 0; i < KP_COUNT(entry->values); i++)
        kp_buf_varint(&record, entry->values[i]);
    kp_put_record(body, entry->type, &record);
}

bool kp_journal_decode(const struct kp_buf *body, kp_journal_visitor *visit, void *context)
{
    for (struct kp_cursor cursor = kp_cursor_over(body->data, body->size); cursor.left;) {
        uint64_t type = kp_cursor_varint(&cursor);
        struct kp_cursor record = kp_cursor_blob(&cursor);
        if (!record.failed && (type < KP_JOURNAL_START || type >= KP_JOURNAL_TYPES))
            continue;
        struct kp_journal_entry entry = {.type = (enum kp_journal_type)type,
                                         .time = kp_cursor_varint(&record)};
        entry.duration = kp_cursor_varint(&record);
        kp_cursor_string_into(&record, entry.text, sizeof entry.text);
        entry.id = kp_get_build_id(&record);
        for (size_t i = 0; i < KP_COUNT(entry.values); i++)
            entry.values[i] = kp_cursor_varint(&record);
        if (record.failed)
            return false;
        if (visit)
            visit(context, &entry);
    }
    return true;
}
