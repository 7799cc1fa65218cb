#include "view/figures.h"

#include <math.h>
#include <stdio.h>

struct kp_short_text kp_percent_text(double percent)
{
    struct kp_short_text result;

    if (percent == 0)
        snprintf(result.text, sizeof result.text, "%7d", 0);
    else if (percent <= 0.001)
        snprintf(result.text, sizeof result.text, "%7.1e", percent);
    else
        snprintf(result.text, sizeof result.text, "%7.*f", percent >= 99.99995 ? 3 : 4, percent);
    return result;
}

struct kp_short_text kp_cost_text(double weight, uint32_t unit)
{
    struct kp_short_text result = kp_duration_text(weight);
    char *space = strchr(result.text, ' ');

    if (unit == KP_UNIT_TIME && weight < 99.95)
        snprintf(result.text, sizeof result.text, "%.3gns", weight);
    else if (unit == KP_UNIT_TIME && space)
        memmove(space, space + 1, strlen(space));
    else
        snprintf(result.text, sizeof result.text, "%.*f",
                 weight < 100 && weight != floor(weight) ? 2 : 0, weight);
    return result;
}

struct kp_short_text kp_cost_with_unit(uint64_t weight, uint32_t unit)
{
    struct kp_short_text result = kp_cost_text((double)weight, unit);

    if (unit != KP_UNIT_TIME)
        snprintf(result.text, sizeof result.text, "%ju %s", (uintmax_t)weight, kp_unit_name(unit));
    return result;
}

const char *kp_plural_were(uint64_t count)
{
    return count == 1 ? " was" : "s were";
}

char *kp_position_text(const struct kp_position *position, bool long_names)
{
    if (!*position->file)
        return kp_strdup("(no location information)");
    return kp_format("%s:%u", long_names ? position->file : kp_basename(position->file),
                     position->line);
}

char *kp_inlining_text(const struct kp_line *line, bool long_names)
{
    KP_AUTO_FREE char *inner = kp_position_text(&line->inner, long_names),
                      *outer = kp_position_text(&line->outer, long_names);
    struct kp_buf text = {0};

    if (kp_line_is_from_elsewhere(line))
        kp_buf_printf(&text, "inlined %s, %s", line->inner.function, inner);
    if (kp_line_is_in_helper(line))
        kp_buf_printf(&text, "%sin %s, inlined at %s", kp_buf_separator(&text, "; "),
                      line->own.function, outer);
    return kp_buf_text(&text);
}

struct kp_short_text kp_weight_text(uint64_t weight, const struct kp_weight_info *unit)
{
    if (unit->is_time)
        return kp_duration_text((double)weight);
    if (unit->is_bytes)
        return kp_size_text(weight);
    return kp_cost_text((double)weight, KP_UNIT_EVENTS);
}

const char *kp_column_unit_name(const struct kp_profile *profile, const struct kp_column *column)
{
    const struct kp_measure_info *measure = kp_measure_info(profile->selection->measure);

    if (measure->by_event)
        return kp_unit_name(column->event.unit);
    return measure->unit->name;
}

char *kp_site_text(const struct kp_symbolizer *symbolizer, struct kp_site site)
{
    const char *name = symbolizer->functions.at[site.function].label;
    struct kp_position position = kp_site_position(symbolizer, site);

    if (!*position.file)
        return kp_strdup(name);
    return kp_format("%s (%s:%u)", name, kp_basename(position.file), position.line);
}
