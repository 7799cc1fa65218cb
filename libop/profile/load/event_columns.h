/* A profile's columns: one for each selected event, or one for a measure other than running. */
#ifndef KP_PROFILE_LOAD_EVENT_COLUMNS_H
#define KP_PROFILE_LOAD_EVENT_COLUMNS_H

#include "profile/profile.h"

/* Gives a new profile the column of its measure, if that has one. */
void kp_profile_begin_columns(struct kp_profile *profile);
/*
 * The column for a block's event, which is added if it is new. It is KP_NO_COLUMN if the event is
 * not selected, or if there is no room, which sets `*too_many`.
 */
uint32_t kp_profile_column_for(struct kp_profile *profile, enum kp_stack_kind kind,
                               const struct kp_event_info *event, bool *too_many);
void kp_profile_label_columns(struct kp_profile *profile);

#endif
