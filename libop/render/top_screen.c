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

#define CONTROL(letter) ((letter)&0x1f)
enum {
    ESCAPE = 27,
    DELETE = 127,
    ESCAPE_MILLISECONDS = 100,
    TITLES_LINE = 3,
    LONGEST_FILTER = 200,
    HOT_PAIR = 1
};

struct kp_top_screen {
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
    "r w i           running; waiting; interrupts off",
    "x               split by context, or not",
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

void kp_top_screen_leave(void)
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
    kp_top_screen_leave(); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
    signal(number, SIG_DFL);
    raise(number);
}

static void handle_signals(void (*handler)(int))
{
    for (size_t i = 0; i < KP_COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = handler}, NULL);
}

struct kp_top_screen *kp_top_screen_create(struct kp_top *top)
{
    setlocale(LC_CTYPE, "");
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return NULL;
    SCREEN *terminal = newterm(NULL, stdout, stdin);

    if (!terminal)
        return NULL;
    struct kp_top_screen *screen = KP_NEW(struct kp_top_screen);

    *screen = (struct kp_top_screen){.top = top, .terminal = terminal};
    if (!tigetstr("cup")) {
        kp_top_screen_destroy(screen);
        return NULL;
    }
    handle_signals(handle_signal);
    atexit(kp_top_screen_leave);
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_MILLISECONDS);
    screen->coloured = kp_terminal_has_colour(stdout) && has_colors() && start_color() == OK &&
                       use_default_colors() == OK && init_pair(HOT_PAIR, COLOR_RED, -1) == OK;
    return screen;
}

