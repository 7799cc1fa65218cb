#include "view/page/dataset.h"

#include <assert.h>

#include "profile/load/block_loader.h"
#include "view/diff/difference.h"
#include "view/figures.h"
#include "view/header.h"

enum {
    /* How many functions get a listing: of the code that the reader came for, and of the rest. */
    MOST_DRIVER_LISTINGS = 150,
    MOST_OTHER_LISTINGS = 40,
    SOURCE_CONTEXT = 8,
    ASSEMBLY_CONTEXT = 12,
    /* Past this a browser is slow, so the timeline gets fewer steps. It is some 15 MB of page. */
    MOST_CELLS = 1000000
};

/* What is known of a location. All are plus one, and 0 for none. */
struct located {
    uint32_t site, source_row, inlined_row, assembly_row;
};

struct builder {
    struct kp_dataset *dataset;
    struct kp_symbolizer *symbolizer;
    struct kp_profile *profile;
    const struct kp_dataset_options *options;
    struct kp_annotator annotator;
    struct located *locations;
    uint32_t *frame_of_node; /* plus one */
    uint32_t *path_of_cell;
    size_t most_cells;
};

static uint32_t add_tuple(struct kp_tuples *tuples, const uint32_t *fields, size_t width)
{
    uint64_t hash = kp_hash_bytes(0, fields, width * sizeof *fields);

    KP_INDEX_EACH(i, &tuples->index, hash)
        if (memcmp(tuples->at + i * width, fields, width * sizeof *fields) == 0)
            return i;
    for (size_t i = 0; i < width; i++)
        kp_vec_push(tuples, fields[i]);
    return kp_index_add(&tuples->index, hash, (uint32_t)(tuples->count / width - 1));
}

#define ADD(tuples, fields) add_tuple(tuples, fields, KP_COUNT(fields))

static uint32_t add_name(const struct builder *builder, const char *text)
{
    return kp_names_add(&builder->dataset->names, text);
}

static bool is_driver(const struct kp_profile *profile, uint32_t image)
{
    return profile->images.at[image]->image.kind == KP_IMAGE_MODULE ||
           (profile->images.narrowed && profile->images.at[image]->selected);
}

static uint32_t add_binary(const struct builder *builder, uint32_t number)
{
    const struct kp_profile_image *image = builder->profile->images.at[number];
    uint32_t fields[KP_BINARY_FIELDS] = {
        add_name(builder, builder->options->stable_names ? image->image.name : image->label),
        add_name(builder, kp_image_kind_name(image->image.kind)), image->selected};

    return ADD(&builder->dataset->binaries, fields);
}

static uint32_t add_symbol(const struct builder *builder, uint32_t number)
{
    const struct kp_function *function = &builder->symbolizer->functions.at[number];
    KP_AUTO_FREE char *stable =
        builder->options->stable_names ? kp_stable_name(function->name) : NULL;
    uint32_t fields[KP_SYMBOL_FIELDS] = {add_name(builder, stable ? stable : function->label),
                                         add_binary(builder, function->image),
                                         kp_is_interrupt_entry(builder->symbolizer, number)};

    return ADD(&builder->dataset->symbols, fields);
}

static void add_line(struct builder *builder, uint32_t location, uint32_t *fields)
{
    uint32_t number = kp_symbolizer_line(builder->symbolizer, location);
    struct kp_position own = builder->symbolizer->lines.at[number].own;
    const struct kp_image *image =
        &builder->profile->images.at[kp_profile_image_of(builder->profile, location)]->image;

    if (!*own.file)
        return;
    KP_AUTO_FREE char *line = kp_position_text(&own, false);

    fields[KP_SITE_LINE] = add_name(builder, line);
    fields[KP_SITE_TEXT] =
        add_name(builder, kp_annotator_text_at(&builder->annotator, image, &own));
}

static uint32_t add_site(struct builder *builder, uint32_t location)
{
    struct located *known = &builder->locations[location];

    if (known->site)
        return known->site - 1;
    uint32_t fields[KP_SITE_FIELDS] = {
        add_symbol(builder, kp_symbolizer_function(builder->symbolizer, location)),
        KP_NONE,
        KP_NONE,
        known->source_row - 1,
        known->inlined_row - 1,
        known->assembly_row - 1};

    if (builder->options->sources &&
        is_driver(builder->profile, kp_profile_image_of(builder->profile, location)))
        add_line(builder, location, fields);
    known->site = 1 + ADD(&builder->dataset->sites, fields);
    return known->site - 1;
}

