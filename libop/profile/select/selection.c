#include "profile/select/selection.h"

#include <fnmatch.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/suggestion.h"
#include "store/archive/bundle.h"
#include "store/session/reading_dir.h"

#define AT(field) offsetof(struct kp_selection_options, field)

const struct kp_option kp_selection_option_table[] = {
    {"since", 0, KP_OPTION_TEXT, AT(since), "WHEN",
     "from a mark, a time such as 14:05, or '10m ago'"},
    {"until", 0, KP_OPTION_TEXT, AT(until), "WHEN", "up to a mark or a time"},
    {"no-idle", 0, KP_OPTION_FLAG, AT(no_idle), NULL,
     "leave out idle time; interrupt work on idle CPUs stays"},
    {"exclude-dependent", 'x', KP_OPTION_FLAG, AT(exclude_dependent), NULL,
     "leave out what programs spend in libraries and the kernel"},
    {"image-path", 'p', KP_OPTION_PLACES, AT(image_paths), "DIRS",
     "also look for binaries under these directories"},
    {"root", 'R', KP_OPTION_PLACES, AT(roots), "DIR",
     "also look for binaries in this copy of a root file system"},
    {"demangle", 'D', KP_OPTION_TEXT, AT(demangle), "HOW", "none, normal or smart (normal)"},
    {"merge", 'm', KP_OPTION_IGNORED, 0, "WHAT", NULL},
    {"separate", 0, KP_OPTION_IGNORED, 0, "WHAT", NULL},
    {"verbose", 'V', KP_OPTION_IGNORED, 0, "WHAT", NULL},
    {0},
};

static const char *const tag_names[KP_TAGS] = {"image",     "image-exclude",
                                               "lib-image", "lib-image-exclude",
                                               "build",     "source",
                                               "function",  "archive",
                                               "session",   "session-exclude",
                                               "event",     "count",
                                               "unit-mask", "cpu",
                                               "tgid",      "tid",
                                               "comm",      "context",
                                               "since",     "until",
                                               "device"};

const char *kp_tag_name(enum kp_tag tag)
{
    return tag_names[tag];
}

struct kp_selection kp_selection_make(const struct kp_cli *cli,
                                      const struct kp_selection_options *options)
{
    struct kp_selection selection = {
        .options = options, .session_dir = kp_reading_dir(cli), .notes = &cli->notes};

    if (options->since)
        kp_strings_add(&selection.values[KP_TAG_SINCE], options->since);
    if (options->until)
        kp_strings_add(&selection.values[KP_TAG_UNTIL], options->until);
    return selection;
}

static int find_context(const char *name)
{
    static const char *const others[KP_CONTEXTS] = {
        [KP_CONTEXT_KTHREAD] = "kernel thread", [KP_CONTEXT_HARDIRQ] = "irq"};

    for (int context = 0; context < KP_CONTEXTS; context++)
        if (kp_same_word(name, kp_context_name((enum kp_context)context)))
            return context;
    return kp_same_word(name, "kernel-thread") ? KP_CONTEXT_KTHREAD
                                               : kp_find_word(others, KP_CONTEXTS, name);
}

static struct kp_error *check_value(enum kp_tag tag, const char *value)
{
    uint64_t number;
    bool numeric =
        tag == KP_TAG_COUNT || tag == KP_TAG_UNIT_MASK || tag == KP_TAG_TGID || tag == KP_TAG_TID;

    if (numeric && !kp_same_word(value, "all") && !kp_parse_number(value, &number))
        return kp_error_usage("%s: takes numbers, not '%s'", tag_names[tag], value);
    if (tag == KP_TAG_CPU && !kp_same_word(value, "all") && value[strspn(value, "0123456789-")])
        return kp_error_usage("cpu: takes numbers and ranges such as 0,2-3, not '%s'", value);
    if (tag == KP_TAG_CONTEXT && find_context(value) < 0)
        return kp_error_usage(
            "there is no context '%s'; use hardirq, softirq, kthread, process, idle or unknown",
            value);
    if (tag == KP_TAG_BUILD &&
        (strlen(value) < 4 || value[strspn(value, "0123456789abcdefABCDEF")]))
        return kp_error_usage("build: takes at least the first 4 digits of a build id, not '%s'",
                              value);
    return NULL;
}

static struct kp_error *unknown_tag(const char *name)
{
    struct kp_suggestion suggestion = {.typed = name};

