/*
 * A machine for kprofd that needs no kernel and no root: tests/replayed/kprofd is the real
 * daemon with this in place of daemon/machine.c.
 *
 * KPROF_REPLAY names a directory that stands for the machine's root. Its file `script` (script.h)
 * is played in real time, the part behind a line `repeat` over and over. A line `await FILE` holds
 * it up until the directory has that file. If it has a file `clock`, that many seconds are added to
 * the time of day. The number of samples given goes to `given`.
 */
#include <stdio.h>

#include "base/file.h"
#include "daemon/machine.h"
#include "daemon/running_kernel.h"
#include "helpers/script.h"

#define AWAIT "await "

struct machine {
    struct script script;
    struct sources *sources;
    const struct kp_recording_options *options;
    struct kp_shelf shelf;
    struct kp_strings lines;
    size_t next, repeat_from;
    bool begun, enabled;
};

struct player {
    struct source base;
    struct machine *machine;
};

static uint64_t wall_offset(void *context __attribute__((unused)))
{
    KP_AUTO_FREE char *path = kp_format("%s/clock", getenv("KPROF_REPLAY"));

    return kp_wall_clock() - kp_monotonic() + (uint64_t)kp_file_number(path, 0) * KP_SECOND;
}

struct kp_host machine_host(void (*submit)(void *context, struct kp_work *work), void *context)
{
    struct kp_host host = kp_host_live(submit, context);

    host.root = getenv("KPROF_REPLAY") ? getenv("KPROF_REPLAY") : "/nonexistent";
    host.wall_offset = wall_offset;
    return host;
}

static bool is_held_up(const struct machine *machine, const char *line)
{
    KP_AUTO_FREE char *path =
        kp_starts_with(line, AWAIT)
            ? kp_host_path(machine->sources->host, "/%s", line + strlen(AWAIT))
            : NULL;

    return path && access(path, F_OK) != 0;
}

static uint64_t play(struct source *source, uint64_t until)
{
    struct machine *machine = ((struct player *)source)->machine;
    struct stage *stage = &machine->script.stage;

    if (!machine->begun)
        return KP_FOREVER;
    stage->now = stage->now ? stage->now : until;
    while (stage->now <= until && machine->next < machine->lines.count) {
        const char *line = machine->lines.at[machine->next];

        if (is_held_up(machine, line)) {
            stage->now = until;
            break;
        }
        machine->next++;
        if (kp_equal(line, "repeat"))
            machine->repeat_from = machine->next;
        else if (!kp_starts_with(line, AWAIT) &&
                 (machine->enabled || !kp_starts_with(line, "sample")))
            kp_note_error(machine->sources->notes, script_play(&machine->script, line));
        if (machine->next == machine->lines.count && machine->repeat_from)
            machine->next = machine->repeat_from;
    }
    return KP_FOREVER;
}

static void enable(struct source *source, bool enabled)
{
    struct machine *machine = ((struct player *)source)->machine;

    play(source, kp_host_now(machine->sources->host)); /* what a ring would hold by now */
    machine->begun = true;
    machine->enabled = enabled;
}

static void describe(const struct source *source, struct source_status *status)
{
    const struct kp_run *run =
        kp_recorder_run(((const struct player *)source)->machine->sources->recorder);

    status->cpus = (size_t)run->cpus;
    KP_EACH(event, &run->events)
        kp_vec_push(&status->events, *event);
}

static void destroy(struct source *source)
{
    free(source);
}

static struct kp_error *attach_stage(struct script *script, const struct kp_strings *kernel)
{
    struct machine *machine = (struct machine *)script;
    const struct kp_event_info *asked = kp_recorder_run(machine->sources->recorder)->events.at;

    KP_TRY(stage_attach(&script->stage, machine->sources->recorder, machine->shelf, kernel));
    script->stage.event.info = *asked;
    if (machine->sources->desktop)
        return running_kernel_ask_desktop(machine->sources, &script->stage.kernel);
    return NULL;
}

static struct kp_error *choose_event(struct kp_run *run, const struct kp_recording_options *options)
{
    KP_AUTO_STRINGS struct kp_strings specs = {0};
    struct kp_event event;

    KP_TRY(kp_recording_options_events(options, &specs));
    KP_TRY(kp_event_parse(kp_equal(specs.at[0], "default") ? "cpu-clock:1000hz" : specs.at[0],
                          &event));
    kp_vec_push(&run->events, event.info);
    return NULL;
}

struct kp_error *machine_open(struct sources *sources, const struct kp_recording_options *options,
                              int pid __attribute__((unused)), struct machine **result)
{
    struct machine *machine = *result = KP_NEW(struct machine);
    struct player *player = KP_NEW(struct player);
    struct kp_run *run = kp_recorder_run(sources->recorder);
    KP_AUTO_FREE char *text = kp_host_text(sources->host, "/script");

    *machine = (struct machine){{.open = attach_stage}, sources, options};
    *player = (struct player){
        {.read = play, .enable = enable, .describe = describe, .destroy = destroy}, machine};
    kp_vec_push(&sources->list, &player->base);
    for (char *rest = text, *line; rest && (line = kp_next_line(&rest));)
        kp_strings_add(&machine->lines, line);
    run->host = kp_strdup("stage");
    run->release = kp_strdup("6.1.0-stage");
    run->cpu_model = kp_strdup("Replay");
    run->cpus = 2;
    run->stack_depth = PERF_MAX_STACK_DEPTH;
    return text ? choose_event(run, options) : kp_error_new("$KPROF_REPLAY/script cannot be read");
}

struct kp_error *machine_read_kernel(struct machine *machine, int dir)
{
    machine->shelf = (struct kp_shelf){.dir = dir, .desktop = machine->sources->desktop};
    while (!machine->script.stage.recorder && machine->next < machine->lines.count)
        KP_TRY(script_play(&machine->script, machine->lines.at[machine->next++]));
    return NULL;
}

void machine_watch(struct machine *machine)
{
    kp_recorder_scan_processes(machine->sources->recorder, 0);
}

void machine_close(struct machine *machine)
{
    if (!machine)
        return;
    KP_AUTO_FREE char *path = kp_host_path(machine->sources->host, "/given");
    KP_AUTO_FD int given = creat(path, 0644);

    dprintf(given, "%ju\n", (uintmax_t)machine->script.stage.samples);
    script_release(&machine->script);
    kp_strings_release(&machine->lines);
    free(machine);
}
