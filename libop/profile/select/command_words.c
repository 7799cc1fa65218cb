#include "profile/select/command_words.h"

#include <unistd.h>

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
    for (enum kp_tag tag = 0; tag < KP_TAGS; tag++) {
        KP_AUTO_FREE char *prefix = kp_format("%s:", kp_tag_name(tag));

        KP_EACH(value, &selection->values[tag]) {
            bool bare = tag == KP_TAG_IMAGE && !strchr(*value, ':') && **value != '-';
            bool path = (tag == KP_TAG_IMAGE || tag == KP_TAG_ARCHIVE) && access(*value, F_OK) == 0;

            add_word(command, bare ? "" : prefix, *value,
                     !path && tag != KP_TAG_SINCE && tag != KP_TAG_UNTIL);
        }
    }
}

bool kp_selection_has_usual_directory(const struct kp_selection *selection)
{
    const char *usual = getenv("KPROF_SESSION_DIR");

    if (usual && *usual)
        return kp_equal(selection->session_dir, usual);
    return kp_equal(selection->session_dir, kp_default_session_dir());
}

char *kp_suggest_command(const char *command, const struct kp_selection *selection)
{
    struct kp_buf text = {0};

    kp_buf_puts(&text, command);
    add_tags(&text, selection);
    kp_buf_puts(&text, selection->options->no_idle ? " --no-idle" : "");
    kp_buf_puts(&text, selection->options->exclude_dependent ? " -x" : "");
    KP_EACH(path, &selection->options->image_paths)
        add_word(&text, "--image-path=", *path, true);
    KP_EACH(root, &selection->options->roots)
        add_word(&text, "--root=", *root, true);
    if (!kp_selection_has_usual_directory(selection))
        add_word(&text, "--session-dir=", selection->session_dir, false);
    return kp_buf_text(&text);
}
