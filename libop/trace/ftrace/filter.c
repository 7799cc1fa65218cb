#include "trace/ftrace/filter.h"

#include <assert.h>
#include <errno.h>

#include "base/text.h"
#include "trace/ftrace/tracefs.h"

struct kp_error *kp_filter_read(struct kp_filter *filter, int root)
{
    assert(!filter->text);
    filter->text = kp_tracefs_read(root, "available_filter_functions");
    for (char *rest = filter->text, *line; (line = strsep(&rest, "\n"));)
        kp_index_add(&filter->index, kp_hash_string(1, line),
                     kp_vec_push(&filter->lines, (struct kp_filter_line){line}));
    return filter->text && *filter->text
               ? NULL
               : kp_error_new("ftrace lists no function that it can trace");
}

bool kp_filter_add(struct kp_filter *filter, const char *name, const char *module, unsigned uses)
{
    KP_AUTO_FREE char *text = *module ? kp_format("%s [%s]", name, module) : kp_strdup(name);
    uint64_t hash = kp_hash_string(1, text);
    bool found = false;

    KP_INDEX_EACH(i, &filter->index, hash) {
        if (kp_equal(filter->lines.at[i].text, text)) {
            filter->lines.at[i].uses |= uses;
            found = true;
        }
    }
    return found;
}

void kp_filter_await(struct kp_filter *filter, const char *glob, const char *module)
{
    kp_vec_push(&filter->awaited, kp_format("%s:mod:%s", glob, module));
}

/* A module that comes or goes moves the lines of those behind it. */
static bool is_applied(const struct kp_filter *filter, enum kp_filter_use use, int dir)
{
    KP_AUTO_FREE char *applied = kp_tracefs_read(dir, "set_ftrace_filter");
    char *rest = applied;

    KP_EACH(line, &filter->lines) {
        const char *next = line->uses & use ? kp_next_line(&rest) : line->text;

        if (!next || !kp_equal(next, line->text))
            return false;
    }
    return true;
}

struct kp_error *kp_filter_apply(const struct kp_filter *filter, enum kp_filter_use use, int dir)
{
    KP_AUTO_BUF struct kp_buf words = {0};

    for (size_t i = 0; i < filter->lines.count; i++)
        if (filter->lines.at[i].uses & use)
            kp_buf_printf(&words, "%zu\n", i + 1);
    assert(words.size); /* an empty filter means all of the kernel */
    KP_EACH(command, &filter->awaited)
        kp_buf_printf(&words, "%s\n", *command);
    if (!kp_tracefs_write(dir, "set_ftrace_filter", kp_buf_text(&words)))
        return kp_error_advise(kp_error_os(errno, "cannot set ftrace's filter"),
                               "see dmesg, or use --probes");
    if (!is_applied(filter, use, dir))
        return kp_error_new("a module was loaded or unloaded during the set-up; try again");
    return NULL;
}

void kp_filter_release(struct kp_filter *filter)
{
    kp_replace_string(&filter->text, NULL);
    kp_vec_release(&filter->lines);
    kp_index_release(&filter->index);
    kp_strings_release(&filter->awaited);
}
