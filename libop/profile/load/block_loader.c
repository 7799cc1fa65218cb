#include "profile/load/block_loader.h"

#include <assert.h>
#include <stdio.h>

#include "profile/load/causes.h"
#include "profile/load/event_columns.h"
#include "profile/load/known_stacks.h"
#include "profile/load/needed_files.h"
#include "profile/load/row_filter.h"
#include "profile/load/user_stacks.h"
#include "profile/select/excerpts.h"
#include "store/format/block_projection.h"
#include "store/session/scan.h"

enum {
    FEWEST_NODES_AT_ONCE = 1024 /* in a block, for known_stacks.h to pay */
};

struct kp_block_loader {
    struct kp_profile *profile;
    struct kp_profile_index index;
    bool too_many_events;
    uint32_t session; /* the one being read, or KP_NONE */
    struct kp_preloader *preloader;
    struct kp_mended_block mended;
    const struct kp_row_visitor *visitor; /* set if the profile is loaded already */
};

/* From the numbers of one block to the profile's. Nodes and slices are mapped when first needed. */
struct block_map {
    struct kp_block_loader *loader;
    const struct kp_block *block;
    uint32_t *sections, *columns, *nodes, *slices;
    uint32_t *node_sections; /* in place of `sections`, if any of its images has excerpts */
    /* Most groups differ only in what is not told apart. For those like `first`, each node's cell.
     */
    uint32_t *cells;
    struct kp_cell first;
    bool at_once; /* see known_stacks.h */
};

/* What all rows of a group share. */
struct group_map {
    struct kp_cell cell; /* the column is KP_NO_COLUMN if the group is not selected */
    uint32_t slice;      /* the profile's, if anything needs it */
    bool is_clocked;     /* its rows' `runnable` is the time of their cycles */
    bool like_first;
};

static bool has_whole_stacks(const struct kp_profile *profile)
{
    return kp_profile_has(profile, KP_BY(STACK)) && !profile->query.kernel_stacks;
}

static uint32_t section_of(const struct block_map *map, const struct kp_node *node)
{
    if (map->node_sections)
        return map->node_sections[node - map->block->nodes.at];
    return map->sections[node->region];
}

static uint32_t map_location(const struct block_map *map, const struct kp_node *node)
{
    struct kp_profile *profile = map->loader->profile;
    struct kp_location location = {.section = section_of(map, node)};
    size_t known = profile->locations.count;

    if (!kp_profile_has(profile, KP_BY(IMAGE)) && known)
        return 0;
    if (kp_profile_has(profile, KP_BY(ADDRESS)))
        location.offset = node->offset;
    uint32_t position = kp_profile_index_location(&map->loader->index, location);

    if (position == known && map->loader->preloader)
        kp_preloader_request(map->loader->preloader, kp_profile_image_of(profile, position));
    return position;
}

static uint32_t kept_caller(const struct block_map *map, const struct kp_node *node)
{
    const struct kp_profile *profile = map->loader->profile;

    if (!kp_profile_has(profile, KP_BY(STACK)))
        return KP_NONE;
    if (profile->query.kernel_stacks)
        return kp_block_kernel_caller(map->block, node);
    return node->parent;
}

static uint32_t map_node(const struct block_map *map, uint32_t number)
{
    if (map->nodes[number] != KP_NOT_MAPPED_YET)
        return map->nodes[number];
    const struct kp_node *stored = &map->block->nodes.at[number];
    struct kp_stack_node node = {.parent = kept_caller(map, stored)};

    if (node.parent != KP_NONE) {
        node.parent = map_node(map, node.parent);
        if (node.parent == KP_NONE)
            return map->nodes[number] = KP_NONE;
    }
    node.location = map_location(map, stored);
    return map->nodes[number] = kp_profile_index_node(&map->loader->index, node);
}

static uint32_t add_label_image(struct kp_block_loader *loader, const struct kp_image *label)
{
    if (loader->visitor)
        return kp_image_set_find(&loader->profile->images, label);
    return kp_image_set_add(&loader->profile->images, label);
}

static uint32_t add_marker(struct kp_block_loader *loader, const struct kp_cell *cell)
{
    static const struct kp_image markers = {
        .kind = KP_IMAGE_LABEL, .name = KP_LABEL_STATE, .path = ""};
    struct kp_profile_index *index = &loader->index;
    uint32_t image = add_label_image(loader, &markers);
    char label[64] = KP_LABEL_IRQS_OFF;

    if (!kp_cell_is_irqs_off(cell))
        snprintf(label, sizeof label, KP_LABEL_WAITING "%s]", kp_wait_reason_name(cell->detail));
    struct kp_location location = {.section = kp_profile_index_section(index, image, label)};
    struct kp_stack_node marker = {.parent = cell->node,
                                   .location = kp_profile_index_location(index, location)};

    return kp_profile_index_node(index, marker);
}

