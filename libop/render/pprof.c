/* pprof's profile.proto, written field by field: it needs only varints and nested messages. */
#include "render/pprof.h"

#include "base/map.h"
#include "base/unicode.h"
#include "profile/query/places.h"
#include "render/packing.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD
};

struct encoder {
    struct kp_symbolizer *symbolizer;
    const struct kp_profile *profile;
    const struct kp_pprof_part *part;
    struct kp_buf out, message, inner;
    struct kp_names strings, functions;
    bool *has_location, *has_mapping;
};

static void put_number(struct kp_buf *out, unsigned field, uint64_t value)
{
    kp_buf_varint(out, field << 3);
    kp_buf_varint(out, value);
}

static void put_message(struct kp_buf *out, unsigned field, struct kp_buf *message)
{
    kp_put_record(out, field << 3 | 2, message);
}

static void put_string(struct encoder *encoder, struct kp_buf *out, unsigned field,
                       const char *text)
{
    KP_AUTO_FREE char *printable = kp_printable(text);

    put_number(out, field, kp_names_add(&encoder->strings, printable));
}

static void put_type(struct encoder *encoder, unsigned field, const char *name, const char *unit)
{
    put_string(encoder, &encoder->message, 1, name);
    put_string(encoder, &encoder->message, 2, unit);
    put_message(&encoder->out, field, &encoder->message);
}

