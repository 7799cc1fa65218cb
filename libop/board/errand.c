#include "board/errand.h"

#include "board/link.h"
#include "store/format/container.h"

void kp_errand_put_strings(struct kp_buf *out, const struct kp_strings *strings)
{
    kp_buf_varint(out, strings->count);
    KP_EACH(string, strings)
        kp_buf_string(out, *string);
}

void kp_errand_get_strings(struct kp_cursor *cursor, struct kp_strings *strings)
{
    for (uint32_t left = kp_cursor_count(cursor, 1 << 20); left && !cursor->failed; left--)
        kp_vec_push(strings, kp_cursor_string(cursor));
}

void kp_errand_encode(struct kp_buf *out, const struct kp_errand *errand)
{
    KP_PUT_NUMBERS(out, errand->duration, errand->pid, errand->now, errand->link_timeout,
                   errand->modules != NULL);
    if (errand->modules)
        kp_buf_string(out, errand->modules);
    kp_errand_put_strings(out, &errand->options);
    kp_errand_put_strings(out, &errand->command);
}

bool kp_errand_decode(const struct kp_buf *body, struct kp_errand *errand)
{
    struct kp_cursor cursor = kp_cursor_of(body);
    uint64_t traces;

    KP_GET_NUMBERS(&cursor, &errand->duration, &errand->pid, &errand->now, &errand->link_timeout,
                   &traces);
    if (traces)
        errand->modules = kp_cursor_string(&cursor);
    kp_errand_get_strings(&cursor, &errand->options);
    kp_errand_get_strings(&cursor, &errand->command);
    return !cursor.failed;
}

void kp_errand_release(struct kp_errand *errand)
{
    free(errand->modules);
    kp_strings_release(&errand->options);
    kp_strings_release(&errand->command);
}
