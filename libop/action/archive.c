#include "action/archive.h"

#include "base/dir.h"
#include "base/thread_pool.h"
#include "profile/load/diagnosis.h"
#include "profile/load/kept_stalls.h"
#include "profile/load/loader.h"
#include "profile/query/symbolizer.h"
#include "profile/select/excerpts.h"
#include "render/output.h"
#include "store/archive/session_copy.h"
#include "store/session/kept.h"
#include "store/session/own_files.h"
#include "store/session/replacing.h"
#include "view/report/listing.h"

struct archiver {
    struct kp_profile *profiles[KP_STACK_KINDS]; /* NULL for a kind that was not recorded */
    struct kp_sources *sources;
    struct kp_bundle_writer *writer; /* what is being filled, unless there is a `list` */
    FILE *list;
    struct kp_names done; /* the builds and paths that have been dealt with */
};

static void archiver_release(struct archiver *archiver)
{
    for (size_t i = KP_STACK_KINDS; i--;) /* the first owns the reading */
        kp_profile_destroy(archiver->profiles[i]);
    kp_names_release(&archiver->done);
}

static bool is_new(struct archiver *archiver, const char *key)
{
    size_t known = archiver->done.list.count;

    return kp_names_add(&archiver->done, key) == known;
}

static void list_path(struct archiver *archiver, const char *path)
{
    if (is_new(archiver, path))
        kp_put_line(archiver->list, "", path);
}

static bool was_recorded(const struct kp_profile *profile, enum kp_measure measure)
{
    KP_EACH(session, &profile->sessions)
        KP_EACH(run, &(*session)->manifest.runs)
            if (kp_run_has_measure(run, measure))
                return true;
    return false;
}

/* Their events have code that no row has. */
static void add_stalls_code(struct kp_profile *profile)
{
    KP_AUTO_KEPT_STALLS kp_kept_stalls stalls = {0};

    kp_kept_stalls_load(&stalls, profile);
}

/* A session may hold results of kp_calls alone, but a binary that is named must be in a stack. */
static struct kp_error *load(struct archiver *archiver, const struct kp_selection *selection)
{
    struct kp_selection all = *selection;
    bool found = !selection->values[KP_TAG_IMAGE].count;

    all.all_builds = true;
    for (enum kp_stack_kind i = 0; i < KP_STACK_KINDS; i++) {
        struct kp_query query = {
            .measure = kp_measure_of_kind(i), .by = KP_BY(STACK) | KP_BY(WAKER), .non_costs = true};

        if (i == 0)
            KP_TRY(kp_profile_load(&all, query, &archiver->profiles[i]));
        else if (was_recorded(archiver->profiles[0], query.measure))
            KP_TRY(kp_reading_query(archiver->profiles[0]->reading, query, &archiver->profiles[i]));
        else
            continue;
        if (kp_measure_info(query.measure)->has_stories)
            add_stalls_code(archiver->profiles[i]);
        found |= archiver->profiles[i]->cells.count > 0;
    }
    if (found)
        return NULL;
    KP_AUTO_FREE char *reason = kp_profile_why_empty(archiver->profiles[0]);

    return kp_error_new("no samples: %s", reason);
}

static struct kp_error *add_companion(void *context, const struct kp_companion *companion)
{
    struct archiver *archiver = context;

    if (!archiver->list)
        return kp_bundle_writer_copy_kept(archiver->writer, companion->kept_name, companion->fd);
    list_path(archiver, companion->path);
    return NULL;
}

/* A file stands under the first of its parts that is not `kept` yet, as kp_kept_add() has it. */
static struct kp_error *add_file(const struct archiver *archiver, const struct kp_image *image,
                                 const struct kp_elf *file, bool kept[KP_PARTS])
{
    enum kp_part slot = KP_PART_CODE;

    while (slot < KP_PARTS && (kept[slot] || !file->has[slot]))
        slot++;
    if (slot == KP_PARTS)
        return NULL;
    KP_AUTO_FREE char *name = kp_kept_name(image, slot);

    for (enum kp_part part = slot; part < KP_PARTS; part++)
        kept[part] |= file->has[part];
    return kp_bundle_writer_copy_kept(archiver->writer, name, file->fd);
}

