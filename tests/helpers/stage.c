#include "helpers/stage.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "daemon/watcher.h"
#include "store/kept.h"

#define BOOT_TIME (100 * KP_SECOND)

static uint64_t wall_offset;

static uint64_t clock_offset(void)
{
    return wall_offset;
}

static struct kp_error *set_up_kernel(struct stage *stage, const struct kp_strings *functions)
{
    KP_AUTO_SYMTAB struct kp_symtab table = {0};
    uint64_t hash = 0, size = 0;

    kp_names_add(&table.sections, "");
    KP_EACH(name, functions) {
        kp_symtab_add(&table, *name,
                      (struct kp_symbol){.offset = size, .size = STAGE_FUNCTION_SIZE});
        hash = kp_hash_string(hash, *name);
        size += STAGE_FUNCTION_SIZE;
    }
    kp_symtab_finish(&table);
    struct kp_image kernel = {KP_IMAGE_KERNEL, kp_build_id_made_up(hash), "vmlinux", ""};

    landmarks_find(&stage->recorder->landmarks, &table);
    kernel_map_set_kernel(&stage->recorder->kernel, &kernel, (struct range){STAGE_KERNEL, size});
    return kp_snapshot_save(stage->scribe.writer->dir, &kernel, &table);
}

struct kp_error *stage_open(struct stage *stage, const char *directory, uint64_t wall_start,
                            const struct kp_strings *kernel)
{
    *stage = (struct stage){
        .now = BOOT_TIME,
        .tid = 100,
        .scribe = {.done_fd = eventfd(0, EFD_NONBLOCK), .retention.limit = UINT64_MAX}};
    struct recorder *recorder = stage->recorder = recorder_create(&stage->filter);

    wall_offset = wall_start - BOOT_TIME;
    recorder->run = (struct kp_run){
        wall_start, 0,    kp_strdup("stage"),  kp_strdup("6.1.0-stage"), kp_strdup("Replay"),
        2,          2000, PERF_MAX_STACK_DEPTH};
    recorder->depth_limit = PERF_MAX_STACK_DEPTH;
    recorder->timeline.clock_offset = clock_offset;
    timeline_start(&recorder->timeline, stage->now, false);
    KP_TRY(kp_event_parse("cpu-clock:1000hz", &stage->event));
    KP_TRY(kp_writer_create(directory, &stage->scribe.writer));
    KP_TRY(kp_writer_begin(stage->scribe.writer));
    return set_up_kernel(stage, kernel);
}

void stage_close(struct stage *stage)
{
    scribe_release(&stage->scribe);
    recorder_destroy(KP_TAKE(stage->recorder));
}

struct module *stage_load(struct stage *stage, const char *name, const char *build, unsigned place,
                          const struct kp_strings *functions)
{
    uint64_t start = STAGE_MODULES + (uint64_t)place * STAGE_MODULE_SIZE, address = start;
    struct module *module = module_create(name, start);
    struct kp_symtab table = {0};

    KP_AUTO(kp_elf) file = NULL;

    kp_error_destroy(kp_elf_open(build, &file));
    module->image.id =
        file ? file->id : kp_build_id_made_up(kp_hash_string(kp_hash_string(0, name), build));
    module->ranges[MODULE_TEXT] = (struct range){start, STAGE_MODULE_SIZE};
    module->from = stage->now;
    module_add_section(module, ".text", start);
    module_finish(module);
    KP_EACH(function, functions) {
        module_add_symbol(module, &table, *function, (struct range){address, STAGE_FUNCTION_SIZE},
                          0);
        address += STAGE_FUNCTION_SIZE;
    }
    module_keep_symbols(module, &table, &stage->recorder->keeper);
    recorder_add_module(stage->recorder, module, stage->now);
    return module;
}

void stage_sample(struct stage *stage, const uint64_t *chain, size_t depth)
{
    const struct kp_event_info *event = &stage->event.info;
    struct kp_run *run = &stage->recorder->run;
    bool known = false;

    KP_EACH(other, &run->events)
        known |= kp_equal(other->name, event->name);
    if (!known)
        kp_vec_push(&run->events, *event);
    recorder_sample(stage->recorder,
                    &(struct sample_record){stage->now, event->period, chain[0], stage->cpu,
                                            stage->tid, stage->tid, chain[0] < STAGE_KERNEL, false,
                                            chain, depth, event});
}

void stage_wait(struct stage *stage, uint64_t duration)
{
    stage->now += duration;
    recorder_caught_up(stage->recorder, stage->now);
}

static struct kp_error *wait_for_job(struct stage *stage)
{
    KP_CLEANUP(outcome_release) struct outcome outcome = {0};

    while (!scribe_collect(&stage->scribe, stage->recorder, &outcome))
        poll(&(struct pollfd){.fd = stage->scribe.done_fd, .events = POLLIN}, 1, -1);
    return outcome.failure ? KP_TAKE(outcome.failure) : KP_TAKE(outcome.lesser_failure);
}

struct kp_error *stage_flush(struct stage *stage)
{
    scribe_begin_commit(&stage->scribe, stage->recorder, true);
    do
        KP_TRY(wait_for_job(stage));
    while (scribe_begin_retention(&stage->scribe));
    return NULL;
}

struct kp_error *stage_interrupt_retention(struct stage *stage)
{
    KP_TRY(stage_flush(stage));
    stage->scribe.retention.limit = 1;
    if (scribe_begin_retention(&stage->scribe))
        KP_TRY(wait_for_job(stage));
    kp_retention_release(&stage->scribe.retention);
    stage->scribe.retention.limit = UINT64_MAX;
    return NULL;
}
