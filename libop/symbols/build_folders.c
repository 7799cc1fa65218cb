#include "symbols/build_folders.h"

#include <dirent.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"
#include "store/session/session.h"

/* In this time a warm cache gives all of a kernel's build tree. */
#define LONGEST_LISTING (250 * KP_MILLISECOND)

static struct kp_elf *find_among(const struct kp_strings *paths, const struct kp_image *module,
                                 enum kp_part part)
{
    KP_EACH(path, paths) {
        KP_AUTO_FREE char *name = kp_module_name(*path);
        KP_AUTO(kp_elf) file = NULL;

        if (kp_starts_with(name, module->name))
            file = kp_elf_open_build(*path, &module->id);
        if (file && file->has[part])
            return KP_TAKE(file);
    }
    return NULL;
}

static void list_loaded_in(const char *session_dir, const char *name, struct kp_strings *paths)
{
    KP_AUTO(kp_session) session = NULL;

    if (!kp_succeeded(kp_session_open(session_dir, name, &session)))
        return;
    KP_EACH(entry, &session->manifest.entries)
        if (entry->image.kind == KP_IMAGE_MODULE && *entry->image.path == '/')
            kp_strings_add_new(paths, entry->image.path);
}

/* The sessions that kp_record saves are named by their time, so the last ones are the newest. */
static void list_loaded(const char *session_dir, struct kp_strings *paths)
{
    uint64_t deadline = kp_monotonic() + LONGEST_LISTING;
    KP_AUTO_STRINGS struct kp_strings names = {0};

    kp_list_sessions(session_dir, &names);
    for (size_t i = names.count; i-- && kp_monotonic() < deadline;)
        list_loaded_in(session_dir, names.at[i], paths);
}

struct kp_elf *kp_find_where_last_loaded(struct kp_build_folders *folders, const char *session_dir,
                                         const struct kp_image *module, enum kp_part part)
{
    if (!folders->loaded_earlier.listed)
        list_loaded(session_dir, &folders->loaded_earlier.paths);
    folders->loaded_earlier.listed = true;
    return find_among(&folders->loaded_earlier.paths, module, part);
}

/* It goes by breadth, so that what is near is found however much lies further down. */
struct walk {
    struct kp_strings folders, *modules;
    uint64_t deadline;
    dev_t device;
};

/* Another file system may be /proc, or one that hangs, so nothing here asks a server. */
static bool is_folder_to_enter(const struct walk *walk, DIR *parent, const struct dirent *entry)
{
    struct statx status;

    return (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && *entry->d_name != '.' &&
           statx(dirfd(parent), entry->d_name,
                 AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, STATX_TYPE,
                 &status) == 0 &&
           S_ISDIR(status.stx_mode) &&
           makedev(status.stx_dev_major, status.stx_dev_minor) == walk->device;
}

static void list_folder(struct walk *walk, const char *path)
{
    DIR *folder = opendir(path);

    if (!folder)
        return;
    for (struct dirent *entry; kp_monotonic() < walk->deadline && (entry = readdir(folder));) {
        if (is_folder_to_enter(walk, folder, entry))
            kp_vec_push(&walk->folders, kp_format("%s/%s", path, entry->d_name));
        else if (*entry->d_name != '.' && strstr(entry->d_name, ".ko"))
            kp_vec_push(walk->modules, kp_format("%s/%s", path, entry->d_name));
    }
    closedir(folder);
}

static void list_below(struct kp_strings *modules)
{
    struct stat status;

    if (stat(".", &status) != 0)
        return;
    struct walk walk = {
        .modules = modules, .deadline = kp_monotonic() + LONGEST_LISTING, .device = status.st_dev};

    kp_strings_add(&walk.folders, ".");
    for (size_t i = 0; i < walk.folders.count && kp_monotonic() < walk.deadline; i++)
        list_folder(&walk, walk.folders.at[i]);
    kp_strings_release(&walk.folders);
}

struct kp_elf *kp_find_below_current_folder(struct kp_build_folders *folders,
                                            const struct kp_image *module, enum kp_part part)
{
    if (!folders->below.listed)
        list_below(&folders->below.paths);
    folders->below.listed = true;
    return find_among(&folders->below.paths, module, part);
}

void kp_build_folders_release(struct kp_build_folders *folders)
{
    kp_strings_release(&folders->loaded_earlier.paths);
    kp_strings_release(&folders->below.paths);
}
