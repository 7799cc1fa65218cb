#include "control/recording_options.h"

#include <assert.h>
#include <inttypes.h>

#include "base/file.h"
#include "event/event.h"
#include "store/format/run_filter.h"

#define AT(field) offsetof(struct kp_recording_options, field)
#define OLD_OPTION(n, name, field, argument, help)                                                 \
    {                                                                                              \
        "ctr" #n "-" name, 0, KP_OPTION_TEXT, AT(counters[n].field), argument, (n) ? NULL : (help) \
    }
#define OLD_COUNTER(n)                                                                             \
    OLD_OPTION(n, "event", event, "NAME", "an event in op_start's style; also ctr1 to ctr3"),      \
        OLD_OPTION(n, "count", count, "COUNT", "its period"),                                      \
        OLD_OPTION(n, "unit-mask", unit_mask, "MASK", "its unit mask"),                            \
        OLD_OPTION(n, "kernel", kernel, "0|1", "whether it counts kernel code"),                   \
        OLD_OPTION(n, "user", user, "0|1", "whether it counts user code")
#define NEEDLESS(name, letter, argument)                                                           \
    {                                                                                              \
        name, letter, KP_OPTION_IGNORED, 0, argument, NULL                                         \
    }

static const struct kp_option fixed_options[] = {
    {"event", 'e', KP_OPTION_LIST, AT(events), "SPEC",
     "NAME[:COUNT|RATEhz[:MASK[:KERNEL[:USER]]]]; may be repeated (cycles:997hz)"},
    {"vmlinux", 'k', KP_OPTION_TEXT, AT(vmlinux), "FILE",
     "the running kernel's vmlinux, for its source lines and assembly"},
    {"no-vmlinux", 0, KP_OPTION_FLAG, AT(no_vmlinux), NULL,
     "use no vmlinux; kallsyms gives the kernel's function names"},
    {"map-file", 0, KP_OPTION_TEXT, AT(map_file), "FILE", "the running kernel's System.map"},
    {"image-path", 0, KP_OPTION_PLACES, AT(image_paths), "DIRS",
     "where to look for modules that are loaded already"},
    {"driver", 0, KP_OPTION_LIST, AT(drivers), "NAMES",
     "also keep the timers, work items and allocations of these built-in drivers, source:FILE or "
     "function:GLOB"},
    {"kernel-only", 0, KP_OPTION_FLAG, AT(kernel_only), NULL, "take no samples in user code"},
    {"callgraph", 'c', KP_OPTION_NUMBER, AT(callgraph), "DEPTH",
     "record stacks to this depth; 0 records none (whole stacks)"},
    {"pid-filter", 0, KP_OPTION_NUMBER, AT(filter.pid), "PID",
     "keep the samples of this process or thread only"},
    {"pgrp-filter", 0, KP_OPTION_NUMBER, AT(filter.group), "PGID",
     "keep the samples of this process group only"},
    {"image", 'i', KP_OPTION_LIST, AT(filter.images), "NAMES",
     "keep only the samples whose stacks pass through these binaries"},
    {"ignore-myself", 0, KP_OPTION_FLAG, AT(filter.ignore_self), NULL,
     "drop the daemon's own samples"},
    {"no-waits", 0, KP_OPTION_FLAG, AT(no_waits), NULL,
     "record no waits, requests or drops, as kp_record otherwise does where it has BPF"},
    {"waits-if-cheap", 0, KP_OPTION_FLAG, AT(cheap_waits), NULL, NULL},
    {"stall", 0, KP_OPTION_DURATION, AT(stall), "TIME",
     "keep the events around each request, wait or handler that takes this long; implies --waits "
     "(far above its usual time)"},
    {"paused", 0, KP_OPTION_FLAG, AT(paused), NULL, "sample nothing until a resume"},
    {"no-bpf", 0, KP_OPTION_FLAG, AT(no_bpf), NULL,
     "watch modules without BPF; init code and short-lived ones then need their .ko"},
    {"flush-interval", 0, KP_OPTION_DURATION, AT(flush_interval), "TIME",
     "write to disk this often (4s)"},
    {"max-size", 0, KP_OPTION_SIZE, AT(max_size), "SIZE",
     "merge, then drop, the oldest samples to stay below this (1GiB)"},
    {"ring-size", 0, KP_OPTION_SIZE, AT(ring_size), "SIZE",
     "each CPU's share of the kernel's buffers (by the rate, 512KiB to 8MiB)"},
    {"drain-threads", 0, KP_OPTION_NUMBER, AT(drain_threads), "N",
     "threads that read the sample buffers (one for each 250,000 samples a second)"},
    {"config", 0, KP_OPTION_TEXT, AT(config), "FILE",
     "read default options from this file (" KP_CONFIG_FILE ")"},
    {"log-file", 0, KP_OPTION_TEXT, AT(log_file), "FILE",
     "log here (kprofd.log in the session directory)"},
    {"list-events", 'l', KP_OPTION_FLAG, AT(list_events), NULL,
     "list the events, as kp_events does"},
    {"rtc-value", 0, KP_OPTION_NUMBER, AT(rtc_value), "HZ", NULL},
    OLD_COUNTER(0),
    OLD_COUNTER(1),
    OLD_COUNTER(2),
    OLD_COUNTER(3),
    NEEDLESS("separate", 'p', "WHAT"),
    NEEDLESS("separate-samples", 0, NULL),
    NEEDLESS("verbose", 'V', "[WHAT]"),
    NEEDLESS("buffer-size", 0, "N"),
    NEEDLESS("buffer-watershed", 0, "N"),
    NEEDLESS("cpu-buffer-size", 0, "N"),
    NEEDLESS("hash-table-size", 0, "N"),
    NEEDLESS("note-table-size", 0, "N"),
    NEEDLESS("kernel-range", 0, "RANGE"),
    NEEDLESS("device-file", 0, "FILE"),
    NEEDLESS("note-device-file", 0, "FILE"),
    NEEDLESS("hash-map-device-file", 0, "FILE"),
    {"base-dir", 0, KP_OPTION_REPLACED, 0, "DIR", "--session-dir"},
    {"samples-dir", 0, KP_OPTION_REPLACED, 0, "DIR", "--session-dir"},
    {0},
};

