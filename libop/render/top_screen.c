#include "render/top_screen.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/unicode.h"
#include "cli/terminal.h"
#include "render/layout.h"
#include "render/output.h"
#include "render/top_text.h"

#define CONTROL(letter) ((letter)&0x1f)
enum {
    ESCAPE = 27,
    DELETE = 127,
    ESCAPE_MILLISECONDS = 100,
    TITLES_LINE = 3,
    LONGEST_FILTER = 200,
    HOT_PAIR = 1
};

struct kp_top_display {
    struct kp_top *top;
    SCREEN *terminal;
    size_t cursor, first_row, page;
    bool typing, helping, coloured;
    size_t first_help_line;
};

static const char *const help[] = {
    "Up Down j k     move; also PgUp, PgDn, Home and End",
    "Enter Right     go from a binary to its functions, and on to source lines",
    "Left Esc        go back",
    "c               callers and callees of the function",
    "b f             all binaries; all functions",
    "r w i n         running; waiting; interrupts off; interrupt handlers",
    "m               the next measure, of all that there are",
    "x d             split by context, or not; by device, or not",
    "I               count idle time, or not",
    "/               show only rows with some text; Esc shows all again",
    "Space p         pause the display, or go on",
    "s               after the daemon's end, start a recording of kp_top's own",
    "? h             this list, and notes on the figures",
    "q               quit",
};

static const int fatal_signals[] = {SIGINT,  SIGTERM, SIGHUP, SIGQUIT, SIGABRT,
                                    SIGSEGV, SIGBUS,  SIGFPE, SIGILL};
static volatile sig_atomic_t asked_to_quit;

void kp_top_display_leave(void)
{
    if (stdscr && !isendwin())
        endwin();
}

/* endwin() is not safe in a handler, so it is the way only of a process that is lost anyway. */
static void handle_signal(int number)
{
    if ((number == SIGINT || number == SIGTERM || number == SIGHUP) && !asked_to_quit) {
        asked_to_quit = 1;
        return;
    }
    kp_top_display_leave(); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
    signal(number, SIG_DFL);
    raise(number);
}

static void handle_signals(void (*handler)(int))
{
    for (size_t i = 0; i < KP_COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = handler}, NULL);
}

struct kp_top_display *kp_top_display_create(struct kp_top *top)
{
    setlocale(LC_CTYPE, "");
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return NULL;
    SCREEN *terminal = newterm(NULL, stdout, stdin);

    if (!terminal)
        return NULL;
    struct kp_top_display *display = KP_NEW(struct kp_top_display);

    *display = (struct kp_top_display){.top = top, .terminal = terminal};
    if (!tigetstr("cup")) {
        kp_top_display_destroy(display);
        return NULL;
    }
    handle_signals(handle_signal);
    atexit(kp_top_display_leave);
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_MILLISECONDS);
    display->coloured = kp_terminal_has_colour(stdout) && has_colors() && start_color() == OK &&
                        use_default_colors() == OK && init_pair(HOT_PAIR, COLOR_RED, -1) == OK;
    return display;
}

void kp_top_display_destroy(struct kp_top_display *display)
{
    if (!display)
        return;
    kp_top_display_leave();
    handle_signals(SIG_DFL);
    delscreen(display->terminal);
    free(display);
}

/* Some terminals scroll when their last column is written, so it stays empty. */
static size_t usable_width(void)
{
    return (size_t)KP_MAX(COLS - 1, 1);
}

static void draw_line(int line, const char *text, attr_t style)
{
    KP_AUTO_FREE char *shown = kp_cut_text(text, usable_width());

    /* Outside a UTF-8 locale, ncurses would spell each byte out and overrun the line. */
    for (char *at = shown; MB_CUR_MAX == 1 && *at; at++)
        if (*at & 0x80)
            *at = '?';
    attr_set(style & ~A_COLOR, (short)PAIR_NUMBER((int)style), NULL);
    if (move(line, 0) != OK)
        return;
    addstr(shown);
    if (style & A_REVERSE)
        printw("%*s", (int)(usable_width() - kp_text_width(shown)), "");
}

/* The cursor stays with its row as the ranking changes. */
static void place_cursor(struct kp_top_display *display)
{
    const struct kp_top *top = display->top;
    const char *chosen = kp_top_view(top)->chosen;
    size_t count = top->screen.rows.count;

    display->cursor = chosen && count ? KP_MIN(display->cursor, count - 1) : 0;
    for (size_t row = 0; chosen && row < count; row++) {
        KP_AUTO_FREE char *key = kp_top_row_key(top, row);

        if (kp_equal(key, chosen)) {
            display->cursor = row;
            break;
        }
    }
    display->first_row =
        KP_MIN(KP_MIN(display->first_row, display->cursor), count - KP_MIN(count, display->page));
    if (display->cursor >= display->first_row + display->page)
        display->first_row = display->cursor + 1 - display->page;
}

