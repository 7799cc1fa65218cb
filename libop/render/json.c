#include "render/json.h"

#include "store/format/books.h"

#include <json-c/json.h>

#include "base/unicode.h"
#include "view/figures.h"

struct json_object *kp_json_object(void)
{
    return kp_allocated(json_object_new_object());
}

struct json_object *kp_json_text(const char *text)
{
    KP_AUTO_FREE char *printable = kp_printable(text);

    return kp_allocated(json_object_new_string(printable));
}

void kp_json_put(struct json_object *object, const char *key, struct json_object *value)
{
    kp_allocated(json_object_object_add(object, key, value) == 0 ? object : NULL);
}

void kp_json_put_text(struct json_object *object, const char *key, const char *text)
{
    kp_json_put(object, key, kp_json_text(text));
}

void kp_json_put_count(struct json_object *object, const char *key, uint64_t count)
{
    kp_json_put(object, key, kp_allocated(json_object_new_uint64(count)));
}

struct json_object *kp_json_list(struct json_object *object, const char *key)
{
    if (!json_object_object_get(object, key))
        kp_json_put(object, key, kp_allocated(json_object_new_array()));
    return json_object_object_get(object, key);
}

struct json_object *kp_json_add_item(struct json_object *object, const char *key)
{
    struct json_object *item = kp_json_object();

    return kp_allocated(json_object_array_add(kp_json_list(object, key), item) == 0 ? item : NULL);
}

const char *kp_json_text_of(struct json_object *object, const char *key)
{
    const char *text = json_object_get_string(json_object_object_get(object, key));

    return text ? text : "";
}

uint64_t kp_json_count_of(struct json_object *object, const char *key)
{
    return json_object_get_uint64(json_object_object_get(object, key));
}

static void add_event(struct json_object *object, const struct kp_profile *profile,
                      const struct kp_column *column)
{
    struct json_object *event = kp_json_add_item(object, "events");

    kp_json_put_text(event, "name", column->event.name);
    kp_json_put_text(event, "label", column->label);
    kp_json_put_count(event, "unit_mask", column->event.unit_mask);
    kp_json_put_text(event, "unit", kp_column_unit_name(profile, column));
    kp_json_put_count(event, "period", column->event.period);
    kp_json_put_count(event, "rate", column->event.rate);
    kp_json_put(event, "fallback",
                json_object_new_boolean((column->event.flags & KP_EVENT_FALLBACK) != 0));
    kp_json_put_count(event, "samples", column->total.count);
    kp_json_put_count(event, "cost", column->total.weight);
}

struct json_object *kp_json_header(const struct kp_header *header)
{
    struct json_object *object = kp_json_object(), *counters = kp_json_object();

    kp_json_put_text(object, "host", header->host);
    kp_json_put_text(object, "kernel", header->kernel);
    kp_json_put_count(object, "duration_ns", header->profile->journals.duration);
    kp_json_list(object, "events");
    KP_EACH(column, &header->profile->columns)
        add_event(object, header->profile, column);
    for (enum kp_counter i = 0; i < KP_COUNTERS; i++) {
        struct kp_counter_name name = kp_counter_name(header->counters, i);

        if (*name.text)
            kp_json_put_count(counters, name.text, header->counters[i]);
    }
    kp_json_put_count(counters, "expired", header->expired);
    kp_json_put_count(counters, "unknown", header->unknown);
    kp_json_put(object, "counters", counters);
    struct json_object *notes = kp_json_list(object, "notes");

    KP_EACH(note, &header->notes)
        json_object_array_add(notes, kp_json_text(*note));
    return object;
}

static void put_cell(struct json_object *row, const char *key, const struct kp_table_cell *cell)
{
    KP_AUTO_FREE char *value = kp_table_cell_data(cell);

    if (cell->list)
        kp_json_put_table(row, key, cell->list);
    else if (!cell->numeric)
        kp_json_put_text(row, key, value);
    else
        kp_json_put(row, key,
                    *value ? kp_allocated(json_object_new_double_s(strtod(value, NULL), value))
                           : NULL);
}

void kp_json_put_table(struct json_object *object, const char *key, const struct kp_table *table)
{
    kp_json_list(object, key);
    for (size_t row = 0; row < kp_table_rows(table); row++) {
        struct json_object *item = kp_json_add_item(object, key);

        for (size_t i = 0; i < table->columns.count; i++)
            if (table->columns.at[i].key)
                put_cell(item, table->columns.at[i].key, kp_table_cell(table, row, i));
    }
    KP_EACH(section, &table->sections)
        kp_json_put_table(object, section->key, section->table);
}

void kp_json_write(FILE *out, struct json_object *object)
{
    const char *text = json_object_to_json_string_ext(
        object, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE);

    kp_allocated(text ? object : NULL);
    fprintf(out, "%s\n", text ? text : "");
    json_object_put(object);
}
