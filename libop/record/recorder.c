#include "record/recorder.h"

#include <assert.h>

#include "record/aggregates.h"
#include "record/samples.h"

enum {
    MOST_NOTES = 32
};
/* A thread is sampled for a moment after its exit record, and a record can be a moment late. */
#define GRACE (KP_SECOND / 2)

struct kp_recorder {
    const struct kp_host *host;
    struct kp_run run;
    struct kp_pending_images pending;
    struct kp_code_map code;
    struct kp_timeline timeline;
    struct kp_collector collector;
    struct kp_live_code live;
    struct kp_irqs_off irqs_off;
    struct kp_claims claims;
    struct kp_samples samples;
    struct kp_round round;
    KP_VEC(struct kp_shard *) shards;
    struct kp_aggregates aggregates;
    uint64_t sealed_at, pruned_at;
    /* Records of mappings up to then may lack the ones that undo them. */
    uint64_t mappings_lost_until;
};

struct kp_recorder *kp_recorder_create(const struct kp_host *host,
                                       const struct kp_record_filter *filter)
{
    struct kp_recorder *recorder = KP_NEW(struct kp_recorder);

    recorder->host = host;
    kp_code_map_init(&recorder->code, host, &recorder->pending);
    recorder->code.tasks.follows_groups = filter->group;
    recorder->timeline = (struct kp_timeline){.host = host, .batch = &recorder->collector.batch};
    recorder->collector = (struct kp_collector){.filter = filter,
                                                .code = &recorder->code,
                                                .timeline = &recorder->timeline,
                                                .batch = kp_batch_create(),
                                                .loading_since = KP_FOREVER};
    recorder->live.code = &recorder->code;
    recorder->irqs_off.live = &recorder->live;
    recorder->samples = (struct kp_samples){.collector = &recorder->collector,
                                            .irqs_off = &recorder->irqs_off,
                                            .claims = &recorder->claims};
    recorder->claims.collector = &recorder->collector;
    kp_aggregates_init(&recorder->aggregates, &recorder->collector, &recorder->live);
    return recorder;
}

void kp_recorder_destroy(struct kp_recorder *recorder)
{
    if (!recorder)
        return;
    kp_samples_end_batch(&recorder->samples);
    KP_EACH(shard, &recorder->shards)
        kp_shard_destroy(*shard);
    kp_vec_release(&recorder->shards);
    kp_claims_release(&recorder->claims);
    kp_aggregates_release(&recorder->aggregates);
    kp_collector_release(&recorder->collector);
    kp_timeline_release(&recorder->timeline);
    kp_code_map_release(&recorder->code);
    kp_pending_images_release(&recorder->pending);
    kp_run_release(&recorder->run);
    free(recorder);
}

struct kp_run *kp_recorder_run(struct kp_recorder *recorder)
{
    return &recorder->run;
}

void kp_recorder_set_kernel(struct kp_recorder *recorder, const struct kp_image *kernel,
                            uint64_t text_start, const struct kp_symtab *symbols)
{
    kp_code_map_set_kernel(&recorder->code, kernel, text_start, symbols);
}

void kp_recorder_set_builtin_drivers(struct kp_recorder *recorder,
                                     const struct kp_driver_ranges *ranges)
{
    struct kp_kernel_map *map = &recorder->code.kernel;

    map->drivers = *ranges;
    map->kernel_region.drivers = &map->drivers;
}

struct kp_driver_ranges kp_recorder_builtin_drivers(const struct kp_recorder *recorder)
{
    return recorder->code.kernel.drivers;
}

struct kp_address_range kp_recorder_kernel_text(const struct kp_recorder *recorder)
{
    return recorder->code.kernel.text;
}

void kp_recorder_set_kernel_memory(struct kp_recorder *recorder, struct kp_memory_reader memory)
{
    recorder->live.memory = memory;
}

void kp_recorder_set_in_pid_namespace(struct kp_recorder *recorder)
{
    recorder->code.in_pid_namespace = true;
}

