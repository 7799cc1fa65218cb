#include "image/search.h"

#include <assert.h>
#include <ftw.h>

#include "base/dir.h"

#define MOST_LISTED_FILES 500000

/* One search for one file. */
struct lookup {
    struct kp_search *search;
    const struct kp_image *image;
    enum kp_part part;
    const struct kp_elf *code;
    const char *link;
    struct kp_build_id_full_text id;
    struct kp_elf *found;
};

bool kp_search_is_miss(const struct kp_error *error)
{
    int code = error->code;

    return code == ENOENT || code == ENOTDIR || code == EISDIR || code == EINVAL ||
           code == ENAMETOOLONG || code == ELOOP || code == ENOEXEC;
}

static void add_obstacle(struct kp_search *search, struct kp_error *error)
{
    if (search->obstacle || kp_search_is_miss(error))
        kp_error_destroy(error);
    else
        search->obstacle = error;
}

static bool is_wanted(const struct lookup *lookup, const struct kp_elf *file)
{
    uint32_t sections = lookup->search->section_count;

    if (!file->has[lookup->part] || (sections && file->header.e_shnum != sections))
        return false;
    return kp_build_id_equal(&file->id, &lookup->image->id) ||
           (lookup->link && kp_build_id_is_made_up(&lookup->image->id) &&
            kp_elf_is_linked_from(file, lookup->code));
}

KP_PRINTF(2, 3) static void try_path(struct lookup *lookup, const char *format, ...)
{
    va_list arguments;

    if (lookup->found)
        return;
    va_start(arguments, format);
    KP_AUTO_FREE char *path = kp_vformat(format, arguments);
    va_end(arguments);
    KP_AUTO(kp_elf) file = NULL;
    KP_AUTO(kp_error) error = kp_elf_open(path, &file);

    /* A guessed path is also refused where only its directory is there. */
    if (error && (error->code != EACCES || kp_equal(path, lookup->image->path)))
        add_obstacle(lookup->search, KP_TAKE(error));
    if (file && is_wanted(lookup, file))
        lookup->found = KP_TAKE(file);
}

static bool is_likely_name(const struct lookup *lookup, const char *path)
{
    const char *name = kp_basename(path);

    if ((lookup->link && kp_equal(name, lookup->link)) ||
        (strlen(lookup->id.text) >= 8 && strstr(path, lookup->id.text + 2)))
        return true;
    if (lookup->image->kind != KP_IMAGE_MODULE)
        return kp_starts_with(name, lookup->image->name);
    /* A module's file is often renamed: dpNic-old.ko, dpNic.ko.debug. */
    KP_AUTO_FREE char *module = kp_module_name(name);

    return kp_starts_with(module, lookup->image->name) &&
           (strstr(name, ".ko") || kp_ends_with(name, ".debug") || kp_ends_with(name, ".dbg"));
}

static void try_likely_names(struct lookup *lookup, const struct kp_strings *paths)
{
    KP_EACH(path, paths)
        if (!lookup->found && is_likely_name(lookup, *path))
            try_path(lookup, "%s", *path);
}

/* nftw() passes no context. fts_open() would, but in glibc 2.36 it crashes when memory runs out. */
static _Thread_local struct listing {
    const char *directory;
    size_t start_length; /* of each path, what the directory takes the place of */
    struct kp_strings *paths;
} listing;

static int list_entry(const char *path, const struct stat *status __attribute__((unused)), int type,
                      struct FTW *entry)
{
    const char *name = path + entry->base;

    if (type == FTW_D)
        return kp_equal(name, ".git") ? FTW_SKIP_SUBTREE : FTW_CONTINUE;
    if (type != FTW_DNR && !kp_ends_with(name, ".c") && !kp_ends_with(name, ".h"))
        kp_vec_push(listing.paths, kp_format("%s%s", listing.directory,
                                             path + KP_MIN(strlen(path), listing.start_length)));
    return listing.paths->count < MOST_LISTED_FILES ? FTW_CONTINUE : FTW_STOP;
}

/*
 * Links to directories below it are not followed, so that a loop cannot hold it up. Returns false
 * if listing again may give more.
 */
