#include "trace/ftrace/instance.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/file.h>

#include "base/dir.h"
#include "base/text.h"
#include "trace/ftrace/tracefs.h"

static bool make_and_hold(struct kp_instance *instance)
{
    /* Until its file is open, a new instance looks like a killed run's. */
    flock(instance->root, LOCK_EX);
    bool made = mkdirat(instance->root, instance->path, 0700) == 0 &&
                (instance->dir = kp_dir_enter(instance->root, instance->path, false)) >= 0 &&
                (instance->held = openat(instance->dir, "tracing_on", O_RDONLY | O_CLOEXEC)) >= 0;
    int code = errno;

    flock(instance->root, LOCK_UN);
    errno = code;
    return made;
}

struct kp_error *kp_instance_create(int root, const char *name, struct kp_instance **result)
{
    KP_AUTO(kp_instance) instance = KP_NEW(struct kp_instance);

    *instance = (struct kp_instance){root, -1, -1, kp_format("instances/%s", name)};
    if (!make_and_hold(instance) || !kp_tracefs_write(instance->dir, "tracing_on", "0"))
        return kp_error_advise(kp_error_os(errno, "cannot make a tracing instance"),
                               "run it as root, and see kp_doctor for lockdown");
    /* An instance starts with the top level's options. Only an overwritten page tells of a loss. */
    kp_tracefs_write(instance->dir, "options/overwrite", "1");
    kp_tracefs_write(instance->dir, "options/stacktrace", "0");
    kp_tracefs_write(instance->dir, "options/userstacktrace", "0");
    *result = KP_TAKE(instance);
    return NULL;
}

void kp_instance_destroy(struct kp_instance *instance)
{
    if (!instance)
        return;
    bool made = instance->dir >= 0;

    kp_close(&instance->held);
    kp_close(&instance->dir);
    if (made)
        unlinkat(instance->root, instance->path, AT_REMOVEDIR);
    free(instance->path);
    free(instance);
}

void kp_instance_remove_dead(int root, struct kp_strings *removed)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    flock(root, LOCK_EX);
    kp_dir_list(root, "instances", &names);
    KP_EACH(name, &names) {
        KP_AUTO_FREE char *path = kp_format("instances/%s", *name);

        if (kp_starts_with(*name, KP_TRACE_PREFIX) &&
            isdigit((unsigned char)(*name)[strlen(KP_TRACE_PREFIX)]) &&
            unlinkat(root, path, AT_REMOVEDIR) == 0)
            kp_strings_add(removed, *name);
    }
    flock(root, LOCK_UN);
}

/* Goes up through the CPUs and down again. A skew too small to show here misorders no migration. */
static bool clock_never_runs_back(int dir)
{
    cpu_set_t allowed, one;
    uint64_t last = 0;
    bool forward = true;

    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return false;
    for (size_t step = 0; step < 2 * CPU_SETSIZE && forward; step++) {
        size_t cpu = step < CPU_SETSIZE ? step : 2 * CPU_SETSIZE - 1 - step;

        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        if (!CPU_ISSET(cpu, &allowed) || sched_setaffinity(0, sizeof one, &one) != 0)
            continue;
        uint64_t now = kp_tracefs_now(dir);

        forward = now >= last;
        last = now;
    }
    sched_setaffinity(0, sizeof allowed, &allowed);
    return forward;
}

/*
 * "local" is sched_clock(), which function_graph's own stamps use too. The kernel keeps time by the
 * same counter only where it has found that the CPUs agree on it.
 */
const char *kp_instance_choose_clock(const struct kp_instance *instance)
{
    KP_AUTO_FREE char *source =
        kp_file_text("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    bool checked = source && (kp_equal(source, "tsc") || kp_equal(source, "arch_sys_counter"));

    return checked || clock_never_runs_back(instance->dir) ? "local" : "mono";
}

struct kp_error *kp_instance_configure(int dir, const char *clock, uint64_t buffer_size)
{
    KP_AUTO_FREE char *size = kp_format("%" PRIu64, buffer_size >> 10);

    if (!kp_tracefs_write(dir, "trace_clock", clock))
        return kp_error_os(errno, "cannot set the trace clock to %s", clock);
    if (!kp_tracefs_write(dir, "buffer_size_kb", size))
        return kp_error_advise(
            kp_error_os(errno, "cannot get trace buffers of %s", kp_size_text(buffer_size).text),
            "give a smaller --buffer-size");
    return NULL;
}
