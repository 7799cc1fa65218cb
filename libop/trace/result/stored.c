#include "trace/result/stored.h"

#include <assert.h>

#include "image/image.h"
#include "store/format/calls_file.h"

struct kp_error *kp_calls_result_save(const struct kp_calls_result *result, const char *directory)
{
    KP_AUTO_FREE char *document = kp_calls_result_encode(result, false);

    return kp_calls_save(directory, result->module, result->start, document);
}

static bool is_wanted(const struct kp_strings *typed, const char *module)
{
    KP_AUTO_FREE char *name = kp_strdup(module);

    if (!typed || !typed->count)
        return true;
    KP_EACH(word, typed)
        if (kp_image_matches(&(struct kp_image){.kind = KP_IMAGE_MODULE, .name = name, .path = ""},
                             *word))
            return true;
    return false;
}

static bool file_is_wanted(const struct kp_strings *typed, const char *file)
{
    KP_AUTO_FREE char *list = kp_calls_module_of(file);
    KP_AUTO_STRINGS struct kp_strings modules = {0};

    kp_strings_add_list(&modules, list);
    KP_EACH(module, &modules)
        if (is_wanted(typed, *module))
            return true;
    return false;
}

static struct kp_error *load(const struct kp_session *session, const char *file,
                             struct kp_calls_result *result)
{
    KP_AUTO_BUF struct kp_buf document = {0};

    KP_TRY(kp_calls_load(session, file, &document));
    return kp_error_prefix(kp_calls_result_decode(kp_buf_text(&document), result), "%s", file);
}

/* The files' names sort by time. Returns the session, or NULL; the caller frees `latest`. */
static const struct kp_session *find_latest(struct kp_session *const *sessions, size_t count,
                                            const struct kp_strings *modules, char **latest)
{
    const struct kp_session *holder = NULL;

    for (size_t i = 0; i < count; i++) {
        KP_AUTO_STRINGS struct kp_strings files = {0};

        kp_calls_list(sessions[i], &files);
        KP_EACH(file, &files) {
            if ((!holder || strcmp(*file, *latest) > 0) && file_is_wanted(modules, *file)) {
                kp_replace_string(latest, kp_strdup(*file));
                holder = sessions[i];
            }
        }
    }
    return holder;
}

struct kp_error *kp_calls_result_load_latest(struct kp_session *const *sessions, size_t count,
                                             const struct kp_strings *modules,
                                             struct kp_calls_result *result)
{
    KP_AUTO_FREE char *latest = NULL;
    const struct kp_session *holder = find_latest(sessions, count, modules, &latest);

    if (!holder)
        return kp_error_new(
            "no such result is saved in this session; 'kp_calls MODULE --duration=5' makes one, "
            "and --show alone prints the latest of any module");
    return kp_error_advise(load(holder, latest, result), "trace again");
}

bool kp_calls_file_is_latest(struct kp_session *const *sessions, size_t count, const char *module,
                             const char *file)
{
    KP_AUTO_STRINGS struct kp_strings modules = {0};
    KP_AUTO_FREE char *latest = NULL;

    kp_strings_add(&modules, module);
    return find_latest(sessions, count, &modules, &latest) && kp_equal(latest, file);
}

static int compare_slow_calls(const void *left, const void *right)
{
    const struct kp_slow_call *a = *(const struct kp_slow_call *const *)left,
                              *b = *(const struct kp_slow_call *const *)right;

    if (a->elapsed != b->elapsed)
        return KP_COMPARE(b->elapsed, a->elapsed);
    return KP_COMPARE(a->start, b->start);
}

/* Takes the result over. */
static void add_result(struct kp_stored_slow_calls *slow, struct kp_calls_result *result,
                       const char *file, const struct kp_strings *modules)
{
    uint64_t counted = 0, kept = 0;

    KP_EACH(module, &result->modules)
        slow->looked |= module->slow_calls_sought && is_wanted(modules, module->name);
    KP_EACH(function, &result->slow_functions)
        if (is_wanted(modules, function->image))
            counted += function->slow_calls;
    KP_EACH(call, &result->slow) {
        if (is_wanted(modules, call->image)) {
            kp_vec_push(&slow->calls, call);
            kept++;
        }
    }
    slow->dropped += counted - KP_MIN(counted, kept);
    if (!kept) {
        kp_calls_result_release(result);
        return;
    }
    assert(slow->files.count == slow->results.count);
    kp_vec_push(&slow->results, *result);
    kp_strings_add(&slow->files, file);
}

void kp_stored_slow_calls_add(struct kp_stored_slow_calls *slow, const struct kp_session *session,
                              const struct kp_strings *modules, const struct kp_notes *damage)
{
    KP_AUTO_STRINGS struct kp_strings files = {0};

    kp_calls_list(session, &files);
    KP_EACH(file, &files) {
        struct kp_calls_result result = {0};

        if (file_is_wanted(modules, *file) && kp_note_error(damage, load(session, *file, &result)))
            add_result(slow, &result, *file, modules);
    }
    kp_vec_sort(&slow->calls, compare_slow_calls);
}

void kp_stored_slow_calls_release(struct kp_stored_slow_calls *slow)
{
    KP_EACH(result, &slow->results)
        kp_calls_result_release(result);
    kp_vec_release(&slow->results);
    kp_vec_release(&slow->calls);
    kp_strings_release(&slow->files);
}
