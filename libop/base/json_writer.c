#include "base/json_writer.h"

#include <inttypes.h>
#include <yajl/yajl_gen.h>

#include "base/unicode.h"

struct kp_json {
    yajl_gen generator;
    struct kp_buf text;
};

static void write_plain(void *out, const char *bytes, size_t size)
{
    fwrite_unlocked(bytes, 1, size, out);
}

struct kp_json *kp_json_create(FILE *out, enum kp_json_style style)
{
    struct kp_json *json = KP_NEW(struct kp_json);

    json->generator = kp_allocated(yajl_gen_alloc(NULL));
    if (out)
        yajl_gen_config(json->generator, yajl_gen_print_callback, write_plain, out);
    yajl_gen_config(json->generator, yajl_gen_beautify, style == KP_JSON_INDENTED);
    yajl_gen_config(json->generator, yajl_gen_indent_string, "  ");
    return json;
}

void kp_json_destroy(struct kp_json *json)
{
    if (!json)
        return;
    yajl_gen_free(json->generator);
    kp_buf_release(&json->text);
    free(json);
}

/* The generator fails only for a caller's mistake, such as a missing key. */
static void check(yajl_gen_status status)
{
    if (status != yajl_gen_status_ok)
        abort();
}

char *kp_json_document(const struct kp_json *json)
{
    const unsigned char *bytes;
    size_t size;

    check(yajl_gen_get_buf(json->generator, &bytes, &size));
    return kp_allocated(strndup((const char *)bytes, size));
}

static void put_key(struct kp_json *json, const char *key)
{
    if (key)
        check(yajl_gen_string(json->generator, (const unsigned char *)key, strlen(key)));
}

void kp_json_begin_object(struct kp_json *json, const char *key)
{
    put_key(json, key);
    check(yajl_gen_map_open(json->generator));
}

void kp_json_end_object(struct kp_json *json)
{
    check(yajl_gen_map_close(json->generator));
}

void kp_json_begin_list(struct kp_json *json, const char *key)
{
    put_key(json, key);
    check(yajl_gen_array_open(json->generator));
}

void kp_json_end_list(struct kp_json *json)
{
    check(yajl_gen_array_close(json->generator));
}

void kp_json_text(struct kp_json *json, const char *key, const char *text)
{
    json->text.size = 0;
    kp_buf_printable(&json->text, kp_text_or(text, ""));
    const char *printable = kp_buf_text(&json->text);

    put_key(json, key);
    check(yajl_gen_string(json->generator, (const unsigned char *)printable, json->text.size));
}

void kp_json_texts(struct kp_json *json, const char *key, const struct kp_strings *texts)
{
    kp_json_begin_list(json, key);
    KP_EACH(text, texts)
        kp_json_text(json, NULL, *text);
    kp_json_end_list(json);
}

void kp_json_flag(struct kp_json *json, const char *key, bool flag)
{
    put_key(json, key);
    check(yajl_gen_bool(json->generator, flag));
}

/* yajl's own integers are signed. */
void kp_json_count(struct kp_json *json, const char *key, uint64_t count)
{
    char digits[24];

    snprintf(digits, sizeof digits, "%" PRIu64, count);
    kp_json_number(json, key, digits);
}

void kp_json_integer(struct kp_json *json, const char *key, int64_t integer)
{
    put_key(json, key);
    check(yajl_gen_integer(json->generator, integer));
}

void kp_json_number(struct kp_json *json, const char *key, const char *digits)
{
    put_key(json, key);
    if (*digits)
        check(yajl_gen_number(json->generator, digits, strlen(digits)));
    else
        check(yajl_gen_null(json->generator));
}
