#include "record/keeping.h"

#include "base/clock.h"
#include "base/file.h"
#include "image/program_symbols.h"
#include "image/unpack.h"

/* Of a larger one, only the function names are kept. */
#define LARGEST_KEPT_PROGRAM (UINT64_C(64) << 20)
#define PATIENCE (3 * KP_SECOND)
/* Once one file has hung, others are likely to. */
#define SHORT_PATIENCE (100 * KP_MILLISECOND)

/* It shares nothing with the daemon, since its thread may outlast all else. */
struct kp_fetch {
    struct kp_image image;
    int source; /* -1 for a program at its path, and for a module that is to be searched for */
    struct kp_search search;
    bool wants_names, wants_copy, may_wait;

    struct kp_symtab names;
    struct kp_elf *copy; /* in memory */
    int packed;          /* in place of that, an installed module as it is; or -1 */
    struct kp_readers readers;
};

static void fetch_destroy(void *context)
{
    struct kp_fetch *fetch = context;

    kp_image_release(&fetch->image);
    kp_close(&fetch->source);
    kp_close(&fetch->packed);
    kp_search_release(&fetch->search);
    kp_symtab_release(&fetch->names);
    kp_elf_destroy(fetch->copy);
    free(fetch);
}

static struct kp_elf *open_build(struct kp_fetch *fetch)
{
    const struct kp_image *image = &fetch->image;
    struct kp_elf *file = NULL;

    if (fetch->source >= 0) {
        KP_AUTO_FREE char *link = kp_format("/proc/self/fd/%d", fetch->source);

        file = kp_elf_open_build(link, &image->id);
    }
    if (file)
        return file;
    if (image->kind == KP_IMAGE_MODULE)
        file = kp_search_find(&fetch->search, image, KP_PART_CODE, NULL);
    else
        file = kp_elf_open_build(image->path, &image->id);
    if (file)
        fetch->readers = kp_readers_of_path(file->path);
    return file;
}

/* NULL if the module may have come from somewhere else. The caller frees it. */
static char *installed_path(const struct kp_fetch *fetch)
{
    const struct kp_image *module = &fetch->image;

    if (fetch->source >= 0 || fetch->search.directories.count || !fetch->search.releases.count)
        return NULL;
    if (!*module->path)
        return kp_search_installed_path(fetch->search.releases.at[0], module->name);
    return strstr(module->path, "/lib/modules/") ? kp_strdup(module->path) : NULL;
}

static bool copy_packed(struct kp_fetch *fetch)
{
    KP_AUTO_FREE char *path = installed_path(fetch);
    KP_AUTO_FD int fd = path && !kp_ends_with(path, ".ko") ? kp_open_regular(path) : -1;

    if (fd < 0)
        return false;
    fetch->packed = kp_copy_to_memory(fd);
    fetch->readers = kp_readers_of_path(path);
    return fetch->packed >= 0;
}

static void fetch_run(void *context)
{
    struct kp_fetch *fetch = context;

    if (fetch->may_wait && copy_packed(fetch))
        return;
    KP_AUTO(kp_elf) file = open_build(fetch);

    if (file && fetch->wants_names && kp_build_id_same_symbols(&file->id, &fetch->image.id))
        kp_program_symbols_read(file, &fetch->names);
    if (!file || !fetch->wants_copy ||
        (fetch->image.kind == KP_IMAGE_USER && kp_file_size(file->fd) > LARGEST_KEPT_PROGRAM))
        return;
    int memory = kp_copy_to_memory(file->fd);

    if (memory >= 0)
        kp_error_destroy(kp_elf_adopt_mapped(memory, file->path, &fetch->copy));
}

