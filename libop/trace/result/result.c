/* One table for each type of result.h gives its JSON keys, for writing, reading and freeing it. */
#include "trace/result/result.h"

#include <json-c/json.h>

#include "base/json_writer.h"

enum field_type {
    END,
    TEXT,
    NUMBER,
    TIME_IF_ANY, /* left out if it is KP_NO_TIME */
    FLAG,
    MEMBERS, /* of a struct within this one, which share its object */
    LIST
};

struct field {
    enum field_type type;
    unsigned format; /* the first that has it */
    const char *key; /* NULL in a list whose items are bare values */
    size_t offset;
    const struct field *inner;
    size_t item_size;
};

typedef KP_VEC(char) any_list;

#define FIELD(format, type, key, member)                                                           \
    {                                                                                              \
        type, format, key, offsetof(struct OWNER, member)                                          \
    }
#define LIST_OF(format, key, member, fields)                                                       \
    {                                                                                              \
        LIST, format, key, offsetof(struct OWNER, member), fields,                                 \
            KP_ITEM_SIZE(&((struct OWNER *)0)->member)                                             \
    }
#define FIGURES                                                                                    \
    {                                                                                              \
        MEMBERS, 1, NULL, offsetof(struct OWNER, figures), figure_fields                           \
    }

/* clang-format off */
#define OWNER kp_call_figures
static const struct field figure_fields[] = {
    FIELD(1, NUMBER, "calls", calls),
    FIELD(1, NUMBER, "total_ns", total),
    FIELD(1, NUMBER, "self_ns", self),
    FIELD(1, NUMBER, "mean_ns", mean),
    FIELD(1, NUMBER, "p99_ns", p99),
    FIELD(1, NUMBER, "max_ns", max),
    FIELD(1, NUMBER, "away_ns", away),
    FIELD(2, NUMBER, "elapsed_p50_ns", elapsed_p50),
    FIELD(2, NUMBER, "elapsed_p99_ns", elapsed_p99),
    FIELD(2, NUMBER, "elapsed_max_ns", elapsed_max),
    FIELD(2, FLAG, "too_short", too_short),
    FIELD(2, FLAG, "self_too_short", self_too_short),
    {END}};
#undef OWNER

#define OWNER kp_call_context
static const struct field context_fields[] = {FIELD(1, TEXT, "context", context), FIGURES, {END}};
#undef OWNER

#define OWNER kp_call_caller
static const struct field caller_fields[] = {
    FIELD(1, TEXT, "symbol", symbol),
    FIELD(1, TEXT, "image", image),
    FIELD(1, NUMBER, "calls", calls),
    {END}};
#undef OWNER

#define OWNER kp_call_bucket
static const struct field bucket_fields[] = {
    FIELD(2, NUMBER, "from_ns", from),
    FIELD(2, NUMBER, "to_ns", to),
    FIELD(2, NUMBER, "calls", calls),
    {END}};
#undef OWNER

#define OWNER kp_call_row
static const struct field row_fields[] = {
    FIELD(1, TEXT, "symbol", symbol),
    FIELD(2, TEXT, "image", image),
    FIGURES,
    LIST_OF(1, "contexts", contexts, context_fields),
    LIST_OF(1, "callers", callers, caller_fields),
    LIST_OF(2, "histogram", histogram, bucket_fields),
    {END}};
#undef OWNER

#define OWNER kp_untraced_function
static const struct field untraced_fields[] = {
    FIELD(1, TEXT, "symbol", symbol),
    FIELD(1, TEXT, "reason", reason),
    {END}};
#undef OWNER

#define OWNER kp_flow_call
static const struct field flow_call_fields[] = {
    FIELD(1, NUMBER, "depth", depth),
    FIELD(1, TEXT, "symbol", symbol),
    FIELD(1, TIME_IF_ANY, "total_ns", total),
    FIELD(1, TIME_IF_ANY, "elapsed_ns", elapsed),
    {END}};
#undef OWNER

#define OWNER kp_flow
static const struct field flow_fields[] = {
    FIELD(1, TEXT, "context", context),
    LIST_OF(1, "calls", calls, flow_call_fields),
    {END}};
#undef OWNER

