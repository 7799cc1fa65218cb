#include "store/repair/verify.h"

#include "base/dir.h"
#include "store/format/manifest_file.h"
#include "store/format/result_file.h"
#include "store/format/rollup.h"
#include "store/session/kept.h"

/* Where a note of damage goes, and what it is about. */
struct subject {
    struct kp_verification *result;
    struct kp_fault fault;
};

static void add_fault(void *context, const char *message)
{
    const struct subject *subject = context;
    struct kp_fault fault = subject->fault;

    fault.message = kp_strdup(message);
    if (fault.name)
        fault.name = kp_strdup(fault.name);
    kp_vec_push(&subject->result->faults, fault);
}

/* Turns damage into a fault, and passes other errors on. A file that was never there is neither. */
static struct kp_error *judge(struct kp_verification *result, struct kp_fault fault,
                              struct kp_error *error)
{
    if (error && error->code == EACCES &&
        (fault.type == KP_FAULT_BINARY || fault.type == KP_FAULT_KEPT)) {
        result->closed_copies++;
        kp_error_destroy(error);
        return NULL;
    }
    if (!error || !kp_error_is_damage(error))
        return error;
    if (error->code != ENOENT)
        add_fault(&(struct subject){.result = result, .fault = fault}, error->message);
    kp_error_destroy(error);
    return NULL;
}

static struct kp_error *load_copy(const struct kp_session *session)
{
    KP_AUTO_MANIFEST struct kp_manifest copy = {0};

    return kp_manifest_load(session->fd, KP_MANIFEST_COPY, &copy);
}

static struct kp_error *verify_manifest(const struct kp_session *session,
                                        struct kp_verification *result)
{
    const struct kp_fault fault = {.type = KP_FAULT_MANIFEST};

    if (session->recovery)
        add_fault(&(struct subject){.result = result, .fault = fault}, session->recovery);
    return judge(result, fault, load_copy(session));
}

static struct kp_error *verify_journal(const struct kp_session *session,
                                       struct kp_verification *result)
{
    KP_EACH(file, &session->manifest.journal) {
        struct subject subject = {.result = result,
                                  .fault = {.type = KP_FAULT_BLOCKS, .file = file}};

        KP_TRY(kp_session_read_journal_file(
            session, file, NULL, NULL, &(struct kp_notes){.emit = add_fault, .context = &subject}));
    }
    return NULL;
}

static void count_rows(void *counts, const struct kp_block *block)
{
    KP_EACH(row, &block->rows)
        ((uint64_t *)counts)[block->kind] += row->count;
}

static struct kp_error *verify_blocks(const struct kp_session *session,
                                      const struct kp_entry *entry, struct kp_verification *result)
{
    KP_EACH(file, &entry->files) {
        struct subject subject = {.result = result,
                                  .fault = {.type = KP_FAULT_BLOCKS, .entry = entry, .file = file}};
        const struct kp_entry one_file = {.image = entry->image, .files = {.at = file, .count = 1}};
        const struct kp_notes damage = {.emit = add_fault, .context = &subject};

        KP_TRY(kp_session_read_file(session, &one_file,
                                    &(struct kp_block_visitor){.visit = count_rows,
                                                               .context = result->counts,
                                                               .damage = &damage}));
    }
    return NULL;
}

static struct kp_error *verify_rollups(const struct kp_session *session,
                                       struct kp_verification *result)
{
    KP_EACH(segment, &session->manifest.segments) {
        KP_AUTO_FREE char *name = kp_rollup_name(segment);

        if (segment->rollup.length)
            KP_TRY(
                judge(result,
                      (struct kp_fault){.type = KP_FAULT_ROLLUP, .name = name, .segment = segment},
                      kp_error_advise(kp_rollup_verify(session->fd, &session->manifest, segment),
                                      "that makes reports slower, and loses nothing")));
    }
    return NULL;
}

static struct kp_error *verify_results(const struct kp_session *session,
                                       struct kp_verification *result)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};
    KP_AUTO_STRINGS struct kp_strings missing = {0};

    kp_results_list_missing(session->fd, &session->manifest, &missing);
    KP_EACH(name, &missing) {
        KP_AUTO_FREE char *message = kp_format("%s is missing", *name);

        add_fault(
            &(struct subject){.result = result, .fault = {.type = KP_FAULT_CALLS, .name = *name}},
            message);
    }
    kp_results_list(session->fd, &session->manifest, NULL, &names);
    KP_EACH(name, &names) {
        KP_AUTO_BUF struct kp_buf document = {0};

        KP_TRY(judge(result, (struct kp_fault){.type = KP_FAULT_CALLS, .name = *name},
                     kp_container_load(session->fd, *name, KP_FILE_RESULT, &document)));
    }
    return NULL;
}