static void start_fetch(struct kp_pending_image *pending, struct kp_shelf shelf,
                        const struct kp_search *search)
{
    const struct kp_image *image = &pending->image;
    bool wants_names = image->kind == KP_IMAGE_USER && !kp_shelf_has_names(shelf, image);
    bool wants_copy = kp_shelf_wants_file(shelf, image, pending->file >= 0);

    if (!wants_names && !wants_copy)
        return;
    struct kp_fetch *fetch = KP_NEW(struct kp_fetch);

    *fetch = (struct kp_fetch){.image = kp_image_copy(image),
                               .source = fcntl(pending->file, F_DUPFD_CLOEXEC, 0),
                               .wants_names = wants_names,
                               .wants_copy = wants_copy,
                               .may_wait = pending->may_wait && kp_shelf_has_names(shelf, image),
                               .packed = -1,
                               .readers = pending->readers};
    KP_EACH(release, &search->releases)
        kp_strings_add(&fetch->search.releases, *release);
    KP_EACH(directory, &search->directories)
        kp_strings_add(&fetch->search.directories, *directory);
    pending->fetch = fetch;
    pending->call = kp_blocking_call_start(fetch_run, fetch_destroy, fetch);
}

/* A module seen at its load has init symbols, which it lacks when it is found later. */
static struct kp_error *keep_loaded_symbols(const struct kp_pending_image *pending,
                                            struct kp_shelf shelf)
{
    KP_AUTO_SYMTAB struct kp_symtab stored = {0};

    if (!pending->symbols.symbols.count)
        return NULL;
    kp_error_destroy(kp_shelf_load_names(shelf, &pending->image, &stored));
    if (pending->symbols.symbols.count <= stored.symbols.count)
        return NULL;
    return kp_shelf_save_names(shelf, &pending->image, &pending->symbols);
}

static struct kp_error *keep_fetched(const struct kp_fetch *fetch, struct kp_shelf shelf)
{
    if (fetch->names.sections.list.count)
        KP_TRY(kp_shelf_save_names(shelf, &fetch->image, &fetch->names));
    if (!fetch->copy || !kp_build_id_equal(&fetch->copy->id, &fetch->image.id))
        return NULL;
    return kp_shelf_save_file(shelf, &fetch->image, fetch->copy, fetch->readers);
}

struct keeper {
    struct kp_shelf shelf;
    const struct kp_search *search;
    uint64_t patience;
    bool grew;
};

static void put_off(struct kp_pending_image *pending)
{
    kp_pending_image_offer_file(pending, kp_take_fd(&pending->fetch->packed), false,
                                pending->fetch->readers);
    pending->is_put_off = true;
}

static bool waits(const struct kp_pending_image *pending)
{
    return pending->is_put_off && pending->may_wait;
}

static struct kp_error *keep(struct keeper *keeper, struct kp_pending_image *pending)
{
    uint64_t patience = pending->call ? 0 : keeper->patience;

    keeper->grew |= pending->symbols.symbols.count > 0;
    KP_TRY(keep_loaded_symbols(pending, keeper->shelf));
    kp_symtab_release(&pending->symbols);
    if (!pending->call && !waits(pending))
        start_fetch(pending, keeper->shelf, keeper->search);
    if (!pending->call)
        return NULL;
    if (!kp_blocking_call_wait(pending->call, patience)) {
        keeper->patience = SHORT_PATIENCE;
        return kp_error_new("cannot keep %s yet, as its file system does not answer",
                            pending->image.name);
    }
    if (pending->fetch->packed >= 0) {
        put_off(pending);
        return keep(keeper, pending);
    }
    keeper->grew |= pending->fetch->copy || pending->fetch->names.sections.list.count;
    return keep_fetched(pending->fetch, keeper->shelf);
}

struct kp_error *kp_keep_images(struct kp_pending_images *due, struct kp_shelf shelf,
                                const struct kp_search *search, bool *grew)
{
    struct keeper keeper = {.shelf = shelf, .search = search, .patience = PATIENCE};
    struct kp_error *failure = NULL;
    size_t left = 0;

    KP_EACH(pending, due) {
        KP_AUTO(kp_error) error = keep(&keeper, pending);

        if (error || waits(pending))
            due->at[left++] = *pending;
        else
            kp_pending_image_release(pending);
        if (!failure)
            failure = KP_TAKE(error);
    }
    due->count = left;
    *grew |= keeper.grew;
    return failure;
}
