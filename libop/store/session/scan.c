#include "store/session/scan.h"

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include "base/thread_pool.h"
#include "store/format/rollup.h"
#include "store/format/seek.h"
#include "store/retention/journal_merge.h"

enum {
    MOST_THREADS = 8, /* one thread adds up all blocks, and cannot take what more would decode */
    FEWEST_DESCRIPTORS = 256,
    /* A decoded item takes some 40 bytes. Blocks are handed over in batches, to save locking. */
    BLOCK_ITEMS = 32,
    BATCH_ITEMS = 1 << 13,
    MOST_ITEMS_FOR_A_THREAD = 1 << 16
};

struct batch {
    KP_VEC(struct kp_block *) blocks;
    size_t items;
};

/* One file. Its reader alone has `notes` and `error` until it sets `done`. */
struct part {
    const struct kp_image *image;
    const struct kp_stored_file *file;
    const struct kp_session_segment *segment;
    struct kp_rollup_extent sums; /* to read in its place, unless their size is 0 */

    struct batch ready; /* under the lock, like `done` */
    bool done;
    struct kp_strings notes;
    struct kp_error *error;
};

struct scanner {
    const struct kp_scan *scan;
    KP_VEC(struct part) parts;
    uint64_t since;
    struct kp_error *error;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t filled, drained;
    size_t unclaimed; /* the first part that no thread has begun */
    size_t current;   /* the one that the caller is at */
    size_t ready_items, most_items;
    bool stopped;
};

/* A thread's reading of one part. The caller's own visits blocks at once, and the others' queue. */
struct part_reader {
    struct scanner *scanner;
    struct part *part;
    bool queues;
    struct batch batch;
};

size_t kp_reader_threads(void)
{
    struct rlimit descriptors, memory;
    cpu_set_t cpus;

    if (getrlimit(RLIMIT_NOFILE, &descriptors) != 0 || descriptors.rlim_cur < FEWEST_DESCRIPTORS ||
        getrlimit(RLIMIT_AS, &memory) != 0 || memory.rlim_cur != RLIM_INFINITY)
        return 1;
    /* It fails on a machine with more CPUs than the set has room for. */
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return MOST_THREADS;
    return (size_t)KP_MIN(CPU_COUNT(&cpus), (int)MOST_THREADS);
}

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

    if (!item || !is_wholly_selected(scan, item, kp_stack_kind_of(part->image)))
        return smallest;
    for (unsigned i = 0; i < KP_ROLLUP_LEVELS; i++)
        if ((scan->rollups >> i & 1) && item->levels[i].size &&
            (!smallest.size || item->levels[i].size < smallest.size))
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

static void batch_release(struct batch *batch)
{
    KP_EACH(block, &batch->blocks)
        kp_block_destroy(*block);
    kp_vec_release(&batch->blocks);
    batch->items = 0;
}

/* The part that the caller waits for is never held up by the others. */
static bool must_wait(const struct scanner *scanner, const struct part *part)
{
    if (scanner->stopped || scanner->ready_items < scanner->most_items)
        return false;
    return part->done || part != &scanner->parts.at[scanner->current] || part->ready.items;
}

static void hand_over(struct part_reader *reader, bool done)
{
    struct scanner *scanner = reader->scanner;
    struct part *part = reader->part;

    pthread_mutex_lock(&scanner->lock);
    if (scanner->stopped)
        batch_release(&reader->batch);
    KP_EACH(block, &reader->batch.blocks)
        kp_vec_push(&part->ready.blocks, *block);
    part->ready.items += reader->batch.items;
    scanner->ready_items += reader->batch.items;
    part->done = done;
    pthread_cond_signal(&scanner->filled);
    while (must_wait(scanner, part))
        pthread_cond_wait(&scanner->drained, &scanner->lock);
    pthread_mutex_unlock(&scanner->lock);
    kp_vec_release(&reader->batch.blocks);
    reader->batch.items = 0;
}

static void take_block(void *context, struct kp_block *block)
{
    struct part_reader *reader = context;
    const struct kp_scan *scan = reader->scanner->scan;

    if (!reader->queues) {
        scan->visit(scan->context, block);
        kp_block_destroy(block);
        return;
    }
    kp_vec_push(&reader->batch.blocks, block);
    reader->batch.items += BLOCK_ITEMS + block->nodes.count + block->rows.count;
    if (reader->batch.items >= BATCH_ITEMS)
        hand_over(reader, false);
}

static bool wants_block(void *context, const struct kp_block *block)
{
    const struct kp_scan *scan = ((struct part_reader *)context)->scanner->scan;
    uint64_t slack = slack_at(&scan->session->manifest, block->span.start);

    return block->span.start - KP_MIN(block->span.start, slack) < scan->range.end &&
           block->span.end + slack >= scan->range.start && scan->wants_block(scan->context, block);
}

/* Once a block has been taken there is no way back to the file, so a failure is an error. */
static struct kp_error *read_sums(struct part_reader *reader, struct kp_rollup_reader *sums)
{
    while (kp_container_more(&sums->container)) {
        KP_AUTO(kp_block) block = kp_block_create();

        KP_TRY(kp_error_advise(kp_rollup_reader_next(sums, reader->part->image, block), "run %s",
                               reader->scanner->scan->session->repair));
        if (wants_block(reader, block))
            take_block(reader, KP_TAKE(block));
    }
    return NULL;
}

