#include "view/findings/handler.h"

#include "profile/load/loader.h"
#include "profile/query/attribution.h"
#include "view/figures.h"
#include "view/findings/storm.h"
#include "view/findings/windows.h"

/* For each interrupt, packet or request. A healthy handler takes microseconds. */
#define SLOW_FOR_ONE_JOB 150000
/* A serial port has 4 KiB for its output, and a job is a FIFO of 16 bytes. */
#define SLOW_FOR_A_BUFFER (UINT64_C(4096) / 16 * SLOW_FOR_ONE_JOB)
#define LONG_HARD_RUN KP_MILLISECOND

enum {
    FEWEST_LONG_RUNS = 3,
    /* Lockdep and the sanitizers make a healthy handler take up to about this many times as long.
     */
    DEBUG_SLOWNESS = 4
};

/* One function as one kind of handler, over all its devices. */
struct verdict {
    struct kp_span all;
    size_t devices;
    struct kp_device_work work;
    struct kp_amount long_runs;
    bool is_slow, has_long_runs;
};

/* The samples, which are read only if they are needed. */
struct samples {
    struct kp_profile *profile;
    struct kp_symbolizer *symbolizer;
};

static void samples_release(struct samples *samples)
{
    kp_symbolizer_destroy(samples->symbolizer);
    kp_profile_destroy(samples->profile);
}

static bool is_same_handler(const struct kp_span *a, const struct kp_span *b)
{
    return a->site.function == b->site.function && a->detail == b->detail;
}

static bool is_hard(const struct kp_span *span)
{
    return span->context == KP_CONTEXT_HARDIRQ;
}

/*
 * A host that stalls the virtual CPU hits code by its share of the busy time, though it may favour
 * a handler tenfold: an emulator changes threads at a register access.
 */
static bool are_its_own(const struct kp_profile *profile, const struct verdict *verdict)
{
    double stalled = (double)kp_profile_counter(profile, KP_UNEXPLAINED_TIME);
    double busy =
        (double)(kp_profile_counter(profile, KP_BUSY_SAMPLES) * kp_windows_period(profile));
    double share =
        (double)(verdict->all.amount.weight - verdict->long_runs.weight) / KP_MAX(busy, 1);

    return verdict->long_runs.count >= FEWEST_LONG_RUNS &&
           (double)verdict->long_runs.weight > stalled * KP_MAX(10 * KP_MIN(share, 0.2), 0.5);
}

/* With NAPI, the hard handler's work does not grow with the packets. */
static bool leaves_work_to_poll(const struct kp_handlers *handlers, const struct kp_span *hard)
{
    const struct kp_function *functions = handlers->symbolizer->functions.at;

    KP_EACH(span, &handlers->spans)
        if (span->detail == KP_HANDLER_NAPI &&
            functions[span->site.function].image == functions[hard->site.function].image)
            return true;
    return false;
}

static bool is_serial_port(const char *device)
{
    return kp_starts_with(device, "tty") || strstr(device, "uart") || strstr(device, "serial");
}

/*
 * A serial port's handler refills the FIFO for as long as that has room, and nothing counts the
 * bytes. A virtual port has no line speed, so one healthy run may send the whole buffer.
 */
static bool has_virtual_port(const struct kp_profile *profile, const struct kp_span *span)
{
    const struct kp_run *run = kp_profile_last_run(profile);

    return run && (run->recorded & KP_RUN_VIRTUAL) && is_hard(span) && is_serial_port(span->device);
}

static void judge(const struct kp_handlers *handlers, const struct kp_span *first,
                  struct verdict *verdict)
{
    struct kp_span *all = &verdict->all;

    *verdict =
        (struct verdict){.all = *first, .devices = 1, .work = kp_handler_work(handlers, first)};
    KP_EACH(span, &handlers->spans) {
        if (span != first && is_same_handler(span, first)) {
            kp_span_add(all, span);
            verdict->devices++;
        }
    }
    /* On a shared line, most runs may be for others, and over at once. */
    uint64_t useful = KP_MAX(all->outcomes[KP_OUTCOME_DONE], 1U);
    uint64_t slow = SLOW_FOR_ONE_JOB * KP_MAX(verdict->work.count / useful, 1U);

