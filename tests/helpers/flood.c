/*
 * flood DIRECTORY CPUS HZ SECONDS PROCESSES MODULES FORKS LOADS [THREADS]: replays a large machine
 * through its rings, as fast as it can. FORKS and LOADS are short-lived processes and module
 * reloads a second. Every tenth of the way it prints the seconds replayed, CPU seconds used,
 * resident KiB, open files, and the seconds that draining, committing and rollups took. The times
 * leave out the filling of the rings, which is the kernel's work.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/dir.h"
#include "base/file.h"
#include "base/numbers.h"
#include "helpers/rings.h"

enum {
    KERNEL_FUNCTIONS = 20000,
    MODULE_FUNCTIONS = 100,
    PROGRAMS = 50,
    PATHS = 2000,
    FIRST_PID = 5000000,
    FLUSH_SECONDS = 4,
    RING_SIZE = 256 << 10
};
#define USER_TEXT UINT64_C(0x400000)

struct flood {
    struct stage stage;
    struct rings rings;
    uint64_t cpus, rate, seconds, processes, modules, forks, loads, threads;
    uint64_t cpu_time, draining, writing;
    uint64_t random, started, reloaded;
    struct kp_strings names;
};

static uint64_t below(struct flood *flood, uint64_t limit)
{
    flood->random = kp_hash_mix(flood->random, 0x2545f4914f6cdd1d);
    return (flood->random >> 8) % KP_MAX(limit, 1U);
}

static void start_process(struct flood *flood, uint32_t pid)
{
    unsigned cpu = flood->stage.cpu;
    uint64_t now = flood->stage.now;
    char path[32];

    snprintf(path, sizeof path, "/nowhere/program%u", pid % PROGRAMS);
    rings_put_task(
        &flood->rings, cpu,
        &(struct kp_task_record){KP_TASK_FORKED, now, pid, pid, FIRST_PID, FIRST_PID, NULL});
    rings_put_task(
        &flood->rings, cpu,
        &(struct kp_task_record){KP_TASK_EXECUTED, now, pid, pid, .comm = kp_basename(path)});
    rings_put_mapping(&flood->rings, cpu,
                      &(struct kp_mapping_record){now, USER_TEXT, 2 * USER_TEXT, 0, 0, pid, pid,
                                                  kp_build_id_made_up(pid % PROGRAMS), path});
}

static void load_module(struct flood *flood, unsigned place)
{
    char name[32];

    kp_recorder_module_unloaded(flood->stage.recorder,
                                STAGE_MODULES + (uint64_t)place * STAGE_MODULE_SIZE,
                                flood->stage.now);
    snprintf(name, sizeof name, "module%u", place);
    stage_load(&flood->stage, name, "1", place,
               &(struct kp_strings){flood->names.at, MODULE_FUNCTIONS, 0});
}

/* Some paths are far more common than others, and paths share their outer frames. */
static void add_sample(struct flood *flood, uint32_t pid)
{
    uint64_t chain[24], path = below(flood, below(flood, PATHS) + 1);
    size_t depth = 0;

    if (path % 4 == 1 && flood->modules)
        chain[depth++] = STAGE_MODULES + path / 4 % flood->modules * STAGE_MODULE_SIZE +
                         path % MODULE_FUNCTIONS * STAGE_FUNCTION_SIZE;
    for (unsigned level = 0; path % 4 && level < 10; level++)
        chain[depth++] =
            STAGE_KERNEL +
            kp_hash_mix(level + 1, path >> level) % KERNEL_FUNCTIONS * STAGE_FUNCTION_SIZE + 8;
    if (depth)
        chain[depth++] = PERF_CONTEXT_USER;
    for (unsigned level = 6; level < 12; level++)
        chain[depth++] = USER_TEXT + 8 + kp_hash_mix(level, path >> level) % (USER_TEXT / 2);
    chain[0] += below(flood, 16) * 4;
    rings_put_sample(&flood->rings,
                     (struct kp_origin){flood->stage.now, flood->stage.cpu, pid, pid}, chain,
                     depth);
}