static const struct kp_manifest *manifest_of(const struct kp_block_loader *loader)
{
    if (loader->session == KP_NONE)
        return NULL;
    return &loader->profile->sessions.at[loader->session]->manifest;
}

/* KP_NONE if it is not selected, and 0 if nothing asks which it is. */
static uint32_t find_slice(const struct kp_block_loader *loader, struct kp_slice stored)
{
    struct kp_profile *profile = loader->profile;
    const struct kp_manifest *manifest = manifest_of(loader);
    uint32_t session = manifest ? loader->session : 0;
    struct kp_slice slice = kp_journals_merged_slice(&profile->journals, session, stored);

    if (manifest && (slice.start < manifest->expired_before ||
                     !kp_slice_in_range(slice, profile->journals.ranges.at[session])))
        return KP_NONE;
    if (!loader->visitor && !kp_profile_has(profile, KP_BY(TIME)) &&
        profile->query.rates == KP_NO_RATES)
        return 0;
    return kp_profile_slice(profile, session, slice);
}

static bool suits_measure(const struct block_map *map, const struct kp_group *group)
{
    const struct kp_selection *selection = map->loader->profile->selection;
    const struct kp_manifest *manifest = manifest_of(map->loader);
    const struct kp_block *block = map->block;
    const struct kp_run *run = NULL;

    if (!kp_kinds[block->kind].counts_samples || map->loader->profile->measure->by_event)
        return true;
    if (manifest)
        run = kp_manifest_run_until(manifest, block->slices.at[group->slice].end);
    return kp_group_counts_as_time(selection, run, block, group);
}

/* No daemon follows what an earlier one has left live. */
static uint8_t detail_of(const struct block_map *map, const struct kp_group *group)
{
    const struct kp_manifest *manifest = manifest_of(map->loader);
    unsigned past = kp_detail_of(map->block->kind, group->detail)->once_past;

    if (past && manifest && manifest->runs.count > 1 &&
        kp_manifest_run_until(manifest, map->block->slices.at[group->slice].end) !=
            kp_vec_last(&manifest->runs))
        return (uint8_t)past;
    return (uint8_t)group->detail;
}

static struct group_map map_group(const struct block_map *map, const struct kp_group *group)
{
    const struct kp_profile *profile = map->loader->profile;
    const struct kp_block *block = map->block;
    struct group_map result = {.cell.column = KP_NO_COLUMN};

    if (map->columns[group->event] == KP_NO_COLUMN ||
        !kp_selection_takes_group(profile->selection, block, group) || !suits_measure(map, group))
        return result;
    result.is_clocked = block->events.at[group->event].flags & KP_EVENT_CLOCKED;
    if (map->slices[group->slice] == KP_NOT_MAPPED_YET)
        map->slices[group->slice] = find_slice(map->loader, block->slices.at[group->slice]);
    result.slice = map->slices[group->slice];
    if (result.slice == KP_NONE)
        return result;
    result.cell = (struct kp_cell){.column = (uint8_t)map->columns[group->event],
                                   .kind = (uint8_t)block->kind,
                                   .detail = detail_of(map, group),
                                   .waker = KP_NONE};
    if (kp_profile_has(profile, KP_BY(TASK)))
        result.cell.task =
            kp_profile_index_task(&map->loader->index, &block->tasks.at[group->task]);
    if (kp_profile_has(profile, KP_BY(CPU)))
        result.cell.cpu = group->cpu;
    if (kp_profile_has(profile, KP_BY(CONTEXT)))
        result.cell.context = (uint8_t)group->context;
    if (kp_profile_has(profile, KP_BY(DEVICE)) && group->device)
        result.cell.device = 1 + kp_names_add(&map->loader->profile->devices,
                                              kp_block_device_of(block, group)->name);
    if (kp_profile_has(profile, KP_BY(SPAN_CLASS)))
        result.cell.span = group->span;
    if (kp_profile_has(profile, KP_BY(TIME)))
        result.cell.slice = result.slice;
    return result;
}

