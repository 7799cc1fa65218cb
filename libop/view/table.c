#include "view/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/unicode.h"
#include "view/figures.h"

/* What a cell was made from. Counts and percentages are found by their number, unformatted. */
enum origin {
    GIVEN_TEXT,
    COUNT,
    PERCENT,
    LIST
};

static uint64_t cell_hash(const struct kp_table_cell *cell)
{
    uint64_t hash = kp_hash_mix(cell->origin + 1U, cell->bits);

    if (cell->origin == GIVEN_TEXT)
        return kp_hash_string(hash, cell->text);
    return hash;
}

static bool cell_same(const struct kp_table_cell *a, const struct kp_table_cell *b)
{
    if (a->origin != b->origin || a->bits != b->bits)
        return false;
    if (a->origin != GIVEN_TEXT)
        return true;
    if (a->numeric != b->numeric || !kp_equal(a->text, b->text))
        return false;
    if (!a->value || !b->value)
        return a->value == b->value;
    return kp_equal(a->value, b->value);
}

KP_DEFINE_MAP_FUNCTIONS(kp_cell_map, struct kp_table_cell, cell_hash, cell_same)

void kp_table_column(struct kp_table *table, const char *key, const char *title, size_t width)
{
    assert(!table->cells.count);
    kp_vec_push(&table->columns, (struct kp_table_column){.key = key ? kp_strdup(key) : NULL,
                                                          .title = title ? kp_strdup(title) : NULL,
                                                          .width = width});
}

void kp_table_json_column(struct kp_table *table, const char *key)
{
    kp_table_column(table, key, NULL, 0);
    kp_vec_last(&table->columns)->json_only = true;
}

/* Fills the next cell if the table has one like it already. */
static bool reuse(struct kp_table *table, const struct kp_table_cell *draft)
{
    uint32_t position = kp_cell_map_find(&table->distinct, draft);

    if (position != KP_NONE)
        kp_vec_push(&table->cells, position);
    return position != KP_NONE;
}

static bool is_printable_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

/* Fills the next cell with a copy of `cell`, whose strings are borrowed. */
static void add_new(struct kp_table *table, struct kp_table_cell cell)
{
    size_t text_size = strlen(cell.text) + 1, value_size = cell.value ? strlen(cell.value) + 1 : 0;

    cell.storage = kp_resize(NULL, text_size + value_size, 1);
    cell.text = memcpy(cell.storage, cell.text, text_size);
    if (cell.value)
        cell.value = memcpy(cell.storage + text_size, cell.value, value_size);
    cell.ascii = is_printable_ascii(cell.text);
    cell.width = (uint32_t)(cell.ascii ? text_size - 1 : kp_text_width(cell.text));
    kp_vec_push(&table->cells, kp_cell_map_add(&table->distinct, &cell));
}

static void add(struct kp_table *table, const struct kp_table_cell *draft)
{
    if (!reuse(table, draft))
        add_new(table, *draft);
}

void kp_table_text(struct kp_table *table, const char *text)
{
    add(table, &(struct kp_table_cell){.text = text});
}

void kp_table_shown_as(struct kp_table *table, const char *value, const char *text)
{
    add(table, &(struct kp_table_cell){.text = text, .value = value});
}

static struct kp_short_text count_text(uint64_t count)
{
    struct kp_short_text result;

    snprintf(result.text, sizeof result.text, "%" PRIu64, count);
    return result;
}

void kp_table_count(struct kp_table *table, uint64_t count)
{
    struct kp_table_cell cell = {.bits = count, .numeric = true, .origin = COUNT};

    if (reuse(table, &cell))
        return;
    struct kp_short_text digits = count_text(count);

    cell.text = cell.value = digits.text;
    add_new(table, cell);
}

void kp_table_count_as(struct kp_table *table, uint64_t count, const char *text)
{
    add(table, &(struct kp_table_cell){
                   .text = text, .value = count_text(count).text, .bits = count, .numeric = true});
}

void kp_table_flag(struct kp_table *table, bool flag)
{
    const char *text = flag ? "true" : "false";

    add(table, &(struct kp_table_cell){.text = text, .value = text, .bits = flag, .numeric = true});
}

void kp_table_number(struct kp_table *table, double number, const char *text)
{
    add(table, &(struct kp_table_cell){.text = text, .number = number, .numeric = true});
}

void kp_table_percent(struct kp_table *table, double percent)
{
    struct kp_table_cell cell = {.number = percent, .numeric = true, .origin = PERCENT};

    if (reuse(table, &cell))
        return;
    struct kp_short_text text = kp_percent_text(percent);

    cell.text = text.text;
    add_new(table, cell);
}

void kp_table_duration(struct kp_table *table, uint64_t nanoseconds)
{
    kp_table_count_as(table, nanoseconds,
                      nanoseconds ? kp_cost_text((double)nanoseconds, KP_UNIT_TIME).text : "0");
}

struct kp_table *kp_table_list(struct kp_table *table, const char *text)
{
    /* Its position makes it unlike all others, since no other row may share its list. */
    add_new(table,
            (struct kp_table_cell){.text = text, .bits = table->distinct.count, .origin = LIST});
    return kp_vec_last(&table->distinct)->list = KP_NEW(struct kp_table);
}

struct kp_table_row_style *kp_table_style(struct kp_table *table)
{
    assert(kp_table_rows(table));
    while (table->styles.count < kp_table_rows(table))
        kp_vec_add(&table->styles);
    return kp_vec_last(&table->styles);
}

struct kp_table *kp_table_section(struct kp_table *table, const char *key, const char *title)
{
    kp_vec_push(&table->sections, (struct kp_table_section){.key = key,
                                                            .title = kp_strdup(title),
                                                            .table = KP_NEW(struct kp_table)});
    return kp_vec_last(&table->sections)->table;
}

void kp_table_fit_columns(struct kp_table *table)
{
    KP_EACH(column, &table->columns)
        column->width = column->title ? kp_text_width(column->title) + 2 : 0;
    for (size_t row = 0, rows = kp_table_rows(table); row < rows; row++)
        for (size_t i = 0; i < table->columns.count; i++)
            table->columns.at[i].width =
                KP_MAX(table->columns.at[i].width, kp_table_cell(table, row, i)->width + 2U);
}

static void destroy(struct kp_table *table)
{
    if (table)
        kp_table_release(table);
    free(table);
}

void kp_table_release(struct kp_table *table)
{
    KP_EACH(column, &table->columns) {
        free(column->key);
        free(column->title);
    }
    KP_EACH(cell, &table->distinct) {
        free(cell->storage);
        destroy(cell->list);
    }
    KP_EACH(section, &table->sections) {
        free(section->title);
        destroy(section->table);
    }
    kp_vec_release(&table->columns);
    kp_vec_release(&table->cells);
    kp_cell_map_release(&table->distinct);
    kp_vec_release(&table->styles);
    kp_vec_release(&table->sections);
    kp_strings_release(&table->title_lines);
    kp_strings_release(&table->notes);
}

char *kp_table_cell_data(const struct kp_table_cell *cell)
{
    if (cell->value)
        return kp_strdup(cell->value);
    if (!cell->numeric)
        return kp_strdup(cell->text);
    if (!isfinite(cell->number))
        return kp_strdup("");
    return kp_format("%.*g", cell->number == floor(cell->number) ? 19 : 9, cell->number);
}
