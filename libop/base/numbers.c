#include "base/numbers.h"

bool kp_parse_number(const char *text, uint64_t *value)
{
    KP_AUTO_FREE char *copy = kp_strdup(text);
    const char *at = kp_trim(copy);
    bool hex = strncasecmp(at, "0x", 2) == 0;
    unsigned base = hex ? 16 : 10;

    if (hex)
        at += 2;
    *value = 0;
    if (!isxdigit((unsigned char)*at))
        return false;
    for (; *at; at++) {
        if (!hex && (*at == ',' || *at == '_') && strspn(at + 1, "0123456789") == 3)
            continue;
        int letter = tolower((unsigned char)*at);
        if (!isdigit(letter) && !(hex && isxdigit(letter)))
            return false;
        unsigned digit = (unsigned)(isdigit(letter) ? letter - '0' : letter - 'a' + 10);
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit, value))
            return false;
    }
    return true;
}

bool kp_scan_decimal(const char **text, double *value)
{
    size_t length = strspn(*text, "0123456789.");
    KP_AUTO_FREE char *digits = kp_strndup(*text, length);
    char *end;

    *value = strtod(digits, &end);
    *text += length;
    *text += strspn(*text, " ");
    return length && !*end && *value < 1e19;
}

bool kp_parse_percent(const char *text, double *value)
{
    KP_AUTO_FREE char *copy = kp_strdup(text);
    const char *at = kp_trim(copy);

    return kp_scan_decimal(&at, value) && (!*at || kp_equal(at, "%"));
}

bool kp_parse_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "kmgt";
    KP_AUTO_FREE char *copy = kp_strdup(text);
    const char *at = kp_trim(copy);
    double value;

    if (!kp_scan_decimal(&at, &value))
        return false;
    const char *unit = *at ? strchr(units, tolower((unsigned char)*at)) : NULL;
    if (unit) {
        value *= (double)(1ULL << (10 * (unit - units + 1)));
        at += 1 + (tolower((unsigned char)at[1]) == 'i');
    }
    if (value >= 1e18)
        return false;
    *bytes = (uint64_t)value;
    return !*at || kp_same_word(at, "b");
}

bool kp_parse_switch(const char *text, bool *value)
{
    static const char *const words[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};
    KP_AUTO_FREE char *copy = kp_strdup(text);
    int found = kp_find_word(words, KP_COUNT(words), kp_trim(copy));

    *value = found % 2 == 1;
    return found >= 0;
}
