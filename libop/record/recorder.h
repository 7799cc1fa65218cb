/*
 * The recording core. Sources give it plain records, and it gives back batches for the store:
 *
 *     record -> its aggregate (samples.h, aggregate.h)
 *            -> slice (timeline.h) and frames (stack.h) -> batch (collector.h)
 *
 * In each turn of the daemon, the modules' records come first, then all others merged by time,
 * and then kp_recorder_caught_up(). So whatever a stack depends on is known before the stack is.
 *
 * One thread calls all of these. None of them blocks: slow work goes to the host.
 */
#ifndef KP_RECORD_RECORDER_H
#define KP_RECORD_RECORDER_H

#include "control/recording_options.h"
#include "record/aggregate.h"
#include "record/pending_images.h"
#include "record/records.h"
#include "record/shard.h"
#include "record/timeline.h"

struct kp_claim;
struct kp_recorder;

/* All that one commit writes. Whoever has it owns it, on any thread. */
struct kp_commit {
    struct kp_batch *batch;
    struct kp_pending_images images;
};

struct kp_recorder_state {
    uint64_t now;  /* how far the records go */
    uint64_t next; /* when the open slice ends, or something scheduled takes effect */
    uint64_t lead; /* how far its times are ahead of a wall clock that was set back */
    bool paused;
    bool has_news;     /* the batch holds something */
    bool awaits_files; /* samples are held until slow work has named their code */
    bool awaits_frees; /* a module has just gone, so it is too early to tell its leaks */
    bool is_full;      /* so much that it should be written now */
};

/* `host` and `filter` must outlive it, and it must outlive the work that it gives the host. */
struct kp_recorder *kp_recorder_create(const struct kp_host *host,
                                       const struct kp_record_filter *filter);
void kp_recorder_destroy(struct kp_recorder *recorder);
KP_DEFINE_AUTO(kp_recorder)

/* Before the start. */

/* The description of the run, for the owner to fill in. Its counters are not used. */
struct kp_run *kp_recorder_run(struct kp_recorder *recorder);
/* `symbols` count from `text_start`. With none, kernel frames are unknown. */
void kp_recorder_set_kernel(struct kp_recorder *recorder, const struct kp_image *kernel,
                            uint64_t text_start, const struct kp_symtab *symbols);
/* This code of that kernel then counts as a module's. It is copied. */
void kp_recorder_set_builtin_drivers(struct kp_recorder *recorder,
                                     const struct kp_driver_ranges *ranges);
struct kp_driver_ranges kp_recorder_builtin_drivers(const struct kp_recorder *recorder);
struct kp_address_range kp_recorder_kernel_text(const struct kp_recorder *recorder);
/* Without it, only the unlock helpers show where interrupts are turned on. */
void kp_recorder_set_kernel_memory(struct kp_recorder *recorder, struct kp_memory_reader memory);
void kp_recorder_set_in_pid_namespace(struct kp_recorder *recorder);
void kp_recorder_set_devices(struct kp_recorder *recorder, struct kp_device_reader devices);
/* Has the host read one process that is running already, or all if `tgid` is 0. */
void kp_recorder_scan_processes(struct kp_recorder *recorder, uint32_t tgid);
void kp_recorder_start(struct kp_recorder *recorder, bool paused);

/* Modules. */

/* Takes over a finished module. `loaded_at` is 0 for one that was found already loaded. */
void kp_recorder_module_loaded(struct kp_recorder *recorder, struct kp_module *module,
                               uint64_t loaded_at);
void kp_recorder_module_init_done(struct kp_recorder *recorder, uint64_t handle, uint64_t time);
void kp_recorder_module_unloaded(struct kp_recorder *recorder, uint64_t handle, uint64_t time);
/* Records of modules were lost, so none is trusted after `time` until it is given again. */
void kp_recorder_modules_lost(struct kp_recorder *recorder, uint64_t time);
/* The start of the oldest load that has yet to be described, or KP_FOREVER. */
void kp_recorder_modules_loading(struct kp_recorder *recorder, uint64_t since);
/* The module that is loaded under this handle, or NULL. */
const struct kp_module *kp_recorder_find_module(const struct kp_recorder *recorder,
                                                uint64_t handle);
/*
 * What waits to be stored of a build, to add its symbols or its file to. `since` is what
 * kp_recorder_batches() gave when the module was loaded: batches after that may mention it.
 */