static uint32_t add_frame(struct builder *builder, uint32_t number)
{
    if (number == KP_NONE)
        return KP_NONE;
    if (!builder->frame_of_node[number]) {
        struct kp_stack_node node = builder->profile->nodes.at[number];
        uint32_t parent = add_frame(builder, node.parent);
        uint32_t fields[KP_FRAME_FIELDS] = {parent, add_site(builder, node.location)};

        builder->frame_of_node[number] = 1 + ADD(&builder->dataset->frames, fields);
    }
    return builder->frame_of_node[number] - 1;
}

static const char *role_of(const struct kp_cell *cell)
{
    static const char *const allocations[KP_ALLOCATION_STATES] = {"allocated", "freed", "outlived",
                                                                  "outlived freed"};

    return cell->kind == KP_STACK_ALLOCATIONS    ? allocations[cell->detail]
           : cell->kind == KP_STACK_QUEUE_DELAYS ? "queued"
           : cell->kind == KP_STACK_WAITS        ? "waiting"
                                                 : "running";
}

static const char *kind_of(const struct kp_cell *cell)
{
    return cell->kind == KP_STACK_WAITS          ? kp_wait_reason_name(cell->detail)
           : cell->kind == KP_STACK_QUEUE_DELAYS ? kp_queue_name(cell->detail)
           : kp_cell_is_irqs_off(cell)           ? "interrupts off"
                                                 : "";
}

/* KP_NONE if the selected code did not cause the cost, but was only stopped by an interrupt. */
static uint32_t add_path(struct builder *builder, const struct kp_cell *cell)
{
    struct kp_symbolizer *symbolizer = builder->symbolizer;
    uint32_t credited[KP_DEEPEST_STACK];

    if ((builder->profile->images.narrowed &&
         !kp_credited_frames(symbolizer, cell, KP_CREDIT_SELECTED, credited)) ||
        !kp_credited_frames(symbolizer, cell, kp_own_credit(builder->profile), credited))
        return KP_NONE;
    uint32_t fields[KP_PATH_FIELDS] = {
        add_frame(builder, cell->node), add_site(builder, credited[0]),
        cell->waker == KP_NONE ? KP_NONE
                               : add_site(builder, kp_telling_frame(symbolizer, cell->waker)),
        add_name(builder, role_of(cell)), add_name(builder, kind_of(cell))};

    return ADD(&builder->dataset->paths, fields);
}

static void add_cell(struct kp_dataset *dataset, const uint32_t fields[KP_CELL_FIELDS],
                     struct kp_dataset_sum more)
{
    uint32_t number = add_tuple(&dataset->cells, fields, KP_CELL_FIELDS);
    struct kp_dataset_sum *sum =
        number < dataset->sums.count ? &dataset->sums.at[number] : kp_vec_add(&dataset->sums);

    kp_amount_add(&sum->amount, more.amount);
    sum->longest = KP_MAX(sum->longest, more.longest);
}

/* Gives each cell the step `steps[its step]`, and adds up those that become equal, in place. */
static void renumber_steps(struct kp_dataset *dataset, const uint32_t *steps)
{
    size_t count = dataset->sums.count;

    kp_index_release(&dataset->cells.index);
    dataset->cells.count = dataset->sums.count = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t fields[KP_CELL_FIELDS];

        memcpy(fields, &dataset->cells.at[i * KP_CELL_FIELDS], sizeof fields);
        fields[KP_CELL_STEP] = steps[fields[KP_CELL_STEP]];
        add_cell(dataset, fields, dataset->sums.at[i]);
    }
}

/* Where that gains little the limit gives way, so that it is not tried at every row. */
static void coarsen(struct builder *builder)
{
    struct kp_profile *profile = builder->profile;
    size_t count = profile->slices.count;
    KP_AUTO_FREE uint32_t *joined = KP_NEW_ARRAY(uint32_t, count);

    kp_time_axis_coarsen(builder->options->timeline);
    for (size_t i = 0; i < count; i++)
        joined[i] =
            kp_profile_slice(profile, profile->slices.at[i].session, profile->slices.at[i].slice);
    renumber_steps(builder->dataset, joined);
    builder->most_cells = KP_MAX(builder->most_cells, builder->dataset->sums.count / 4 * 5);
}

static void add_row(void *context, const struct kp_profile_row *row)
{
    struct builder *builder = context;

    if (builder->path_of_cell[row->cell] == KP_NONE)
        return;
    uint32_t group[KP_GROUP_FIELDS] = {builder->profile->cells.at[row->cell].column,
                                       add_name(builder, kp_context_name(row->context)),
                                       add_name(builder, row->task ? row->task->comm : "")};
    uint32_t fields[KP_CELL_FIELDS] = {builder->path_of_cell[row->cell],
                                       ADD(&builder->dataset->groups, group), row->slice};

    add_cell(builder->dataset, fields, (struct kp_dataset_sum){row->amount, row->longest});
    if (builder->options->timeline && builder->dataset->sums.count > builder->most_cells)
        coarsen(builder);
}

