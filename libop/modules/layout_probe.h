/*
 * Where a module's sections were put, told by a kprobe, for kernels on which BPF cannot be used.
 *
 * Without BTF the layout of struct module is unknown. But module_finalize(hdr, sechdrs, mod) is
 * given the module's ELF section headers with their final addresses, and the ELF standard fixes
 * their layout. So a kprobe event can copy out each section's address and first bytes, before any
 * of its code runs. The sections' names cannot be reached that way, and have to come from the
 * module's file.
 */
#ifndef KP_MODULES_LAYOUT_PROBE_H
#define KP_MODULES_LAYOUT_PROBE_H

#include "event/tracepoint.h"
#include "image/image.h"

/*
 * As many as fit into a PERF_MAX_TRACE_SIZE of 2048 bytes, as Linux 5.10 was first released with.
 */
enum {
    KP_LAYOUT_SECTIONS = 54
};

/* A plain value. With `section_count` 0, nothing is known. */
struct kp_module_layout {
    uint32_t section_count;                 /* of the file, which may be above KP_LAYOUT_SECTIONS */
    uint64_t addresses[KP_LAYOUT_SECTIONS]; /* by section number */
    uint32_t id_section; /* the number of the build id's note; 0 if none was seen */
    struct kp_build_id id;
};

/*
 * Defines the kprobe event in tracefs. All watchers share one definition, which costs nothing while
 * no one has it open, so one that a killed process has left is used again.
 */
KP_RESULT kp_layout_probe_define(struct kp_tracepoint *probe);
/* Call when its perf events are closed. The kernel keeps it while another watcher has it open. */
void kp_layout_probe_remove(void);
/* `record` is the raw data of one of the probe's samples. */
struct kp_module_layout kp_layout_probe_decode(const struct kp_tracepoint *probe,
                                               struct kp_cursor record);

#endif
