/* One table for each type of result.h gives its JSON keys, for writing, reading and freeing it. */
#include "trace/result/result.h"

#include <json-c/json.h>

#include "base/json_writer.h"
#include "base/text.h"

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
    const char *key; /* NULL in a list whose items are bare values */
    size_t offset;
    const struct field *inner;
    size_t item_size;
};

typedef KP_VEC(char) any_list;

/* clang-format off */
#define FIELD(field_type, name, member) \
    {.type = (field_type), .key = (name), .offset = offsetof(struct OWNER, member)}
#define LIST_OF(name, member, fields) \
    {.type = LIST, .key = (name), .offset = offsetof(struct OWNER, member), .inner = (fields), \
     .item_size = KP_ITEM_SIZE(&((struct OWNER *)0)->member)}
#define FIGURES {.type = MEMBERS, .offset = offsetof(struct OWNER, figures), .inner = figure_fields}

#define OWNER kp_call_figures
static const struct field figure_fields[] = {
    FIELD(NUMBER, "calls", calls),
    FIELD(NUMBER, "total_ns", total),
    FIELD(NUMBER, "self_ns", self),
    FIELD(NUMBER, "mean_ns", mean),
    FIELD(NUMBER, "p99_ns", p99),
    FIELD(NUMBER, "max_ns", max),
    FIELD(NUMBER, "away_ns", away),
    FIELD(TIME_IF_ANY, "elapsed_p50_ns", elapsed_p50),
    FIELD(TIME_IF_ANY, "elapsed_p99_ns", elapsed_p99),
    FIELD(TIME_IF_ANY, "elapsed_max_ns", elapsed_max),
    FIELD(FLAG, "too_short", too_short),
    FIELD(FLAG, "self_too_short", self_too_short),
    {END}};
#undef OWNER

#define OWNER kp_call_context
static const struct field context_fields[] = {FIELD(TEXT, "context", context), FIGURES, {END}};
#undef OWNER

#define OWNER kp_call_caller
static const struct field caller_fields[] = {
    FIELD(TEXT, "symbol", symbol),
    FIELD(TEXT, "image", image),
    FIELD(NUMBER, "calls", calls),
    {END}};
#undef OWNER

#define OWNER kp_call_bucket
static const struct field bucket_fields[] = {
    FIELD(NUMBER, "from_ns", from),
    FIELD(NUMBER, "to_ns", to),
    FIELD(NUMBER, "calls", calls),
    {END}};
#undef OWNER

#define OWNER kp_call_row
static const struct field row_fields[] = {
    FIELD(TEXT, "symbol", symbol),
    FIELD(TEXT, "image", image),
    FIGURES,
    LIST_OF("contexts", contexts, context_fields),
    LIST_OF("callers", callers, caller_fields),
    LIST_OF("histogram", histogram, bucket_fields),
    {END}};
#undef OWNER

#define OWNER kp_untraced_function
static const struct field untraced_fields[] = {
    FIELD(TEXT, "symbol", symbol),
    FIELD(TEXT, "reason", reason),
    {END}};
#undef OWNER

#define OWNER kp_flow_call
static const struct field flow_call_fields[] = {
    FIELD(NUMBER, "depth", depth),
    FIELD(TEXT, "symbol", symbol),
    FIELD(TIME_IF_ANY, "total_ns", total),
    FIELD(TIME_IF_ANY, "elapsed_ns", elapsed),
    {END}};
#undef OWNER

#define OWNER kp_flow
static const struct field flow_fields[] = {
    FIELD(TEXT, "context", context),
    LIST_OF("calls", calls, flow_call_fields),
    {END}};
#undef OWNER

#define OWNER kp_call_path
static const struct field path_fields[] = {
    FIELD(NUMBER, "depth", depth),
    FIELD(TEXT, "symbol", symbol),
    FIELD(NUMBER, "calls", calls),
    FIELD(NUMBER, "cpu_ns", time[KP_TIME_CPU]),
    FIELD(NUMBER, "sleep_ns", time[KP_TIME_SLEEP]),
    FIELD(NUMBER, "runqueue_ns", time[KP_TIME_RUNQUEUE]),
    FIELD(NUMBER, "interrupt_ns", time[KP_TIME_INTERRUPT]),
    {END}};
#undef OWNER

