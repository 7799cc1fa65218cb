#include "cli/options.h"

#include <assert.h>
#include <errno.h>
#include <popt.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/suggestion.h"
#include "base/unicode.h"
#include "cli/perf_habits.h"
#include "cli/progress.h"
#include "cli/terminal.h"

static const struct kp_option common_options[] = {
    {"session-dir", 0, KP_OPTION_TEXT, offsetof(struct kp_cli, session_dir), "DIR",
     "where profiles are kept (" KP_DEFAULT_SESSION_DIR ")"},
    {"help", '?', KP_OPTION_IGNORED, 0, NULL, "show this help"},
    {"version", 'v', KP_OPTION_IGNORED, 0, NULL, "show the version"},
    {0},
};

static const struct kp_option pager_options[] = {
    {"no-pager", 0, KP_OPTION_IGNORED, 0, NULL, "on a terminal, print long output with no pager"},
    {0},
};

static const struct kp_option short_help = {"help", 'h', KP_OPTION_IGNORED, 0, NULL, NULL};

struct bound_option {
    const struct kp_option *option;
    void *value;
};

typedef KP_VEC(struct bound_option) option_list;

/* `name` may be NULL, and `letter` 0. */
static bool has_option(const option_list *list, const char *name, char letter)
{
    KP_EACH(bound, list)
        if ((name && kp_equal(bound->option->name, name)) ||
            (letter && bound->option->letter == letter))
            return true;
    return false;
}

static void list_group(option_list *list, struct kp_option_group group)
{
    for (const struct kp_option *option = group.options; option && option->name; option++) {
        assert(!has_option(list, option->name, option->letter));
        kp_vec_push(list, (struct bound_option){.option = option,
                                                .value = (char *)group.settings + option->offset});
    }
}

static option_list list_options(struct kp_cli *cli)
{
    option_list list = {0};

    for (size_t i = 0; i < KP_COUNT(cli->groups); i++)
        list_group(&list, cli->groups[i]);
    if (cli->manner == KP_CLI_PAGED)
        list_group(&list, (struct kp_option_group){.options = pager_options, .settings = cli});
    list_group(&list, (struct kp_option_group){.options = common_options, .settings = cli});
    if (!has_option(&list, NULL, 'h'))
        kp_vec_push(&list, (struct bound_option){.option = &short_help, .value = cli});
    return list;
}

static bool needs_argument(const struct kp_option *option)
{
    return option->argument && option->argument[0] != '[';
}

static bool add_places(struct kp_strings *places, const char *text)
{
    if (access(text, F_OK) == 0) /* even with a comma in its name */
        kp_strings_add(places, text);
    else
        kp_strings_add_list(places, text);
    KP_EACH(place, places)
        if (access(*place, F_OK) != 0)
            return false;
    return true;
}

/* Returns NULL, or what was expected in place of `text`. */
static const char *store(struct bound_option bound, const char *text)
{
    if (!text)
        text = bound.option->type == KP_OPTION_FLAG ? "1" : "";
    switch (bound.option->type) {
    case KP_OPTION_FLAG:
        return kp_parse_switch(text, bound.value) ? NULL : "no value, or 0 or 1";
    case KP_OPTION_TEXT:
        kp_replace_string(bound.value, kp_strdup(text));
        return NULL;
    case KP_OPTION_LIST:
        kp_strings_add_list(bound.value, text);
        return NULL;
    case KP_OPTION_PLACES:
        return add_places(bound.value, text) ? NULL : "directories that exist";
    case KP_OPTION_REPEATED:
        kp_strings_add(bound.value, text);
        return NULL;
    case KP_OPTION_NUMBER:
        return kp_parse_number(text, bound.value) ? NULL : "a whole number";
    case KP_OPTION_SIZE:
        return kp_parse_size(text, bound.value) ? NULL : "a size such as 500M or 1.5GiB";
    case KP_OPTION_DURATION:
        return kp_parse_duration(text, bound.value) ? NULL : "a time such as 5, 500ms or 10m";
    case KP_OPTION_PERCENT:
        return kp_parse_percent(text, bound.value) ? NULL : "a percentage such as 0.5";
    default:
        return NULL;
    }
}

static struct kp_error *apply(struct kp_cli *cli, struct bound_option bound, const char *text)
{
    const struct kp_option *option = bound.option;

    if (option->type == KP_OPTION_REPLACED)
        return kp_error_usage("kprof has no --%s here; use %s", option->name, option->help);
    if (needs_argument(option) && (!text || !*text))
        return kp_error_usage("--%s needs a value: --%s=%s", option->name, option->name,
                              option->argument);
    KP_TRY(kp_perf_refuse_input(option->name, kp_text_or(text, "")));
    const char *expected = store(bound, text);
    if (expected)
        return kp_error_usage("--%s takes %s, not '%s'", option->name, expected, text);
    if (text)
        kp_vec_push(&cli->given, kp_format("--%s=%s", option->name, text));
    else
        kp_vec_push(&cli->given, kp_format("--%s", option->name));
    return NULL;
}