static struct kp_error *verify_snapshot(const struct kp_session *session,
                                        const struct kp_entry *entry, bool has_binary,
                                        struct kp_verification *result)
{
    const struct kp_image *image = &entry->image;
    KP_AUTO_FREE char *name = kp_snapshot_name(image);
    KP_AUTO_SYMTAB struct kp_symtab table = {0};
    struct kp_error *error = kp_snapshot_load(session->dir, image, &table);

    if (error && error->code == ENOENT && entry->samples && !has_binary &&
        (image->kind == KP_IMAGE_MODULE || image->kind == KP_IMAGE_KERNEL)) {
        KP_AUTO_FREE char *message = kp_format(
            "the symbols of %s (build %.8s) are not in the session, so its functions have "
            "names only with its file",
            image->name, kp_build_id_text(&image->id).text);

        add_fault(&(struct subject){.result = result,
                                    .fault = {.type = KP_FAULT_NO_SNAPSHOT, .entry = entry}},
                  message);
    }
    return judge(result, (struct kp_fault){.type = KP_FAULT_KEPT, .name = name, .entry = entry},
                 error);
}

/* Checks each file under `folder` that has a checksum and is not in `done`, and adds it there. */
static struct kp_error *verify_checksums(const struct kp_session *session,
                                         const struct kp_entry *entry, const char *folder,
                                         struct kp_names *done, struct kp_verification *result)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    if (!kp_dir_list(session->dir, folder, &names) && errno != ENOTDIR && errno != ELOOP)
        return kp_error_os(errno, "cannot list %s", folder);
    KP_EACH(name, &names) {
        KP_AUTO_FREE char *path = kp_format("%s/%s", folder, *name),
                          *kept = kp_checksum_subject(path);
        KP_AUTO_FD int fd = -1;
        uint64_t size, crc;

        if (!kept && !kp_equal(*name, KP_DAMAGED_FOLDER))
            KP_TRY(verify_checksums(session, entry, path, done, result));
        if (!kept)
            continue;
        KP_TRY(judge(result,
                     (struct kp_fault){.type = KP_FAULT_CHECKSUM, .name = path, .entry = entry},
                     kp_checksum_load(session->dir, kept, &size, &crc)));
        if (kp_names_find(done, kept) == KP_NONE)
            KP_TRY(judge(result,
                         (struct kp_fault){.type = KP_FAULT_KEPT, .name = kept, .entry = entry},
                         kp_kept_open_checked(session->dir, kept, &fd)));
    }
    return NULL;
}

static struct kp_error *verify_binaries(const struct kp_session *session,
                                        const struct kp_entry *entry, struct kp_names *done,
                                        struct kp_verification *result)
{
    bool has_symbols = false;

    for (enum kp_part slot = KP_PART_CODE; slot < KP_PARTS; slot++) {
        KP_AUTO_FREE char *name = kp_kept_name(&entry->image, slot);
        KP_AUTO(kp_elf) file = NULL;

        kp_names_add(done, name);
        KP_TRY(judge(result,
                     (struct kp_fault){.type = KP_FAULT_BINARY, .name = name, .entry = entry},
                     kp_kept_load(session->dir, session->path, &entry->image, slot, &file)));
        has_symbols |= file && file->has[KP_PART_SYMBOLS];
    }
    return verify_snapshot(session, entry, has_symbols, result);
}

static struct kp_error *verify_images(const struct kp_session *session,
                                      struct kp_verification *result)
{
    KP_AUTO_NAMES struct kp_names done = {0};

    KP_EACH(entry, &session->manifest.entries)
        if (entry->image.id.size)
            KP_TRY(verify_binaries(session, entry, &done, result));
    KP_EACH(entry, &session->manifest.entries) {
        KP_AUTO_FREE char *folder = kp_format("images/%s", kp_build_id_text(&entry->image.id).text);

        if (entry->image.id.size && kp_names_find(&done, folder) == KP_NONE)
            KP_TRY(verify_checksums(session, entry, kp_names_keep(&done, folder), &done, result));
    }
    return NULL;
}

struct kp_error *kp_session_verify(const struct kp_session *session, struct kp_verification *result)
{
    KP_TRY(verify_manifest(session, result));
    KP_TRY(verify_journal(session, result));
    KP_EACH(entry, &session->manifest.entries)
        KP_TRY(verify_blocks(session, entry, result));
    KP_TRY(verify_rollups(session, result));
    KP_TRY(verify_results(session, result));
    return verify_images(session, result);
}

void kp_verification_release(struct kp_verification *verification)
{
    KP_EACH(fault, &verification->faults) {
        free(fault->message);
        free(fault->name);
    }
    kp_vec_release(&verification->faults);
}
