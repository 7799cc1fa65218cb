#include "kernel/host.h"

#include "base/dir.h"

/* The host's path for the enclosing function's `format` and variable arguments. */
#define FORMATTED_PATH(host, format)                                                               \
    ({                                                                                             \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        KP_AUTO_FREE char *path_ = kp_vformat(format, arguments_);                                 \
        va_end(arguments_);                                                                        \
        kp_format("%s%s", (host)->root, path_);                                                    \
    })

static uint64_t live_monotonic(void *context __attribute__((unused)))
{
    return kp_monotonic();
}

static uint64_t live_wall_offset(void *context __attribute__((unused)))
{
    return kp_wall_clock() - kp_monotonic();
}

static int64_t live_process_group(uint32_t tgid)
{
    return getpgid((pid_t)tgid);
}

struct kp_host kp_host_live(void (*submit)(void *context, struct kp_work *work), void *context)
{
    return (struct kp_host){.root = "",
                            .self = (uint32_t)getpid(),
                            .monotonic = live_monotonic,
                            .wall_offset = live_wall_offset,
                            .process_group = live_process_group,
                            .submit = submit,
                            .context = context};
}

uint64_t kp_host_file_offset(const struct kp_host *host)
{
    return host->wall_offset(host->context) - kp_wall_clock_lead();
}

char *kp_host_path(const struct kp_host *host, const char *format, ...)
{
    return FORMATTED_PATH(host, format);
}

char *kp_host_text(const struct kp_host *host, const char *format, ...)
{
    KP_AUTO_FREE char *path = FORMATTED_PATH(host, format);

    return kp_file_text("%s", path);
}

void kp_host_list(const struct kp_host *host, struct kp_strings *entries, const char *format, ...)
{
    KP_AUTO_FREE char *path = FORMATTED_PATH(host, format);
    KP_AUTO_FD int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    kp_dir_list(dir, ".", entries);
}
