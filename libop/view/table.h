/*
 * A table of results, as data that any renderer can write. Add the columns, and then the cells row
 * by row. A table owns copies of all that it is given, and a zeroed one is empty.
 *
 * A call tree has a million cells, and few of them differ. So each distinct cell is formatted and
 * stored once, and the rows hold only its number.
 */
#ifndef KP_VIEW_TABLE_H
#define KP_VIEW_TABLE_H

#include <assert.h>

#include "base/map.h"

/* In place of a row's number, for code that writes the titles like a row. */
#define KP_TITLE_ROW SIZE_MAX

struct kp_table;

struct kp_table_column {
    char *key;    /* its name in JSON and CSV; NULL leaves it out of them */
    char *title;  /* its name in text; NULL leaves it out of that */
    size_t width; /* in text, with the space behind it; a longer cell pushes its row to the right */
    bool json_only;
};

/* It belongs to its table, and moves when a cell is added. Many rows may share it. */
struct kp_table_cell {
    const char *text;  /* as shown */
    const char *value; /* as data, where that differs */
    union {
        double number; /* as data, if it is numeric and has no `value` */
        uint64_t bits; /* private: what it is found by */
    };
    struct kp_table *list; /* what JSON has in place of the text, or NULL */
    uint32_t width;        /* of the text, in a terminal's columns */
    bool numeric;
    bool ascii;     /* the text is all printable ASCII, so its width is its length */
    uint8_t origin; /* private */
    char *storage;  /* private: owns the text and the value */
};

KP_DEFINE_MAP_TYPE(kp_cell_map, struct kp_table_cell)

/* How a row stands in text. */
struct kp_table_row_style {
    bool indented, rule_below;
    double heat; /* its share of the whole, in percent, for a renderer that has colours */
};

/* A further table that follows the rows: under a title in text, and under a key in JSON. */
struct kp_table_section {
    const char *key; /* a string that outlives the table */
    char *title;
    struct kp_table *table;
};

/* One thread fills it. After that any may read it. */
struct kp_table {
    KP_VEC(struct kp_table_column) columns;
    KP_VEC(uint32_t) cells; /* row by row: positions in `distinct` */
    struct kp_cell_map distinct;
    KP_VEC(struct kp_table_row_style) styles; /* of the first rows; the others are plain */
    KP_VEC(struct kp_table_section) sections;
    struct kp_strings title_lines; /* if there are any, text has them in place of the titles */
    struct kp_strings notes;       /* what the header is to say of this view */
    bool rule_above;
};

void kp_table_column(struct kp_table *table, const char *key, const char *title, size_t width);
/* A column that leaves the layout of text and of CSV as it is. */
void kp_table_json_column(struct kp_table *table, const char *key);

/* Each of these fills the next cell. */
void kp_table_text(struct kp_table *table, const char *text);
void kp_table_shown_as(struct kp_table *table, const char *value, const char *text);
void kp_table_count(struct kp_table *table, uint64_t count);
void kp_table_count_as(struct kp_table *table, uint64_t count, const char *text);
/* A number that is not finite is null in JSON, and empty in CSV. */
void kp_table_number(struct kp_table *table, double number, const char *text);
void kp_table_flag(struct kp_table *table, bool flag);
void kp_table_percent(struct kp_table *table, double percent);
void kp_table_duration(struct kp_table *table, uint64_t nanoseconds);
/* Returns the cell's empty list, for the caller to fill. */
struct kp_table *kp_table_list(struct kp_table *table, const char *text);

/* The style of the last whole row. */
struct kp_table_row_style *kp_table_style(struct kp_table *table);
/* Returns the section's empty table, for the caller to fill. */
struct kp_table *kp_table_section(struct kp_table *table, const char *key, const char *title);
/* Makes each column as wide as its widest cell. */
void kp_table_fit_columns(struct kp_table *table);
void kp_table_release(struct kp_table *table);
#define KP_AUTO_TABLE KP_CLEANUP(kp_table_release)

/* A cell as JSON and CSV have it. The caller frees it. */
char *kp_table_cell_data(const struct kp_table_cell *cell);

static inline size_t kp_table_rows(const struct kp_table *table)
{
    return table->columns.count ? table->cells.count / table->columns.count : 0;
}

static inline struct kp_table_row_style kp_table_style_of(const struct kp_table *table, size_t row)
{
    if (row >= table->styles.count)
        return (struct kp_table_row_style){0};
    return table->styles.at[row];
}

static inline const struct kp_table_cell *kp_table_cell(const struct kp_table *table, size_t row,
                                                        size_t column)
{
    size_t position = row * table->columns.count + column;

    assert(column < table->columns.count && position < table->cells.count);
    return &table->distinct.at[table->cells.at[position]];
}

#endif
