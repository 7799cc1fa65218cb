#include "daemon/machine.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "daemon/kernel_memory.h"
#include "daemon/running_kernel.h"
#include "daemon/source/bpf_programs.h"
#include "daemon/source/device_counters.h"
#include "daemon/source/extra_sources.h"
#include "daemon/source/kernel_messages.h"
#include "daemon/source/modules.h"
#include "daemon/source/perf_source.h"

/* PROC_PID_INIT_INO in include/linux/proc_ns.h */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

struct machine {
    struct sources *sources;
    const struct kp_recording_options *options;
    int pid;
    bool in_pid_namespace;
    struct kp_image kernel;
    struct kp_symtab symbols; /* until the sources are open */
    struct kernel_memory memory;
    struct device_counters devices;
};

struct kp_host machine_host(void (*submit)(void *context, struct kp_work *work), void *context)
{
    return kp_host_live(submit, context);
}

static void describe_machine(struct kp_run *run, const struct kp_recording_options *options)
{
    uint64_t deepest =
        (uint64_t)kp_file_number("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH);
    struct utsname names;

    uname(&names);
    run->host = kp_strdup(names.nodename);
    run->release = kp_strdup(names.release);
    if (!(run->cpu_model = kp_cpu_model(&run->mhz)))
        run->cpu_model = kp_strdup(names.machine);
    run->recorded |= kp_cpu_is_virtual() ? KP_RUN_VIRTUAL : 0;
    run->cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    run->stack_depth = KP_MIN(KP_MIN(options->callgraph, deepest), KP_DEEPEST_STACK - 1U);
}

static struct kp_error *check_process(uint64_t pid)
{
    if (pid && (pid > INT32_MAX || (kill((pid_t)pid, 0) != 0 && errno == ESRCH)))
        return kp_error_new(
            "there is no process or thread %" PRIu64 " to sample; check the number with ps", pid);
    return NULL;
}

/* Finds out whether some tasks have no number here, as in a container. */
static struct kp_error *check_pid_namespace(struct machine *machine)
{
    char self[32] = "";
    struct stat status;

    if (readlink("/proc/self", self, sizeof self - 1) <= 0 || strtol(self, NULL, 10) != getpid())
        return kp_error_new("/proc is not that of this PID namespace, so processes would get each "
                            "other's names; mount it afresh, as 'unshare --mount-proc' does");
    if (machine->pid < 0 && stat("/proc/self/ns/pid", &status) == 0 &&
        status.st_ino != FIRST_PID_NAMESPACE) {
        machine->in_pid_namespace = true;
        kp_recorder_set_in_pid_namespace(machine->sources->recorder);
        sources_add_note(machine->sources, KP_PLAIN_NOTE(KP_NOTE_PID_NAMESPACE));
    }
    return NULL;
}

struct kp_error *machine_open(struct sources *sources, const struct kp_recording_options *options,
                              int pid, struct machine **result)
{
    struct machine *machine = *result = KP_NEW(struct machine);

    *machine = (struct machine){.sources = sources, .options = options, .pid = pid};
    kernel_memory_open(&machine->memory);
    kp_recorder_set_kernel_memory(
        sources->recorder,
        (struct kp_memory_reader){.read = kernel_memory_read, .context = &machine->memory});
    device_counters_open(&machine->devices, sources->host);
    describe_machine(kp_recorder_run(sources->recorder), options);
    KP_TRY(check_process(options->filter.pid));
    KP_TRY(check_pid_namespace(machine));
    /* Side-band records flow from here on, so nothing can slip between them and the scans. */
    KP_TRY(perf_source_create(sources, options, pid, kp_vec_add(&sources->list)));
    return running_kernel_identify(options, sources->notes, &machine->kernel);
}

struct kp_error *machine_read_kernel(struct machine *machine, int dir)
{
    return running_kernel_read_symbols(machine->sources, machine->options, &machine->kernel, dir,
                                       &machine->symbols);
}

/* Only the reports that depend on it are worse, so the log and the terminal are not told. */
static void note_unreadable_code(const struct machine *machine)
{
    struct kp_recorder *recorder = machine->sources->recorder;

    if (machine->memory.failure &&
        (kp_recorder_run(recorder)->recorded & (KP_RECORDED_IRQS_OFF | KP_RECORDED_WAITS)))
        kp_recorder_note(recorder,
                         KP_RUN_NOTE(KP_NOTE_NO_KERNEL_CODE, strerror(machine->memory.failure)));
}

void machine_watch(struct machine *machine)
{
    struct kp_recorder *recorder = machine->sources->recorder;

    if (machine->pid < 0 && access("/proc/modules", F_OK) == 0)
        module_watcher_open(machine->sources, machine->options);
    extra_sources_add(&(struct source_request){.sources = machine->sources,
                                               .options = machine->options,
                                               .kernel = &machine->symbols,
                                               .follows_process = machine->pid >= 0,
                                               .in_pid_namespace = machine->in_pid_namespace});
    kp_symtab_release(&machine->symbols);
    note_unreadable_code(machine);
    if (machine->pid < 0) {
        bpf_programs_scan(machine->sources);
        kernel_messages_add(machine->sources);
    }
    kp_recorder_scan_processes(recorder, machine->pid < 0 ? 0 : (uint32_t)machine->pid);
    kp_recorder_set_devices(recorder, (struct kp_device_reader){.read = device_counters_read,
                                                                .context = &machine->devices});
    if (machine->devices.disks.fd >= 0)
        kp_recorder_run(recorder)->recorded |= KP_RECORDED_DISK_IO;
}

void machine_close(struct machine *machine)
{
    if (!machine)
        return;
    device_counters_close(&machine->devices);
    kernel_memory_close(&machine->memory);
    kp_symtab_release(&machine->symbols);
    kp_image_release(&machine->kernel);
    free(machine);
}