static void add_to_totals(const struct block_map *map, const struct kp_row *row,
                          const struct kp_cell *cell)
{
    struct kp_column *column = &map->loader->profile->columns.at[cell->column];
    uint64_t period = map->block->events.at[map->block->groups.at[row->group].event].period;

    if (!kp_cell_is_cost(map->loader->profile, cell)) {
        if (kp_cell_detail(cell)->is_idle && !kp_cell_is_spare(map->loader->profile, cell))
            column->idle += cell->amount.weight;
        return;
    }
    kp_amount_add(&column->total, cell->amount);
    if (kp_cell_is_irqs_off(cell))
        column->irqs_off += cell->amount.weight;
    if (kp_kinds[cell->kind].is_off_cpu && period) {
        column->estimated += cell->amount.weight;
        column->exact_from = KP_MAX(column->exact_from, period);
    }
}

/* As a cell has it. The fields are labels in the row's waker. */
static uint32_t find_field(const struct block_map *map, const struct kp_row *row)
{
    struct kp_profile *profile = map->loader->profile;
    const struct kp_block *block = map->block;
    uint32_t found = 0;

    for (uint32_t node = row->waker; node != KP_NONE; node = block->nodes.at[node].parent) {
        const struct kp_block_region *label = &block->regions.at[block->nodes.at[node].region];
        const char *equals = strchr(label->section, '=');

        if (!equals || !kp_equal(block->images.at[label->image].name, KP_LABEL_FIELD))
            continue;
        KP_AUTO_FREE char *name = kp_format("%.*s", (int)(equals - label->section), label->section);

        kp_names_add(&profile->field_names, name);
        if (kp_equal(name, profile->query.field))
            found = 1 + kp_names_add(&profile->field_values, equals + 1);
    }
    return found;
}

/* Completes `cell` from the row. KP_NONE if the profile has no cell for it. */
static uint32_t find_cell(const struct block_map *map, const struct kp_row *row,
                          struct kp_cell *cell)
{
    static const struct kp_image chain = KP_CHAIN_IMAGE;
    const struct kp_profile *profile = map->loader->profile;

    if (!kp_cell_is_cost(profile, cell) && !profile->query.non_costs)
        return KP_NONE;
    cell->node = map_node(map, row->node);
    if (kp_cell_detail(cell)->others_part)
        cell->node = kp_join_to_cause(&map->loader->index, add_label_image(map->loader, &chain),
                                      cell->node, map_node(map, row->waker));
    if (cell->node != KP_NONE && kp_cell_has_marker(profile, cell))
        cell->node = add_marker(map->loader, cell);
    if (kp_profile_has(profile, KP_BY(WAKER)) && row->waker != KP_NONE)
        cell->waker = map_node(map, row->waker);
    if (kp_profile_has(profile, KP_BY(FIELD)))
        cell->field = find_field(map, row);
    return kp_profile_index_cell(&map->loader->index, cell);
}

static uint32_t recall_cell(const struct block_map *map, const struct group_map *group,
                            const struct kp_row *row)
{
    bool known = group->like_first && row->waker == KP_NONE;

    if (known && map->cells[row->node] != KP_NOT_MAPPED_YET)
        return map->cells[row->node];
    struct kp_cell cell = group->cell;
    uint32_t number = find_cell(map, row, &cell);

    if (known)
        map->cells[row->node] = number;
    return number;
}

static void add_slice_weight(struct kp_profile *profile, const struct kp_cell *cell, uint32_t slice)
{
    __auto_type weights = &profile->slice_weights[cell->column];

    while (weights->count <= slice)
        kp_vec_push(weights, 0);
    weights->at[slice] += cell->amount.weight;
}

static struct kp_amount amount_of(const struct block_map *map, const struct group_map *group,
                                  const struct kp_row *row)
{
    if (group->is_clocked && !map->loader->profile->measure->by_event)
        return (struct kp_amount){.count = row->count, .weight = row->runnable};
    return (struct kp_amount){.count = row->count, .weight = row->weight};
}

static void add_row(const struct block_map *map, const struct group_map *group,
                    const struct kp_row *row)
{
    struct kp_profile *profile = map->loader->profile;
    struct kp_cell cell = group->cell;

    cell.amount = amount_of(map, group, row);
    add_to_totals(map, row, &cell);
    uint32_t number = recall_cell(map, group, row);

    if (number == KP_NONE)
        return;
    struct kp_cell *sum = &profile->cells.at[number];

    kp_amount_add(&sum->amount, cell.amount);
    if (!group->is_clocked)
        sum->runnable += row->runnable;
    sum->longest = KP_MAX(sum->longest, row->longest);
    if (profile->query.rates != KP_NO_RATES)
        add_slice_weight(profile, &cell, group->slice);
}

