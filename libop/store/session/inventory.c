#include "store/session/inventory.h"

#include "base/dir.h"
#include "cli/command.h"
#include "store/format/calls_file.h"
#include "store/format/container.h"
#include "store/repair/recovery.h"
#include "store/session/own_files.h"
#include "store/session/pin.h"

struct kp_error *kp_mark_automatic(int dir, const char *session, const char *name)
{
    KP_AUTO_FREE char *path = kp_format("%s/" KP_AUTOMATIC, session);
    KP_AUTO_BUF struct kp_buf body = {0};

    kp_buf_puts(&body, name);
    return kp_container_save(dir, path, KP_FILE_AUTOMATIC, &body);
}

bool kp_unmark_automatic(int dir, const char *session)
{
    KP_AUTO_FREE char *path = kp_format("%s/" KP_AUTOMATIC, session);

    return !kp_container_has_header(dir, path) || kp_dir_remove_file(dir, path);
}

static bool is_automatic(int session, const char *name)
{
    KP_AUTO_BUF struct kp_buf body = {0};

    return kp_succeeded(kp_container_load(session, KP_AUTOMATIC, KP_FILE_AUTOMATIC, &body)) &&
           kp_equal(kp_buf_text(&body), name);
}

uint64_t kp_manifest_files_size(const struct kp_manifest *manifest)
{
    uint64_t size = 0;

    KP_EACH(file, &manifest->journal)
        size += file->length;
    KP_EACH(segment, &manifest->segments)
        size += segment->rollup.length;
    KP_EACH(entry, &manifest->entries)
        KP_EACH(file, &entry->files)
            size += file->length;
    return size;
}

static int by_falling_samples(const void *a, const void *b)
{
    const struct kp_entry *first = a, *second = b;

    if (first->samples != second->samples)
        return KP_COMPARE(second->samples, first->samples);
    return strcmp(first->image.name, second->image.name);
}

static void list_modules(const struct kp_manifest *manifest, struct kp_strings *names)
{
    KP_AUTO_VEC KP_VEC(struct kp_entry) modules = {0};

    KP_EACH(entry, &manifest->entries)
        if (entry->image.kind == KP_IMAGE_MODULE && entry->samples)
            kp_vec_push(&modules, *entry);
    kp_vec_sort(&modules, by_falling_samples);
    KP_EACH(module, &modules)
        if (!kp_strings_contain(names, module->image.name))
            kp_strings_add(names, module->image.name);
}

static void count_builds(struct kp_inventory *inventory, struct kp_inventory_session *session,
                         const struct kp_manifest *manifest)
{
    KP_AUTO_FREE bool *counted = KP_NEW_ARRAY(bool, inventory->builds.count);
    bool named = !session->automatic && !kp_equal(session->name, KP_CURRENT);

    KP_EACH(entry, &manifest->entries) {
        uint32_t build = kp_names_find(&inventory->ids, kp_build_id_text(&entry->image.id).text);

        if (build == KP_NONE || counted[build])
            continue;
        counted[build] = true;
        kp_vec_push(&session->builds, build);
        inventory->builds.at[build].sessions++;
        inventory->builds.at[build].named_sessions += named;
    }
}

static void describe(struct kp_inventory *inventory, struct kp_inventory_session *session, int fd,
                     const struct kp_manifest *manifest)
{
    session->readable = true;
    session->automatic = is_automatic(fd, session->name);
    session->size = kp_manifest_files_size(manifest) + 2 * kp_dir_size(fd, KP_MANIFEST) +
                    kp_dir_size(fd, KP_CALLS_FOLDER) + kp_dir_size(fd, KP_STALLS_FOLDER);
    KP_EACH(segment, &manifest->segments) {
        kp_span_cover(&session->span, segment->span);
        session->sampled_time += segment->sampled_time;
    }
    list_modules(manifest, &session->modules);
    count_builds(inventory, session, manifest);
}

static void add_session(struct kp_inventory *inventory, int dir, const char *name,
                        const struct kp_manifest *known)
{
    KP_AUTO_FREE char *path = kp_format("samples/%s", name), *warning = NULL;
    KP_AUTO_MANIFEST struct kp_manifest manifest = {0};

    if (*name == '.' || (!known && !kp_may_be_own_session(dir, path)))
        return;
    KP_AUTO_FD int fd = kp_dir_enter(dir, path, false);
    struct kp_inventory_session *session = kp_vec_add(&inventory->sessions);

    session->name = kp_strdup(name);
    if (known) {
        describe(inventory, session, fd, known);
    } else if (fd >= 0 && kp_succeeded(kp_manifest_recover(fd, &manifest, &warning))) {
        describe(inventory, session, fd, &manifest);
        inventory->has_retired_files |= manifest.retired.count > 0;
        inventory->pinned |= manifest.retired.count && kp_is_pinned_before(fd, manifest.sequence);
    } else {
        inventory->all_needed_before =
            KP_MAX(inventory->all_needed_before, kp_dir_changed_at(dir, path));
    }
}

