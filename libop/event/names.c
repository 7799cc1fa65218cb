#include "event/names.h"

#include <perfmon/pfmlib.h>

#include "base/numbers.h"
#include "base/string_list.h"
#include "base/suggestion.h"
#include "event/tracepoint.h"

#define MODEL_EVENT(name, candidates, advice) {name, candidates, advice},
static const struct {
    const char *name, *candidates, *advice;
} model_events[] = {
#include "events/models.def"
};

/*
 * libpfm4's pfm_perf_encode_arg_t. Its header brings a private copy of the kernel's, which clashes.
 */
struct pfm_perf_argument {
    struct perf_event_attr *attributes;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

static void use_portable(const struct kp_portable_event *portable, struct kp_event *event)
{
    kp_copy_string(event->info.name, sizeof event->info.name, portable->name);
    event->info.unit = portable->unit;
    event->info.unit_mask = 0;
    event->info.period = portable->count;
    event->type = portable->type;
    event->config = portable->config;
}

/* "r01c2" or "0x1c2", and "cpu_atom::r01c2" for one of a hybrid CPU's PMUs. */
static bool use_raw(const char *name, struct kp_event *event)
{
    const char *pmu_end = strstr(name, "::"), *code = pmu_end ? pmu_end + 2 : name;
    KP_AUTO_FREE char *hex =
        (*code == 'r' || *code == 'R') ? kp_format("0x%s", code + 1) : kp_strdup(code);

    event->type = PERF_TYPE_RAW;
    if (strncasecmp(hex, "0x", 2) != 0 || !kp_parse_number(hex, &event->config))
        return false;
    if (pmu_end)
        kp_copy_string(event->pmu, KP_MIN(sizeof event->pmu, (size_t)(pmu_end - name) + 1), name);
    return true;
}

static bool encode(const char *name, struct kp_event_encoding *encoding)
{
    struct perf_event_attr attributes = {.size = sizeof attributes};
    struct pfm_perf_argument argument = {.attributes = &attributes, .size = sizeof argument};

    if (pfm_initialize() != PFM_SUCCESS ||
        pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &argument) !=
            PFM_SUCCESS)
        return false;
    *encoding = (struct kp_event_encoding){.type = attributes.type,
                                           .config = attributes.config,
                                           .config1 = attributes.config1,
                                           .config2 = attributes.config2};
    return true;
}

static bool is_core_pmu(int number, pfm_pmu_info_t *pmu)
{
    *pmu = (pfm_pmu_info_t){.size = sizeof *pmu};
    return pfm_get_pmu_info((pfm_pmu_t)number, pmu) == PFM_SUCCESS && pmu->is_present &&
           pmu->type == PFM_PMU_TYPE_CORE;
}

/* A name alone is encoded for the first PMU that has it, and each kind of core has its own code. */
static void encode_for_other_cores(const char *name, struct kp_event *event)
{
    size_t count = 0;
    pfm_pmu_info_t pmu;

    for (int number = 0; number < PFM_PMU_MAX && count < KP_COUNT(event->on_other_cores);
         number++) {
        if (!is_core_pmu(number, &pmu))
            continue;
        KP_AUTO_FREE char *full = kp_format("%s::%s", pmu.name, name);
        struct kp_event_encoding encoding;

        if (encode(full, &encoding) && encoding.type != event->type)
            event->on_other_cores[count++] = encoding;
    }
}

static bool use_model(const char *name, struct kp_event *event)
{
    struct kp_event_encoding encoding;

    if (!encode(name, &encoding))
        return false;
    event->type = encoding.type;
    event->config = encoding.config;
    event->config1 = encoding.config1;
    event->config2 = encoding.config2;
    encode_for_other_cores(name, event);
    return true;
}

static void offer_names(void *suggestion, const char *name, const char *aliases, const char *text)
{
    KP_AUTO_STRINGS struct kp_strings names = {0};

    (void)text;
    kp_suggestion_offer(suggestion, name);
    kp_strings_add_list(&names, aliases);
    KP_EACH(alias, &names)
        kp_suggestion_offer(suggestion, *alias);
}