void kp_recorder_set_devices(struct kp_recorder *recorder, struct kp_device_reader devices)
{
    recorder->timeline.devices = devices;
}

void kp_recorder_scan_processes(struct kp_recorder *recorder, uint32_t tgid)
{
    if (tgid)
        kp_process_scan_one(&recorder->code.scanner, tgid);
    else
        kp_process_scan_all(&recorder->code.scanner);
}

void kp_recorder_start(struct kp_recorder *recorder, bool paused)
{
    kp_timeline_start(&recorder->timeline, kp_host_now(recorder->host), paused);
}

static void journal_module(struct kp_recorder *recorder, enum kp_journal_type type,
                           const struct kp_module *module, uint64_t time)
{
    struct kp_journal_entry entry = kp_journal_entry_make(type, time, module->image.name);

    entry.id = module->image.id;
    kp_timeline_record(&recorder->timeline, entry);
}

static void give_file(struct kp_recorder *recorder, const struct kp_module *module, uint64_t time)
{
    kp_batch_add_load(recorder->collector.batch, &module->image,
                      time + recorder->host->wall_offset(recorder->host->context));
}

void kp_recorder_module_loaded(struct kp_recorder *recorder, struct kp_module *module,
                               uint64_t loaded_at)
{
    struct kp_module *old = kp_kernel_map_find(&recorder->code.kernel, module->handle);

    if (old)
        kp_module_end(old, module->from);
    kp_kernel_map_add(&recorder->code.kernel, module);
    give_file(recorder, module, loaded_at ? loaded_at : module->from);
    if (loaded_at)
        journal_module(recorder, KP_JOURNAL_LOAD, module, loaded_at);
}

void kp_recorder_module_init_done(struct kp_recorder *recorder, uint64_t handle, uint64_t time)
{
    struct kp_module *module = kp_kernel_map_find(&recorder->code.kernel, handle);

    if (module)
        module->until[KP_MODULE_INIT] = KP_MIN(module->until[KP_MODULE_INIT], time);
}

void kp_recorder_module_unloaded(struct kp_recorder *recorder, uint64_t handle, uint64_t time)
{
    struct kp_module *module = kp_kernel_map_find(&recorder->code.kernel, handle);

    if (!module)
        return;
    kp_module_end(module, time);
    kp_aggregates_tell(&recorder->aggregates,
                       (struct kp_occasion){.what = KP_ON_UNLOAD, .time = time, .module = handle});
    journal_module(recorder, KP_JOURNAL_UNLOAD, module, time);
}

void kp_recorder_modules_lost(struct kp_recorder *recorder, uint64_t time)
{
    kp_kernel_map_end_all(&recorder->code.kernel, KP_IMAGE_MODULE, time);
}

void kp_recorder_modules_loading(struct kp_recorder *recorder, uint64_t since)
{
    recorder->collector.loading_since = since;
}

const struct kp_module *kp_recorder_find_module(const struct kp_recorder *recorder, uint64_t handle)
{
    return kp_kernel_map_find(&recorder->code.kernel, handle);
}

unsigned kp_recorder_batches(const struct kp_recorder *recorder)
{
    return recorder->code.programs.batches;
}

struct kp_pending_image *kp_recorder_pending_image(struct kp_recorder *recorder,
                                                   const struct kp_image *image, unsigned since)
{
    struct kp_pending_image *pending = kp_pending_images_get(&recorder->pending, image);

    pending->needed |= since != kp_recorder_batches(recorder);
    return pending;
}

void kp_recorder_module_path(struct kp_recorder *recorder, const struct kp_image *image)
{
    KP_EACH(module, &recorder->code.kernel.modules)
        if (kp_image_same(&(*module)->image, image))
            kp_replace_string(&(*module)->image.path, kp_strdup(image->path));
    kp_replace_string(&kp_pending_images_get(&recorder->pending, image)->image.path,
                      kp_strdup(image->path));
    kp_batch_add_load(recorder->collector.batch, image, 0);
}

