#include "trace/ftrace/tracefs.h"

#include <sched.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/dir.h"

enum {
    LARGEST_FILE = 64 << 20
};

bool kp_tracefs_write(int dir, const char *name, const char *text)
{
    KP_AUTO_FD int fd = openat(dir, name, O_WRONLY | O_APPEND | O_CLOEXEC);

    return fd >= 0 && kp_write_all(fd, text, strlen(text));
}

bool kp_tracefs_clear(int dir, const char *name)
{
    KP_AUTO_FD int fd = openat(dir, name, O_WRONLY | O_TRUNC | O_CLOEXEC);

    return fd >= 0;
}

char *kp_tracefs_read(int dir, const char *name)
{
    KP_AUTO_FD int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
    KP_AUTO_BUF struct kp_buf text = {0};

    if (fd >= 0)
        kp_read_rest(fd, LARGEST_FILE, &text);
    return kp_strdup(kp_trim(kp_buf_text(&text)));
}

bool kp_tracefs_holds(int dir, const char *name, const char *text)
{
    KP_AUTO_FREE char *contents = kp_tracefs_read(dir, name);

    return kp_equal(contents, text) || faccessat(dir, name, F_OK, 0) != 0;
}

bool kp_tracefs_is_blank(int dir, const char *name)
{
    KP_AUTO_FREE char *contents = kp_tracefs_read(dir, name);

    for (char *rest = contents, *line; (line = kp_next_line(&rest));)
        if (*line && *line != '#')
            return false;
    return true;
}

void kp_tracefs_list_cpus(int dir, kp_cpu_list *cpus)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    kp_dir_list(dir, "per_cpu", &names);
    KP_EACH(name, &names)
        if (kp_starts_with(*name, "cpu"))
            kp_vec_push(cpus, (uint32_t)strtoul(*name + strlen("cpu"), NULL, 10));
}

/* What follows the label in a CPU's `stats`, which the caller frees. */
static char *read_stat(int dir, uint32_t cpu, const char *label)
{
    KP_AUTO_FREE char *name = kp_format("per_cpu/cpu%u/stats", cpu);
    KP_AUTO_FREE char *contents = kp_tracefs_read(dir, name);

    for (char *rest = contents, *line; (line = kp_next_line(&rest));)
        if (kp_starts_with(line, label) && line[strlen(label)] == ':')
            return kp_strdup(line + strlen(label) + 1);
    return kp_strdup("");
}

uint64_t kp_tracefs_sum_stat(int dir, const char *label)
{
    KP_AUTO_VEC kp_cpu_list cpus = {0};
    uint64_t sum = 0;

    kp_tracefs_list_cpus(dir, &cpus);
    KP_EACH(cpu, &cpus) {
        KP_AUTO_FREE char *value = read_stat(dir, *cpu, label);
        sum += strtoull(value, NULL, 10);
    }
    return sum;
}

uint64_t kp_tracefs_now(int dir)
{
    int cpu = sched_getcpu();
    KP_AUTO_FREE char *value = read_stat(dir, cpu < 0 ? 0 : (uint32_t)cpu, "now ts");
    char *point;
    uint64_t seconds = strtoull(value, &point, 10);

    return seconds * KP_SECOND + (*point == '.' ? strtoull(point + 1, NULL, 10) * 1000 : 0);
}
