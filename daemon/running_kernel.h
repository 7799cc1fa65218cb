/* Which build the running kernel is, and what its functions are called. */
#ifndef KP_DAEMON_RUNNING_KERNEL_H
#define KP_DAEMON_RUNNING_KERNEL_H

#include "daemon/source/source.h"
#include "image/search.h"

/*
 * Also checks --vmlinux and --map-file against it. A kernel with no build id gets one that is made
 * up from /proc/version. The caller releases `kernel`, after an error too.
 */
KP_RESULT running_kernel_identify(const struct kp_recording_options *options,
                                  const struct kp_notes *notes, struct kp_image *kernel);
/* Those checks alone, which give `kernel` the path of --vmlinux. */
KP_RESULT running_kernel_check_files(const struct kp_recording_options *options,
                                     const struct kp_notes *notes, struct kp_image *kernel);
/*
 * Fills an empty `table`, which stays the caller's, and tells the recorder. It comes from the
 * snapshot in the session directory `dir`, or else from kallsyms, and is then saved there. Where
 * the kernel hides its addresses it stays empty, which is a warning and no error.
 */
KP_RESULT running_kernel_read_symbols(const struct sources *sources,
                                      const struct kp_recording_options *options,
                                      const struct kp_image *kernel, int dir,
                                      struct kp_symtab *table);

/*
 * The files that say which code --driver means are on the desktop. So a board sends its kernel's
 * symbols, and then asks for the ranges. running_kernel_read_symbols() does both.
 */
KP_RESULT running_kernel_ask_desktop(const struct sources *sources, const struct kp_image *kernel);

/* It borrows all of these. */
struct board_kernel {
    const struct kp_recording_options *options;
    const struct kp_image *kernel;
    struct kp_search *search;
    const struct kp_notes *notes;
    int dir;
};

/* Also adds the build tree's modules.builtin.ranges to the snapshot, and checks --map-file. */
KP_RESULT running_kernel_answer_board(const struct board_kernel *board, struct kp_buf *answer);

#endif
