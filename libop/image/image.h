/*
 * An image is one build of one binary. Its kind and build id identify it. Name and path are hints,
 * as builds share them, except that one with no id goes by its name.
 */
#ifndef KP_IMAGE_IMAGE_H
#define KP_IMAGE_IMAGE_H

#include "base/index.h"
#include "image/build_id.h"

/* These numbers are stored in files. */
enum kp_image_kind {
    KP_IMAGE_KERNEL, /* offsets count from _stext */
    KP_IMAGE_MODULE, /* offsets count from the start of a named section */
    KP_IMAGE_USER,   /* offsets are positions in the file */
    KP_IMAGE_LABEL,  /* no binary: identified by name, and its "sections" are labels to print */
    KP_IMAGE_KINDS
};

#define KP_LABEL_UNKNOWN "[unknown]"
#define KP_LABEL_FIELD "[field]" /* its sections are a field and its value: "reason=NO_SOCKET" */
#define KP_LABEL_BPF "[bpf]"
#define KP_LABEL_TRAMPOLINES "[trampolines]"
#define KP_LABEL_OWN "[kprof]"  /* stands in a stack for what kprof itself has caused */
#define KP_OWN_PROGRAM "kprof:" /* starts the names of its own programs in [bpf] */
#define KP_LABEL_SKID "[skid]"  /* between a precise address and the stack of its interrupt */
#define KP_LABEL_CUT "[cut]"    /* the root of a stack whose outer frames are missing */
#define KP_LABEL_GAP "[gap]"    /* stands for missing frames within a stack */
#define KP_LABEL_TOP "[top]"    /* is stored, and never shown: see profile/load/user_stacks.h */

/* Owns its strings, unless it was written out by hand and is never released. */
struct kp_image {
    enum kp_image_kind kind;
    struct kp_build_id id;
    char *name, *path; /* never NULL; the path may be empty */
};

/* Copies the strings. `id` and `path` may be NULL, for none. */
struct kp_image kp_image_make(enum kp_image_kind kind, const struct kp_build_id *id,
                              const char *name, const char *path);
struct kp_image kp_image_copy(const struct kp_image *image);
void kp_image_release(struct kp_image *image);
/* The same for all images that kp_image_same() takes for one. */
uint64_t kp_image_hash(const struct kp_image *image);
const char *kp_image_kind_name(enum kp_image_kind kind);

static inline bool kp_image_is_label(const struct kp_image *image, const char *name)
{
    return image->kind == KP_IMAGE_LABEL && kp_equal(image->name, name);
}

static inline bool kp_image_same(const struct kp_image *a, const struct kp_image *b)
{
    return a->kind == b->kind && kp_build_id_same_symbols(&a->id, &b->id) &&
           (a->id.size || kp_equal(a->name, b->name));
}

/* They share a sample file. An id that tells less is the same as several others, but not exactly.
 */
static inline bool kp_image_exactly_same(const struct kp_image *a, const struct kp_image *b)
{
    return a->id.size == b->id.size && a->id.symbol_hash == b->id.symbol_hash &&
           kp_image_same(a, b);
}

/*
 * Whether a name as a user types it means this image: a name, a path or a pattern. A module may
 * have any of its file endings, dashes for underscores, and any letter case.
 */
bool kp_image_matches(const struct kp_image *image, const char *typed);

/* "dir/dp-Nic.ko.xz" gives "dp_Nic", the name that the kernel uses. The caller frees it. */
char *kp_module_name(const char *file);

#endif
