/* Adds the selected rows of each block to the profile. */
#include "profile/profile.h"

#include "store/retention.h"

struct reading {
    struct kp_profile *profile;
    uint32_t session;
    bool too_many_events;

    /* From the numbers of the block being read to the profile's. */
    const struct kp_block *block;
    uint32_t *places, *nodes;
};

static uint32_t add_place(struct kp_profile *profile, uint32_t image, const char *section)
{
    struct kp_place place = {image, kp_names_keep(&profile->names, section)};
    uint64_t hash = kp_hash_mix(image, (uintptr_t)place.section);

    KP_INDEX_EACH(i, &profile->place_index, hash)
        if (profile->places.at[i].image == image && profile->places.at[i].section == place.section)
            return i;
    return kp_index_add(&profile->place_index, hash, kp_vec_push(&profile->places, place));
}

static uint32_t add_location(struct kp_profile *profile, uint32_t place, uint64_t offset)
{
    uint64_t hash = kp_hash_mix((uint64_t)place << 40, offset);

    KP_INDEX_EACH(i, &profile->location_index, hash)
        if (profile->locations.at[i].place == place && profile->locations.at[i].offset == offset)
            return i;
    return kp_index_add(
        &profile->location_index, hash,
        kp_vec_push(&profile->locations, (struct kp_location){place, KP_NONE, KP_NONE, offset}));
}

static uint32_t add_node(struct kp_profile *profile, struct kp_link link)
{
    uint64_t hash = kp_hash_pair(link.parent, link.item);

    KP_INDEX_EACH(i, &profile->node_index, hash)
        if (profile->nodes.at[i].parent == link.parent && profile->nodes.at[i].item == link.item)
            return i;
    return kp_index_add(&profile->node_index, hash, kp_vec_push(&profile->nodes, link));
}

static uint32_t add_task(struct kp_profile *profile, const struct kp_task *task)
{
    uint64_t hash = kp_hash_bytes(0, task, sizeof *task);

    KP_INDEX_EACH(i, &profile->task_index, hash)
        if (memcmp(&profile->tasks.at[i], task, sizeof *task) == 0)
            return i;
    return kp_index_add(&profile->task_index, hash, kp_vec_push(&profile->tasks, *task));
}

static uint32_t add_column(struct reading *reading, const struct kp_event_info *event)
{
    struct kp_profile *profile = reading->profile;

    if (!kp_selection_takes_event(profile->selection, event))
        return KP_NONE;
    for (uint32_t i = 0; i < profile->columns.count; i++) {
        struct kp_column *known = &profile->columns.at[i];
        if (kp_event_same(&known->event, event)) {
            known->mixed_periods |=
                known->event.period != event->period || known->event.rate != event->rate;
            return i;
        }
    }
    reading->too_many_events |= profile->columns.count == KP_MOST_COLUMNS;
    return reading->too_many_events
               ? KP_NONE
               : kp_vec_push(&profile->columns, (struct kp_column){.event = *event});
}

static void label_column(const struct kp_profile *profile, struct kp_column *column)
{
    const struct kp_event_info *event = &column->event;
    KP_AUTO_BUF struct kp_buf label = {0};
    bool by_mask = false, by_unit = false;

    KP_EACH(other, &profile->columns) {
        by_mask |=
            kp_equal(other->event.name, event->name) && other->event.unit_mask != event->unit_mask;
        by_unit |= kp_equal(other->event.name, event->name) && other->event.unit != event->unit;
    }
    kp_buf_puts(&label, event->name);
    if (by_mask)
        kp_buf_printf(&label, ":0x%02jx", (uintmax_t)event->unit_mask);
    if (by_unit)
        kp_buf_printf(&label, ":%s", kp_unit_name(event->unit));
    kp_copy_string(column->label, sizeof column->label, kp_buf_text(&label));
}

static void add_cell(struct kp_profile *profile, const struct kp_cell *cell)
{
    uint64_t hash = kp_hash_mix(
        kp_hash_mix(kp_hash_pair(cell->node, cell->task), (uint64_t)cell->slice << 32 | cell->cpu),
        cell->column << 8 | cell->context);

    kp_amount_add(&profile->columns.at[cell->column].total, cell->amount);
    KP_INDEX_EACH(i, &profile->cell_index, hash) {
        if (memcmp(&profile->cells.at[i], cell, offsetof(struct kp_cell, amount)) == 0) {
            kp_amount_add(&profile->cells.at[i].amount, cell->amount);
            return;
        }
    }
    kp_index_add(&profile->cell_index, hash, kp_vec_push(&profile->cells, *cell));
}

static uint32_t map_node(struct reading *reading, uint32_t number)
{
    struct kp_profile *profile = reading->profile;
    const struct kp_node *node = &reading->block->nodes.at[number];

    if (!reading->nodes[number]) {
        uint32_t parent = (profile->keep & KP_KEEP_STACKS) && node->parent != KP_NONE
                              ? map_node(reading, node->parent)
                              : KP_NONE;
        reading->nodes[number] =
            1 + add_node(profile, (struct kp_link){
                                      parent, add_location(profile, reading->places[node->region],
                                                           node->offset)});
    }
    return reading->nodes[number] - 1;
}

