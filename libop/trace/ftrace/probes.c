#include "trace/ftrace/probes.h"

#include <inttypes.h>

#include "base/dir.h"
#include "base/text.h"
#include "trace/ftrace/tracefs.h"

/* How many calls of one function can be under way at once, asleep or not. */
enum {
    OPEN_CALLS = 512
};

static KP_PRINTF(2, 3) bool command(int root, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    KP_AUTO_FREE char *text = kp_vformat(format, arguments);

    va_end(arguments);
    return kp_tracefs_write(root, "kprobe_events", text);
}

/* The kernel hides addresses in its listing, so each function's probes carry its number, f. */
static bool add(struct kp_probes *probes, const char *place, uint64_t address)
{
    uint32_t number = kp_vec_push(&probes->functions, (struct kp_probed_function){address});

    return command(probes->root, "r%d:%s/back %s f=\\%u:u32\n", OPEN_CALLS, probes->group, place,
                   number) &&
           command(probes->root, "p:%s/call %s sp=$stack:u64 f=\\%u:u32\n", probes->group, place,
                   number);
}

bool kp_probes_add(struct kp_probes *probes, uint64_t address)
{
    KP_AUTO_FREE char *place = kp_format("%#" PRIx64, address);

    return add(probes, place, address);
}

bool kp_probes_await(struct kp_probes *probes, const char *module, const char *name)
{
    KP_AUTO_FREE char *place = kp_format("%s:%s", module, name);

    return add(probes, place, 0);
}

/*
 * __exit implies notrace (include/linux/init.h), so neither ftrace nor a kprobe event may enter an
 * exit function. delete_module() in kernel/module/main.c looks the module up, makes a few checks,
 * calls the function, and at once tells the notifiers that the module is going.
 */
bool kp_probes_add_exit_marks(struct kp_probes *probes)
{
    /* The compiler may have inlined either. */
    bool outer =
        command(probes->root, "r:%s/unload find_module module=$retval:u64\n", probes->group);
    bool inner =
        command(probes->root, "r:%s/unload find_module_all module=$retval:u64\n", probes->group);

    return (outer || inner) &&
           command(probes->root,
                   "p:%s/going blocking_notifier_call_chain state=$arg2:u32 module=$arg3:u64\n",
                   probes->group);
}

/* kprobe_profile names no groups, but it lists the probes in the order of kprobe_events. */
void kp_probes_count_misses(struct kp_probes *probes)
{
    KP_AUTO_FREE char *events = kp_tracefs_read(probes->root, "kprobe_events");
    KP_AUTO_FREE char *profile = kp_tracefs_read(probes->root, "kprobe_profile");
    KP_AUTO_FREE char *group = kp_format(":%s/", probes->group);
    uint64_t sum = 0;

    for (char *more_events = events, *more_counts = profile, *event, *counts;
         (event = kp_next_line(&more_events)) && (counts = kp_next_line(&more_counts));) {
        const char *number = strstr(event, "f=\\"), *last = strrchr(counts, ' ');

        if (!strstr(event, group) || !number || !last)
            continue;
        uint64_t missed = strtoull(last, NULL, 10), function = strtoull(number + 3, NULL, 10);

        sum += missed;
        if (*event == 'p' && function < probes->functions.count)
            probes->functions.at[function].missed = missed - probes->functions.at[function].missed;
    }
    probes->missed = sum - probes->missed;
}

bool kp_probes_remove_group(int root, const char *group)
{
    KP_AUTO_FREE char *path = kp_format("events/%s", group);
    KP_AUTO_STRINGS struct kp_strings events = {0};
    bool removed = true;

    kp_dir_list(root, path, &events);
    KP_EACH(event, &events)
        if (!kp_equal(*event, "enable") && !kp_equal(*event, "filter"))
            removed &= command(root, "-:%s/%s\n", group, *event);
    return removed;
}
