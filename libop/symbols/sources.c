#include "symbols/sources.h"

#include <zlib.h>

#include "base/file.h"
#include "base/unicode.h"
#include "store/format/checksum.h"

enum {
    LARGEST_SOURCE = 64 << 20,
    TAB_WIDTH = 8
};

char *kp_source_kept_name(const struct kp_image *image, const char *path)
{
    return kp_format("images/%s/sources/%08lx%08lx", kp_build_id_text(&image->id).text,
                     crc32_z(0, (const Bytef *)path, strlen(path)),
                     adler32_z(1, (const Bytef *)path, strlen(path)));
}

const struct kp_option kp_sources_option_table[] = {
    {"search-dirs", 'd', KP_OPTION_PLACES, offsetof(struct kp_sources, search_dirs), "DIRS",
     "look for sources under these directories"},
    {"base-dirs", 'b', KP_OPTION_LIST, offsetof(struct kp_sources, base_dirs), "DIRS",
     "take these prefixes off the paths in the debug info"},
    {0},
};

/* One search for one source file. */
struct lookup {
    struct kp_source *source;
    struct kp_error *obstacle; /* why a file that is there could not be read */
};

/* Takes `fd`, which is -1 with errno set if the file could not be opened. */
static void try_fd(struct lookup *lookup, int fd, const char *path)
{
    struct kp_source *source = lookup->source;

    if (fd >= 0 && kp_read_rest(fd, LARGEST_SOURCE, &source->bytes)) {
        source->found_at = kp_strdup(path);
    } else if (errno != EACCES || kp_equal(path, source->built_as)) {
        KP_AUTO(kp_error) error = kp_error_os(errno, "cannot read %s", path);

        if (!lookup->obstacle && !kp_search_is_miss(error))
            lookup->obstacle = KP_TAKE(error);
    }
    if (!source->found_at)
        source->bytes.size = 0;
    kp_close(&fd);
}

static void try_kept(struct lookup *lookup, int dir, const char *name, const char *path)
{
    int fd = -1;
    KP_AUTO(kp_error) error = kp_kept_open_checked(dir, name, &fd);

    if (!error)
        try_fd(lookup, fd, path);
    else if (error->code != ENOENT && !lookup->obstacle)
        lookup->obstacle = KP_TAKE(error);
}

static void try_under(struct lookup *lookup, const struct kp_strings *directories, const char *tail)
{
    KP_EACH(directory, directories) {
        KP_AUTO_FREE char *path = kp_format("%s/%s", *directory, tail + strspn(tail, "/"));

        if (!lookup->source->found_at)
            try_fd(lookup, kp_open_regular(path), path);
    }
}

static void try_place_of_build(struct lookup *lookup, const char *path)
{
    struct kp_source *source = lookup->source;
    struct stat status;
    int fd = kp_open_regular(path);

    if (fd >= 0 && fstat(fd, &status) == 0)
        source->changed_at =
            (uint64_t)status.st_mtim.tv_sec * KP_SECOND + (uint64_t)status.st_mtim.tv_nsec;
    try_fd(lookup, fd, path);
    if (!source->found_at)
        try_fd(lookup, kp_open_regular(kp_basename(path)), kp_basename(path));
}

/* What the user names comes before the place of the build, where the file may have moved on. */
static void find(const struct kp_sources *sources, struct kp_source *source)
{
    const char *path = source->built_as;
    KP_AUTO_FREE char *kept = kp_source_kept_name(source->image, path);
    struct lookup lookup = {.source = source};

    KP_EACH(session, &sources->finder->sessions)
        if (!source->found_at)
            try_kept(&lookup, (*session)->dir, kept, path);
    KP_EACH(base, &sources->base_dirs)
        if (kp_starts_with(path, *base))
            try_under(&lookup, &sources->search_dirs, path + strlen(*base));
    for (const char *tail = path; tail; tail = strchr(tail + 1, '/'))
        try_under(&lookup, &sources->search_dirs, tail);
    try_under(&lookup, &sources->finder->search.roots, path);
    if (!source->found_at)
        try_place_of_build(&lookup, path);
    if (lookup.obstacle && !source->found_at)
        kp_warn(sources->finder->notes, "%s", lookup.obstacle->message);
    kp_error_destroy(lookup.obstacle);
}