static void visit_row(const struct block_map *map, const struct group_map *group,
                      const struct kp_row *row)
{
    const struct kp_row_visitor *visitor = map->loader->visitor;
    const struct kp_group *stored = &map->block->groups.at[row->group];
    struct kp_profile_row found = {.cell = recall_cell(map, group, row),
                                   .column = group->cell.column,
                                   .slice = group->slice,
                                   .task = &map->block->tasks.at[stored->task],
                                   .device = kp_block_device_of(map->block, stored),
                                   .context = (enum kp_context)stored->context,
                                   .amount = amount_of(map, group, row),
                                   .longest = row->longest};

    if (found.cell != KP_NONE)
        visitor->visit(visitor->context, &found);
}

static struct kp_profile_image *find_image(const struct kp_image_set *images,
                                           const struct kp_image *image)
{
    uint32_t number = kp_image_set_find(images, image);

    return number == KP_NONE ? NULL : images->at[number];
}

/* For each node, whether its rows are selected. NULL if all are. */
static bool *select_nodes(const struct block_map *map, const struct kp_profile_image *hit)
{
    const struct kp_block *block = map->block;
    const struct kp_profile *profile = map->loader->profile;

    if (kp_kinds[block->kind].file ? profile->query.bystanders
                                   : hit->selected && !hit->has_excerpts)
        return NULL;
    bool by_own_frame = !kp_profile_has(profile, KP_BY(STACK)) ||
                        (!profile->images.narrowed && !kp_kinds[block->kind].file);
    bool *selected = KP_NEW_ARRAY(bool, block->nodes.count);

    for (size_t i = 0; i < block->nodes.count; i++) {
        const struct kp_node *node = &block->nodes.at[i];
        uint32_t section = section_of(map, node);

        if (section == KP_NONE)
            continue;
        const struct kp_profile_image *image =
            profile->images.at[profile->sections.at[section].image];
        bool by_callers = node->parent != KP_NONE && selected[node->parent];

        /* A wait always ends in the scheduler, so to exclude a module is to exclude its callees. */
        if (by_own_frame)
            selected[i] = image->selected;
        else if (profile->images.narrowed)
            selected[i] = by_callers || image->selected;
        else
            selected[i] = (by_callers || node->parent == KP_NONE) && !image->excluded;
    }
    return selected;
}

static struct group_map enter_group(struct block_map *map, uint32_t number)
{
    struct group_map group = map_group(map, &map->block->groups.at[number]);

    if (map->first.column == KP_NO_COLUMN && group.cell.column != KP_NO_COLUMN) {
        map->first = group.cell;
        if (map->at_once && !kp_cell_has_marker(map->loader->profile, &map->first))
            kp_find_known_cells(&map->loader->index, map->block, &map->first, map->nodes,
                                map->cells);
    }
    group.like_first = kp_cell_same_key(&group.cell, &map->first);
    return group;
}

static void take_row(const struct block_map *map, const struct group_map *group,
                     const struct kp_row *row)
{
    if (map->loader->visitor)
        visit_row(map, group, row);
    else
        add_row(map, group, row);
}

static void take_wait(const struct block_map *map, struct group_map group, struct kp_row row,
                      bool for_cause)
{
    uint8_t stored = group.cell.detail;

    if (!kp_row_read_wait(map->loader->profile, map->block, for_cause, &row, &group.cell.detail))
        return;
    group.like_first &= group.cell.detail == stored;
    take_row(map, &group, &row);
}

static void add_rows(struct block_map *map)
{
    const struct kp_block *block = map->block;
    struct kp_profile_image *hit = find_image(&map->loader->profile->images, block->images.at);
    KP_AUTO_FREE bool *selected = select_nodes(map, hit);
    struct group_map group = {.cell.column = KP_NO_COLUMN};
    uint32_t mapped = KP_NONE;
    uint64_t count = 0;

    map->at_once = !selected && !map->node_sections && has_whole_stacks(map->loader->profile) &&
                   block->nodes.count >= FEWEST_NODES_AT_ONCE;
    if (map->at_once)
        kp_find_known_nodes(&map->loader->index, block, map->sections, map->nodes);
    KP_EACH(row, &block->rows) {
        bool for_cause = selected && !selected[row->node];

        if (for_cause && !kp_row_has_selected_cause(map->loader->profile, block, row, selected))
            continue;
        if (row->group != mapped)
            group = enter_group(map, row->group);
        mapped = row->group;
        if (group.cell.column == KP_NO_COLUMN)
            continue;
        if (kp_kinds[block->kind].is_off_cpu)
            take_wait(map, group, *row, for_cause);
        else
            take_row(map, &group, row);
        if (row->waker != KP_NONE && kp_row_has_spare_cause(map->loader->profile, block, row))
            take_wait(map, group, *row, true);
        count += row->count;
    }
    if (kp_kinds[block->kind].counts_samples && !map->loader->visitor)
        hit->selected_samples += count;
}