#define OWNER kp_slow_part
static const struct field part_fields[] = {
    FIELD(TEXT, "symbol", symbol),
    FIELD(TEXT, "kind", kind),
    FIELD(NUMBER, "ns", time),
    {END}};
#undef OWNER

#define OWNER kp_slow_span
static const struct field span_fields[] = {
    FIELD(TEXT, "symbol", symbol),
    FIELD(TEXT, "kind", kind),
    FIELD(NUMBER, "offset_ns", start),
    FIELD(NUMBER, "ns", duration),
    {END}};
#undef OWNER

#define OWNER kp_slow_call
static const struct field slow_call_fields[] = {
    FIELD(TEXT, "symbol", symbol),
    FIELD(TEXT, "image", image),
    FIELD(NUMBER, "elapsed_ns", elapsed),
    FIELD(FLAG, "returned", returned),
    FIELD(NUMBER, "start_ns", start),
    FIELD(TEXT, "comm", comm),
    FIELD(NUMBER, "tid", tid),
    FIELD(NUMBER, "cpu", cpu),
    FIELD(TEXT, "context", context),
    FIELD(TEXT, "caller", caller),
    FIELD(TEXT, "caller_image", caller_image),
    LIST_OF("parts", parts, part_fields),
    LIST_OF("tree", tree, path_fields),
    LIST_OF("spans", spans, span_fields),
    {END}};
#undef OWNER

#define OWNER kp_slow_function
static const struct field slow_function_fields[] = {
    FIELD(TEXT, "symbol", symbol),
    FIELD(TEXT, "image", image),
    FIELD(NUMBER, "threshold_ns", threshold),
    FIELD(NUMBER, "slow_calls", slow_calls),
    FIELD(NUMBER, "slow_ns", slow_time),
    FIELD(NUMBER, "other_calls", other_calls),
    LIST_OF("others", others, path_fields),
    {END}};
#undef OWNER

#define OWNER kp_calls_module
static const struct field module_fields[] = {
    FIELD(TEXT, "name", name),
    FIELD(TEXT, "build_id", build_id),
    FIELD(FLAG, "slow_calls_sought", slow_calls_sought),
    {END}};
#undef OWNER

#define OWNER kp_module_init
static const struct field init_fields[] = {
    FIELD(TEXT, "module", module),
    FIELD(TEXT, "symbol", symbol),
    FIELD(NUMBER, "errno", error),
    {END}};
#undef OWNER

static const struct field bare_text[] = {{TEXT}, {END}};

#define OWNER kp_calls_remark
static const struct field remark_fields[] = {
    FIELD(TEXT, "code", code),
    LIST_OF("arguments", arguments, bare_text),
    {END}};
#undef OWNER

#define OWNER kp_calls_result
static const struct field result_fields[] = {
    FIELD(TEXT, "module", module),
    FIELD(TEXT, "build_id", build_id),
    LIST_OF("modules", modules, module_fields),
    FIELD(TEXT, "host", host),
    FIELD(TEXT, "kernel", kernel),
    FIELD(TEXT, "tracer", tracer),
    FIELD(NUMBER, "start_ns", start),
    FIELD(NUMBER, "duration_ns", duration),
    FIELD(FLAG, "exact", exact),
    FIELD(NUMBER, "missed", missed),
    FIELD(NUMBER, "probe_cost_ns", call_cost),
    FIELD(TIME_IF_ANY, "overhead_ns", overhead),
    LIST_OF("remarks", remarks, remark_fields),
    LIST_OF("notes", notes, bare_text),
    LIST_OF("inits", inits, init_fields),
    LIST_OF("rows", rows, row_fields),
    LIST_OF("untraced", untraced, untraced_fields),
    LIST_OF("flows", flows, flow_fields),
    LIST_OF("slow", slow, slow_call_fields),
    FIELD(NUMBER, "slow_dropped", slow_dropped),
    LIST_OF("slow_functions", slow_functions, slow_function_fields),
    {END}};
#undef OWNER
/* clang-format on */

const char *kp_time_kind_name(enum kp_time_kind kind)
{
    static const char *const names[KP_TIME_KINDS] = {"cpu", "sleep", "runqueue", "interrupt"};

    return names[kind];
}

static void encode_members(struct kp_json *json, const struct field *field, const char *owner);

