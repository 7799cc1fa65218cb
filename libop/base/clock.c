#include "base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "base/numbers.h"

uint64_t kp_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * KP_SECOND + (uint64_t)now.tv_nsec;
}

static uint64_t namespace_offset;

/* time_namespaces(7), since Linux 5.6. The file tells of the namespace that children would get. */
__attribute__((constructor)) static void read_namespace_offset(void)
{
    char own[64] = "", childrens[64] = "", line[64], *rest;

    if (readlink("/proc/self/ns/time", own, sizeof own - 1) <= 0 ||
        readlink("/proc/self/ns/time_for_children", childrens, sizeof childrens - 1) <= 0 ||
        !kp_equal(own, childrens))
        return;
    FILE *file = fopen("/proc/self/timens_offsets", "re");

    if (file && fgets(line, sizeof line, file)) {
        namespace_offset = (uint64_t)strtoll(strchrnul(line, ' '), &rest, 10) * KP_SECOND;
        namespace_offset += strtoull(rest, NULL, 10);
    }
    if (file)
        fclose(file);
}

uint64_t kp_monotonic(void)
{
    return kp_clock(CLOCK_MONOTONIC) - namespace_offset;
}

static uint64_t booted_at; /* by the clock that was set, or 0 */

uint64_t kp_wall_clock(void)
{
    if (booted_at)
        return booted_at + kp_clock(CLOCK_BOOTTIME);
    return kp_clock(CLOCK_REALTIME);
}

void kp_wall_clock_set(uint64_t now)
{
    booted_at = now - kp_clock(CLOCK_BOOTTIME);
}

uint64_t kp_wall_clock_lead(void)
{
    if (!booted_at)
        return 0;
    return kp_wall_clock() - kp_clock(CLOCK_REALTIME);
}

/* The nanoseconds in the unit at *text, which is moved past it; 0 for an unknown unit. */
static double scan_unit(const char **text)
{
    static const struct {
        const char *spellings;
        double size;
    } units[] = {
        {" ns ", 1},
        {" us usec ", 1e3},
        {" ms msec ", 1e6},
        {"  s sec secs second seconds ", 1e9},
        {" m min mins minute minutes ", 60e9},
        {" h hr hrs hour hours ", 3600e9},
        {" d day days ", 86400e9},
        {" w week weeks ", 604800e9},
    };
    int length = 0;
    while (isalpha((unsigned char)(*text)[length]))
        length++;
    KP_AUTO_FREE char *word = kp_format(" %.*s ", length, *text);
    *text += length;
    *text += strspn(*text, " ");
    for (size_t i = 0; i < KP_COUNT(units); i++)
        if (strcasestr(units[i].spellings, word))
            return units[i].size;
    return 0;
}

bool kp_parse_duration(const char *text, uint64_t *duration)
{
    KP_AUTO_FREE char *copy = kp_strdup(text);
    const char *at = kp_trim(copy);
    double total = 0;

    do {
        double value, unit;
        if (!kp_scan_decimal(&at, &value) || (unit = scan_unit(&at)) == 0)
            return false;
        total += value * unit;
    } while (*at);
    if (total >= 9e18)
        return false;
    *duration = (uint64_t)(total + 0.5);
    return true;
}

/* Reads "HH:MM[:SS[.fraction]]" and returns what follows it, or NULL. */
static const char *scan_time_of_day(const char *text, struct tm *fields, uint64_t *fraction)
{
    const char *rest = strptime(text, "%H:%M", fields);
    double seconds = 0;

    if (rest && *rest == ':') {
        rest++;
        if (!kp_scan_decimal(&rest, &seconds) || seconds >= 61)
            return NULL;
    }
    *fraction = (uint64_t)(seconds * 1e9 + 0.5);
    if (!rest)
        return NULL;
    return rest + strspn(rest, " ");
}

static bool add_moment(kp_moments *moments, time_t seconds, uint64_t fraction)
{
    if (seconds < 0 || (int64_t)seconds > 9000000000)
        return false;
    kp_vec_push(moments, (uint64_t)seconds * KP_SECOND + fraction);
    return true;
}

