#include "trace/ftrace/probes.h"

#include <inttypes.h>

#include "base/text.h"

/* How many calls of one function can be under way at once, asleep or not. */
enum {
    OPEN_CALLS = 512
};

static KP_PRINTF(2, 3) bool command(struct tracefs_instance *top, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    KP_AUTO_FREE char *text = kp_vformat(format, arguments);

    va_end(arguments);
    return tracefs_instance_file_append(top, "kprobe_events", text) >= 0;
}

/* The kernel hides addresses in its listing, so each function's probes carry its number, f. */
static bool add(struct kp_probes *probes, const char *target, uint64_t address)
{
    uint32_t number =
        kp_vec_push(&probes->functions, (struct kp_probed_function){.address = address});

    return command(probes->top, "r%d:%s/back %s f=\\%u:u32\n", OPEN_CALLS, probes->group, target,
                   number) &&
           command(probes->top, "p:%s/call %s sp=$stack:u64 f=\\%u:u32\n", probes->group, target,
                   number);
}

bool kp_probes_add(struct kp_probes *probes, uint64_t address)
{
    KP_AUTO_FREE char *target = kp_format("%#" PRIx64, address);

    return add(probes, target, address);
}

bool kp_probes_await(struct kp_probes *probes, const char *module, const char *name)
{
    KP_AUTO_FREE char *target = kp_format("%s:%s", module, name);

    return add(probes, target, 0);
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
        command(probes->top, "r:%s/unload find_module module=$retval:u64\n", probes->group);
    bool inner =
        command(probes->top, "r:%s/unload find_module_all module=$retval:u64\n", probes->group);

    return (outer || inner) &&
           command(probes->top,
                   "p:%s/going blocking_notifier_call_chain state=$arg2:u32 module=$arg3:u64\n",
                   probes->group);
}

/* kprobe_profile names no groups, but it lists the probes in the order of kprobe_events. */
void kp_probes_read_misses(struct kp_probes *probes, bool at_start)
{
    KP_AUTO_FREE char *events = kp_tracefs_read(probes->top, "kprobe_events");
    KP_AUTO_FREE char *profile = kp_tracefs_read(probes->top, "kprobe_profile");
    KP_AUTO_FREE char *group = kp_format(":%s/", probes->group);

    for (char *more_events = events, *more_counts = profile, *event, *counts;
         (event = kp_next_line(&more_events)) && (counts = kp_next_line(&more_counts));) {
        const char *number = strstr(event, "f=\\"), *last = strrchr(counts, ' ');

        if (!strstr(event, group) || !number || !last)
            continue;
        uint64_t missed = strtoull(last, NULL, 10), position = strtoull(number + 3, NULL, 10);

        if (position >= probes->functions.count)
            continue;
        struct kp_probed_function *function = &probes->functions.at[position];
        struct kp_kernel_count *count =
            *event == 'p' ? &function->missed_calls : &function->missed_returns;

        count->at_stop = missed;
        if (at_start)
            count->at_start = missed;
    }
}

uint64_t kp_probes_missed(const struct kp_probes *probes)
{
    uint64_t sum = 0;

    KP_EACH(function, &probes->functions)
        sum += kp_kernel_count_growth(function->missed_calls) +
               kp_kernel_count_growth(function->missed_returns);
    return sum;
}

bool kp_probes_remove_group(struct tracefs_instance *top, const char *group)
{
    KP_AUTO_STRINGS struct kp_strings events = {0};
    bool removed = true;

    kp_tracefs_take_list(tracefs_system_events(NULL, group), &events);
    KP_EACH(event, &events)
        removed &= command(top, "-:%s/%s\n", group, *event);
    return removed;
}
