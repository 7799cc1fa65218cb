#include "cli/config_text.h"

#include "base/file.h"
#include "base/unicode.h"

/* Takes off a comment, and straight or typographic quotes. Returns NULL if a quote is left open. */
static char *unquote(char *value)
{
    static const char *const quotes[][2] = {
        {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}};

    for (size_t i = 0; i < KP_COUNT(quotes); i++) {
        if (!kp_starts_with(value, quotes[i][0]))
            continue;
        value += strlen(quotes[i][0]);
        char *end = strstr(value, quotes[i][1]);

        if (!end)
            return NULL;
        const char *rest = kp_trim(end + strlen(quotes[i][1]));

        *end = '\0';
        if (*rest && *rest != '#')
            return NULL;
        return value;
    }
    for (char *at = value; (at = strchr(at, '#')); at++)
        if (at == value || at[-1] == ' ' || at[-1] == '\t')
            *at = '\0';
    return kp_trim(value);
}

static struct kp_error *parse_line(char *line, kp_config_visitor *visit, void *context)
{
    line += strspn(line, "-");
    size_t length =
        strspn(line, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    KP_AUTO_FREE char *name = kp_strndup(line, length ? length : strlen(line));
    char *value = kp_trim(line + strlen(name));

    value = unquote(kp_trim(value + (*value == '=' || *value == ':')));
    if (!value)
        return kp_error_usage(
            "the quotes around the value of %s do not match; write %s = \"VALUE\"", name, name);
    return visit(context, name, *value ? value : NULL);
}

struct kp_error *kp_config_parse(char *text, const char *path, kp_config_visitor *visit,
                                 void *context)
{
    unsigned number = 1;

    for (char *line; (line = kp_next_line(&text)); number++) {
        line = kp_trim(line);
        if (*line && *line != '#' && *line != ';')
            KP_TRY(kp_error_prefix(parse_line(line, visit, context), "%s, line %u", path, number));
    }
    return NULL;
}

struct kp_error *kp_config_load(const char *path, struct kp_buf *text)
{
    KP_AUTO(kp_error) error = kp_file_read(kp_text_or(path, KP_CONFIG_FILE), 1 << 20, text);

    if (error && (path || error->code != ENOENT))
        return kp_error_advise(KP_TAKE(error), "name a readable file with --config");
    if (!kp_buf_to_utf8(text))
        return kp_error_usage("%s is not a text file; save it as UTF-8",
                              kp_text_or(path, KP_CONFIG_FILE));
    return NULL;
}