static void note_rows(struct builder *builder, const struct kp_dataset_listing *listing)
{
    KP_EACH(hit, &listing->source.hits) {
        struct located *known = &builder->locations[hit->location];
        bool inlined = listing->source.rows.at[hit->row].kind == KP_ROW_PART;

        *(inlined ? &known->inlined_row : &known->source_row) = hit->row + 1;
    }
    KP_EACH(hit, &listing->assembly.hits)
        builder->locations[hit->location].assembly_row = hit->row + 1;
}

static void add_listing(struct builder *builder, uint32_t function)
{
    struct kp_annotator *annotator = &builder->annotator;
    struct kp_dataset_listing listing = {add_symbol(builder, function)};
    uint32_t image = builder->symbolizer->functions.at[function].image;

    annotator->context = SOURCE_CONTEXT;
    kp_list_source(annotator, function, &listing.source);
    annotator->context = ASSEMBLY_CONTEXT;
    KP_AUTO(kp_error) error = kp_list_assembly(annotator, function, true, &listing.assembly);
    const char *file = kp_symbolizer_definition(builder->symbolizer, function).file;

    listing.problem = error ? kp_strdup(error->message) : NULL;
    listing.doubted = *file && kp_sources_get(&annotator->sources,
                                              &builder->profile->images.at[image]->image, file)
                                   ->doubted;
    if (is_driver(builder->profile, image))
        kp_symbolizer_explain_lines(builder->symbolizer, image);
    note_rows(builder, &listing);
    kp_vec_push(&builder->dataset->listings, listing);
}

/* A driver's function is hot by what it calls too, and any other only by its own cost. */
static void add_listings(struct builder *builder, bool drivers, size_t most)
{
    KP_AUTO_TOTALS struct kp_totals functions = {0};

    kp_totals_compute_credited(&functions, builder->symbolizer, KP_BY(SYMBOL),
                               drivers ? KP_CREDIT_WITH_CALLEES : kp_own_credit(builder->profile));
    KP_EACH(row, &functions.rows) {
        if (!most || is_driver(builder->profile, row->key[KP_BY_IMAGE]) != drivers ||
            !builder->symbolizer->functions.at[row->key[KP_BY_SYMBOL]].size)
            continue;
        add_listing(builder, row->key[KP_BY_SYMBOL]);
        most--;
    }
}

static void annotate(struct builder *builder)
{
    const struct kp_sources *sources = builder->options->sources;

    builder->annotator =
        (struct kp_annotator){.sources = {sources->search_dirs, sources->base_dirs},
                              .inclusive = true,
                              .with_callees = true};
    kp_annotator_start(&builder->annotator, builder->symbolizer);
    add_listings(builder, true, MOST_DRIVER_LISTINGS);
    add_listings(builder, false, MOST_OTHER_LISTINGS);
}

static void add_if_counted(void *context, const struct kp_profile_row *row)
{
    const struct builder *builder = context;
    const kp_slice_set *counted = builder->options->counted;
    struct kp_cell *cell = &builder->profile->cells.at[row->cell];

    if (row->slice >= counted->count || !counted->at[row->slice])
        return;
    kp_amount_add(&cell->amount, row->amount);
    cell->longest = KP_MAX(cell->longest, row->longest);
}

static struct kp_error *keep_counted(struct builder *builder)
{
    KP_EACH(cell, &builder->profile->cells) {
        cell->amount = (struct kp_amount){0};
        cell->longest = cell->runnable = 0;
    }
    return kp_profile_visit_rows(builder->profile,
                                 &(struct kp_row_visitor){add_if_counted, builder});
}

/* The header has the sum of the waits for work, and a whole machine has very many. */
static bool takes(const struct builder *builder, const struct kp_cell *cell)
{
    return !(builder->options->counted && kp_amount_is_zero(cell->amount)) &&
           (cell->kind != KP_STACK_WAITS || kp_cell_is_cost(builder->profile, cell));
}

static void drop_unwanted_cells(const struct builder *builder)
{
    struct kp_profile *profile = builder->profile;
    size_t kept = 0;

    KP_EACH(cell, &profile->cells)
        if (takes(builder, cell))
            profile->cells.at[kept++] = *cell;
    profile->cells.count = kept;
}

