/*
 * The last places to look for a module that was loaded before the recording, so that no file of it
 * was kept: where the directory's sessions saw a module of that name loaded from, and below the
 * current folder. Each of the two is listed once, for a bounded time. Only the build id decides.
 */
#ifndef KP_SYMBOLS_BUILD_FOLDERS_H
#define KP_SYMBOLS_BUILD_FOLDERS_H

#include "image/search.h"

/* A zeroed one has listed nothing yet. */
struct kp_build_folders {
    struct kp_file_list loaded_earlier, below;
};

/* These two return a file of the module's build that has `part`, or NULL. */
struct kp_elf *kp_find_where_last_loaded(struct kp_build_folders *folders, const char *session_dir,
                                         const struct kp_image *module, enum kp_part part);
struct kp_elf *kp_find_below_current_folder(struct kp_build_folders *folders,
                                            const struct kp_image *module, enum kp_part part);
void kp_build_folders_release(struct kp_build_folders *folders);

#endif
