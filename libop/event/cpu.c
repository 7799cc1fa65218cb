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

/* x86 has a flag for it, and ARM machines tell by their names. */
bool kp_cpu_is_virtual(void)
{
    static const char *const files[] = {"/sys/firmware/devicetree/base/compatible",
                                        "/sys/class/dmi/id/product_name",
                                        "/sys/class/dmi/id/sys_vendor"};
    static const char *const words[] = {"virt", "KVM", "QEMU", "VMware", "EC2", "Google"};
    KP_AUTO_BUF struct kp_buf cpus = {0};

    for (size_t i = 0; i < KP_COUNT(files); i++) {
        KP_AUTO_FREE char *text = kp_file_text("%s", files[i]);

        for (size_t j = 0; text && j < KP_COUNT(words); j++)
            if (strcasestr(text, words[j]))
                return true;
    }
    kp_error_destroy(kp_file_read("/proc/cpuinfo", 4 << 20, &cpus));
    return strstr(kp_buf_text(&cpus), " hypervisor");
}
