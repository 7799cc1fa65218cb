#include "daemon/source/idle_times.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define LARGEST_FILE (64U << 20)
enum {
    MOST_CPUS = 1 << 16,
    STAT_IDLE_COLUMN = 3, /* iowait follows */
};

static struct idle_time *begin_cpu(struct idle_times *times, const char *number, char **end)
{
    unsigned long cpu = strtoul(number, end, 10);

    if (cpu >= MOST_CPUS)
        return NULL;
    while (times->cpus.count <= cpu)
        kp_vec_add(&times->cpus);
    times->cpus.at[cpu] = (struct idle_time){0};
    return &times->cpus.at[cpu];
}

static uint64_t value_of(const char *line)
{
    const char *colon = strchr(line, ':');

    return colon ? strtoull(colon + 1, NULL, 10) : 0;
}

bool idle_times_parse_timer_list(struct idle_times *times, char *text)
{
    struct idle_time *cpu = NULL;
    bool any = false;

    for (const char *line; (line = kp_next_line(&text));) {
        line += strspn(line, " ");
        if (kp_starts_with(line, "cpu:"))
            cpu = begin_cpu(times, line + strlen("cpu:"), NULL);
        else if (cpu && kp_starts_with(line, ".idle_entrytime"))
            cpu->as_of = value_of(line);
        else if (cpu && (kp_starts_with(line, ".idle_sleeptime") ||
                         kp_starts_with(line, ".iowait_sleeptime")))
            cpu->total += value_of(line);
        any |= cpu && cpu->total;
    }
    return any;
}

static uint64_t stat_resolution(void)
{
    return KP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

bool idle_times_parse_stat(struct idle_times *times, char *text, uint64_t now)
{
    bool any = false;

    for (char *line; (line = kp_next_line(&text)) && kp_starts_with(line, "cpu");) {
        struct idle_time *cpu = line[3] == ' ' ? NULL : begin_cpu(times, line + 3, &line);

        for (int column = 0; cpu && column <= STAT_IDLE_COLUMN + 1; column++) {
            uint64_t ticks = strtoull(line, &line, 10);

            if (column >= STAT_IDLE_COLUMN)
                cpu->total += ticks * stat_resolution();
            cpu->as_of = now;
            any = true;
        }
    }
    return any;
}

static char *read_whole(const char *path)
{
    KP_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct kp_buf text = {0};

    kp_read_rest(fd, LARGEST_FILE, &text);
    return kp_buf_text(&text);
}

void idle_times_read(struct idle_times *times)
{
    if (times->resolution <= 1) {
        KP_AUTO_FREE char *list = read_whole("/proc/timer_list");

        times->resolution = idle_times_parse_timer_list(times, list) ? 1 : stat_resolution();
    }
    if (times->resolution > 1) {
        KP_AUTO_FREE char *stat = read_whole("/proc/stat");

        idle_times_parse_stat(times, stat, kp_monotonic());
    }
}

uint64_t idle_times_busy(const struct idle_times *times, unsigned cpu, uint64_t time)
{
    if (cpu >= times->cpus.count)
        return time;
    return KP_MAX(time, times->cpus.at[cpu].as_of) - times->cpus.at[cpu].total;
}