/* A program that is only a caller is still needed, for its names. */
static struct kp_error *add_binary(struct archiver *archiver, struct kp_symbolizer *symbolizer,
                                   uint32_t number)
{
    const struct kp_profile_image *entry = symbolizer->profile->images.at[number];
    const struct kp_image *image = kp_whole_image(entry);
    /* Not the symbolizer's, which would keep every binary's debug info until the end. */
    KP_AUTO(kp_binary) binary = kp_binary_create(image, &symbolizer->finder);
    bool found = false, kept[KP_PARTS] = {0};

    for (enum kp_part part = KP_PART_CODE; part < KP_PARTS; part++) {
        const struct kp_elf *file =
            part == KP_PART_DWARF && !entry->selected ? NULL : kp_binary_file(binary, part);

        if (file && archiver->list)
            list_path(archiver, file->path);
        else if (file)
            KP_TRY(add_file(archiver, image, file, kept));
        found |= file != NULL;
    }
    if (entry->selected)
        KP_TRY(kp_binary_visit_companions(
            binary, &(struct kp_companion_visitor){.visit = add_companion, .context = archiver}));
    if (!found && entry->selected && entry->samples && image->kind != KP_IMAGE_KERNEL)
        kp_note(symbolizer->profile->selection->notes,
                "no file of %s (build %.8s) was found, so the archive has at most its function "
                "names; give its directory with -p",
                image->name, kp_build_id_text(&image->id).text);
    return NULL;
}

static struct kp_error *add_binaries(struct archiver *archiver, struct kp_symbolizer *symbolizer)
{
    const struct kp_profile *profile = symbolizer->profile;
    KP_AUTO_FREE bool *sampled = KP_NEW_ARRAY(bool, profile->images.count);

    KP_EACH(location, &profile->locations)
        sampled[profile->sections.at[location->section].image] = true;
    for (uint32_t i = 0; i < profile->images.count; i++) {
        const struct kp_profile_image *entry = profile->images.at[i];
        KP_AUTO_FREE char *key = kp_kept_name(&entry->image, KP_PART_CODE);

        if (entry->has_excerpts && !entry->selected)
            continue;
        /* The kernel's names are in its snapshot, and its vmlinux is large. */
        if (sampled[i] && entry->image.kind != KP_IMAGE_LABEL &&
            (entry->image.kind != KP_IMAGE_KERNEL || entry->selected) && is_new(archiver, key))
            KP_TRY(add_binary(archiver, symbolizer, i));
    }
    return NULL;
}

/* Once it is in an archive, a file's time no longer shows that it has changed. */
static void check_sources(struct kp_sources *sources, struct kp_symbolizer *symbolizer,
                          uint32_t location)
{
    struct kp_annotator annotator = {
        .sources = *sources, .symbolizer = symbolizer, .addresses.profile = symbolizer->profile};

    kp_annotator_check_source(&annotator, kp_symbolizer_function(symbolizer, location));
    *sources = annotator.sources;
}

static void find_sources(struct kp_sources *sources, struct kp_symbolizer *symbolizer)
{
    const struct kp_profile *profile = symbolizer->profile;
    /* A wait or an allocation is charged to the line that called for it, further out. */
    bool callers = !kp_measure_info(profile->selection->measure)->by_event;

    KP_AUTO_FREE bool *seen = KP_NEW_ARRAY(bool, profile->locations.count);

    KP_EACH(cell, &profile->cells) {
        for (uint32_t node = kp_cell_innermost(profile, cell); node != KP_NONE;
             node = callers ? profile->nodes.at[node].parent : KP_NONE) {
            uint32_t location = profile->nodes.at[node].location;
            const struct kp_profile_image *image =
                profile->images.at[kp_profile_image_of(profile, location)];

            if (!image->selected || seen[location])
                continue;
            seen[location] = true;
            uint32_t line = kp_symbolizer_line(symbolizer, location);

            kp_sources_get(sources, &image->image, symbolizer->lines.at[line].own.file);
            kp_sources_get(sources, &image->image, symbolizer->lines.at[line].inner.file);
            check_sources(sources, symbolizer, location);
        }
    }
}

