#include "daemon/source/perf_decode.h"

#ifdef __aarch64__
#include <asm/perf_regs.h>
#endif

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
    if (cursor.failed)
        return NULL;
    if (!text || !memchr(text, 0, length))
        return "";
    return text;
}

uint64_t perf_decode_event_id(const struct perf_event_header *header)
{
    const uint64_t *words = (const void *)header;

    if (header->type == PERF_RECORD_SAMPLE)
        return words[1];
    return words[header->size / sizeof *words - 1];
}

static bool is_marker(uint64_t word)
{
    return word >= (uint64_t)PERF_CONTEXT_MAX;
}

struct kp_call_chain perf_decode_chain(const uint64_t *words, size_t count, bool in_user,
                                       size_t depth_limit)
{
    struct kp_call_chain chain = {0};
    size_t at = count && words[0] == (uint64_t)PERF_CONTEXT_KERNEL;

    /* A precise sample's mode is that of its address, and the interrupt may have come in another.
     */
    in_user = in_user && !at;
    chain.kernel = count ? words + at : NULL;
    for (; at < count && !in_user && !is_marker(words[at]); at++)
        chain.kernel_depth++;
    at += at < count && words[at] == (uint64_t)PERF_CONTEXT_USER;
    /*
     * The user part comes last, and is whatever lay on that stack: nothing in it is a marker.
     * Behind a kernel part that reached the limit, it would seem to have called the wrong function.
     */
    if (at < count && chain.kernel_depth < depth_limit) {
        chain.user = words + at;
        chain.user_depth = count - at;
    }
    /* get_perf_callchain() does not flag a chain that it has cut. */
    chain.cut = chain.kernel_depth + chain.user_depth >= depth_limit;
    return chain;
}

void perf_request_user_top(struct perf_event_attr *attributes __attribute__((unused)))
{
#if defined(__x86_64__)
    attributes->sample_type |= PERF_SAMPLE_STACK_USER;
    attributes->sample_stack_user = KP_USER_TOP_WORDS * sizeof(uint64_t);
#elif defined(__aarch64__)
    attributes->sample_type |= PERF_SAMPLE_REGS_USER;
    attributes->sample_regs_user = UINT64_C(1) << PERF_REG_ARM64_LR;
#endif
}

void perf_request_link(struct perf_event_attr *attributes __attribute__((unused)))
{
#ifdef __aarch64__
    attributes->sample_type |= PERF_SAMPLE_REGS_INTR;
    attributes->sample_regs_intr = UINT64_C(1) << PERF_REG_ARM64_LR;
#endif
}

/* The first word is 0 if there are no registers. */
static void decode_link(struct kp_cursor *cursor, struct kp_sample_record *record)
{
    uint64_t first;

    kp_cursor_copy(cursor, &first, sizeof first);
    if (first)
        kp_cursor_copy(cursor, &record->link, sizeof record->link);
}

/* Either field begins with a word that is 0 for a kernel thread, and then has no more. */
static void decode_user_top(struct kp_cursor *cursor, uint64_t sample_type,
                            struct kp_call_chain *chain)
{
    uint64_t first, room = sizeof first, filled = sizeof first;

    kp_cursor_copy(cursor, &first, sizeof first);
    if (!first)
        return;
    if (sample_type & PERF_SAMPLE_STACK_USER)
        room = first;
    chain->user_top = (const void *)kp_cursor_take(cursor, room);
    if (sample_type & PERF_SAMPLE_STACK_USER)
        kp_cursor_copy(cursor, &filled, sizeof filled);
    chain->user_top_words = chain->user_top ? (size_t)KP_MIN(room, filled) / sizeof first : 0;
}

static struct kp_cursor decode_raw(struct kp_cursor *cursor)
{
    uint32_t size = 0;

    kp_cursor_copy(cursor, &size, sizeof size);
    const void *bytes = kp_cursor_take(cursor, size);

    return kp_cursor_over(bytes, bytes ? size : 0);
}

