#include "daemon/source/perf_requests.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"

#define SLOW_REQUEST (4 * KP_MILLISECOND)
#define BETWEEN_EXAMPLES (50 * KP_MILLISECOND)

enum {
    MINOR_BITS = 20, /* include/linux/kdev_t.h */
    MOST_OPEN = 4096,
    MOST_SUMS_WITH_ENDERS = 1024
};

const struct request_probe request_probes[REQUEST_PROBES] = {
    {"block:block_rq_issue", SPAN_BLOCK, REQUEST_BEGINS},
    {"block:block_rq_requeue", SPAN_BLOCK, REQUEST_IS_WITHDRAWN},
    {"block:block_rq_complete", SPAN_BLOCK, REQUEST_ENDS},
    {"i2c:i2c_write", SPAN_I2C, REQUEST_BEGINS},
    {"i2c:i2c_read", SPAN_I2C, REQUEST_BEGINS},
    {"i2c:i2c_result", SPAN_I2C, REQUEST_ENDS},
    {"smbus:smbus_write", SPAN_SMBUS, REQUEST_BEGINS},
    {"smbus:smbus_read", SPAN_SMBUS, REQUEST_BEGINS},
    {"smbus:smbus_result", SPAN_SMBUS, REQUEST_ENDS},
    {"spi:spi_message_submit", SPAN_SPI, REQUEST_BEGINS},
    {"spi:spi_message_start", SPAN_SPI, REQUEST_IS_ISSUED},
    {"spi:spi_message_done", SPAN_SPI, REQUEST_ENDS},
    {"skb:kfree_skb", SPAN_DROP, REQUEST_ENDS},
};

struct open_request {
    enum span_name name;
    uint8_t detail;
    uint64_t device, key; /* with those two, what pairs it */
    uint64_t start, issued, owner;
    struct span_stack caller;
};

struct request_sum {
    struct span_key key;
    struct span_sum sum;
    struct span_stack caller, ender;
    char field[80];
};

static uint64_t sum_hash(const struct request_sum *sum)
{
    return kp_hash_bytes(0, &sum->key, sizeof sum->key);
}

static bool sum_same(const struct request_sum *a, const struct request_sum *b)
{
    return memcmp(&a->key, &b->key, sizeof a->key) == 0;
}

KP_DEFINE_MAP(request_sums, struct request_sum, sum_hash, sum_same)

struct perf_requests {
    const struct sources *sources;
    struct span_setup setup;
    struct kp_address_range starter;  /* blk_mq_start_request() */
    KP_VEC(struct open_request) open; /* the oldest is first */
    struct request_sums sums;
    uint64_t next_example;
};

struct perf_requests *perf_requests_create(const struct source_request *request)
{
    struct perf_requests *requests = KP_NEW(struct perf_requests);

    requests->sources = request->sources;
    requests->setup = span_setup_make(request);
    KP_EACH(symbol, &request->kernel->symbols)
        if (kp_equal(kp_symtab_string(request->kernel, symbol->name), "blk_mq_start_request"))
            requests->starter = (struct kp_address_range){
                .start = requests->setup.text_start + symbol->offset, .size = symbol->size};
    return requests;
}

void perf_requests_destroy(struct perf_requests *requests)
{
    if (!requests)
        return;
    kp_vec_release(&requests->open);
    request_sums_release(&requests->sums);
    free(requests);
}

static uint64_t number_in(const struct request_event *event, const char *field)
{
    return kp_tracepoint_number(kp_tracepoint_field(event->tracepoint, field), event->raw);
}

/* blk_fill_rwbs() puts an F before the operation's letter if a flush is to come first. */
static enum kp_operation block_operation(const struct request_event *event)
{
    static const char letters[] = {[KP_REQUEST_READ] = 'R',
                                   [KP_REQUEST_WRITE] = 'W',
                                   [KP_REQUEST_FLUSH] = 'F',
                                   [KP_REQUEST_DISCARD] = 'D'};
    struct kp_cursor bytes =
        kp_tracepoint_bytes(kp_tracepoint_field(event->tracepoint, "rwbs"), event->raw);
    char flags[2] = "";

    kp_cursor_copy(&bytes, flags, sizeof flags);
    const char *letter = memchr(letters, flags[flags[0] == 'F' && flags[1] == 'W'], sizeof letters);

