#include "store/archive/session_copy.h"

#include "base/dir.h"
#include "store/format/manifest_file.h"
#include "store/format/result_file.h"
#include "store/session/kept.h"

struct copying {
    const struct kp_session *session;
    struct kp_bundle_writer *target;
    const char *folder; /* of the copy */
    const struct kp_notes *damage;
};

static struct kp_error *copy_file(const struct copying *copying, const char *name, uint64_t length)
{
    KP_AUTO_FREE char *path = kp_format("%s/%s", copying->folder, name);
    KP_AUTO_FD int source = kp_dir_open(copying->session->fd, name, O_RDONLY);

    if (source < 0) {
        KP_AUTO(kp_error) error = kp_error_os(errno, "cannot open %s", name);

        if (!kp_error_is_damage(error))
            return KP_TAKE(error);
        kp_warn(copying->damage, "%s; the archive lacks it too", error->message);
        return NULL;
    }
    if (kp_ends_with(name, ".kpc"))
        return kp_bundle_writer_copy_kept(copying->target, path, source);
    return kp_bundle_writer_copy(copying->target, path, source, length);
}

static struct kp_error *copy_files(const struct copying *copying, const struct kp_image *image,
                                   const struct kp_stored_files *files)
{
    KP_EACH(file, files) {
        KP_AUTO_FREE char *name = kp_stored_file_name(image, file);

        if (file->length)
            KP_TRY(copy_file(copying, name, file->length));
    }
    return NULL;
}

static struct kp_error *copy_rollups(const struct copying *copying)
{
    KP_EACH(segment, &copying->session->manifest.segments) {
        KP_AUTO_FREE char *name = kp_rollup_name(segment);

        if (segment->rollup.length)
            KP_TRY(copy_file(copying, name, segment->rollup.length));
    }
    return NULL;
}

static struct kp_error *put_manifest(const struct copying *copying, const char *name)
{
    struct kp_manifest manifest = copying->session->manifest; /* borrows all that it points to */
    KP_AUTO_FREE char *path = kp_format("%s/%s", copying->folder, name);
    KP_AUTO_BUF struct kp_buf body = {0}, file = {0};

    manifest.retired.count = 0;
    manifest.sequence++;
    kp_manifest_encode(&manifest, &body);
    kp_container_put_file(&file, KP_FILE_MANIFEST, &body);
    return kp_bundle_writer_put(copying->target, path, &file);
}

static struct kp_error *copy_contents(const struct copying *copying)
{
    const struct kp_manifest *manifest = &copying->session->manifest;
    KP_AUTO_STRINGS struct kp_strings results = {0};

    KP_TRY(copy_files(copying, NULL, &manifest->journal));
    KP_EACH(entry, &manifest->entries)
        KP_TRY(copy_files(copying, &entry->image, &entry->files));
    KP_TRY(copy_rollups(copying));
    kp_results_list(copying->session->fd, manifest, NULL, &results);
    KP_EACH(name, &results)
        KP_TRY(copy_file(copying, *name, UINT64_MAX));
    KP_TRY(put_manifest(copying, KP_MANIFEST));
    return put_manifest(copying, KP_MANIFEST_COPY);
}

/* It is decoded and written anew, so that no damage is passed on. */
static struct kp_error *copy_snapshot(const struct copying *copying, const struct kp_image *image)
{
    KP_AUTO_FREE char *name = kp_snapshot_name(image);
    KP_AUTO_SYMTAB struct kp_symtab table = {0};
    KP_AUTO_BUF struct kp_buf body = {0}, file = {0};

    if (kp_bundle_writer_has(copying->target, name))
        return NULL;
    KP_AUTO(kp_error) error = kp_snapshot_load(copying->session->dir, image, &table);

    if (error && !kp_error_is_damage(error))
        return KP_TAKE(error);
    if (error && error->code != ENOENT)
        kp_warn(copying->damage, "%s; the archive lacks it", error->message);
    if (error)
        return NULL;
    kp_snapshot_encode(&table, &body);
    kp_container_put_file(&file, KP_FILE_SYMBOLS, &body);
    return kp_bundle_writer_put(copying->target, name, &file);
}

static bool is_taken(const struct kp_bundle_writer *target, const char *folder)
{
    KP_AUTO_FREE char *manifest = kp_format("%s/" KP_MANIFEST, folder);

    return kp_bundle_writer_has(target, manifest);
}

struct kp_error *kp_session_copy(const struct kp_session *session, struct kp_bundle_writer *target,
                                 const struct kp_notes *damage)
{
    KP_AUTO_FREE char *folder = kp_format("samples/%s", session->name);

    for (unsigned copy = 2; is_taken(target, folder); copy++)
        kp_replace_string(&folder, kp_format("samples/%s-%u", session->name, copy));
    const struct copying copying = {
        .session = session, .target = target, .folder = folder, .damage = damage};

    KP_TRY(copy_contents(&copying));
    KP_EACH(entry, &session->manifest.entries)
        KP_TRY(copy_snapshot(&copying, &entry->image));
    return NULL;
}
