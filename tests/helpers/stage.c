#include "helpers/stage.h"

#include <sys/stat.h>

#include "daemon/source/perf_decode.h"
#include "store/session/kept.h"

#define BOOT_TIME (100 * KP_SECOND)

static uint64_t monotonic(void *stage)
{
    return ((struct stage *)stage)->now;
}

static uint64_t wall_offset(void *stage)
{
    return ((struct stage *)stage)->wall_offset;
}

static int64_t process_group(uint32_t tgid)
{
    return tgid / 10;
}

static void submit(void *stage, struct kp_work *work)
{
    kp_vec_push(&((struct stage *)stage)->work, work);
}

static void run_work(struct stage *stage)
{
    for (size_t i = 0; i < stage->work.count; i++) {
        stage->work.at[i]->run(stage->work.at[i]);
        stage->work.at[i]->done(stage->work.at[i]);
    }
    stage->work.count = 0;
}

struct kp_error *stage_attach(struct stage *stage, struct kp_recorder *recorder,
                              struct kp_shelf shelf, const struct kp_strings *kernel)
{
    KP_AUTO_SYMTAB struct kp_symtab table = {0};
    uint64_t hash = 0, size = 0;

    stage->recorder = recorder;
    stage->tid = 100;
    stage->depth_limit = PERF_MAX_STACK_DEPTH;
    kp_names_add(&table.sections, "");
    KP_EACH(name, kernel) {
        kp_symtab_add(&table, *name,
                      (struct kp_symbol){.offset = size, .size = STAGE_FUNCTION_SIZE});
        hash = kp_hash_string(hash, *name);
        size += STAGE_FUNCTION_SIZE;
    }
    kp_symtab_finish(&table);
    struct kp_image image = {KP_IMAGE_KERNEL, kp_build_id_made_up(hash), "vmlinux", ""};

    stage->kernel = image;
    kp_recorder_set_kernel(recorder, &image, STAGE_KERNEL, &table);
    KP_TRY(kp_event_parse("cpu-clock:1000hz", &stage->event));
    return kp_shelf_save_names(shelf, &image, &table);
}

struct kp_error *stage_open(struct stage *stage, const char *directory, uint64_t wall_start,
                            const struct kp_strings *kernel)
{
    *stage = (struct stage){
        .host = {"/nonexistent", 1, monotonic, wall_offset, process_group, submit, stage},
        .now = BOOT_TIME,
        .wall_offset = wall_start - BOOT_TIME};
    stage->recorder = kp_recorder_create(&stage->host, &stage->filter);
    stage->sources = (struct sources){&stage->host, stage->recorder};
    struct kp_run *run = kp_recorder_run(stage->recorder);

    *run = (struct kp_run){
        wall_start, 0,    kp_strdup("stage"),  kp_strdup("6.1.0-stage"), kp_strdup("Replay"),
        2,          2000, PERF_MAX_STACK_DEPTH};
    kp_recorder_start(stage->recorder, false);
    KP_TRY(store_open(&stage->store, directory, run, UINT64_MAX));
    KP_TRY(kp_writer_begin(stage->store.writer));
    return stage_attach(stage, stage->recorder, (struct kp_shelf){.dir = stage->store.writer->dir},
                        kernel);
}

void stage_close(struct stage *stage)
{
    run_work(stage);
    kp_vec_release(&stage->work);
    sources_release(&stage->sources);
    store_close(&stage->store);
    kp_recorder_destroy(KP_TAKE(stage->recorder));
}

uint64_t stage_load(struct stage *stage, const char *name, const char *build, unsigned place,
                    const struct kp_strings *functions)
{
    uint64_t start = STAGE_MODULES + (uint64_t)place * STAGE_MODULE_SIZE, address = start;
    struct kp_module *module = kp_module_create(name, start);
    KP_AUTO(kp_elf) file = NULL;

    kp_error_destroy(kp_elf_open(build, &file));
    module->image.id =
        file ? file->id : kp_build_id_made_up(kp_hash_string(kp_hash_string(0, name), build));
    module->ranges[KP_MODULE_TEXT] = (struct kp_address_range){start, STAGE_MODULE_SIZE};
    module->from = stage->now;
    kp_replace_string(&module->image.path, kp_strdup(stage->loaded_from));
    kp_module_add_section(module, ".text", start);
    kp_module_finish(module);
    KP_EACH(function, functions) {
        kp_module_add_symbol(module, *function,
                             (struct kp_address_range){address, STAGE_FUNCTION_SIZE}, 0);
        address += STAGE_FUNCTION_SIZE;
    }
    kp_pending_image_offer_symbols(kp_recorder_pending_image(stage->recorder, &module->image,
                                                             kp_recorder_batches(stage->recorder)),
                                   &module->symbols);
    kp_recorder_module_loaded(stage->recorder, module, stage->now);
    return start;
}

