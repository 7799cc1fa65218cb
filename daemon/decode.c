/* From the kernel's records, which are in this machine's byte order, to plain ones. */
#include "ring.h"

/* What follows every record but a sample. */
struct trailer {
    uint32_t tgid, tid;
    uint64_t time, id;
};

static struct kp_cursor body_of(const struct perf_event_header *header)
{
    return kp_cursor_over(header + 1, header->size - sizeof *header);
}

/* Reads the fixed fields, and returns the string between them and the trailer, or NULL. */
static const char *split(const struct perf_event_header *header, void *fields, size_t size,
                         uint64_t *time)
{
    struct kp_cursor cursor = body_of(header);
    struct trailer trailer;

    kp_cursor_copy(&cursor, fields, size);
    size_t length = cursor.left - KP_MIN(cursor.left, sizeof trailer);
    const char *text = (const char *)kp_cursor_take(&cursor, length);
    kp_cursor_copy(&cursor, &trailer, sizeof trailer);
    *time = trailer.time;
    return cursor.failed ? NULL : text && memchr(text, 0, length) ? text : "";
}

uint64_t decode_event_id(const struct perf_event_header *header)
{
    const uint64_t *words = (const void *)header;

    return words[header->type == PERF_RECORD_SAMPLE ? 1 : header->size / sizeof *words - 1];
}

bool decode_sample(const struct perf_event_header *header, uint64_t sample_type,
                   struct sample_record *record)
{
    struct kp_cursor cursor = body_of(header);

    struct {
        uint64_t id, ip;
        uint32_t tgid, tid;
        uint64_t time;
    } fields;
    unsigned mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    uint64_t depth = 0;
    kp_cursor_copy(&cursor, &fields, sizeof fields);
    record->ip = fields.ip;
    record->tgid = fields.tgid;
    record->tid = fields.tid;
    record->time = fields.time;
    record->in_user = mode == PERF_RECORD_MISC_USER;
    record->in_guest = mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
    if (sample_type & PERF_SAMPLE_PERIOD)
        kp_cursor_copy(&cursor, &record->period, sizeof record->period);
    if (sample_type & PERF_SAMPLE_CALLCHAIN)
        kp_cursor_copy(&cursor, &depth, sizeof depth);
    record->depth = (size_t)KP_MIN(depth, UINT16_MAX);
    record->chain = (const void *)kp_cursor_take(&cursor, record->depth * sizeof(uint64_t));
    return !cursor.failed;
}

bool decode_mapping(const struct perf_event_header *header, struct mapping_record *record)
{
    struct {
        uint32_t tgid, tid;
        uint64_t start, size, offset;
        union {
            struct {
                uint64_t device, inode, generation;
            } file;
            struct {
                uint8_t size, reserved[3], bytes[20];
            } id;
        };
        uint32_t protection, flags;
    } fields;
    uint64_t time;
    const char *path = split(header, &fields, sizeof fields, &time);
    *record =
        (struct mapping_record){time,          fields.start,        fields.start + fields.size,
                                fields.offset, .tgid = fields.tgid, .tid = fields.tid,
                                .path = path};
    if (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        record->id = kp_build_id_from(fields.id.bytes, fields.id.size);
    else
        record->inode = fields.file.inode;
    return path && record->start < record->end;
}

bool decode_task(const struct perf_event_header *header, struct task_record *record)
{
    uint32_t ids[4];
    uint64_t time;

    if (header->type == PERF_RECORD_COMM) {
        const char *comm = split(header, ids, 2 * sizeof *ids, &time);
        *record = (struct task_record){header->misc & PERF_RECORD_MISC_COMM_EXEC ? TASK_EXECUTED
                                                                                 : TASK_RENAMED,
                                       time, ids[0], ids[1], .comm = comm};
        return comm;
    }
    bool whole = split(header, ids, sizeof ids, &time);
    *record = (struct task_record){header->type == PERF_RECORD_FORK ? TASK_FORKED : TASK_EXITED,
                                   time,
                                   ids[0],
                                   ids[2],
                                   ids[1],
                                   ids[3],
                                   NULL};
    return whole;
}

bool decode_generated(const struct perf_event_header *header, struct generated_record *record)
{
    struct {
        uint64_t start;
        uint32_t size;
        uint16_t type, flags;
    } fields;
    uint64_t time;
    const char *name = split(header, &fields, sizeof fields, &time);
    *record = (struct generated_record){time,
                                        fields.start,
                                        fields.size,
                                        fields.type == PERF_RECORD_KSYMBOL_TYPE_BPF,
                                        fields.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER,
                                        name};
    return name;
}

uint64_t decode_lost(const struct perf_event_header *header)
{
    uint64_t fields[2], time;

    return split(header, fields, sizeof fields, &time) ? fields[1] : 0;
}