enum kp_context kp_recorder_sample(struct kp_recorder *recorder,
                                   const struct kp_sample_record *record)
{
    return kp_samples_add(&recorder->samples, record);
}

bool kp_recorder_is_idle(const struct kp_recorder *recorder, const struct kp_sample_record *record)
{
    return kp_sample_is_idle(&recorder->code, record);
}

void kp_recorder_claim(struct kp_recorder *recorder, const struct kp_claim *claim)
{
    kp_claims_add(&recorder->claims, claim);
}

struct kp_aggregate *kp_recorder_aggregate(struct kp_recorder *recorder, enum kp_stack_kind kind)
{
    return recorder->aggregates.of[kind];
}

void kp_recorder_mapping(struct kp_recorder *recorder, const struct kp_mapping_record *record)
{
    if (record->time > recorder->mappings_lost_until)
        kp_tasks_apply_mapping(&recorder->code.tasks, record);
}

void kp_recorder_task(struct kp_recorder *recorder, const struct kp_task_record *record)
{
    struct kp_tasks *tasks = &recorder->code.tasks;

    kp_tasks_apply_change(tasks, record);
    if (record->change == KP_TASK_EXECUTED && record->time <= recorder->mappings_lost_until)
        kp_tasks_get(tasks, record->tgid, record->tid)->process->complete = false;
}

void kp_recorder_generated(struct kp_recorder *recorder, const struct kp_generated_record *record)
{
    if (record->time > recorder->mappings_lost_until)
        kp_kernel_map_apply(&recorder->code.kernel, record);
}

void kp_recorder_mappings_lost(struct kp_recorder *recorder)
{
    recorder->mappings_lost_until = kp_host_now(recorder->host);
    kp_kernel_map_end_all(&recorder->code.kernel, KP_IMAGE_LABEL, recorder->timeline.now);
    kp_process_scan_forget_all(&recorder->code.scanner);
}

void kp_recorder_count(struct kp_recorder *recorder, enum kp_counter counter, uint64_t amount)
{
    recorder->collector.batch->run.counters[counter] += amount;
    if (counter == KP_LOST_SAMPLES)
        recorder->timeline.lost += amount;
    if (counter == KP_THROTTLED_TIME)
        recorder->timeline.throttled += amount;
}

void kp_recorder_schedule(struct kp_recorder *recorder, enum kp_journal_type type, uint64_t time,
                          const char *label)
{
    if (recorder->timeline.now)
        kp_timeline_schedule(&recorder->timeline, type, time, label);
}

void kp_recorder_note(struct kp_recorder *recorder, const struct kp_run_note *note)
{
    KP_AUTO_FREE char *text = kp_run_note_text(note);

    if (recorder->run.notes.count < MOST_NOTES)
        kp_run_notes_add(&recorder->run.notes, note);
    kp_timeline_record(&recorder->timeline,
                       kp_journal_entry_make(KP_JOURNAL_NOTE, recorder->timeline.now, text));
}

/* No record that is held, or is still to come, is older than this. */
static uint64_t horizon(const struct kp_recorder *recorder)
{
    uint64_t oldest =
        KP_MIN(recorder->timeline.now, kp_collector_oldest_held(&recorder->collector));

    return oldest - KP_MIN(oldest, GRACE);
}

void kp_recorder_caught_up(struct kp_recorder *recorder, uint64_t time)
{
    kp_timeline_advance(&recorder->timeline, time);
    kp_claims_expire(&recorder->claims, time);
    kp_collector_release_held(&recorder->collector, false);
    kp_aggregates_tell(&recorder->aggregates,
                       (struct kp_occasion){.what = KP_ON_CAUGHT_UP, .time = time});
    recorder->code.tasks.now = recorder->timeline.now;
    if (recorder->timeline.now < recorder->pruned_at + GRACE)
        return;
    uint64_t oldest = horizon(recorder);

    kp_tasks_prune(&recorder->code.tasks, oldest);
    kp_jit_maps_prune(&recorder->code.jit, &recorder->code.tasks, oldest);
    recorder->pruned_at = recorder->timeline.now;
}

