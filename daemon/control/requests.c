#include "daemon/control/requests.h"

#include <assert.h>
#include <inttypes.h>

#include "record/stalls.h"

/* The argument is "NAME" to delete, and "NAME/NEW-NAME" to rename. */
static bool names_saved_session(const struct request *request)
{
    const char *end = strchrnul(request->argument, '/');
    KP_AUTO_FREE char *name = kp_strndup(request->argument, (size_t)(end - request->argument));

    return !kp_equal(name, KP_CURRENT) && (*end == '/') == (request->verb == REQUEST_RENAME);
}

struct kp_error *request_parse(char *text, bool from_owner, struct request *request)
{
    static const char *const verbs[] = {"status",   "dump", "mark",  "pause",  "resume", "recent",
                                        "snapshot", "save", "reset", "delete", "rename", "stop"};
    int verb = kp_find_word(verbs, KP_COUNT(verbs), strsep(&text, " "));

    *request = (struct request){.verb = REQUEST_STATUS, .argument = kp_text_or(text, "")};
    if (verb < 0)
        return kp_error_new("the daemon does not know this request; it may be older than this "
                            "command, so restart it");
    request->verb = (enum request_verb)verb;
    if (verb >= REQUEST_SAVE && !from_owner)
        return kp_error_new("only the daemon's owner may %s; use sudo", verbs[verb]);
    if ((verb == REQUEST_DELETE || verb == REQUEST_RENAME) && !names_saved_session(request))
        return kp_error_new("%s needs the name of a saved session", verbs[verb]);
    if (verb == REQUEST_MARK &&
        (!*request->argument || strlen(request->argument) > KP_LONGEST_LABEL))
        return kp_error_new("a mark needs a label of 1 to %d bytes", KP_LONGEST_LABEL);
    return NULL;
}

bool request_needs_flush(const struct request *request)
{
    return request->verb == REQUEST_DUMP || request->verb >= REQUEST_SAVE;
}

void request_queue(struct flush *flush, const struct request *request, struct flush_reply reply)
{
    static const enum flush_reason reasons[] = {
        [REQUEST_DUMP] = FLUSH_DUMP,           [REQUEST_SAVE] = FLUSH_SAVE,
        [REQUEST_RESET] = FLUSH_RESET,         [REQUEST_DELETE] = FLUSH_CHANGE_SAVED,
        [REQUEST_RENAME] = FLUSH_CHANGE_SAVED, [REQUEST_STOP] = FLUSH_STOP};

    assert(request_needs_flush(request));
    flush_request(flush, reasons[request->verb], request->argument, reply);
}

static void describe_event(const struct kp_event_info *event, struct kp_buf *reply)
{
    if (event->period)
        kp_buf_printf(reply, "event: %s, %" PRIu64 " %s", event->name, event->period,
                      kp_unit_name(event->unit));
    else
        kp_buf_printf(reply, "event: %s, %" PRIu64 " Hz", event->name, event->rate);
    kp_buf_puts(reply, event->flags & KP_EVENT_FALLBACK ? ", by a timer\n" : "\n");
}

static void describe_daemon(const struct flush *flush, struct kp_buf *reply)
{
    struct kp_recorder *recorder = flush->sources->recorder;
    const struct kp_run *run = kp_recorder_run(recorder);
    struct source_status status = sources_describe(flush->sources);
    uint64_t counters[KP_COUNTERS];

    kp_buf_printf(reply, "state: %s\npid: %u\nsince: %s\n",
                  kp_recorder_state(recorder).paused ? "paused" : "running",
                  flush->sources->host->self, kp_moment_text(run->start).text);
    KP_EACH(event, &status.events)
        describe_event(event, reply);
    KP_EACH(filter, &run->filters)
        kp_buf_printf(reply, "filter: %s\n", *filter);
    kp_buf_printf(reply, "cpus: %zu\nmodules: %zu\nwatcher: %s\ndisk: %s\n", status.cpus,
                  kp_recorder_count_modules(recorder), status.module_watcher,
                  flush->disk_failing ? "failing" : "ok");
    memcpy(counters, flush->counters, sizeof counters);
    kp_recorder_add_books(recorder, counters);
    for (enum kp_counter i = 0; i < KP_COUNTERS; i++) {
        struct kp_counter_name name = kp_counter_name(counters, i);

        if (*name.text)
            kp_buf_printf(reply, "%s: %" PRIu64 "\n", name.text, counters[i]);
    }
    free(status.events.at);
}

static struct kp_error *take_snapshot(const struct sources *sources, const char *label)
{
    struct kp_aggregate *stalls = kp_recorder_aggregate(sources->recorder, KP_STACK_STALLS);

    if (kp_recorder_state(sources->recorder).paused)
        return kp_error_new(
            "the daemon is paused, and keeps no events; kp_control --resume goes on");
    if (!kp_stalls_snapshot(stalls, kp_host_now(sources->host), label))
        return kp_error_new(
            "the daemon keeps no events; start it with --waits, as root and with BPF");
    return NULL;
}

struct kp_error *request_answer(const struct flush *flush, const struct request *request,
                                struct kp_buf *reply)
{
    const struct sources *sources = flush->sources;
    uint64_t now = kp_host_now(sources->host);
    bool resumes = request->verb == REQUEST_RESUME;

    assert(!request_needs_flush(request) && request->verb != REQUEST_RECENT);
    if (request->verb == REQUEST_SNAPSHOT)
        return take_snapshot(sources, request->argument);
    if (request->verb == REQUEST_STATUS) {
        describe_daemon(flush, reply);
    } else if (request->verb == REQUEST_MARK) {
        kp_recorder_schedule(sources->recorder, KP_JOURNAL_MARK, now, request->argument);
    } else if (!flush->stopping) {
        kp_recorder_schedule(sources->recorder, resumes ? KP_JOURNAL_RESUME : KP_JOURNAL_PAUSE, now,
                             NULL);
        sources_enable(sources, resumes);
    }
    return NULL;
}

struct kp_error *request_answer_with_file(struct flush *flush, const struct request *request,
                                          int *file)
{
    bool committing = flush->state == FLUSH_COMMITTING || flush->state == FLUSH_FOLLOWING_UP;

    assert(request->verb == REQUEST_RECENT);
    return recent_batches_answer(&flush->recent, flush->sources, request->argument, committing,
                                 file);
}
