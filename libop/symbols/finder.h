/*
 * All the places where a report looks for a build's files: kept copies, this machine, debuginfod.
 */
#ifndef KP_SYMBOLS_FINDER_H
#define KP_SYMBOLS_FINDER_H

#include "image/search.h"
#include "store/session.h"

struct kp_finder {
    KP_VEC(const struct kp_session *) sessions;
    struct kp_search search;
    const struct kp_notes *notes;
    bool mangled;       /* leave C++ names as they are */
    bool server_failed; /* debuginfod is not asked again */
};

/* A file of this build that has `part`, from this machine, or NULL. */
struct kp_elf *kp_finder_find(struct kp_finder *finder, const struct kp_image *image,
                              enum kp_part part, const char *link);
/* The same from the servers in DEBUGINFOD_URLS. */
struct kp_elf *kp_finder_download(struct kp_finder *finder, const struct kp_image *image,
                                  enum kp_part part);
void kp_finder_release(struct kp_finder *finder);

#endif