static struct kp_error *add_sources(struct archiver *archiver, struct kp_symbolizer *symbolizer)
{
    KP_CLEANUP(kp_sources_release) struct kp_sources sources = *archiver->sources;

    sources.finder = &symbolizer->finder;
    find_sources(&sources, symbolizer);
    KP_EACH(slot, &sources.files) {
        const struct kp_source *source = *slot;
        KP_AUTO_FREE char *name = kp_source_kept_name(source->image, source->built_as);

        if (source->found_at && archiver->list)
            list_path(archiver, source->found_at);
        else if (source->found_at)
            KP_TRY(kp_bundle_writer_put_kept(archiver->writer, name, &source->bytes));
    }
    return NULL;
}

static struct kp_error *add_sessions(const struct archiver *archiver,
                                     struct kp_bundle_writer *writer, const struct kp_notes *damage)
{
    KP_EACH(session, &archiver->profiles[0]->sessions)
        KP_TRY(kp_session_copy(*session, writer, damage));
    return NULL;
}

static struct kp_error *add_code(struct archiver *archiver)
{
    for (size_t i = 0; i < KP_STACK_KINDS; i++) {
        if (!archiver->profiles[i])
            continue;
        KP_AUTO(kp_symbolizer) symbolizer = kp_symbolizer_create(archiver->profiles[i]);

        KP_TRY(add_binaries(archiver, symbolizer));
        if (archiver->sources)
            KP_TRY(add_sources(archiver, symbolizer));
    }
    return NULL;
}

static bool is_being_read(const struct kp_selection *selection, const char *path)
{
    struct stat output, input;

    KP_EACH(archive, &selection->values[KP_TAG_ARCHIVE])
        if (stat(path, &output) == 0 && stat(*archive, &input) == 0 &&
            output.st_dev == input.st_dev && output.st_ino == input.st_ino)
            return true;
    return false;
}

/* What is at `path` will be renamed to `old`, and what is there will be lost. */
static struct kp_error *check_keeping(const struct kp_selection *selection, const char *path,
                                      const char *old)
{
    struct stat status;

    if (lstat(path, &status) != 0)
        return NULL;
    if (S_ISDIR(status.st_mode))
        return kp_error_new("it is a directory; choose another name");
    if (is_being_read(selection, path))
        return kp_error_new("it is being read; choose another name");
    if (is_being_read(selection, old))
        return kp_error_new("it would be kept as %s, which is being read; choose another name",
                            old);
    KP_AUTO_FD int fd = kp_open_regular(old);

    if (lstat(old, &status) == 0 && (fd < 0 || !kp_looks_like_archive(fd)))
        return kp_error_new("it would be kept beside the new one, but %s is no archive; move that "
                            "away, or choose another name",
                            old);
    return NULL;
}

/* An archive may be the only copy of a recording. */
static struct kp_error *keep_earlier(const char *path, const char *old,
                                     const struct kp_notes *notes)
{
    if (rename(path, old) == 0)
        kp_note(notes, "the earlier %s is kept as %s", path, old);
    else if (errno != ENOENT)
        return kp_error_os(errno, "cannot keep it as %s", old);
    return NULL;
}

static struct kp_error *write_bundle(struct archiver *archiver, const char *path)
{
    const char *name = kp_basename(path);
    KP_AUTO_FREE char *folder = kp_format("%.*s.", (int)(name - path), path);
    KP_AUTO_FD int parent = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    KP_AUTO_STAGED struct kp_staged file = {0};
    KP_AUTO_FREE char *old = kp_format("%s.old", path);
    const struct kp_selection *selection = archiver->profiles[0]->selection;

    if (parent < 0)
        return kp_error_os(errno, "cannot open its directory");
    KP_TRY(check_keeping(selection, path, old));
    KP_TRY(kp_staged_open(&file, parent, name));
    KP_AUTO(kp_bundle_writer) writer = NULL;

    KP_TRY(kp_bundle_writer_to_file(file.fd, &writer));
    archiver->writer = writer;
    KP_TRY(add_sessions(archiver, writer, selection->notes));
    KP_TRY(add_code(archiver));
    KP_TRY(kp_bundle_writer_finish(writer));
    KP_TRY(keep_earlier(path, old, selection->notes));
    return kp_staged_commit(&file);
}