    for (size_t i = 0; i < KP_TAGS; i++)
        kp_suggestion_offer(&suggestion, tag_names[i]);
    if (suggestion.best[0])
        return kp_error_usage("there is no '%s:' to select by; did you mean %s:?", name,
                              suggestion.best);
    return kp_error_usage("there is no '%s:' to select by; use image:, build:, source:, function:, "
                          "session:, archive:, "
                          "event:, cpu:, tgid:, tid:, comm:, context: or device:",
                          name);
}

bool kp_is_build_label(const char *word)
{
    const char *at = strrchr(word, '@');

    return at && strlen(at) > 4 && !at[1 + strspn(at + 1, "0123456789abcdef")] &&
           !strchr(word, ':') && access(word, F_OK) != 0;
}

struct kp_error *kp_selection_add(struct kp_selection *selection, const char *word)
{
    KP_AUTO_FREE char *copy = kp_strdup(word);
    char *value = kp_trim(copy);

    /* A shell completes a driver's name with a slash where its source directory has that name. */
    for (size_t end = strlen(value); end > 1 && value[end - 1] == '/' && !strchr(value, ':');)
        value[--end] = '\0';
    if (kp_is_build_label(value)) {
        kp_strings_add(&selection->values[KP_TAG_BUILD], strrchr(value, '@') + 1);
        *strrchr(value, '@') = '\0';
    }
    if ((*value == '{' || kp_ends_with(value, "}")) && access(value, F_OK) != 0)
        return kp_error_usage(
            "'%s' has a brace; comparisons are { OLD } { NEW }, with spaces around each brace",
            word);
    size_t length = strcspn(value, ":/");
    bool tagged = value[length] == ':' && access(value, F_OK) != 0;
    const char *name = tagged                     ? kp_trim(strsep(&value, ":"))
                       : kp_is_bundle_name(value) ? "archive"
                                                  : "image";
    int tag = kp_same_word(name, "pid") ? KP_TAG_TGID : kp_find_word(tag_names, KP_TAGS, name);
    if (tag < 0)
        return unknown_tag(name);
    struct kp_strings *values = &selection->values[tag];
    size_t before = values->count;
    if (tag == KP_TAG_SINCE || tag == KP_TAG_UNTIL ||
        ((tag == KP_TAG_ARCHIVE || tag == KP_TAG_IMAGE) && access(value, F_OK) == 0))
        kp_strings_add(values, kp_trim(value));
    else
        kp_strings_add_list(values, value);
    if (values->count == before)
        return kp_error_usage("'%s' selects nothing; write %s:VALUE", word, tag_names[tag]);
    for (size_t i = before; i < values->count; i++)
        KP_TRY(check_value((enum kp_tag)tag, values->at[i]));
    return NULL;
}

struct kp_error *kp_selection_add_all(struct kp_selection *selection,
                                      const struct kp_strings *words)
{
    KP_EACH(word, words)
        KP_TRY(kp_selection_add(selection, *word));
    return NULL;
}

struct kp_error *kp_selection_set_measure(struct kp_selection *selection,
                                          const struct kp_measure_options *options)
{
    selection->idle_waits = options->idle_waits;
    return kp_measure_choose(options, &selection->measure);
}

struct kp_error *kp_selection_check(const struct kp_selection *selection)
{
    static const char *const styles[] = {"none", "normal", "smart"};
    const char *style = selection->options->demangle;

    if (style && kp_find_word(styles, KP_COUNT(styles), style) < 0)
        return kp_error_usage("--demangle takes none, normal or smart, not '%s'", style);
    return NULL;
}

bool kp_has_braces(const struct kp_strings *words)
{
    return kp_strings_contain(words, "{") || kp_strings_contain(words, "}");
}

struct kp_error *kp_selection_add_braces(struct kp_selection sides[2],
                                         const struct kp_strings *words)
{
    int closed = 0;
    bool open = false, sound = true;

    KP_EACH(word, words) {
        bool opens = kp_equal(*word, "{"), closes = kp_equal(*word, "}");
        if (opens || closes) {
            sound &= open == closes && closed < 2;
            open = opens;
            closed += closes;
        }
        for (int i = 0; i < 2 && !opens && !closes; i++)
            if (!open || i == closed)
                KP_TRY(kp_selection_add(&sides[i], *word));
    }
    return sound && closed == 2
               ? NULL
               : kp_error_usage(
                     "write a comparison as { OLD } { NEW }, with spaces around each brace");
}

struct kp_selection kp_selection_copy(const struct kp_selection *selection)
{
    struct kp_selection copy = *selection;

