#include "kernel/debug_options.h"

#include <string.h>

#include "kernel/roles.h"

#define OPTION(text, ...)                                                                          \
    {                                                                                              \
        .name = (text), .functions = (const char *const[])                                         \
        {                                                                                          \
            __VA_ARGS__, NULL                                                                      \
        }                                                                                          \
    }

/* The ways in are enough, as all that they call counts with them. */
static const struct {
    const char *name;
    const char *const *functions;
} options[KP_DEBUG_OPTIONS] = {
    [KP_DEBUG_KASAN] =
        OPTION("CONFIG_KASAN", "__asan_*", "__hwasan_*", "kasan_*", "__kasan_*", "qlist_free_all"),
    [KP_DEBUG_LOCKDEP] = OPTION(
        "CONFIG_PROVE_LOCKING", "lock_acquire", "lock_acquired", "lock_contended", "lock_release",
        "lock_is_held_type", "lock_pin_lock", "lock_unpin_lock", "__lock_acquire",
        "lockdep_hardirqs_*", "lockdep_softirqs_*", "lockdep_init_map_type", "trace_hardirqs_*",
        "debug_lockdep_rcu_enabled", "rcu_read_lock_held", "rcu_read_lock_bh_held",
        "rcu_read_lock_sched_held", "rcu_read_lock_any_held", "debug_check_no_locks_freed",
        "fs_reclaim_acquire", "fs_reclaim_release"),
    [KP_DEBUG_KCSAN] = OPTION("CONFIG_KCSAN", "__tsan_*", "kcsan_*", "__kcsan_*"),
    [KP_DEBUG_KMSAN] = OPTION("CONFIG_KMSAN", "__msan_*", "kmsan_*"),
    [KP_DEBUG_KCOV] = OPTION("CONFIG_KCOV", "__sanitizer_cov_*"),
    [KP_DEBUG_KMEMLEAK] = OPTION("CONFIG_DEBUG_KMEMLEAK", "kmemleak_alloc*", "kmemleak_free*",
                                 "kmemleak_vmalloc", "kmemleak_scan*"),
    [KP_DEBUG_OBJECTS] =
        OPTION("CONFIG_DEBUG_OBJECTS", "debug_object_*", "debug_check_no_obj_freed"),
    [KP_DEBUG_DMA] = OPTION("CONFIG_DMA_API_DEBUG", "debug_dma_*"),
    [KP_DEBUG_SLUB] = OPTION("slub_debug", "alloc_debug_processing", "free_debug_processing",
                             "free_to_partial_list", "check_object", "set_track_prepare"),
    [KP_DEBUG_PAGEALLOC] = OPTION("CONFIG_DEBUG_PAGEALLOC", "__kernel_map_pages"),
    [KP_DEBUG_PREEMPT] = OPTION("CONFIG_DEBUG_PREEMPT", "check_preemption_disabled",
                                "debug_smp_processor_id", "__this_cpu_preempt_check"),
};

enum kp_debug_option kp_debug_option_of(const char *function)
{
    for (enum kp_debug_option option = KP_NO_DEBUG_OPTION + 1; option < KP_DEBUG_OPTIONS; option++)
        for (const char *const *name = options[option].functions; *name; name++)
            if (kp_function_matches(*name, function))
                return option;
    return KP_NO_DEBUG_OPTION;
}

const char *kp_debug_option_name(enum kp_debug_option option)
{
    return options[option].name;
}

bool kp_debug_function_slows_all(const char *function)
{
    static const char *const signs[] = {"lock_acquire", "kasan_report", "__kcsan_check_access",
                                        "kmsan_report"};

    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (strcmp(function, signs[i]) == 0)
            return true;
    return false;
}
