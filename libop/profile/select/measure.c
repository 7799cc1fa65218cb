#include "profile/select/measure.h"

#include <assert.h>

#define AT(field) offsetof(struct kp_measure_options, field)
#define KIND(name) (1U << KP_STACK_##name)

const struct kp_option kp_measure_option_table[] = {
    {"waits", 0, KP_OPTION_FLAG, AT(given[KP_MEASURE_WAITS]), NULL,
     "show time spent off the CPU: locks, sleeps, I/O, preemption"},
    {"wall", 0, KP_OPTION_FLAG, AT(given[KP_MEASURE_WALL]), NULL,
     "show running and waiting together"},
    {"irqs-off", 0, KP_OPTION_FLAG, AT(given[KP_MEASURE_IRQS_OFF]), NULL,
     "show time spent with interrupts off"},
    {"memory", 0, KP_OPTION_FLAG, AT(given[KP_MEASURE_MEMORY]), NULL,
     "show the memory that modules allocated"},
    {"idle-waits", 0, KP_OPTION_FLAG, AT(idle_waits), NULL,
     "with --waits or --wall, also count threads that wait for work"},
    {0},
};

const struct kp_measure_info *kp_measure_info(enum kp_measure measure)
{
    static const struct kp_measure_info measures[KP_MEASURES] = {
        [KP_MEASURE_RUNNING] = {"running", "samples", "samples", NULL, 0, KIND(SAMPLES), true},
        [KP_MEASURE_WAITS] = {"waits", "time off the CPU", "waits", "--waits", KP_RECORDED_WAITS,
                              KIND(WAITS) | KIND(QUEUE_DELAYS)},
        [KP_MEASURE_WALL] = {"wall", "time running or waiting", NULL, "--waits", KP_RECORDED_WAITS,
                             KIND(SAMPLES) | KIND(WAITS)},
        [KP_MEASURE_IRQS_OFF] = {"irqs-off", "time with interrupts off", "windows", NULL,
                                 KP_RECORDED_IRQS_OFF, KIND(SAMPLES), true},
        [KP_MEASURE_MEMORY] = {"memory", "allocated memory", "allocations", "--memory",
                               KP_RECORDED_ALLOCATIONS, KIND(ALLOCATIONS)},
        [KP_MEASURE_QUEUE_DELAYS] = {"queue-delays", "time in queues", "delays", "--waits",
                                     KP_RECORDED_QUEUE_DELAYS, KIND(QUEUE_DELAYS)},
        [KP_MEASURE_CPU_TIME] = {"cpu-time", "time on the CPU", "samples", NULL, 0, KIND(SAMPLES),
                                 true},
    };

    assert(measure < KP_MEASURES);
    return &measures[measure];
}

const char *kp_wait_reason_name(enum kp_wait_reason reason)
{
    static const char *const names[KP_WAIT_REASONS] = {
        [KP_WAIT_OTHER] = "other",      [KP_WAIT_MUTEX] = "mutex",
        [KP_WAIT_RWSEM] = "rwsem",      [KP_WAIT_COMPLETION] = "completion",
        [KP_WAIT_QUEUE] = "wait queue", [KP_WAIT_SLEEP] = "sleep",
        [KP_WAIT_IO] = "I/O",           [KP_WAIT_PREEMPTED] = "preempted",
        [KP_WAIT_FOR_WORK] = "idle"};

    assert(reason < KP_WAIT_REASONS);
    return names[reason];
}

const char *kp_queue_name(enum kp_queue queue)
{
    static const char *const names[KP_QUEUES] = {[KP_QUEUE_WORK] = "work item",
                                                 [KP_QUEUE_TASKLET] = "tasklet",
                                                 [KP_QUEUE_IRQ_THREAD] = "irq thread"};

    assert(queue < KP_QUEUES);
    return names[queue];
}
