/* Headers and tables as members of a JSON object that the caller has begun. */
#ifndef KP_RENDER_JSON_H
#define KP_RENDER_JSON_H

#include "base/json_writer.h"
#include "view/header.h"
#include "view/table.h"

void kp_json_header(struct kp_json *json, const struct kp_header *header);
/* Puts the table's rows under `key`, and its sections' rows under theirs. */
void kp_json_table(struct kp_json *json, const char *key, const struct kp_table *table);

#endif
