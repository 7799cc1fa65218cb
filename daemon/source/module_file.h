/*
 * Gets hold of the file that a module was loaded from, at once, as a rebuild may be coming. The
 * kernel keeps no path for a module, so the files that its loader had open are tried.
 */
#ifndef KP_DAEMON_SOURCE_MODULE_FILE_H
#define KP_DAEMON_SOURCE_MODULE_FILE_H

#include "daemon/source/source.h"

/*
 * Takes over `paths`, which are as the process `loader` sees them, and copies `module`. The reading
 * is slow work. When it is done the recorder gets the path and a copy in memory, which is stored
 * only if the module has a sample. Of an installed module it gets the path alone.
 */
void module_file_keep(const struct sources *sources, const struct kp_image *module, uint32_t loader,
                      struct kp_strings *paths);

#endif
