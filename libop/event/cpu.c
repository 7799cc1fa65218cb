#include "event/cpu.h"

#include "base/file.h"
#include "base/text.h"

bool kp_cpu_list_has(const char *list, unsigned cpu)
{
    for (char *end; *list; list = end + (*end != '\0')) {
        unsigned long first = strtoul(list, &end, 10), last = first;
        bool number = end != list;
        if (*end == '-')
            last = strtoul(end + 1, &end, 10);
        if (number && cpu >= first && cpu <= last)
            return true;
    }
    return false;
}

char *kp_cpu_model(uint64_t *mhz)
{
    KP_AUTO_FD int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    char text[2048] = "", *model = NULL;
    long long khz = kp_file_number("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq", 0);

    *mhz = khz > 0 ? (uint64_t)khz / 1000 : 0;
    if (read(fd, text, sizeof text - 1) <= 0)
        return NULL;
    for (char *rest = text, *line; (line = kp_next_line(&rest));) {
        const char *key = kp_trim(strsep(&line, ":"));
        if (line && !model && kp_equal(key, "model name"))
            model = kp_strdup(kp_trim(line));
        if (line && !*mhz && kp_equal(key, "cpu MHz"))
            *mhz = strtoull(line, NULL, 10);
    }
    return model;
}
