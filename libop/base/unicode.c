#include "base/unicode.h"

#include <iconv.h>
#include <utf8proc.h>

/* Moves past one character. A byte that is no UTF-8 stands for itself, as in Latin-1. */
static int32_t next_character(const char **text)
{
    const uint8_t *at = (const uint8_t *)*text;
    int32_t code = 0;
    ssize_t length = utf8proc_iterate(at, (ssize_t)strnlen(*text, 4), &code);

    if (length <= 0) {
        ++*text;
        return *at;
    }
    *text += length;
    return code;
}

static void append_character(struct kp_buf *buf, int32_t code)
{
    if (code < 0x20 || (code >= 0x7f && code < 0xa0))
        kp_buf_printf(buf, "\\x%02x", code);
    else if ((code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069))
        kp_buf_printf(buf, "\\u%04x", code);
    else
        buf->size += (size_t)utf8proc_encode_char(code, kp_buf_reserve(buf, 4));
}

void kp_buf_printable(struct kp_buf *buf, const char *text)
{
    while (*text)
        append_character(buf, next_character(&text));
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

    while (*text)
        width += (size_t)utf8proc_charwidth(next_character(&text));
    return width;
}

static bool convert_utf16(struct kp_buf *text)
{
    KP_AUTO_BUF struct kp_buf original = *text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    size_t room = 2 * original.size;

    *text = (struct kp_buf){0};
    if (converter == (iconv_t)-1)
        return false;
    char *in = (char *)original.data, *out = (char *)kp_buf_reserve(text, room);
    bool whole = iconv(converter, &in, &original.size, &out, &room) != (size_t)-1;

    iconv_close(converter);
    text->size = (size_t)(out - (char *)text->data);
    return whole;
}

bool kp_buf_to_utf8(struct kp_buf *text)
{
    const char *start = kp_buf_text(text);
    bool utf16 = kp_starts_with(start, "\xff\xfe") || kp_starts_with(start, "\xfe\xff");

    return (!utf16 || convert_utf16(text)) && strlen(kp_buf_text(text)) == text->size;
}