static void draw_table(struct kp_top_display *display)
{
    const struct kp_top_screen *screen = &display->top->screen;
    const struct kp_table *table = &screen->table;
    KP_AUTO_LAYOUT struct kp_layout layout = kp_layout_make(table, usable_width());
    KP_AUTO_STRINGS struct kp_strings titles = {0};

    kp_layout_titles(&layout, &titles);
    draw_line(TITLES_LINE, titles.at[0], A_BOLD);
    for (size_t i = 0; i < display->page && display->first_row + i < screen->rows.count; i++) {
        size_t row = screen->rows.at[display->first_row + i];
        KP_AUTO_FREE char *text = kp_layout_row_cut(&layout, row);
        attr_t style = A_NORMAL;

        if (display->first_row + i == display->cursor)
            style = A_REVERSE;
        else if (display->coloured && kp_table_style_of(table, row).heat >= KP_HOT_PERCENT)
            style = COLOR_PAIR(HOT_PAIR);
        draw_line(TITLES_LINE + 1 + (int)i, text, style);
    }
}

static void draw_footer(const struct kp_top_display *display)
{
    struct kp_top *top = display->top;
    KP_AUTO_FREE char *text = NULL;

    if (display->typing)
        text = kp_format("Filter: %s_", kp_buf_text(&top->filter));
    else if (display->helping)
        text = kp_strdup("Up and Down scroll; any other key goes back");
    else
        text = kp_format("? keys  q quit  row %zu of %zu  %s",
                         display->cursor + !!top->screen.rows.count, top->screen.rows.count,
                         top->last_news ? top->last_news : "");

    draw_line(LINES - 1, text, A_REVERSE);
}

static void draw_screen(struct kp_top_display *display)
{
    const struct kp_top_screen *screen = &display->top->screen;
    KP_AUTO_STRINGS struct kp_strings warnings = {0};

    KP_EACH(warning, &screen->warnings)
        kp_wrap_text("! ", warning->text, usable_width(), &warnings);
    int shown = (int)KP_MIN(warnings.count, (size_t)LINES / 6);

    display->page = (size_t)KP_MAX(LINES - TITLES_LINE - 2 - shown, 1);
    place_cursor(display);
    for (int i = 0; i < (int)screen->heading.count; i++)
        draw_line(i, screen->heading.at[i], i == TITLES_LINE - 1 ? A_BOLD : A_NORMAL);
    if (screen->instead)
        draw_line(TITLES_LINE + 1, screen->instead, A_NORMAL);
    else
        draw_table(display);
    for (int i = 0; i < shown; i++)
        draw_line(LINES - 1 - shown + i, warnings.at[i], A_BOLD);
    if (shown && (size_t)shown < warnings.count) {
        move(LINES - 2, 0);
        clrtoeol();
        draw_line(LINES - 2, "! ? shows more", A_BOLD);
    }
}

static void draw_help(struct kp_top_display *display)
{
    const struct kp_top *top = display->top;
    KP_AUTO_STRINGS struct kp_strings lines = {0};
    KP_AUTO_NOTE_LIST struct kp_note_list said = {0};
    struct kp_notes to_said = kp_note_list_listener(&said);
    size_t room = (size_t)KP_MAX(LINES - 1, 1);

    for (size_t i = 0; i < KP_COUNT(help); i++)
        kp_strings_add(&lines, help[i]);
    kp_strings_add(&lines, "");
    kp_note_list_pass_on(&top->screen.warnings, &to_said);
    KP_EACH(note, &top->screen.notes)
        kp_note_list_add(&said, *note, false);
    kp_note_list_pass_on(&top->remarks, &to_said);
    KP_EACH(note, &said) {
        KP_AUTO_FREE char *line = kp_top_label_note(note);

        kp_wrap_text("", line, usable_width(), &lines);
    }
    display->first_help_line =
        KP_MIN(display->first_help_line, lines.count - KP_MIN(lines.count, room));
    for (size_t i = 0; i < room && display->first_help_line + i < lines.count; i++)
        draw_line((int)i, lines.at[display->first_help_line + i], A_NORMAL);
}

static void draw(struct kp_top_display *display)
{
    erase();
    (display->helping ? draw_help : draw_screen)(display);
    draw_footer(display);
    curs_set(0);
    refresh();
}

/* Returns whether the key was one that moves the cursor. */
static bool move_cursor(struct kp_top_display *display, int key)
{
    struct kp_top *top = display->top;
    size_t row = display->cursor, count = top->screen.rows.count;

    if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
        row -= KP_MIN(row, key == KEY_PPAGE ? display->page : 1);
    else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE)
        row += key == KEY_NPAGE ? display->page : 1;
    else if (key == KEY_HOME || key == KEY_END)
        row = key == KEY_HOME ? 0 : count;
    else
        return false;
    kp_replace_string(&kp_top_view(top)->chosen, count && key != KEY_HOME
                                                     ? kp_top_row_key(top, KP_MIN(row, count - 1))
                                                     : NULL);
    return true;
}

