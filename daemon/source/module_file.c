#include "daemon/source/module_file.h"

#include "base/file.h"
#include "image/unpack.h"

struct copy {
    struct kp_work work;
    const struct sources *sources;
    struct kp_image module; /* gets the path that was found */
    uint32_t loader;
    unsigned batches;
    struct kp_strings paths;
    int file; /* a copy in memory, or -1 */
    bool has_dwarf;
    struct kp_readers readers;
};

static bool is_named_after(const char *path, const struct kp_image *module)
{
    KP_AUTO_FREE char *name = kp_module_name(path);

    return kp_equal(name, module->name);
}

/* Such a module stays where it is, and is looked for when it has a sample. */
static bool is_installed(const char *path)
{
    return kp_starts_with(path, "/lib/modules/") || kp_starts_with(path, "/usr/lib/modules/");
}

static bool is_elf(int fd)
{
    char magic[SELFMAG];

    return kp_read_at(fd, magic, sizeof magic, 0) && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static bool holds_build(int fd, struct copy *copy)
{
    KP_AUTO(kp_elf) file = NULL;

    kp_error_destroy(kp_elf_adopt(fcntl(fd, F_DUPFD_CLOEXEC, 0), copy->module.name, &file));
    copy->has_dwarf = file && file->has[KP_PART_DWARF];
    return file && kp_build_id_equal(&file->id, &copy->module.id);
}

static bool try_file(struct copy *copy, const char *path)
{
    KP_AUTO_FD int fd = kp_open_regular(path);

    /* Reading a file of /proc can have effects, but none of those has a size. */
    if (fd < 0 || !kp_file_size(fd))
        return false;
    /* Unpacking amdgpu.ko.xz takes seconds, so a name that fits is believed until it is needed. */
    bool believed = !is_elf(fd) && is_named_after(path, &copy->module);

    if (!believed && !holds_build(fd, copy))
        return false;
    copy->file = kp_copy_to_memory(fd);
    copy->readers = kp_readers_of(fd);
    return copy->file >= 0;
}

static bool try_path(struct copy *copy, const char *path)
{
    const struct kp_host *host = copy->sources->host;
    KP_AUTO_FREE char *here = kp_host_path(host, "%s", path);
    KP_AUTO_FREE char *inside = kp_host_path(host, "/proc/%u/root%s", copy->loader, path);

    /* The loader may be in a container, and the file at this path here another one. */
    return !kp_starts_with(path, "/sys/") &&
           ((strstr(path, ".ko") && try_file(copy, inside)) || try_file(copy, here));
}

static void run(struct kp_work *work)
{
    struct copy *copy = (struct copy *)work;

    KP_EACH(path, &copy->paths) {
        if (is_installed(*path) ? is_named_after(*path, &copy->module) : try_path(copy, *path)) {
            kp_replace_string(&copy->module.path, kp_strdup(*path));
            return;
        }
    }
}

static void done(struct kp_work *work)
{
    KP_AUTO_FREE struct copy *copy = (struct copy *)work;
    struct kp_recorder *recorder = copy->sources->recorder;

    if (*copy->module.path)
        kp_recorder_module_path(recorder, &copy->module);
    if (copy->file >= 0)
        kp_pending_image_offer_file(
            kp_recorder_pending_image(recorder, &copy->module, copy->batches), copy->file,
            copy->has_dwarf, copy->readers);
    kp_strings_release(&copy->paths);
    kp_image_release(&copy->module);
}

void module_file_keep(const struct sources *sources, const struct kp_image *module, uint32_t loader,
                      struct kp_strings *paths)
{
    struct copy *copy = KP_NEW(struct copy);

    *copy = (struct copy){.work = {.run = run, .done = done},
                          .sources = sources,
                          .module = kp_image_copy(module),
                          .loader = loader,
                          .batches = kp_recorder_batches(sources->recorder),
                          .paths = *paths,
                          .file = -1};
    *paths = (struct kp_strings){0};
    sources->host->submit(sources->host->context, &copy->work);
}
