#include "recorder/errands.h"

#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "board/shelf.h"
#include "event/probe.h"
#include "store/format/container.h"
#include "trace/request.h"
#include "trace/setup.h"

/* main() of daemon/main.c: see main.c. */
int daemon_main(int argc, char **argv) __asm__("__real_main");

struct visit {
    const struct kp_errand *errand;
    struct kp_link *desktop;
    struct kp_notes notes;
    struct kp_job job;
    struct kp_search search;
};

static void list_arguments(const struct kp_errand *errand, struct kp_strings *words)
{
    kp_strings_add(words, "kprofd");
    KP_EACH(option, &errand->options)
        kp_strings_add(words, *option);
}

static void become_daemon(struct visit *visit, int listener, int ready)
{
    KP_AUTO_STRINGS struct kp_strings words = {0};

    prctl(PR_SET_NAME, "kprofd");
    kp_close(&visit->job.gate);
    list_arguments(visit->errand, &words);
    kp_strings_add(&words, "--config=/dev/null");
    kp_vec_push(&words, kp_format("--desktop-fd=%d", visit->desktop->fd));
    kp_vec_push(&words, kp_format("--listen-fd=%d", listener));
    kp_vec_push(&words, kp_format("--ready-fd=%d", ready));
    kp_vec_push(&words, kp_format("--owner-pid=%d", getppid()));
    if (visit->job.pid && !kp_may_sample_all_cpus())
        kp_vec_push(&words, kp_format("--follow-pid=%d", visit->job.pid));
    kp_vec_push(&words, NULL);
    _exit(daemon_main((int)words.count - 1, words.at));
}

/* Returns whether the daemon has ended by itself, and then its wait status. */
static bool wait_for_job(struct visit *visit, pid_t daemon, int *status)
{
    const struct kp_errand *errand = visit->errand;

    kp_job_start(&visit->job, errand->duration);
    while (!kp_job_wait(&visit->job, errand->pid ? 100 * KP_MILLISECOND : 3600 * KP_SECOND)) {
        if (waitpid(daemon, status, WNOHANG) == daemon)
            return true;
        if (errand->pid && !visit->job.pid && kp_process_has_ended(errand->pid))
            break;
    }
    return false;
}

static struct kp_error *record(struct visit *visit, int listener)
{
    int ready[2], status = 0;
    pid_t daemon;
    char byte;

    if (pipe2(ready, O_CLOEXEC) != 0 || (daemon = fork()) < 0)
        return kp_error_os(errno, "cannot start the daemon");
    if (!daemon)
        become_daemon(visit, listener, ready[1]);
    close(listener);
    close(ready[1]);
    bool started = read(ready[0], &byte, 1) == 1;

    close(ready[0]);
    if (!started || !wait_for_job(visit, daemon, &status)) {
        kill(daemon, SIGTERM);
        waitpid(daemon, &status, 0);
    } else if (visit->job.pid) {
        kp_warn(&visit->notes, "the daemon was stopped early, so the recording ends there");
    }
    if (WIFSIGNALED(status))
        return kp_error_new("the daemon was killed by signal %d; see dmesg there, as it may have "
                            "run out of memory",
                            WTERMSIG(status));
    if (visit->job.timed_out)
        kp_note(&visit->notes, "the command outlasted --duration, and was sent SIGTERM");
    return NULL;
}

static struct kp_elf *open_module(void *context, const struct kp_image *image, const char *file)
{
    struct visit *visit = context;
    struct kp_elf *whole = visit->search.last_resort.find(visit->desktop, image);

    if (whole) /* the board's own may be stripped */
        return whole;
    if (file)
        kp_strings_add_new(&visit->search.files, file);
    return kp_search_find(&visit->search, image, KP_PART_CODE, NULL);
}

