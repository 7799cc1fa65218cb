#include "view/findings/calls.h"

#include "profile/select/device_names.h"
#include "symbols/code_tables.h"
#include "trace/result/stored.h"
#include "view/calls/slow_calls.h"
#include "view/figures.h"

static bool is_same_function(const struct kp_slow_call *a, const struct kp_slow_call *b)
{
    return kp_equal(a->symbol, b->symbol) && kp_equal(a->image, b->image);
}

/* A slow call has no address, so it goes by its name, which may end in [+OFFSET]. */
static bool excerpt_has_function(const struct kp_profile *profile, const struct kp_excerpt *excerpt,
                                 const char *label)
{
    struct kp_code_tables tables =
        kp_code_tables_of(kp_reading_binary(profile->reading, &excerpt->whole));
    KP_AUTO(kp_excerpt) function = KP_NEW(struct kp_excerpt);
    KP_AUTO_FREE char *name = kp_strndup(label, strcspn(label, "["));

    kp_error_destroy(kp_excerpt_add_functions(function, &tables, name));
    kp_excerpt_narrow(function, excerpt);
    return function->code.symbols.count;
}

static bool passes_patterns(const struct kp_profile *profile, const struct kp_slow_call *call)
{
    if (!kp_selection_has_patterns(profile->selection))
        return true;
    KP_EACH(image, &profile->images)
        if ((*image)->selected && excerpt_has_function(profile, (*image)->excerpt, call->symbol))
            return true;
    return false;
}

bool kp_call_is_of_selected_code(const struct kp_profile *profile,
                                 const struct kp_calls_result *result,
                                 const struct kp_slow_call *call)
{
    const char *module = call->image;
    bool known = false;

    if (!passes_patterns(profile, call))
        return false;
    KP_EACH(traced, &result->modules) {
        KP_EACH(image, &profile->images) {
            if (!kp_equal(traced->name, module) || !kp_equal((*image)->image.name, module) ||
                !*traced->build_id)
                continue;
            if ((*image)->selected &&
                kp_starts_with(traced->build_id, kp_build_id_text(&(*image)->image.id).text))
                return true;
            known |= kp_starts_with(traced->build_id, kp_build_id_text(&(*image)->image.id).text);
        }
    }
    return !known;
}

struct stored_call {
    const struct kp_slow_call *call;
    const struct kp_calls_result *result;
    const char *file;  /* of that */
    bool all_selected; /* so are the calls of its result that were only counted */
};

typedef KP_VEC(struct stored_call) call_list;

/* kp_calls --show prints only a module's latest result. */
static struct kp_finding_lead lead_to(const struct kp_profile *profile,
                                      const struct stored_call *stored)
{
    if (kp_calls_file_is_latest(profile->sessions.at, profile->sessions.count, stored->call->image,
                                stored->file))
        return (struct kp_finding_lead){.view = KP_SHOW_LATEST_SLOW_CALLS};
    return (struct kp_finding_lead){.view = KP_SHOW_ALL_SLOW_CALLS};
}

/* The slow calls of one function. */
struct tally {
    struct kp_amount amount;
    bool is_low; /* some that were only counted are missing from it */
};

/* Adds what the result of `first` has of its function, which is `kept` and perhaps more. */
static void add_result(struct tally *tally, const struct stored_call *first, struct kp_amount kept)
{
    uint64_t stored = 0;

    KP_EACH(call, &first->result->slow)
        stored += is_same_function(call, first->call);
    KP_EACH(function, &first->result->slow_functions) {
        if (!kp_equal(function->symbol, first->call->symbol) ||
            !kp_equal(function->image, first->call->image) || function->slow_calls <= stored)
            continue;
        tally->is_low |= !first->all_selected || !function->slow_time;
        if (first->all_selected)
            kept =
                (struct kp_amount){.count = function->slow_calls,
                                   .weight = KP_MAX(function->slow_time,
                                                    kept.weight + (function->slow_calls - stored) *
                                                                      function->threshold)};
    }
    kp_amount_add(&tally->amount, kept);
}

static struct tally tally_function(const call_list *calls, const struct kp_slow_call *like)
{
    struct tally tally = {0};

    KP_EACH(first, calls) {
        const struct stored_call *earliest = calls->at;
        struct kp_amount kept = {0};

        if (!is_same_function(first->call, like))
            continue;
        while (earliest->result != first->result || !is_same_function(earliest->call, like))
            earliest++;
        if (earliest != first)
            continue;
        KP_EACH(other, calls)
            if (other->result == first->result && is_same_function(other->call, like))
                kp_amount_add(&kept,
                              (struct kp_amount){.count = 1, .weight = other->call->elapsed});
        add_result(&tally, first, kept);
    }
    return tally;
}