    return letter ? (enum kp_operation)(letter - letters) : KP_REQUEST_COMMAND;
}

/* What pairs the event's request. */
static struct open_request identify(const struct request_event *event)
{
    struct open_request request = {.name = event->probe->name};

    if (request.name == SPAN_BLOCK) {
        request.detail = (uint8_t)block_operation(event);
        request.device = number_in(event, "dev");
        if (request.detail != KP_REQUEST_COMMAND && number_in(event, "nr_sector"))
            request.key = number_in(event, "sector");
    } else if (request.name == SPAN_SPI) {
        request.detail = KP_REQUEST_SPI;
        request.device =
            number_in(event, "bus_num") << MINOR_BITS | number_in(event, "chip_select");
        request.key = number_in(event, "msg");
    } else {
        request.detail = KP_REQUEST_I2C;
        request.device = number_in(event, "adapter_nr");
    }
    return request;
}

static struct kp_device name_device(const struct open_request *request)
{
    unsigned major = (unsigned)(request->device >> MINOR_BITS);
    unsigned minor = (unsigned)request->device & ((1U << MINOR_BITS) - 1);
    struct kp_device device = {0};
    char link[64], target[PATH_MAX] = "";

    snprintf(link, sizeof link, "/sys/dev/block/%u:%u", major, minor);
    if (request->name == SPAN_SPI)
        snprintf(device.name, sizeof device.name, "spi%u.%u", major, minor);
    else if (request->detail == KP_REQUEST_I2C)
        snprintf(device.name, sizeof device.name, "i2c-%u", minor);
    else if (request->device && readlink(link, target, sizeof target - 1) > 0)
        kp_copy_string(device.name, sizeof device.name, kp_basename(target));
    else if (request->device)
        snprintf(device.name, sizeof device.name, "%u:%u", major, minor);
    return device;
}

/* As unwind() does, it leaves out what an interrupt happened to stop. */
static struct span_stack stack_of(const struct perf_requests *requests,
                                  const struct kp_call_chain *chain)
{
    struct span_stack stack = {0};
    bool entered = false;

    while (!entered && stack.depth < KP_MIN(chain->kernel_depth, (size_t)SPAN_STACK_DEPTH)) {
        uint64_t frame = stack.frames[stack.depth] = chain->kernel[stack.depth];

        stack.depth++;
        for (size_t i = 0; i < SPAN_ENTRIES; i++)
            entered |= frame - requests->setup.entries[i].start < requests->setup.entries[i].size;
    }
    return stack;
}

static uint32_t number_of(const struct span_stack *stack)
{
    return (uint32_t)kp_hash_bytes(0, stack->frames, (size_t)stack->depth * sizeof *stack->frames);
}

static uint64_t find_block_owner(const struct perf_requests *requests,
                                 const struct kp_call_chain *chain)
{
    uint64_t owner = 0;

    for (size_t i = 1; i < chain->kernel_depth; i++)
        if (chain->kernel[i - 1] - requests->starter.start < requests->starter.size)
            owner = chain->kernel[i] - 1;
    return owner;
}

/* Its position, or their number. */
static size_t find_open(const struct perf_requests *requests, const struct open_request *like)
{
    size_t i = 0;

    for (const struct open_request *open = requests->open.at; i < requests->open.count; i++)
        if (open[i].key == like->key && open[i].device == like->device &&
            open[i].detail == like->detail && open[i].name == like->name)
            break;
    return i;
}

static void withdraw(struct perf_requests *requests, const struct open_request *like)
{
    size_t position = find_open(requests, like);

    if (position < requests->open.count)
        kp_vec_erase(&requests->open, position, 1);
}

static void begin(struct perf_requests *requests, const struct request_event *event)
{
    struct open_request request = identify(event);

    if (request.name == SPAN_I2C) {
        if (number_in(event, "msg_nr"))
            return;
        /* An SMBus transfer that is made of messages counts once. */
        withdraw(requests, &(struct open_request){.name = SPAN_SMBUS,
                                                  .detail = request.detail,
                                                  .device = request.device});
    }
    if (request.name == SPAN_BLOCK)
        request.owner = find_block_owner(requests, &event->chain);
    else
        request.caller = stack_of(requests, &event->chain);
    if (requests->open.count == MOST_OPEN) {
        span_sums_count_lost(requests->sources, request.name, 1);
        kp_vec_erase(&requests->open, 0, 1);
    }
    request.start = request.issued = event->origin.time;
    kp_vec_push(&requests->open, request);
}

