#include "store/format/stack_kind.h"

#include "store/format/span.h"

#define DETAILS(table) .details = (table), .detail_count = KP_COUNT(table)
#define LABEL(text) (&(const struct kp_image){.kind = KP_IMAGE_LABEL, .name = (text), .path = ""})

static const struct kp_detail sample_details[KP_SAMPLE_DETAILS] = {
    [KP_SAMPLE_RUNNING] = {.name = "running", .lost = KP_DROPPED_DISK, .is_plain = true},
    [KP_SAMPLE_IRQS_OFF] = {.name = "interrupts off",
                            .recorded = KP_RECORDED_IRQS_OFF,
                            .is_irqs_off = true,
                            .lost = KP_DROPPED_DISK},
    [KP_SAMPLE_LONG_IRQS_OFF] = {.name = "interrupts off",
                                 .recorded = KP_RECORDED_IRQS_OFF,
                                 .is_irqs_off = true,
                                 .is_long = true,
                                 .lost = KP_DROPPED_DISK},
    [KP_SAMPLE_WITH_FIELDS] = {.name = "running", .lost = KP_DROPPED_DISK},
    [KP_SAMPLE_IN_HANDLER] = {.name = "in a handler",
                              .recorded = KP_RECORDED_HANDLERS,
                              .lost = KP_DROPPED_DISK,
                              .is_plain = true,
                              .has_no_line = true},
};

/* A reason, and the two other details that readers can make of it. */
#define WAIT(number, text, part, ...)                                                              \
    [number] = {.name = (text),                                                                    \
                .lost = KP_LOST_WAITS,                                                             \
                .reason = (number),                                                                \
                .restated = KP_WAIT_RESTATED + (number),                                           \
                __VA_ARGS__},                                                                      \
    [KP_WAIT_RESTATED + (number)] = {.name = (text), .reason = (number), .is_sequel = true},       \
    [KP_WAIT_OF_OTHERS + (number)] = {                                                             \
        .name = text " (" part ")", .reason = (number), .others_part = (part), __VA_ARGS__}
#define ENDED(number, text) WAIT(number, text, "ended", .of_others = KP_WAIT_OF_OTHERS + (number))
#define HELD(number, text)                                                                         \
    WAIT(number, text, "held", .of_others = KP_WAIT_OF_OTHERS + (number), .is_lock = true)

