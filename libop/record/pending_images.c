#include "record/pending_images.h"

void kp_pending_image_release(struct kp_pending_image *pending)
{
    kp_image_release(&pending->image);
    kp_symtab_release(&pending->symbols);
    kp_close(&pending->file);
    kp_blocking_call_destroy(pending->call);
}

void kp_pending_images_release(struct kp_pending_images *images)
{
    KP_EACH(pending, images)
        kp_pending_image_release(pending);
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

void kp_pending_image_offer_file(struct kp_pending_image *pending, int file, bool has_dwarf,
                                 struct kp_readers readers)
{
    if (pending->file < 0 || pending->is_put_off || (has_dwarf && !pending->has_dwarf)) {
        kp_close(&pending->file);
        pending->file = kp_take_fd(&file);
        pending->has_dwarf = has_dwarf;
        pending->is_put_off = false;
        pending->readers = readers;
        kp_blocking_call_destroy(KP_TAKE(pending->call));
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
            kp_pending_image_release(pending);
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
