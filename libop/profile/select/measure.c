#include "profile/select/measure.h"

#include <assert.h>
#include <ctype.h>

#define KIND(name) (1U << KP_STACK_##name)

static const struct kp_weight_info units[] = {
    [KP_WEIGHT_OF_EVENT] = {.self_key = "self_samples"},
    [KP_WEIGHT_NANOSECONDS] = {.name = "nanoseconds",
                               .key = "total_ns",
                               .self_key = "self_ns",
                               .title = "total",
                               .cost_title = "time",
                               .pprof_name = "nanoseconds",
                               .is_time = true},
    [KP_WEIGHT_BYTES] = {.name = "bytes",
                         .key = "bytes",
                         .self_key = "self_bytes",
                         .title = "bytes",
                         .cost_title = "bytes",
                         .pprof_name = "bytes",
                         .is_bytes = true},
    [KP_WEIGHT_EVENTS] = {.name = "events",
                          .key = "total",
                          .self_key = "self_total",
                          .cost_title = "events",
                          .pprof_name = "count"},
};

/* Only what does not follow from the main kind. complete() fills in the rest, before main() runs.
 */
static struct kp_measure_info measures[KP_MEASURES] = {
    [KP_MEASURE_RUNNING] =
        {
            .name = "running",
            .described = "samples",
            .by_event = true,
            .is_internal = true,
            .has_tab = true,
            .top_key = 'r',
        },
    [KP_MEASURE_WAITS] =
        {
            .described = "time off the CPU",
            .help = "show time spent off the CPU: locks, sleeps, I/O, preemption",
            .pprof_types = {"waits", "off_cpu"},
            .kinds_beside = KIND(QUEUE_DELAYS),
            .top_key = 'w',
        },
    [KP_MEASURE_QUEUE_DELAYS] =
        {
            .title = "From being queued to running",
            .described = "time in queues",
            .counted = "delays",
            .is_internal = true,
        },
    [KP_MEASURE_MEMORY] =
        {
            .name = "memory",
            .described = "allocated memory",
            .counted = "allocations",
            .help = "show the memory that modules allocated",
            /* Those of Go's heap profiles. pprof shows the last unless told otherwise. */
            .pprof_types = {"alloc_objects", "alloc_space", "inuse_objects", "inuse_space"},
            .kinds_beside = KIND(MAPPINGS),
        },
    [KP_MEASURE_MAPPINGS] =
        {
            .title = "DMA mappings",
            .described = "DMA mappings",
            .counted = "mappings",
            .is_internal = true,
        },
    [KP_MEASURE_INTERRUPTS] =
        {
            .name = "interrupts",
            .described = "time in handlers",
            .counted = "runs",
            .help = "show interrupt handlers, NAPI polls, tasklets, timers and work items",
            .kinds_beside = KIND(QUEUE_DELAYS),
            .needs = "only a recording of the whole machine has it, from format 3 on",
            .top_key = 'n',
        },
    [KP_MEASURE_REQUESTS] =
        {
            .help = "show each device's requests: their number, errors and latency",
            .top_key = 'e',
            .can_fail = true,
        },
    [KP_MEASURE_DROPS] =
        {
            .described = "dropped packets",
            .field = "reason",
            .help = "show dropped packets, by the line that freed them and the kernel's reason",
        },
    [KP_MEASURE_STALLS] =
        {
            .help = "tell the story of each stall: what ran and who woke whom",
            .has_stories = true,
        },
    [KP_MEASURE_IRQS_OFF] =
        {
            .name = "irqs-off",
            .title = "Interrupts off",
            .described = "time with interrupts off",
            .counted = "windows",
            .help = "show time spent with interrupts off",
            .unit = &units[KP_WEIGHT_NANOSECONDS],
            .pprof_types = {"windows", "irqs_off"},
            .main_kind = KP_STACK_SAMPLES,
            .recorded = KP_RECORDED_IRQS_OFF,
            .needs = "it is found from late samples in the kernel; record it as root with "
                     "kp_record --event=cpu-clock (a counter that raises an NMI samples such code "
                     "like any other, and sessions in format 1 do not have it)",
            .only_irqs_off = true,
            .has_longest = true,
            .has_places = true,
            .top_key = 'i',
        },
    [KP_MEASURE_WALL] =
        {
            .name = "wall",
            .title = "Wall clock",
            .described = "time running or waiting",
            .help = "show running and waiting together",
            .pprof_types = {"samples_and_waits", "wall"},
            .main_kind = KP_STACK_WAITS,
            .kinds = KIND(SAMPLES),
            .mixes_waiting = true,
        },
    [KP_MEASURE_CPU_TIME] =
        {
            .name = "cpu-time",
            .described = "time on the CPU",
            .unit = &units[KP_WEIGHT_NANOSECONDS],
            .main_kind = KP_STACK_SAMPLES,
            .is_internal = true,
        },
};

