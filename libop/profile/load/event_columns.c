#include "profile/load/event_columns.h"

static uint32_t add_event_column(struct kp_profile *profile, const struct kp_event_info *event,
                                 bool *too_many)
{
    for (uint32_t i = 0; i < profile->columns.count; i++) {
        struct kp_column *known = &profile->columns.at[i];

        if (kp_event_same(&known->event, event)) {
            known->mixed_periods |=
                known->event.period != event->period || known->event.rate != event->rate;
            return i;
        }
    }
    *too_many |= profile->columns.count == KP_MOST_COLUMNS;
    if (*too_many)
        return KP_NO_COLUMN;
    return kp_vec_push(&profile->columns, (struct kp_column){.event = *event});
}

uint32_t kp_profile_column_for(struct kp_profile *profile, enum kp_stack_kind kind,
                               const struct kp_event_info *event, bool *too_many)
{
    const struct kp_selection *selection = profile->selection;

    if (kp_kinds[kind].unit == KP_WEIGHT_OF_EVENT && !kp_selection_takes_event(selection, event))
        return KP_NO_COLUMN;
    if (!profile->measure->by_event)
        return 0;
    return add_event_column(profile, event, too_many);
}

void kp_profile_begin_columns(struct kp_profile *profile)
{
    if (profile->measure->by_event)
        return;
    struct kp_event_info *event = &kp_vec_add(&profile->columns)->event;

    kp_copy_string(event->name, sizeof event->name, profile->measure->name);
    event->unit = profile->measure->unit->is_time ? KP_UNIT_TIME : KP_UNIT_EVENTS;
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

void kp_profile_label_columns(struct kp_profile *profile)
{
    KP_EACH(column, &profile->columns)
        label_column(profile, column);
}