/* Making files takes most of a directory's time, so its two halves are written side by side.
 * One after the other they take 1.12 times as long. */
struct halves {
    struct archiver *archiver;
    int dir;
    size_t threads;
    struct kp_error *of_sessions, *of_code;
    struct kp_strings damage;
};

static void write_halves(void *context, size_t thread)
{
    struct halves *halves = context;

    if (thread == halves->threads - 1) {
        KP_AUTO(kp_bundle_writer) writer = kp_bundle_writer_to_directory(halves->dir);
        const struct kp_notes damage = kp_notes_held_in(&halves->damage);

        halves->of_sessions = add_sessions(halves->archiver, writer, &damage);
        /* This sync runs beside the other half, and leaves less for the last one. */
        if (!halves->of_sessions)
            halves->of_sessions = kp_bundle_writer_finish(writer);
    }
    if (thread == 0)
        halves->of_code = add_code(halves->archiver);
}

static struct kp_error *fill_directory(struct archiver *archiver, int dir)
{
    KP_AUTO(kp_thread_pool) pool = kp_thread_pool_create(KP_MIN(kp_reader_threads(), (size_t)2));
    KP_AUTO(kp_bundle_writer) writer = archiver->writer = kp_bundle_writer_to_directory(dir);
    struct halves halves = {.archiver = archiver, .dir = dir, .threads = kp_thread_pool_size(pool)};

    kp_thread_pool_run(pool, write_halves, &halves);
    KP_AUTO(kp_error) of_code = halves.of_code;

    KP_EACH(note, &halves.damage)
        kp_note(archiver->profiles[0]->selection->notes, "%s", *note);
    kp_strings_release(&halves.damage);
    KP_TRY(halves.of_sessions);
    if (of_code)
        return KP_TAKE(of_code);
    return kp_bundle_writer_finish(writer);
}

/* Its images/ may be the user's, and have other things. */
static void list_build_folders(int dir, struct kp_strings *folders)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    kp_dir_list(dir, "images", &names);
    KP_EACH(name, &names)
        if (kp_is_build_folder_name(*name))
            kp_vec_push(folders, kp_format("images/%s", *name));
}

/* There were no samples/ and no builds before, so all of those are this command's. */
static void remove_unfinished(int dir, bool had_images)
{
    KP_AUTO_STRINGS struct kp_strings builds = {0};

    kp_dir_remove(dir, "samples");
    list_build_folders(dir, &builds);
    KP_EACH(build, &builds)
        kp_dir_remove(dir, *build);
    if (!had_images)
        kp_dir_remove_empty(dir, "images");
}

static struct kp_error *write_directory(struct archiver *archiver, const char *path)
{
    KP_TRY(kp_make_directories(path));
    KP_AUTO_FD int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (dir < 0)
        return kp_error_os(errno, "cannot open it");
    KP_AUTO_STRINGS struct kp_strings builds = {0};

    list_build_folders(dir, &builds);
    if (kp_dir_has(dir, "samples") || builds.count)
        return kp_error_new(
            "it holds a profile already, or other files in samples/ or images/ under "
            "a profile's names; choose another name");
    bool had_images = kp_dir_has(dir, "images");
    struct kp_error *error = fill_directory(archiver, dir);

    if (error)
        remove_unfinished(dir, had_images);
    return error;
}

struct kp_error *kp_archive_write(const char *path, const struct kp_selection *selection,
                                  struct kp_sources *sources)
{
    KP_CLEANUP(archiver_release) struct archiver archiver = {.sources = sources};

    KP_TRY(load(&archiver, selection));
    if (kp_is_bundle_name(path))
        return kp_error_prefix(write_bundle(&archiver, path), "cannot write %s", path);
    return kp_error_prefix(write_directory(&archiver, path), "cannot write %s", path);
}

struct kp_error *kp_archive_list(FILE *out, const struct kp_selection *selection,
                                 struct kp_sources *sources)
{
    KP_CLEANUP(archiver_release) struct archiver archiver = {.sources = sources, .list = out};

    KP_TRY(load(&archiver, selection));
    return add_code(&archiver);
}