static struct kp_error *read_part(struct part_reader *reader)
{
    const struct kp_session *session = reader->scanner->scan->session;
    struct part *part = reader->part;
    const struct kp_notes notes = kp_notes_held_in(&part->notes);
    KP_AUTO_ROLLUP_READER struct kp_rollup_reader sums = {0};

    if (part->sums.size &&
        kp_succeeded(kp_rollup_reader_open(&sums, session->fd, part->segment, &part->sums)))
        return read_sums(reader, &sums);
    kp_rollup_reader_release(&sums);
    return kp_session_read_blocks(session, part->image, part->file,
                                  &(struct kp_block_visitor){.wants = wants_block,
                                                             .take = take_block,
                                                             .context = reader,
                                                             .damage = &notes,
                                                             .since = reader->scanner->since});
}

static struct part *claim_next(struct scanner *scanner)
{
    struct part *part = NULL;

    pthread_mutex_lock(&scanner->lock);
    if (!scanner->stopped && scanner->unclaimed < scanner->parts.count)
        part = &scanner->parts.at[scanner->unclaimed++];
    pthread_mutex_unlock(&scanner->lock);
    return part;
}

static void read_ahead(struct scanner *scanner)
{
    for (struct part *part; (part = claim_next(scanner));) {
        struct part_reader reader = {.scanner = scanner, .part = part, .queues = true};

        part->error = read_part(&reader);
        hand_over(&reader, true);
    }
}

/* Returns whether it is the caller's to read, since no other thread has begun it. */
static bool move_on_to(struct scanner *scanner, size_t number)
{
    pthread_mutex_lock(&scanner->lock);
    bool own = scanner->unclaimed == number;

    scanner->current = number;
    scanner->unclaimed += own;
    pthread_cond_broadcast(&scanner->drained);
    pthread_mutex_unlock(&scanner->lock);
    return own;
}

/* Waits for blocks of the part. Returns whether they are its last. */
static bool take_over(struct scanner *scanner, struct part *part, struct batch *batch)
{
    pthread_mutex_lock(&scanner->lock);
    while (!part->done && !part->ready.items)
        pthread_cond_wait(&scanner->filled, &scanner->lock);
    bool done = part->done;

    *batch = part->ready;
    part->ready = (struct batch){0};
    scanner->ready_items -= batch->items;
    pthread_cond_broadcast(&scanner->drained);
    pthread_mutex_unlock(&scanner->lock);
    return done;
}

static void visit_queued(struct scanner *scanner, struct part *part)
{
    for (bool done = false; !done;) {
        struct batch batch;

        done = take_over(scanner, part, &batch);
        KP_EACH(block, &batch.blocks)
            scanner->scan->visit(scanner->scan->context, *block);
        batch_release(&batch);
    }
}

static void visit_parts(struct scanner *scanner)
{
    for (size_t i = 0; i < scanner->parts.count && !scanner->error; i++) {
        struct part *part = &scanner->parts.at[i];

        if (move_on_to(scanner, i))
            part->error = read_part(&(struct part_reader){.scanner = scanner, .part = part});
        else
            visit_queued(scanner, part);
        KP_EACH(note, &part->notes)
            kp_note(scanner->scan->damage, "%s", *note);
        scanner->error = KP_TAKE(part->error);
    }
    pthread_mutex_lock(&scanner->lock);
    scanner->stopped = true;
    pthread_cond_broadcast(&scanner->drained);
    pthread_mutex_unlock(&scanner->lock);
}

static void run_thread(void *scanner, size_t thread)
{
    if (thread == 0)
        visit_parts(scanner);
    else
        read_ahead(scanner);
}

static size_t threads_for(const struct scanner *scanner)
{
    uint64_t bytes = 0;

    KP_EACH(part, &scanner->parts) {
        if (part->sums.size)
            bytes += part->sums.size;
        else
            bytes += part->file->length -
                     kp_seek(&scanner->scan->session->manifest, part->file, scanner->since).offset;
    }
    return (size_t)KP_MIN(KP_MAX(scanner->scan->threads, 1U), 1 + bytes / KP_BYTES_FOR_A_THREAD);
}

struct kp_error *kp_scan_run(const struct kp_scan *scan)
{
    uint64_t start = scan->range.start, earliest = start - KP_MIN(start, KP_COARSE_SLICE);
    struct scanner scanner = {.scan = scan,
                              .since =
                                  slack_at(&scan->session->manifest, earliest) ? earliest : start,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .filled = PTHREAD_COND_INITIALIZER,
                              .drained = PTHREAD_COND_INITIALIZER};

    list_parts(&scanner);
    if (scan->rollups)
        choose_sums(&scanner);
    KP_AUTO(kp_thread_pool) pool = kp_thread_pool_create(threads_for(&scanner));

    scanner.most_items = (kp_thread_pool_size(pool) - 1) * MOST_ITEMS_FOR_A_THREAD;
    kp_thread_pool_run(pool, run_thread, &scanner);
    KP_EACH(part, &scanner.parts) {
        batch_release(&part->ready);
        kp_strings_release(&part->notes);
        kp_error_destroy(part->error);
    }
    free(scanner.parts.at);
    return scanner.error;
}
