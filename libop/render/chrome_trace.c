#include "render/chrome_trace.h"

#include <inttypes.h>

#include "base/text.h"
#include "render/stalls.h"
#include "view/stalls/lanes.h"

struct trace_writer {
    struct kp_json *json;
    uint64_t origin; /* viewers read times as doubles, so they count from the first event */
    uint32_t process, flows;
    /* Of the present process. */
    struct kp_names tracks; /* numbered from 1 */
    struct kp_names slices; /* a slow call within another shares its spans with that one */
};

static void put_microseconds(struct kp_json *json, const char *key, uint64_t time)
{
    KP_AUTO_FREE char *digits = kp_format("%" PRIu64 ".%03" PRIu64, time / 1000, time % 1000);

    kp_json_number(json, key, digits);
}

static void begin_event(const struct trace_writer *writer, const char *phase, const char *name,
                        uint32_t track)
{
    kp_json_begin_object(writer->json, NULL);
    kp_json_text(writer->json, "name", name);
    kp_json_text(writer->json, "ph", phase);
    kp_json_count(writer->json, "pid", writer->process);
    kp_json_count(writer->json, "tid", track);
}

static void put_name(const struct trace_writer *writer, const char *what, uint32_t track,
                     const char *name)
{
    begin_event(writer, "M", what, track);
    kp_json_begin_object(writer->json, "args");
    kp_json_text(writer->json, "name", name);
    kp_json_end_object(writer->json);
    kp_json_end_object(writer->json);
}

static void begin_process(struct trace_writer *writer, const char *name)
{
    writer->process++;
    kp_names_release(&writer->tracks);
    kp_names_release(&writer->slices);
    put_name(writer, "process_name", 0, name);
}

static uint32_t track_of(struct trace_writer *writer, const char *name)
{
    size_t known = writer->tracks.list.count;
    uint32_t track = kp_names_add(&writer->tracks, name) + 1;

    if (track > known)
        put_name(writer, "thread_name", track, name);
    return track;
}

/* False if the track has it already. If not, the caller ends its object. */
static bool begin_slice(struct trace_writer *writer, const char *lane, const struct kp_bar *bar)
{
    uint32_t track = track_of(writer, lane);
    KP_AUTO_FREE char *key = kp_format("%u %" PRIu64 " %" PRIu64 " %s", track, bar->time.start,
                                       bar->time.end, bar->name);

    if (kp_names_find(&writer->slices, key) != KP_NONE)
        return false;
    kp_names_add(&writer->slices, key);
    begin_event(writer, "X", bar->name, track);
    kp_json_text(writer->json, "cat", bar->kind);
    put_microseconds(writer->json, "ts", bar->time.start - writer->origin);
    put_microseconds(writer->json, "dur", bar->time.end - bar->time.start);
    return true;
}

/* "bp" binds its end to the slice around that time, as its start is anyway. */
static void put_flow_end(struct trace_writer *writer, const char *phase, const char *lane,
                         uint64_t time)
{
    begin_event(writer, phase, "wake-up", track_of(writer, lane));
    kp_json_text(writer->json, "cat", "wake-up");
    kp_json_count(writer->json, "id", writer->flows);
    if (kp_equal(phase, "f"))
        kp_json_text(writer->json, "bp", "e");
    put_microseconds(writer->json, "ts", time - writer->origin);
    kp_json_end_object(writer->json);
}

static void put_lanes(struct trace_writer *writer, const struct kp_lanes *lanes)
{
    char *const *names = lanes->names.list.at;

    KP_EACH(name, &lanes->names.list)
        track_of(writer, *name);
    KP_EACH(bar, &lanes->bars)
        if (begin_slice(writer, names[bar->lane], bar))
            kp_json_end_object(writer->json);
    KP_EACH(arrow, &lanes->arrows) {
        writer->flows++;
        put_flow_end(writer, "s", names[arrow->from], arrow->time.start);
        put_flow_end(writer, "f", names[arrow->to], arrow->time.end);
    }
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

static void put_slow_call(struct trace_writer *writer, const struct kp_slow_call *call,
                          bool with_callees)
{
    KP_AUTO_LANES struct kp_lanes lanes = {0};

    kp_lanes_of_slow_call(&lanes, call);
    if (with_callees || !lanes.bars.count) {
        put_lanes(writer, &lanes);
        return;
    }
    lanes.bars.at->kind = "slow";
    if (!begin_slice(writer, lanes.names.list.at[0], lanes.bars.at))
        return;
    put_arguments(writer->json, call);
    kp_json_end_object(writer->json);
}

/* The calls themselves come first, so that one within another keeps its arguments. */
static void put_slow_calls(struct trace_writer *writer, const struct kp_stored_slow_calls *slow)
{
    begin_process(writer, "slow calls");
    KP_EACH(call, &slow->calls)
        put_slow_call(writer, *call, false);
    KP_EACH(call, &slow->calls)
        put_slow_call(writer, *call, true);
}

static void put_stall(struct trace_writer *writer, const struct kp_stalls *stalls, size_t position)
{
    const struct kp_story *story = &stalls->stories.at[position];
    KP_AUTO_FREE char *name =
        kp_format("%s  %s", kp_duration_text((double)story->elapsed).text, story->title);
    KP_AUTO_LANES struct kp_lanes lanes = {0};

    begin_process(writer, name);
    KP_EACH(step, &story->steps) {
        uint64_t start = story->start + step->offset;
        const struct kp_bar bar = {
            .time = {start, start + step->duration}, .name = step->what, .kind = "step"};

        if (!begin_slice(writer, "story", &bar))
            continue;
        kp_json_begin_object(writer->json, "args");
        kp_json_story_step(writer->json, step);
        kp_json_end_object(writer->json);
        kp_json_end_object(writer->json);
    }
    kp_lanes_of_stall(&lanes, stalls->symbolizer, &stalls->kept.at[position]);
    put_lanes(writer, &lanes);
}

static uint64_t find_origin(const struct kp_stored_slow_calls *slow, const struct kp_stalls *stalls)
{
    uint64_t origin = KP_FOREVER;

    KP_EACH(call, &slow->calls)
        origin = KP_MIN(origin, (*call)->start);
    KP_EACH(stall, &stalls->kept) {
        const struct kp_subject *subject = &stall->stretch->slow;

        origin = KP_MIN(origin, subject->start -
                                    KP_MIN(subject->start, kp_stretch_margin(subject->elapsed)));
    }
    return origin == KP_FOREVER ? 0 : origin;
}

void kp_chrome_trace_write(FILE *out, const struct kp_stored_slow_calls *slow,
                           const struct kp_stalls *stalls)
{
    KP_AUTO(kp_json) json = kp_json_create(out, KP_JSON_INDENTED);
    struct trace_writer writer = {.json = json, .origin = find_origin(slow, stalls)};

    kp_json_begin_object(json, NULL);
    kp_json_begin_list(json, "traceEvents");
    if (slow->calls.count || !stalls->kept.count)
        put_slow_calls(&writer, slow);
    for (size_t i = 0; i < stalls->kept.count; i++)
        put_stall(&writer, stalls, i);
    kp_json_end_list(json);
    kp_json_begin_object(json, "otherData");
    kp_json_count(json, "start_ns", writer.origin);
    kp_json_count(json, "slow_dropped", slow->dropped);
    kp_json_count(json, "stalls_dropped", stalls->dropped);
    kp_json_end_object(json);
    kp_json_text(json, "displayTimeUnit", "ns");
    kp_json_end_object(json);
    kp_names_release(&writer.tracks);
    kp_names_release(&writer.slices);
}
