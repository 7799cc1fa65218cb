#include "render/output.h"

#include <libgen.h>

#include "base/file.h"
#include "base/unicode.h"
#include "cli/terminal.h"
#include "render/layout.h"
#include "store/session/replacing.h"

struct kp_error *kp_output_format_parse(const char *name, enum kp_output_format *format)
{
    static const char *const names[] = {"text", "json", "csv"};
    int found = name ? kp_find_word(names, KP_COUNT(names), name) : KP_FORMAT_TEXT;

    *format = KP_FORMAT_TEXT;
    if (found < 0)
        return kp_error_usage("--format takes text, json or csv, not '%s'", name);
    *format = (enum kp_output_format)found;
    return NULL;
}

/* Another name of the same file may be that of a source, so the file itself is left as it is. */
static void break_hard_link(const char *path)
{
    struct stat status;

    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 1)
        unlink(path);
}

static bool is_stdout(const char *path)
{
    return !path || kp_equal(path, "-");
}

static struct kp_error *cannot_write(const char *path)
{
    struct kp_error *error = kp_error_os(errno, "cannot write %s", path);

    if (error->code == EMFILE)
        return kp_error_advise(error, "raise the limit on open files with 'ulimit -n'");
    return kp_error_advise(error, "name a file in a directory that you can write to");
}

struct kp_error *kp_output_check(const char *path)
{
    if (is_stdout(path))
        return NULL;
    KP_TRY(kp_check_replaceable(path, "-o"));
    KP_AUTO_FREE char *copy = kp_strdup(path);

    if (access(path, W_OK) == 0 || (errno == ENOENT && access(dirname(copy), W_OK) == 0))
        return NULL;
    return cannot_write(path);
}

struct kp_error *kp_output_open(const char *path, FILE **out)
{
    if (is_stdout(path)) {
        *out = stdout;
        return NULL;
    }
    KP_TRY(kp_check_replaceable(path, "-o"));
    break_hard_link(path);
    *out = fopen(path, "we");
    return *out ? NULL : cannot_write(path);
}

struct kp_error *kp_output_close(FILE **out)
{
    FILE *stream = KP_TAKE(*out);

    if (!stream)
        return NULL;
    bool failed = fflush(stream) != 0 || ferror(stream);

    if (stream == stdout)
        return NULL;
    failed |= fclose(stream) != 0;
    if (failed && errno != EPIPE)
        return kp_error_os(errno, "cannot write the output");
    return NULL;
}

void kp_output_abandon(FILE **out)
{
    kp_error_destroy(kp_output_close(out));
}

size_t kp_put_text(FILE *out, const char *text)
{
    KP_AUTO_FREE char *printable = kp_printable(text);

    fputs(printable, out);
    return kp_text_width(printable);
}

void kp_put_line(FILE *out, const char *prefix, const char *text)
{
    fputs(prefix, out);
    kp_put_text(out, text);
    putc('\n', out);
}

void kp_put_sentence(FILE *out, const char *prefix, const char *text)
{
    KP_AUTO_STRINGS struct kp_strings lines = {0};
    size_t width = kp_terminal_width(out);

    if (width)
        kp_wrap_text(prefix, text, width, &lines);
    else
        kp_put_line(out, prefix, text);
    KP_EACH(line, &lines)
        fprintf(out, "%s\n", *line);
}

const char *kp_colour_for(FILE *out, double percent)
{
    if (percent < 0.5 || !kp_terminal_has_colour(out))
        return "";
    if (percent < KP_HOT_PERCENT)
        return "\033[32m";
    return "\033[31m";
}
