#include "profile/live/live.h"

#include "base/file.h"
#include "control/client.h"
#include "profile/load/block_loader.h"
#include "profile/select/excerpts.h"

static bool is_in_window(const struct kp_live *live, const struct kp_journal_entry *entry)
{
    return entry->type == KP_JOURNAL_SLICE && entry->time >= live->recent.state.since;
}

/* The journal has a slice once it has ended. */
static void find_span(struct kp_live *live)
{
    live->span = (struct kp_slice){0};
    live->duration = 0;
    KP_EACH(batch, &live->recent.batches) {
        KP_EACH(entry, &batch->journal) {
            if (!is_in_window(live, entry))
                continue;
            kp_span_cover(&live->span,
                          (struct kp_slice){entry->time, entry->time + entry->duration});
            live->duration += entry->duration;
        }
    }
}

/* The span only moves on, and no row comes before its slice has ended, so none is needed again. */
static void trim_block(struct kp_block *block, struct kp_slice span)
{
    size_t kept = 0;

    block->samples = 0;
    KP_EACH(row, &block->rows) {
        uint64_t start = block->slices.at[block->groups.at[row->group].slice].start;

        if (start < span.start || start >= span.end)
            continue;
        block->samples += block->kind == KP_STACK_SAMPLES ? row->count : 0;
        block->rows.at[kept++] = *row;
    }
    block->rows.count = kept;
}

static struct kp_session *create_session(const char *directory)
{
    struct kp_session *session = KP_NEW(struct kp_session);

    *session = (struct kp_session){
        .path = kp_strdup(directory), .name = kp_strdup(KP_CURRENT), .dir = -1, .fd = -1};
    return session;
}

static struct kp_error *open_directory(struct kp_live *live)
{
    kp_binary_cache_release(&live->binaries);
    kp_session_destroy(live->kept);
    live->kept = create_session(live->directory);
    live->kept->dir = open(live->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return live->kept->dir >= 0
               ? NULL
               : kp_error_advise(kp_error_os(errno, "cannot open %s", live->directory),
                                 "use sudo, or join the kprof group");
}

struct kp_error *kp_live_refresh(struct kp_live *live)
{
    uint64_t daemon = live->recent.state.daemon;

    KP_TRY(kp_daemon_fetch_recent(live->directory, live->window, &live->recent));
    find_span(live);
    KP_EACH(batch, &live->recent.batches)
        KP_EACH(block, &batch->blocks)
            trim_block(*block, live->span);
    if (daemon != live->recent.state.daemon)
        return open_directory(live);
    kp_binary_cache_refresh(&live->binaries);
    return NULL;
}

const struct kp_run *kp_live_run(const struct kp_live *live)
{
    return live->recent.batches.count ? &kp_vec_last(&live->recent.batches)->run : NULL;
}

/* The journal has the commonest losses by slice. The others are known only by batch. */
static void add_books(const struct kp_live *live, const struct kp_recent_batch *batch,
                      uint64_t counters[KP_COUNTERS])
{
    for (enum kp_counter i = 0; i < KP_COUNTERS; i++)
        if (i != KP_RECEIVED && i != KP_STORED && i != KP_LOST_SAMPLES && i != KP_THROTTLED_TIME &&
            i != KP_SAMPLED_TIME)
            counters[i] += batch->run.counters[i];
    KP_EACH(block, &batch->blocks)
        counters[KP_STORED] += (*block)->samples;
    KP_EACH(entry, &batch->journal) {
        if (!is_in_window(live, entry))
            continue;
        counters[KP_SAMPLED_TIME] += entry->duration;
        counters[KP_RECEIVED] += entry->values[0];
        counters[KP_LOST_SAMPLES] += entry->values[1];
        counters[KP_THROTTLED_TIME] += entry->values[2];
    }
}

static void add_contexts(struct kp_live_overview *overview, const struct kp_block *block,
                         const struct kp_event_info *event)
{
    KP_EACH(row, &block->rows) {
        const struct kp_group *group = &block->groups.at[row->group];

        if (!kp_event_same(&block->events.at[group->event], event))
            continue;
        overview->weight += row->weight;
        overview->by_context[group->context] += row->weight;
    }
}

struct kp_live_overview kp_live_overview(const struct kp_live *live)
{
    struct kp_live_overview overview = {0};

    KP_EACH(batch, &live->recent.batches) {
        add_books(live, batch, overview.counters);
        KP_EACH(block, &batch->blocks)
            if ((*block)->kind == KP_STACK_SAMPLES && batch->run.events.count)
                add_contexts(&overview, *block, batch->run.events.at);
    }
    return overview;
}

static void add_entries(struct kp_manifest *manifest, const struct kp_block *block, uint64_t seen)
{
    for (size_t i = 0; block->rows.count && i < block->images.count; i++) {
        struct kp_entry *entry = kp_manifest_find(manifest, &block->images.at[i]);

        entry = entry ? entry : kp_manifest_entry(manifest, &block->images.at[i]);
        entry->samples += i ? 0 : block->samples;
        entry->last_seen = seen;
    }
}

static struct kp_session *describe_window(const struct kp_live *live)
{
    struct kp_session *session = create_session(live->directory);
    struct kp_run run = kp_run_copy(kp_live_run(live));

