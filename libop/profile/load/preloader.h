/*
 * Reads the symbols of a profile's binaries on other threads while its blocks are still being added
 * up. Without it, a function report on 15 s of compiles at 10 kHz takes 1.2 times as long.
 *
 * It changes no output. It asks no server, and throws away a binary if there is anything to say of
 * it. The symbolizer then reads that one itself, and says it at the usual moment.
 */
#ifndef KP_PROFILE_LOAD_PRELOADER_H
#define KP_PROFILE_LOAD_PRELOADER_H

#include "profile/profile.h"

struct kp_preloader;

/*
 * Calls `load` on this thread, and returns when all that it has requested is read. `preloader` is
 * NULL if there are no threads to spare, or the query is not by function or line.
 */
KP_RESULT kp_preloader_run(struct kp_profile *profile,
                           struct kp_error *(*load)(void *context, struct kp_preloader *preloader),
                           void *context);
/* Only `load` may call it. The result goes to the profile's reading. Repeats cost nothing. */
void kp_preloader_request(struct kp_preloader *preloader, uint32_t image);

#endif
