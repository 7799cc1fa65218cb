#include <errno.h>
#include <stdio.h>

#include "cli/options.h"
#include "event/event.h"
#include "event/tracepoint.h"

struct settings {
    bool all;
};

static const struct kp_option options[] = {
    {"all", 'a', KP_OPTION_FLAG, offsetof(struct settings, all), NULL,
     "also list the portable events that this machine lacks"},
    {"check-events", 'e', KP_OPTION_IGNORED, 0, NULL, NULL},
    {"get-default-event", 'd', KP_OPTION_REPLACED, 0, NULL,
     "kp_events cycles, which checks the default event"},
    {"get-cpu-type", 'r', KP_OPTION_REPLACED, 0, NULL, "lscpu"},
    {0},
};

static const char *availability(const struct kp_event *event)
{
    int code = kp_event_try(event);

    if (!code)
        return "yes";
    if (code == EACCES || code == EPERM)
        return "as root?";
    if (event->info.unit == KP_UNIT_CYCLES)
        return "by timer";
    return "no";
}

static void print_event(void *context, const char *name, const char *aliases, const char *text)
{
    struct settings *settings = context;
    struct kp_event event;
    /* Some of a model's events need a unit mask to be of use, so they cannot be tried alone. */
    const char *works = "with mask";

    if (kp_succeeded(kp_event_parse(name, &event)))
        works = availability(&event);
    if (!settings->all && kp_equal(works, "no"))
        return;
    printf("%-29s %-10s %s", name, works, text);
    if (*aliases)
        printf(" (also %s)", aliases);
    putchar('\n');
}

static struct kp_error *check_event(struct kp_cli *cli, const char *spec)
{
    struct kp_event event;

    KP_TRY(kp_event_parse(spec, &event));
    const char *works = availability(&event);

    printf("%s: type %u, config %#jx, ", event.info.name, event.type, (uintmax_t)event.config);
    if (event.info.period)
        printf("%ju %s", (uintmax_t)event.info.period, kp_unit_name(event.info.unit));
    else
        printf("%ju Hz", (uintmax_t)event.info.rate);
    printf("; works here: %s\n", works);
    if (kp_equal(works, "no"))
        cli->status = 1;
    return NULL;
}

/* They are not tried one by one: closing a tracepoint waits for an RCU grace period. */
static void list_tracepoints(const struct kp_cli *cli)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    kp_note_error(&cli->notes,
                  kp_error_prefix(kp_tracepoint_list(&names), "tracepoints are not listed"));
    KP_EACH(name, &names)
        printf("%-29s %-10s tracepoint\n", *name, "yes");
}

static struct kp_error *list_events(const struct kp_cli *cli, struct settings *settings)
{
    struct kp_event cycles;

    KP_TRY(kp_event_parse("cycles", &cycles));
    printf("%-29s %-10s %s\n", "event", "works here", "meaning");
    kp_event_list(settings->all || kp_event_try(&cycles) != ENOENT, print_event, settings);
    list_tracepoints(cli);
    return NULL;
}

static struct kp_error *run(struct kp_cli *cli, void *context)
{
    KP_AUTO_STRINGS struct kp_strings specs = {0};

    KP_EACH(word, &cli->words)
        kp_strings_add_list(&specs, *word);
    KP_EACH(spec, &specs)
        KP_TRY(check_event(cli, *spec));
    if (specs.count)
        return NULL;
    return list_events(cli, context);
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    struct kp_cli cli = {.name = "kp_events",
                         .manner = KP_CLI_PAGED,
                         .usage = "[OPTION]... [EVENT]...",
                         .summary =
                             "List the events that can be sampled here, or check the ones named.",
                         .groups = {{options, &settings}},
                         .takes_words = true};

    return kp_cli_main(&cli, argc, argv, run, &settings);
}
