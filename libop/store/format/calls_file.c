#include "store/format/calls_file.h"

#include <errno.h>
#include <inttypes.h>

#include "base/dir.h"
#include "base/file.h"
#include "store/session/writer.h"

#define LONGEST_LIST 200

struct kp_error *kp_calls_prepare_session(const char *path)
{
    KP_AUTO(kp_writer) writer = NULL;
    struct kp_error *error = kp_writer_create(path, &writer);

    if (error && error->code == EBUSY) /* a daemon has begun the session */
        kp_error_destroy(KP_TAKE(error));
    if (!writer)
        return error;
    KP_TRY(kp_writer_begin(writer));
    if (writer->manifest.sequence)
        return NULL;
    return kp_writer_publish(writer);
}

/* As many of the names as leave the file's own within NAME_MAX, with a temporary's suffix. */
static int whole_names_length(const char *modules)
{
    if (strlen(modules) <= LONGEST_LIST)
        return (int)strlen(modules);
    const char *comma = memrchr(modules, ',', LONGEST_LIST);

    return comma ? (int)(comma - modules) : LONGEST_LIST;
}

struct kp_error *kp_calls_save(const char *path, const char *modules, uint64_t time,
                               const char *document)
{
    KP_AUTO(kp_session) session = NULL;
    KP_AUTO_BUF struct kp_buf body = {0}, file = {0};
    KP_AUTO_FREE char *name =
        kp_format(KP_CALLS_FOLDER "/%0*" PRIu64 "-%.*s" KP_RESULT_ENDING, KP_RESULT_TIME_DIGITS,
                  time, whole_names_length(kp_basename(modules)), kp_basename(modules));

    KP_TRY(kp_calls_prepare_session(path));
    KP_TRY(kp_session_open(path, KP_CURRENT, &session));
    kp_buf_puts(&body, document);
    if (body.size > KP_BODY_LIMIT)
        return kp_error_os(EFBIG, "%s would be over the limit of 128 MiB", name);
    kp_container_put_file(&file, KP_FILE_RESULT, &body);
    return kp_kept_put_bytes(session->fd, name, file.data, file.size);
}

void kp_calls_list(const struct kp_session *session, struct kp_strings *names)
{
    kp_results_list(session->fd, &session->manifest, KP_CALLS_FOLDER, names);
}

char *kp_calls_module_of(const char *name)
{
    const char *module = strchr(name, '-') + 1;

    return kp_strndup(module, strlen(module) - strlen(KP_RESULT_ENDING));
}

struct kp_error *kp_calls_load(const struct kp_session *session, const char *name,
                               struct kp_buf *document)
{
    return kp_container_load(session->fd, name, KP_FILE_RESULT, document);
}