static uint32_t *add_paths(struct builder *builder)
{
    const struct kp_profile *profile = builder->profile;
    uint32_t *paths = KP_NEW_ARRAY(uint32_t, profile->cells.count);
    uint64_t interrupted = 0;

    for (size_t i = 0; i < profile->cells.count; i++) {
        const struct kp_cell *cell = &profile->cells.at[i];

        paths[i] = add_path(builder, cell);
        if (paths[i] == KP_NONE && cell->kind == KP_STACK_SAMPLES)
            interrupted += cell->amount.count;
    }
    if (interrupted)
        kp_vec_push(&builder->dataset->notes,
                    kp_format("interrupts that only stopped the selected code are left out: %ju "
                              "sample%s",
                              (uintmax_t)interrupted, kp_plural(interrupted)));
    return paths;
}

static void describe(struct kp_dataset *dataset, const struct kp_profile *profile)
{
    KP_AUTO_HEADER struct kp_header header = kp_header_make(profile);

    dataset->measure = profile->selection->measure;
    dataset->narrowed = profile->images.narrowed;
    KP_EACH(column, &profile->columns)
        kp_vec_push(&dataset->events,
                    (struct kp_dataset_event){kp_strdup(column->label),
                                              kp_column_unit_name(profile, column)});
    KP_EACH(note, &header.notes)
        kp_strings_add(&dataset->notes, *note);
}

static struct kp_error *add_cells(struct builder *builder)
{
    struct kp_profile *profile = builder->profile;

    if (builder->options->timeline)
        return kp_profile_visit_rows(profile, &(struct kp_row_visitor){add_row, builder});
    for (uint32_t i = 0; i < profile->cells.count; i++)
        add_row(builder, &(struct kp_profile_row){i, .amount = profile->cells.at[i].amount,
                                                  .longest = profile->cells.at[i].longest});
    return NULL;
}

struct kp_error *kp_dataset_build(struct kp_dataset *dataset, struct kp_symbolizer *symbolizer,
                                  const struct kp_dataset_options *options)
{
    struct kp_profile *profile = symbolizer->profile;
    KP_AUTO_FREE struct located *locations = KP_NEW_ARRAY(struct located, profile->locations.count);
    KP_AUTO_FREE uint32_t *frames = KP_NEW_ARRAY(uint32_t, profile->nodes.count);
    struct builder builder = {dataset,
                              symbolizer,
                              profile,
                              options,
                              .locations = locations,
                              .frame_of_node = frames,
                              .most_cells = MOST_CELLS};

    assert(!kp_profile_has(profile, KP_BY(TASK) | KP_BY(CPU) | KP_BY(CONTEXT) | KP_BY(TIME)));
    if (options->counted)
        KP_TRY(keep_counted(&builder));
    describe(dataset, profile);
    drop_unwanted_cells(&builder);
    /* A label may change when another function of its name turns up, so find them all first. */
    for (uint32_t i = 0; i < profile->locations.count; i++)
        kp_symbolizer_function(symbolizer, i);
    if (options->sources)
        annotate(&builder);
    KP_AUTO_FREE uint32_t *paths = builder.path_of_cell = add_paths(&builder);

    kp_annotator_release(&builder.annotator);
    return add_cells(&builder);
}

void kp_dataset_number_steps(struct kp_dataset *dataset, const struct kp_profile *profile,
                             const struct kp_time_axis *timeline)
{
    KP_AUTO_FREE uint32_t *steps = KP_NEW_ARRAY(uint32_t, profile->slices.count);

    for (size_t i = 0; i < profile->slices.count; i++)
        steps[i] = kp_steps_find(&timeline->steps, profile->slices.at[i].slice);
    renumber_steps(dataset, steps);
    kp_index_release(&dataset->cells.index);
}

void kp_dataset_release(struct kp_dataset *dataset)
{
    struct kp_tuples *tables[] = {&dataset->binaries, &dataset->symbols, &dataset->sites,
                                  &dataset->frames,   &dataset->paths,   &dataset->groups,
                                  &dataset->cells};

    for (size_t i = 0; i < KP_COUNT(tables); i++) {
        kp_vec_release(tables[i]);
        kp_index_release(&tables[i]->index);
    }
    KP_EACH(event, &dataset->events)
        free(event->label);
    KP_EACH(listing, &dataset->listings) {
        free(listing->problem);
        kp_listing_release(&listing->source);
        kp_listing_release(&listing->assembly);
    }
    kp_vec_release(&dataset->events);
    kp_vec_release(&dataset->listings);
    kp_vec_release(&dataset->sums);
    kp_names_release(&dataset->names);
    kp_strings_release(&dataset->notes);
}
