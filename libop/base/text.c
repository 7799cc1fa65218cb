#include "base/text.h"

#include <ctype.h>
#include <iconv.h>
#include <stdio.h>

bool kp_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);

    return length >= tail && kp_equal(text + length - tail, suffix);
}

static int fold(char letter)
{
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

bool kp_same_word(const char *a, const char *b)
{
    while (*a && fold(*a) == fold(*b))
        a++, b++;
    return !*a && !*b;
}

int kp_find_word(const char *const *words, size_t count, const char *word)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] && kp_same_word(words[i], word))
            return (int)i;
    return -1;
}

static const char *const blanks[] = {" ", "\t", "\r", "\n", "\xc2\xa0", "\xef\xbb\xbf"};

static size_t blank_at(const char *text, bool (*test)(const char *, const char *))
{
    for (size_t i = 0; i < KP_COUNT(blanks); i++)
        if (test(text, blanks[i]))
            return strlen(blanks[i]);
    return 0;
}

char *kp_trim(char *text)
{
    for (size_t size; (size = blank_at(text, kp_starts_with));)
        text += size;
    for (size_t size; (size = blank_at(text, kp_ends_with));)
        text[strlen(text) - size] = '\0';
    return text;
}

char *kp_next_line(char **text)
{
    char *line = *text;

    if (!*line)
        return NULL;
    char *end = line + strcspn(line, "\r\n");
    *text = end + (end[0] != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    return line;
}

void kp_copy_string(char *to, size_t size, const char *from)
{
    size_t length = strnlen(from, size - 1);

    memmove(to, from, length);
    memset(to + length, 0, size - length);
}

const char *kp_basename(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

bool kp_parse_number(const char *text, uint64_t *value)
{
    KP_AUTO_FREE char *copy = kp_strdup(text);
    const char *at = kp_trim(copy);
    bool hex = strncasecmp(at, "0x", 2) == 0;

    at += hex ? 2 : 0;
    *value = 0;
    if (!isxdigit((unsigned char)*at))
        return false;
    for (; *at; at++) {
        if (!hex && (*at == ',' || *at == '_') && strspn(at + 1, "0123456789") == 3)
            continue;
        int letter = tolower((unsigned char)*at);
        if (!(hex ? isxdigit(letter) : isdigit(letter)))
            return false;
        unsigned digit = (unsigned)(isdigit(letter) ? letter - '0' : letter - 'a' + 10);
        if (__builtin_mul_overflow(*value, hex ? 16U : 10U, value) ||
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
    *bytes = value < 1e18 ? (uint64_t)value : 0;
    return value < 1e18 && (!*at || kp_same_word(at, "b"));
}

bool kp_parse_switch(const char *text, bool *value)
{
    static const char *const words[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};
    KP_AUTO_FREE char *copy = kp_strdup(text);
    int found = kp_find_word(words, KP_COUNT(words), kp_trim(copy));

    *value = found % 2 == 1;
    return found >= 0;
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b);
    KP_AUTO_FREE size_t *row = KP_NEW_ARRAY(size_t, length + 1);

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replace = diagonal + (fold(*a) != fold(b[j - 1]));
            size_t insert = KP_MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = KP_MIN(replace, insert);
        }
    }
    return row[length];
}

void kp_suggestion_offer(struct kp_suggestion *suggestion, const char *candidate)
{
    size_t length = strlen(suggestion->typed);

    if (length >= sizeof suggestion->best || strlen(candidate) >= sizeof suggestion->best)
        return;
    size_t distance = edit_distance(suggestion->typed, candidate);
    if (distance > (length + 2) / 3 || (suggestion->best[0] && distance >= suggestion->distance))
        return;
    suggestion->distance = distance;
    kp_copy_string(suggestion->best, sizeof suggestion->best, candidate);
}

/* The length of the UTF-8 sequence at `at`, or 0 if there is none. */
static size_t decode_utf8(const uint8_t *at, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};

    if (at[0] < 0xc0 || at[0] >= 0xf8)
        return 0;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    *code = at[0] & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code >= least[length] && *code <= 0x10ffff && !surrogate ? length : 0;
}

static void append_character(struct kp_buf *buf, uint32_t code, const uint8_t *utf8, size_t length)
{
    if (code < 0x20 || (code >= 0x7f && code < 0xa0)) {
        kp_buf_printf(buf, "\\x%02x", code);
    } else if ((code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069)) {
        kp_buf_printf(buf, "\\u%04x", code);
    } else if (length) {
        kp_buf_append(buf, utf8, length);
    } else {
        kp_buf_u8(buf, (uint8_t)(0xc0 | code >> 6));
        kp_buf_u8(buf, (uint8_t)(0x80 | (code & 0x3f)));
    }
}

void kp_buf_printable(struct kp_buf *buf, const char *text)
{
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        size_t length = 0;
        while (at[length] >= 0x20 && at[length] < 0x7f)
            length++;
        uint32_t code = ' ';
        if (!length && !(length = decode_utf8(at, &code)))
            code = *at;
        append_character(buf, code, at, length);
        at += length ? length : 1;
    }
}

char *kp_printable(const char *text)
{
    struct kp_buf buf = {0};

    kp_buf_printable(&buf, text);
    return kp_buf_text(&buf);
}

size_t kp_text_width(const char *text)
{
    size_t width = 0;

    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

struct kp_short_text kp_size_text(uint64_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    struct kp_short_text result;
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 1024 && unit + 1 < KP_COUNT(units); unit++)
        value /= 1024;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit ? 1 : 0, value, units[unit]);
    return result;
}

bool kp_buf_to_utf8(struct kp_buf *text)
{
    const char *start = kp_buf_text(text);
    iconv_t converter = kp_starts_with(start, "\xff\xfe") || kp_starts_with(start, "\xfe\xff")
                            ? iconv_open("UTF-8", "UTF-16")
                            : (iconv_t)-1;

    if (converter != (iconv_t)-1) {
        struct kp_buf converted = {0};
        size_t left = text->size, room = 2 * left;
        char *in = (char *)text->data, *out = (char *)kp_buf_reserve(&converted, room);
        bool whole = iconv(converter, &in, &left, &out, &room) != (size_t)-1;
        iconv_close(converter);
        converted.size = (size_t)(out - (char *)converted.data);
        kp_buf_release(text);
        *text = converted;
        if (!whole)
            return false;
    }
    return strlen(kp_buf_text(text)) == text->size;
}
