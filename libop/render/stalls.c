#include "render/stalls.h"

#include "render/json.h"
#include "render/text.h"

enum {
    TOLD_OF_A_KIND = 2 /* in text; the others of that kind get a line each */
};

void kp_json_story_step(struct kp_json *json, const struct kp_story_step *step)
{
    kp_json_count(json, "offset_ns", step->offset);
    kp_json_count(json, "ns", step->duration);
    kp_json_text(json, "what", step->what);
    kp_json_text(json, "symbol", step->symbol);
    kp_json_text(json, "line", step->line);
    kp_json_text(json, "task", step->task);
    kp_json_count(json, "cpu", step->cpu);
    kp_json_count(json, "depth", step->depth);
    kp_json_flag(json, "missing", step->is_gap);
}

static void put_steps(struct kp_json *json, const char *key, const kp_story_steps *steps)
{
    kp_json_begin_list(json, key);
    KP_EACH(step, steps) {
        kp_json_begin_object(json, NULL);
        kp_json_story_step(json, step);
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
}

static void put_story(struct kp_json *json, const struct kp_story *story, size_t events)
{
    kp_json_begin_object(json, NULL);
    kp_json_text(json, "kind", story->kind);
    kp_json_text(json, "device", story->device);
    kp_json_text(json, "operation", story->operation);
    kp_json_text(json, "symbol", story->symbol);
    kp_json_text(json, "image", story->image);
    kp_json_text(json, "task", story->task);
    kp_json_count(json, "start_ns", story->start);
    kp_json_count(json, "elapsed_ns", story->elapsed);
    kp_json_count(json, "typical_ns", story->usual);
    kp_json_count(json, "events", events);
    put_steps(json, "steps", &story->steps);
    put_steps(json, "typical_steps", &story->typical);
    kp_json_end_object(json);
}

static void write_json(FILE *out, const struct kp_header *header, const struct kp_stalls *stalls)
{
    KP_AUTO(kp_json) json = kp_json_create(out, KP_JSON_INDENTED);

    kp_json_begin_object(json, NULL);
    kp_json_header(json, header);
    kp_json_count(json, "stalls_dropped", stalls->dropped);
    kp_json_count(json, "stalls_of_host", stalls->of_host);
    kp_json_begin_list(json, "stalls");
    for (size_t i = 0; i < stalls->stories.count; i++)
        put_story(json, &stalls->stories.at[i], stalls->kept.at[i].stretch->events.count);
    kp_json_end_list(json);
    kp_json_end_object(json);
}

static void add_row(struct kp_table *table, const struct kp_story *story,
                    const struct kp_story_step *step)
{
    kp_table_text(table, story->kind);
    kp_table_text(table, story->device);
    kp_table_count(table, story->start);
    kp_table_count(table, story->elapsed);
    kp_table_count(table, step->offset);
    kp_table_count(table, step->duration);
    kp_table_text(table, step->what);
    kp_table_text(table, step->symbol);
    kp_table_text(table, step->line);
    kp_table_text(table, step->task);
    kp_table_count(table, step->cpu);
}

static void write_csv(FILE *out, const struct kp_header *header, const struct kp_stalls *stalls,
                      const struct kp_report_options *options)
{
    static const char *const keys[] = {"kind",      "device", "start_ns", "elapsed_ns",
                                       "offset_ns", "ns",     "what",     "symbol",
                                       "line",      "task",   "cpu"};
    KP_AUTO_TABLE struct kp_table table = {0};

    for (size_t i = 0; i < KP_COUNT(keys); i++)
        kp_table_column(&table, keys[i], NULL, 0);
    KP_EACH(story, &stalls->stories)
        KP_EACH(step, &story->steps)
            add_row(&table, story, step);
    kp_report_write(out, header, &table, options);
}

static void write_steps(FILE *out, const kp_story_steps *steps)
{
    KP_EACH(step, steps) {
        KP_AUTO_FREE char *margin = kp_format(
            "%13s  %*s", step->is_aside ? "" : kp_duration_text((double)step->offset).text,
            2 * (int)step->depth, "");

        kp_put_sentence(out, margin, step->what);
    }
}

static void write_title(FILE *out, const struct kp_story *story)
{
    struct kp_short_text moment = kp_moment_text(story->start);
    KP_AUTO_BUF struct kp_buf title = {0};

    kp_buf_printf(&title, "%s  %s, at %s", kp_duration_text((double)story->elapsed).text,
                  story->title, kp_text_or(strchr(moment.text, ' '), " ") + 1);
    if (story->usual)
        kp_buf_printf(&title, " (typical: %s)", kp_duration_text((double)story->usual).text);
    kp_put_line(out, "", kp_buf_text(&title));
}

static size_t count_earlier_alike(const struct kp_stalls *stalls, const struct kp_story *story)
{
    size_t count = 0;

    for (const struct kp_story *other = stalls->stories.at; other < story; other++)
        count += !other->is_part && kp_story_is_like(other, story);
    return count;
}

static bool is_told(const struct kp_stalls *stalls, const struct kp_story *story)
{
    return !story->is_part && count_earlier_alike(stalls, story) < TOLD_OF_A_KIND;
}

static void write_story(FILE *out, const struct kp_story *story, bool with_typical)
{
    write_title(out, story);
    write_steps(out, &story->steps);
    if (with_typical && story->typical.count) {
        fputs("    A typical one:\n", out);
        write_steps(out, &story->typical);
    }
    fputc('\n', out);
}

static void write_text(FILE *out, const struct kp_stalls *stalls)
{
    bool has_more = false;

    if (!stalls->stories.count)
        fputs("No stall was kept. Recording with --stall=TIME keeps all that take so long.\n", out);
    KP_EACH(story, &stalls->stories)
        if (is_told(stalls, story))
            write_story(out, story, !count_earlier_alike(stalls, story));
    KP_EACH(story, &stalls->stories) {
        if (is_told(stalls, story))
            continue;
        if (!has_more)
            fputs("More of the same kinds, and parts of those; --format=json has their steps:\n",
                  out);
        has_more = true;
        write_title(out, story);
    }
}

struct kp_error *kp_stalls_deliver(const struct kp_stalls *stalls,
                                   const struct kp_report_options *options)
{
    KP_AUTO_HEADER struct kp_header header = kp_header_make(stalls->symbolizer->profile);
    KP_AUTO_OUTPUT FILE *out = NULL;

    kp_stalls_list_untold(stalls, &header.notes);
    KP_TRY(kp_output_open(options->path, &out));
    if (options->format == KP_FORMAT_JSON) {
        write_json(out, &header, stalls);
    } else if (options->format == KP_FORMAT_CSV) {
        write_csv(out, &header, stalls, options);
    } else {
        if (!options->no_header)
            kp_text_write_header(out, &header, "");
        write_text(out, stalls);
    }
    return kp_output_close(&out);
}
