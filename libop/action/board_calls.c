#include "action/board_calls.h"

#include "base/unicode.h"
#include "board/build_tree.h"
#include "board/visit.h"
#include "store/format/container.h"
#include "store/session/kept.h"
#include "trace/request.h"

struct tracing {
    const struct kp_calls_host *host;
    struct kp_calls_result *result;
    uint64_t begun_at;
    bool has_result;
};

static struct kp_error *list_inlined(const struct kp_calls_host *host,
                                     const struct kp_buf *question, struct kp_buf *answer)
{
    struct kp_cursor cursor = kp_cursor_of(question);
    KP_CLEANUP(kp_image_release) struct kp_image image = kp_get_image(&cursor);
    KP_AUTO_STRINGS struct kp_strings names = {0};

    if (cursor.failed || image.kind != KP_IMAGE_MODULE)
        return kp_link_nonsense();
    if (!host->list_inlined(host->context, &image, NULL, &names))
        return kp_error_new("the desktop has no debug info of it");
    kp_errand_put_strings(answer, &names);
    return NULL;
}

/* The answer is an error's code and its message, or 0 and the ranges as a snapshot. */
static struct kp_error *find_excerpt(const struct kp_calls_host *host,
                                     const struct kp_buf *question, struct kp_buf *answer)
{
    struct kp_cursor cursor = kp_cursor_of(question);
    KP_CLEANUP(kp_image_release) struct kp_image image = kp_get_image(&cursor);
    KP_AUTO_FREE char *word = kp_cursor_string(&cursor);
    KP_AUTO(kp_excerpt) excerpt = KP_NEW(struct kp_excerpt);

    if (cursor.failed || (image.kind != KP_IMAGE_MODULE && image.kind != KP_IMAGE_KERNEL))
        return kp_link_nonsense();
    KP_AUTO(kp_error) error = host->cut(host->context, &image, word, excerpt);

    if (!error) {
        kp_buf_varint(answer, 0);
        kp_snapshot_encode(&excerpt->code, answer);
        return NULL;
    }
    kp_buf_varint(answer, error->code == ENOENT ? ENOENT : ENODATA);
    kp_buf_string(answer, error->message);
    return NULL;
}

/* Its time and modules name its file, so it must not pass for an earlier result. */
static struct kp_error *take_result(struct tracing *tracing, struct kp_buf *document)
{
    struct kp_calls_result *result = tracing->result;

    kp_calls_result_release(result);
    *result = (struct kp_calls_result){0};
    tracing->has_result = false;
    KP_TRY(kp_calls_result_decode(kp_buf_text(document), result));
    KP_AUTO_FREE char *printable = kp_printable(result->module);

    if (result->start < tracing->begun_at || !kp_equal(printable, result->module))
        return kp_link_nonsense();
    tracing->has_result = true;
    return NULL;
}

static struct kp_error *answer_question(struct tracing *tracing, struct kp_message *question,
                                        struct kp_buf *answer)
{
    const struct kp_build_tree tree = {.dir = -1, .search = tracing->host->search};

    if (question->type == KP_MESSAGE_LIST_INLINED)
        return list_inlined(tracing->host, &question->body, answer);
    if (question->type == KP_MESSAGE_FIND_EXCERPT)
        return find_excerpt(tracing->host, &question->body, answer);
    if (question->type == KP_MESSAGE_CALLS_RESULT)
        return take_result(tracing, &question->body);
    if (kp_build_tree_is_asked(question->type))
        return kp_build_tree_answer(&tree, question, answer);
    return kp_link_nonsense();
}

static struct kp_error *send_errand(struct kp_visit *visit, const struct kp_cli *cli)
{
    KP_AUTO_ERRAND struct kp_errand errand = {.modules = kp_strdup(cli->words.at[0])};

    KP_EACH(given, &cli->given)
        if (kp_option_table_has(kp_trace_option_table, *given))
            kp_strings_add(&errand.options, *given);
    for (size_t i = 1; i < cli->words.count; i++)
        kp_strings_add(&errand.command, cli->words.at[i]);
    return kp_visit_begin(visit, &errand);
}

struct kp_error *kp_board_calls(struct kp_cli *cli, const struct kp_board_options *board,
                                const struct kp_calls_host *host, struct kp_calls_result *result)
{
    KP_CLEANUP(kp_visit_release)
    struct kp_visit visit = {.ssh = {.options = board, .notes = &cli->notes}};
    struct tracing tracing = {.host = host, .result = result, .begun_at = kp_wall_clock()};
    KP_AUTO_MESSAGE struct kp_message message = {0};

    KP_TRY(kp_visit_connect(&visit));
    kp_strings_add_new(&host->search->releases, visit.release);
    KP_TRY(send_errand(&visit, cli));
    while (!visit.ended) {
        KP_AUTO_BUF struct kp_buf answer = {0};

        KP_TRY(kp_visit_wait(&visit, -1, &message));
        if (message.type)
            kp_link_answer(&visit.ssh.link, answer_question(&tracing, &message, &answer), &answer);
    }
    cli->status = visit.status;
    if (tracing.has_result)
        return NULL;
    return kp_error_new("the trace on %s ended with status %d and no result; see dmesg there, and "
                        "if it ran out of memory, give a smaller --buffer-size",
                        board->host, visit.status);
}
