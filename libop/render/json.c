#include "render/json.h"

#include "store/format/books.h"
#include "view/figures.h"

static void put_event(struct kp_json *json, const struct kp_profile *profile,
                      const struct kp_column *column)
{
    kp_json_begin_object(json, NULL);
    kp_json_text(json, "name", column->event.name);
    kp_json_text(json, "label", column->label);
    kp_json_count(json, "unit_mask", column->event.unit_mask);
    kp_json_text(json, "unit", kp_column_unit_name(profile, column));
    kp_json_count(json, "period", column->event.period);
    kp_json_count(json, "rate", column->event.rate);
    kp_json_flag(json, "fallback", column->event.flags & KP_EVENT_FALLBACK);
    kp_json_count(json, "samples", column->total.count);
    kp_json_count(json, "cost", column->total.weight);
    kp_json_end_object(json);
}

static void put_counters(struct kp_json *json, const struct kp_header *header)
{
    kp_json_begin_object(json, "counters");
    for (enum kp_counter i = 0; i < KP_COUNTERS; i++) {
        struct kp_counter_name name = kp_counter_name(header->counters, i);

        if (*name.text)
            kp_json_count(json, name.text, header->counters[i]);
    }
    kp_json_count(json, "expired", header->expired);
    kp_json_count(json, "unknown", header->unknown);
    kp_json_end_object(json);
}

void kp_json_header(struct kp_json *json, const struct kp_header *header)
{
    kp_json_text(json, "host", header->host);
    kp_json_text(json, "kernel", header->kernel);
    kp_json_count(json, "duration_ns", header->profile->journals.duration);
    kp_json_begin_list(json, "events");
    KP_EACH(column, &header->profile->columns)
        put_event(json, header->profile, column);
    kp_json_end_list(json);
    put_counters(json, header);
    kp_json_texts(json, "notes", &header->notes);
}

static void put_cell(struct kp_json *json, const char *key, const struct kp_table_cell *cell)
{
    KP_AUTO_FREE char *value = kp_table_cell_data(cell);

    if (cell->list)
        kp_json_table(json, key, cell->list);
    else if (cell->numeric)
        kp_json_number(json, key, value);
    else
        kp_json_text(json, key, value);
}

void kp_json_table(struct kp_json *json, const char *key, const struct kp_table *table)
{
    kp_json_begin_list(json, key);
    for (size_t row = 0; row < kp_table_rows(table); row++) {
        kp_json_begin_object(json, NULL);
        for (size_t i = 0; i < table->columns.count; i++)
            if (table->columns.at[i].key)
                put_cell(json, table->columns.at[i].key, kp_table_cell(table, row, i));
        kp_json_end_object(json);
    }
    kp_json_end_list(json);
    KP_EACH(section, &table->sections)
        kp_json_table(json, section->key, section->table);
}