#define OWNER kp_call_path
static const struct field path_fields[] = {
    FIELD(2, NUMBER, "depth", depth),
    FIELD(2, TEXT, "symbol", symbol),
    FIELD(2, NUMBER, "calls", calls),
    FIELD(2, NUMBER, "cpu_ns", time[KP_TIME_CPU]),
    FIELD(2, NUMBER, "sleep_ns", time[KP_TIME_SLEEP]),
    FIELD(2, NUMBER, "runqueue_ns", time[KP_TIME_RUNQUEUE]),
    FIELD(2, NUMBER, "interrupt_ns", time[KP_TIME_INTERRUPT]),
    {END}};
#undef OWNER

#define OWNER kp_slow_part
static const struct field part_fields[] = {
    FIELD(2, TEXT, "symbol", symbol),
    FIELD(2, TEXT, "kind", kind),
    FIELD(2, NUMBER, "ns", time),
    {END}};
#undef OWNER

#define OWNER kp_slow_span
static const struct field span_fields[] = {
    FIELD(2, TEXT, "symbol", symbol),
    FIELD(2, TEXT, "kind", kind),
    FIELD(2, NUMBER, "offset_ns", start),
    FIELD(2, NUMBER, "ns", duration),
    {END}};
#undef OWNER

#define OWNER kp_slow_call
static const struct field slow_call_fields[] = {
    FIELD(2, TEXT, "symbol", symbol),
    FIELD(2, TEXT, "image", image),
    FIELD(2, NUMBER, "elapsed_ns", elapsed),
    FIELD(2, FLAG, "returned", returned),
    FIELD(2, NUMBER, "start_ns", start),
    FIELD(2, TEXT, "comm", comm),
    FIELD(2, NUMBER, "tid", tid),
    FIELD(2, NUMBER, "cpu", cpu),
    FIELD(2, TEXT, "context", context),
    FIELD(2, TEXT, "caller", caller),
    FIELD(2, TEXT, "caller_image", caller_image),
    LIST_OF(2, "parts", parts, part_fields),
    LIST_OF(2, "tree", tree, path_fields),
    LIST_OF(2, "spans", spans, span_fields),
    {END}};
#undef OWNER

#define OWNER kp_slow_function
static const struct field slow_function_fields[] = {
    FIELD(2, TEXT, "symbol", symbol),
    FIELD(2, TEXT, "image", image),
    FIELD(2, NUMBER, "threshold_ns", threshold),
    FIELD(2, NUMBER, "slow_calls", slow_calls),
    FIELD(2, NUMBER, "other_calls", other_calls),
    LIST_OF(2, "others", others, path_fields),
    {END}};
#undef OWNER

#define OWNER kp_calls_module
static const struct field module_fields[] = {
    FIELD(2, TEXT, "name", name),
    FIELD(2, TEXT, "build_id", build_id),
    {END}};
#undef OWNER

#define OWNER kp_module_init
static const struct field init_fields[] = {
    FIELD(2, TEXT, "module", module),
    FIELD(2, TEXT, "symbol", symbol),
    FIELD(2, NUMBER, "errno", error),
    {END}};
#undef OWNER

static const struct field bare_text[] = {{TEXT, 1}, {END}};

#define OWNER kp_calls_result
static const struct field result_fields[] = {
    FIELD(1, TEXT, "module", module),
    FIELD(1, TEXT, "build_id", build_id),
    LIST_OF(2, "modules", modules, module_fields),
    FIELD(1, TEXT, "host", host),
    FIELD(1, TEXT, "kernel", kernel),
    FIELD(2, TEXT, "tracer", tracer),
    FIELD(1, NUMBER, "start_ns", start),
    FIELD(1, NUMBER, "duration_ns", duration),
    FIELD(1, FLAG, "exact", exact),
    FIELD(1, NUMBER, "missed", missed),
    FIELD(1, NUMBER, "probe_cost_ns", call_cost),
    FIELD(2, NUMBER, "overhead_ns", overhead),
    LIST_OF(1, "notes", notes, bare_text),
    LIST_OF(2, "inits", inits, init_fields),
    LIST_OF(1, "rows", rows, row_fields),
    LIST_OF(1, "untraced", untraced, untraced_fields),
    LIST_OF(1, "flows", flows, flow_fields),
    LIST_OF(2, "slow", slow, slow_call_fields),
    FIELD(2, NUMBER, "slow_dropped", slow_dropped),
    LIST_OF(2, "slow_functions", slow_functions, slow_function_fields),
    {END}};
#undef OWNER
/* clang-format on */

