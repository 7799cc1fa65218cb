/* Reading what people type, and making any bytes safe to show. */
#ifndef KP_BASE_TEXT_H
#define KP_BASE_TEXT_H

#include <strings.h>

#include "base/bytes.h"

static inline bool kp_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool kp_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline const char *kp_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

bool kp_ends_with(const char *text, const char *suffix);
/* Equal but for letter case, and for '-' against '_'. */
bool kp_same_word(const char *a, const char *b);
/* The position of `word` in a table by kp_same_word(), or -1. NULL entries are passed over. */
int kp_find_word(const char *const *words, size_t count, const char *word);
/* Cuts white space, no-break spaces and a byte order mark from both ends, in place. */
char *kp_trim(char *text);
/* Cuts the next line off *text, in place, at LF, CRLF or CR. NULL at the end. */
char *kp_next_line(char **text);
/* Copies as much as fits, and zeroes the rest of `to`. */
void kp_copy_string(char *to, size_t size, const char *from);
const char *kp_basename(const char *path);

/* Decimal or 0x hexadecimal. Decimal digits may be grouped in threes by ',' or '_'. */
bool kp_parse_number(const char *text, uint64_t *value);
/* A number of at least zero, with '.' as its point and an optional '%' behind it. */
bool kp_parse_percent(const char *text, double *value);
/* "500", "64k", "1.5 GiB": all units are powers of 1024. */
bool kp_parse_size(const char *text, uint64_t *bytes);
/* 1, yes, true, on, and their opposites. */
bool kp_parse_switch(const char *text, bool *value);
/* A plain decimal number at *text, which is moved past it. */
bool kp_scan_decimal(const char **text, double *value);

/* Remembers the candidate that is closest to a mistyped word. */
struct kp_suggestion {
    const char *typed;
    char best[128]; /* empty when nothing is close */
    size_t distance;
};

void kp_suggestion_offer(struct kp_suggestion *suggestion, const char *candidate);

/*
 * Appends `text` as valid UTF-8 that no terminal acts on. Bytes that are not UTF-8 are read as
 * Latin-1; control and text-direction characters are spelled out, as in \x1b.
 */
void kp_buf_printable(struct kp_buf *buf, const char *text);
char *kp_printable(const char *text);
/* Converts a file that starts with a UTF-16 byte order mark. False if the result is no text. */
bool kp_buf_to_utf8(struct kp_buf *text);
/* Columns taken by printable text, counting one for each character. */
size_t kp_text_width(const char *text);

struct kp_short_text {
    char text[48];
};

/* "1.5 MiB" */
struct kp_short_text kp_size_text(uint64_t bytes);

#endif