static const struct kp_detail wait_reasons[KP_WAIT_DETAILS] = {
    ENDED(KP_WAIT_OTHER, "other"),
    HELD(KP_WAIT_MUTEX, "mutex"),
    HELD(KP_WAIT_RWSEM, "rwsem"),
    ENDED(KP_WAIT_COMPLETION, "completion"),
    ENDED(KP_WAIT_QUEUE, "wait queue"),
    ENDED(KP_WAIT_IO, "I/O"),
    ENDED(KP_WAIT_FLUSH_WORK, "flush_work"),
    ENDED(KP_WAIT_FLUSH_QUEUE, "flush_workqueue"),
    ENDED(KP_WAIT_TAG, "tag"),
    /* No waker answers for these. */
    WAIT(KP_WAIT_SLEEP, "sleep", "", ),
    WAIT(KP_WAIT_PREEMPTED, "preempted", "", ),
    WAIT(KP_WAIT_RCU, "RCU", "", ),
    WAIT(KP_WAIT_FOR_WORK, "idle", "", .is_idle = true),
    /* When the next packet comes is up to its sender, so it is no cost of the receiving driver. */
    [KP_WAIT_PACKET] = {.name = "packet",
                        .lost = KP_LOST_WAITS,
                        .reason = KP_WAIT_QUEUE,
                        .restated = KP_WAIT_RESTATED + KP_WAIT_QUEUE,
                        .of_others = KP_WAIT_OF_OTHERS + KP_WAIT_PACKET},
    [KP_WAIT_RESTATED + KP_WAIT_PACKET] = {.name = "packet", .is_sequel = true},
    [KP_WAIT_OF_OTHERS + KP_WAIT_PACKET] = {.name = "packet (ended)",
                                            .reason = KP_WAIT_PACKET,
                                            .others_part = "ended",
                                            .is_idle = true},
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

static const struct kp_detail operations[KP_OPERATIONS] = {
    [KP_REQUEST_READ] = {.name = "read", .family = "block requests"},
    [KP_REQUEST_WRITE] = {.name = "write"},
    [KP_REQUEST_FLUSH] = {.name = "flush"},
    [KP_REQUEST_DISCARD] = {.name = "discard"},
    [KP_REQUEST_COMMAND] = {.name = "command", .has_no_usual = true},
    [KP_REQUEST_CONTROL] = {.name = "control", .family = "URBs"},
    [KP_REQUEST_BULK_IN] = {.name = "bulk-in", .has_no_usual = true},
    [KP_REQUEST_BULK_OUT] = {.name = "bulk-out"},
    [KP_REQUEST_INTERRUPT] = {.name = "interrupt", .has_no_usual = true, .is_idle = true},
    [KP_REQUEST_ISOCHRONOUS] = {.name = "isochronous", .has_no_usual = true},
    [KP_REQUEST_I2C] = {.name = "i2c", .family = "I2C transfers"},
    [KP_REQUEST_SPI] = {.name = "spi", .family = "SPI messages"},
    [KP_REQUEST_STOPPED] = {.name = "stopped", .family = "stopped queues"},
    [KP_REQUEST_PROBE] = {.name = "probe", .family = "probes", .has_no_usual = true},
    [KP_REQUEST_SUSPEND] = {.name = "suspend", .family = "system sleep", .has_no_usual = true},
    [KP_REQUEST_RESUME] = {.name = "resume", .has_no_usual = true},
    [KP_REQUEST_RUNTIME_SUSPEND] = {.name = "runtime-suspend",
                                    .family = "runtime PM",
                                    .has_no_usual = true},
    [KP_REQUEST_RUNTIME_RESUME] = {.name = "runtime-resume", .has_no_usual = true},
    [KP_REQUEST_OWN] = {.name = "kprof_begin"},
};

static const struct kp_detail drop_stages[KP_DROP_STAGES] = {
    [KP_DROP_TRANSMIT] = {.name = "transmit", .family = "dropped packets"},
    [KP_DROP_RECEIVE] = {.name = "receive"},
    [KP_DROP_ELSEWHERE] = {.name = "other"},
};

static const struct kp_detail stall_details[KP_STALL_DETAILS] = {
    [KP_TRIGGER_REQUEST] = {.name = "request"},
    [KP_TRIGGER_WAIT] = {.name = "wait"},
    [KP_TRIGGER_HANDLER] = {.name = "handler"},
    [KP_TRIGGER_BLOCK_TIMEOUT] = {.name = "block-timeout"},
    [KP_TRIGGER_TRANSMIT_TIMEOUT] = {.name = "transmit-timeout"},
    [KP_TRIGGER_WARNING] = {.name = "warning"},
    [KP_TRIGGER_HUNG_TASK] = {.name = "hung-task"},
    [KP_TRIGGER_SNAPSHOT] = {.name = "snapshot"},
    [KP_STALL_OF_HOST] = {.name = "host", .is_sequel = true},
    [KP_STALL_MENTION] = {.name = "mention", .is_sequel = true},
};

#define SEQUEL(text) .name = (text), .is_sequel = true, .lost = KP_LOST_FREES

static const struct kp_detail allocation_states[KP_ALLOCATION_STATES] = {
    [KP_ALLOCATED] = {.name = "allocated",
                      .lost = KP_LOST_ALLOCATIONS,
                      .live = 1,
                      .held = 1,
                      .once_past = KP_PAST_ALLOCATED},
    [KP_FREED] = {SEQUEL("freed"), .live = -1, .once_past = KP_PAST_FREED},
    [KP_OUTLIVED] = {SEQUEL("outlived"), .leaked = 1, .once_past = KP_PAST_OUTLIVED},
    [KP_OUTLIVED_FREED] = {SEQUEL("outlived freed"), .leaked = -1,
                           .once_past = KP_PAST_OUTLIVED_FREED},
    [KP_RELEASED] = {.name = "released",
                     .is_sequel = true,
                     .held = -1,
                     .once_past = KP_PAST_RELEASED},
    [KP_INHERITED] = {.name = "inherited",
                      .is_sequel = true,
                      .lost = KP_LOST_ALLOCATIONS,
                      .live = 1,
                      .held = 1,
                      .once_past = KP_PAST_INHERITED},
    [KP_BOUNCED] = {.name = "bounced", .is_sequel = true, .is_bounce = true},
    [KP_PAST_ALLOCATED] = {.name = "allocated", .unknown = 1},
    [KP_PAST_FREED] = {SEQUEL("freed"), .unknown = -1},
    /* No module is left to free a leak. */
    [KP_PAST_OUTLIVED] = {SEQUEL("outlived"), .live = 1, .leaked = 1, .unknown = -1},
    [KP_PAST_OUTLIVED_FREED] = {SEQUEL("outlived freed"), .live = -1, .leaked = -1, .unknown = 1},
    [KP_PAST_RELEASED] = {SEQUEL("released")},
    [KP_PAST_INHERITED] = {SEQUEL("inherited"), .unknown = 1},
};

const struct kp_kind kp_kinds[KP_STACK_KINDS] = {
    [KP_STACK_SAMPLES] =
        {
            .name = "samples",
            .noun = "sample",
            .unit = KP_WEIGHT_OF_EVENT,
            DETAILS(sample_details),
            .counts_samples = true,
            .rollups = (1 << KP_ROLLUP_LEVELS) - 1,
        },
    [KP_STACK_WAITS] =
        {
            .name = "waits",
            .noun = "wait",
            .recorded = KP_RECORDED_WAITS,
            .option = "--waits",
            .help = "also record where tasks wait, requests, and dropped packets",
            .unit = KP_WEIGHT_NANOSECONDS,
            DETAILS(wait_reasons),
            .is_off_cpu = true,
            .file = LABEL("[waits]"),
            .is_backdated = true,
            .rollups = 1 << KP_ROLLUP_STACKS | 1 << KP_ROLLUP_WHOLE,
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
            .rollups = 1 << KP_ROLLUP_STACKS | 1 << KP_ROLLUP_WHOLE,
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
            .rollups = 1 << KP_ROLLUP_STACKS | 1 << KP_ROLLUP_WHOLE,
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
            .rollups = 1 << KP_ROLLUP_STACKS | 1 << KP_ROLLUP_WHOLE,
            .gives_way = true,
        },
    [KP_STACK_MAPPINGS] =
        {
            .name = "dma-mappings",
            .noun = "DMA mapping record",
            .recorded = KP_RECORDED_MAPPINGS,
            .option = "--memory",
            .unit = KP_WEIGHT_BYTES,
            DETAILS(allocation_states),
            .has_balances = true,
            .file = LABEL("[dma-mappings]"),
            .is_backdated = true,
            .rollups = 1 << KP_ROLLUP_STACKS | 1 << KP_ROLLUP_WHOLE,
            .gives_way = true,
        },
    [KP_STACK_REQUESTS] =
        {
            .name = "requests",
            .noun = "request",
            .recorded = KP_RECORDED_REQUESTS,
            .option = "--waits",
            .unit = KP_WEIGHT_NANOSECONDS,
            DETAILS(operations),
            .is_span = true,
            .file = LABEL("[requests]"),
            .is_backdated = true,
            .rollups = 1 << KP_ROLLUP_STACKS | 1 << KP_ROLLUP_WHOLE,
            .gives_way = true,
        },
    [KP_STACK_DROPS] =
        {
            .name = "drops",
            .noun = "drop",
            .recorded = KP_RECORDED_DROPS,
            .option = "--waits",
            .unit = KP_WEIGHT_EVENTS,
            DETAILS(drop_stages),
            .file = LABEL("[drops]"),
            .is_backdated = true,
            .rollups = 1 << KP_ROLLUP_STACKS | 1 << KP_ROLLUP_WHOLE,
            .gives_way = true,
        },
    [KP_STACK_STALLS] =
        {
            .name = "stalls",
            .noun = "stall",
            .recorded = KP_RECORDED_STALLS,
            .option = "--waits",
            .unit = KP_WEIGHT_NANOSECONDS,
            DETAILS(stall_details),
            .file = LABEL("[stalls]"),
            .is_backdated = true,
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
