/*
 * A source is where records come from: perf's rings, a module watcher, a BPF program or, in tests,
 * a script. It decodes what the kernel sends and hands plain records to the recorder.
 *
 * A record's meaning depends on those before it, whichever source they came from: a wait that ended
 * just before an exec must not get the new program's name. So each turn of the event loop goes:
 *
 *     read          the module watcher tells all that it has. It may run ahead of the others, as
 *                   the map of modules knows its times
 *     first, take   the other sources take turns, merged by time (base/merge.h)
 *     caught_up     each counts its losses, and does what needs an empty ring
 *
 * All of this runs on the event loop's thread, and none of it may block.
 */
#ifndef KP_DAEMON_SOURCE_SOURCE_H
#define KP_DAEMON_SOURCE_SOURCE_H

#include "daemon/poller.h"
#include "record/recorder.h"

/* For kp_status. Each source fills in what it knows. */
struct source_status {
    KP_VEC(struct kp_event_info) events; /* at their present rates */
    size_t cpus, drain_threads;
    const char *module_watcher;
};

/* The first member of each source's own struct. Only `destroy` is required. */
struct source {
    /* Gives all records up to `until`, outside the merge. Returns when the next turn is due. */
    uint64_t (*read)(struct source *source, uint64_t until);
    /* Looks at what has come up to `until`. Returns the first record's time, or KP_FOREVER. */
    uint64_t (*first)(struct source *source, uint64_t until);
    /* Gives the recorder the records up to `until`. Returns the next one's time, or KP_FOREVER. */
    uint64_t (*take)(struct source *source, uint64_t until);
    /* All sources have given their records up to `until`. Returns when the next turn is due. */
    uint64_t (*caught_up)(struct source *source, uint64_t until);
    /* Stops or restarts what is costly. The recorder drops what comes in a pause anyway. */
    void (*enable)(struct source *source, bool enabled);
    /* A flush is coming: tell what is still going on. It may use the host's slow work. */
    void (*sync)(struct source *source);
    void (*describe)(const struct source *source, struct source_status *status);
    void (*destroy)(struct source *source);
};

/* All the sources, and what each of them is given. The daemon owns what this points to. */
struct sources {
    const struct kp_host *host;
    struct kp_recorder *recorder;
    const struct poller *poller;
    const struct kp_notes *notes;
    struct kp_link *desktop;      /* on a board; or NULL */
    KP_VEC(struct source *) list; /* owned */
    /* What the sources of waits and of spans need of each other's BPF objects; or NULL, and 0. */
    struct bpf_object *waits;
    int span_stacks;
};

/* All that a source may need to know as it is opened. */
struct source_request {
    struct sources *sources;
    const struct kp_recording_options *options;
    const struct kp_symtab *kernel; /* the symbols that the recorder was given */
    bool follows_process;           /* and not the whole machine */
    bool in_pid_namespace;          /* so tracepoints and BPF number tasks differently */
};

/* Takes it over. */
void sources_add(struct sources *sources, struct source *source);
/* Reads all that has happened up to now, and returns when to read again at the latest. */
uint64_t sources_catch_up(const struct sources *sources);
void sources_enable(const struct sources *sources, bool enabled);
void sources_sync(const struct sources *sources);
/* The caller frees its events. */
struct source_status sources_describe(const struct sources *sources);
/* Tells both the log and all reports on this run. */
void sources_add_note(const struct sources *sources, const struct kp_run_note *note);
void sources_release(struct sources *sources);

#endif
