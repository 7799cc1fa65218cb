/* Locations in code, which hold whatever address the code is loaded at. */
#ifndef KP_IMAGE_REGION_H
#define KP_IMAGE_REGION_H

#include "base/map.h"
#include "image/driver_ranges.h"
#include "image/image.h"

/* A section of an image. It borrows both. Make one with kp_region_make(). */
struct kp_region {
    const struct kp_image *image;
    const char *section;
    uint64_t hash; /* stands for both, and so covers the image's symbols as well as its build id */
    const struct kp_driver_ranges *drivers; /* set in the recorder's region of the kernel */
};

/* One entry of a call stack. */
struct kp_frame {
    const struct kp_region *region;
    uint64_t offset; /* of the instruction: one less than a return address */
};

static inline struct kp_region kp_region_make(const struct kp_image *image, const char *section)
{
    uint64_t hash = kp_hash_bytes(kp_image_hash(image) ^ image->id.symbol_hash, image->id.bytes,
                                  image->id.size);

    return (struct kp_region){
        .image = image, .section = section, .hash = kp_hash_string(hash, section)};
}

#endif
