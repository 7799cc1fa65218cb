/*
 * What kp_top shows, as data: where the user is, and a screen for that view. Every table is one of
 * the views of kp_report and kp_annotate, on a profile of the live window.
 */
#ifndef KP_VIEW_TOP_H
#define KP_VIEW_TOP_H

#include "profile/live/live.h"
#include "view/table.h"

enum kp_top_level {
    KP_TOP_BINARIES,
    KP_TOP_FUNCTIONS,
    KP_TOP_LINES,
    KP_TOP_CALLERS
};

/* Owns its strings. Views go by name, so they follow a module that is rebuilt and loaded again. */
struct kp_top_view {
    enum kp_top_level level;
    char *binary;   /* NULL for all that the command line selects */
    char *function; /* for lines and callers */
    char *chosen;   /* kp_top_row_key() of the row under the cursor; NULL keeps it on the first */
};

struct kp_top_screen {
    struct kp_strings heading; /* three lines: the source, the machine, the view */
    struct kp_table table;
    KP_VEC(size_t) rows;          /* those of the table that pass the filter */
    char *instead;                /* why there are no rows, or NULL */
    struct kp_note_list warnings; /* what is missing from this very table */
    struct kp_strings notes;      /* what a report's header would say */
};

/* Zero it, set the first group and `live`, and call kp_top_start(). It must not move. */
struct kp_top {
    const struct kp_selection *selection;
    enum kp_measure measure;
    bool with_idle;
    bool is_own_daemon;

    struct kp_live live;
    const char *trouble; /* why the window does not move, or NULL */
    bool paused, contexts_merged, splits_devices;
    struct kp_buf filter;
    KP_VEC(struct kp_top_view) path; /* the last is shown; never empty */
    struct kp_top_screen screen;
    struct kp_notes listener;
    struct kp_note_list remarks; /* of the symbolizers, which say each thing once */
    char *last_news;             /* the latest load, unload or mark */
};

/* It starts at the functions, with the binaries behind them. */
void kp_top_start(struct kp_top *top);
/* Makes the screen anew, from the window as it is. */
void kp_top_compute(struct kp_top *top);
void kp_top_release(struct kp_top *top);

/* `row` is a position in the screen's `rows`. The key names it from screen to screen. Free it. */
char *kp_top_row_key(const struct kp_top *top, size_t row);
/* Goes to a level for the binary or function of a row. It does nothing if the row has none. */
void kp_top_open(struct kp_top *top, size_t row, enum kp_top_level level);
void kp_top_go_back(struct kp_top *top);
/* Goes to all the binaries or functions of the selection. */
void kp_top_go_home(struct kp_top *top, enum kp_top_level level);

static inline struct kp_top_view *kp_top_view(const struct kp_top *top)
{
    return kp_vec_last(&top->path);
}

#endif
