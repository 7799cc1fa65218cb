#include "render/html_stalls.h"

#include "render/stalls.h"

static void put_place(struct kp_json *json, const struct kp_page_stalls *page, uint32_t location)
{
    kp_json_integer(json, "place",
                    page && location != KP_NONE ? (int64_t)page->place_of[location] : -1);
}

static void put_times(struct kp_json *json, struct kp_slice time, uint64_t origin)
{
    kp_json_integer(json, "start", (int64_t)(time.start - origin));
    kp_json_integer(json, "end", (int64_t)(time.end - origin));
}

/* `page` is NULL for a slow call, whose bars have no places. */
static void put_lanes(struct kp_json *json, const struct kp_page_lanes *shown,
                      const struct kp_page_stalls *page, uint64_t origin)
{
    kp_json_begin_object(json, "lanes");
    put_times(json, shown->lanes.time, origin);
    kp_json_count(json, "leftOut", shown->left_out);
    kp_json_texts(json, "names", &shown->lanes.names.list);
    kp_json_begin_list(json, "bars");
    KP_EACH(bar, &shown->lanes.bars) {
        kp_json_begin_object(json, NULL);
        put_times(json, bar->time, origin);
        kp_json_count(json, "lane", bar->lane);
        kp_json_count(json, "depth", bar->depth);
        kp_json_text(json, "name", bar->name);
        kp_json_text(json, "kind", bar->kind);
        put_place(json, page, bar->location);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
    kp_json_begin_list(json, "arrows");
    KP_EACH(arrow, &shown->lanes.arrows) {
        kp_json_begin_object(json, NULL);
        put_times(json, arrow->time, origin);
        kp_json_count(json, "from", arrow->from);
        kp_json_count(json, "to", arrow->to);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
    kp_json_end_object(json);
}

void kp_html_put_call_lanes(struct kp_json *json, const struct kp_slow_call *call)
{
    struct kp_page_lanes shown = {0};

    kp_lanes_of_slow_call(&shown.lanes, call);
    shown.left_out = kp_lanes_thin(&shown.lanes, KP_MOST_BARS_IN_PAGE);
    put_lanes(json, &shown, NULL, call->start);
    kp_lanes_release(&shown.lanes);
}

static void put_steps(struct kp_json *json, const char *key, const struct kp_page_stalls *page,
                      const kp_story_steps *steps)
{
    kp_json_begin_list(json, key);
    KP_EACH(step, steps) {
        kp_json_begin_object(json, NULL);
        kp_json_story_step(json, step);
        put_place(json, page, step->location);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
}

static void put_stall(struct kp_json *json, const struct kp_page_stalls *page, size_t position,
                      uint64_t origin)
{
    const struct kp_story *story = &page->stalls.stories.at[position];
    const struct kp_stretch *stretch = page->stalls.kept.at[position].stretch;

    kp_json_begin_object(json, NULL);
    kp_json_integer(json, "time", (int64_t)(story->start - origin));
    kp_json_count(json, "elapsed", story->elapsed);
    kp_json_count(json, "usual", story->usual);
    kp_json_text(json, "title", story->title);
    kp_json_text(json, "symbol", story->symbol);
    kp_json_text(json, "image", story->image);
    kp_json_text(json, "device", story->device);
    kp_json_text(json, "context", kp_context_name((enum kp_context)stretch->context));
    kp_json_text(json, "comm",
                 stretch->task == KP_NONE ? "" : stretch->tables->tasks.at[stretch->task].comm);
    put_steps(json, "steps", page, &story->steps);
    put_steps(json, "typical", page, &story->typical);
    if (position < page->lanes.count)
        put_lanes(json, &page->lanes.at[position], page, story->start);
    kp_json_end_object(json);
}

void kp_html_put_stalls(struct kp_json *json, const struct kp_page_stalls *page, uint64_t origin)
{
    kp_json_text(json, "stallCommand", page->command);
    kp_json_texts(json, "stallLines", &page->lines);
    kp_json_begin_list(json, "stalls");
    for (size_t i = 0; i < page->stalls.stories.count; i++)
        put_stall(json, page, i, origin);
    kp_json_end_list(json);
    kp_json_begin_list(json, "places");
    KP_EACH(place, &page->places) {
        kp_json_begin_object(json, NULL);
        kp_json_text(json, "symbol", place->symbol);
        kp_json_text(json, "image", place->image);
        kp_json_text(json, "line", place->line);
        kp_json_count(json, "number", place->number);
        kp_json_count(json, "first", place->first);
        kp_json_texts(json, "source", &place->source);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
}