static struct kp_error *unknown_option(const option_list *list, const char *typed)
{
    KP_AUTO_FREE char *name = kp_strndup(typed, strcspn(typed, "="));
    struct kp_suggestion suggestion = {.typed = name + strspn(name, "-")};

    KP_EACH(bound, list)
        kp_suggestion_offer(&suggestion, bound->option->name);
    if (suggestion.best[0])
        return kp_error_usage("unknown option '%s'; did you mean --%s?", name, suggestion.best);
    return kp_error_usage("unknown option '%s'; --help lists the options", name);
}

static struct kp_error *refuse_habit(const struct kp_perf_habit *habit)
{
    const char letter[] = {'-', habit->letter, '/', '\0'};

    return kp_error_usage("%s--%s is perf's; %s", habit->letter ? letter : "", habit->name,
                          habit->answer);
}

struct kp_error *kp_cli_set(struct kp_cli *cli, const char *name, const char *value)
{
    KP_AUTO_VEC option_list list = list_options(cli);

    KP_EACH(bound, &list)
        if (kp_same_word(bound->option->name, name))
            return apply(cli, *bound, value);
    for (const struct kp_perf_habit *habit = kp_perf_habits; habit->name; habit++)
        if (habit->answer && kp_equal(habit->name, name) && has_option(&list, habit->beside, 0))
            return refuse_habit(habit);
    return unknown_option(&list, name);
}

static size_t count_habits(void)
{
    size_t count = 0;

    while (kp_perf_habits[count].name)
        count++;
    return count;
}

/* They follow the command's own options, and popt takes the first that matches. */
static void add_habits(struct poptOption *entry, const option_list *list)
{
    for (const struct kp_perf_habit *habit = kp_perf_habits; habit->name; habit++)
        if (has_option(list, habit->beside, 0))
            *entry++ = (struct poptOption){
                .longName = habit->name,
                .shortName = (char)(has_option(list, NULL, habit->letter) ? '\0' : habit->letter),
                .argInfo = habit->argument ? POPT_ARG_STRING : POPT_ARG_NONE,
                .val = (int)list->count + 1 + (int)(habit - kp_perf_habits)};
}

static struct kp_error *follow_habit(struct kp_cli *cli, const struct kp_perf_habit *habit)
{
    assert(!habit->means || !habit->answer);
    if (habit->answer)
        return refuse_habit(habit);
    if (habit->means)
        return kp_cli_set(cli, habit->means, NULL);
    return NULL;
}

static struct poptOption *popt_table(const option_list *list)
{
    struct poptOption *table = KP_NEW_ARRAY(struct poptOption, list->count + count_habits() + 1);

    for (size_t i = 0; i < list->count; i++) {
        const struct kp_option *option = list->at[i].option;
        bool needed = needs_argument(option);
        table[i] = (struct poptOption){
            .longName = option->name,
            .shortName = option->letter,
            .argInfo = (needed ? POPT_ARG_STRING : POPT_ARG_NONE) |
                       (option->help ? 0 : POPT_ARGFLAG_DOC_HIDDEN),
            .val = (int)i + 1,
            .descrip = option->help,
            .argDescrip = needed ? option->argument : NULL,
        };
    }
    add_habits(table + list->count, list);
    return table;
}

/*
 * popt's optional arguments swallow the next word, so options that take one after '=' are
 * declared to take none, and popt's complaint about the value is where they get it.
 */
static struct kp_error *handle_complaint(struct kp_cli *cli, poptContext context,
                                         const option_list *list, int code)
{
    const char *typed = poptBadOption(context, POPT_BADOPTION_NOALIAS);

    if (code == POPT_ERROR_NOARG)
        return kp_error_usage("%s needs a value; see --help", typed);
    if (!kp_starts_with(typed, "--") ||
        (code != POPT_ERROR_UNWANTEDARG && code != POPT_ERROR_BADOPT))
        return unknown_option(list, typed);
    const char *equals = strchrnul(typed, '=');
    KP_AUTO_FREE char *name = kp_strndup(typed + 2, (size_t)(equals - typed - 2));
    return kp_cli_set(cli, name, *equals ? equals + 1 : NULL);
}

static struct kp_error *read_arguments(struct kp_cli *cli, poptContext context,
                                       const option_list *list)
{
    for (int code; (code = poptGetNextOpt(context)) != -1;) {
        KP_AUTO_FREE char *value = poptGetOptArg(context);
        if (code > 0 && (size_t)code <= list->count) {
            struct bound_option bound = list->at[code - 1];
            KP_TRY(apply(cli, bound, needs_argument(bound.option) ? value : NULL));
        } else if (code > 0) {
            KP_TRY(follow_habit(cli, &kp_perf_habits[(size_t)code - list->count - 1]));
        } else {
            KP_TRY(handle_complaint(cli, context, list, code));
        }
    }
    for (const char *word; (word = poptGetArg(context));)
        kp_strings_add(&cli->words, word);
    if (cli->words.count && !cli->takes_words && !cli->takes_command)
        return kp_error_usage("unexpected argument '%s'; see --help", cli->words.at[0]);
    return NULL;
}

