#include "daemon/source/perf_multiplex.h"

/* Several turns, which last a tick each. A shorter time counts only until there is such a one. */
#define SHORTEST_MEASURED (50 * KP_MILLISECOND)
#define NEARLY_ALWAYS 0.99

struct times {
    uint64_t enabled, running;
};

static struct times times_since_scaled(const struct perf_counter *counter)
{
    struct perf_totals now;

    if (!perf_events_read(counter->fd, &now))
        return (struct times){0};
    return (struct times){.enabled = now.enabled - counter->enabled,
                          .running = now.running - counter->running};
}

/* Returns the share of the time that it ran. */
static double set_scale(struct perf_counter *counter, struct times own, struct times all)
{
    double share = 1;

    if ((double)all.running < NEARLY_ALWAYS * (double)all.enabled)
        share = (double)all.running / (double)all.enabled;
    if (all.running && (all.enabled >= SHORTEST_MEASURED || !counter->enabled))
        counter->scale = 1 / share;
    if (all.enabled < SHORTEST_MEASURED)
        return 1;
    counter->enabled += own.enabled;
    counter->running += own.running;
    return share;
}

/* A process's event is enabled on every CPU while the process runs on any, so only sums tell. */
static struct times sum_for_process(const struct times *times, size_t count)
{
    struct times sum = {0};

    for (size_t i = 0; i < count; i++) {
        sum.enabled = KP_MAX(sum.enabled, times[i].enabled);
        sum.running += times[i].running;
    }
    return sum;
}

bool perf_multiplex_is_measured(const struct perf_events *perf, size_t index)
{
    KP_EACH(cpu, &perf->cpus) {
        const struct perf_counter *counter = perf_cpu_counter(*cpu, index);

        if (counter && counter->enabled)
            return true;
    }
    return false;
}

double perf_multiplex_update(struct perf_events *perf, size_t index)
{
    size_t count = perf->cpus.count;
    KP_AUTO_FREE struct times *times = KP_NEW_ARRAY(struct times, count);
    double least = 1;

    for (size_t i = 0; i < count; i++) {
        const struct perf_counter *counter = perf_cpu_counter(perf->cpus.at[i], index);

        /* The time that a process spends on a CPU without the event would count as waiting. */
        if (!counter && perf->pid >= 0)
            return 1;
        if (counter)
            times[i] = times_since_scaled(counter);
    }
    struct times process = sum_for_process(times, count);

    for (size_t i = 0; i < count; i++) {
        struct perf_counter *counter = perf_cpu_counter(perf->cpus.at[i], index);

        if (!counter)
            continue;
        double share = set_scale(counter, times[i], perf->pid < 0 ? times[i] : process);

        least = KP_MIN(least, share);
    }
    return least;
}
