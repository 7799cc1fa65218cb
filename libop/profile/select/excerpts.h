/*
 * Cuts the excerpts that a selection names out of their binaries: built-in drivers, and what
 * source: and function: leave of the rest. Each becomes an image of its own in the set, selected
 * in place of its binary:
 *
 *     kp_report rtc_cmos dpNic        vmlinux, [dpNic], [rtc_cmos]
 *     kp_report dpNic source:rx.c     vmlinux, dpNic, [dpNic]
 *
 * The second keeps the name of its binary, so that a label means the same when it is pasted beside
 * the tags. The loader puts each frame into the image whose ranges hold it. From there on nothing
 * tells such a driver from a module.
 */
#ifndef KP_PROFILE_SELECT_EXCERPTS_H
#define KP_PROFILE_SELECT_EXCERPTS_H

#include "image/excerpt.h"
#include "profile/select/image_set.h"
#include "symbols/binary.h"

/* It borrows all of these. The first five are what the set was chosen with. */
struct kp_excerpt_request {
    struct kp_image_set *images;
    const struct kp_session_set *sessions;
    const kp_slices *ranges;
    const struct kp_selection *selection;
    bool stacks;
    bool is_live; /* only the last seconds are known, so what is missing may yet turn up */
    struct kp_binary *(*lend)(void *context, const struct kp_image *image);
    void *context;
};

/* Call it once, after kp_image_set_choose(). It warns of the words that still mean nothing. */
KP_RESULT kp_excerpts_choose(const struct kp_excerpt_request *request);
/* The position of the image that has this location of the binary at position `whole`. */
uint32_t kp_excerpts_image_at(const struct kp_image_set *images, uint32_t whole,
                              const char *section, uint64_t offset);

/* The binary whose files have an image's code. */
static inline const struct kp_image *kp_whole_image(const struct kp_profile_image *image)
{
    return image->excerpt ? &image->excerpt->whole : &image->image;
}

#endif