static uint32_t *unmapped(size_t count)
{
    uint32_t *positions = kp_resize(NULL, count + 1, sizeof *positions);

    for (size_t i = 0; i < count; i++)
        positions[i] = KP_NOT_MAPPED_YET;
    return positions;
}

static void block_map_release(struct block_map *map)
{
    free(map->sections);
    free(map->node_sections);
    free(map->columns);
    free(map->nodes);
    free(map->slices);
    free(map->cells);
}

/* `uses` tells which labels mending has added, or is NULL. */
static void map_sections(const struct block_map *map, const bool *uses)
{
    struct kp_block_loader *loader = map->loader;
    const struct kp_block *block = map->block;

    for (size_t i = 0; i < block->regions.count; i++) {
        const struct kp_block_region *region = &block->regions.at[i];
        uint32_t image =
            kp_image_set_find(&loader->profile->images, &block->images.at[region->image]);

        assert(image != KP_NONE);
        map->sections[i] = kp_profile_index_section(&loader->index, image, region->section);
    }
    for (size_t i = 0; uses && i < KP_ADDED_LABELS; i++)
        if (uses[i])
            map->sections[block->regions.count + i] = kp_profile_index_section(
                &loader->index, add_label_image(loader, &kp_added_labels[i]),
                kp_added_labels[i].name);
}

static bool has_excerpts(const struct block_map *map)
{
    KP_EACH(image, &map->block->images)
        if (find_image(&map->loader->profile->images, image)->has_excerpts)
            return true;
    return false;
}

static void map_excerpts(struct block_map *map)
{
    const struct kp_profile *profile = map->loader->profile;
    const struct kp_block *block = map->block;

    map->node_sections = unmapped(block->nodes.count);
    for (size_t i = 0; i < block->nodes.count; i++) {
        uint32_t number = map->node_sections[i] = map->sections[block->nodes.at[i].region];

        if (number == KP_NONE ||
            !profile->images.at[profile->sections.at[number].image]->has_excerpts)
            continue;
        struct kp_image_section whole = profile->sections.at[number];
        uint32_t image = kp_excerpts_image_at(&profile->images, whole.image, whole.name,
                                              block->nodes.at[i].offset);

        if (image != whole.image)
            map->node_sections[i] =
                kp_profile_index_section(&map->loader->index, image, whole.name);
    }
}

static bool takes_any_group(const struct kp_selection *selection, const struct kp_block *block)
{
    KP_EACH(group, &block->groups)
        if (kp_selection_takes_group(selection, block, group))
            return true;
    return false;
}

void kp_block_loader_add(struct kp_block_loader *loader, const struct kp_block *block)
{
    struct kp_profile *profile = loader->profile;
    const bool *labels = NULL;

    if (!kp_measure_reads(profile->selection->measure, block->kind))
        return;
    bool is_taken = takes_any_group(profile->selection, block);

    if (is_taken && has_whole_stacks(profile) && kp_block_has_user_frames(block)) {
        kp_mended_block_make(&loader->mended, block, kp_reading_frame_rules(profile->reading));
        block = &loader->mended.block;
        labels = loader->mended.uses;
    }
    KP_CLEANUP(block_map_release)
    struct block_map map = {.loader = loader,
                            .block = block,
                            .sections = unmapped(block->regions.count + KP_ADDED_LABELS),
                            .columns = unmapped(block->events.count),
                            .nodes = unmapped(block->nodes.count),
                            .slices = unmapped(block->slices.count),
                            .cells = unmapped(block->nodes.count),
                            .first.column = KP_NO_COLUMN};

    map_sections(&map, labels);
    if (has_excerpts(&map))
        map_excerpts(&map);
    for (size_t i = 0; i < block->events.count; i++)
        map.columns[i] = kp_profile_column_for(profile, block->kind, &block->events.at[i],
                                               &loader->too_many_events);
    if (is_taken)
        add_rows(&map);
}

