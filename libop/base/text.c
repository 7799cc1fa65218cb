#include "base/text.h"

#include <assert.h>
#include <stdio.h>

bool kp_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);

    return length >= tail && kp_equal(text + length - tail, suffix);
}

bool kp_same_word(const char *a, const char *b)
{
    while (*a && kp_fold_letter(*a) == kp_fold_letter(*b))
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
    assert(size > 0);
    size_t length = strnlen(from, size - 1);

    memmove(to, from, length);
    memset(to + length, 0, size - length);
}

const char *kp_basename(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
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

char *kp_fill_sentence(const char *sentence, const char *const *arguments, size_t count)
{
    struct kp_buf text = {0};

    for (const char *at = sentence; *at; at++) {
        if (*at != '$') {
            kp_buf_append(&text, at, 1);
            continue;
        }
        size_t number = (size_t)(*++at - '1');

        kp_buf_puts(&text, number < count && arguments[number] ? arguments[number] : "?");
    }
    return kp_buf_text(&text);
}