static bool list_inlined(void *context, const struct kp_image *image,
                         const char *file __attribute__((unused)), struct kp_strings *names)
{
    const struct visit *visit = context;
    KP_AUTO_BUF struct kp_buf question = {0}, answer = {0};

    kp_put_image(&question, image);
    if (!kp_succeeded(kp_link_ask(visit->desktop, KP_MESSAGE_LIST_INLINED, &question, &answer)))
        return false;
    struct kp_cursor cursor = kp_cursor_of(&answer);

    kp_errand_get_strings(&cursor, names);
    return true;
}

static struct kp_error *cut(void *context, const struct kp_image *image, const char *word,
                            struct kp_excerpt *excerpt)
{
    const struct visit *visit = context;
    KP_AUTO_BUF struct kp_buf question = {0}, answer = {0}, snapshot = {0};

    kp_put_image(&question, image);
    kp_buf_string(&question, word);
    KP_TRY(kp_link_ask(visit->desktop, KP_MESSAGE_FIND_EXCERPT, &question, &answer));
    struct kp_cursor cursor = kp_cursor_of(&answer);
    int code = (int)kp_cursor_below(&cursor, INT32_MAX);

    if (code) {
        KP_AUTO_FREE char *message = kp_cursor_string(&cursor);

        return kp_error_with_code(kp_error_new("%s", message), code);
    }
    kp_buf_append(&snapshot, cursor.at, cursor.left);
    return kp_snapshot_decode(&snapshot, &excerpt->code) ? NULL : kp_link_nonsense();
}

static struct kp_error *trace_as_asked(struct visit *visit, const struct kp_trace_request *request)
{
    const struct kp_calls_host host = {.open_module = open_module,
                                       .list_inlined = list_inlined,
                                       .cut = cut,
                                       .interrupted = kp_trace_is_interrupted,
                                       .context = visit,
                                       .search = &visit->search,
                                       .notes = &visit->notes};
    KP_CLEANUP(kp_trace_release)
    struct kp_trace trace = {.options = &request->calls, .host = &host};
    KP_AUTO_BUF struct kp_buf result = {0};

    KP_TRY(kp_trace_set_up(&trace, visit->errand->modules, &visit->errand->command));
    KP_TRY(kp_trace_run(&trace, &visit->job, request->duration));
    KP_AUTO_FREE char *document = kp_calls_result_encode(&trace.result, false);

    kp_buf_puts(&result, document);
    return kp_link_ask(visit->desktop, KP_MESSAGE_CALLS_RESULT, &result, NULL);
}

static struct kp_error *trace(struct visit *visit)
{
    struct kp_trace_request request = kp_trace_request_defaults();
    KP_CLEANUP(kp_cli_release) struct kp_cli cli = {.groups = {{kp_trace_option_table, &request}}};
    KP_AUTO_STRINGS struct kp_strings words = {0};
    struct utsname names;

    uname(&names);
    kp_strings_add(&visit->search.releases, names.release);
    list_arguments(visit->errand, &words);
    kp_vec_push(&words, NULL);
    KP_TRY(kp_cli_parse(&cli, (int)words.count - 1, words.at));
    KP_TRY(kp_trace_request_check(&request));
    return trace_as_asked(visit, &request);
}

static struct kp_error *run(struct visit *visit, int listener)
{
    KP_TRY(kp_job_prepare(&visit->job, &visit->errand->command));
    kp_job_make_group(&visit->job);
    if (!visit->errand->modules)
        return record(visit, listener);
    return trace(visit);
}

int errand_run(const struct kp_errand *errand, struct kp_link *desktop, int listener)
{
    struct visit visit = {.errand = errand,
                          .desktop = desktop,
                          .notes = kp_link_notes(desktop),
                          .job = {.gate = -1, .signals = -1},
                          .search = {.here = true, .last_resort = kp_shelf_last_resort(desktop)}};
    struct kp_error *error = run(&visit, listener);

    if (error)
        return kp_link_fail(desktop, error);
    if (!visit.job.timed_out) /* or else the agent ends what will not end */
        kp_job_release(&visit.job);
    return visit.job.status;
}