/* The options of the measures, --idle-waits and the end. */
struct kp_option kp_measure_option_table[KP_MEASURES + 2];

/* The texts that complete() has made. They last as long as the process. */
static struct kp_strings made_texts;

/* Takes `text` over, and makes it the field's value unless that has one. */
static void default_to(const char **field, char *text)
{
    kp_vec_push(&made_texts, text);
    if (!*field)
        *field = text;
}

/* "queue delays" becomes "queue_delays". */
static char *key_from(const char *words)
{
    char *key = kp_strdup(words);

    for (char *at = key; (at = strpbrk(at, " -"));)
        *at = '_';
    return key;
}

static char *title_from(const char *name)
{
    char *title = kp_strdup(name);

    for (char *at = title; (at = strchr(at, '-'));)
        *at = ' ';
    title[0] = (char)toupper(title[0]);
    return title;
}

static void complete_words(struct kp_measure_info *measure, const struct kp_kind *kind)
{
    default_to(&measure->name, kp_strdup(kind->name));
    default_to(&measure->key, key_from(measure->name));
    default_to(&measure->title, title_from(measure->name));
    if (measure->mixes_waiting)
        return;
    default_to(&measure->counted, kp_format("%ss", kind->noun));
    default_to(&measure->count_key, key_from(measure->counted));
    if (measure->unit->is_time || measure->unit->is_bytes)
        default_to(&measure->described,
                   kp_format("%s in %s", measure->unit->cost_title, measure->counted));
    default_to(&measure->described, kp_strdup(measure->counted));
    default_to(&measure->help, kp_format("show %s", measure->described));
    default_to(&measure->pprof_types[0], kp_strdup(measure->count_key));
    if (!measure->by_event)
        default_to(&measure->pprof_types[1],
                   kp_format("%s_%s", measure->count_key, measure->unit->cost_title));
    if (kind->has_balances) {
        default_to(&measure->pprof_types[2], kp_format("live_%s", measure->pprof_types[0]));
        default_to(&measure->pprof_types[3], kp_format("live_%s", measure->pprof_types[1]));
    }
}

static void complete(struct kp_measure_info *measure, bool is_whole_kind)
{
    const struct kp_kind *kind = &kp_kinds[measure->main_kind];

    if (!measure->unit)
        measure->unit = &units[kind->unit];
    measure->kinds |= 1U << measure->main_kind | measure->kinds_beside;
    measure->option = kind->option;
    measure->recorded |= kind->recorded;
    measure->sampled = kind->unit == KP_WEIGHT_OF_EVENT;
    if (is_whole_kind && !measure->by_event) {
        measure->has_places = !measure->has_stories;
        measure->has_longest = measure->unit->is_time;
    }
    measure->has_tab |= measure->has_places && !measure->is_internal;
    complete_words(measure, kind);
}

__attribute__((constructor)) static void complete_measures(void)
{
    struct kp_option *option = kp_measure_option_table;

    for (size_t i = 0; i < KP_MEASURES; i++) {
        if (i < KP_STACK_KINDS)
            measures[i].main_kind = (enum kp_stack_kind)i;
        complete(&measures[i], i < KP_STACK_KINDS);
        if (!measures[i].is_internal)
            *option++ = (struct kp_option){
                .name = measures[i].name,
                .type = KP_OPTION_FLAG,
                .offset = offsetof(struct kp_measure_options, given) + i * sizeof(bool),
                .help = measures[i].help,
            };
    }
    *option = (struct kp_option){
        .name = "idle-waits",
        .type = KP_OPTION_FLAG,
        .offset = offsetof(struct kp_measure_options, idle_waits),
        .help = "with --waits or --wall, also count threads that wait for work",
    };
}

const struct kp_measure_info *kp_measure_info(enum kp_measure measure)
{
    assert(measure < KP_MEASURES);
    return &measures[measure];
}

bool kp_measure_has_idle(enum kp_measure measure)
{
    const struct kp_kind *kind = &kp_kinds[measures[measure].main_kind];

    for (unsigned i = 0; i < kind->detail_count; i++)
        if (kind->details[i].is_idle)
            return true;
    return false;
}

struct kp_error *kp_measure_choose(const struct kp_measure_options *options,
                                   enum kp_measure *chosen)
{
    *chosen = KP_DEFAULT_MEASURE;
    for (enum kp_measure measure = 0; measure < KP_MEASURES; measure++) {
        if (!options->given[measure])
            continue;
        if (*chosen != KP_DEFAULT_MEASURE)
            return kp_error_usage("give only one of --%s and --%s", measures[*chosen].name,
                                  measures[measure].name);
        *chosen = measure;
    }
    if (options->idle_waits && !kp_measure_has_idle(*chosen))
        return kp_error_usage("--idle-waits goes with --waits or --wall; add one");
    return NULL;
}

const char *kp_wait_reason_name(enum kp_wait_reason reason)
{
    return kp_detail_of(KP_STACK_WAITS, reason)->name;
}