    memset(copy.values, 0, sizeof copy.values);
    for (size_t i = 0; i < KP_TAGS; i++)
        KP_EACH(value, &selection->values[i])
            kp_strings_add(&copy.values[i], *value);
    return copy;
}

void kp_selection_release(struct kp_selection *selection)
{
    for (size_t i = 0; i < KP_TAGS; i++)
        kp_strings_release(&selection->values[i]);
}

static bool takes_number(const struct kp_strings *values, uint64_t number)
{
    uint64_t wanted;

    KP_EACH(value, values)
        if (!kp_parse_number(*value, &wanted) || wanted == number)
            return true;
    return !values->count;
}

static bool takes_name(const struct kp_strings *values, const char *name)
{
    KP_EACH(value, values)
        if (kp_equal(*value, name) || fnmatch(*value, name, 0) == 0)
            return true;
    return !values->count;
}

bool kp_selection_takes_event(const struct kp_selection *selection,
                              const struct kp_event_info *event)
{
    bool named = !selection->values[KP_TAG_EVENT].count;

    KP_EACH(value, &selection->values[KP_TAG_EVENT])
        named |= kp_same_word(kp_event_canonical_name(*value), event->name) ||
                 fnmatch(*value, event->name, FNM_CASEFOLD) == 0;
    return named &&
           takes_number(&selection->values[KP_TAG_COUNT],
                        event->count ? event->count : event->period) &&
           takes_number(&selection->values[KP_TAG_UNIT_MASK], event->unit_mask);
}

bool kp_selection_takes_task(const struct kp_selection *selection, const struct kp_task *task)
{
    const struct kp_strings *values = selection->values;
    bool program = kp_selection_image_tag(selection) == KP_TAG_IMAGE || !values[KP_TAG_IMAGE].count;
    bool comm = takes_name(&values[KP_TAG_COMM], *task->comm ? task->comm : "(unknown)");

    KP_EACH(value, &values[KP_TAG_IMAGE])
        program = program || fnmatch(kp_basename(*value), task->program, 0) == 0;
    /*
     * The kernel cuts a name at 15 bytes, and numbers its threads: "ksoftirqd" means "ksoftirqd/3".
     */
    size_t length = strlen(task->comm), stem = strcspn(task->comm, "/");
    KP_EACH(value, &values[KP_TAG_COMM])
        comm |= (length == sizeof task->comm - 1 && kp_starts_with(*value, task->comm)) ||
                (strlen(*value) == stem && kp_starts_with(task->comm, *value));
    return program && comm && takes_number(&values[KP_TAG_TGID], task->tgid) &&
           takes_number(&values[KP_TAG_TID], task->tid);
}

bool kp_selection_takes_cpu(const struct kp_selection *selection, uint32_t cpu)
{
    KP_EACH(value, &selection->values[KP_TAG_CPU])
        if (kp_same_word(*value, "all") || kp_cpu_list_has(*value, cpu))
            return true;
    return !selection->values[KP_TAG_CPU].count;
}

bool kp_selection_takes_context(const struct kp_selection *selection, enum kp_context context)
{
    if (context == KP_CONTEXT_IDLE && selection->options->no_idle)
        return false;
    KP_EACH(value, &selection->values[KP_TAG_CONTEXT])
        if (find_context(*value) == (int)context)
            return true;
    return !selection->values[KP_TAG_CONTEXT].count;
}

enum kp_tag kp_selection_image_tag(const struct kp_selection *selection)
{
    return selection->values[KP_TAG_LIB_IMAGE].count ? KP_TAG_LIB_IMAGE : KP_TAG_IMAGE;
}

bool kp_selection_has_patterns(const struct kp_selection *selection)
{
    return selection->values[KP_TAG_SOURCE].count || selection->values[KP_TAG_FUNCTION].count;
}

char *kp_selection_row_filters(const struct kp_selection *selection)
{
    KP_AUTO_STRINGS struct kp_strings words = {0};

    for (size_t tag = 0; tag < KP_TAGS; tag++)
        KP_EACH(value, &selection->values[tag])
            if (tag >= KP_TAG_EVENT || tag == KP_TAG_IMAGE_EXCLUDE || tag == KP_TAG_LIB_IMAGE ||
                tag == KP_TAG_LIB_IMAGE_EXCLUDE)
                kp_vec_push(&words, kp_format("%s:%s", tag_names[tag], *value));
    if (selection->options->no_idle)
        kp_strings_add(&words, "--no-idle");
    if (selection->options->exclude_dependent)
        kp_strings_add(&words, "--exclude-dependent");
    return kp_strings_join(&words, " ");
}