static bool list_tree(struct kp_search *search, const char *directory, struct kp_strings *paths)
{
    KP_AUTO_FREE char *start = kp_format("%s/.", directory); /* which may itself be a link */

    listing = (struct listing){.directory = directory,
                               .start_length = strlen(start) + kp_ends_with(directory, "/"),
                               .paths = paths};
    if (nftw(start, list_entry, 1, FTW_PHYS | FTW_ACTIONRETVAL) >= 0)
        return true;
    if (errno == ENOTDIR)
        kp_strings_add(paths, directory);
    if (errno == ENOTDIR || errno == ENOENT || errno == EACCES)
        return true;
    add_obstacle(search, kp_error_os(errno, "cannot list %s", directory));
    return false;
}

static const struct kp_strings *files_under(struct kp_search *search, struct kp_file_list *list,
                                            const struct kp_strings *directories)
{
    if (!list->listed) {
        kp_strings_release(&list->paths);
        list->listed = true;
        KP_EACH(directory, directories)
            list->listed &= list_tree(search, *directory, &list->paths);
    }
    if (list->paths.count >= MOST_LISTED_FILES)
        add_obstacle(search, kp_error_new("only the first %d files under the search path were "
                                          "looked at; give a smaller directory with -p",
                                          MOST_LISTED_FILES));
    return &list->paths;
}

static void try_directories(struct lookup *lookup)
{
    struct kp_search *search = lookup->search;

    if (!lookup->found)
        try_likely_names(lookup,
                         files_under(search, &search->under_directories, &search->directories));
}

static void try_current_directory(struct lookup *lookup)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    if (!lookup->found)
        kp_dir_list(AT_FDCWD, ".", &names);
    try_likely_names(lookup, &names);
}

/* Its file's path below /lib/modules/RELEASE, or NULL. The caller frees it. */
static char *find_in_index(const char *root, const char *release, const char *module)
{
    KP_AUTO_FREE char *index = kp_file_text("%s/lib/modules/%s/modules.dep", root, release);

    for (char *rest = index, *line; rest && (line = kp_next_line(&rest));) {
        line[strcspn(line, ":")] = '\0';
        KP_AUTO_FREE char *name = kp_module_name(line);

        if (strstr(kp_basename(line), ".ko") && kp_equal(name, module))
            return kp_strdup(line);
    }
    return NULL;
}

char *kp_search_installed_path(const char *release, const char *module)
{
    KP_AUTO_FREE char *file = find_in_index("", release, module);

    return file ? kp_format("/lib/modules/%s/%s", release, file) : NULL;
}

static void try_installed_module(struct lookup *lookup, const char *root, const char *release)
{
    KP_AUTO_FREE char *file =
        lookup->found ? NULL : find_in_index(root, release, lookup->image->name);

    if (!file)
        return;
    int stem = (int)(strstr(kp_basename(file), ".ko") - file);

    if (lookup->part != KP_PART_CODE)
        try_path(lookup, "%s/usr/lib/debug/lib/modules/%s/%.*s.ko", root, release, stem, file);
    try_path(lookup, "%s/usr/lib/debug/lib/modules/%s/%.*s.ko.debug", root, release, stem, file);
    try_path(lookup, "%s/lib/modules/%s/%s", root, release, file);
}

/* A debug package may be there without the kernel's own, which has the index. */
static void try_debug_packages(struct lookup *lookup)
{
    struct kp_search *search = lookup->search;
    KP_AUTO_STRINGS struct kp_strings trees = {0};

    KP_EACH(release, &search->releases) {
        KP_EACH(root, &search->roots)
            kp_vec_push(&trees, kp_format("%s/usr/lib/debug/lib/modules/%s", *root, *release));
        kp_vec_push(&trees, kp_format("/usr/lib/debug/lib/modules/%s", *release));
    }
    if (!lookup->found)
        try_likely_names(lookup, files_under(search, &search->in_debug_packages, &trees));
}

static void try_installed_kernel(struct lookup *lookup, const char *root, const char *release)
{
    try_path(lookup, "%s/usr/lib/debug/boot/vmlinux-%s", root, release);
    try_path(lookup, "%s/usr/lib/debug/lib/modules/%s/vmlinux", root, release);
    try_path(lookup, "%s/usr/lib/debug/boot/vmlinux-%s.debug", root, release);
    try_path(lookup, "%s/boot/vmlinux-%s", root, release);
    try_path(lookup, "%s/lib/modules/%s/build/vmlinux", root, release);
}

static void try_link_beside(struct lookup *lookup, const char *root, const char *path)
{
    int directory = (int)(kp_basename(path) - path);

    if (!lookup->link)
        return;
    try_path(lookup, "%s%.*s%s", root, directory, path, lookup->link);
    try_path(lookup, "%s%.*s.debug/%s", root, directory, path, lookup->link);
}