static int by_age(const void *a, const void *b)
{
    const struct kp_inventory_session *first = a, *second = b;

    if (kp_equal(first->name, KP_CURRENT) != kp_equal(second->name, KP_CURRENT))
        return kp_equal(first->name, KP_CURRENT) ? 1 : -1;
    if (first->span.end != second->span.end)
        return KP_COMPARE(first->span.end, second->span.end);
    return strcmp(first->name, second->name);
}

struct kp_error *kp_inventory_take(struct kp_inventory *inventory, int dir,
                                   const struct kp_manifest *current)
{
    KP_AUTO_STRINGS struct kp_strings ids = {0}, names = {0};

    if (!kp_dir_list(dir, "samples", &names))
        return kp_error_os(errno, "cannot list samples");
    kp_dir_list(dir, "images", &ids);
    KP_EACH(id, &ids) {
        KP_AUTO_FREE char *path = kp_format("images/%s", *id);

        if (!kp_is_build_folder_name(*id))
            continue;
        kp_names_add(&inventory->ids, *id);
        kp_vec_add(&inventory->builds)->size = kp_dir_size(dir, path);
    }
    if (current)
        add_session(inventory, dir, KP_CURRENT, current);
    KP_EACH(name, &names)
        if (!current || !kp_equal(*name, KP_CURRENT))
            add_session(inventory, dir, *name, NULL);
    kp_vec_sort(&inventory->sessions, by_age);
    return NULL;
}

struct kp_error *kp_inventory_take_at(struct kp_inventory *inventory, const char *directory)
{
    KP_AUTO_FD int dir = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct kp_error *error = NULL;

    if (dir >= 0)
        error = kp_error_prefix(kp_inventory_take(inventory, dir, NULL), "%s", directory);
    else if (errno != ENOENT)
        error = kp_error_os(errno, "cannot open %s", directory);
    if (error && error->code == EACCES)
        return kp_error_advise(error, "use sudo, or join the kprof group");
    return error;
}

struct kp_error *kp_error_no_saved_session(const char *directory, const char *name)
{
    KP_AUTO_FREE char *list = kp_cli_command("kp_control --list", directory);

    return kp_error_new("no saved session is called '%s'; to see their names: %s", name, list);
}

void kp_inventory_release(struct kp_inventory *inventory)
{
    KP_EACH(session, &inventory->sessions) {
        free(session->name);
        kp_vec_release(&session->builds);
        kp_strings_release(&session->modules);
    }
    kp_vec_release(&inventory->sessions);
    kp_vec_release(&inventory->builds);
    kp_names_release(&inventory->ids);
}

struct kp_inventory_session *kp_inventory_find(const struct kp_inventory *inventory,
                                               const char *name)
{
    KP_EACH(session, &inventory->sessions)
        if (kp_equal(session->name, name))
            return session;
    return NULL;
}

uint64_t kp_inventory_freed_by(const struct kp_inventory *inventory,
                               const struct kp_inventory_session *session)
{
    uint64_t size = session->size;

    KP_EACH(build, &session->builds)
        if (inventory->builds.at[*build].sessions == 1)
            size += inventory->builds.at[*build].size;
    return size;
}

void kp_inventory_forget(struct kp_inventory *inventory, struct kp_inventory_session *session)
{
    assert(session->automatic && !session->gone);
    KP_EACH(build, &session->builds)
        inventory->builds.at[*build].sessions--;
    session->gone = true;
}

static bool has_file_before(int dir, const char *folder, uint64_t time)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};
    KP_AUTO_FD int fd = kp_dir_enter(dir, folder, false);
    struct stat status;

    if (fd < 0 || !kp_dir_list(fd, ".", &names))
        return true;
    KP_EACH(name, &names)
        if (fstatat(fd, *name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            (uint64_t)status.st_mtim.tv_sec * KP_SECOND + (uint64_t)status.st_mtim.tv_nsec <= time)
            return true;
    return false;
}

bool kp_inventory_needs(const struct kp_inventory *inventory, int dir, uint32_t build)
{
    KP_AUTO_FREE char *folder = kp_format("images/%s", inventory->ids.list.at[build]);

    if (inventory->builds.at[build].sessions)
        return true;
    return inventory->all_needed_before &&
           has_file_before(dir, folder, inventory->all_needed_before);
}
