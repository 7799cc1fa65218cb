#include "trace/ftrace/tracefs.h"

#include <sched.h>

#include "base/clock.h"
#include "base/dir.h"

struct tracefs_instance *kp_tracefs_adopt(int fd)
{
    KP_AUTO_FREE char *path = kp_format("/proc/self/fd/%d", fd);

    tracefs_set_tracing_dir(path);
    return kp_allocated(tracefs_instance_alloc(path, NULL));
}

void kp_tracefs_take_list(char **list, struct kp_strings *strings)
{
    for (char **item = list; item && *item; item++)
        kp_strings_add(strings, *item);
    tracefs_list_free(list);
}

char *kp_tracefs_read(struct tracefs_instance *dir, const char *name)
{
    KP_AUTO_FREE char *text = tracefs_instance_file_read(dir, name, NULL);

    return kp_strdup(text ? kp_trim(text) : "");
}

bool kp_tracefs_holds(struct tracefs_instance *dir, const char *name, const char *text)
{
    KP_AUTO_FREE char *contents = kp_tracefs_read(dir, name);

    return kp_equal(contents, text) || !tracefs_file_exists(dir, name);
}

bool kp_tracefs_is_blank(struct tracefs_instance *dir, const char *name)
{
    KP_AUTO_FREE char *contents = kp_tracefs_read(dir, name);

    for (char *rest = contents, *line; (line = kp_next_line(&rest));)
        if (*line && *line != '#')
            return false;
    return true;
}

void kp_tracefs_list_cpus(struct tracefs_instance *dir, kp_cpu_list *cpus)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};
    KP_AUTO_FD int fd = tracefs_instance_file_open(dir, "per_cpu", O_RDONLY | O_CLOEXEC);

    kp_dir_list(fd, ".", &names);
    KP_EACH(name, &names)
        if (kp_starts_with(*name, "cpu"))
            kp_vec_push(cpus, (uint32_t)strtoul(*name + strlen("cpu"), NULL, 10));
}

/* What follows the label in a CPU's `stats`, which the caller frees. */
static char *read_stat(struct tracefs_instance *dir, uint32_t cpu, const char *label)
{
    KP_AUTO_FREE char *name = kp_format("per_cpu/cpu%u/stats", cpu);
    KP_AUTO_FREE char *contents = kp_tracefs_read(dir, name);

    for (char *rest = contents, *line; (line = kp_next_line(&rest));)
        if (kp_starts_with(line, label) && line[strlen(label)] == ':')
            return kp_strdup(line + strlen(label) + 1);
    return kp_strdup("");
}

uint64_t kp_tracefs_sum_stat(struct tracefs_instance *dir, const char *label)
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

uint64_t kp_tracefs_now(struct tracefs_instance *dir)
{
    int cpu = sched_getcpu();
    KP_AUTO_FREE char *value = read_stat(dir, (uint32_t)KP_MAX(cpu, 0), "now ts");
    char *point;
    uint64_t seconds = strtoull(value, &point, 10);

    return seconds * KP_SECOND + (*point == '.' ? strtoull(point + 1, NULL, 10) * 1000 : 0);
}
