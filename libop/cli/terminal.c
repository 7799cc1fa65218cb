#include "cli/terminal.h"

#include <assert.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/numbers.h"
#include "base/text.h"

enum {
    USUAL_COLUMNS = 80,
    USUAL_LINES = 24,
    NARROWEST = 20,
    SHELL_CANNOT_RUN = 126
};

/* While output is held, stdout is a file in memory and this is the terminal. */
static int held_terminal = -1;
static const char *pager;

static int descriptor_of(FILE *out)
{
    return out == stdout && held_terminal >= 0 ? held_terminal : fileno(out);
}

/* A serial line does not know its size. */
static size_t dimension(const char *variable, size_t reported, size_t usual)
{
    const char *text = getenv(variable);
    uint64_t number;

    if (text && kp_parse_number(text, &number) && number && number <= UINT16_MAX)
        return (size_t)number;
    return reported ? reported : usual;
}

size_t kp_terminal_width(FILE *out)
{
    struct winsize size;

    if (ioctl(descriptor_of(out), TIOCGWINSZ, &size) != 0)
        return 0;
    size_t width = dimension("COLUMNS", size.ws_col, USUAL_COLUMNS);

    return KP_MAX(width, (size_t)NARROWEST);
}

static bool is_capable(void)
{
    const char *name = getenv("TERM");

    return name && *name && !kp_equal(name, "dumb");
}

bool kp_terminal_has_colour(FILE *out)
{
    const char *refusal = getenv("NO_COLOR");

    return !(refusal && *refusal) && is_capable() && isatty(descriptor_of(out));
}

static const char *choose_pager(void)
{
    const char *command = kp_text_or(getenv("KPROF_PAGER"), kp_text_or(getenv("PAGER"), "less"));

    if (!*command || !is_capable() || !isatty(STDIN_FILENO))
        return NULL;
    return command;
}

void kp_terminal_hold_output(bool may_page)
{
    assert(held_terminal < 0);
    if (!isatty(STDOUT_FILENO))
        return;
    KP_AUTO_FD int memory = memfd_create("kprof-output", MFD_CLOEXEC);

    if (memory < 0 || (held_terminal = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)) < 0)
        return;
    pager = may_page ? choose_pager() : NULL;
    dup2(memory, STDOUT_FILENO);
}

static bool overfills_screen(int file)
{
    struct winsize size = {0};
    char text[4096];
    size_t lines = 0;

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    size_t height = dimension("LINES", size.ws_row, USUAL_LINES);

    lseek(file, 0, SEEK_SET);
    for (ssize_t got; lines < height && (got = read(file, text, sizeof text)) > 0;)
        while (got--)
            lines += text[got] == '\n';
    return lines >= height;
}

static void become_pager(int file)
{
    /* Colours pass, and the text stays on the screen afterwards. The user's own options follow. */
    KP_AUTO_FREE char *options = kp_format("-FRX %s", kp_text_or(getenv("LESS"), ""));

    setenv("LESS", options, 1);
    signal(SIGINT, SIG_DFL);
    lseek(file, 0, SEEK_SET);
    dup2(file, STDIN_FILENO);
    execl("/bin/sh", "sh", "-c", pager, (char *)NULL);
    _exit(SHELL_CANNOT_RUN);
}

/* Returns whether it could be run. Ctrl-C is the pager's to act on. */
static bool run_pager(int file)
{
    int status = 0;

    signal(SIGINT, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();

    if (child == 0)
        become_pager(file);
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        ;
    signal(SIGINT, SIG_DFL);
    return child > 0 && !(WIFEXITED(status) && (WEXITSTATUS(status) & ~1) == SHELL_CANNOT_RUN);
}

void kp_terminal_show_output(void)
{
    if (held_terminal < 0)
        return;
    fflush(stdout);
    KP_AUTO_FD int file = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);

    dup2(held_terminal, STDOUT_FILENO);
    kp_close(&held_terminal);
    if (!pager || !overfills_screen(file) || !run_pager(file))
        kp_copy_file(file, STDOUT_FILENO);
}