struct kp_shard *kp_recorder_shard(struct kp_recorder *recorder, size_t number)
{
    assert(number <= recorder->shards.count);
    if (number == recorder->shards.count)
        kp_vec_push(&recorder->shards,
                    kp_shard_create(&recorder->samples, &recorder->round, number == 0));
    return recorder->shards.at[number];
}

uint64_t kp_recorder_begin_round(struct kp_recorder *recorder, uint64_t from, uint64_t until)
{
    assert(from <= until && !recorder->round.changes.count);
    kp_timeline_advance(&recorder->timeline, from);
    kp_kernel_map_settle(&recorder->code.kernel);
    return KP_MIN(until, recorder->timeline.next - 1);
}

void kp_recorder_announce(struct kp_recorder *recorder, struct kp_map_change change)
{
    kp_round_announce(&recorder->round, change);
}

void kp_recorder_end_round(struct kp_recorder *recorder)
{
    KP_EACH(shard, &recorder->shards)
        kp_shard_hand_over(*shard);
    kp_round_release(&recorder->round);
}

static bool is_full(const struct kp_recorder *recorder)
{
    KP_EACH(shard, &recorder->shards)
        if (kp_shard_is_full(*shard))
            return true;
    return recorder->collector.batch->items > KP_LARGEST_BATCH ||
           recorder->timeline.slices_in_batch > KP_MOST_SLICES_IN_BATCH;
}

struct kp_recorder_state kp_recorder_state(const struct kp_recorder *recorder)
{
    const struct kp_timeline *timeline = &recorder->timeline;
    const struct kp_batch *batch = recorder->collector.batch;

    return (struct kp_recorder_state){
        .now = timeline->now,
        .next = timeline->next,
        .lead = timeline->lead,
        .paused = timeline->paused,
        .has_news = batch->journal.size || batch->loads.count || batch->blocks.count ||
                    batch->run.counters[KP_RECEIVED],
        .awaits_files = recorder->collector.held.count &&
                        (recorder->code.programs.lookups || recorder->code.jit.reads_under_way ||
                         !recorder->collector.loading_since),
        .awaits_frees = recorder->collector.awaits_frees,
        .is_full = is_full(recorder)};
}

const struct kp_batch *kp_recorder_batch(const struct kp_recorder *recorder)
{
    return recorder->collector.batch;
}

const struct kp_pending_images *kp_recorder_pending_images(const struct kp_recorder *recorder)
{
    return &recorder->pending;
}

static bool is_loaded_module(const struct kp_module *module)
{
    return module->image.kind == KP_IMAGE_MODULE && kp_module_is_live(module);
}

size_t kp_recorder_count_modules(const struct kp_recorder *recorder)
{
    size_t count = 0;

    KP_EACH(module, &recorder->code.kernel.modules)
        count += is_loaded_module(*module);
    return count;
}

/* A held sample is booked as received in the batch that stores it. */
void kp_recorder_add_books(const struct kp_recorder *recorder, uint64_t counters[KP_COUNTERS])
{
    for (size_t i = 0; i < KP_COUNTERS; i++)
        counters[i] += recorder->collector.batch->run.counters[i];
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        counters[kp_book(kind, KP_RECEIVED)] -= recorder->collector.held_counts[kind];
}

struct builds_in_use {
    struct kp_recorder *recorder;
    struct kp_names programs; /* listed when the first is asked about */
    bool listed;
};

/* A program's file must stay while it runs: --image may let its samples through only later. */
static bool is_in_use(void *context, const struct kp_image *image)
{
    struct builds_in_use *builds = context;
    struct kp_code_map *code = &builds->recorder->code;

    if (image->kind == KP_IMAGE_MODULE)
        return kp_kernel_map_has(&code->kernel, image);
    if (!builds->listed)
        kp_tasks_list_builds(&code->tasks, &builds->programs);
    builds->listed = true;
    if (kp_names_find(&builds->programs, kp_build_id_text(&image->id).text) != KP_NONE)
        return true;
    kp_programs_recheck(&code->programs);
    return false;
}

