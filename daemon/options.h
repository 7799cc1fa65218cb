/* The options of kprofd, kp_start and kp_record, and the file that gives them defaults. */
#ifndef KP_DAEMON_OPTIONS_H
#define KP_DAEMON_OPTIONS_H

#include "base/cli.h"
#include "recorder.h"

enum {
    OLD_COUNTERS = 4
};

struct options {
    struct kp_strings events, image_paths;
    char *vmlinux, *map_file, *config, *log_file;
    struct filter filter;
    bool no_vmlinux, kernel_only, no_bpf, paused, list_events;
    uint64_t callgraph, flush_interval, max_size, ring_size, rtc_value;
    struct {
        char *event, *count, *unit_mask, *kernel, *user;
    } counters[OLD_COUNTERS];
};

extern const struct kp_option daemon_options[];

struct options options_defaults(void);
/* Gives each option that the command line left alone its value from the configuration file. */
KP_RESULT options_read_config(struct kp_cli *cli, const struct options *options);
/* The same for a file's text, which is cut up. Errors name `path` and the line. */
KP_RESULT options_apply_config(struct kp_cli *cli, char *text, const char *path);
/* All the events asked for, in any of the ways there are, as event specifications. */
KP_RESULT options_list_events(const struct options *options, struct kp_strings *specs);

#endif
