#include "record/pending_images.h"

#include "base/dir.h"
#include "store/session/kept.h"

static void pending_release(struct kp_pending_image *pending)
{
    kp_image_release(&pending->image);
    kp_symtab_release(&pending->symbols);
    kp_close(&pending->file);
}

void kp_pending_images_release(struct kp_pending_images *images)
{
    KP_EACH(pending, images)
        pending_release(pending);
    kp_vec_release(images);
}

struct kp_pending_image *kp_pending_images_get(struct kp_pending_images *images,
                                               const struct kp_image *image)
{
    KP_EACH(pending, images)
        if (kp_image_same(&pending->image, image))
            return pending;
    kp_vec_push(images, (struct kp_pending_image){.image = kp_image_copy(image), .file = -1});
    return kp_vec_last(images);
}

void kp_pending_image_offer_symbols(struct kp_pending_image *pending, struct kp_symtab *table)
{
    kp_symtab_finish(table);
    if (table->symbols.count > pending->symbols.symbols.count) {
        struct kp_symtab poorer = pending->symbols;
        pending->symbols = *table;
        *table = poorer;
    }
    kp_symtab_release(table);
}

void kp_pending_image_offer_file(struct kp_pending_image *pending, int file, bool has_dwarf)
{
    if (pending->file < 0 || (has_dwarf && !pending->has_dwarf)) {
        kp_close(&pending->file);
        pending->file = kp_take_fd(&file);
        pending->has_dwarf = has_dwarf;
    }
    kp_close(&file);
}

static bool batch_mentions(const struct kp_batch *batch, const struct kp_image *image)
{
    KP_EACH(block, &batch->blocks)
        KP_EACH(mentioned, &(*block)->images)
            if (kp_image_same(mentioned, image))
                return true;
    return false;
}

bool kp_pending_image_is_due(const struct kp_pending_image *pending, const struct kp_batch *batch)
{
    return pending->needed || batch_mentions(batch, &pending->image);
}

void kp_pending_images_collect(struct kp_pending_images *images, const struct kp_batch *batch,
                               bool (*in_use)(void *context, const struct kp_image *image),
                               void *context, struct kp_pending_images *due)
{
    size_t kept = 0;

    KP_EACH(pending, images) {
        if (kp_pending_image_is_due(pending, batch))
            kp_vec_push(due, *pending);
        else if (in_use(context, &pending->image))
            images->at[kept++] = *pending;
        else
            pending_release(pending);
    }
    images->count = kept;
}

void kp_pending_images_return(struct kp_pending_images *images, struct kp_pending_images *due,
                              bool samples_stored)
{
    KP_EACH(pending, due) {
        pending->needed |= samples_stored;
        kp_vec_push(images, *pending);
    }
    due->count = 0;
}

/* A module seen at its load has init symbols, which it lacks when it is found later. */
static struct kp_error *store_symbols(const struct kp_pending_image *pending, int dir)
{
    KP_AUTO_SYMTAB struct kp_symtab stored = {0};

    kp_error_destroy(kp_snapshot_load(dir, &pending->image, &stored));
    if (pending->symbols.symbols.count <= stored.symbols.count)
        return NULL;
    return kp_snapshot_save(dir, &pending->image, &pending->symbols);
}

static struct kp_elf *open_file(const struct kp_pending_image *pending)
{
    KP_AUTO(kp_elf) file = NULL;
    int fd = pending->file < 0 ? -1 : fcntl(pending->file, F_DUPFD_CLOEXEC, 0);

    if (fd >= 0)
        kp_error_destroy(kp_elf_adopt(fd, pending->image.name, &file));
    return file && kp_build_id_equal(&file->id, &pending->image.id) ? KP_TAKE(file) : NULL;
}

static struct kp_error *store(const struct kp_pending_image *pending, int dir,
                              struct kp_search *search)
{
    const struct kp_image *image = &pending->image;
    KP_AUTO_FREE char *name = kp_kept_name(image, KP_PART_CODE);

    KP_TRY(store_symbols(pending, dir));
    KP_AUTO(kp_elf) file = open_file(pending);

    if (!file && image->kind == KP_IMAGE_MODULE && !kp_dir_has(dir, name))
        file = kp_search_find(search, image, KP_PART_CODE, NULL);
    return file ? kp_kept_add(dir, image, file) : NULL;
}

struct kp_error *kp_pending_images_store(struct kp_pending_images *due, int dir,
                                         struct kp_search *search)
{
    struct kp_error *failure = NULL;
    size_t kept = 0;

    KP_EACH(pending, due) {
        KP_AUTO(kp_error) error = store(pending, dir, search);
        if (error)
            due->at[kept++] = *pending;
        else
            pending_release(pending);
        if (!failure)
            failure = KP_TAKE(error);
    }
    due->count = kept;
    return failure;
}
