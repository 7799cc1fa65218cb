/*
 * One load of a module, or one piece of generated code: which addresses it holds, and for how long.
 *
 * A watcher creates it, adds its sections, finishes it and hands it to the recorder. From then on
 * it is the kernel map's, and only `until` and the image's path change.
 */
#ifndef KP_RECORD_MODULE_H
#define KP_RECORD_MODULE_H

#include "image/symtab.h"
#include "store/format/block.h"

struct kp_address_range {
    uint64_t start, size;
};

struct kp_module_section {
    uint64_t address;
    char *name;
    struct kp_region region; /* set when the module is finished */
};

/* Init text is freed as soon as the init function has returned, and its addresses are used again.
 */
enum {
    KP_MODULE_TEXT,
    KP_MODULE_INIT,
    KP_MODULE_RANGES
};

struct kp_module {
    struct kp_image image;
    uint64_t handle; /* tells it from all others that are loaded at the same time */
    struct kp_address_range ranges[KP_MODULE_RANGES];
    uint64_t from, until[KP_MODULE_RANGES];    /* monotonic, and both ends count */
    KP_VEC(struct kp_module_section) sections; /* once finished: those with code, by address */
};

struct kp_module *kp_module_create(const char *name, uint64_t handle);
void kp_module_destroy(struct kp_module *module);
KP_DEFINE_AUTO(kp_module)

void kp_module_add_section(struct kp_module *module, const char *name, uint64_t address);
/* Call when its image, ranges and sections are complete. */
void kp_module_finish(struct kp_module *module);
/* The section of code at `address`, and where that ends. NULL if there is none. */
const struct kp_module_section *kp_module_section_at(const struct kp_module *module,
                                                     uint64_t address, uint64_t *end);
/*
 * Adds a symbol, by its address in memory, to a table of the finished module's symbols. A size of
 * 0 means that it is not known. `file` is a position in the table's text.
 */
void kp_module_add_symbol(const struct kp_module *module, struct kp_symtab *table, const char *name,
                          struct kp_address_range extent, uint32_t file);
/* It holds no address after `time`. */
void kp_module_end(struct kp_module *module, uint64_t time);

static inline bool kp_module_is_live(const struct kp_module *module)
{
    return module->until[KP_MODULE_TEXT] == KP_FOREVER;
}

#endif
