#include "profile/select/command_words.h"

#include <unistd.h>

#include "base/file.h"

/* A name such as dpNic may also be a folder here, and is still a name. */
static bool is_path(enum kp_tag tag, const char *value)
{
    struct stat status;

    if (tag == KP_TAG_ARCHIVE)
        return true;
    return (tag == KP_TAG_IMAGE || tag == KP_TAG_LIB_IMAGE) && stat(value, &status) == 0 &&
           S_ISREG(status.st_mode);
}

/* It follows no link, as a file also stands for the name that it has. */
static char *path_from_root(const char *path)
{
    const char *name = kp_basename(path);
    KP_AUTO_FREE char *folder = kp_format("%.*s.", (int)(name - path), path);
    KP_AUTO_FREE char *absolute = kp_absolute_path(folder);

    if (*path == '/')
        return kp_strdup(path);
    return kp_format("%s/%s", absolute, name);
}

static void set_time(struct kp_strings *values, const char *dated)
{
    if (!*dated || !values->count)
        return;
    kp_strings_release(values);
    kp_strings_add(values, dated);
}

struct kp_selection kp_selection_portable(const struct kp_selection *selection)
{
    struct kp_selection copy = kp_selection_copy(selection);

    for (enum kp_tag tag = 0; tag < KP_TAGS; tag++)
        KP_EACH(value, &copy.values[tag])
            if (is_path(tag, *value))
                kp_replace_string(value, path_from_root(*value));
    set_time(&copy.values[KP_TAG_SINCE], selection->dated_since.text);
    set_time(&copy.values[KP_TAG_UNTIL], selection->dated_until.text);
    return copy;
}

/* In a list, a comma that is part of an item is written "\,". */
static void add_word(struct kp_buf *command, const char *prefix, const char *value, bool listed)
{
    KP_AUTO_BUF struct kp_buf word = {0};

    kp_buf_puts(&word, prefix);
    for (const char *at = value; *at; at++)
        kp_buf_printf(&word, "%s%c", listed && *at == ',' ? "\\" : "", *at);
    KP_AUTO_FREE char *quoted = kp_shell_word(kp_buf_text(&word));

    kp_buf_printf(command, " %s", quoted);
}

static void add_tags(struct kp_buf *command, const struct kp_selection *selection)
{
    KP_AUTO_SELECTION struct kp_selection portable = kp_selection_portable(selection);

    for (enum kp_tag tag = 0; tag < KP_TAGS; tag++) {
        KP_AUTO_FREE char *prefix = kp_format("%s:", kp_tag_name(tag));
        bool is_time = tag == KP_TAG_SINCE || tag == KP_TAG_UNTIL;

        KP_EACH(value, &portable.values[tag]) {
            bool bare = tag == KP_TAG_IMAGE && !strchr(*value, ':') && **value != '-';
            bool whole = is_time || (tag != KP_TAG_LIB_IMAGE && is_path(tag, *value));

            add_word(command, bare ? "" : prefix, *value, !whole);
        }
    }
}

static void add_directory(struct kp_buf *command, const char *option, const char *path)
{
    KP_AUTO_FREE char *absolute = kp_absolute_path(path);

    add_word(command, option, absolute, true);
}

static void add_options(struct kp_buf *command, const struct kp_selection *selection)
{
    const struct kp_selection_options *options = selection->options;

    if (options->no_idle)
        kp_buf_puts(command, " --no-idle");
    if (options->exclude_dependent)
        kp_buf_puts(command, " -x");
    if (options->demangle)
        add_word(command, "--demangle=", options->demangle, false);
    if (selection->has_binary_here && *selection->has_binary_here)
        add_directory(command, "--image-path=", ".");
    KP_EACH(path, &options->image_paths)
        add_directory(command, "--image-path=", *path);
    KP_EACH(root, &options->roots)
        add_directory(command, "--root=", *root);
}

char *kp_suggest_command(const char *command, const struct kp_selection *selection)
{
    KP_AUTO_BUF struct kp_buf words = {0};

    kp_buf_puts(&words, command);
    add_tags(&words, selection);
    add_options(&words, selection);
    if (selection->values[KP_TAG_ARCHIVE].count && !selection->values[KP_TAG_SESSION].count)
        return kp_strdup(kp_buf_text(&words));
    return kp_cli_command(kp_buf_text(&words), selection->session_dir);
}

char *kp_suggest_with_measure(const char *command, const struct kp_selection *selection)
{
    const struct kp_measure_info *measure = kp_measure_info(selection->measure);
    KP_AUTO_BUF struct kp_buf words = {0};

    kp_buf_puts(&words, command);
    if (!measure->is_internal)
        kp_buf_printf(&words, " --%s", measure->name);
    if (selection->idle_waits && kp_measure_has_idle(selection->measure))
        kp_buf_puts(&words, " --idle-waits");
    return kp_suggest_command(kp_buf_text(&words), selection);
}

char *kp_suggest_for_sessions(const char *command, const struct kp_selection *selection)
{
    static const struct kp_selection_options none;
    struct kp_selection sessions = {.options = &none, .session_dir = selection->session_dir};

    sessions.values[KP_TAG_ARCHIVE] = selection->values[KP_TAG_ARCHIVE];
    sessions.values[KP_TAG_SESSION] = selection->values[KP_TAG_SESSION];
    sessions.values[KP_TAG_SESSION_EXCLUDE] = selection->values[KP_TAG_SESSION_EXCLUDE];
    return kp_suggest_command(command, &sessions);
}

char *kp_suggest_for_daemon(const char *command, const struct kp_selection *selection)
{
    return kp_cli_daemon_command(command, selection->session_dir);
}