/* In autumn the clock shows an hour twice, and in spring it skips one. */
static bool add_local_time(kp_moments *moments, struct tm shown, uint64_t fraction)
{
    bool found = false;

    for (int summer = 1; summer >= 0; summer--) {
        struct tm fields = shown;

        fields.tm_isdst = summer;
        time_t seconds = mktime(&fields);

        if (fields.tm_isdst == summer)
            found |= add_moment(moments, seconds, fraction);
    }
    shown.tm_isdst = -1;
    return found || add_moment(moments, mktime(&shown), fraction);
}

static bool parse_zone(const char *zone, long *offset)
{
    struct tm fields = {0};
    const char *rest = kp_same_word(zone, "UTC") ? "" : strptime(zone, "%z", &fields);

    *offset = fields.tm_gmtoff;
    return rest && !*rest;
}

/* strptime() takes any day up to 31, and mktime() would carry 30 February over into March. */
static bool is_in_calendar(struct tm date)
{
    int day = date.tm_mday;

    timegm(&date);
    return date.tm_mday == day;
}

static void set_date(struct tm *fields, uint64_t day, bool local, long offset)
{
    time_t seconds = (time_t)(day / KP_SECOND) + offset;
    struct tm date;

    if (local)
        localtime_r(&seconds, &date);
    else
        gmtime_r(&seconds, &date);
    fields->tm_year = date.tm_year;
    fields->tm_mon = date.tm_mon;
    fields->tm_mday = date.tm_mday;
}

static bool parse_calendar(const char *text, uint64_t day, kp_moments *moments)
{
    struct tm fields = {0};
    uint64_t fraction = 0;
    long offset = 0;
    const char *rest = strptime(text, "%Y-%m-%d", &fields);
    bool dated = rest;

    if (dated && !is_in_calendar(fields))
        return false;
    if (!dated)
        rest = scan_time_of_day(text, &fields, &fraction);
    else if (*rest)
        rest = scan_time_of_day(rest + (*rest == 'T'), &fields, &fraction);
    if (!rest || (*rest && !parse_zone(rest, &offset)))
        return false;
    if (!dated)
        set_date(&fields, day, !*rest, offset);
    if (*rest)
        return add_moment(moments, timegm(&fields) - offset, fraction);
    return add_local_time(moments, fields, fraction);
}

bool kp_parse_moment(const char *text, uint64_t now, uint64_t day, kp_moments *moments)
{
    KP_AUTO_FREE char *copy = kp_strdup(text);
    char *at = kp_trim(copy);
    size_t length = strlen(at);
    uint64_t moment = now, age = 0;

    if (*at == '@') {
        if (!kp_parse_duration(at + 1, &moment))
            return false;
    } else if (length > 3 && kp_same_word(at + length - 3, "ago")) {
        at[length - 3] = '\0';
        if (!kp_parse_duration(at, &age))
            return false;
    } else if (!kp_same_word(at, "now")) {
        return parse_calendar(at, day, moments);
    }
    kp_vec_push(moments, moment - KP_MIN(age, moment));
    return true;
}

struct kp_short_text kp_duration_text(double nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    struct kp_short_text result;
    size_t unit = 0;

    for (; nanoseconds >= 999.5 && unit + 1 < KP_COUNT(units); unit++)
        nanoseconds /= 1000;
    int decimals = 2; /* for three digits in all */

    if (unit == 0 || nanoseconds >= 99.95)
        decimals = 0;
    else if (nanoseconds >= 9.995)
        decimals = 1;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, nanoseconds, units[unit]);
    return result;
}

struct kp_short_text kp_moment_text(uint64_t moment)
{
    struct kp_short_text result;
    time_t seconds = (time_t)(moment / KP_SECOND);
    struct tm fields;
    size_t length =
        strftime(result.text, sizeof result.text, "%F %T", localtime_r(&seconds, &fields));

    snprintf(result.text + length, sizeof result.text - length, ".%03u",
             (unsigned)(moment % KP_SECOND / KP_MILLISECOND));
    return result;
}

struct kp_short_text kp_zoned_moment_text(uint64_t moment)
{
    struct kp_short_text result = kp_moment_text(moment);
    time_t seconds = (time_t)(moment / KP_SECOND);
    size_t length = strlen(result.text);
    struct tm fields;

    strftime(result.text + length, sizeof result.text - length, " %z",
             localtime_r(&seconds, &fields));
    return result;
}
