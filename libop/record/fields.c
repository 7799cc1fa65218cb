#include "record/fields.h"

#include <stdio.h>

#include "base/text.h"

enum {
    MOST_VALUES = 64,
    LONGEST_TEXT = 63
};

struct label {
    char text[160];
    bool is_named; /* by the kernel, which has only so many names */
};

static bool is_kept(const struct kp_tracepoint_field *field)
{
    return !field->is_opaque && !kp_starts_with(field->name, "common_") &&
           (field->is_text || field->size <= sizeof(uint64_t));
}

static int64_t extend_sign(uint64_t value, uint32_t size)
{
    uint64_t sign = UINT64_C(1) << (8 * KP_MAX(size, 1U) - 1);

    return (int64_t)((value ^ sign) - sign);
}

static struct label describe(const struct kp_tracepoint_field *field, struct kp_cursor raw)
{
    struct kp_cursor bytes = kp_tracepoint_bytes(field, raw);
    uint64_t value = kp_tracepoint_number(field, raw);
    char text[LONGEST_TEXT + 1] = "";
    const char *name = field->is_text ? NULL : kp_tracepoint_value_name(field, value);
    struct label label = {.is_named = name};

    if (field->is_text)
        kp_cursor_copy(&bytes, text, KP_MIN(bytes.left, (size_t)LONGEST_TEXT));
    else if (name)
        kp_copy_string(text, sizeof text, name);
    else if (field->is_signed)
        snprintf(text, sizeof text, "%jd", (intmax_t)extend_sign(value, field->size));
    else if (value >> 48 == 0xffff && value < (uint64_t)-4096)
        kp_copy_string(text, sizeof text, "(an address)");
    else
        snprintf(text, sizeof text, "%ju", (uintmax_t)value);
    snprintf(label.text, sizeof label.text, "%s=%s", field->name, text);
    return label;
}

/* Counts a new value of the field, and returns whether there is room for it. */
static bool admit_value(struct kp_fields *fields, const struct kp_tracepoint *tracepoint,
                        const struct kp_tracepoint_field *field)
{
    KP_AUTO_FREE char *name = kp_format("%s %s", tracepoint->name, field->name);
    uint32_t number = kp_names_add(&fields->names, name);

    if (number == fields->values.count)
        kp_vec_push(&fields->values, 0);
    if (fields->values.at[number] == MOST_VALUES)
        return false;
    fields->values.at[number]++;
    return true;
}

size_t kp_fields_label(struct kp_fields *fields, struct kp_code_map *code,
                       const struct kp_sample_record *record,
                       struct kp_frame labels[KP_MOST_FIELDS])
{
    size_t count = 0;

    KP_EACH(field, &record->format->fields) {
        if (count == KP_MOST_FIELDS || !is_kept(field))
            continue;
        struct label label = describe(field, record->raw);

        if (!label.is_named && kp_names_find(&code->fields, label.text) == KP_NONE &&
            !admit_value(fields, record->format, field))
            snprintf(label.text, sizeof label.text, "%s=(other)", field->name);
        labels[count++] = kp_code_map_field(code, label.text);
    }
    return count;
}

void kp_fields_release(struct kp_fields *fields)
{
    kp_names_release(&fields->names);
    kp_vec_release(&fields->values);
}
