#include "trace/ftrace/filter.h"

#include <assert.h>
#include <errno.h>

#include "base/file.h"
#include "base/text.h"

static uint64_t name_hash(const struct kp_filter_name *name)
{
    return kp_hash_string(1, name->text);
}

static bool name_same(const struct kp_filter_name *a, const struct kp_filter_name *b)
{
    return kp_equal(a->text, b->text);
}

KP_DEFINE_MAP_FUNCTIONS(kp_filter_names, struct kp_filter_name, name_hash, name_same)

struct kp_error *kp_filter_read(struct kp_filter *filter, struct tracefs_instance *top)
{
    assert(!filter->text);
    filter->text = kp_tracefs_read(top, "available_filter_functions");
    if (!*filter->text)
        return kp_error_new("ftrace lists no function that it can trace");
    for (char *rest = filter->text, *line; (line = strsep(&rest, "\n"));)
        kp_vec_push(&filter->lines,
                    kp_filter_names_add(&filter->names, &(struct kp_filter_name){.text = line}));
    return NULL;
}

bool kp_filter_add(struct kp_filter *filter, const char *name, const char *module, unsigned uses)
{
    KP_AUTO_FREE char *text = *module ? kp_format("%s [%s]", name, module) : kp_strdup(name);
    struct kp_filter_name *found =
        kp_filter_names_lookup(&filter->names, &(struct kp_filter_name){.text = text});

    if (found)
        found->uses |= uses;
    return found;
}

void kp_filter_await(struct kp_filter *filter, const char *glob, const char *module)
{
    kp_vec_push(&filter->awaited, kp_format("%s:mod:%s", glob, module));
}

/* A module that comes or goes moves the lines of those behind it. */
static bool is_applied(const struct kp_filter *filter, enum kp_filter_use use,
                       struct tracefs_instance *dir)
{
    KP_AUTO_FREE char *applied = kp_tracefs_read(dir, "set_ftrace_filter");
    char *rest = applied;

    KP_EACH(line, &filter->lines) {
        const struct kp_filter_name *name = &filter->names.at[*line];

        if (!(name->uses & use))
            continue;
        const char *next = kp_next_line(&rest);

        if (!next || !kp_equal(next, name->text))
            return false;
    }
    return true;
}

/* The kernel takes one word with each write, and libtracefs makes only one. */
static bool append_words(struct tracefs_instance *dir, const struct kp_buf *words)
{
    KP_AUTO_FD int fd =
        tracefs_instance_file_open(dir, "set_ftrace_filter", O_WRONLY | O_APPEND | O_CLOEXEC);

    return fd >= 0 && kp_write_all(fd, words->data, words->size);
}

struct kp_error *kp_filter_apply(const struct kp_filter *filter, enum kp_filter_use use,
                                 struct tracefs_instance *dir)
{
    KP_AUTO_BUF struct kp_buf words = {0};

    for (size_t i = 0; i < filter->lines.count; i++)
        if (filter->names.at[filter->lines.at[i]].uses & use)
            kp_buf_printf(&words, "%zu\n", i + 1);
    assert(words.size); /* an empty filter means all of the kernel */
    KP_EACH(command, &filter->awaited)
        kp_buf_printf(&words, "%s\n", *command);
    if (!append_words(dir, &words))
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
    kp_filter_names_release(&filter->names);
    kp_strings_release(&filter->awaited);
}
