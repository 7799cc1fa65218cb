/* The functions in a module's .ko file. */
#ifndef KP_TRACE_TARGET_MODULE_FILE_H
#define KP_TRACE_TARGET_MODULE_FILE_H

#include "image/elf_file.h"
#include "trace/target/live_symbols.h"

/* A section's number and an offset in it, as one number that sorts by both. */
#define KP_FILE_PLACE(section, offset)                                                             \
    ((uint64_t)(section) << 40 | ((uint64_t)(offset)&0xffffffffff))

/* Its strings are never NULL. They belong to the file, and so to its thread. */
struct kp_file_function {
    uint64_t place, size;
    const char *name, *section;
    uint64_t offset;
    bool shared_name; /* another function has it too */
};

/* By place; of aliases, the best name first. */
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

/* The layout owns it and its name. */
struct kp_loaded_section {
    char *name;
    uint64_t address;
};

/*
 * What sysfs showed of one load of a module: either its id and all its sections, or nothing. It
 * owns the names, and belongs to the traced module.
 */
struct kp_module_layout {
    struct kp_build_id id;
    KP_VEC(struct kp_loaded_section) sections;
};

/* `directory` is like /sys/module/NAME, and may vanish at any moment. */
void kp_module_layout_read(struct kp_module_layout *layout, const char *directory);
/* Leaves it empty. */
void kp_module_layout_release(struct kp_module_layout *layout);
/* Whether the init function lies at this address. If not, the layout is that of another load. */
bool kp_module_layout_fits(const struct kp_module_layout *layout, const struct kp_elf *file,
                           uint64_t init_address);

bool kp_module_file_has_init(const struct kp_elf *file);
/*
 * Adds the module that was loaded from this file to `symbols`. With an empty layout, only the
 * section of its init function is placed, from that function's address.
 */
struct kp_live_module *kp_module_file_place(const struct kp_elf *file, const char *name,
                                            const struct kp_module_layout *layout,
                                            uint64_t init_address, struct kp_live_symbols *symbols);

#endif
