#include "store/format/run.h"

enum {
    MOST_STRINGS = 4096
};

uint64_t kp_counters_dropped(const uint64_t *counters)
{
    return counters[KP_DROPPED_FILTERED] + counters[KP_DROPPED_PAUSED] + counters[KP_DROPPED_DISK] +
           counters[KP_DROPPED_MALFORMED];
}

const struct kp_run_note *kp_run_find_failure(const struct kp_run *run, uint64_t recorded)
{
    if (!run)
        return NULL;
    KP_EACH(note, &run->notes)
        if (note->code == KP_NOTE_NOT_RECORDED && (note->unrecorded & recorded))
            return note;
    return NULL;
}

static void put_strings(struct kp_buf *out, const struct kp_strings *strings)
{
    kp_buf_varint(out, strings->count);
    KP_EACH(text, strings)
        kp_buf_string(out, *text);
}

void kp_get_strings(struct kp_cursor *cursor, struct kp_strings *strings)
{
    for (uint32_t left = kp_cursor_count(cursor, MOST_STRINGS); left; left--)
        kp_vec_push(strings, kp_cursor_string(cursor));
}

static void put_counters(struct kp_buf *out, const uint64_t *counters)
{
    size_t count = KP_COUNTERS;

    while (count && !counters[count - 1])
        count--;
    kp_buf_varint(out, count);
    kp_put_numbers(out, counters, count);
}

void kp_run_encode(struct kp_buf *out, const struct kp_run *run)
{
    KP_PUT_NUMBERS(out, run->start, run->end, run->cpus, run->mhz, run->stack_depth);
    kp_buf_string(out, run->host);
    kp_buf_string(out, run->release);
    kp_buf_string(out, run->cpu_model);
    kp_buf_varint(out, run->events.count);
    KP_EACH(event, &run->events)
        kp_put_event(out, event);
    put_strings(out, &run->image_paths);
    put_strings(out, &run->filters);
    put_counters(out, run->counters);
    kp_buf_varint(out, run->recorded);
    kp_run_notes_encode(out, &run->notes);
    kp_buf_string(out, kp_text_or(run->drivers, ""));
    if (!run->on)
        return;
    kp_buf_string(out, run->on);
    kp_buf_string(out, run->ssh_config);
}

void kp_run_decode_setup(struct kp_cursor *cursor, struct kp_run *run)
{
    KP_GET_NUMBERS(cursor, &run->start, &run->end, &run->cpus, &run->mhz, &run->stack_depth);
    run->host = kp_cursor_string(cursor);
    run->release = kp_cursor_string(cursor);
    run->cpu_model = kp_cursor_string(cursor);
    for (uint32_t left = kp_cursor_count(cursor, 256); left && !cursor->failed; left--)
        kp_vec_push(&run->events, kp_get_event(cursor));
    kp_get_strings(cursor, &run->image_paths);
    kp_get_strings(cursor, &run->filters);
}

void kp_run_decode_counters(struct kp_cursor *cursor, struct kp_run *run)
{
    uint32_t count = kp_cursor_count(cursor, 256);

    for (uint32_t i = 0; i < count; i++) {
        uint64_t value = kp_cursor_varint(cursor);

        if (i < KP_COUNTERS)
            run->counters[i] = value;
    }
}

struct kp_run kp_run_decode(struct kp_cursor *cursor)
{
    struct kp_run run = {0};

    kp_run_decode_setup(cursor, &run);
    kp_run_decode_counters(cursor, &run);
    run.recorded = kp_cursor_varint(cursor);
    kp_run_notes_decode(cursor, &run.notes);
    if (cursor->left)
        run.drivers = kp_cursor_string(cursor);
    if (cursor->left) {
        run.on = kp_cursor_string(cursor);
        run.ssh_config = kp_cursor_string(cursor);
    }
    return run;
}

struct kp_run kp_run_copy(const struct kp_run *run)
{
    KP_AUTO_BUF struct kp_buf bytes = {0};

    kp_run_encode(&bytes, run);
    struct kp_cursor cursor = kp_cursor_over(bytes.data, bytes.size);
    return kp_run_decode(&cursor);
}

void kp_run_release(struct kp_run *run)
{
    free(run->host);
    free(run->drivers);
    free(run->release);
    free(run->cpu_model);
    free(run->on);
    free(run->ssh_config);
    free(run->events.at);
    kp_strings_release(&run->image_paths);
    kp_strings_release(&run->filters);
    kp_run_notes_release(&run->notes);
    *run = (struct kp_run){0};
}
