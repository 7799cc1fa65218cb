#include "action/pyroscope.h"

#include <assert.h>

#include "base/json_writer.h"
#include "render/packing.h"
#include "render/pprof.h"

#define ENDPOINT "/push.v1.PusherService/Push"
#define BURST_SIZE (UINT64_C(2) << 20)
#define BYTES_A_SECOND (UINT64_C(4) << 20)
enum {
    MOST_SAMPLES = 16000,
    OWN_LABELS_SIZE = 4096 /* generous for the event, host and kernel */
};

struct sending {
    struct kp_pyroscope *server;
    struct kp_symbolizer *symbolizer;
};

char *kp_pyroscope_endpoint(const char *url)
{
    size_t length = strlen(url);

    while (length && url[length - 1] == '/')
        length--;
    return kp_format("%.*s%s", (int)length, url, strstr(url, ENDPOINT) ? "" : ENDPOINT);
}

struct kp_error *kp_pyroscope_check_label(const char *label)
{
    size_t length =
        strspn(label, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

    if (length && !isdigit((unsigned char)*label) &&
        label[length + strspn(label + length, " ")] == '=')
        return NULL;
    return kp_error_usage(
        "'%s' is no label; write NAME=VALUE, with letters, digits and '_' in the name", label);
}

/* The first label of a name wins, so the user's replace ours. */
static void add_label(struct kp_json *json, struct kp_strings *names, const char *name,
                      const char *value)
{
    if (!kp_strings_add_new(names, name))
        return;
    kp_json_begin_object(json, NULL);
    kp_json_text(json, "name", name);
    kp_json_text(json, "value", value);
    kp_json_end_object(json);
}

static void add_labels(struct kp_json *json, const struct sending *sending,
                       const struct kp_pprof_part *part)
{
    const struct kp_profile *profile = sending->symbolizer->profile;
    const struct kp_run *run = kp_profile_run_of(profile, part->cells->slice);
    KP_AUTO_FREE char *type = kp_pprof_type_name(&profile->columns.at[part->column]);
    KP_AUTO_STRINGS struct kp_strings names = {0};

    kp_json_begin_list(json, "labels");
    KP_EACH(label, sending->server->labels) {
        KP_AUTO_FREE char *copy = kp_strdup(*label);
        char *value = copy;
        const char *name = kp_trim(strsep(&value, "="));

        add_label(json, &names, name, kp_trim(value));
    }
    add_label(json, &names, "__name__", kp_equal(type, "cpu") ? "process_cpu" : type);
    add_label(json, &names, "service_name", sending->server->service);
    add_label(json, &names, "host", run ? run->host : "unknown");
    add_label(json, &names, "kernel", run ? run->release : "unknown");
    kp_json_end_list(json);
}

/* The same part has the same UUID when it is sent again. */
static void add_profile(struct kp_json *json, const struct kp_buf *bytes)
{
    uint64_t high = kp_hash_bytes(1, bytes->data, bytes->size),
             low = kp_hash_bytes(2, bytes->data, bytes->size);
    KP_AUTO_FREE char *id = kp_format("%08x-%04x-4%03x-8%03x-%012jx", (unsigned)(high >> 32),
                                      (unsigned)(high >> 16 & 0xffff), (unsigned)(high & 0xfff),
                                      (unsigned)(low >> 52), (uintmax_t)(low & 0xffffffffffff));
    KP_AUTO_BUF struct kp_buf encoded = {0};

    kp_append_base64(&encoded, bytes);
    kp_json_begin_list(json, "samples");
    kp_json_begin_object(json, NULL);
    kp_json_text(json, "ID", id);
    kp_json_text(json, "rawProfile", kp_buf_text(&encoded));
    kp_json_end_object(json);
    kp_json_end_list(json);
}

static char *request_body(const struct sending *sending, const struct kp_pprof_part *part,
                          const struct kp_buf *bytes)
{
    KP_AUTO(kp_json) json = kp_json_create(NULL, KP_JSON_COMPACT);

    kp_json_begin_object(json, NULL);
    kp_json_begin_list(json, "series");
    kp_json_begin_object(json, NULL);
    add_labels(json, sending, part);
    add_profile(json, bytes);
    kp_json_end_object(json);
    kp_json_end_list(json);
    kp_json_end_object(json);
    return kp_json_document(json);
}

/*
 * However much the last request took of the server's allowance, this one's has come back by then.
 */
static void wait_for_allowance(const struct kp_pyroscope *server, uint64_t size)
{
    uint64_t due = server->last_request + size * KP_SECOND / BYTES_A_SECOND;

    clock_nanosleep(
        CLOCK_MONOTONIC, TIMER_ABSTIME,
        &(struct timespec){.tv_sec = (time_t)(due / KP_SECOND), .tv_nsec = (long)(due % KP_SECOND)},
        NULL);
}

static struct kp_error *post(const struct sending *sending, const struct kp_pprof_part *part,
                             const struct kp_buf *bytes)
{
    struct kp_pyroscope *server = sending->server;
    KP_AUTO_FREE char *body = request_body(sending, part, bytes);
    struct kp_error *error = kp_http_post_json(server->http, body);
    uint64_t samples = 0;

    server->last_request = kp_clock(CLOCK_MONOTONIC);
    for (size_t i = 0; i < part->count; i++)
        samples += part->cells[i].amount.count;
    if (!error)
        server->samples_sent += samples;
    if (error && error->code == KP_HTTP_REFUSED && server->refusals) {
        kp_warn(server->refusals, "%ju samples from %s are left out: %s", (uintmax_t)samples,
                kp_moment_text(part->time.start).text, error->message);
        kp_error_destroy(KP_TAKE(error));
    }
    return error;
}

static uint64_t labels_size(const struct kp_pyroscope *server)
{
    uint64_t size = OWN_LABELS_SIZE + strlen(server->service);

    KP_EACH(label, server->labels)
        size += strlen(*label);
    return size;
}

/* The halves of a profile get times of their own, or the server could take them for repeats. */
static struct kp_error *send_part(const struct sending *sending, struct kp_pprof_part part)
{
    assert(part.count > 0);
    KP_AUTO_BUF struct kp_buf bytes = {0};
    uint64_t size = UINT64_MAX;