static bool is_loaded_build(const struct kp_recorder *recorder, const struct kp_image *image)
{
    KP_EACH(module, &recorder->code.kernel.modules)
        if (is_loaded_module(*module) && kp_image_same(&(*module)->image, image))
            return true;
    return false;
}

static void collect_images(struct kp_recorder *recorder, struct kp_commit *commit, bool everything)
{
    struct builds_in_use builds = {.recorder = recorder};

    kp_pending_images_collect(&recorder->pending, commit->batch, is_in_use, &builds,
                              &commit->images);
    KP_EACH(pending, &commit->images)
        pending->may_wait = !everything && is_loaded_build(recorder, &pending->image);
    kp_names_release(&builds.programs);
    recorder->code.programs.batches++;
}

struct kp_commit kp_recorder_seal(struct kp_recorder *recorder, bool everything)
{
    struct kp_collector *collector = &recorder->collector;
    struct kp_commit commit = {.batch = collector->batch};
    struct kp_run run;

    kp_timeline_cut(&recorder->timeline);
    kp_collector_release_held(collector, everything);
    kp_samples_end_batch(&recorder->samples);
    kp_fields_release(&recorder->samples.fields);
    KP_EACH(shard, &recorder->shards)
        kp_shard_end_batch(*shard);
    commit.batch->threads = recorder->shards.count;
    kp_aggregates_tell(&recorder->aggregates, (struct kp_occasion){.what = KP_ON_BATCH_END});
    recorder->sealed_at = recorder->timeline.now;
    collect_images(recorder, &commit, everything);
    kp_kernel_map_prune(&recorder->code.kernel, horizon(recorder));
    recorder->run.end = recorder->timeline.now + recorder->timeline.offset;
    run = kp_run_copy(&recorder->run);
    kp_recorder_add_books(recorder, run.counters);
    commit.batch->run = run;
    collector->batch = kp_batch_create();
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        kp_collector_book(collector, kind, KP_RECEIVED, collector->held_counts[kind]);
    recorder->timeline.slices_in_batch = 0;
    kp_batch_seal(commit.batch);
    return commit;
}

void kp_recorder_commit_ended(struct kp_recorder *recorder, struct kp_commit *commit, bool stored,
                              bool session_ended)
{
    kp_pending_images_return(&recorder->pending, &commit->images, stored);
    if (!stored && !session_ended)
        kp_batch_inherit(recorder->collector.batch, commit->batch);
}

void kp_commit_release(struct kp_commit *commit)
{
    kp_batch_destroy(KP_TAKE(commit->batch));
    kp_pending_images_release(&commit->images);
}

void kp_recorder_begin_session(struct kp_recorder *recorder)
{
    recorder->run.start = recorder->run.end;
    kp_aggregates_tell(&recorder->aggregates, (struct kp_occasion){.what = KP_ON_NEW_SESSION,
                                                                   .time = recorder->sealed_at});
    KP_EACH(module, &recorder->code.kernel.modules)
        if (is_loaded_module(*module))
            give_file(recorder, *module, (*module)->from);
}

uint64_t kp_recorder_follow_clock(struct kp_recorder *recorder)
{
    uint64_t step = kp_timeline_set_back(&recorder->timeline);

    assert(!recorder->collector.batch->blocks.count);
    recorder->run.end -= step;
    return step;
}

void kp_recorder_list_builds(const struct kp_recorder *recorder, struct kp_names *ids)
{
    const struct kp_code_map *code = &recorder->code;

    kp_names_add(ids, kp_build_id_text(&code->kernel.kernel.id).text);
    kp_names_add(ids, kp_build_id_text(&code->programs.vdso).text);
    KP_EACH(module, &code->kernel.modules)
        kp_names_add(ids, kp_build_id_text(&(*module)->image.id).text);
    kp_tasks_list_builds(&code->tasks, ids);
}

void kp_recorder_images_pruned(struct kp_recorder *recorder)
{
    kp_programs_recheck(&recorder->code.programs);
}