static void encode_list(struct kp_json *json, const struct field *field, const void *value)
{
    bool of_objects = field->inner->key != NULL;
    any_list list;

    memcpy(&list, value, sizeof list);
    kp_json_begin_list(json, field->key);
    for (size_t i = 0; i < list.count; i++) {
        if (of_objects)
            kp_json_begin_object(json, NULL);
        encode_members(json, field->inner, list.at + i * field->item_size);
        if (of_objects)
            kp_json_end_object(json);
    }
    kp_json_end_list(json);
}

static void encode_members(struct kp_json *json, const struct field *field, const char *owner)
{
    for (; field->type; field++) {
        const void *value = owner + field->offset;

        if (field->type == TEXT)
            kp_json_text(json, field->key, *(const char *const *)value);
        else if (field->type == FLAG)
            kp_json_flag(json, field->key, *(const bool *)value);
        else if (field->type == MEMBERS)
            encode_members(json, field->inner, value);
        else if (field->type == LIST)
            encode_list(json, field, value);
        else if (field->type == NUMBER || *(const uint64_t *)value != KP_NO_TIME)
            kp_json_count(json, field->key, *(const uint64_t *)value);
    }
}

char *kp_calls_result_encode(const struct kp_calls_result *result, bool indented)
{
    KP_AUTO(kp_json) json = kp_json_create(NULL, indented ? KP_JSON_INDENTED : KP_JSON_COMPACT);

    kp_json_begin_object(json, NULL);
    encode_members(json, result_fields, (const char *)result);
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
        else if (!json && field->type == TIME_IF_ANY)
            *(uint64_t *)value = KP_NO_TIME;
        else
            *(uint64_t *)value = json_object_get_uint64(json);
    }
}

/* Format 1 knew one module, and only kprobes. */
static void upgrade_format_1(struct kp_calls_result *result)
{
    result->tracer = "kprobes";
    kp_vec_push(&result->modules,
                (struct kp_calls_module){.name = result->module, .build_id = result->build_id});
    KP_EACH(row, &result->rows)
        row->image = result->module;
}

/* Formats 1 and 2 stored sentences, and told of a threshold only once its function was called. */
static void upgrade_format_2(struct kp_calls_result *result)
{
    KP_AUTO_VEC __typeof__(result->notes) notes = result->notes;

    result->notes = (__typeof__(notes)){0};
    KP_EACH(note, &notes) {
        const char *warning = kp_warning_text(*note);

        kp_calls_result_remark(result, warning ? KP_REMARK_WARNING : KP_REMARK_SENTENCE,
                               (const char *[]){kp_text_or(warning, *note), NULL});
    }
    KP_EACH(module, &result->modules)
        KP_EACH(function, &result->slow_functions)
            module->slow_calls_sought |= kp_equal(function->image, module->name);
}

static void make_notes(struct kp_calls_result *result)
{
    result->notes.count = 0;
    KP_EACH(remark, &result->remarks) {
        KP_AUTO_FREE char *text = kp_remark_text(remark);

        kp_vec_push(&result->notes, kp_names_keep(&result->names, text));
    }
}

struct kp_error *kp_calls_result_decode(const char *document, struct kp_calls_result *result)
{
    struct json_object *object = json_tokener_parse(document);

    if (!json_object_is_type(object, json_type_object)) {
        json_object_put(object);
        return kp_error_new("its contents make no sense");
    }
    decode_members(object, result_fields, (char *)result, &result->names);
    if (!json_object_object_get(object, "modules"))
        upgrade_format_1(result);
    if (!json_object_object_get(object, "remarks"))
        upgrade_format_2(result);
    make_notes(result);
    json_object_put(object);
    return NULL;
}

const struct kp_calls_remark *kp_calls_result_remark(struct kp_calls_result *result,
                                                     enum kp_remark_kind kind,
                                                     const char *const *arguments)
{
    struct kp_calls_remark remark = {.code = kp_remark_code(kind)};

    for (; *arguments; arguments++)
        kp_vec_push(&remark.arguments, kp_names_keep(&result->names, *arguments));
    KP_AUTO_FREE char *text = kp_remark_text(&remark);

    KP_EACH(note, &result->notes) {
        if (kp_equal(*note, text)) {
            kp_vec_release(&remark.arguments);
            return NULL;
        }
    }
    kp_vec_push(&result->notes, kp_names_keep(&result->names, text));
    kp_vec_push(&result->remarks, remark);
    return kp_vec_last(&result->remarks);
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