static void play_tick(struct flood *flood, uint64_t tick)
{
    struct stage *stage = &flood->stage;

    for (; flood->reloaded < tick * flood->loads / flood->rate; flood->reloaded++)
        load_module(flood, (unsigned)below(flood, flood->modules));
    for (; flood->started < tick * flood->forks / flood->rate; flood->started++) {
        uint32_t pid = (uint32_t)(FIRST_PID + flood->processes + flood->started);
        start_process(flood, pid);
        add_sample(flood, pid);
        rings_put_task(&flood->rings, 0,
                       &(struct kp_task_record){KP_TASK_EXITED, stage->now, pid, pid});
    }
    /* A CPU keeps its process for ten ticks. */
    for (stage->cpu = 0; stage->cpu < flood->cpus; stage->cpu++)
        add_sample(flood, (uint32_t)(FIRST_PID + kp_hash_mix(stage->cpu + 1, tick / 10) %
                                                     KP_MAX(flood->processes, 1U)));
    stage->cpu = 0;
    stage->now += KP_SECOND / flood->rate;
}

static void print_use(const struct flood *flood, uint64_t second)
{
    KP_AUTO_FREE char *status = kp_file_text("/proc/self/status");
    KP_AUTO_FD int self = open("/proc/self", O_RDONLY | O_DIRECTORY);
    KP_AUTO_STRINGS struct kp_strings files = {0};

    kp_dir_list(self, "fd", &files);
    printf("%ju %.3f %lu %zu %.3f %.3f %.3f\n", (uintmax_t)second, kp_seconds(flood->cpu_time),
           strtoul(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL, 10), files.count,
           kp_seconds(flood->draining), kp_seconds(flood->writing - flood->stage.tidying),
           kp_seconds(flood->stage.tidying));
}

/* One turn of the daemon's loop, and the commit that it may lead to. */
static struct kp_error *take_turn(struct flood *flood, bool flush_is_due)
{
    uint64_t cpu_time = kp_clock(CLOCK_PROCESS_CPUTIME_ID), start = kp_monotonic();

    rings_drain(&flood->rings, flood->stage.now);
    stage_wait(&flood->stage, 0);
    uint64_t drained = kp_monotonic();

    if (flush_is_due || kp_recorder_state(flood->stage.recorder).is_full)
        KP_TRY(stage_flush(&flood->stage));
    flood->draining += drained - start;
    flood->writing += kp_monotonic() - drained;
    flood->cpu_time += kp_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu_time;
    return NULL;
}

static struct kp_error *play(struct flood *flood)
{
    rings_open(&flood->rings, &flood->stage, (unsigned)flood->cpus, RING_SIZE, flood->threads);
    for (uint32_t i = 0; i < flood->processes; i++) {
        start_process(flood, FIRST_PID + i);
        KP_TRY(flood->rings.half_full ? take_turn(flood, false) : NULL);
    }
    for (unsigned place = 0; place < flood->modules; place++)
        load_module(flood, place);
    for (uint64_t second = 1, tick = 1; second <= flood->seconds; second++) {
        for (; tick <= second * flood->rate; tick++) {
            play_tick(flood, tick);
            KP_TRY(flood->rings.half_full ? take_turn(flood, false) : NULL);
        }
        KP_TRY(take_turn(flood, second % FLUSH_SECONDS == 0 || second == flood->seconds));
        if (second * 10 % flood->seconds < 10)
            print_use(flood, second);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    struct flood flood = {0};
    uint64_t *numbers[] = {&flood.cpus,    &flood.rate,  &flood.seconds, &flood.processes,
                           &flood.modules, &flood.forks, &flood.loads,   &flood.threads};

    if ((size_t)argc <= KP_COUNT(numbers) || (size_t)argc > KP_COUNT(numbers) + 2)
        return 2;
    for (int i = 2; i < argc; i++)
        if (!kp_parse_number(argv[i], numbers[i - 2]))
            return 2;
    if (!flood.cpus || !flood.rate || !flood.processes)
        return 2;
    kp_give_back_large_arrays(128 << 10); /* as the daemon does */
    for (unsigned i = 0; i < KERNEL_FUNCTIONS; i++)
        kp_vec_push(&flood.names, kp_format("function_%u", i));
    KP_AUTO(kp_error)
    error = stage_open(&flood.stage, argv[1], 1800000000 * KP_SECOND, &flood.names);

    error = error ? error : play(&flood);
    if (error)
        fprintf(stderr, "flood: %s\n", error->message);
    rings_close(&flood.rings);
    stage_close(&flood.stage);
    kp_strings_release(&flood.names);
    return error != NULL;
}
