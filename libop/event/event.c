#include "event/event.h"

#include <assert.h>
#include <ctype.h>

#include "base/numbers.h"

#define GRAMMAR                                                                                    \
    "write NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]], as in CPU_CLK_UNHALTED:100000 or cycles:997hz"
#define SHORTEST_TIMER_PERIOD 10000 /* as in perf_swevent_start_hrtimer() */

enum field {
    COUNT,
    MASK,
    KERNEL,
    USER,
    FIELDS
};

struct spec {
    struct kp_event *event;
    enum field next;
    const char *mask_name;
};

/* A number as C would read it: OProfile's command lines may hold octal unit masks. */
static bool parse_c_number(const char *text, uint64_t *value)
{
    if (text[0] != '0' || text[strspn(text, "01234567")] || strlen(text) > 20)
        return kp_parse_number(text, value);
    *value = strtoull(text, NULL, 8);
    return true;
}

static bool parse_count(char *text, struct kp_event_info *info)
{
    size_t length = strlen(text);

    if (length < 3 || !kp_same_word(text + length - 2, "hz"))
        return parse_c_number(text, &info->count) && info->count && info->count <= INT64_MAX;
    const char *at = text;
    double rate;
    if (!kp_scan_decimal(&at, &rate) || (!kp_same_word(at, "hz") && !kp_same_word(at, "khz")))
        return false;
    if (kp_same_word(at, "khz"))
        rate *= 1000;
    info->rate = rate <= 1e6 ? (uint64_t)rate : 0;
    return info->rate;
}

static bool is_modifiers(const char *text)
{
    return *text && !text[strspn(text, "ukpUKP")];
}

static void apply_modifiers(const char *letters, struct kp_event *event)
{
    uint32_t levels = 0;

    for (; *letters; letters++) {
        int letter = tolower((unsigned char)*letters);

        if (letter == 'k')
            levels |= KP_EVENT_KERNEL;
        else if (letter == 'u')
            levels |= KP_EVENT_USER;
        else if (letter == 'p' && event->precise < 3)
            event->precise++;
    }
    if (levels)
        event->info.flags = levels;
}

static bool parse_level(const char *text, uint32_t level, struct kp_event_info *info)
{
    bool counted;
    bool valid = kp_parse_switch(text, &counted);

    if (counted)
        info->flags |= level;
    else
        info->flags &= ~level;
    return valid;
}

static struct kp_error *parse_field(struct spec *spec, char *text)
{
    struct kp_event_info *info = &spec->event->info;
    bool word = isalpha((unsigned char)*text);

    if (is_modifiers(text)) {
        apply_modifiers(text, spec->event);
        return NULL;
    }
    if (word && spec->next <= MASK && !spec->mask_name) {
        spec->mask_name = text;
        if (spec->next == MASK)
            spec->next++;
        return NULL;
    }
    enum field field = spec->next++;
    if (field >= FIELDS)
        return kp_error_usage("too many fields");
    if (*text && field == COUNT && !parse_count(text, info))
        return kp_error_usage("'%s' is neither a count above 0 nor a rate up to 1000khz", text);
    if (*text && field == MASK &&
        (!parse_c_number(text, &info->unit_mask) || info->unit_mask > 0xff))
        return kp_error_usage("'%s' is not a unit mask", text);
    if (*text && field >= KERNEL &&
        !parse_level(text, field == KERNEL ? KP_EVENT_KERNEL : KP_EVENT_USER, info))
        return kp_error_usage("'%s' should be 0 or 1", text);
    return NULL;
}

static struct kp_error *settle_period(struct kp_event_info *info)
{
    if (info->count)
        info->period = info->count;
    else if (info->rate)
        info->period = 0;
    else if (!info->period)
        info->rate = KP_DEFAULT_RATE;
    if (info->unit != KP_UNIT_TIME)
        return NULL;
    if (info->rate)
        info->period = KP_SECOND / info->rate;
    if (info->period < SHORTEST_TIMER_PERIOD)
        return kp_error_usage(
            "the timer's count is in nanoseconds and cannot go below %d (100khz); try %s:10khz",
            SHORTEST_TIMER_PERIOD, info->name);
    return NULL;
}

/* Cuts the name off a specification. It may start with one of libpfm4's PMUs, as in "skl::". */
static char *cut_name(char *text, char **rest)
{
    char *pmu_end = strstr(text, "::");
    bool has_pmu = pmu_end && pmu_end == strchr(text, ':') && isalpha((unsigned char)pmu_end[2]) &&
                   pmu_end[2 + strspn(pmu_end + 2, "ukp")];

    *rest = has_pmu ? pmu_end + 2 : text;
    strsep(rest, ":");
    return kp_trim(text);
}

/*
 * A tracepoint's name stands where a unit mask's could, and may start with a digit: 9p:9p_fid_ref.
 */
static bool starts_with_word(const char *fields)
{
    KP_AUTO_FREE char *copy = kp_strndup(fields, strcspn(fields, ":"));
    char *first = kp_trim(copy);

    if (isalpha((unsigned char)*first))
        return !is_modifiers(first);
    return strchr(first, '_') && !parse_count(first, &(struct kp_event_info){0}) &&
           strpbrk(first, "ghijlmnopqrstuvwy");
}

static struct kp_error *parse_fields(struct spec *spec, char *fields)
{
    for (char *field; (field = strsep(&fields, ":"));)
        KP_TRY(parse_field(spec, kp_trim(field)));
    return NULL;
}

struct kp_error *kp_event_parse(const char *text, struct kp_event *event)
{
    KP_AUTO_FREE char *copy = kp_strdup(text);
    char *fields, *name = cut_name(copy, &fields);
    struct spec spec = {.event = event};

    memset(event, 0, sizeof *event);
    event->info.flags = KP_EVENT_KERNEL | KP_EVENT_USER;
    if (fields && starts_with_word(fields))
        spec.mask_name = kp_trim(strsep(&fields, ":"));
    KP_TRY(
        kp_error_advise(kp_error_prefix(parse_fields(&spec, fields), "event '%s'", text), GRAMMAR));
    if (!event->info.flags)
        return kp_error_usage(
            "event '%s' counts neither kernel nor user code; set one of them to 1", text);
    if (event->precise)
        event->info.flags |= KP_EVENT_PRECISE;
    KP_TRY(kp_event_resolve(name, spec.mask_name, event));
    KP_TRY(settle_period(&event->info));
    assert(event->info.period || event->info.rate);
    return NULL;
}