/* The kinds' descriptors have the rest. */
const struct kp_option *kp_recording_options_table(void)
{
    static struct kp_option table[KP_STACK_KINDS + KP_COUNT(fixed_options)];
    struct kp_option *next = table;

    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (kp_kinds[kind].help)
            *next++ = (struct kp_option){.name = kp_kinds[kind].option + strlen("--"),
                                         .type = KP_OPTION_FLAG,
                                         .offset = AT(kind_flags) + kind * sizeof(bool),
                                         .help = kp_kinds[kind].help};
    memcpy(next, fixed_options, sizeof fixed_options);
    return table;
}

struct kp_recording_options kp_recording_options_defaults(void)
{
    return (struct kp_recording_options){
        .callgraph = UINT64_MAX, .flush_interval = 4 * KP_SECOND, .max_size = UINT64_C(1) << 30};
}

struct kp_error *kp_recording_options_check(struct kp_recording_options *options)
{
    if (options->list_events)
        return kp_error_usage("kp_events lists the events");
    if (options->flush_interval < 10 * KP_MILLISECOND)
        return kp_error_usage("--flush-interval is too short; give 10ms or more");
    if (options->max_size < (1 << 20))
        return kp_error_usage("--max-size is too small; give 1M or more");
    if (options->stall && (options->no_waits || options->no_bpf))
        return kp_error_usage("--stall needs waits and BPF; leave out --%s",
                              options->no_bpf ? "no-bpf" : "no-waits");
    KP_EACH(image, &options->filter.images)
        if (kp_equal(*image, "all"))
            kp_replace_string(image, kp_strdup("*"));
    return NULL;
}

bool kp_recording_options_ask_for(const struct kp_recording_options *options,
                                  enum kp_stack_kind kind)
{
    bool goes_with_waits = kp_equal(kp_text_or(kp_kinds[kind].option, ""), "--waits");

    if (goes_with_waits && (options->no_waits || options->cheap_waits || options->stall))
        return !options->no_waits;
    for (enum kp_stack_kind flag = 0; flag < KP_STACK_KINDS && kp_kinds[kind].option; flag++)
        if (options->kind_flags[flag] && kp_equal(kp_kinds[flag].option, kp_kinds[kind].option))
            return true;
    return !kp_kinds[kind].option;
}

void kp_recording_options_describe(const struct kp_recording_options *options, struct kp_run *run)
{
    const struct kp_record_filter *filter = &options->filter;

    KP_EACH(path, &options->image_paths)
        kp_vec_push(&run->image_paths, kp_absolute_path(*path));
    if (filter->pid)
        kp_vec_push(&run->filters, kp_format("--pid-filter=%" PRIu64, filter->pid));
    if (filter->group)
        kp_vec_push(&run->filters, kp_format("--pgrp-filter=%" PRIu64, filter->group));
    KP_EACH(image, &filter->images)
        kp_vec_push(&run->filters, kp_format(KP_IMAGE_FILTER "%s", *image));
    if (options->kernel_only)
        kp_strings_add(&run->filters, KP_KERNEL_ONLY_FILTER);
}

struct kp_error *kp_recording_options_events(const struct kp_recording_options *options,
                                             struct kp_strings *specs)
{
    assert(!specs->count);
    KP_EACH(spec, &options->events) {
        /* The list was split at commas, and one of them may have grouped the digits of a count. */
        if (specs->count && strspn(*spec, "0123456789") == 3 && strchr(*kp_vec_last(specs), ':'))
            kp_replace_string(kp_vec_last(specs), kp_format("%s%s", *kp_vec_last(specs), *spec));
        else
            kp_strings_add(specs, *spec);
    }
    for (int i = 0; i < KP_OLD_COUNTERS; i++) {
        __auto_type counter = &options->counters[i];
        if (counter->event)
            kp_vec_push(specs,
                        kp_format("%s:%s:%s:%s:%s", counter->event, kp_text_or(counter->count, ""),
                                  kp_text_or(counter->unit_mask, "0"),
                                  kp_text_or(counter->kernel, ""), kp_text_or(counter->user, "")));
        else if (counter->count || counter->unit_mask || counter->kernel || counter->user)
            return kp_error_usage("counter %d has settings but no event; add --ctr%d-event=NAME", i,
                                  i);
    }
    if (options->rtc_value)
        kp_vec_push(specs, kp_format("cpu-clock:%" PRIu64 "hz", options->rtc_value));
    if (!specs->count)
        kp_strings_add(specs, "default");
    if (specs->count > KP_MOST_EVENTS)
        return kp_error_usage("%zu events were asked for; give %d at most", specs->count,
                              KP_MOST_EVENTS);
    return NULL;
}
