/*
 * The kernel's debug options that take time, by the functions that exist only with them.
 *
 *     kp_debug_option_name(kp_debug_option_of("__asan_load8"))    // "CONFIG_KASAN"
 */
#ifndef KP_KERNEL_DEBUG_OPTIONS_H
#define KP_KERNEL_DEBUG_OPTIONS_H

#include <stdbool.h>

enum kp_debug_option {
    KP_NO_DEBUG_OPTION,
    KP_DEBUG_KASAN,
    KP_DEBUG_LOCKDEP,
    KP_DEBUG_KCSAN,
    KP_DEBUG_KMSAN,
    KP_DEBUG_KCOV,
    KP_DEBUG_KMEMLEAK,
    KP_DEBUG_OBJECTS,
    KP_DEBUG_DMA,
    KP_DEBUG_SLUB,
    KP_DEBUG_PAGEALLOC,
    KP_DEBUG_PREEMPT,
    KP_DEBUG_OPTIONS
};

enum kp_debug_option kp_debug_option_of(const char *function);
const char *kp_debug_option_name(enum kp_debug_option option);
/* Whether only a kernel that checks every lock or every access to memory has this function. */
bool kp_debug_function_slows_all(const char *function);

#endif
