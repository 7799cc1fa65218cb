#include "view/findings/calls.h"

#include "trace/result/stored.h"
#include "view/calls/slow_calls.h"
#include "view/figures.h"

static bool is_same_function(const struct kp_slow_call *a, const struct kp_slow_call *b)
{
    return kp_equal(a->symbol, b->symbol) && kp_equal(a->image, b->image);
}

bool kp_result_is_of_selected_build(const struct kp_profile *profile,
                                    const struct kp_calls_result *result, const char *module)
{
    bool known = false;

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
    const char *file; /* of its result */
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

static void add_function(struct kp_findings *findings, const struct kp_profile *profile,
                         const call_list *calls, const struct stored_call *stored)
{
    const struct kp_slow_call *slowest = stored->call;
    KP_AUTO_FREE char *cause = kp_slow_call_cause(slowest);
    uint64_t count = 0, time = 0;

    KP_EACH(other, calls) {
        if (is_same_function(other->call, slowest)) {
            count++;
            time += other->call->elapsed;
        }
    }
    struct kp_finding *finding = kp_findings_add(findings, "slow-call", slowest->image,
                                                 slowest->symbol, lead_to(profile, stored));

    finding->time = time;
    finding->text =
        kp_format("%ju call%s slow; the slowest took %s, %s.", (uintmax_t)count,
                  kp_plural_were(count), kp_duration_text((double)slowest->elapsed).text, cause);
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
                (*call)->start >= range.start && (*call)->start < range.end &&
                kp_result_is_of_selected_build(profile, result, (*call)->image))
                kp_vec_push(
                    calls, (struct stored_call){.call = *call,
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