/* The paths of GDB's manual, "Separate Debug Files", and those that distributions add. */
static void try_debug_directory(struct lookup *lookup, const char *root, const char *path)
{
    try_path(lookup, "%s/usr/lib/debug%s", root, path);
    try_path(lookup, "%s/usr/lib/debug%s.debug", root, path);
    if (lookup->link)
        try_path(lookup, "%s/usr/lib/debug%.*s%s", root, (int)(kp_basename(path) - path), path,
                 lookup->link);
}

static void try_recorded_path(struct lookup *lookup, const char *root, const char *path)
{
    try_path(lookup, "%s%s", root, path);
    try_link_beside(lookup, root, path);
    try_path(lookup, "%s%s.debug", root, path);
    try_debug_directory(lookup, root, path);
    /* A package for /lib or /bin runs from /usr, where those are links to it. */
    if (kp_starts_with(path, "/usr/"))
        try_debug_directory(lookup, root, path + strlen("/usr"));
}

static void try_build_id_links(struct lookup *lookup, const char *root)
{
    const char *id = lookup->id.text;

    try_path(lookup, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, id, id + 2);
    try_path(lookup, "%s/usr/lib/debug/.build-id/%.2s/%s", root, id, id + 2);
    try_path(lookup, "%s/usr/lib/.build-id/%.2s/%s", root, id, id + 2);
}

static void try_root(struct lookup *lookup, const char *root)
{
    if (*lookup->image->path == '/')
        try_recorded_path(lookup, root, lookup->image->path);
    try_build_id_links(lookup, root);
    KP_EACH(release, &lookup->search->releases) {
        if (lookup->image->kind == KP_IMAGE_MODULE)
            try_installed_module(lookup, root, *release);
        if (lookup->image->kind == KP_IMAGE_KERNEL)
            try_installed_kernel(lookup, root, *release);
    }
}

static void try_everywhere(struct lookup *lookup)
{
    struct kp_search *search = lookup->search;

    KP_EACH(file, &search->files) {
        try_path(lookup, "%s", *file);
        try_link_beside(lookup, "", *file);
    }
    if (lookup->code)
        try_link_beside(lookup, "", lookup->code->path);
    if (search->here)
        try_current_directory(lookup);
    try_directories(lookup);
    KP_EACH(root, &search->roots)
        try_root(lookup, *root);
    try_root(lookup, "");
    if (lookup->image->kind == KP_IMAGE_MODULE && lookup->part != KP_PART_CODE)
        try_debug_packages(lookup);
    if (!lookup->found && search->last_resort.find && lookup->part == KP_PART_CODE)
        lookup->found = search->last_resort.find(search->last_resort.context, lookup->image);
}

struct kp_elf *kp_search_find(struct kp_search *search, const struct kp_image *image,
                              enum kp_part part, const struct kp_elf *code)
{
    assert(part < KP_PARTS);
    /* The code has the whole id, where format 1 stored only its start. */
    struct lookup lookup = {.search = search,
                            .image = image,
                            .part = part,
                            .code = code,
                            .link = code ? kp_elf_debug_link(code) : NULL,
                            .id = kp_build_id_full_text(code ? &code->id : &image->id)};

    kp_error_destroy(KP_TAKE(search->obstacle));
    if (image->id.size)
        try_everywhere(&lookup);
    if (lookup.found)
        kp_error_destroy(KP_TAKE(search->obstacle));
    return lookup.found;
}

void kp_search_candidates(struct kp_search *search, const char *path, struct kp_strings *paths)
{
    const char *name = kp_basename(path);

    kp_strings_add(paths, path);
    KP_EACH(root, &search->roots)
        kp_vec_push(paths, kp_format("%s/%s", *root, path));
    if (search->here)
        kp_strings_add(paths, name);
    const struct kp_strings *listed =
        files_under(search, &search->under_directories, &search->directories);

    KP_EACH(file, listed)
        if (kp_equal(kp_basename(*file), name))
            kp_strings_add(paths, *file);
}

void kp_search_release(struct kp_search *search)
{
    kp_strings_release(&search->files);
    kp_strings_release(&search->directories);
    kp_strings_release(&search->releases);
    kp_strings_release(&search->roots);
    kp_strings_release(&search->under_directories.paths);
    kp_strings_release(&search->in_debug_packages.paths);
    kp_error_destroy(KP_TAKE(search->obstacle));
}