bool perf_decode_sample(const struct perf_event_header *header, uint64_t sample_type,
                        size_t depth_limit, struct kp_sample_record *record)
{
    struct kp_cursor cursor = body_of(header);
    unsigned mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    uint64_t count = 0;
    struct {
        uint64_t id, ip;
        uint32_t tgid, tid;
        uint64_t time;
    } fields;

    kp_cursor_copy(&cursor, &fields, sizeof fields);
    record->origin = (struct kp_origin){
        .time = fields.time, .cpu = record->origin.cpu, .tgid = fields.tgid, .tid = fields.tid};
    record->ip = fields.ip;
    record->in_user = mode == PERF_RECORD_MISC_USER;
    record->in_guest = mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
    if (sample_type & PERF_SAMPLE_PERIOD)
        kp_cursor_copy(&cursor, &record->period, sizeof record->period);
    if (sample_type & PERF_SAMPLE_READ) {
        kp_cursor_copy(&cursor, &record->count, sizeof record->count);
        kp_cursor_take(&cursor, (sample_type & PERF_SAMPLE_READ_LOST ? 3 : 2) * sizeof(uint64_t));
    }
    if (sample_type & PERF_SAMPLE_CALLCHAIN)
        kp_cursor_copy(&cursor, &count, sizeof count);
    const void *words = kp_cursor_take(&cursor, KP_MIN(count, UINT16_MAX) * sizeof(uint64_t));

    record->chain =
        perf_decode_chain(words, words ? (size_t)count : 0, record->in_user, depth_limit);
    record->chain.from_unwinder = true;
    if (sample_type & PERF_SAMPLE_RAW)
        record->raw = decode_raw(&cursor);
    if (sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER))
        decode_user_top(&cursor, sample_type, &record->chain);
    if (sample_type & PERF_SAMPLE_REGS_INTR)
        decode_link(&cursor, record);
    return !cursor.failed;
}

bool perf_decode_mapping(const struct perf_event_header *header, bool with_build_id,
                         struct kp_mapping_record *record)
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
    *record = (struct kp_mapping_record){.time = time,
                                         .start = fields.start,
                                         .end = fields.start + fields.size,
                                         .offset = fields.offset,
                                         .tgid = fields.tgid,
                                         .tid = fields.tid,
                                         .path = path};
    if (with_build_id && (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
        record->id = kp_build_id_from(fields.id.bytes, fields.id.size);
    else
        record->inode = fields.file.inode;
    return path && record->start < record->end;
}

static bool decode_name(const struct perf_event_header *header, struct kp_task_record *record)
{
    struct {
        uint32_t tgid, tid;
    } fields;

    *record = (struct kp_task_record){.change = KP_TASK_RENAMED};
    if (header->misc & PERF_RECORD_MISC_COMM_EXEC)
        record->change = KP_TASK_EXECUTED;
    record->comm = split(header, &fields, sizeof fields, &record->time);
    record->tgid = fields.tgid;
    record->tid = fields.tid;
    return record->comm;
}

bool perf_decode_task(const struct perf_event_header *header, struct kp_task_record *record)
{
    struct {
        uint32_t tgid, parent_tgid, tid, parent_tid;
    } fields;
    uint64_t time;

    if (header->type == PERF_RECORD_COMM)
        return decode_name(header, record);
    bool whole = split(header, &fields, sizeof fields, &time);

    *record = (struct kp_task_record){.change = header->type == PERF_RECORD_FORK ? KP_TASK_FORKED
                                                                                 : KP_TASK_EXITED,
                                      .time = time,
                                      .tgid = fields.tgid,
                                      .tid = fields.tid,
                                      .parent_tgid = fields.parent_tgid,
                                      .parent_tid = fields.parent_tid};
    return whole;
}

bool perf_decode_generated(const struct perf_event_header *header,
                           struct kp_generated_record *record)
{
    struct {
        uint64_t start;
        uint32_t size;
        uint16_t type, flags;
    } fields;
    uint64_t time;
    const char *name = split(header, &fields, sizeof fields, &time);
    *record =
        (struct kp_generated_record){.time = time,
                                     .start = fields.start,
                                     .size = fields.size,
                                     .bpf = fields.type == PERF_RECORD_KSYMBOL_TYPE_BPF,
                                     .removed = fields.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER,
                                     .name = name};
    return name;
}

bool perf_decode_switch(const struct perf_event_header *header, uint32_t *tid)
{
    struct kp_cursor cursor = body_of(header);
    struct trailer trailer;

    kp_cursor_take(&cursor, 2 * sizeof(uint32_t)); /* the other task */
    kp_cursor_copy(&cursor, &trailer, sizeof trailer);
    *tid = trailer.tid;
    return !cursor.failed;
}

uint64_t perf_decode_lost(const struct perf_event_header *header)
{
    uint64_t fields[2], time;

    if (!split(header, fields, sizeof fields, &time))
        return 0;
    return fields[1];
}
