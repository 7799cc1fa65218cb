#include "event/kprobe.h"

#include "base/file.h"
#include "event/tracepoint.h"

struct kp_error *kp_kprobe_command(const char *function, const char *command)
{
    KP_AUTO_FD int tracefs = -1;

    KP_TRY(kp_tracefs_open(&tracefs));
    KP_AUTO_FD int fd = openat(tracefs, "kprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);

    if (fd < 0 && errno == ENOENT)
        return kp_error_new("the kernel has no CONFIG_KPROBE_EVENTS");
    if (fd < 0 || (!kp_write_all(fd, command, strlen(command)) && errno != EEXIST))
        return kp_error_os(errno, "%s cannot be probed", function);
    return NULL;
}
