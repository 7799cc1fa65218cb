#include "store/session/scan.h"

#include <assert.h>

#include "store/format/rollup.h"
#include "store/retention/journal_merge.h"

/* One file. */
struct part {
    const struct kp_image *image;
    const struct kp_stored_file *file;
    const struct kp_session_segment *segment;
    struct kp_rollup_extent sums; /* to read in its place, unless their size is 0 */
};

struct scanner {
    const struct kp_scan *scan;
    KP_VEC(struct part) parts;
    uint64_t since;
    /* Each block of a rollup in turn, which spares faulting its memory in anew. */
    struct kp_block *sums;
};

/* How far a slice from this time may have grown, since the journal has it as part of a minute. */
static uint64_t slack_at(const struct kp_manifest *manifest, uint64_t time)
{
    return time < manifest->merged_before ? KP_COARSE_SLICE : 0;
}

/* Whether a reader would take every slice in the item, so that its sums are the answer. */
static bool is_wholly_selected(const struct kp_scan *scan, const struct kp_rollup_item *item,
                               enum kp_stack_kind kind)
{
    const struct kp_manifest *manifest = &scan->session->manifest;
    uint64_t slack = slack_at(manifest, item->span.start),
             horizon = KP_MAX(manifest->expired_before, manifest->losses[kind].expired_before),
             start = KP_MAX(scan->range.start, horizon);

    return (!start || item->span.start - KP_MIN(item->span.start, slack) >= start) &&
           item->span.end + slack < scan->range.end;
}

static struct kp_rollup_extent
smallest_sums(const struct kp_scan *scan, const struct kp_rollup *rollup, const struct part *part)
{
    const struct kp_rollup_item *item = kp_rollup_find(rollup, part->image, part->file);
    struct kp_rollup_extent smallest = {0};

    if (!item)
        return smallest;
    bool is_whole = is_wholly_selected(scan, item, kp_stack_kind_of(part->image));

    for (enum kp_rollup_level i = 0; i < KP_ROLLUP_LEVELS; i++)
        if ((scan->rollups >> i & 1) && (is_whole || kp_rollup_keeps_time(i)) &&
            item->levels[i].size && (!smallest.size || item->levels[i].size < smallest.size))
            smallest = item->levels[i];
    return smallest;
}

static bool is_outside(const struct scanner *scanner, const struct part *part)
{
    const struct kp_scan *scan = scanner->scan;
    struct kp_slice span = part->segment->span;
    uint64_t slack = slack_at(&scan->session->manifest, span.start);

    if (!span.end)
        return false;
    if (span.end < scanner->since)
        return true;
    return !kp_kind_of_file(part->image)->is_backdated &&
           span.start - KP_MIN(span.start, slack) >= scan->range.end;
}

static void list_parts(struct scanner *scanner)
{
    const struct kp_scan *scan = scanner->scan;
    const struct kp_manifest *manifest = &scan->session->manifest;

    KP_EACH(entry, &manifest->entries) {
        if (!scan->wants_file(scan->context, entry))
            continue;
        KP_EACH(file, &entry->files) {
            struct part part = {.image = &entry->image,
                                .file = file,
                                .segment = kp_manifest_segment(manifest, file->first)};

            assert(part.segment);
            if (!is_outside(scanner, &part))
                kp_vec_push(&scanner->parts, part);
        }
    }
}

/* A rollup that cannot be read is as good as none; kp_doctor --verify tells of it. */
static void choose_sums(struct scanner *scanner)
{
    const struct kp_session *session = scanner->scan->session;

    KP_EACH(segment, &session->manifest.segments) {
        KP_AUTO_ROLLUP struct kp_rollup rollup = {0};
        bool tried = false;

        KP_EACH(part, &scanner->parts) {
            if (part->segment != segment || !segment->rollup.length)
                continue;
            if (!tried)
                kp_error_destroy(kp_rollup_load(&rollup, session->fd, segment));
            tried = true;
            part->sums = smallest_sums(scanner->scan, &rollup, part);
        }
    }
}

static bool wants_block(void *context, const struct kp_block *block)
{
    const struct kp_scan *scan = ((struct scanner *)context)->scan;
    uint64_t slack = slack_at(&scan->session->manifest, block->span.start);

    return block->span.start - KP_MIN(block->span.start, slack) < scan->range.end &&
           block->span.end + slack >= scan->range.start && scan->wants_block(scan->context, block);
}

static void visit_block(void *context, const struct kp_block *block)
{
    const struct kp_scan *scan = ((struct scanner *)context)->scan;

    scan->visit(scan->context, block);
}

/* Once a block has been visited there is no way back to the file, so a failure is an error. */
static struct kp_error *read_sums(struct scanner *scanner, const struct part *part,
                                  struct kp_rollup_reader *sums)
{
    struct kp_block *block = scanner->sums;

    while (kp_container_more(&sums->container)) {
        kp_block_clear(block);
        KP_TRY(kp_error_advise(kp_rollup_reader_next(sums, part->image, block), "run %s",
                               scanner->scan->session->repair));
        if (wants_block(scanner, block))
            visit_block(scanner, block);
    }
    return NULL;
}

static struct kp_error *read_part(struct scanner *scanner, const struct part *part)
{
    const struct kp_session *session = scanner->scan->session;
    KP_AUTO_ROLLUP_READER struct kp_rollup_reader sums = {0};

    if (part->sums.size &&
        kp_succeeded(kp_rollup_reader_open(&sums, session->fd, part->segment, &part->sums)))
        return read_sums(scanner, part, &sums);
    kp_rollup_reader_release(&sums);
    return kp_session_read_blocks(session, part->image, part->file,
                                  &(struct kp_block_visitor){.wants = wants_block,
                                                             .visit = visit_block,
                                                             .context = scanner,
                                                             .damage = scanner->scan->damage,
                                                             .since = scanner->since});
}

static void scanner_release(struct scanner *scanner)
{
    kp_vec_release(&scanner->parts);
    kp_block_destroy(scanner->sums);
}

struct kp_error *kp_scan_run(const struct kp_scan *scan)
{
    uint64_t start = scan->range.start, earliest = start - KP_MIN(start, KP_COARSE_SLICE);
    KP_CLEANUP(scanner_release)
    struct scanner scanner = {.scan = scan, .since = start, .sums = kp_block_create()};

    if (slack_at(&scan->session->manifest, earliest))
        scanner.since = earliest;
    list_parts(&scanner);
    if (scan->rollups)
        choose_sums(&scanner);
    KP_EACH(part, &scanner.parts)
        KP_TRY(read_part(&scanner, part));
    return NULL;
}