void kp_top_screen_destroy(struct kp_top_screen *screen)
{
    if (!screen)
        return;
    kp_top_screen_leave();
    handle_signals(SIG_DFL);
    delscreen(screen->terminal);
    free(screen);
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
static void place_cursor(struct kp_top_screen *screen)
{
    const struct kp_top *top = screen->top;
    const char *chosen = kp_top_place(top)->chosen;
    size_t count = top->frame.rows.count;

    screen->cursor = chosen && count ? KP_MIN(screen->cursor, count - 1) : 0;
    for (size_t row = 0; chosen && row < count; row++) {
        KP_AUTO_FREE char *key = kp_top_row_key(top, row);

        if (kp_equal(key, chosen)) {
            screen->cursor = row;
            break;
        }
    }
    screen->first_row =
        KP_MIN(KP_MIN(screen->first_row, screen->cursor), count - KP_MIN(count, screen->page));
    if (screen->cursor >= screen->first_row + screen->page)
        screen->first_row = screen->cursor + 1 - screen->page;
}

static void draw_table(struct kp_top_screen *screen)
{
    const struct kp_top_frame *frame = &screen->top->frame;
    const struct kp_table *table = &frame->table;
    KP_AUTO_LAYOUT struct kp_layout layout = kp_layout_make(table, usable_width());
    KP_AUTO_STRINGS struct kp_strings titles = {0};

    kp_layout_titles(&layout, &titles);
    draw_line(TITLES_LINE, titles.at[0], A_BOLD);
    for (size_t i = 0; i < screen->page && screen->first_row + i < frame->rows.count; i++) {
        size_t row = frame->rows.at[screen->first_row + i];
        KP_AUTO_FREE char *text = kp_layout_row_cut(&layout, row);
        attr_t style = A_NORMAL;

        if (screen->first_row + i == screen->cursor)
            style = A_REVERSE;
        else if (screen->coloured && kp_table_style_of(table, row).heat >= KP_HOT_PERCENT)
            style = COLOR_PAIR(HOT_PAIR);
        draw_line(TITLES_LINE + 1 + (int)i, text, style);
    }
}

static void draw_footer(const struct kp_top_screen *screen)
{
    struct kp_top *top = screen->top;
    KP_AUTO_FREE char *text = NULL;

    if (screen->typing)
        text = kp_format("Filter: %s_", kp_buf_text(&top->filter));
    else if (screen->helping)
        text = kp_strdup("Up and Down scroll; any other key goes back");
    else
        text = kp_format("? keys  q quit  row %zu of %zu  %s",
                         screen->cursor + !!top->frame.rows.count, top->frame.rows.count,
                         top->last_news ? top->last_news : "");

    draw_line(LINES - 1, text, A_REVERSE);
}

static void draw_frame(struct kp_top_screen *screen)
{
    const struct kp_top_frame *frame = &screen->top->frame;
    KP_AUTO_STRINGS struct kp_strings warnings = {0};

    KP_EACH(warning, &frame->warnings)
        kp_wrap_text("! ", *warning, usable_width(), &warnings);
    int shown = (int)KP_MIN(warnings.count, (size_t)LINES / 6);

    screen->page = (size_t)KP_MAX(LINES - TITLES_LINE - 2 - shown, 1);
    place_cursor(screen);
    for (int i = 0; i < (int)frame->heading.count; i++)
        draw_line(i, frame->heading.at[i], i == TITLES_LINE - 1 ? A_BOLD : A_NORMAL);
    if (frame->instead)
        draw_line(TITLES_LINE + 1, frame->instead, A_NORMAL);
    else
        draw_table(screen);
    for (int i = 0; i < shown; i++)
        draw_line(LINES - 1 - shown + i, warnings.at[i], A_BOLD);
    if (shown && (size_t)shown < warnings.count) {
        move(LINES - 2, 0);
        clrtoeol();
        draw_line(LINES - 2, "! ? shows more", A_BOLD);
    }
}

static void draw_help(struct kp_top_screen *screen)
{
    const struct kp_top *top = screen->top;
    const struct kp_strings *lists[] = {&top->frame.warnings, &top->frame.notes, &top->remarks};
    KP_AUTO_STRINGS struct kp_strings lines = {0}, said = {0};
    size_t room = (size_t)KP_MAX(LINES - 1, 1);

    for (size_t i = 0; i < KP_COUNT(help); i++)
        kp_strings_add(&lines, help[i]);
    kp_strings_add(&lines, "");
    for (size_t i = 0; i < KP_COUNT(lists); i++)
        KP_EACH(note, lists[i])
            kp_strings_add_new(&said, *note);
    KP_EACH(note, &said) {
        KP_AUTO_FREE char *line = kp_label_note(*note);

        kp_wrap_text("", line, usable_width(), &lines);
    }
    screen->first_help_line =
        KP_MIN(screen->first_help_line, lines.count - KP_MIN(lines.count, room));
    for (size_t i = 0; i < room && screen->first_help_line + i < lines.count; i++)
        draw_line((int)i, lines.at[screen->first_help_line + i], A_NORMAL);
}

static void draw(struct kp_top_screen *screen)
{
    erase();
    (screen->helping ? draw_help : draw_frame)(screen);
    draw_footer(screen);
    curs_set(0);
    refresh();
}

/* Returns whether the key was one that moves the cursor. */
static bool move_cursor(struct kp_top_screen *screen, int key)
{
    struct kp_top *top = screen->top;
    size_t row = screen->cursor, count = top->frame.rows.count;

    if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
        row -= KP_MIN(row, key == KEY_PPAGE ? screen->page : 1);
    else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE)
        row += key == KEY_NPAGE ? screen->page : 1;
    else if (key == KEY_HOME || key == KEY_END)
        row = key == KEY_HOME ? 0 : count;
    else
        return false;
    kp_replace_string(&kp_top_place(top)->chosen, count && key != KEY_HOME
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

static void edit_filter(struct kp_top_screen *screen, int key)
{
    struct kp_buf *filter = &screen->top->filter;

    screen->typing = !is_enter(key) && key != ESCAPE;
    if (key == ESCAPE || key == CONTROL('u'))
        filter->size = 0;
    else if (is_backspace(key))
        while (filter->size && (filter->data[--filter->size] & 0xc0) == 0x80)
            ;
    else if (key >= ' ' && key <= UINT8_MAX && filter->size < LONGEST_FILTER)
        kp_buf_u8(filter, (uint8_t)key);
}

static void scroll_help(struct kp_top_screen *screen, int key)
{
    if (key == KEY_DOWN || key == 'j')
        screen->first_help_line++;
    else if (key == KEY_UP || key == 'k')
        screen->first_help_line -= screen->first_help_line > 0;
    else
        screen->helping = false;
}

static void navigate(struct kp_top_screen *screen, int key)
{
    struct kp_top *top = screen->top;
    enum kp_top_level level = kp_top_place(top)->level;

    if ((is_enter(key) || key == KEY_RIGHT) && level != KP_TOP_LINES)
        kp_top_open(top, screen->cursor,
                    level == KP_TOP_BINARIES ? KP_TOP_FUNCTIONS : KP_TOP_LINES);
    else if (key == 'c')
        kp_top_open(top, screen->cursor, KP_TOP_CALLERS);
    else if (key == ESCAPE && top->filter.size)
        top->filter.size = 0;
    else if (key == ESCAPE || key == KEY_LEFT || is_backspace(key))
        kp_top_go_back(top);
    else if (key == 'b' || key == 'f')
        kp_top_go_home(top, key == 'b' ? KP_TOP_BINARIES : KP_TOP_FUNCTIONS);
}

static void switch_settings(struct kp_top_screen *screen, int key)
{
    struct kp_top *top = screen->top;

    if (key == 'r')
        top->measure = KP_MEASURE_RUNNING;
    else if (key == 'w')
        top->measure = KP_MEASURE_WAITS;
    else if (key == 'i')
        top->measure = KP_MEASURE_IRQS_OFF;
    top->contexts_merged ^= key == 'x';
    top->with_idle ^= key == 'I';
    top->paused ^= key == ' ' || key == 'p';
    screen->typing = key == '/';
    screen->helping = key == '?' || key == 'h';
}

/* KP_TOP_TIME_IS_UP stands for a key that needs no more than drawing again. */
static enum kp_top_event take_key(struct kp_top_screen *screen, int key)
{
    if (key == KEY_RESIZE || key == CONTROL('l')) {
        clearok(stdscr, TRUE);
        return KP_TOP_TIME_IS_UP;
    }
    if (screen->typing) {
        edit_filter(screen, key);
        return KP_TOP_MOVED;
    }
    if (key == 'q')
        return KP_TOP_QUIT;
    if (screen->helping) {
        scroll_help(screen, key);
        return KP_TOP_TIME_IS_UP;
    }
    if (move_cursor(screen, key))
        return KP_TOP_TIME_IS_UP;
    navigate(screen, key);
    switch_settings(screen, key);
    return key == 's' ? KP_TOP_RECORD : KP_TOP_MOVED;
}

/* Without this, a terminal that went with no SIGHUP would be read in a busy loop. */
static bool has_hung_up(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

    return poll(&input, 1, 0) > 0 && (input.revents & (POLLHUP | POLLERR | POLLNVAL));
}

enum kp_top_event kp_top_screen_run(struct kp_top_screen *screen, uint64_t deadline)
{
    for (;;) {
        draw(screen);
        uint64_t now = kp_monotonic();

        timeout((int)((deadline - KP_MIN(deadline, now) + KP_MILLISECOND - 1) / KP_MILLISECOND));
        int key = asked_to_quit ? ERR : getch();

        if (asked_to_quit || (key == ERR && has_hung_up()))
            return KP_TOP_QUIT;
        enum kp_top_event event = key == ERR ? KP_TOP_TIME_IS_UP : take_key(screen, key);

        if (event != KP_TOP_TIME_IS_UP || (key == ERR && kp_monotonic() >= deadline))
            return event;
    }
}
