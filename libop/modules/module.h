/*
 * One load of a module, or one piece of generated code: which addresses it holds, and for how long.
 *
 * A watcher creates it, adds its sections, finishes it, adds its symbols and hands it to the
 * listener. Once it is a kernel map's, only `until` and the image's path change.
 */
#ifndef KP_MODULES_MODULE_H
#define KP_MODULES_MODULE_H

#include "base/clock.h"
#include "image/proc_text.h"
#include "image/region.h"

#define KP_THIS_MODULE_SECTION ".gnu.linkonce.this_module"

struct kp_address_range {
    uint64_t start, size;
};

struct kp_module_section {
    uint64_t address;
    char *name;
    struct kp_region region; /* set when the module is finished */
};

/* Init text is freed as soon as the init function has returned, and soon used again. */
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
    uint64_t this_module;                      /* the address of its struct module, or 0 */

    /* What a watcher has found besides. The listener takes what it needs. */
    uint64_t loaded_at;      /* 0 if it was found already loaded */
    uint32_t loader;         /* the thread, or 0 */
    struct kp_strings paths; /* one may be its file, as the process `loader_tgid` sees it */
    uint32_t loader_tgid;
    struct kp_symtab symbols;    /* not finished, so it has every alias */
    bool symbols_left_out;       /* the BPF ring had no room for all */
    enum kp_stripping stripping; /* of symbols without sizes; those with sizes need no trust */
    bool has_call_sites;
    KP_VEC(uint64_t) call_sites; /* ftrace's, in no order */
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
 * Adds a symbol to the finished module, by its address in memory. A size of 0 means that it is not
 * known. `file` is a position in the text of `symbols`.
 */
void kp_module_add_symbol(struct kp_module *module, const char *name,
                          struct kp_address_range extent, uint32_t file);
/* It holds no address after `time`. */
void kp_module_end(struct kp_module *module, uint64_t time);

static inline bool kp_module_is_live(const struct kp_module *module)
{
    return module->until[KP_MODULE_TEXT] == KP_FOREVER;
}

#endif