static void add_function(struct kp_findings *findings, const struct kp_profile *profile,
                         const call_list *calls, const struct stored_call *stored)
{
    const struct kp_slow_call *slowest = stored->call;
    KP_AUTO_FREE char *cause = kp_slow_call_cause(slowest);
    struct tally tally = tally_function(calls, slowest);
    struct kp_finding *finding = kp_findings_add(findings, "slow-call", slowest->image,
                                                 slowest->symbol, lead_to(profile, stored));

    finding->time = tally.amount.weight;
    finding->suspect = true;
    finding->text = kp_format("%ju call%s slow; the slowest took %s, %s.",
                              (uintmax_t)tally.amount.count, kp_plural_were(tally.amount.count),
                              kp_duration_text((double)slowest->elapsed).text, cause);
    if (tally.is_low)
        finding->remark = "Not all slow calls were kept, so this is the least that they took.";
}

bool kp_selection_takes_slow_call(const struct kp_selection *selection, struct kp_slice range,
                                  const struct kp_slow_call *call)
{
    struct kp_task task = {.tid = (uint32_t)call->tid};
    enum kp_context context = KP_CONTEXTS - 1;

    kp_copy_string(task.comm, sizeof task.comm, call->comm);
    while (context != KP_CONTEXT_UNKNOWN && !kp_equal(kp_context_name(context), call->context))
        context--;
    return call->start < range.end && call->start >= range.start &&
           kp_selection_takes_task(selection, &task) &&
           kp_selection_takes_cpu(selection, (uint32_t)call->cpu) &&
           kp_selection_takes_device(selection, NULL) &&
           kp_selection_takes_context(selection, context);
}

static bool takes_all(const struct kp_selection *selection, struct kp_slice range,
                      const struct kp_calls_result *result)
{
    static const enum kp_tag tags[] = {KP_TAG_CPU, KP_TAG_TGID, KP_TAG_TID, KP_TAG_COMM,
                                       KP_TAG_CONTEXT};

    for (size_t i = 0; i < KP_COUNT(tags); i++)
        if (selection->values[tags[i]].count)
            return false;
    return result->start >= range.start && result->start + result->duration <= range.end;
}

static int compare_calls(const void *left, const void *right)
{
    const struct stored_call *a = left, *b = right;

    return KP_COMPARE(b->call->elapsed, a->call->elapsed);
}

static bool add_session(struct kp_stored_slow_calls *slow, call_list *calls,
                        const struct kp_profile *profile, uint32_t session)
{
    struct kp_slice range = profile->journals.ranges.at[session];

    kp_stored_slow_calls_add(slow, profile->sessions.at[session],
                             &profile->selection->values[KP_TAG_IMAGE], profile->selection->notes);
    KP_EACH(result, &slow->results) {
        KP_EACH(call, &slow->calls)
            if (*call >= result->slow.at && *call < result->slow.at + result->slow.count &&
                kp_selection_takes_slow_call(profile->selection, range, *call) &&
                kp_call_is_of_selected_code(profile, result, *call))
                kp_vec_push(calls, (struct stored_call){
                                       .call = *call,
                                       .result = result,
                                       .all_selected = takes_all(profile->selection, range, result),
                                       .file = slow->files.at[result - slow->results.at]});
    }
    return slow->looked;
}

bool kp_find_slow_calls(struct kp_findings *findings, const struct kp_profile *profile)
{
    KP_AUTO_FREE struct kp_stored_slow_calls *stored =
        KP_NEW_ARRAY(struct kp_stored_slow_calls, profile->sessions.count);
    KP_AUTO_VEC call_list calls = {0};
    KP_AUTO_NAMES struct kp_names seen = {0};
    bool looked = false;

    for (uint32_t i = 0; i < profile->sessions.count; i++)
        looked |= add_session(&stored[i], &calls, profile, i);
    kp_vec_sort(&calls, compare_calls);
    KP_EACH(slow, &calls) {
        KP_AUTO_FREE char *name = kp_format("%s\n%s", slow->call->image, slow->call->symbol);
        size_t known = seen.list.count;

        if (kp_names_add(&seen, name) == known)
            add_function(findings, profile, &calls, slow);
    }
    for (size_t i = 0; i < profile->sessions.count; i++)
        kp_stored_slow_calls_release(&stored[i]);
    return looked || calls.count;
}