char *kp_pprof_type_name(const struct kp_column *column)
{
    const struct kp_event_info *event = &column->event;
    bool is_cpu_time = event->unit == KP_UNIT_TIME &&
                       (event->flags & KP_EVENT_FALLBACK || kp_equal(event->name, "cpu-clock"));
    char *name = kp_strdup(is_cpu_time ? "cpu" : column->label);

    for (char *at = name;
         *(at += strspn(at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"));)
        *at = '_';
    return name;
}

static bool writes_column(const struct encoder *encoder, size_t column)
{
    return encoder->part->column == KP_NONE || encoder->part->column == column;
}

/* Counts and weights take turns. */
static void put_measure_types(struct encoder *encoder, const struct kp_measure_info *measure)
{
    for (size_t i = 0; i < KP_COUNT(measure->pprof_types) && measure->pprof_types[i]; i++)
        put_type(encoder, PROFILE_SAMPLE_TYPE, measure->pprof_types[i],
                 i % 2 ? measure->unit->pprof_name : "count");
}

static void put_types(struct encoder *encoder)
{
    bool first = true;

    KP_EACH(column, &encoder->profile->columns) {
        if (!writes_column(encoder, (size_t)(column - encoder->profile->columns.at)))
            continue;
        KP_AUTO_FREE char *name = kp_pprof_type_name(column),
                          *samples = first ? kp_strdup("samples") : kp_format("%s_samples", name);
        const char *unit = column->event.unit == KP_UNIT_TIME ? "nanoseconds" : "count";
        put_type(encoder, PROFILE_SAMPLE_TYPE, samples, "count");
        put_type(encoder, PROFILE_SAMPLE_TYPE, name, unit);
        if (first) {
            put_type(encoder, PROFILE_PERIOD_TYPE, name, unit);
            put_number(&encoder->out, PROFILE_PERIOD,
                       column->total.weight / KP_MAX(column->total.count, 1U));
        }
        first = false;
    }
}

static void put_mapping(struct encoder *encoder, uint32_t number)
{
    const struct kp_image *image = &encoder->profile->images.at[number]->image;
    KP_AUTO_BUF struct kp_buf mapping = {0};

    encoder->has_mapping[number] = true;
    put_number(&mapping, 1, number + 1);
    put_number(&mapping, 2, (number + 1ULL) << 40);
    put_number(&mapping, 3, (number + 2ULL) << 40);
    put_string(encoder, &mapping, 5, image->name);
    put_string(encoder, &mapping, 6, kp_build_id_full_text(&image->id).text);
    put_number(&mapping, 7, true); /* it has its functions, so pprof need not look for the file */
    put_message(&encoder->out, PROFILE_MAPPING, &mapping);
}

static uint32_t function_id(struct encoder *encoder, const char *name, const char *file)
{
    KP_AUTO_FREE char *key = kp_format("%s\n%s", name, file);
    KP_AUTO_BUF struct kp_buf function = {0};
    size_t known = encoder->functions.list.count;
    uint32_t id = kp_names_add(&encoder->functions, key) + 1;

    if (id <= known)
        return id;
    put_number(&function, 1, id);
    put_string(encoder, &function, 2, name);
    put_string(encoder, &function, 4, file);
    put_message(&encoder->out, PROFILE_FUNCTION, &function);
    return id;
}

static void put_line(struct encoder *encoder, struct kp_buf *location, struct kp_position position)
{
    KP_AUTO_BUF struct kp_buf line = {0};

    put_number(&line, 1, function_id(encoder, position.function, position.file));
    put_number(&line, 2, position.line);
    put_message(location, 4, &line);
}

/* One for each function that is inlined at the location, innermost first, and one for its own. */
static void put_lines(struct encoder *encoder, struct kp_buf *location, uint32_t number)
{
    struct kp_symbolizer *symbolizer = encoder->symbolizer;
    struct kp_location at = encoder->profile->locations.at[number];
    struct kp_image_section section = encoder->profile->sections.at[at.section];
    uint32_t function = kp_symbolizer_function(symbolizer, number);
    KP_AUTO_VEC kp_positions positions = {0};

    if (encoder->part->lines &&
        encoder->profile->images.at[section.image]->image.kind != KP_IMAGE_LABEL)
        kp_binary_positions(kp_symbolizer_binary(symbolizer, section.image), section.name,
                            at.offset, &positions);
    if (!positions.count)
        kp_vec_push(&positions, (struct kp_position){.file = ""});
    kp_vec_last(&positions)->function = symbolizer->functions.at[function].label;
    KP_EACH(position, &positions)
        put_line(encoder, location, *position);
}

static void put_location(struct encoder *encoder, uint32_t number)
{
    const struct kp_profile *profile = encoder->profile;
    uint32_t image = kp_profile_image_of(profile, number);
    KP_AUTO_BUF struct kp_buf location = {0};

    encoder->has_location[number] = true;
    if (!encoder->has_mapping[image])
        put_mapping(encoder, image);
    put_number(&location, 1, number + 1);
    put_number(&location, 2, image + 1);
    put_number(&location, 3,
               (image + 1ULL) << 40 | (profile->locations.at[number].offset & UINT32_MAX));
    put_lines(encoder, &location, number);
    put_message(&encoder->out, PROFILE_LOCATION, &location);
}

static void put_label(struct encoder *encoder, const char *key, const char *value)
{
    put_string(encoder, &encoder->inner, 1, key);
    put_string(encoder, &encoder->inner, 2, value);
    put_message(&encoder->message, 3, &encoder->inner);
}

static void put_sample(struct encoder *encoder, const struct kp_cell *cell, struct kp_amount live)
{
    const struct kp_profile *profile = encoder->profile;

    for (uint32_t node = cell->node; node != KP_NONE; node = profile->nodes.at[node].parent) {
        uint32_t location = profile->nodes.at[node].location;
        if (!encoder->has_location[location])
            put_location(encoder, location);
        kp_buf_varint(&encoder->inner, location + 1);
    }
    put_message(&encoder->message, 1, &encoder->inner);
    for (size_t i = 0; i < profile->columns.count; i++) {
        if (writes_column(encoder, i)) {
            kp_buf_varint(&encoder->inner, i == cell->column ? cell->amount.count : 0);
            kp_buf_varint(&encoder->inner, i == cell->column ? cell->amount.weight : 0);
        }
    }
    if (kp_kinds[cell->kind].has_balances) {
        kp_buf_varint(&encoder->inner, (int64_t)live.count > 0 ? live.count : 0);
        kp_buf_varint(&encoder->inner, (int64_t)live.weight > 0 ? live.weight : 0);
    }
    put_message(&encoder->message, 2, &encoder->inner);
    if (kp_kind_shows_details(cell->kind))
        put_label(encoder, "kind", kp_detail_of(cell->kind, cell->detail)->name);
    if (kp_profile_has(profile, KP_BY(CONTEXT)))
        put_label(encoder, "context", kp_context_name((enum kp_context)cell->context));
    if (kp_profile_has(profile, KP_BY(TASK)))
        put_label(encoder, "comm", profile->tasks.at[cell->task].comm);
    put_message(&encoder->out, PROFILE_SAMPLE, &encoder->message);
}

static uint64_t origin_hash(const struct kp_cell *cell)
{
    return kp_hash_mix(kp_hash_pair(cell->node, cell->task),
                       (uint64_t)cell->slice << 32 | cell->cpu);
}

/* A free's cell differs from that of its allocation in the detail alone. */
static bool origin_same(const struct kp_cell *a, const struct kp_cell *b)
{
    return a->node == b->node && a->task == b->task && a->cpu == b->cpu && a->slice == b->slice &&
           a->context == b->context && a->kind == b->kind;
}

KP_DEFINE_MAP(origin_map, struct kp_cell, origin_hash, origin_same)

/* What is live goes with the first cost of its origin, or alone if it has been inherited. */
static void put_samples(struct encoder *encoder)
{
    const struct kp_cell *cells = encoder->part->cells, *end = cells + encoder->part->count;
    KP_CLEANUP(origin_map_release) struct origin_map balances = {0};

    for (const struct kp_cell *cell = cells; cell < end; cell++) {
        struct kp_cell origin = *cell;

        origin.amount = (struct kp_amount){0};
        if (kp_cell_detail(cell)->live && cell->kind == encoder->profile->measure->main_kind)
            kp_amount_add_signed(&origin_map_get(&balances, &origin)->amount,
                                 kp_cell_detail(cell)->live, cell->amount);
    }
    for (const struct kp_cell *cell = cells; cell < end; cell++) {
        struct kp_cell *live = origin_map_lookup(&balances, cell);

        if (!kp_cell_is_cost(encoder->profile, cell))
            continue;
        put_sample(encoder, cell, live ? live->amount : (struct kp_amount){0});
        if (live)
            live->amount = (struct kp_amount){0};
    }
    KP_EACH(origin, &balances) {
        struct kp_amount live = origin->amount;

        origin->amount = (struct kp_amount){0};
        if ((int64_t)live.weight > 0)
            put_sample(encoder, origin, live);
    }
}

size_t kp_pprof_encode(struct kp_symbolizer *symbolizer, const struct kp_pprof_part *part,
                       struct kp_buf *out)
{
    const struct kp_profile *profile = symbolizer->profile;
    KP_AUTO_FREE bool *flags = KP_NEW_ARRAY(bool, profile->locations.count + profile->images.count);
    struct encoder encoder = {.symbolizer = symbolizer,
                              .profile = profile,
                              .part = part,
                              .has_location = flags,
                              .has_mapping = flags + profile->locations.count};
    /*
     * Two functions of one name change each other's labels, so all are named before any is written.
     */
    for (uint32_t i = 0; i < profile->locations.count; i++)
        kp_symbolizer_function(symbolizer, i);
    kp_names_add(&encoder.strings, "");
    if (kp_measure_info(profile->selection->measure)->by_event)
        put_types(&encoder);
    else
        put_measure_types(&encoder, kp_measure_info(profile->selection->measure));
    put_samples(&encoder);
    put_number(&encoder.out, PROFILE_TIME, part->time.start);
    put_number(&encoder.out, PROFILE_DURATION, part->time.end - part->time.start);
    KP_EACH(text, &encoder.strings.list) {
        kp_buf_puts(&encoder.message, *text);
        put_message(&encoder.out, PROFILE_STRING, &encoder.message);
    }
    size_t size = encoder.out.size;
    kp_append_gzipped(out, encoder.out.data, encoder.out.size, KP_GZIP_FAST);
    kp_buf_release(&encoder.out);
    kp_buf_release(&encoder.message);
    kp_buf_release(&encoder.inner);
    kp_names_release(&encoder.strings);
    kp_names_release(&encoder.functions);
    return size;
}

void kp_pprof_write(FILE *out, struct kp_symbolizer *symbolizer, bool lines)
{
    const struct kp_profile *profile = symbolizer->profile;
    const struct kp_manifest *first = &profile->sessions.at[0]->manifest;
    uint64_t start = KP_MAX(first->runs.count ? first->runs.at[0].start : 0,
                            profile->journals.ranges.at[0].start);
    struct kp_pprof_part whole = {
        .cells = profile->cells.at,
        .count = profile->cells.count,
        .time = {.start = start, .end = start + profile->journals.duration},
        .column = KP_NONE,
        .lines = lines};
    KP_AUTO_BUF struct kp_buf bytes = {0};

    kp_pprof_encode(symbolizer, &whole, &bytes);
    fwrite(bytes.data, 1, bytes.size, out);
}
