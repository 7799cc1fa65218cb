#include "profile/select/build_samples.h"

struct counter {
    const struct kp_build_query *query;
    struct kp_build_samples *at;
    size_t count;
    struct kp_slice range;
};

static struct kp_build_samples *find_build(const struct counter *counter,
                                           const struct kp_image *image)
{
    KP_EACH(samples, counter)
        if (kp_image_same(samples->build, image))
            return samples;
    return NULL;
}

static bool wants_block(void *context, const struct kp_block *block)
{
    const struct counter *counter = context;
    bool mentioned = false;

    KP_EACH(image, &block->images) {
        struct kp_build_samples *samples = find_build(counter, image);

        mentioned |= samples != NULL;
        if (samples && counter->query->any)
            samples->count = 1;
    }
    return mentioned && !counter->query->any && block->span.start < counter->range.end &&
           block->span.end >= counter->range.start;
}

static void count_rows(void *context, const struct kp_block *block)
{
    const struct counter *counter = context;
    KP_AUTO_FREE struct kp_build_samples **builds = kp_alloc(block->nodes.count, sizeof(void *));

    for (size_t i = 0; i < block->nodes.count; i++) {
        const struct kp_node *node = &block->nodes.at[i];

        builds[i] = find_build(counter, &block->images.at[block->regions.at[node->region].image]);
        if (!builds[i] && counter->query->as_callers && node->parent != KP_NONE)
            builds[i] = builds[node->parent];
    }
    KP_EACH(row, &block->rows)
        if (builds[row->node] &&
            kp_slice_in_range(block->slices.at[block->groups.at[row->group].slice], counter->range))
            builds[row->node]->count += KP_MAX(row->count, 1U);
}

struct kp_error *kp_count_build_samples(const struct kp_build_query *query,
                                        struct kp_build_samples *builds, size_t count)
{
    struct counter counter = {.query = query, .at = builds, .count = count};
    struct kp_block_visitor visitor = {
        .wants = wants_block, .visit = count_rows, .context = &counter};

    for (size_t i = 0; i < query->sessions->count; i++) {
        const struct kp_session *session = query->sessions->at[i];

        counter.range = query->ranges->at[i];
        visitor.since = query->any ? 0 : counter.range.start;
        KP_EACH(entry, &session->manifest.entries)
            if ((query->kinds >> kp_stack_kind_of(&entry->image) & 1) &&
                (query->as_callers || find_build(&counter, &entry->image)))
                KP_TRY(kp_session_read_file(session, entry, &visitor));
    }
    return NULL;
}
