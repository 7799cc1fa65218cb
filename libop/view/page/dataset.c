#include "view/page/dataset.h"

#include <assert.h>

#include "profile/load/block_loader.h"
#include "store/format/wait_chain.h"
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

/* What is known of a location. Each is a position, or KP_NONE. */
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
    uint32_t *frame_of_node; /* KP_NONE until it has one */
    uint32_t *path_of_cell;
    size_t most_cells;
};

static uint64_t tuple_hash(const struct kp_tuple *tuple)
{
    return kp_hash_bytes(0, tuple, sizeof *tuple);
}

static bool tuple_same(const struct kp_tuple *a, const struct kp_tuple *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

KP_DEFINE_MAP_FUNCTIONS(kp_tuples, struct kp_tuple, tuple_hash, tuple_same)

static uint64_t cell_hash(const struct kp_dataset_cell *cell)
{
    return kp_hash_mix(kp_hash_pair(cell->path, cell->group), cell->step);
}

static bool cell_same(const struct kp_dataset_cell *a, const struct kp_dataset_cell *b)
{
    return a->path == b->path && a->group == b->group && a->step == b->step;
}

KP_DEFINE_MAP_FUNCTIONS(kp_dataset_cells, struct kp_dataset_cell, cell_hash, cell_same)

static uint32_t add_name(const struct builder *builder, const char *text)
{
    return kp_names_add(&builder->dataset->names, text);
}

static bool is_driver(const struct kp_profile *profile, uint32_t image)
{
    return kp_is_driver(profile->images.at[image]) ||
           (profile->images.narrowed && profile->images.at[image]->selected);
}

static uint32_t add_binary(const struct builder *builder, uint32_t number)
{
    const struct kp_profile_image *image = builder->profile->images.at[number];
    const char *name = builder->options->stable_names ? image->image.name : image->label;
    struct kp_tuple binary = {{
        [KP_BINARY_NAME] = add_name(builder, name),
        [KP_BINARY_KIND] = add_name(builder, kp_image_kind_name(image->image.kind)),
        [KP_BINARY_SELECTED] = image->selected,
    }};

    return kp_tuples_add(&builder->dataset->binaries, &binary);
}

static uint32_t add_symbol(const struct builder *builder, uint32_t number)
{
    const struct kp_function *function = &builder->symbolizer->functions.at[number];
    KP_AUTO_FREE char *stable =
        builder->options->stable_names ? kp_stable_name(function->name) : NULL;
    struct kp_tuple symbol = {{
        [KP_SYMBOL_NAME] = add_name(builder, stable ? stable : function->label),
        [KP_SYMBOL_BINARY] = add_binary(builder, function->image),
        [KP_SYMBOL_ENTERS_INTERRUPT] = kp_is_interrupt_entry(builder->symbolizer, number),
        [KP_SYMBOL_IS_MARKER] = kp_function_is_marker(builder->symbolizer, number),
    }};

    return kp_tuples_add(&builder->dataset->symbols, &symbol);
}

static void add_line(struct builder *builder, uint32_t location, uint32_t number, uint32_t *fields)
{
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

static bool has_lines(const struct builder *builder, uint32_t location)
{
    return builder->options->sources &&
           is_driver(builder->profile, kp_profile_image_of(builder->profile, location));
}

static uint32_t add_site(struct builder *builder, uint32_t location)
{
    struct located *known = &builder->locations[location];

    if (known->site != KP_NONE)
        return known->site;
    struct kp_tuple site = {{
        [KP_SITE_SYMBOL] =
            add_symbol(builder, kp_symbolizer_function(builder->symbolizer, location)),
        [KP_SITE_LINE] = KP_NONE,
        [KP_SITE_TEXT] = KP_NONE,
        [KP_SITE_SOURCE_ROW] = known->source_row,
        [KP_SITE_INLINED_ROW] = known->inlined_row,
        [KP_SITE_ASSEMBLY_ROW] = known->assembly_row,
    }};

    if (has_lines(builder, location))
        add_line(builder, location, kp_symbolizer_line(builder->symbolizer, location), site.fields);
    known->site = kp_tuples_add(&builder->dataset->sites, &site);
    return known->site;
}

static uint32_t add_waker(struct builder *builder, uint32_t node)
{
    uint32_t location = kp_frame_to_blame(builder->symbolizer, node);
    uint32_t plain = add_site(builder, location);
    struct kp_tuple site = builder->dataset->sites.at[plain];

    if (!has_lines(builder, location))
        return plain;
    site.fields[KP_SITE_LINE] = site.fields[KP_SITE_TEXT] = KP_NONE;
    add_line(builder, location, kp_symbolizer_waker_line(builder->symbolizer, location),
             site.fields);
    return kp_tuples_add(&builder->dataset->sites, &site);
}

static uint32_t add_frame(struct builder *builder, uint32_t number)
{
    if (number == KP_NONE)
        return KP_NONE;
    if (builder->frame_of_node[number] == KP_NONE) {
        struct kp_stack_node node = builder->profile->nodes.at[number];
        uint32_t parent = add_frame(builder, node.parent);
        struct kp_tuple frame = {
            {[KP_FRAME_PARENT] = parent, [KP_FRAME_SITE] = add_site(builder, node.location)}};

        builder->frame_of_node[number] = kp_tuples_add(&builder->dataset->frames, &frame);
    }
    return builder->frame_of_node[number];
}

/* False if the selected code did not cause the cost, but was only stopped by an interrupt. */
static bool credit(struct builder *builder, const struct kp_cell *cell, uint32_t *own,
                   uint32_t *selected)
{
    uint32_t credited[KP_DEEPEST_STACK];
    size_t depth = kp_selected_depth(builder->symbolizer, cell);

    if (!depth ||
        !kp_credited_frames(builder->symbolizer, cell, kp_own_credit(builder->profile), credited))
        return false;
    *own = add_site(builder, credited[0]);
    *selected = (uint32_t)depth + kp_cell_has_marker(builder->profile, cell);
    return true;
}

/* KP_NONE if the cell gets no credit. */
static uint32_t add_path(struct builder *builder, const struct kp_cell *cell)
{
    struct kp_tuple path = {
        {[KP_PATH_WAKER] = KP_NONE, [KP_PATH_KIND] = cell->kind, [KP_PATH_DETAIL] = cell->detail}};

    if (!credit(builder, cell, &path.fields[KP_PATH_OWN], &path.fields[KP_PATH_SELECTED]))
        return KP_NONE;
    if (kp_cell_is_spare(builder->profile, cell))
        path.fields[KP_PATH_SELECTED] = 0;
    path.fields[KP_PATH_FRAME] = add_frame(builder, cell->node);
    if (cell->waker != KP_NONE)
        path.fields[KP_PATH_WAKER] = add_waker(builder, cell->waker);
    return kp_tuples_add(&builder->dataset->paths, &path);
}

static void add_cell(struct kp_dataset *dataset, struct kp_dataset_cell cell)
{
    struct kp_dataset_cell key = {.path = cell.path, .group = cell.group, .step = cell.step};
    struct kp_dataset_cell *sum = kp_dataset_cells_get(&dataset->cells, &key);

    kp_amount_add(&sum->amount, cell.amount);
    sum->longest = KP_MAX(sum->longest, cell.longest);
}

/* Gives each cell the step `steps[its step]`, and adds up those that become equal, in place. */
static void renumber_steps(struct kp_dataset *dataset, const uint32_t *steps)
{
    size_t count = dataset->cells.count;

    kp_dataset_cells_drop_index(&dataset->cells);
    dataset->cells.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct kp_dataset_cell cell = dataset->cells.at[i];

        cell.step = steps[cell.step];
        add_cell(dataset, cell);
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
    builder->most_cells = KP_MAX(builder->most_cells, builder->dataset->cells.count / 4 * 5);
}

static void add_row(void *context, const struct kp_profile_row *row)
{
    struct builder *builder = context;

    if (builder->path_of_cell[row->cell] == KP_NONE)
        return;
    struct kp_tuple group = {{
        [KP_GROUP_EVENT] = row->column,
        [KP_GROUP_CONTEXT] = add_name(builder, kp_context_name(row->context)),
        [KP_GROUP_TASK] = add_name(builder, row->task ? row->task->comm : ""),
        [KP_GROUP_DEVICE] = add_name(builder, row->device ? row->device->name : "unknown"),
    }};

    add_cell(builder->dataset, (struct kp_dataset_cell){
                                   .path = builder->path_of_cell[row->cell],
                                   .group = kp_tuples_add(&builder->dataset->groups, &group),
                                   .step = row->slice,
                                   .amount = row->amount,
                                   .longest = row->longest,
                               });
    if (builder->options->timeline && builder->dataset->cells.count > builder->most_cells)
        coarsen(builder);
}

static void note_rows(struct builder *builder, const struct kp_dataset_listing *listing)
{
    KP_EACH(hit, &listing->source.hits) {
        struct located *known = &builder->locations[hit->location];

        if (listing->source.rows.at[hit->row].kind == KP_ROW_PART)
            known->inlined_row = hit->row;
        else
            known->source_row = hit->row;
    }
    KP_EACH(hit, &listing->assembly.hits)
        builder->locations[hit->location].assembly_row = hit->row;
}

static void add_listing(struct builder *builder, uint32_t function)
{
    struct kp_annotator *annotator = &builder->annotator;
    struct kp_dataset_listing listing = {.symbol = add_symbol(builder, function)};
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
    static const struct kp_symbol_filter everything;
    const struct kp_sources *sources = builder->options->sources;

    builder->annotator = (struct kp_annotator){
        .sources = {.search_dirs = sources->search_dirs, .base_dirs = sources->base_dirs},
        .inclusive = true,
        .outside = &everything};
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
    return kp_profile_visit_rows(
        builder->profile, &(struct kp_row_visitor){.visit = add_if_counted, .context = builder});
}

/* The header has the sum of the waits for work, and a whole machine has very many. */
static bool takes(const struct builder *builder, const struct kp_cell *cell)
{
    return !(builder->options->counted && kp_amount_is_zero(cell->amount)) &&
           (!kp_detail_of(cell->kind, cell->detail)->is_idle ||
            kp_cell_is_cost(builder->profile, cell));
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
        if (paths[i] == KP_NONE && kp_kinds[cell->kind].counts_samples)
            interrupted += cell->amount.count;
    }
    if (interrupted)
        kp_vec_push(&builder->dataset->notes,
                    kp_format("interrupts that only stopped the selected code are left out: %ju "
                              "sample%s",
                              (uintmax_t)interrupted, kp_plural(interrupted)));
    return paths;
}

/* The one binary that is selected is that of `location`. */
static void add_through(struct builder *builder, uint32_t cell, uint32_t location)
{
    struct kp_dataset *dataset = builder->dataset;
    uint32_t site = add_site(builder, location);
    struct kp_tuple through = {{[KP_THROUGH_PATH] = builder->path_of_cell[cell]}};

    through.fields[KP_THROUGH_BINARY] =
        dataset->symbols.at[dataset->sites.at[site].fields[KP_SITE_SYMBOL]]
            .fields[KP_SYMBOL_BINARY];
    if (credit(builder, &builder->profile->cells.at[cell], &through.fields[KP_THROUGH_OWN],
               &through.fields[KP_THROUGH_SELECTED]))
        kp_tuples_add(&dataset->throughs, &through);
}

/* In the stack of a wait that another has ended, whether the task itself waited in that image. */
static bool has_waited_in(const struct kp_profile *profile, uint32_t node, uint32_t image)
{
    for (; node != KP_NONE; node = profile->nodes.at[node].parent) {
        uint32_t own = kp_profile_image_of(profile, profile->nodes.at[node].location);

        if (own == image || kp_equal(profile->images.at[own]->image.name, KP_LABEL_CHAIN))
            return own == image;
    }
    return false;
}

static void add_throughs_of_cell(struct builder *builder, uint32_t cell, const bool *offered,
                                 bool narrowed)
{
    const struct kp_profile *profile = builder->profile;
    bool is_spare = !narrowed && kp_cell_detail(&profile->cells.at[cell])->others_part;
    uint32_t last = KP_NONE;

    for (uint32_t node = profile->cells.at[cell].node; node != KP_NONE;
         node = profile->nodes.at[node].parent) {
        uint32_t location = profile->nodes.at[node].location;
        uint32_t image = kp_profile_image_of(profile, location);

        if (image == last || !offered[image] ||
            (is_spare && has_waited_in(profile, profile->cells.at[cell].node, image)))
            continue;
        profile->images.at[image]->selected = true;
        add_through(builder, cell, location);
        profile->images.at[image]->selected = false;
        last = image;
    }
}

/* Selects each binary in turn, and so asks the code that a report on that binary runs. */
static void add_throughs(struct builder *builder)
{
    struct kp_image_set *images = &builder->profile->images;
    KP_AUTO_FREE bool *selected = KP_NEW_ARRAY(bool, images->count);
    bool narrowed = images->narrowed;

    for (size_t i = 0; i < images->count; i++) {
        selected[i] = images->at[i]->selected;
        images->at[i]->selected = false;
    }
    images->narrowed = true;
    for (uint32_t i = 0; i < builder->profile->cells.count; i++)
        if (builder->path_of_cell[i] != KP_NONE)
            add_throughs_of_cell(builder, i, selected, narrowed);
    images->narrowed = narrowed;
    for (size_t i = 0; i < images->count; i++)
        images->at[i]->selected = selected[i];
}

static void describe(struct kp_dataset *dataset, const struct kp_profile *profile)
{
    KP_AUTO_HEADER struct kp_header header = kp_header_make(profile);

    dataset->measure = profile->selection->measure;
    dataset->idle_waits = profile->selection->idle_waits && kp_measure_has_idle(dataset->measure);
    dataset->narrowed = profile->images.narrowed;
    KP_EACH(column, &profile->columns)
        kp_vec_push(&dataset->events,
                    (struct kp_dataset_event){.label = kp_strdup(column->label),
                                              .unit = kp_column_unit_name(profile, column)});
    KP_EACH(note, &header.notes)
        kp_strings_add(&dataset->notes, *note);
}

static struct kp_error *add_cells(struct builder *builder)
{
    struct kp_profile *profile = builder->profile;

    if (builder->options->timeline)
        return kp_profile_visit_rows(
            profile, &(struct kp_row_visitor){.visit = add_row, .context = builder});
    for (uint32_t i = 0; i < profile->cells.count; i++)
        add_row(builder, &(struct kp_profile_row){.cell = i,
                                                  .column = profile->cells.at[i].column,
                                                  .amount = profile->cells.at[i].amount,
                                                  .longest = profile->cells.at[i].longest});
    return NULL;
}

struct kp_error *kp_dataset_build(struct kp_dataset *dataset, struct kp_symbolizer *symbolizer,
                                  const struct kp_dataset_options *options)
{
    struct kp_profile *profile = symbolizer->profile;
    KP_AUTO_FREE struct located *locations = KP_NEW_ARRAY(struct located, profile->locations.count);
    KP_AUTO_FREE uint32_t *frames = KP_NEW_ARRAY(uint32_t, profile->nodes.count);
    struct builder builder = {.dataset = dataset,
                              .symbolizer = symbolizer,
                              .profile = profile,
                              .options = options,
                              .locations = locations,
                              .frame_of_node = frames,
                              .most_cells = MOST_CELLS};

    assert(!kp_profile_has(profile, KP_BY(TASK) | KP_BY(CPU) | KP_BY(CONTEXT) | KP_BY(TIME)));
    for (size_t i = 0; i < profile->locations.count; i++)
        locations[i] = (struct located){.site = KP_NONE,
                                        .source_row = KP_NONE,
                                        .inlined_row = KP_NONE,
                                        .assembly_row = KP_NONE};
    for (size_t i = 0; i < profile->nodes.count; i++)
        frames[i] = KP_NONE;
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

    if (options->timeline)
        add_throughs(&builder);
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
    kp_dataset_cells_drop_index(&dataset->cells);
}

void kp_dataset_release(struct kp_dataset *dataset)
{
    struct kp_tuples *tables[] = {&dataset->binaries, &dataset->symbols, &dataset->sites,
                                  &dataset->frames,   &dataset->paths,   &dataset->throughs,
                                  &dataset->groups};

    for (size_t i = 0; i < KP_COUNT(tables); i++)
        kp_tuples_release(tables[i]);
    KP_EACH(event, &dataset->events)
        free(event->label);
    KP_EACH(listing, &dataset->listings) {
        free(listing->problem);
        kp_listing_release(&listing->source);
        kp_listing_release(&listing->assembly);
    }
    kp_vec_release(&dataset->events);
    kp_vec_release(&dataset->listings);
    kp_dataset_cells_release(&dataset->cells);
    kp_names_release(&dataset->names);
    kp_strings_release(&dataset->notes);
    kp_note_list_release(&dataset->heard);
}
