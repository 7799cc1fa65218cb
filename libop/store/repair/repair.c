#include "store/repair/repair.h"

#include "base/dir.h"
#include "store/format/file_reader.h"
#include "store/format/manifest_file.h"
#include "store/repair/verify.h"
#include "store/retention/rollup_writer.h"
#include "store/session/kept.h"
#include "store/session/own_files.h"
#include "store/session/set_aside.h"
#include "store/session/writer.h"

struct repair {
    struct kp_session *session;
    struct kp_search *search;
    const struct kp_notes *done;
    bool manifest_changed;
    struct kp_strings replaced; /* to be set aside once the manifest no longer lists them */
};

static struct kp_error *copy_sound_blocks(struct kp_file_reader *reader, int fd,
                                          struct kp_stored_file *copy)
{
    KP_AUTO_BUF struct kp_buf bytes = {0};

    kp_container_put_file_header(&bytes, reader->image ? KP_FILE_SAMPLES : KP_FILE_JOURNAL);
    do {
        if (kp_file_reader_more(reader) && kp_file_reader_count(reader, &copy->count))
            kp_file_reader_copy(reader, &bytes);
        if (!kp_write_all(fd, bytes.data, bytes.size))
            return kp_error_os(errno, "cannot write a copy of %s", reader->name);
        copy->length += bytes.size;
        bytes.size = 0;
    } while (kp_file_reader_more(reader));
    return NULL;
}

static struct kp_error *repair_blocks(struct repair *repair, const struct kp_fault *fault)
{
    struct kp_manifest *manifest = &repair->session->manifest;
    const struct kp_image *image = fault->entry ? &fault->entry->image : NULL;
    struct kp_stored_files *files = kp_manifest_files(manifest, image);
    struct kp_stored_file *file = &files->at[fault->file - files->at];
    struct kp_stored_file copy = {
        .first = file->first, .last = file->last, .generation = manifest->sequence + 1};
    KP_AUTO_FREE char *name = kp_stored_file_name(image, &copy);
    KP_AUTO_FILE_READER struct kp_file_reader reader = {0};
    KP_AUTO_STAGED struct kp_staged staged = {0};

    KP_TRY(kp_file_reader_open(&reader, repair->session->fd, image, file));
    KP_TRY(kp_staged_open(&staged, repair->session->fd, name));
    KP_TRY(copy_sound_blocks(&reader, staged.fd, &copy));
    KP_TRY(kp_staged_commit(&staged));
    uint64_t lost = file->count - KP_MIN(file->count, copy.count);

    if (image)
        manifest->losses[kp_stack_kind_of(image)].damaged += lost;
    else
        manifest->damaged_time += lost;
    *file = copy;
    kp_manifest_segment(manifest, file->first)->flags |= KP_SEGMENT_CLOSED;
    kp_strings_add(&repair->replaced, reader.name);
    repair->manifest_changed = true;
    if (copy.count || !image)
        kp_note(repair->done, "%s; the rest of it is now in %s", fault->message, name);
    else
        kp_note(repair->done, "%s; none of it could be saved, and reports now count it as lost",
                fault->message);
    return NULL;
}

/* The files that it sums have been mended by now, as their faults come first. */
static struct kp_error *repair_rollup(struct repair *repair, const struct kp_fault *fault)
{
    struct kp_manifest *manifest = &repair->session->manifest;
    struct kp_session_segment *segment = kp_manifest_segment(manifest, fault->segment->first);

    segment->rollup = (struct kp_rollup_file){0};
    segment->flags |= KP_SEGMENT_CLOSED;
    KP_AUTO(kp_rollup_writer)
    writer = kp_rollup_writer_create(repair->session->fd, manifest, segment);

    KP_TRY(kp_rollup_writer_step(writer, KP_FOREVER));
    kp_rollup_writer_apply(writer, manifest);
    kp_strings_add(&repair->replaced, fault->name);
    repair->manifest_changed = true;
    kp_note(repair->done, "%s; it was made anew", fault->message);
    return NULL;
}

static struct kp_error *repair_binary(const struct repair *repair, const struct kp_fault *fault)
{
    const struct kp_image *image = &fault->entry->image;
    KP_AUTO_FREE char *outcome = NULL;

    KP_TRY(kp_kept_set_aside(repair->session->dir, fault->name));
    for (enum kp_part part = KP_PART_CODE; part < KP_PARTS; part++) {
        KP_AUTO(kp_elf) file = kp_search_find(repair->search, image, part, NULL);

        if (file)
            KP_TRY(kp_kept_add(repair->session->dir, image, file));
        if (file && !outcome)
            outcome = kp_format("it was copied again from %s", file->path);
    }
    if (outcome)
        kp_note(repair->done, "%s; %s", fault->message, outcome);
    else
        kp_note(repair->done,
                "%s; it was set aside, and no other file of that build was found; give reports "
                "its directory with -p",
                fault->message);
    return NULL;
}

static struct kp_error *set_result_aside(const struct kp_session *session, const char *name)
{
    KP_AUTO_FREE char *checksum = kp_checksum_name(name);

    KP_TRY(kp_set_aside(session->fd, checksum));
    return kp_set_aside(session->fd, name);
}

static struct kp_error *repair_fault(struct repair *repair, const struct kp_fault *fault)
{
    const struct kp_session *session = repair->session;

    switch (fault->type) {
    case KP_FAULT_MANIFEST:
        repair->manifest_changed = true;
        kp_note(repair->done, "%s; it was written anew", fault->message);
        return NULL;
    case KP_FAULT_BLOCKS:
        return repair_blocks(repair, fault);
    case KP_FAULT_ROLLUP:
        return repair_rollup(repair, fault);
    case KP_FAULT_BINARY:
        return repair_binary(repair, fault);
    case KP_FAULT_CALLS:
        KP_TRY(set_result_aside(session, fault->name));
        break;
    case KP_FAULT_KEPT:
    case KP_FAULT_CHECKSUM: /* a new one would vouch for contents that nothing has checked */
        KP_TRY(kp_kept_set_aside(session->dir, fault->name));
        break;
    case KP_FAULT_NO_SNAPSHOT:
        return NULL;
    }
    kp_note(repair->done, "%s; it was set aside", fault->message);
    return NULL;
}

static struct kp_error *repair_all(struct repair *repair, const struct kp_verification *found)
{
    struct kp_session *session = repair->session;

    KP_EACH(fault, &found->faults)
        KP_TRY(repair_fault(repair, fault));
    if (session->recovery)
        KP_TRY(kp_set_aside(session->fd, KP_MANIFEST));
    if (repair->manifest_changed)
        KP_TRY(kp_manifest_save(session->fd, &session->manifest));
    KP_EACH(name, &repair->replaced)
        KP_TRY(kp_set_aside(session->fd, *name));
    return NULL;
}

struct kp_error *kp_session_repair(const char *path, const char *name, struct kp_search *search,
                                   const struct kp_notes *done)
{
    KP_AUTO(kp_writer) lock = NULL;
    KP_AUTO(kp_session) session = NULL;
    KP_AUTO_VERIFICATION struct kp_verification found = {0};

    if (kp_equal(name, KP_CURRENT))
        KP_TRY(kp_writer_create(path, &lock));
    KP_TRY(kp_session_open(path, name, &session));
    if (!kp_session_is_own(session->fd, "."))
        return kp_error_new("no file in it is kprof's, so it is left as it is");
    KP_TRY(kp_session_verify(session, &found));
    struct repair repair = {.session = session, .search = search, .done = done};
    struct kp_error *error = repair_all(&repair, &found);

    kp_strings_release(&repair.replaced);
    return error;
}
