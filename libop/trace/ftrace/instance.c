#include "trace/ftrace/instance.h"

#include <sched.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/text.h"

bool kp_is_trace_name(const char *name)
{
    return kp_starts_with(name, KP_TRACE_PREFIX) &&
           isdigit((unsigned char)name[strlen(KP_TRACE_PREFIX)]);
}

static bool make_and_hold(struct kp_instance *instance, const char *name)
{
    if (!(instance->dir = tracefs_instance_create(name)))
        return false;
    errno = EEXIST;
    if (tracefs_instance_is_new(instance->dir))
        instance->held =
            tracefs_instance_file_open(instance->dir, "tracing_on", O_RDONLY | O_CLOEXEC);
    return instance->held >= 0 && tracefs_trace_off(instance->dir) == 0;
}

struct kp_error *kp_instance_create(int root, const char *name, struct kp_instance **result)
{
    KP_AUTO(kp_instance) instance = KP_NEW(struct kp_instance);

    instance->held = -1;
    /* Until its file is open, a new instance looks like a killed trace's. */
    flock(root, LOCK_EX);
    bool made = make_and_hold(instance, name);
    int code = errno;

    flock(root, LOCK_UN);
    if (!made)
        return kp_error_advise(kp_error_os(code, "cannot make a tracing instance"),
                               "run it as root, and see kp_doctor for lockdown");
    /* An instance starts with the top level's options. Only an overwritten page tells of a loss. */
    tracefs_option_enable(instance->dir, TRACEFS_OPTION_OVERWRITE);
    tracefs_option_disable(instance->dir, TRACEFS_OPTION_STACKTRACE);
    tracefs_option_disable(instance->dir, TRACEFS_OPTION_USERSTACKTRACE);
    *result = KP_TAKE(instance);
    return NULL;
}

void kp_instance_destroy(struct kp_instance *instance)
{
    if (!instance)
        return;
    kp_close(&instance->held);
    if (instance->dir && tracefs_instance_is_new(instance->dir))
        tracefs_instance_destroy(instance->dir);
    tracefs_instance_free(instance->dir);
    free(instance);
}

void kp_instance_remove_dead(int root, struct kp_strings *removed)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    flock(root, LOCK_EX);
    kp_tracefs_take_list(tracefs_instances(NULL), &names);
    KP_EACH(name, &names) {
        struct tracefs_instance *instance =
            kp_is_trace_name(*name) ? tracefs_instance_alloc(NULL, *name) : NULL;

        if (instance && tracefs_instance_destroy(instance) == 0)
            kp_strings_add(removed, *name);
        tracefs_instance_free(instance);
    }
    flock(root, LOCK_UN);
}

/* Goes up through the CPUs and down again. A skew too small to show here misorders no migration. */
static bool clock_never_runs_back(struct tracefs_instance *dir)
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

struct kp_error *kp_instance_configure(struct tracefs_instance *dir, const char *clock,
                                       uint64_t buffer_size)
{
    if (tracefs_instance_file_write(dir, "trace_clock", clock) < 0)
        return kp_error_os(errno, "cannot set the trace clock to %s", clock);
    if (tracefs_instance_set_buffer_size(dir, (size_t)(buffer_size >> 10), -1) != 0)
        return kp_error_advise(
            kp_error_os(errno, "cannot get trace buffers of %s", kp_size_text(buffer_size).text),
            "give a smaller --buffer-size");
    return NULL;
}