    if (part.count <= MOST_SAMPLES)
        size = kp_pprof_encode(sending->symbolizer, &part, &bytes) + labels_size(sending->server);
    if (size <= BURST_SIZE || part.count == 1) {
        wait_for_allowance(sending->server, size);
        return post(sending, &part, &bytes);
    }
    struct kp_pprof_part rest = part;

    part.count /= 2;
    rest.cells += part.count;
    rest.count -= part.count;
    part.time.end = rest.time.start = part.time.start + (part.time.end - part.time.start) / 2;
    KP_TRY(send_part(sending, part));
    return send_part(sending, rest);
}

/* A series is one event on one host and kernel. */
static int compare_series(const struct kp_profile *profile, const struct kp_cell *a,
                          const struct kp_cell *b)
{
    int order = KP_COMPARE(a->column, b->column);

    if (order || a->slice == b->slice)
        return order;
    const struct kp_run *left = kp_profile_run_of(profile, a->slice),
                        *right = kp_profile_run_of(profile, b->slice);

    if (!left || !right || left == right)
        return KP_COMPARE(!left, !right);
    order = strcmp(left->host, right->host);
    if (order)
        return order;
    return strcmp(left->release, right->release);
}

static int compare_stacks(const void *left, const void *right, void *profile)
{
    const struct kp_cell *a = left, *b = right;
    int order = compare_series(profile, a, b);

    if (!order)
        order = KP_COMPARE(a->node, b->node);
    if (!order)
        order = KP_COMPARE(a->context, b->context);
    return order;
}

struct kp_error *kp_pyroscope_send(struct kp_pyroscope *server, struct kp_symbolizer *symbolizer,
                                   struct kp_cell *cells, size_t count, struct kp_slice time)
{
    struct kp_profile *profile = symbolizer->profile;
    size_t kept = 0;

    qsort_r(cells, count, sizeof *cells, compare_stacks, profile);
    for (size_t i = 0; i < count; i++) {
        if (kept && compare_stacks(&cells[kept - 1], &cells[i], profile) == 0)
            kp_amount_add(&cells[kept - 1].amount, cells[i].amount);
        else
            cells[kept++] = cells[i];
    }
    for (size_t start = 0, end = 0; start < kept; start = end) {
        while (end < kept && compare_series(profile, &cells[start], &cells[end]) == 0)
            end++;
        KP_TRY(send_part(&(struct sending){.server = server, .symbolizer = symbolizer},
                         (struct kp_pprof_part){.cells = cells + start,
                                                .count = end - start,
                                                .time = time,
                                                .column = cells[start].column,
                                                .lines = false}));
    }
    return NULL;
}