struct kp_error *stage_map(struct stage *stage, unsigned place, const char *path, const char *file,
                           uint64_t *start)
{
    KP_AUTO(kp_elf) elf = NULL;
    struct stat status;

    KP_TRY(kp_elf_open(file, &elf));
    if (stat(file, &status) != 0)
        return kp_error_os(errno, "cannot look at %s", file);
    *start = (place + UINT64_C(1)) * STAGE_PROGRAM_SIZE;
    struct kp_mapping_record record = {stage->now, *start,      *start + STAGE_PROGRAM_SIZE,
                                       0,          0,           stage->tid,
                                       stage->tid, .path = path};

    if (kp_build_id_is_made_up(&elf->id))
        record.inode = status.st_ino;
    else
        record.id = kp_build_id_from(elf->id.bytes, elf->id.size);
    kp_recorder_mapping(stage->recorder, &record);
    return NULL;
}

struct kp_call_chain stage_chain(const struct stage *stage, const uint64_t *addresses, size_t depth)
{
    return perf_decode_chain(addresses, depth, depth && addresses[0] < STAGE_KERNEL,
                             stage->depth_limit);
}

struct kp_origin stage_origin(const struct stage *stage)
{
    return (struct kp_origin){stage->now, stage->cpu, stage->tid, stage->tid};
}

void stage_list_event(struct stage *stage)
{
    struct kp_run *run = kp_recorder_run(stage->recorder);

    KP_EACH(other, &run->events)
        if (kp_equal(other->name, stage->event.info.name))
            return;
    kp_vec_push(&run->events, stage->event.info);
}

void stage_sample(struct stage *stage, const uint64_t *addresses, size_t depth)
{
    const struct kp_event_info *event = &stage->event.info;

    stage_list_event(stage);
    stage->samples++;
    kp_recorder_count(stage->recorder, KP_RECEIVED, 1);
    kp_recorder_sample(
        stage->recorder,
        &(struct kp_sample_record){stage_origin(stage), event, event->period, addresses[0],
                                   addresses[0] < STAGE_KERNEL, false,
                                   stage_chain(stage, addresses, depth), .timed = stage->lateness,
                                   .lateness = stage->lateness, .duration = stage->duration});
}

void stage_wait(struct stage *stage, uint64_t duration)
{
    run_work(stage);
    stage->now += duration;
    if (stage->store.writer) /* else the daemon's loop does it */
        sources_catch_up(&stage->sources);
}

/* Returns the failure, and whether there is more to shrink. */
static struct kp_error *run_job(struct stage *stage, bool commits, bool *more)
{
    KP_CLEANUP(store_job_release) struct store_job job = {&stage->store, .shrinks = !commits};

    if (commits)
        job.commit = kp_recorder_seal(stage->recorder, true);
    store_job_run(&job);
    if (commits)
        kp_recorder_commit_ended(stage->recorder, &job.commit, !job.commit_failure, false);
    *more = job.wants_shrinking;
    return job.commit_failure ? KP_TAKE(job.commit_failure) : KP_TAKE(job.lesser_failure);
}

struct kp_error *stage_flush(struct stage *stage)
{
    bool more;

    run_work(stage);
    KP_TRY(run_job(stage, true, &more));
    uint64_t start = kp_monotonic();

    while (more)
        KP_TRY(run_job(stage, false, &more));
    stage->tidying += kp_monotonic() - start;
    return NULL;
}

struct kp_error *stage_interrupt_retention(struct stage *stage)
{
    bool more;

    KP_TRY(stage_flush(stage));
    stage->store.retention.limit = 1;
    KP_TRY(run_job(stage, false, &more));
    kp_retention_release(&stage->store.retention);
    stage->store.retention.limit = UINT64_MAX;
    return NULL;
}
