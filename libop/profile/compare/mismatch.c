#include "profile/compare/mismatch.h"

static void add_event(struct kp_buf *text, const struct kp_event_info *event)
{
    kp_buf_printf(text, "%s%s", kp_buf_separator(text, " and "), event->name);
    if (event->unit_mask)
        kp_buf_printf(text, " with mask 0x%02jx", (uintmax_t)event->unit_mask);
    if (!(event->flags & KP_EVENT_KERNEL) || !(event->flags & KP_EVENT_USER))
        kp_buf_printf(text, " in %s code only", event->flags & KP_EVENT_KERNEL ? "kernel" : "user");
    if (event->flags & KP_EVENT_PRECISE)
        kp_buf_puts(text, ", precise,");
    if (event->flags & KP_EVENT_FALLBACK)
        kp_buf_puts(text, " by a timer");
    if (!event->period)
        kp_buf_printf(text, " at %ju Hz", (uintmax_t)event->rate);
    else if (event->unit == KP_UNIT_TIME)
        kp_buf_printf(text, " every %s", kp_duration_text((double)event->period).text);
    else
        kp_buf_printf(text, " every %ju", (uintmax_t)event->period);
}

static char *describe_events(const struct kp_run *run)
{
    struct kp_buf text = {0};

    KP_EACH(event, &run->events)
        add_event(&text, event);
    return kp_buf_text(&text);
}

static char *describe_filters(const struct kp_run *run)
{
    KP_AUTO_STRINGS struct kp_strings filters = {0};

    KP_EACH(filter, &run->filters)
        kp_strings_add_new(&filters, *filter);
    kp_strings_sort(&filters);
    if (!filters.count)
        return kp_strdup("no filter");
    return kp_strings_join(&filters, " ");
}

static char *describe_stacks(const struct kp_run *run)
{
    return kp_format("--callgraph=%ju", (uintmax_t)run->stack_depth);
}

/* Each of these costs time of its own, which the samples then hold. */
static char *describe_waits(const struct kp_run *run)
{
    return kp_strdup(run->recorded & KP_RECORDED_WAITS ? "--waits" : "no --waits");
}

static char *describe_memory(const struct kp_run *run)
{
    return kp_strdup(run->recorded & KP_RECORDED_ALLOCATIONS ? "--memory" : "no --memory");
}

static char *describe_irqs_off(const struct kp_run *run)
{
    return kp_format("%stime with interrupts off",
                     run->recorded & KP_RECORDED_IRQS_OFF ? "" : "no ");
}

static char *describe_machine(const struct kp_run *run)
{
    return kp_format("Linux %s on %ju CPU%s (%s)", run->release, (uintmax_t)run->cpus,
                     kp_plural(run->cpus), run->cpu_model);
}

static char *describe_runs(const kp_run_list *runs, char *(*describe)(const struct kp_run *))
{
    KP_AUTO_STRINGS struct kp_strings ways = {0};

    KP_EACH(run, runs) {
        KP_AUTO_FREE char *way = describe(*run);

        kp_strings_add_new(&ways, way);
    }
    kp_strings_sort(&ways);
    return kp_strings_join(&ways, " in some runs and ");
}

void kp_list_mismatches(const kp_run_list *older, const kp_run_list *newer,
                        struct kp_strings *lines)
{
    static char *(*const respects[])(const struct kp_run *) = {
        describe_events, describe_filters,  describe_stacks, describe_waits,
        describe_memory, describe_irqs_off, describe_machine};

    for (size_t i = 0; i < KP_COUNT(respects) && older->count && newer->count; i++) {
        KP_AUTO_FREE char *before = describe_runs(older, respects[i]),
                          *after = describe_runs(newer, respects[i]);

        if (!kp_equal(before, after))
            kp_vec_push(lines, kp_format("the two sides did not record the same things: the old "
                                         "side has %s, and the new side has %s",
                                         before, after));
    }
}