static struct kp_error *use_old_name(const char *name, struct kp_event *event)
{
    for (size_t i = 0; i < KP_COUNT(model_events); i++) {
        if (!kp_same_word(model_events[i].name, name))
            continue;
        KP_AUTO_STRINGS struct kp_strings candidates = {0};
        kp_strings_add_list(&candidates, model_events[i].candidates);
        KP_EACH(candidate, &candidates)
            if (use_model(*candidate, event))
                return NULL;
        return kp_error_new("this CPU has no %s event; %s", model_events[i].name,
                            model_events[i].advice);
    }
    struct kp_suggestion suggestion = {.typed = name};
    kp_event_list(true, offer_names, &suggestion);
    if (suggestion.best[0] && suggestion.distance)
        return kp_error_usage(
            "unknown event '%s'; did you mean %s? kp_events lists what works here", name,
            suggestion.best);
    return kp_error_usage("unknown event or unit mask '%s'; kp_events lists what works here", name);
}

static struct kp_error *use_tracepoint(const char *name, struct kp_event *event)
{
    KP_AUTO_TRACEPOINT struct kp_tracepoint tracepoint = {0};

    KP_TRY(kp_tracepoint_read(name, &tracepoint));
    if (event->precise || event->info.unit_mask)
        return kp_error_usage("the tracepoint %s takes a count, and no unit mask or :p", name);
    if (strlen(tracepoint.name) >= sizeof event->info.name)
        return kp_error_usage("the name of the tracepoint %s is longer than the limit of %zu", name,
                              sizeof event->info.name - 1);
    kp_copy_string(event->info.name, sizeof event->info.name, tracepoint.name);
    event->info.flags |= KP_EVENT_TRACEPOINT;
    event->info.period = 1;
    event->type = PERF_TYPE_TRACEPOINT;
    event->config = tracepoint.id;
    return NULL;
}

/* A:B that libpfm4 does not know is a tracepoint, unless it knows A and B is a wrong unit mask. */
static bool means_tracepoint(const char *name, const char *full)
{
    struct kp_event unused;

    if (strstr(name, "::"))
        return false;
    if (kp_tracepoint_has_subsystem(name))
        return true;
    return !kp_portable_event_find(name) && !use_raw(name, &unused) && !use_model(full, &unused) &&
           pfm_find_event(name) < 0;
}

/* A mask by number is that of one kind of core. */
static void set_unit_mask(struct kp_event *event, uint64_t mask)
{
    event->config = (event->config & ~UINT64_C(0xff00)) | mask << 8;
    memset(event->on_other_cores, 0, sizeof event->on_other_cores);
}

struct kp_error *kp_event_resolve(const char *name, const char *mask_name, struct kp_event *event)
{
    const struct kp_portable_event *portable = mask_name ? NULL : kp_portable_event_find(name);
    uint64_t mask = event->info.unit_mask;

    if (portable == kp_portable_events && mask == 1) /* Intel's way to ask for reference cycles */
        portable = kp_portable_event_find("ref-cycles");
    if (portable && (!mask || mask == portable->usual_mask)) {
        use_portable(portable, event);
        return NULL;
    }
    KP_AUTO_FREE char *full = mask_name ? kp_format("%s:%s", name, mask_name) : kp_strdup(name);
    if (mask_name && means_tracepoint(name, full))
        return use_tracepoint(full, event);
    if (!use_raw(full, event) && !use_model(full, event))
        KP_TRY(use_old_name(full, event));
    if (mask && event->type != PERF_TYPE_RAW)
        return kp_error_usage("%s takes no unit mask here; write 0 in its place", name);
    if (mask)
        set_unit_mask(event, mask);
    for (char *at = full; *at; at++)
        if (*at >= 'a' && *at <= 'z') /* toupper() would depend on the locale */
            *at = (char)(*at - 'a' + 'A');
    kp_copy_string(event->info.name, sizeof event->info.name, full);
    return NULL;
}

void kp_event_list(bool models, void (*visit)(void *, const char *, const char *, const char *),
                   void *context)
{
    for (const struct kp_portable_event *portable = kp_portable_events; portable->name; portable++)
        visit(context, portable->name, portable->aliases, portable->text);
    for (int number = 0; models && pfm_initialize() == PFM_SUCCESS && number < PFM_PMU_MAX;
         number++) {
        pfm_pmu_info_t pmu;

        if (!is_core_pmu(number, &pmu))
            continue;
        for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index)) {
            pfm_event_info_t info = {.size = sizeof info};
            if (pfm_get_event_info(index, PFM_OS_NONE, &info) == PFM_SUCCESS &&
                !kp_portable_event_find(info.name))
                visit(context, info.name, "", info.desc);
        }
    }
}