static bool has_failed(const struct request_event *event)
{
    switch (event->probe->name) {
    case SPAN_BLOCK:
        return number_in(event, "error");
    case SPAN_SPI:
        return number_in(event, "actual") < number_in(event, "frame");
    default:
        return (int16_t)number_in(event, event->probe->name == SPAN_I2C ? "ret" : "res") < 0;
    }
}

static bool wants_ender(struct perf_requests *requests, const struct open_request *request,
                        uint64_t now)
{
    if (request->detail == KP_REQUEST_I2C)
        return false;
    if (now < requests->next_example)
        return now - request->issued >= SLOW_REQUEST &&
               requests->sums.count < MOST_SUMS_WITH_ENDERS;
    requests->next_example = now + BETWEEN_EXAMPLES;
    return true;
}

static struct request_sum *get_sum(struct perf_requests *requests, struct request_sum *like,
                                   const struct kp_origin *origin)
{
    like->key.cpu = (uint16_t)origin->cpu;
    like->key.caller = number_of(&like->caller);
    like->key.ender = number_of(&like->ender);
    like->sum.first = origin->time;
    return request_sums_get(&requests->sums, like);
}

static void add_to_sum(struct perf_requests *requests, const struct open_request *request,
                       const struct request_event *event)
{
    uint64_t length = event->origin.time - request->start;
    struct request_sum like = {
        .key = {.owner = request->owner,
                .device = request->device,
                .class = {.outcome = has_failed(event) ? KP_OUTCOME_FAILED : KP_OUTCOME_DONE,
                          .bucket = kp_span_bucket(length)},
                .name = (uint8_t)request->name,
                .detail = request->detail},
        .caller = request->caller};

    if (wants_ender(requests, request, event->origin.time))
        like.ender = stack_of(requests, &event->chain);
    struct span_sum *sum = &get_sum(requests, &like, &event->origin)->sum;

    if (!sum->count++)
        sum->device = name_device(request);
    sum->total += length;
    sum->work += request->issued - request->start;
    sum->longest = KP_MAX(sum->longest, length);
}

static void add_drop(struct perf_requests *requests, const struct request_event *event)
{
    const struct kp_tracepoint_field *field = kp_tracepoint_field(event->tracepoint, "reason");
    uint32_t reason = field ? (uint32_t)kp_tracepoint_number(field, event->raw) : SPAN_NO_REASON;
    struct request_sum like = {
        .key = {.device = reason, .name = SPAN_DROP, .detail = KP_DROP_ELSEWHERE},
        .caller = stack_of(requests, &event->chain)};
    struct request_sum *sum = get_sum(requests, &like, &event->origin);

    if (!sum->sum.count++) {
        KP_AUTO_FREE char *text = span_sums_name_reason(event->tracepoint, reason);

        kp_copy_string(sum->field, sizeof sum->field, text);
    }
    sum->sum.total++;
}

void perf_requests_take(struct perf_requests *requests, const struct request_event *event)
{
    if (event->probe->name == SPAN_DROP) {
        add_drop(requests, event);
        return;
    }
    if (event->probe->step == REQUEST_BEGINS) {
        begin(requests, event);
        return;
    }
    const struct open_request like = identify(event);
    size_t position = find_open(requests, &like);

    if (position == requests->open.count)
        return;
    if (event->probe->step == REQUEST_IS_ISSUED) {
        requests->open.at[position].issued = event->origin.time;
        return;
    }
    if (event->probe->step == REQUEST_ENDS)
        add_to_sum(requests, &requests->open.at[position], event);
    kp_vec_erase(&requests->open, position, 1);
}

void perf_requests_break(struct perf_requests *requests)
{
    requests->open.count = 0;
}

void perf_requests_give_sums(struct perf_requests *requests)
{
    KP_EACH(sum, &requests->sums)
        span_sums_give(requests->sources, &sum->key, &sum->sum,
                       &(struct span_extras){.caller = sum->caller,
                                             .ender = sum->ender,
                                             .field = *sum->field ? sum->field : NULL});
    request_sums_release(&requests->sums);
}
