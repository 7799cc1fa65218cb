#include "render/chrome_trace.h"

#include <inttypes.h>

#include "base/json_writer.h"
#include "base/text.h"

enum {
    PROCESS = 1 /* all tracks are shown under one */
};

struct trace_writer {
    struct kp_json *json;
    uint64_t origin;        /* viewers read times as doubles, so they count from the first call */
    struct kp_names tracks; /* numbered from 1 */
    struct kp_names slices; /* a slow call within another shares its spans with that one */
};

static void put_microseconds(struct kp_json *json, const char *key, uint64_t time)
{
    KP_AUTO_FREE char *digits = kp_format("%" PRIu64 ".%03" PRIu64, time / 1000, time % 1000);

    kp_json_number(json, key, digits);
}

static void begin_event(struct kp_json *json, const char *phase, const char *name, uint32_t track)
{
    kp_json_begin_object(json, NULL);
    kp_json_text(json, "name", name);
    kp_json_text(json, "ph", phase);
    kp_json_count(json, "pid", PROCESS);
    kp_json_count(json, "tid", track);
}

static void put_name(struct kp_json *json, const char *what, uint32_t track, const char *name)
{
    begin_event(json, "M", what, track);
    kp_json_begin_object(json, "args");
    kp_json_text(json, "name", name);
    kp_json_end_object(json);
    kp_json_end_object(json);
}

/* Slices on a track must nest, so an interrupt's calls are not on that of the task it stopped. */
static uint32_t track_of(struct trace_writer *writer, const struct kp_slow_call *call)
{
    KP_AUTO_FREE char *task = kp_format("%s/%" PRIu64, call->comm, call->tid);
    KP_AUTO_FREE char *in_interrupt = kp_format("%s, %s", task, call->context);
    const char *name = kp_ends_with(call->context, "irq") ? in_interrupt : task;
    size_t known = writer->tracks.list.count;
    uint32_t track = kp_names_add(&writer->tracks, name) + 1;

    if (track > known)
        put_name(writer->json, "thread_name", track, name);
    return track;
}

static void put_arguments(struct kp_json *json, const struct kp_slow_call *call)
{
    kp_json_begin_object(json, "args");
    kp_json_count(json, "elapsed_ns", call->elapsed);
    kp_json_text(json, "image", call->image);
    kp_json_text(json, "caller", call->caller);
    kp_json_count(json, "cpu", call->cpu);
    kp_json_flag(json, "returned", call->returned);
    kp_json_begin_list(json, "parts");
    KP_EACH(part, &call->parts) {
        kp_json_begin_object(json, NULL);
        kp_json_text(json, "symbol", part->symbol);
        kp_json_text(json, "kind", part->kind);
        kp_json_count(json, "ns", part->time);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
    kp_json_end_object(json);
}

static void add_span(struct trace_writer *writer, const struct kp_slow_call *call,
                     const struct kp_slow_span *span)
{
    uint32_t track = track_of(writer, call);
    uint64_t start = call->start - writer->origin + span->start;
    const char *name = kp_equal(span->kind, "call") ? span->symbol : span->kind;
    KP_AUTO_FREE char *key =
        kp_format("%u %" PRIu64 " %" PRIu64 " %s", track, start, span->duration, name);

    if (kp_names_find(&writer->slices, key) != KP_NONE)
        return;
    bool is_whole_call = span == call->spans.at;

    kp_names_add(&writer->slices, key);
    begin_event(writer->json, "X", name, track);
    kp_json_text(writer->json, "cat", is_whole_call ? "slow" : span->kind);
    put_microseconds(writer->json, "ts", start);
    put_microseconds(writer->json, "dur", span->duration);
    if (is_whole_call)
        put_arguments(writer->json, call);
    kp_json_end_object(writer->json);
}

static void put_events(struct trace_writer *writer, const struct kp_stored_slow_calls *slow)
{
    kp_json_begin_list(writer->json, "traceEvents");
    put_name(writer->json, "process_name", 0, "slow calls");
    /* The slow calls come first, so that one within another keeps its arguments. */
    KP_EACH(call, &slow->calls)
        if ((*call)->spans.count)
            add_span(writer, *call, (*call)->spans.at);
    KP_EACH(call, &slow->calls)
        KP_EACH(span, &(*call)->spans)
            add_span(writer, *call, span);
    kp_json_end_list(writer->json);
}

void kp_chrome_trace_write(FILE *out, const struct kp_stored_slow_calls *slow)
{
    KP_AUTO(kp_json) json = kp_json_create(out, KP_JSON_INDENTED);
    struct trace_writer writer = {.json = json, .origin = slow->calls.count ? UINT64_MAX : 0};

    KP_EACH(call, &slow->calls)
        writer.origin = KP_MIN(writer.origin, (*call)->start);
    kp_json_begin_object(json, NULL);
    put_events(&writer, slow);
    kp_json_begin_object(json, "otherData");
    kp_json_count(json, "start_ns", writer.origin);
    kp_json_count(json, "slow_dropped", slow->dropped);
    kp_json_end_object(json);
    kp_json_text(json, "displayTimeUnit", "ns");
    kp_json_end_object(json);
    kp_names_release(&writer.tracks);
    kp_names_release(&writer.slices);
}