const char *kp_time_kind_name(enum kp_time_kind kind)
{
    static const char *const names[KP_TIME_KINDS] = {"cpu", "sleep", "runqueue", "interrupt"};

    return names[kind];
}

static void encode_members(struct kp_json *json, const struct field *field, const char *owner,
                           unsigned format);

static void encode_list(struct kp_json *json, const struct field *field, const void *value,
                        unsigned format)
{
    bool of_objects = field->inner->key != NULL;
    any_list list;

    memcpy(&list, value, sizeof list);
    kp_json_begin_list(json, field->key);
    for (size_t i = 0; i < list.count; i++) {
        if (of_objects)
            kp_json_begin_object(json, NULL);
        encode_members(json, field->inner, list.at + i * field->item_size, format);
        if (of_objects)
            kp_json_end_object(json);
    }
    kp_json_end_list(json);
}

static void encode_members(struct kp_json *json, const struct field *field, const char *owner,
                           unsigned format)
{
    for (; field->type; field++) {
        const void *value = owner + field->offset;

        if (field->format > format)
            continue;
        if (field->type == TEXT)
            kp_json_text(json, field->key, *(const char *const *)value);
        else if (field->type == FLAG)
            kp_json_flag(json, field->key, *(const bool *)value);
        else if (field->type == MEMBERS)
            encode_members(json, field->inner, value, format);
        else if (field->type == LIST)
            encode_list(json, field, value, format);
        else if (field->type == NUMBER || *(const uint64_t *)value != KP_NO_TIME)
            kp_json_count(json, field->key, *(const uint64_t *)value);
    }
}

char *kp_calls_result_encode(const struct kp_calls_result *result, bool indented)
{
    KP_AUTO(kp_json) json = kp_json_create(NULL, indented ? KP_JSON_INDENTED : KP_JSON_COMPACT);

    kp_json_begin_object(json, NULL);
    encode_members(json, result_fields, (const char *)result,
                   kp_calls_result_is_format_1(result) ? 1 : 2);
    kp_json_end_object(json);
    return kp_json_document(json);
}

/*
 * json-c reads what yajl wrote. A stored document may come from anybody's archive, and yajl's tree
 * sets no limit to its depth, so that a deep one would overflow the stack.
 */
static void decode_members(struct json_object *object, const struct field *field, char *owner,
                           struct kp_names *names);

static void decode_list(struct json_object *array, const struct field *field, void *value,
                        struct kp_names *names)
{
    size_t count =
        json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
    any_list list = {count ? kp_alloc(count, field->item_size) : NULL, count, count};

    for (size_t i = 0; i < count; i++)
        decode_members(json_object_array_get_idx(array, i), field->inner,
                       list.at + i * field->item_size, names);
    memcpy(value, &list, sizeof list);
}

static void decode_members(struct json_object *object, const struct field *field, char *owner,
                           struct kp_names *names)
{
    for (; field->type; field++) {
        struct json_object *json = field->key ? json_object_object_get(object, field->key) : object;
        void *value = owner + field->offset;

        if (field->type == TEXT)
            *(const char **)value = kp_names_keep(names, json ? json_object_get_string(json) : "");
        else if (field->type == FLAG)
            *(bool *)value = json_object_get_boolean(json);
        else if (field->type == MEMBERS)
            decode_members(object, field->inner, value, names);
        else if (field->type == LIST)
            decode_list(json, field, value, names);
        else
            *(uint64_t *)value =
                !json && field->type == TIME_IF_ANY ? KP_NO_TIME : json_object_get_uint64(json);
    }
}

struct kp_error *kp_calls_result_decode(const char *document, struct kp_calls_result *result)
{
    struct json_object *object = json_tokener_parse(document);
    bool valid = json_object_is_type(object, json_type_object);

    if (valid)
        decode_members(object, result_fields, (char *)result, &result->names);
    json_object_put(object);
    return valid ? NULL : kp_error_new("its contents make no sense");
}

static void release_lists(const struct field *field, const char *owner)
{
    for (any_list list; field->type; field++) {
        if (field->type != LIST)
            continue;
        memcpy(&list, owner + field->offset, sizeof list);
        for (size_t i = 0; i < list.count; i++)
            release_lists(field->inner, list.at + i * field->item_size);
        free(list.at);
    }
}

void kp_calls_result_release(struct kp_calls_result *result)
{
    release_lists(result_fields, (const char *)result);
    kp_names_release(&result->names);
    *result = (struct kp_calls_result){0};
}