struct kp_pending_image *kp_recorder_pending_image(struct kp_recorder *recorder,
                                                   const struct kp_image *image, unsigned since);
unsigned kp_recorder_batches(const struct kp_recorder *recorder);
/* Tells where a module's file was, which `image` has as its path. */
void kp_recorder_module_path(struct kp_recorder *recorder, const struct kp_image *image);

/* The other records. */

/* The source counts it as KP_RECEIVED, so that the books test all that comes after. */
enum kp_context kp_recorder_sample(struct kp_recorder *recorder,
                                   const struct kp_sample_record *record);
/* Whether the sample is of the idle loop. It may be asked ahead of the sample's turn. */
bool kp_recorder_is_idle(const struct kp_recorder *recorder, const struct kp_sample_record *record);
/* See claims.h. It needs no order, but must come before its sample, and not in a round. */
void kp_recorder_claim(struct kp_recorder *recorder, const struct kp_claim *claim);
/* What takes the records of any other kind. It lasts as long as the recorder. */
struct kp_aggregate *kp_recorder_aggregate(struct kp_recorder *recorder, enum kp_stack_kind kind);
void kp_recorder_mapping(struct kp_recorder *recorder, const struct kp_mapping_record *record);
void kp_recorder_task(struct kp_recorder *recorder, const struct kp_task_record *record);
void kp_recorder_generated(struct kp_recorder *recorder, const struct kp_generated_record *record);
/*
 * Records of processes or of generated code were lost, at any time up to now, so all are forgotten.
 * A process is read again from /proc when it is next seen, or scanned.
 */
void kp_recorder_mappings_lost(struct kp_recorder *recorder);
void kp_recorder_count(struct kp_recorder *recorder, enum kp_counter counter, uint64_t amount);
/* A mark, pause, resume or stop. */
void kp_recorder_schedule(struct kp_recorder *recorder, enum kp_journal_type type, uint64_t time,
                          const char *label);
/* Something that all reports on this run should say. */
void kp_recorder_note(struct kp_recorder *recorder, const struct kp_run_note *note);
/* All records up to `time` have been given. */
void kp_recorder_caught_up(struct kp_recorder *recorder, uint64_t time);

/*
 * Rounds, in which shards take most samples without order, and on several threads (round.h):
 * begin, announce the changes, run the shards, end, and then give all other records of that time.
 */

/* Shards are numbered from 0 without gaps, and last as long as the recorder. */
struct kp_shard *kp_recorder_shard(struct kp_recorder *recorder, size_t number);
/* `from` is the time of the earliest record. Returns the round's end, from `from` to `until`. */
uint64_t kp_recorder_begin_round(struct kp_recorder *recorder, uint64_t from, uint64_t until);
void kp_recorder_announce(struct kp_recorder *recorder, struct kp_map_change change);
void kp_recorder_end_round(struct kp_recorder *recorder);

/* Batches and sessions. */

struct kp_recorder_state kp_recorder_state(const struct kp_recorder *recorder);
/* The batch that is being built, to look at until the next call. */
const struct kp_batch *kp_recorder_batch(const struct kp_recorder *recorder);
const struct kp_pending_images *kp_recorder_pending_images(const struct kp_recorder *recorder);
size_t kp_recorder_count_modules(const struct kp_recorder *recorder);
/* Adds the books of the batch that is being built to `counters`. */
void kp_recorder_add_books(const struct kp_recorder *recorder, uint64_t counters[KP_COUNTERS]);
/* Ends the batch and starts the next. With `everything`, no sample is held back. */
struct kp_commit kp_recorder_seal(struct kp_recorder *recorder, bool everything);
/*
 * Takes back the images that were not written, and the books of a batch that was not `stored`,
 * unless those went with their session.
 */
void kp_recorder_commit_ended(struct kp_recorder *recorder, struct kp_commit *commit, bool stored,
                              bool session_ended);
void kp_commit_release(struct kp_commit *commit);
/* All since the last seal goes to a new session. */
void kp_recorder_begin_session(struct kp_recorder *recorder);
/* Follows a wall clock that was set back, and returns by how much. Call it right after a seal. */
uint64_t kp_recorder_follow_clock(struct kp_recorder *recorder);
/* Adds the ids of the builds that are loaded or mapped, whose kept files must stay. */
void kp_recorder_list_builds(const struct kp_recorder *recorder, struct kp_names *ids);
/* Call when the kept files of other builds may have been deleted. */
void kp_recorder_images_pruned(struct kp_recorder *recorder);

#endif