static bool is_enter(int key)
{
    return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
    return key == KEY_BACKSPACE || key == DELETE || key == CONTROL('h');
}

static void edit_filter(struct kp_top_display *display, int key)
{
    struct kp_buf *filter = &display->top->filter;

    display->typing = !is_enter(key) && key != ESCAPE;
    if (key == ESCAPE || key == CONTROL('u'))
        filter->size = 0;
    else if (is_backspace(key))
        while (filter->size && (filter->data[--filter->size] & 0xc0) == 0x80)
            ;
    else if (key >= ' ' && key <= UINT8_MAX && filter->size < LONGEST_FILTER)
        kp_buf_u8(filter, (uint8_t)key);
}

static void scroll_help(struct kp_top_display *display, int key)
{
    if (key == KEY_DOWN || key == 'j')
        display->first_help_line++;
    else if (key == KEY_UP || key == 'k')
        display->first_help_line -= display->first_help_line > 0;
    else
        display->helping = false;
}

static void navigate(struct kp_top_display *display, int key)
{
    struct kp_top *top = display->top;
    enum kp_top_level level = kp_top_view(top)->level;

    if ((is_enter(key) || key == KEY_RIGHT) && level != KP_TOP_LINES)
        kp_top_open(top, display->cursor,
                    level == KP_TOP_BINARIES ? KP_TOP_FUNCTIONS : KP_TOP_LINES);
    else if (key == 'c')
        kp_top_open(top, display->cursor, KP_TOP_CALLERS);
    else if (key == ESCAPE && top->filter.size)
        top->filter.size = 0;
    else if (key == ESCAPE || key == KEY_LEFT || is_backspace(key))
        kp_top_go_back(top);
    else if (key == 'b' || key == 'f')
        kp_top_go_home(top, key == 'b' ? KP_TOP_BINARIES : KP_TOP_FUNCTIONS);
}

static enum kp_measure measure_for_key(enum kp_measure current, int key)
{
    for (unsigned step = 1; step <= KP_MEASURES; step++) {
        enum kp_measure next = (current + step) % KP_MEASURES;
        const struct kp_measure_info *measure = kp_measure_info(next);

        if ((key == 'm' && measure->has_tab) || (measure->top_key && key == measure->top_key))
            return next;
    }
    return current;
}

static void switch_settings(struct kp_top_display *display, int key)
{
    struct kp_top *top = display->top;

    top->measure = measure_for_key(top->measure, key);
    top->contexts_merged ^= key == 'x';
    top->splits_devices ^= key == 'd';
    top->with_idle ^= key == 'I';
    top->paused ^= key == ' ' || key == 'p';
    display->typing = key == '/';
    display->helping = key == '?' || key == 'h';
}

/* KP_TOP_TIME_IS_UP stands for a key that needs no more than drawing again. */
static enum kp_top_event take_key(struct kp_top_display *display, int key)
{
    if (key == KEY_RESIZE || key == CONTROL('l')) {
        clearok(stdscr, TRUE);
        return KP_TOP_TIME_IS_UP;
    }
    if (display->typing) {
        edit_filter(display, key);
        return KP_TOP_MOVED;
    }
    if (key == 'q')
        return KP_TOP_QUIT;
    if (display->helping) {
        scroll_help(display, key);
        return KP_TOP_TIME_IS_UP;
    }
    if (move_cursor(display, key))
        return KP_TOP_TIME_IS_UP;
    navigate(display, key);
    switch_settings(display, key);
    return key == 's' ? KP_TOP_RECORD : KP_TOP_MOVED;
}

/* Without this, a terminal that went with no SIGHUP would be read in a busy loop. */
static bool has_hung_up(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

    return poll(&input, 1, 0) > 0 && (input.revents & (POLLHUP | POLLERR | POLLNVAL));
}

enum kp_top_event kp_top_display_run(struct kp_top_display *display, uint64_t deadline)
{
    for (;;) {
        draw(display);
        uint64_t now = kp_monotonic();

        timeout((int)((deadline - KP_MIN(deadline, now) + KP_MILLISECOND - 1) / KP_MILLISECOND));
        int key = asked_to_quit ? ERR : getch();

        if (asked_to_quit || (key == ERR && has_hung_up()))
            return KP_TOP_QUIT;
        enum kp_top_event event = key == ERR ? KP_TOP_TIME_IS_UP : take_key(display, key);

        if (event != KP_TOP_TIME_IS_UP || (key == ERR && kp_monotonic() >= deadline))
            return event;
    }
}
