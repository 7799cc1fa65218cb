/*
 * The one way to write JSON: yajl's generator, which writes as it goes. A call tree has a million
 * rows, and a tree of json-c's objects would take a kilobyte for each.
 *
 *     KP_AUTO(kp_json) json = kp_json_create(stdout, KP_JSON_INDENTED);
 *
 *     kp_json_begin_object(json, NULL);
 *     kp_json_text(json, "host", "bench1");
 *     kp_json_begin_list(json, "cpus");
 *     kp_json_count(json, NULL, 0);
 *     kp_json_end_list(json);
 *     kp_json_end_object(json);
 *
 * Each value has a key, which is NULL in a list and for the document itself. Text is made printable
 * (base/unicode.h), so the output is valid UTF-8 whatever it is given. The stream keeps any error.
 */
#ifndef KP_BASE_JSON_WRITER_H
#define KP_BASE_JSON_WRITER_H

#include <stdio.h>

#include "base/string_list.h"

enum kp_json_style {
    KP_JSON_COMPACT,
    KP_JSON_INDENTED,
};

struct kp_json;

/* With no stream, the document is kept for kp_json_document(). */
struct kp_json *kp_json_create(FILE *out, enum kp_json_style style);
void kp_json_destroy(struct kp_json *json);
KP_DEFINE_AUTO(kp_json)
/* The caller frees it. */
char *kp_json_document(const struct kp_json *json);

void kp_json_begin_object(struct kp_json *json, const char *key);
void kp_json_end_object(struct kp_json *json);
void kp_json_begin_list(struct kp_json *json, const char *key);
void kp_json_end_list(struct kp_json *json);

/* NULL is written as "". */
void kp_json_text(struct kp_json *json, const char *key, const char *text);
void kp_json_texts(struct kp_json *json, const char *key, const struct kp_strings *texts);
void kp_json_flag(struct kp_json *json, const char *key, bool flag);
void kp_json_count(struct kp_json *json, const char *key, uint64_t count);
void kp_json_integer(struct kp_json *json, const char *key, int64_t integer);
/* A number that is spelled out already, such as "0.250". An empty one is null. */
void kp_json_number(struct kp_json *json, const char *key, const char *digits);

#endif
