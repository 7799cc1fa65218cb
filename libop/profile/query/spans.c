#include "profile/query/spans.h"

#include <math.h>

#include "base/map.h"

static uint64_t span_hash(const struct kp_span *span)
{
    return kp_hash_mix(kp_hash_pair(span->site.function, span->irq), (uintptr_t)span->device);
}

static bool span_same(const struct kp_span *a, const struct kp_span *b)
{
    return a->kind == b->kind && a->detail == b->detail && kp_span_is_like(a, b);
}

KP_DEFINE_MAP(span_map, struct kp_span, span_hash, span_same)

struct kp_site kp_span_site(struct kp_symbolizer *symbolizer, uint32_t location)
{
    const struct kp_profile *profile = symbolizer->profile;
    const struct kp_profile_image *image =
        profile->images.at[kp_profile_image_of(profile, location)];
    struct kp_site site = {.function = kp_symbolizer_function(symbolizer, location),
                           .line = KP_NONE};

    if (image->selected && (kp_is_driver(image) || profile->images.narrowed))
        site.line = kp_symbolizer_line(symbolizer, location);
    return site;
}

static void add_cell(struct span_map *map, struct kp_symbolizer *symbolizer,
                     const struct kp_cell *cell)
{
    const struct kp_profile *profile = symbolizer->profile;
    struct kp_span *span = span_map_get(
        map,
        &(struct kp_span){.kind = cell->kind,
                          .detail = cell->detail,
                          .site = kp_span_site(symbolizer, profile->nodes.at[cell->node].location),
                          .device = kp_profile_device(profile, cell->device),
                          .irq = cell->span.irq,
                          .context = cell->context});

    kp_amount_add(&span->amount, cell->amount);
    kp_amount_add(&span->buckets[cell->span.bucket], cell->amount);
    span->outcomes[cell->span.outcome] += cell->amount.count;
    span->longest = KP_MAX(span->longest, cell->longest);
    span->work += cell->runnable;
}

static int compare_spans(const void *left, const void *right, void *symbolizer)
{
    const struct kp_span *a = left, *b = right;

    if (a->amount.weight != b->amount.weight)
        return KP_COMPARE(b->amount.weight, a->amount.weight);
    if (a->site.function != b->site.function)
        return kp_function_compare(symbolizer, a->site.function, b->site.function);
    if (a->device != b->device)
        return strcmp(a->device, b->device);
    return a->detail != b->detail ? KP_COMPARE(a->detail, b->detail) : KP_COMPARE(a->irq, b->irq);
}

void kp_spans_compute(struct kp_spans *spans, struct kp_symbolizer *symbolizer)
{
    struct span_map map = {0};

    kp_vec_reserve(&map, 1);
    KP_EACH(cell, &symbolizer->profile->cells)
        if (kp_kinds[cell->kind].is_span)
            add_cell(&map, symbolizer, cell);
    span_map_drop_index(&map);
    *spans = (struct kp_spans){.at = map.at, .count = map.count, .capacity = map.capacity};
    kp_vec_sort_with(spans, compare_spans, symbolizer);
}

void kp_span_add(struct kp_span *sum, const struct kp_span *more)
{
    kp_amount_add(&sum->amount, more->amount);
    sum->longest = KP_MAX(sum->longest, more->longest);
    sum->work += more->work;
    for (size_t i = 0; i < KP_OUTCOMES; i++)
        sum->outcomes[i] += more->outcomes[i];
    for (size_t i = 0; i < KP_SPAN_BUCKETS; i++)
        kp_amount_add(&sum->buckets[i], more->buckets[i]);
}

uint64_t kp_span_percentile(const struct kp_span *span, double percent)
{
    uint64_t timed = span->amount.count - span->buckets[0].count, passed = 0;
    uint64_t rank = (uint64_t)ceil((double)timed * percent / 100);

    for (size_t i = 1; i < KP_SPAN_BUCKETS; i++) {
        passed += span->buckets[i].count;
        if (passed >= rank && span->buckets[i].count)
            return KP_MIN(span->buckets[i].weight / span->buckets[i].count, span->longest);
    }
    return 0;
}

struct kp_amount kp_span_from(const struct kp_span *span, uint64_t length)
{
    struct kp_amount sum = {0};

    for (size_t i = 1; i < KP_SPAN_BUCKETS; i++)
        if (span->buckets[i].count && span->buckets[i].weight / span->buckets[i].count >= length)
            kp_amount_add(&sum, span->buckets[i]);
    return sum;
}
