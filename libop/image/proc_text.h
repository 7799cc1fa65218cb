/*
 * The kernel's text files about code: kallsyms (and System.map), /proc/modules and
 * /proc/PID/maps. Each parser cuts one line up in place and returns false if it makes no sense.
 */
#ifndef KP_IMAGE_PROC_TEXT_H
#define KP_IMAGE_PROC_TEXT_H

#include "base/error.h"
#include "image/symtab.h"

struct kp_ksym {
    uint64_t address;
    bool code;
    const char *name;
    const char *module; /* empty for the kernel itself */
};

struct kp_listed_module {
    const char *name;
    uint64_t size, address; /* the address is 0 where the kernel hides it */
    bool live;
};

struct kp_listed_mapping {
    uint64_t start, end, offset, inode;
    bool executable;
    const char *path;
};

bool kp_parse_ksym(char *line, struct kp_ksym *symbol);
bool kp_parse_listed_module(char *line, struct kp_listed_module *module);
bool kp_parse_listed_mapping(char *line, struct kp_listed_mapping *mapping);

/* Calls `visit` for each symbol in the file, until it returns false. */
KP_RESULT kp_kallsyms_read(const char *path, bool (*visit)(void *context, const struct kp_ksym *),
                           void *context);
/* The address of _stext, reading no further than it must; 0 if it is hidden or missing. */
uint64_t kp_kallsyms_text_start(const char *path);
/* The kernel's own functions, in section "" and counted from _stext. */
KP_RESULT kp_kallsyms_kernel_table(const char *path, struct kp_symtab *table);

/*
 * kallsyms has no sizes, so in a module that was stripped of its local symbols the others would
 * seem to cover the missing functions. A listing is trusted only if it has a symbol that is always
 * local: a note, which every module has but only CONFIG_KALLSYMS_ALL lists, or a part that the
 * compiler split off.
 */
struct kp_strip_check {
    struct kp_names with_data, with_locals;
};

enum kp_stripping {
    KP_UNSTRIPPED,
    KP_PERHAPS_STRIPPED,
    KP_STRIPPED
};

void kp_strip_check_add(struct kp_strip_check *check, const struct kp_ksym *symbol);
enum kp_stripping kp_strip_check_judge(const struct kp_strip_check *check, const char *module);
void kp_strip_check_release(struct kp_strip_check *check);

#endif
