/*
 * Finds the functions of a module whose caller has to be recorded.
 *
 * function_graph does not say who made a call (struct ftrace_graph_ent), and recording that costs
 * about half as much again. But if nothing refers to a function except direct calls from traced
 * ones, its caller is the traced call that it lies in. Every other function is an entry point: it
 * is exported, its address is taken, or untraced code calls it. In doubt, a function counts as one.
 */
#ifndef KP_TRACE_TARGET_ENTRY_POINTS_H
#define KP_TRACE_TARGET_ENTRY_POINTS_H

#include "image/elf_file.h"

/*
 * Adds the names of the functions that are no entry points to `internal`. `traced` names those
 * whose every call will be seen from its entry on. Only x86-64 and arm64 code is understood.
 */
void kp_find_internal_functions(const struct kp_elf *module, const struct kp_names *traced,
                                struct kp_names *internal);

#endif
