#include "trace/count/slow_log.h"

#include <assert.h>

#include "base/text.h"

static struct kp_logged_function *function_of(struct kp_slow_log *log, uint32_t function)
{
    while (log->functions.count <= function)
        kp_vec_add(&log->functions);
    return &log->functions.at[function];
}

static void drop_one(struct kp_slow_log *log)
{
    struct kp_logged_call *worst = log->calls.at;

    KP_EACH(call, &log->calls) {
        uint64_t kept = log->functions.at[call->function].kept,
                 most = log->functions.at[worst->function].kept;

        if (kept > most || (kept == most && call->elapsed < worst->elapsed))
            worst = call;
    }
    assert(log->functions.at[worst->function].kept);
    log->functions.at[worst->function].kept--;
    kp_call_tree_release(&worst->tree);
    *worst = log->calls.at[--log->calls.count];
}

void kp_slow_log_add(struct kp_slow_log *log, struct kp_logged_call *call)
{
    struct kp_logged_function *function = function_of(log, call->function);

    assert(log->calls.count <= log->most_kept && function->kept <= function->slow_calls);
    function->slow_calls++;
    function->slow_time += call->elapsed;
    function->kept++;
    kp_vec_push(&log->calls, *call);
    call->tree = (struct kp_call_tree){0};
    if (log->calls.count > log->most_kept)
        drop_one(log);
}

void kp_slow_log_add_other(struct kp_slow_log *log, uint32_t function,
                           const struct kp_call_tree *tree)
{
    struct kp_logged_function *logged = function_of(log, function);

    logged->other_calls++;
    kp_call_tree_merge(&logged->others, KP_NONE, tree);
}

void kp_slow_log_settle_comm(struct kp_slow_log *log, uint32_t tid, const char *comm)
{
    KP_EACH(call, &log->calls) {
        if (call->tid == tid && !call->comm_settled) {
            kp_copy_string(call->comm, sizeof call->comm, comm);
            call->comm_settled = true;
        }
    }
}

static int compare_calls(const void *left, const void *right)
{
    const struct kp_logged_call *a = left, *b = right;

    if (a->elapsed != b->elapsed)
        return KP_COMPARE(b->elapsed, a->elapsed);
    return KP_COMPARE(a->start, b->start);
}

void kp_slow_log_finish(struct kp_slow_log *log)
{
    KP_EACH(call, &log->calls)
        kp_call_tree_finish(&call->tree);
    KP_EACH(function, &log->functions)
        kp_call_tree_finish(&function->others);
    kp_vec_sort(&log->calls, compare_calls);
}

void kp_slow_log_release(struct kp_slow_log *log)
{
    KP_EACH(call, &log->calls)
        kp_call_tree_release(&call->tree);
    KP_EACH(function, &log->functions)
        kp_call_tree_release(&function->others);
    kp_vec_release(&log->calls);
    kp_vec_release(&log->functions);
}
