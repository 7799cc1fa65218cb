/*
 * Comparing, trimming and splitting C strings, as bytes. A pointer that is returned points into the
 * text that was given. unicode.h deals with characters.
 */
#ifndef KP_BASE_TEXT_H
#define KP_BASE_TEXT_H

#include <ctype.h>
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

/* `text`, unless that is NULL. */
static inline const char *kp_text_or(const char *text, const char *otherwise)
{
    return text ? text : otherwise;
}

/* `text`, unless that is NULL or "". */
static inline const char *kp_nonempty_or(const char *text, const char *otherwise)
{
    return text && *text ? text : otherwise;
}

static inline const char *kp_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* A letter as kp_same_word() compares it. */
static inline int kp_fold_letter(char letter)
{
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

bool kp_ends_with(const char *text, const char *suffix);
/* Equal but for letter case, and for '-' against '_'. */
bool kp_same_word(const char *a, const char *b);
/* The position of `word` in a table by kp_same_word(), or -1. NULL entries are passed over. */
int kp_find_word(const char *const *words, size_t count, const char *word);
/*
 * Cuts white space, no-break spaces and a byte order mark from both ends, in place. The result may
 * start behind `text`, so it is `text` that must be freed.
 */
char *kp_trim(char *text);
/* Cuts the next line off *text, in place, at LF, CRLF or CR. NULL at the end. */
char *kp_next_line(char **text);
/* Copies as much as fits with a terminator, and zeroes the rest of `to`, so that memcmp() works. */
void kp_copy_string(char *to, size_t size, const char *from);
/* What follows the last '/', which is "" if the path ends in one. */
const char *kp_basename(const char *path);

/*
 * A few words that are returned by value, so that nothing need be freed. The `.text` of a call's
 * result can be passed to printf(), but is gone at the end of that statement.
 */
struct kp_short_text {
    char text[48];
};

/* "1.5 MiB" */
struct kp_short_text kp_size_text(uint64_t bytes);
/*
 * A sentence with its arguments put in place of $1 to $9, which the caller frees. One that is
 * missing or NULL shows as "?".
 */
char *kp_fill_sentence(const char *sentence, const char *const *arguments, size_t count);

#endif