static char *printable_line(char *line)
{
    struct kp_buf out = {0};

    for (const char *part; (part = strsep(&line, "\t"));) {
        kp_buf_printable(&out, part);
        if (line)
            kp_buf_printf(&out, "%*s",
                          (int)(TAB_WIDTH - kp_text_width(kp_buf_text(&out)) % TAB_WIDTH), "");
    }
    return kp_buf_text(&out);
}

/* A compiler passes over a NUL. Here it is spelled out like the other control characters. */
static void spell_out_nuls(const struct kp_buf *text, struct kp_buf *spelled)
{
    for (size_t at = 0; at < text->size; at++) {
        size_t length = strnlen((const char *)text->data + at, text->size - at);

        kp_buf_append(spelled, text->data + at, length);
        at += length;
        if (at < text->size)
            kp_buf_puts(spelled, "\\x00");
    }
}

static void split_lines(struct kp_source *source)
{
    KP_AUTO_BUF struct kp_buf text = {0}, spelled = {0};

    kp_buf_append(&text, source->bytes.data, source->bytes.size);
    kp_buf_to_utf8(&text);
    spell_out_nuls(&text, &spelled);
    char *rest = kp_buf_text(&spelled);

    if (kp_starts_with(rest, "\xef\xbb\xbf"))
        rest += 3;
    for (char *line; (line = kp_next_line(&rest));)
        kp_vec_push(&source->lines, printable_line(line));
}

struct kp_source *kp_sources_get(struct kp_sources *sources, const struct kp_image *image,
                                 const char *path)
{
    KP_EACH(known, &sources->files)
        if (kp_equal((*known)->built_as, path) && kp_image_same((*known)->image, image))
            return *known;
    struct kp_source *source = KP_NEW(struct kp_source);
    *source = (struct kp_source){.image = image, .built_as = kp_strdup(path)};
    kp_vec_push(&sources->files, source);
    if (*path)
        find(sources, source);
    split_lines(source);
    return source;
}

const char *kp_source_line(const struct kp_source *source, uint32_t line)
{
    if (!line || line > source->lines.count)
        return NULL;
    return source->lines.at[line - 1];
}

/*
 * As in SYSCALL_DEFINE1(close, ...) or int OWN(poll)(void): an unindented line with a macro's call.
 */
static bool may_define_by_macro(const char *line)
{
    size_t capitals = 0;

    for (const char *at = line; *at && *line != ' ' && *line != '#'; at++) {
        if (*at == '(' && capitals > 2)
            return true;
        capitals = strchr("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", *at) ? capitals + 1 : 0;
    }
    return false;
}

/* As show_fan(1) makes fan1_show: the line begins with a call, and an argument is in the name. */
static bool may_paste_name(const char *line, const char *name)
{
    const char *call = line + strcspn(line, " \t(");

    if (call == line || *call != '(')
        return false;
    KP_AUTO_FREE char *arguments = kp_strndup(call, strcspn(call, ")"));

    for (char *rest = arguments, *word; (word = strsep(&rest, "(, \t"));)
        if (*word && strstr(name, word))
            return true;
    return false;
}

void kp_sources_check(struct kp_sources *sources, const struct kp_image *image,
                      const struct kp_position *definition, uint64_t built_by)
{
    struct kp_source *source = kp_sources_get(sources, image, definition->file);
    const char *line = kp_source_line(source, definition->line);
    KP_AUTO_FREE char *name = kp_strndup(definition->function, strcspn(definition->function, "<("));

    if (source->found_at && !source->doubted && source->changed_at > built_by) {
        source->doubted = true;
        kp_warn(sources->finder->notes,
                "%s has changed since it was built, so its lines may not fit; name the "
                "tree as it was with --search-dirs",
                source->found_at);
    }
    if (!source->found_at || source->doubted ||
        (line && (strstr(line, name) || may_define_by_macro(line) || may_paste_name(line, name))))
        return;
    source->doubted = true;
    kp_warn(sources->finder->notes,
            "%s does not look like the file that was built (%s is not on line %u); name "
            "the right tree with --search-dirs",
            source->found_at, name, definition->line);
}

void kp_sources_release(struct kp_sources *sources)
{
    KP_EACH(source, &sources->files) {
        free((*source)->built_as);
        free((*source)->found_at);
        kp_buf_release(&(*source)->bytes);
        kp_strings_release(&(*source)->lines);
        free(*source);
    }
    kp_vec_release(&sources->files);
}
