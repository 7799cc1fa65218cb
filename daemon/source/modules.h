/*
 * The module watcher of libop/modules as a source. It gives the recorder each module with its
 * symbols, has its file kept, and passes drivers' requests on.
 */
#ifndef KP_DAEMON_SOURCE_MODULES_H
#define KP_DAEMON_SOURCE_MODULES_H

#include "daemon/source/source.h"
#include "modules/listener.h"

/* Makes it the first of the sources. Without BPF, a note says why, and what that costs. */
void module_watcher_open(struct sources *sources, const struct kp_recording_options *options);
/* The first half of that, for tests: a source with no watcher, which listens to `setup`. */
const struct kp_watcher_setup *module_source_add(struct sources *sources);

#endif