    run.start = live->span.start;
    run.end = live->span.end;
    memset(run.counters, 0, sizeof run.counters);
    KP_EACH(batch, &live->recent.batches) {
        add_books(live, batch, run.counters);
        KP_EACH(block, &batch->blocks)
            add_entries(&session->manifest, *block, live->span.end);
    }
    kp_vec_push(&session->manifest.runs, run);
    return session;
}

static void set_up_cache(struct kp_live *live, const struct kp_reading *reading,
                         const struct kp_notes *notes)
{
    struct kp_binary_cache *cache = &live->binaries;

    if (cache->recent)
        return;
    cache->recent = &live->recent;
    kp_reading_set_up_finder(reading, &cache->finder);
    cache->finder.notes = notes;
    cache->finder.sessions.at[0] = live->kept;
}

static bool tells_tasks_or_cpus_apart(const struct kp_selection *selection)
{
    const struct kp_strings *values = selection->values;

    return values[KP_TAG_CPU].count || values[KP_TAG_TGID].count || values[KP_TAG_TID].count ||
           values[KP_TAG_COMM].count || values[KP_TAG_DEVICE].count ||
           values[KP_TAG_LIB_IMAGE].count || selection->options->exclude_dependent;
}

static bool has_selected_code(const struct kp_profile *profile, const struct kp_block *block)
{
    if (!block->rows.count || block->kind != KP_STACK_SAMPLES ||
        block->images.at->kind == KP_IMAGE_LABEL)
        return false;
    const struct kp_profile_image *image =
        profile->images.at[kp_image_set_find(&profile->images, block->images.at)];

    return image->selected && !image->has_excerpts;
}

/* Of several events, a function may be large in any. */
static bool has_one_event(const struct kp_live *live)
{
    return kp_live_run(live)->events.count == 1;
}

static void add_functions(struct kp_live *live, struct kp_profile *profile,
                          struct kp_block_loader *loader, double least_percent)
{
    KP_AUTO_FREE struct kp_function_weights *weights = KP_NEW(struct kp_function_weights);
    KP_AUTO_VEC KP_VEC(struct kp_function_block) all = {0};

    KP_EACH(batch, &live->recent.batches)
        for (size_t i = 0; i < batch->blocks.count; i++)
            if (has_selected_code(profile, batch->blocks.at[i]))
                kp_vec_push(&all, kp_binary_cache_function_block(&live->binaries, batch, i));
    KP_EACH(functions, &all)
        kp_function_block_weigh(functions, profile->selection, weights);
    kp_image_set_add(&profile->images, &kp_small_functions_image);
    KP_EACH(functions, &all) {
        struct kp_block folded =
            kp_function_block_fold(functions, weights, has_one_event(live) ? least_percent : 0);

        kp_block_loader_add(loader, &folded);
        kp_vec_release(&folded.rows);
    }
}

static struct kp_error *add_blocks(struct kp_live *live, struct kp_profile *profile,
                                   struct kp_live_detail detail)
{
    KP_AUTO(kp_block_loader) loader = kp_block_loader_create(profile);
    bool by_function = detail.functions_only && !kp_profile_has(profile, KP_BY(STACK)) &&
                       !tells_tasks_or_cpus_apart(profile->selection);

    if (by_function)
        add_functions(live, profile, loader, detail.least_percent);
    KP_EACH(batch, &live->recent.batches)
        KP_EACH(block, &batch->blocks)
            if ((*block)->rows.count && !(by_function && has_selected_code(profile, *block)))
                kp_block_loader_add(loader, *block);
    return kp_block_loader_finish(loader);
}

struct kp_error *kp_live_load(struct kp_live *live, const struct kp_selection *selection,
                              struct kp_live_detail detail, struct kp_profile **result)
{
    struct kp_query query = kp_query_make(selection, detail.by | KP_BY(ADDRESS));
    KP_AUTO(kp_reading) reading = kp_reading_create(selection, NULL);
    struct kp_selection quiet = *selection;

    quiet.notes = NULL;
    kp_vec_push(&reading->sessions, describe_window(live));
    kp_vec_push(&reading->ranges, (struct kp_slice){.end = KP_FOREVER});
    KP_TRY(
        kp_image_set_choose(&reading->images, &reading->sessions, &reading->ranges, &quiet, false));
    set_up_cache(live, reading, selection->notes);
    KP_TRY(kp_excerpts_choose(&(struct kp_excerpt_request){.images = &reading->images,
                                                           .sessions = &reading->sessions,
                                                           .ranges = &reading->ranges,
                                                           .selection = &quiet,
                                                           .is_live = true,
                                                           .lend = kp_binary_cache_get,
                                                           .context = &live->binaries}));
    struct kp_profile *profile = *result = kp_profile_create(reading, query);

    profile->own_reading = KP_TAKE(reading);
    kp_vec_push(&profile->journals.ranges, (struct kp_slice){.end = KP_FOREVER});
    profile->journals.duration = live->duration;
    return add_blocks(live, profile, detail);
}

struct kp_symbolizer *kp_live_create_symbolizer(struct kp_live *live, struct kp_profile *profile)
{
    return kp_symbolizer_create_borrowing(
        profile, (struct kp_binary_lender){kp_binary_cache_get, &live->binaries});
}

void kp_live_release(struct kp_live *live)
{
    kp_binary_cache_release(&live->binaries);
    kp_session_destroy(KP_TAKE(live->kept));
    kp_recent_release(&live->recent);
}
