#include "trace/ftrace/top_level.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/text.h"

/* A file and what it holds when nobody has touched it. NULL stands for nothing but comments. */
struct setting {
    const char *file, *untouched;
};

static const struct setting graph_limits[] = {
    {"set_graph_function"},  {"set_graph_notrace"},           {"max_graph_depth", "0"},
    {"tracing_thresh", "0"}, {"options/funcgraph-irqs", "1"}, {0}};

static const struct setting signs_of_use[] = {{"current_tracer", "nop"},
                                              {"set_event"},
                                              {"set_ftrace_filter"},
                                              {"set_ftrace_notrace"},
                                              {"set_ftrace_pid", "no pid"},
                                              {"set_ftrace_notrace_pid", "no pid"},
                                              {"options/overwrite", "1"},
                                              {"buffer_percent", "50"},
                                              {0}};

static const char *find_touched(struct tracefs_instance *root, const struct setting *setting)
{
    for (; setting->file; setting++) {
        if (setting->untouched && !kp_tracefs_holds(root, setting->file, setting->untouched))
            return setting->file;
        if (!setting->untouched && !kp_tracefs_is_blank(root, setting->file))
            return setting->file;
    }
    return NULL;
}

const char *kp_top_level_find_graph_limit(struct tracefs_instance *root)
{
    return find_touched(root, graph_limits);
}

uint64_t kp_top_level_buffer_size(struct tracefs_instance *root)
{
    KP_AUTO_FREE char *text = kp_tracefs_read(root, "buffer_size_kb");
    const char *colon = strchr(text, ':'); /* "7 (expanded: 1408)" */

    return strtoull(colon ? colon + 1 : text, NULL, 10);
}

void kp_top_level_set_buffer_size(struct tracefs_instance *root, uint64_t size)
{
    if (size && kp_top_level_buffer_size(root) != size)
        tracefs_instance_set_buffer_size(root, (size_t)size, -1);
}

static bool traces_every_cpu(struct tracefs_instance *root)
{
    KP_AUTO_FREE char *mask = kp_tracefs_read(root, "tracing_cpumask");
    KP_AUTO_VEC kp_cpu_list cpus = {0};
    size_t traced = 0;

    kp_tracefs_list_cpus(root, &cpus);
    for (const char *digit = mask; *digit; digit++)
        traced += (size_t)__builtin_popcountl(strtoul((char[]){*digit, 0}, NULL, 16));
    return traced >= cpus.count;
}

static struct kp_error *check_unused(struct tracefs_instance *root)
{
    const char *file = find_touched(root, signs_of_use);

    if (!file && !traces_every_cpu(root))
        file = "tracing_cpumask";
    if (!file && !kp_top_level_buffer_size(root))
        file = "buffer_size_kb";
    if (file)
        return kp_error_new("someone else is using ftrace (see its %s)", file);
    if (kp_tracefs_sum_stat(root, "entries"))
        return kp_error_new("someone else's events are in ftrace's buffer (see its file 'trace')");
    return NULL;
}

/* A file that its owner unlinked between the open and the lock guards nothing. */
static int open_locked(const char *path, int flags)
{
    KP_AUTO_FD int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
    struct stat status;

    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &status) != 0)
        return -1;
    if (status.st_nlink)
        return kp_take_fd(&fd);
    errno = EWOULDBLOCK;
    return -1;
}

static bool save_settings(const struct kp_top_level *top, const char *marker)
{
    KP_AUTO_FREE char *clock = tracefs_get_clock(top->root);

    return clock && ftruncate(top->fd, 0) == 0 &&
           dprintf(top->fd, "%s %" PRIu64 " %d %s\n", clock, kp_top_level_buffer_size(top->root),
                   tracefs_trace_is_on(top->root) == 1, marker) > 0;
}

struct kp_error *kp_top_level_borrow(struct tracefs_instance *root, const char *path,
                                     const char *marker, struct kp_top_level **result)
{
    KP_AUTO_FD int fd = open_locked(path, O_CREAT);

    if (fd < 0 && errno == EWOULDBLOCK)
        return kp_error_new("another kp_calls is using ftrace");
    if (fd < 0)
        return kp_error_os(errno, "cannot write %s", path);
    struct kp_top_level top = {.root = root, .fd = fd};
    struct kp_error *error = check_unused(root);

    if (!error && !save_settings(&top, marker))
        error = kp_error_os(errno, "cannot write %s", path);
    if (error) {
        unlink(path);
        return error;
    }
    tracefs_trace_off(root);
    *result = KP_NEW(struct kp_top_level);
    **result = (struct kp_top_level){.root = root, .fd = kp_take_fd(&fd), .path = kp_strdup(path)};
    return NULL;
}

/* Whether the tracer is as the borrower may have left it, at any step of its work. */
static bool is_borrowers(struct tracefs_instance *root, const char *marker)
{
    KP_AUTO_FREE char *filter = kp_tracefs_read(root, "set_ftrace_filter");

    if (kp_tracefs_holds(root, "current_tracer", "function_graph"))
        return strstr(filter, marker);
    return kp_tracefs_holds(root, "current_tracer", "nop") &&
           (strstr(filter, marker) || kp_tracefs_is_blank(root, "set_ftrace_filter"));
}

bool kp_top_level_is_untouched(const struct kp_top_level *top, const char *marker)
{
    return tracefs_trace_is_on(top->root) == 1 && is_borrowers(top->root, marker);
}

/* False if the tracer cannot be changed, because someone is reading its buffers. */
static bool restore(struct tracefs_instance *root, int fd)
{
    char saved[256] = "", clock[32], on[2], marker[128], size[24];

    if (pread(fd, saved, sizeof saved - 1, 0) < 0 ||
        sscanf(saved, "%31s %23s %1s %127s", clock, size, on, marker) != 4 ||
        !is_borrowers(root, marker))
        return true;
    /* The filter is cleared last, as an empty one means every function. */
    if (tracefs_instance_file_write(root, "current_tracer", "nop") < 0)
        return false;
    kp_top_level_set_buffer_size(root, strtoull(size, NULL, 10));
    tracefs_instance_file_write(root, "trace_clock", clock);
    tracefs_instance_file_write(root, "tracing_on", on);
    return tracefs_instance_file_clear(root, "set_ftrace_filter") == 0;
}

void kp_top_level_destroy(struct kp_top_level *top)
{
    if (!top)
        return;
    if (restore(top->root, top->fd))
        unlink(top->path);
    kp_close(&top->fd);
    free(top->path);
    free(top);
}

bool kp_top_level_recover(struct tracefs_instance *root, const char *path)
{
    KP_AUTO_FD int fd = open_locked(path, 0);

    return fd >= 0 && restore(root, fd) && unlink(path) == 0;
}