    if (leaves_work_to_poll(handlers, first))
        slow = SLOW_FOR_ONE_JOB;
    uint64_t slowness = handlers->findings->on_debug_kernel ? DEBUG_SLOWNESS : 1;
    uint64_t whole_buffer = has_virtual_port(handlers->profile, all) ? SLOW_FOR_A_BUFFER : 0;
    uint64_t long_run = is_hard(all) ? LONG_HARD_RUN : KP_LONG_STALL;

    verdict->is_slow = is_hard(all) && all->amount.weight >= handlers->findings->least_time &&
                       kp_span_from(all, slowness * KP_MAX(slow, whole_buffer)).count > useful / 3;
    verdict->long_runs = kp_span_from(all, slowness * KP_MAX(long_run, whole_buffer));
    verdict->has_long_runs = are_its_own(handlers->profile, verdict);
}

static const char *role_of(const struct kp_span *span)
{
    if (span->detail == KP_HANDLER_HARDIRQ)
        return "interrupt handler";
    return span->detail == KP_HANDLER_TIMER ? "timer" : "tasklet";
}

/* "took 1.2 s in 300 runs for eth0, typically 4.0 ms each" */
static char *describe_runs(const struct verdict *verdict)
{
    const struct kp_span *all = &verdict->all;
    struct kp_buf text = {0};

    kp_buf_printf(&text, "took %s in %ju run%s", kp_duration_text((double)all->amount.weight).text,
                  (uintmax_t)all->amount.count, kp_plural(all->amount.count));
    if (verdict->devices > 1)
        kp_buf_printf(&text, " for %zu devices or queues", verdict->devices);
    else if (*all->device)
        kp_buf_printf(&text, " for %s", all->device);
    kp_buf_printf(&text, ", typically %s each",
                  kp_duration_text((double)kp_span_percentile(all, 50)).text);
    if (verdict->has_long_runs && verdict->long_runs.count < all->amount.count / 2)
        kp_buf_printf(&text, "; %ju runs were long, up to %s", (uintmax_t)verdict->long_runs.count,
                      kp_duration_text((double)all->longest).text);
    else if (all->amount.weight / 10 > all->amount.count * kp_span_percentile(all, 50))
        kp_buf_printf(&text, " but up to %s", kp_duration_text((double)all->longest).text);
    return kp_buf_text(&text);
}

static bool is_function(const struct kp_symbolizer *symbolizer, uint32_t number, const char *image,
                        const char *symbol)
{
    const struct kp_function *function = &symbolizer->functions.at[number];

    return kp_equal(function->label, symbol) &&
           kp_equal(symbolizer->profile->images.at[function->image]->label, image);
}

/* The time of the samples that are credited to the finding's function, within the handler. */
static uint64_t time_within(const struct kp_handlers *handlers, struct kp_symbolizer *symbolizer,
                            const struct kp_finding *finding, const struct kp_span *span)
{
    const struct kp_function *handler = &handlers->symbolizer->functions.at[span->site.function];
    const char *image = handlers->profile->images.at[handler->image]->label;
    uint32_t frames[KP_DEEPEST_STACK];
    uint64_t time = 0;

    KP_EACH(cell, &symbolizer->profile->cells) {
        if (cell->context != span->context || kp_cell_detail(cell)->has_no_line ||
            !kp_credited_frames(symbolizer, cell, KP_CREDIT_PLACE, frames) ||
            !is_function(symbolizer, kp_symbolizer_function(symbolizer, frames[0]), finding->image,
                         finding->symbol))
            continue;
        for (size_t i = kp_credited_frames(symbolizer, cell, KP_CREDIT_SELECTED, frames); i--;)
            if (is_function(symbolizer, kp_symbolizer_function(symbolizer, frames[i]), image,
                            handler->label))
                time += cell->amount.weight;
    }
    return KP_MIN(time, finding->time);
}

static bool may_explain(const struct kp_finding *finding, const struct kp_span *span)
{
    return finding->lead.measure == KP_MEASURE_RUNNING && finding->time > span->amount.weight / 3;
}