/* Any thread calls it, so it goes by the reading's images, to which nothing is added. */
static bool wants_block(void *context, const struct kp_block *block)
{
    const struct kp_block_loader *loader = context;
    bool mentioned = loader->profile->query.all_blocks;

    KP_EACH(image, &block->images) {
        const struct kp_profile_image *known = find_image(&loader->profile->reading->images, image);

        if (!known)
            return false;
        mentioned |= kp_is_wanted(known);
    }
    return mentioned;
}

static void visit_block(void *loader, const struct kp_block *block)
{
    kp_block_loader_add(loader, block);
}

static bool wants_file(void *loader, const struct kp_entry *entry)
{
    return kp_profile_needs_files(((struct kp_block_loader *)loader)->profile, entry);
}

/* Unless rows are left out, each file's binary will be named, so its symbols need not wait. */
static void preload_certain_images(const struct kp_block_loader *loader)
{
    const struct kp_profile *profile = loader->profile;
    const struct kp_strings *values = profile->selection->values;

    if (!loader->preloader || !profile->measure->by_event ||
        kp_selection_has_range(profile->selection) || values[KP_TAG_CONTEXT].count ||
        values[KP_TAG_DEVICE].count || kp_selection_needs_tasks(profile->selection))
        return;
    for (uint32_t i = 0; i < profile->images.count; i++)
        if (profile->images.at[i]->selected && profile->images.at[i]->samples)
            kp_preloader_request(loader->preloader, i);
}

struct kp_error *kp_block_loader_read_sessions(struct kp_block_loader *loader,
                                               const struct kp_notes *damage)
{
    struct kp_profile *profile = loader->profile;

    preload_certain_images(loader);
    for (loader->session = 0; loader->session < profile->sessions.count; loader->session++) {
        const struct kp_session *session = profile->sessions.at[loader->session];

        KP_EACH(run, &session->manifest.runs)
            KP_EACH(event, &run->events)
                kp_profile_column_for(profile, KP_STACK_SAMPLES, event, &loader->too_many_events);
        struct kp_scan scan = {.session = session,
                               .range = profile->journals.ranges.at[loader->session],
                               .wants_file = wants_file,
                               .wants_block = wants_block,
                               .visit = visit_block,
                               .context = loader,
                               .damage = damage};
        struct kp_row_needs needs = {.time = loader->visitor != NULL,
                                     .tasks = loader->visitor && !loader->visitor->ignores_tasks};

        scan.rollups = kp_profile_usable_rollups(profile, &session->manifest, needs);
        KP_TRY(kp_scan_run(&scan));
    }
    loader->session = KP_NONE;
    return NULL;
}

struct kp_error *kp_block_loader_finish(struct kp_block_loader *loader)
{
    kp_profile_label_columns(loader->profile);
    if (!loader->too_many_events)
        return NULL;
    return kp_error_new("the profile has over %d events; pick some with event:NAME",
                        KP_MOST_COLUMNS);
}

static struct kp_block_loader *create(struct kp_profile *profile)
{
    struct kp_block_loader *loader = KP_NEW(struct kp_block_loader);

    *loader =
        (struct kp_block_loader){.profile = profile, .index.profile = profile, .session = KP_NONE};
    return loader;
}

struct kp_block_loader *kp_block_loader_create(struct kp_profile *profile)
{
    assert(!profile->columns.count && !profile->cells.count);
    kp_profile_begin_columns(profile);
    return create(profile);
}

void kp_block_loader_preload_with(struct kp_block_loader *loader, struct kp_preloader *preloader)
{
    loader->preloader = preloader;
}

void kp_block_loader_destroy(struct kp_block_loader *loader)
{
    if (!loader)
        return;
    kp_profile_index_release(&loader->index);
    kp_mended_block_release(&loader->mended);
    free(loader);
}

/* A rollup may have stood in for a damaged file the first time. */
static void note_new_damage(void *context, const char *message)
{
    struct kp_profile *profile = context;

    if (kp_strings_add_new(&profile->damage, message))
        kp_warn(profile->selection->notes, "%s", message);
}

struct kp_error *kp_profile_visit_rows(struct kp_profile *profile,
                                       const struct kp_row_visitor *visitor)
{
    KP_AUTO(kp_block_loader) loader = create(profile);

    loader->visitor = visitor;
    kp_profile_index_freeze(&loader->index);
    return kp_block_loader_read_sessions(
        loader, &(struct kp_notes){.emit = note_new_damage, .context = profile});
}
