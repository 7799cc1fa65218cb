#include "store/format/batch.h"

/* How much journal is carried along while the disk takes nothing. */
#define MOST_INHERITED_JOURNAL (4U << 20)

struct kp_batch *kp_batch_create(void)
{
    return KP_NEW(struct kp_batch);
}

void kp_batch_destroy(struct kp_batch *batch)
{
    if (!batch)
        return;
    KP_EACH(block, &batch->blocks)
        kp_block_destroy(*block);
    KP_EACH(load, &batch->loads)
        kp_image_release(&load->image);
    kp_run_release(&batch->run);
    kp_buf_release(&batch->journal);
    kp_stall_files_release(&batch->stalls);
    free(batch->blocks.at);
    free(batch->loads.at);
    free(batch);
}

void kp_batch_prepare(struct kp_batch *batch, const struct kp_sample *sample,
                      struct kp_prepared_sample *prepared)
{
    struct kp_block **open = &batch->open[sample->kind];

    if (!*open || kp_block_is_full(*open)) {
        *open = kp_block_create();
        kp_vec_push(&batch->blocks, *open);
    }
    prepared->block = *open;
    kp_block_prepare(*open, sample, &prepared->paths);
}

struct kp_stored_row kp_batch_add_prepared(struct kp_batch *batch, const struct kp_sample *sample,
                                           const struct kp_prepared_sample *prepared)
{
    struct kp_block *block = prepared->block;

    batch->items -= block->nodes.count + block->rows.count;
    uint32_t row = kp_block_add_prepared(block, sample, &prepared->paths);
    batch->items += block->nodes.count + block->rows.count;
    batch->run.counters[kp_book(sample->kind, KP_STORED)] += sample->count;
    return (struct kp_stored_row){.block = block, .row = row};
}

struct kp_stored_row kp_batch_add_sample(struct kp_batch *batch, const struct kp_sample *sample)
{
    struct kp_prepared_sample prepared;

    kp_batch_prepare(batch, sample, &prepared);
    return kp_batch_add_prepared(batch, sample, &prepared);
}

void kp_batch_repeat_sample(struct kp_batch *batch, struct kp_stored_row like, uint64_t weight)
{
    like.block->rows.at[like.row].count++;
    like.block->rows.at[like.row].weight += weight;
    like.block->samples++;
    batch->run.counters[KP_STORED]++;
}

void kp_batch_add_load(struct kp_batch *batch, const struct kp_image *module, uint64_t time)
{
    KP_EACH(load, &batch->loads) {
        if (kp_image_same(&load->image, module)) {
            load->time = KP_MAX(load->time, time);
            if (*module->path)
                kp_replace_string(&load->image.path, kp_strdup(module->path));
            return;
        }
    }
    kp_vec_push(&batch->loads, (struct kp_load){.image = kp_image_copy(module), .time = time});
}

void kp_batch_end_slice(struct kp_batch *batch, struct kp_slice slice)
{
    KP_EACH(block, &batch->blocks)
        KP_EACH(known, &(*block)->slices)
            if (known->start == slice.start)
                known->end = slice.end;
}

void kp_batch_seal(struct kp_batch *batch)
{
    KP_EACH(block, &batch->blocks)
        kp_block_seal(*block);
}

/* Time and traffic whose samples are gone would dilute every cost that is divided by them. */
static void inherit_journal_entry(void *journal, const struct kp_journal_entry *entry)
{
    if (entry->type != KP_JOURNAL_SLICE && !kp_journal_is_device_work(entry))
        kp_journal_put(journal, entry);
}

static void inherit_books(uint64_t *counters, const struct kp_batch *failed)
{
    uint64_t inherited[KP_COUNTERS];

    memcpy(inherited, failed->run.counters, sizeof inherited);
    inherited[KP_SAMPLED_TIME] = 0;
    for (enum kp_stack_kind kind = 0; kind < KP_STACK_KINDS; kind++)
        inherited[kp_book(kind, KP_STORED)] = 0;
    for (size_t i = 0; i < KP_COUNTERS; i++)
        counters[i] += inherited[i];
    KP_EACH(block, &failed->blocks)
        KP_EACH(row, &(*block)->rows)
            kp_books_drop_unwritten(counters, (*block)->kind,
                                    (*block)->groups.at[row->group].detail, row->count);
}

void kp_batch_inherit(struct kp_batch *batch, const struct kp_batch *failed)
{
    inherit_books(batch->run.counters, failed);
    KP_EACH(load, &failed->loads)
        kp_batch_add_load(batch, &load->image, load->time);
    if (failed->journal.size > MOST_INHERITED_JOURNAL)
        return;
    struct kp_buf journal = {0};
    kp_journal_decode(&failed->journal, inherit_journal_entry, &journal);
    kp_buf_append(&journal, batch->journal.data, batch->journal.size);
    kp_buf_release(&batch->journal);
    batch->journal = journal;
}
