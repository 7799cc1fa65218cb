#include "store/format/stack_kind.h"

#define DETAILS(table) .details = (table), .detail_count = KP_COUNT(table)
#define LABEL(text) (&(const struct kp_image){.kind = KP_IMAGE_LABEL, .name = (text), .path = ""})

static const struct kp_detail sample_details[KP_SAMPLE_DETAILS] = {
    [KP_SAMPLE_RUNNING] = {.name = "running", .lost = KP_DROPPED_DISK, .is_plain = true},
    [KP_SAMPLE_IRQS_OFF] = {.name = "interrupts off",
                            .recorded = KP_RECORDED_IRQS_OFF,
                            .is_irqs_off = true,
                            .lost = KP_DROPPED_DISK},
    [KP_SAMPLE_IN_HANDLER] = {.name = "in a handler",
                              .recorded = KP_RECORDED_HANDLERS,
                              .lost = KP_DROPPED_DISK,
                              .is_plain = true,
                              .has_no_line = true},
};

static const struct kp_detail wait_reasons[KP_WAIT_REASONS] = {
    [KP_WAIT_OTHER] = {.name = "other", .lost = KP_LOST_WAITS},
    [KP_WAIT_MUTEX] = {.name = "mutex", .is_lock = true, .lost = KP_LOST_WAITS},
    [KP_WAIT_RWSEM] = {.name = "rwsem", .is_lock = true, .lost = KP_LOST_WAITS},
    [KP_WAIT_COMPLETION] = {.name = "completion", .lost = KP_LOST_WAITS},
    [KP_WAIT_QUEUE] = {.name = "wait queue", .lost = KP_LOST_WAITS},
    [KP_WAIT_SLEEP] = {.name = "sleep", .lost = KP_LOST_WAITS},
    [KP_WAIT_IO] = {.name = "I/O", .lost = KP_LOST_WAITS},
    [KP_WAIT_PREEMPTED] = {.name = "preempted", .lost = KP_LOST_WAITS},
    [KP_WAIT_FOR_WORK] = {.name = "idle", .is_idle = true, .lost = KP_LOST_WAITS},
};

static const struct kp_detail queues[KP_QUEUES] = {
    [KP_QUEUE_WORK] = {.name = "work item", .lost = KP_LOST_QUEUE_DELAYS},
    [KP_QUEUE_TASKLET] = {.name = "tasklet", .lost = KP_LOST_QUEUE_DELAYS},
    [KP_QUEUE_IRQ_THREAD] = {.name = "irq thread", .lost = KP_LOST_QUEUE_DELAYS},
    [KP_QUEUE_NAPI] = {.name = "NAPI poll", .lost = KP_LOST_QUEUE_DELAYS},
};

static const struct kp_detail handler_types[KP_HANDLER_TYPES] = {
    [KP_HANDLER_HARDIRQ] = {.name = "hardirq"}, [KP_HANDLER_THREADED] = {.name = "threaded"},
    [KP_HANDLER_NAPI] = {.name = "napi"},       [KP_HANDLER_TASKLET] = {.name = "tasklet"},
    [KP_HANDLER_TIMER] = {.name = "timer"},     [KP_HANDLER_WORK] = {.name = "work"},
};

static const struct kp_detail allocation_states[KP_ALLOCATION_STATES] = {
    [KP_ALLOCATED] = {.name = "allocated", .live = 1, .lost = KP_LOST_ALLOCATIONS},
    [KP_FREED] = {.name = "freed", .is_sequel = true, .live = -1, .lost = KP_LOST_FREES},
    [KP_OUTLIVED] = {.name = "outlived", .is_sequel = true, .leaked = 1, .lost = KP_LOST_FREES},
    [KP_OUTLIVED_FREED] = {.name = "outlived freed",
                           .is_sequel = true,
                           .leaked = -1,
                           .lost = KP_LOST_FREES},
};

const struct kp_kind kp_kinds[KP_STACK_KINDS] = {
    [KP_STACK_SAMPLES] =
        {
            .name = "samples",
            .noun = "sample",
            .unit = KP_WEIGHT_OF_EVENT,
            DETAILS(sample_details),
            .counts_samples = true,
            .rollups = 1 << KP_ROLLUP_LEAVES | 1 << KP_ROLLUP_TASKS | 1 << KP_ROLLUP_STACKS,
        },
    [KP_STACK_WAITS] =
        {
            .name = "waits",
            .noun = "wait",
            .recorded = KP_RECORDED_WAITS,
            .option = "--waits",
            .help = "also record where tasks wait, and who wakes them",
            .unit = KP_WEIGHT_NANOSECONDS,
            DETAILS(wait_reasons),
            .is_off_cpu = true,
            .file = LABEL("[waits]"),
            .is_backdated = true,
            .rollups = 1 << KP_ROLLUP_STACKS,
            .gives_way = true,
        },
    [KP_STACK_QUEUE_DELAYS] =
        {
            .name = "queue-delays",
            .noun = "queue delay",
            .recorded = KP_RECORDED_QUEUE_DELAYS,
            .option = "--waits",
            .unit = KP_WEIGHT_NANOSECONDS,
            DETAILS(queues),
            .is_span = true,
            .file = LABEL("[queue-delays]"),
            .is_backdated = true,
            .rollups = 1 << KP_ROLLUP_STACKS,
            .gives_way = true,
        },
    [KP_STACK_ALLOCATIONS] =
        {
            .name = "allocations",
            .noun = "allocation record",
            .recorded = KP_RECORDED_ALLOCATIONS,
            .option = "--memory",
            .help = "also follow the memory that modules allocate",
            .unit = KP_WEIGHT_BYTES,
            DETAILS(allocation_states),
            .has_balances = true,
            .file = LABEL("[allocations]"),
            .is_backdated = true,
            .rollups = 1 << KP_ROLLUP_STACKS,
            .gives_way = true,
        },
    [KP_STACK_HANDLERS] =
        {
            .name = "handlers",
            .noun = "handler run",
            .recorded = KP_RECORDED_HANDLERS,
            .unit = KP_WEIGHT_NANOSECONDS,
            DETAILS(handler_types),
            .is_span = true,
            .file = LABEL("[handlers]"),
            .is_backdated = true,
            .rollups = 1 << KP_ROLLUP_STACKS,
            .gives_way = true,
        },
};

enum kp_stack_kind kp_stack_kind_of(const struct kp_image *image)
{
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        if (kp_kinds[kind].file && kp_image_same(image, kp_kinds[kind].file))
            return kind;
    return KP_STACK_SAMPLES;
}
