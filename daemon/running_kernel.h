/* Which build the running kernel is, and what its functions are called. */
#ifndef KP_DAEMON_RUNNING_KERNEL_H
#define KP_DAEMON_RUNNING_KERNEL_H

#include "daemon/source/source.h"

/*
 * Also checks --vmlinux and --map-file against it. A kernel with no build id gets one that is made
 * up from /proc/version. The caller releases `kernel`, after an error too.
 */
KP_RESULT running_kernel_identify(const struct kp_recording_options *options,
                                  const struct kp_notes *notes, struct kp_image *kernel);
/* The part of that for --vmlinux, which gives `kernel` that path. */
KP_RESULT running_kernel_check_vmlinux(const char *path, const struct kp_notes *notes,
                                       struct kp_image *kernel);
/*
 * Fills an empty `table`, which stays the caller's, and tells the recorder. It comes from the
 * snapshot in the session directory `dir`, or else from kallsyms, and is then saved there. Where
 * the kernel hides its addresses it stays empty, which is a warning and no error.
 */
KP_RESULT running_kernel_read_symbols(const struct sources *sources,
                                      const struct kp_recording_options *options,
                                      const struct kp_image *kernel, int dir,
                                      struct kp_symtab *table);

#endif