static void print_message(void *context, const char *message)
{
    const struct kp_cli *cli = context;
    KP_AUTO_FREE char *text = kp_printable(message);

    kp_progress_print(cli->name, text);
}

static void print_help(const struct kp_cli *cli, const option_list *list)
{
    printf("Usage: %s %s\n%s\n\nOptions:\n", cli->name, cli->usage, cli->summary);
    KP_EACH(bound, list) {
        const struct kp_option *option = bound->option;
        if (!option->help || option->type == KP_OPTION_REPLACED)
            continue;
        KP_AUTO_BUF struct kp_buf form = {0};

        if (option->letter)
            kp_buf_printf(&form, "-%c, --%s", option->letter, option->name);
        else
            kp_buf_printf(&form, "    --%s", option->name);
        if (needs_argument(option))
            kp_buf_printf(&form, "=%s", option->argument);
        else if (option->argument)
            kp_buf_printf(&form, "[=%s", option->argument + 1);
        printf("  %-28s  %s\n", kp_buf_text(&form), option->help);
    }
}

struct kp_error *kp_cli_parse(struct kp_cli *cli, int argc, char **argv)
{
    KP_AUTO_VEC option_list list = list_options(cli);
    KP_AUTO_FREE struct poptOption *table = popt_table(&list);

    cli->notes = (struct kp_notes){.emit = print_message, .context = cli};
    poptContext context =
        kp_allocated(poptGetContext(NULL, argc, (const char **)(void *)argv, table,
                                    cli->takes_command ? POPT_CONTEXT_POSIXMEHARDER : 0));
    struct kp_error *error = read_arguments(cli, context, &list);
    const char *usual_dir = getenv("KPROF_SESSION_DIR");

    poptFreeContext(context);
    if (!cli->session_dir && usual_dir && *usual_dir)
        cli->session_dir = kp_strdup(usual_dir);
    cli->finished = !error && (kp_cli_gave(cli, "help") || kp_cli_gave(cli, "version"));
    if (cli->finished && kp_cli_gave(cli, "help"))
        print_help(cli, &list);
    else if (cli->finished)
        printf("%s (kprof) %s\n", cli->name, PACKAGE_VERSION);
    return error;
}

static bool is_given_as(const char *given, const char *name)
{
    return kp_starts_with(given + 2, name) && strchr("=", given[2 + strlen(name)]);
}

bool kp_cli_gave(const struct kp_cli *cli, const char *name)
{
    KP_EACH(given, &cli->given)
        if (is_given_as(*given, name))
            return true;
    return false;
}

bool kp_option_table_has(const struct kp_option *table, const char *given)
{
    for (const struct kp_option *option = table; option->name; option++)
        if (is_given_as(given, option->name))
            return true;
    return false;
}

const char *kp_cli_session_dir(const struct kp_cli *cli)
{
    if (!cli->session_dir)
        return kp_default_session_dir();
    return cli->session_dir;
}

void kp_cli_release(struct kp_cli *cli)
{
    KP_AUTO_VEC option_list list = list_options(cli);

    KP_EACH(bound, &list) {
        if (bound->option->type == KP_OPTION_TEXT)
            kp_replace_string(bound->value, NULL);
        if (bound->option->type == KP_OPTION_LIST || bound->option->type == KP_OPTION_PLACES ||
            bound->option->type == KP_OPTION_REPEATED)
            kp_strings_release(bound->value);
    }
    kp_strings_release(&cli->words);
    kp_strings_release(&cli->given);
}

int kp_cli_finish(struct kp_cli *cli, struct kp_error *error)
{
    if (!error && (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        error = kp_error_os(errno, "cannot write the output");
    kp_progress_stop();
    kp_terminal_show_output();
    int status = cli->status;

    if (error) {
        status = error->usage ? 2 : 1;
        print_message(cli, error->message);
    }
    kp_error_destroy(error);
    kp_cli_release(cli);
    return status;
}

int kp_cli_main(struct kp_cli *cli, int argc, char **argv,
                struct kp_error *(*run)(struct kp_cli *, void *), void *settings)
{
    struct kp_error *error = kp_cli_parse(cli, argc, argv);

    if (error || cli->finished)
        return kp_cli_finish(cli, error);
    if (cli->manner != KP_CLI_DIRECT && kp_terminal_width(stdout)) {
        kp_terminal_hold_output(cli->manner == KP_CLI_PAGED && !kp_cli_gave(cli, "no-pager"));
        kp_progress_watch(cli->name);
    }
    return kp_cli_finish(cli, run(cli, settings));
}