/* The finding that has most of the handler's time, if it has a third. */
static struct kp_error *find_explanation(const struct kp_handlers *handlers,
                                         struct samples *samples, const struct verdict *verdict,
                                         struct kp_finding **found)
{
    const struct kp_query query = {.measure = KP_MEASURE_CPU_TIME, .by = KP_BY(CONTEXT)};
    const struct kp_function *handler =
        &handlers->symbolizer->functions.at[verdict->all.site.function];
    uint64_t most = verdict->all.amount.weight / 3;

    KP_EACH(finding, handlers->findings) {
        if (!may_explain(finding, &verdict->all) ||
            !(finding->suspect || verdict->is_slow || verdict->has_long_runs ||
              kp_equal(finding->symbol, handler->label)))
            continue;
        if (!samples->profile) {
            KP_TRY(kp_reading_query(handlers->profile->reading, query, &samples->profile));
            samples->symbolizer = kp_symbolizer_create(samples->profile);
        }
        uint64_t time = time_within(handlers, samples->symbolizer, finding, &verdict->all);

        if (time > most) {
            most = time;
            *found = finding;
        }
    }
    return NULL;
}

/* The text has the time of a run already. */
static void divide_by_work(struct kp_finding *finding, const struct verdict *verdict)
{
    finding->grows_with_work = false;
    finding->per = verdict->work.noun;
    finding->per_count = verdict->work.count;
}

static void tell_of_handler(struct kp_finding *finding, const struct verdict *verdict,
                            const char *handler, const char *runs)
{
    int length = (int)strlen(finding->text) - kp_ends_with(finding->text, ".");

    divide_by_work(finding, verdict);
    finding->suspect |= verdict->is_slow || verdict->has_long_runs;
    if (kp_equal(finding->kind, "own"))
        finding->kind = "handler";
    kp_replace_string(&finding->text,
                      kp_format("%.*s; that is in the %s %s, which %s.", length, finding->text,
                                role_of(&verdict->all), handler, runs));
}

static struct kp_error *find_in_handler(const struct kp_handlers *handlers, struct samples *samples,
                                        const struct kp_span *first)
{
    KP_AUTO_FREE struct verdict *verdict = KP_NEW(struct verdict);
    struct kp_finding *finding = NULL;

    judge(handlers, first, verdict);
    if (!verdict->has_long_runs &&
        !(is_hard(first) && verdict->all.amount.weight >= handlers->findings->least_time))
        return NULL;
    KP_AUTO_FREE char *runs = describe_runs(verdict);

    KP_TRY(find_explanation(handlers, samples, verdict, &finding));
    if (finding) {
        tell_of_handler(finding, verdict,
                        handlers->symbolizer->functions.at[first->site.function].label, runs);
        return NULL;
    }
    finding = kp_handler_add_finding(handlers, "handler", first);
    finding->time = verdict->all.amount.weight;
    finding->suspect = verdict->is_slow || verdict->has_long_runs;
    divide_by_work(finding, verdict);
    finding->text = kp_format("This %s %s.", role_of(first), runs);
    if (!finding->suspect && has_virtual_port(handlers->profile, first))
        finding->remark = "A virtual serial port has no line speed, so one run may send 4 KiB.";
    return NULL;
}

static bool is_first_of_its_function(const struct kp_handlers *handlers, const struct kp_span *span)
{
    const struct kp_span *first = handlers->spans.at;

    while (!is_same_handler(first, span))
        first++;
    return first == span;
}

/* Threads and work items may sleep, and a poll runs for as long as its budget allows. */
static bool must_be_brief(const struct kp_span *span)
{
    return span->detail == KP_HANDLER_HARDIRQ || span->detail == KP_HANDLER_TIMER ||
           span->detail == KP_HANDLER_TASKLET;
}

struct kp_error *kp_find_slow_handlers(const struct kp_handlers *handlers)
{
    KP_CLEANUP(samples_release) struct samples samples = {0};

    KP_EACH(span, &handlers->spans)
        if (must_be_brief(span) && kp_handler_is_judged(handlers, span) &&
            is_first_of_its_function(handlers, span) && !kp_handler_has_storm(handlers, span))
            KP_TRY(find_in_handler(handlers, &samples, span));
    return NULL;
}
