/*
 * The options of kprofd, kp_start and kp_record. The two commands pass theirs on to the daemon,
 * which adds the configuration file's.
 */
#ifndef KP_CONTROL_RECORDING_OPTIONS_H
#define KP_CONTROL_RECORDING_OPTIONS_H

#include "cli/config_text.h"
#include "cli/options.h"
#include "store/format/manifest.h"

/* op_start's --ctr0-event to --ctr3-event. */
enum {
    KP_OLD_COUNTERS = 4
};

/* Which samples a recording keeps: those that pass all of these. The rest count as dropped. */
struct kp_record_filter {
    uint64_t pid, group;      /* a process or thread, and a process group; 0 lets all through */
    struct kp_strings images; /* names or patterns; none lets all through */
    bool ignore_self;
};

/*
 * Start from kp_recording_options_defaults(). The strings belong to the kp_cli that parsed them,
 * and are NULL where not given. Nothing changes after the check, so all threads may read it.
 */
struct kp_recording_options {
    struct kp_strings events, image_paths, drivers;
    char *vmlinux, *map_file, *config, *log_file;
    struct kp_record_filter filter;
    bool no_vmlinux, kernel_only, no_bpf, paused, list_events;
    bool cheap_waits, no_waits; /* the first is kp_record's: --waits, wherever BPF records them */
    bool kind_flags[KP_STACK_KINDS]; /* see kp_recording_options_ask_for() */
    uint64_t callgraph;              /* in frames; UINT64_MAX for whole stacks */
    uint64_t flush_interval;         /* in nanoseconds */
    uint64_t stall;                  /* likewise; with 0, what is far above its usual time */
    uint64_t max_size, ring_size;    /* in bytes; with 0, rings are sized by the rate */
    uint64_t rtc_value;              /* op_start's way to ask for the timer, in Hz; or 0 */
    uint64_t drain_threads;          /* with 0, as many as the rate needs */
    struct {
        char *event, *count, *unit_mask, *kernel, *user;
    } counters[KP_OLD_COUNTERS];
};

/* For a group of a kp_cli, whose target is a struct kp_recording_options. */
const struct kp_option *kp_recording_options_table(void);

struct kp_recording_options kp_recording_options_defaults(void);
/* Refuses values that make no sense, and puts the rest in their usual form. */
KP_RESULT kp_recording_options_check(struct kp_recording_options *options);
/* Whether the option in this kind's descriptor was given, or is implied. */
bool kp_recording_options_ask_for(const struct kp_recording_options *options,
                                  enum kp_stack_kind kind);
/* Adds the options that reports must know of to a run. */
void kp_recording_options_describe(const struct kp_recording_options *options, struct kp_run *run);
/*
 * All the events asked for, in any of the ways there are, as text for kp_event_parse(). There are 1
 * to KP_MOST_EVENTS of them. `specs` starts empty.
 */
KP_RESULT kp_recording_options_events(const struct kp_recording_options *options,
                                      struct kp_strings *specs);

#endif
