/* The functions in a module's .ko file. */
#ifndef KP_TRACE_TARGET_MODULE_FILE_H
#define KP_TRACE_TARGET_MODULE_FILE_H

#include "image/elf_file.h"
#include "trace/target/live_symbols.h"

/* A section's number and an offset in it, as one number that sorts by both. */
#define KP_FILE_LOCATION(section, offset)                                                          \
    ((uint64_t)(section) << 40 | ((uint64_t)(offset)&0xffffffffff))

/* Its strings are never NULL. They belong to the file, and so to its thread. */
struct kp_file_function {
    uint64_t location, size;
    const char *name, *section;
    bool shared_name; /* another function has it too */
};

/* By location; of aliases, the best name first. */
typedef KP_VEC(struct kp_file_function) kp_file_functions;

void kp_module_file_list_functions(const struct kp_elf *file, kp_file_functions *functions);
/*
 * Without CONFIG_KALLSYMS_ALL, kallsyms has no data symbols (is_core_symbol() in
 * kernel/module/kallsyms.c), and so does not show whether a module is stripped. This takes that
 * and its functions' sizes from its file.
 */
void kp_module_file_complete(const struct kp_elf *file, struct kp_live_module *module);
/* The name that a file loads under, which the caller frees. NULL if it is no module's. */
char *kp_module_file_name(const char *path);

#endif