/* The cell that a group's rows start from. Its column is KP_NONE if the group is not selected. */
static struct kp_cell map_group(struct reading *reading, const struct kp_group *group,
                                const uint32_t *columns)
{
    struct kp_profile *profile = reading->profile;
    const struct kp_selection *selection = profile->selection;
    const struct kp_block *block = reading->block;
    const struct kp_task *task = &block->tasks.at[group->task];
    struct kp_slice slice =
        kp_profile_merged_slice(profile, reading->session, block->slices.at[group->slice]);
    bool dependent = selection->options->exclude_dependent && task->program[0] &&
                     !kp_starts_with(block->images.at[0].name, task->program);

    if (columns[group->event] == KP_NONE || dependent ||
        slice.start < profile->sessions.at[reading->session]->manifest.expired_before ||
        !kp_slice_in_range(slice, profile->ranges.at[reading->session]) ||
        !kp_selection_takes_task(selection, task) ||
        !kp_selection_takes_cpu(selection, group->cpu) ||
        !kp_selection_takes_context(selection, (enum kp_context)group->context))
        return (struct kp_cell){.column = KP_NONE};
    return (struct kp_cell){
        .column = columns[group->event],
        .task = profile->keep & KP_KEEP_TASKS ? add_task(profile, task) : 0,
        .cpu = profile->keep & KP_KEEP_CPUS ? group->cpu : 0,
        .context = profile->keep & KP_KEEP_CONTEXTS ? group->context : 0,
        .slice =
            profile->keep & KP_KEEP_SLICES ? kp_profile_slice(profile, reading->session, slice) : 0,
    };
}

static bool is_selected(const struct kp_profile *profile, const struct kp_image *image)
{
    uint32_t number = kp_profile_find_image(profile, image);

    return number != KP_NONE && profile->images.at[number]->selected;
}

static bool is_excluded(const struct kp_profile *profile, const struct kp_image *image)
{
    uint32_t number = kp_profile_find_image(profile, image);

    return number != KP_NONE && profile->images.at[number]->excluded;
}

static bool wants_block(void *context, const struct kp_block *block)
{
    const struct reading *reading = context;
    const struct kp_profile *profile = reading->profile;
    struct kp_slice range = profile->ranges.at[reading->session];
    bool mentioned = false;

    KP_EACH(image, &block->images) {
        if (kp_profile_find_image(profile, image) == KP_NONE)
            return false;
        mentioned |= is_selected(profile, image);
    }
    /* Its slices may since have become part of longer ones. */
    return mentioned &&
           block->span.start - KP_MIN(block->span.start, KP_COARSE_SLICE) < range.end &&
           block->span.end + KP_COARSE_SLICE >= range.start;
}

/*
 * For each node, whether a selected image lies on the way to it. NULL if that is so for all rows.
 */
static bool *find_passing(const struct reading *reading)
{
    const struct kp_block *block = reading->block;
    const struct kp_profile *profile = reading->profile;

    if (is_selected(profile, &block->images.at[0]))
        return NULL;
    bool *passing = KP_NEW_ARRAY(bool, block->nodes.count);
    for (size_t i = 0; i < block->nodes.count; i++) {
        const struct kp_node *node = &block->nodes.at[i];
        passing[i] =
            (node->parent != KP_NONE && passing[node->parent]) ||
            profile->images.at[profile->places.at[reading->places[node->region]].image]->selected;
    }
    return passing;
}

static void read_block(void *context, const struct kp_block *block)
{
    struct reading *reading = context;
    struct kp_profile *profile = reading->profile;
    KP_AUTO_FREE uint32_t *places = KP_NEW_ARRAY(uint32_t, block->regions.count);
    KP_AUTO_FREE uint32_t *nodes = KP_NEW_ARRAY(uint32_t, block->nodes.count);
    KP_AUTO_FREE uint32_t *columns = KP_NEW_ARRAY(uint32_t, block->events.count);

    for (size_t i = 0; i < block->regions.count; i++)
        places[i] = add_place(
            profile, kp_profile_find_image(profile, &block->images.at[block->regions.at[i].image]),
            block->regions.at[i].section);
    for (size_t i = 0; i < block->events.count; i++)
        columns[i] = add_column(reading, &block->events.at[i]);
    *reading =
        (struct reading){profile, reading->session, reading->too_many_events, block, places, nodes};
    KP_AUTO_FREE bool *passing = find_passing(reading);
    struct kp_profile_image *hit =
        profile->images.at[kp_profile_find_image(profile, block->images.at)];
    struct kp_cell cell = {.column = KP_NONE};
    uint32_t group = KP_NONE;
    KP_EACH(row, &block->rows) {
        if (passing && !passing[row->node])
            continue;
        if (row->group != group)
            cell = map_group(reading, &block->groups.at[group = row->group], columns);
        if (cell.column == KP_NONE)
            continue;
        cell.node = map_node(reading, row->node);
        cell.amount = (struct kp_amount){row->count, row->weight};
        add_cell(profile, &cell);
        hit->selected_samples += row->count;
    }
}

struct kp_error *kp_profile_read_samples(struct kp_profile *profile)
{
    struct kp_notes damage = kp_profile_damage_notes(profile);
    struct reading reading = {.profile = profile};
    struct kp_block_visitor visitor = {wants_block, read_block, &reading, &damage};
    bool through = (profile->keep & KP_KEEP_STACKS) && profile->narrowed;

    for (; reading.session < profile->sessions.count; reading.session++) {
        const struct kp_session *session = profile->sessions.at[reading.session];
        KP_EACH(run, &session->manifest.runs)
            KP_EACH(event, &run->events)
                add_column(&reading, event);
        KP_EACH(entry, &session->manifest.entries)
            if (through ? !is_excluded(profile, &entry->image)
                        : is_selected(profile, &entry->image))
                KP_TRY(kp_session_read_file(session, entry, &visitor));
    }
    KP_EACH(column, &profile->columns)
        label_column(profile, column);
    kp_index_release(&profile->cell_index);
    kp_index_release(&profile->node_index);
    return reading.too_many_events
               ? kp_error_new("the profile has over %d events; pick some with event:NAME",
                              KP_MOST_COLUMNS)
               : NULL;
}
